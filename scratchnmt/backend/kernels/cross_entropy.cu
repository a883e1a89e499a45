// The loss: layers/cross_entropy.py, derivations/07-cross_entropy.md.
#include "common.cuh"

GRID(per_row, logits)
KERNEL cross_entropy_forward(Reals logits, Ints targets, double smoothing, int ignored, Reals p,
                             Reals losses) {
  int n = this_row(), V = logits.shape[1];
  bool counted = targets(n) != ignored;
  real top = max_over(V, [&](int j) { return logits(n, j); });
  auto z = [&](int j) { return logits(n, j) - top; };  // (7.4)
  real wanted = real(1 - smoothing) * z(counted ? targets(n) : 0);
  if (smoothing != 0) wanted += real(smoothing) * sum_over(V, z) / V;  // (7.2)
  wait_for_block();  // p may take the logits' place
  real total = sum_over(V, [&](int j) { return p(n, j) = exp(z(j)); });
  FOR_COLUMNS(j, V) p(n, j) *= 1 / total;                        // (7.1)
  if (is_leader()) losses(n) = (log(total) - wanted) * counted;  // (7.3)
}

GRID(per_element, p)
KERNEL cross_entropy_backward(Reals dlosses, Reals p, Ints targets, double smoothing, int ignored,
                              Reals dlogits) {
  int n = this_row(), y = targets(n), V = p.shape[1];
  real on_target = 1 - smoothing, on_each = smoothing / V, dloss = dlosses(n) * (y != ignored);
  FOR_COLUMNS(j, V) {
    real q = j == y ? on_target + on_each : on_each;  // (7.2)
    dlogits(n, j) = (p(n, j) - q) * dloss;            // (7.5) and (7.6)
  }
}
