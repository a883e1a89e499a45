// The embedding table: layers/embedding.py, derivations/02-embedding.md. One thread an element.
#include "common.cuh"

KERNEL embedding_forward(Reals table, Ints ids, double scale, Reals out) {
  int n = this_row(), j = this_column();
  if (j >= out.shape[1]) return;
  out(n, j) = table(ids(n), j) * real(scale);  // (2.1)
}

// Several positions may hold the same id. Atomic additions would sum them in a different order on
// every run, so instead the id's first position sums them all, in order, and the others do nothing.
KERNEL embedding_backward(Reals dy, Ints ids, double scale, Reals dtable) {
  int n = this_row(), j = this_column(), id = ids(n), N = ids.shape[0];
  bool inside = j < dy.shape[1];  // lanes beyond the last column still help to search
  real sum = 0;
  for (int start = 0; start < N; start += WARP) {
    // A warp looks at 32 ids at once. Bit k of `matches` says that position start + k has ours.
    int m = start + this_lane();
    unsigned matches = __ballot_sync(ALL_LANES, m < N && ids(m) == id);
    if (matches == 0) continue;
    if (start + __ffs(matches) - 1 < n) return;  // an earlier position does the work
#pragma unroll
    for (int k = 0; k < WARP; k++) sum += inside && (matches >> k & 1) ? dy(start + k, j) : 0;
  }
  if (inside) dtable(id, j) += sum * real(scale);  // (2.2)
}
