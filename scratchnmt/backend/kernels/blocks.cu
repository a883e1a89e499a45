// The residual sum of a Transformer: models/blocks.py, derivations/31-transformer.md.
#include "common.cuh"

GRID(per_element, y)
KERNEL add_dropped(Reals x, Reals change, Reals mask, Reals y) {
  int n = this_row();
  if (mask.data)
    FOR_COLUMNS(j, y.shape[1]) y(n, j) = x(n, j) + change(n, j) * mask(n, j);  // (31.1)
  else
    FOR_COLUMNS(j, y.shape[1]) y(n, j) = x(n, j) + change(n, j);
}
