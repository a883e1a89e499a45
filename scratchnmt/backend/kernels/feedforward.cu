// The feed-forward block: layers/feedforward.py, derivations/30-feedforward.md.
#include "common.cuh"

GRID(per_element, h)
KERNEL bias_then_relu(Reals product, Reals bias, Operands h) {
  int n = this_row();
  FOR_COLUMNS(j, h.shape[1]) {
    real z = product(n, j) + bias(j);  // (30.1)
    store(h, z < 0 ? 0 : z, n, j);     // (30.2)
  }
}

GRID(per_element, dz)
KERNEL relu_backward(Reals dh, Reals h, Operands dz) {
  int n = this_row();
  FOR_COLUMNS(j, dz.shape[1]) store(dz, dh(n, j) * real(h(n, j) > 0), n, j);  // (30.5)
}
