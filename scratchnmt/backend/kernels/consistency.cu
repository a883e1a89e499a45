// R-Drop's loss: layers/consistency.py, derivations/20-consistency.md.
#include "common.cuh"
#include "softmax.cuh"

// The FLOOR of layers/cross_entropy.py.
DEVICE real floored(real z, real top) { return z < top - 60 ? top - 60 : z; }

GRID(per_row, z)
KERNEL consistency_forward(Reals z, Reals other_z, Ints targets, Reals losses, Reals slope,
                           Reals other_slope) {
  int n = this_row(), V = z.shape[1];
  Softmax first = softmax_of(V, [&](int j) { return z(n, j); });
  Softmax second = softmax_of(V, [&](int j) { return other_z(n, j); });
  auto gap = [&](int j) { return z(n, j) - other_z(n, j); };
  FOR_COLUMNS(j, V) {  // the outputs hold p and q for now
    slope(n, j) = first.probability(floored(z(n, j), first.top));
    other_slope(n, j) = second.probability(floored(other_z(n, j), second.top));
  }
  real gap_p = sum_over(V, [&](int j) { return slope(n, j) * gap(j); });
  real gap_q = sum_over(V, [&](int j) { return other_slope(n, j) * gap(j); });

  real half = targets(n) != 0 ? real(0.5) : 0;          // 0 is padding
  if (is_leader()) losses(n) = (gap_p - gap_q) * half;  // (20.2)
  FOR_COLUMNS(j, V) {
    real p = slope(n, j), q = other_slope(n, j);
    slope(n, j) = (p * (gap(j) - gap_p) + p - q) * half;        // (20.3)
    other_slope(n, j) = (q * (gap_q - gap(j)) + q - p) * half;  // (20.4)
  }
}
