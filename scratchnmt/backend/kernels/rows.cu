// Sums over the rows of a matrix, which are the gradients of biases and of embeddings.

// out = x.sum(axis=0), or out += that.
GRID(per_strip, out)
KERNEL sum_rows(Reals x, Reals out, Number accumulate) {
  const int start = this_row() * STRIP, left = out.shape[0] - start;
  reduce_columns<Sum, real>(
      x.shape[0], left < STRIP ? left : STRIP, [&](int i, int j) { return x(i, start + j); },
      [&](int j, real sum) { out(start + j) = accumulate ? out(start + j) + sum : sum; });
}

// np.add.at(table, ids, rows). Atomic additions would sum the rows of one id in a different order on
// every run, so instead the id's first row adds them all, in order, and the others do nothing.
GRID(per_row, rows)
KERNEL add_rows(Reals rows, Ints ids, Reals table) {
  int n = this_row(), id = ids(n), N = ids.shape[0];
  auto has_id = [&](int m) { return ids(m) == id; };
  if (first_where(0, n, has_id) < n) return;
  for (int m = n; m < N; m = first_where(m + 1, N, has_id))
    FOR_COLUMNS(j, rows.shape[1]) table(id, j) += rows(m, j);
}
