// Multiplicative attention: layers/attention.py, derivations/05-attention.md. One block a query.
#include "common.cuh"
#include "softmax.cuh"
#include "attention.cuh"

KERNEL attention_forward(Reals query, Reals keys, Reals values, Ints lengths, Reals alpha,
                         Reals context) {
  int r = this_row(), b = r / (query.shape[0] / keys.shape[0]), length = lengths(b);
  FOR_POSITIONS(s, length) {
    real score = 0;
    FOR_LANES(j, query.shape[1]) score += query(r, j) * keys(b, s, j);
    score = warp_sum(score);  // (5.2)
    if (this_lane() == 0) alpha(r, s) = score;
  }
  weigh_and_sum(r, b, length, values, alpha, context);
}

KERNEL attention_backward(Reals dcontext, Reals keys, Reals values, Reals alpha, Reals dscores,
                          Reals dquery) {
  int b = this_row();
  weigh_and_sum_backward(b, dcontext, values, alpha, dscores);
  FOR_COLUMNS(j, dquery.shape[1]) {
    real sum = 0;
#pragma unroll 8
    for (int s = 0; s < alpha.shape[1]; s++) sum += dscores(b, s) * keys(b, s, j);
    dquery(b, j) += sum;  // (5.7)
  }
}
