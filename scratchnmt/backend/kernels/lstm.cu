// The LSTM cell: layers/lstm.py, derivations/04-lstm.md.
#include "common.cuh"

GRID(per_element, h)
KERNEL lstm_cell_forward(Reals a, Reals c_prev, Reals gates, Reals c, Reals tanh_c, Operands h) {
  int b = this_row(), H = h.shape[1];
  FOR_COLUMNS(j, H) {
    real i = sigmoid(a(b, j)), f = sigmoid(a(b, H + j)), o = sigmoid(a(b, 3 * H + j));  // (4.2)
    real g = tanh(a(b, 2 * H + j));                                                     // (4.3)
    real cell = f * c_prev(b, j) + i * g;                                               // (4.4)
    real squashed = tanh(cell);
    store(h, o * squashed, b, j);  // (4.5)
    c(b, j) = cell;
    tanh_c(b, j) = squashed;
    gates(b, j) = i;
    gates(b, H + j) = f;
    gates(b, 2 * H + j) = g;
    gates(b, 3 * H + j) = o;
  }
}

GRID(per_element, dh)
KERNEL lstm_cell_backward(Reals dh, Reals dc, Reals gates, Reals c_prev, Reals tanh_c, Operands da,
                          Reals add_to_dc_prev) {
  int b = this_row(), H = dh.shape[1];
  FOR_COLUMNS(j, H) {
    real i = gates(b, j), f = gates(b, H + j), g = gates(b, 2 * H + j), o = gates(b, 3 * H + j);
    real squashed = tanh_c(b, j), dh_j = dh(b, j);
    real dcell = dc(b, j) + dh_j * o * (1 - squashed * squashed);  // (4.7)
    store(da, dh_j * squashed * o * (1 - o), b, 3 * H + j);        // (4.6)
    store(da, dcell * g * i * (1 - i), b, j);                      // (4.8)
    store(da, dcell * c_prev(b, j) * f * (1 - f), b, H + j);       // (4.9)
    store(da, dcell * i * (1 - g * g), b, 2 * H + j);              // (4.10)
    add_to_dc_prev(b, j) += dcell * f;                             // (4.11)
  }
}
