// The LSTM cell: layers/lstm.py, derivations/04-lstm.md. One thread a unit, with its four gates.
#include "common.cuh"

KERNEL lstm_cell_forward(Reals gates, Reals bias_ih, Reals bias_hh, Reals c_prev, Reals c,
                         Reals tanh_c, Reals h) {
  int b = this_row(), j = this_column(), H = h.shape[1];
  if (j >= H) return;
  auto a = [&](int gate) {
    int column = gate * H + j;
    return gates(b, column) + (bias_ih(column) + bias_hh(column));  // (4.1)
  };
  real i = sigmoid(a(0)), f = sigmoid(a(1)), o = sigmoid(a(3));  // (4.2)
  real g = tanh(a(2));                                           // (4.3)
  real cell = f * c_prev(b, j) + i * g;                          // (4.4)
  real squashed = tanh(cell);
  h(b, j) = o * squashed;  // (4.5)
  c(b, j) = cell;
  tanh_c(b, j) = squashed;
  gates(b, j) = i;
  gates(b, H + j) = f;
  gates(b, 2 * H + j) = g;
  gates(b, 3 * H + j) = o;
}

KERNEL lstm_cell_backward(Reals dh, Reals dc, Reals gates, Reals c_prev, Reals tanh_c,
                          Reals dgates, Reals dc_prev) {
  int b = this_row(), j = this_column(), H = dh.shape[1];
  if (j >= H) return;
  real i = gates(b, j), f = gates(b, H + j), g = gates(b, 2 * H + j), o = gates(b, 3 * H + j);
  real squashed = tanh_c(b, j), before = c_prev(b, j), dh_j = dh(b, j);
  real dcell = dc(b, j) + dh_j * o * (1 - squashed * squashed);  // (4.7)
  dc_prev(b, j) += dcell * f;                                    // (4.11)
  dgates(b, j) = dcell * g * i * (1 - i);                        // (4.8)
  dgates(b, H + j) = dcell * before * f * (1 - f);               // (4.9)
  dgates(b, 2 * H + j) = dcell * i * (1 - g * g);                // (4.10)
  dgates(b, 3 * H + j) = dh_j * squashed * o * (1 - o);          // (4.6)
}
