// The loss: layers/cross_entropy.py, derivations/07-cross_entropy.md. One block a row.
#include "common.cuh"
#include "softmax.cuh"

KERNEL cross_entropy_forward(Reals logits, Ints targets, double smoothing, Reals losses) {
  int n = this_row(), y = targets(n), V = logits.shape[1];
  Softmax softmax = softmax_of(V, [&](int j) { return logits(n, j); });  // (7.4)
  real on_target = 1 - smoothing, on_each = smoothing / V, wanted = 0;
  FOR_COLUMNS(j, V) {
    real z = logits(n, j);
    wanted += (z - softmax.top) * (j == y ? on_target + on_each : on_each);  // (7.2)
    logits(n, j) = softmax.probability(z);                                   // (7.1)
  }
  wanted = block_sum(wanted);
  if (threadIdx.x == 0) losses(n) = (log(softmax.total) - wanted) * (y != IGNORED);  // (7.3)
}

KERNEL cross_entropy_backward(Reals dlosses, Ints targets, double smoothing, Reals p) {
  int n = this_row(), y = targets(n), V = p.shape[1];
  real on_target = 1 - smoothing, on_each = smoothing / V, dloss = dlosses(n) * (y != IGNORED);
  FOR_COLUMNS(j, V) {
    real q = j == y ? on_target + on_each : on_each;  // (7.2)
    p(n, j) = (p(n, j) - q) * dloss;                  // (7.5) and (7.6)
  }
}
