// The GRU cell: layers/gru.py, derivations/12-gru.md. One thread a unit, with its three gates.
#include "common.cuh"

KERNEL gru_cell_forward(Reals gates, Reals recurrent, Reals bias_ih, Reals bias_hh, Reals h_prev,
                        Reals q_n, Reals h) {
  int b = this_row(), j = this_column(), H = h.shape[1];
  if (j >= H) return;
  auto p = [&](int gate) { return gates(b, gate * H + j) + bias_ih(gate * H + j); };      // (12.1)
  auto q = [&](int gate) { return recurrent(b, gate * H + j) + bias_hh(gate * H + j); };  // (12.2)
  real r = sigmoid(p(0) + q(0)), z = sigmoid(p(1) + q(1));                                // (12.3)
  real q_candidate = q(2);
  real n = tanh(p(2) + r * q_candidate);  // (12.4)
  h(b, j) = n + z * (h_prev(b, j) - n);   // (12.5)
  q_n(b, j) = q_candidate;
  gates(b, j) = r;
  gates(b, H + j) = z;
  gates(b, 2 * H + j) = n;
}

KERNEL gru_cell_backward(Reals dh, Reals gates, Reals h_prev, Reals q_n, Reals dp, Reals dq,
                         Reals dh_prev) {
  int b = this_row(), j = this_column(), H = dh.shape[1];
  if (j >= H) return;
  real r = gates(b, j), z = gates(b, H + j), n = gates(b, 2 * H + j), dh_j = dh(b, j);
  real dn = dh_j * (1 - z) * (1 - n * n);             // (12.6)
  real dz = dh_j * (h_prev(b, j) - n) * z * (1 - z);  // (12.7)
  real dr = dn * q_n(b, j) * r * (1 - r);             // (12.8)
  dh_prev(b, j) += dh_j * z;                          // (12.11)
  dp(b, j) = dq(b, j) = dr;
  dp(b, H + j) = dq(b, H + j) = dz;
  dp(b, 2 * H + j) = dn;      // (12.9)
  dq(b, 2 * H + j) = dn * r;  // (12.10)
}
