// R-Drop's loss: layers/consistency.py, derivations/20-consistency.md. One block a pair of rows.
#include "common.cuh"
#include "softmax.cuh"

KERNEL consistency_forward(Reals logits, Ints targets, Reals losses, Reals slopes) {
  int n = this_row(), V = logits.shape[2];
  Softmax first = softmax_of(V, [&](int j) { return logits(n, 0, j); });
  Softmax second = softmax_of(V, [&](int j) { return logits(n, 1, j); });

  real gap_p = 0, gap_q = 0;
  FOR_COLUMNS(j, V) {
    real a = logits(n, 0, j), b = logits(n, 1, j);
    gap_p += first.probability(a) * (a - b);
    gap_q += second.probability(b) * (a - b);
  }
  gap_p = block_sum(gap_p);
  gap_q = block_sum(gap_q);

  real half = targets(n) != IGNORED ? real(0.5) : 0;
  if (threadIdx.x == 0) losses(n) = (gap_p - gap_q) * half;  // (20.2)
  FOR_COLUMNS(j, V) {
    real a = logits(n, 0, j), b = logits(n, 1, j);
    real p = first.probability(a), q = second.probability(b), gap = a - b;
    slopes(n, 0, j) = (p * (gap - gap_p) + p - q) * half;  // (20.3)
    slopes(n, 1, j) = (q * (gap_q - gap) + q - p) * half;  // (20.4)
  }
}
