// The loss scale of fp16: training/loss_scale.py, derivations/22-number-formats.md.
#include "common.cuh"

GRID(flat, grads)
KERNEL unscale(Reals grads, Reals scale) {
  real inverse = 1 / scale(0);
  FOR_FLAT(n, grads.shape[0]) grads(n) *= inverse;  // (22.5)
}

GRID(per_row, norm)
KERNEL adjust_scale(Reals norm, int patience, double largest, Reals scale, Ints calm) {
  if (!is_leader()) return;
  bool finite = isfinite(norm(0)), due = finite && calm(0) + 1 >= patience;
  real next = due ? 2 * scale(0) : finite ? scale(0) : scale(0) / 2;  // (22.6)
  scale(0) = next < 1 ? real(1) : fmin(next, real(largest));
  calm(0) = finite && !due ? calm(0) + 1 : 0;
}
