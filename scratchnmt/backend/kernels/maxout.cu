// Maxout: layers/maxout.py, derivations/14-maxout.md.
#include "common.cuh"

GRID(per_element, y)
KERNEL maxout_forward(Reals x, Reals y) {
  int n = this_row();
  FOR_COLUMNS(j, y.shape[1]) {
    real first = x(n, 2 * j), second = x(n, 2 * j + 1);
    y(n, j) = first >= second || isnan(first) ? first : second;  // (14.1)
  }
}

GRID(per_element, dy)
KERNEL maxout_backward(Reals dy, Reals x, Reals dx) {
  int n = this_row();
  FOR_COLUMNS(j, dy.shape[1]) {
    real first_won = x(n, 2 * j) >= x(n, 2 * j + 1) ? 1 : 0;
    dx(n, 2 * j) = dy(n, j) * first_won;            // (14.2)
    dx(n, 2 * j + 1) = dy(n, j) * (1 - first_won);  // (14.3)
  }
}
