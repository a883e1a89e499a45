// What both kinds of attention share.

// Turns the scores in row r of alpha into weights, and averages the values of sentence b.
DEVICE void weigh_and_sum(int r, int b, int length, Reals values, Reals alpha, Operands context) {
  Softmax softmax = softmax_of(length, [&](int s) { return alpha(r, s); });
  FOR_COLUMNS(s, alpha.shape[1]) {
    real weight = softmax.probability(alpha(r, s));  // (5.3)
    alpha(r, s) = s < length ? weight : 0;
  }
  wait_for_block();
  column_sums(
      context.shape[1], length, [&](int s, int j) { return alpha(r, s) * values(b, s, j); },
      [&](int j, real sum) { store(context, sum, r, j); });  // (5.4)
}

// Fills row b of dscores.
DEVICE void weigh_and_sum_backward(int b, Reals dcontext, Reals values, Reals alpha, Reals dscores) {
  int S = alpha.shape[1];
  each_sum(
      S, values.shape[2], [&](int s, int j) { return values(b, s, j) * dcontext(b, j); },
      [&](int s, real dalpha) { dscores(b, s) = dalpha; });  // (5.5)
  real mean = sum_over(S, [&](int s) { return alpha(b, s) * dscores(b, s); });
  FOR_COLUMNS(s, S) dscores(b, s) = alpha(b, s) * (dscores(b, s) - mean);  // (5.6)
  wait_for_block();
}
