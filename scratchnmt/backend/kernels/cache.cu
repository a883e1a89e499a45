// Attention over what a search has kept: layers/cache.py, derivations/32-cache.md.
#include "common.cuh"
#include "softmax.cuh"

GRID(per_row, q)
KERNEL cached_attention(Reals q, Reals k, Reals v, Reals keys, Reals values, Ints ancestors,
                        Ints position, Reals alpha, Operands c) {
  int r = this_row() / q.shape[1], a = this_row() % q.shape[1], n = q.shape[2], t = position(0);
  if (t >= keys.shape[0]) {  // nobody made room for this step, and it must not write outside
    FOR_COLUMNS(j, n) store(c, real(0) * minus_infinity(), r, a, j);
    return;
  }
  FOR_COLUMNS(j, n) {
    keys(t, r, a, j) = k(r, a, j);  // (32.1)
    values(t, r, a, j) = v(r, a, j);
  }
  if (is_leader()) ancestors(r, t) = r;  // by every head, since none can wait for another
  wait_for_block();

  // The steps lie far apart in memory, so the next hypothesis's are asked for in good time.
  for (int s = 0; s <= t && r + 1 < q.shape[0]; s++) {
    int next = s < t ? ancestors(r + 1, s) : r + 1;
    prefetch(&keys(s, next, a, 0), n);
    prefetch(&values(s, next, a, 0), n);
  }

  real scale = 1 / sqrt(real(n));
  each_sum(
      t + 1, n, [&](int s, int j) { return q(r, a, j) * keys(s, ancestors(r, s), a, j); },
      [&](int s, real sum) { alpha(r, a, s) = sum * scale; });  // (32.2)
  Softmax softmax = softmax_of(t + 1, [&](int s) { return alpha(r, a, s); });
  FOR_COLUMNS(s, t + 1) alpha(r, a, s) = softmax.probability(alpha(r, a, s));
  wait_for_block();
  column_sums(
      n, t + 1, [&](int s, int j) { return alpha(r, a, s) * values(s, ancestors(r, s), a, j); },
      [&](int j, real sum) { store(c, sum, r, a, j); });  // (32.2)
}
