// The embedding table: layers/embedding.py, derivations/02-embedding.md.
#include "common.cuh"

GRID(per_element, out)
KERNEL embedding_forward(Reals table, Ints ids, double scale, Operands out) {
  int n = this_row(), id = ids(n);
  FOR_COLUMNS(j, out.shape[1]) store(out, table(id, j) * real(scale), n, j);  // (2.1)
}

// Several positions may hold the same id. Atomic additions would sum them in a different order on
// every run, so instead the id's first position adds them all, in order, and the others do nothing.
GRID(per_row, dy)
KERNEL embedding_backward(Reals dy, Ints ids, double scale, Reals add_to_dtable) {
  int n = this_row(), id = ids(n), N = ids.shape[0];
  auto has_id = [&](int m) { return ids(m) == id; };
  if (first_where(0, n, has_id) < n) return;
  for (int m = n; m < N; m = first_where(m + 1, N, has_id))
    FOR_COLUMNS(j, dy.shape[1]) add_to_dtable(id, j) += dy(m, j) * real(scale);  // (2.2)
}
