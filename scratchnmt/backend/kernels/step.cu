// What a training step counts: training/step.py. `tallies` holds the fields of a Tally.
#include "common.cuh"

GRID(per_row, losses)
KERNEL start_backward(Reals losses, Reals weight, Reals scale, Doubles tallies, Reals dlosses) {
  int N = losses.shape[0];
  double sum = sum_over(N, [&](int n) { return isfinite(losses(n)) ? double(losses(n)) : 0; });
  if (is_leader()) tallies(0) += sum;
  FOR_COLUMNS(n, N) dlosses(n) = weight(0) * scale(0);  // (22.4)
}

GRID(per_row, norm)
KERNEL count_update(Reals norm, Reals scale, Doubles tallies) {
  if (!is_leader()) return;
  if (isfinite(norm(0))) {
    tallies(1) += norm(0);
    tallies(4) = 0;
  } else if (scale(0) > 1) {
    tallies(2) += 1;
  } else {
    tallies(3) += 1;
    tallies(4) += 1;
  }
}
