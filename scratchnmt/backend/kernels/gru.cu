// The GRU cell: layers/gru.py, derivations/12-gru.md.
#include "common.cuh"

GRID(per_element, h)
KERNEL gru_cell_forward(Reals p, Reals q, Reals h_prev, Reals gates, Operands h) {
  int b = this_row(), H = h.shape[1];
  FOR_COLUMNS(j, H) {
    real r = sigmoid(p(b, j) + q(b, j)), z = sigmoid(p(b, H + j) + q(b, H + j));  // (12.3)
    real n = tanh(p(b, 2 * H + j) + r * q(b, 2 * H + j));                         // (12.4)
    store(h, n + z * (h_prev(b, j) - n), b, j);                                   // (12.5)
    gates(b, j) = r;
    gates(b, H + j) = z;
    gates(b, 2 * H + j) = n;
  }
}

GRID(per_element, dh)
KERNEL gru_cell_backward(Reals dh, Reals gates, Reals h_prev, Reals q_n, Operands dp, Operands dq,
                         Reals add_to_dh_prev) {
  int b = this_row(), H = dh.shape[1];
  FOR_COLUMNS(j, H) {
    real r = gates(b, j), z = gates(b, H + j), n = gates(b, 2 * H + j), dh_j = dh(b, j);
    real dn = dh_j * (1 - z) * (1 - n * n);             // (12.6)
    real dz = dh_j * (h_prev(b, j) - n) * z * (1 - z);  // (12.7)
    real dr = dn * q_n(b, j) * r * (1 - r);             // (12.8)
    store(dp, dr, b, j), store(dp, dz, b, H + j), store(dp, dn, b, 2 * H + j);      // (12.9)
    store(dq, dr, b, j), store(dq, dz, b, H + j), store(dq, dn * r, b, 2 * H + j);  // (12.10)
    add_to_dh_prev(b, j) += dh_j * z;                                               // (12.11)
  }
}
