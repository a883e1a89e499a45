// Maxout: layers/maxout.py, derivations/14-maxout.md. One thread a pair.
#include "common.cuh"

KERNEL maxout_forward(Reals x, Reals y) {
  int n = this_row(), j = this_column();
  if (j >= y.shape[1]) return;
  real first = x(n, 2 * j), second = x(n, 2 * j + 1);
  y(n, j) = first >= second || isnan(first) ? first : second;  // (14.1)
}

KERNEL maxout_backward(Reals dy, Reals x, Reals dx) {
  int n = this_row(), j = this_column();
  if (j >= dy.shape[1]) return;
  bool first_won = x(n, 2 * j) >= x(n, 2 * j + 1);
  real gradient = dy(n, j);
  dx(n, 2 * j) = gradient * first_won;       // (14.2)
  dx(n, 2 * j + 1) = gradient * !first_won;  // (14.3)
}
