// Scaled dot-product attention: layers/scaled_attention.py, derivations/25-scaled_attention.md.
#include "common.cuh"
#include "softmax.cuh"

// Which vector of an array (B, A, T, n) this block works on.
struct Place {
  int b, a, t;
};

DEVICE Place place_in(const Reals& x) {
  int row = this_row(), A = x.shape[1], T = x.shape[2];
  return {row / T / A, row / T % A, row % T};
}

GRID(per_row, q)
KERNEL scaled_attention_forward(Reals q, Reals k, Reals v, Ints lengths, int causal, Reals alpha,
                                Operands c) {
  Place at = place_in(q);
  int b = at.b, a = at.a, t = at.t, n = q.shape[3], S = k.shape[2];
  int seen = lengths.data ? lengths(b) : S;
  if (causal && seen > t + 1) seen = t + 1;  // (28.1)

  // A search has few queries for each key, so they share out the asking for the next head's keys.
  int next_a = a + 1 < q.shape[1] ? a + 1 : 0, next_b = b + (next_a == 0);
  for (int s = t; s < S && next_b < q.shape[0]; s += q.shape[2]) {
    prefetch(&k(next_b, next_a, s, 0), n);
    prefetch(&v(next_b, next_a, s, 0), n);
  }

  real scale = 1 / sqrt(real(n));
  each_sum(
      seen, n, [&](int s, int j) { return q(b, a, t, j) * k(b, a, s, j); },
      [&](int s, real sum) { alpha(b, a, t, s) = sum * scale; });  // (25.1)
  Softmax softmax = softmax_of(seen, [&](int s) { return alpha(b, a, t, s); });
  FOR_COLUMNS(s, S) {
    real score = alpha(b, a, t, s);
    alpha(b, a, t, s) = softmax.probability(s < seen ? score : minus_infinity());  // (25.2)
  }
  wait_for_block();
  column_sums(
      n, seen, [&](int s, int j) { return alpha(b, a, t, s) * v(b, a, s, j); },
      [&](int j, real sum) { store(c, sum, b, a, t, j); });  // (25.3)
}

GRID(per_row, dq)
KERNEL queries_backward(Reals dc, Reals k, Reals v, Reals alpha, Reals dscores, Operands dq) {
  Place at = place_in(dq);
  int b = at.b, a = at.a, t = at.t, n = dq.shape[3], S = k.shape[2];
  real scale = 1 / sqrt(real(n));
  each_sum(
      S, n, [&](int s, int j) { return dc(b, a, t, j) * v(b, a, s, j); },
      [&](int s, real dalpha) { dscores(b, a, t, s) = dalpha; });  // (25.5)
  real mean = sum_over(S, [&](int s) { return alpha(b, a, t, s) * dscores(b, a, t, s); });
  FOR_COLUMNS(s, S)
    dscores(b, a, t, s) = alpha(b, a, t, s) * (dscores(b, a, t, s) - mean);  // (25.7)
  wait_for_block();
  column_sums(
      n, S, [&](int s, int j) { return dscores(b, a, t, s) * k(b, a, s, j); },
      [&](int j, real sum) { store(dq, sum * scale, b, a, t, j); });  // (25.8)
}

GRID(per_row, dk)
KERNEL keys_values_backward(Reals dc, Reals q, Reals alpha, Reals dscores, Operands dk,
                            Operands dv) {
  Place at = place_in(dk);
  int b = at.b, a = at.a, s = at.t, n = dk.shape[3], T = q.shape[2];
  real scale = 1 / sqrt(real(n));
  column_sums(
      n, T, [&](int t, int j) { return alpha(b, a, t, s) * dc(b, a, t, j); },
      [&](int j, real sum) { store(dv, sum, b, a, s, j); });  // (25.6)
  column_sums(
      n, T, [&](int t, int j) { return dscores(b, a, t, s) * q(b, a, t, j); },
      [&](int j, real sum) { store(dk, sum * scale, b, a, s, j); });  // (25.9)
}
