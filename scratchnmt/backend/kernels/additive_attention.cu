// Bahdanau's attention: layers/additive_attention.py, derivations/13-additive_attention.md.
// One block a query. The (S, H) array tanh(query + key) is never stored.
#include "common.cuh"
#include "softmax.cuh"
#include "attention.cuh"

KERNEL additive_attention_forward(Reals query, Reals keys, Reals v, Reals values, Ints lengths,
                                  Reals alpha, Reals context) {
  int r = this_row(), b = r / (query.shape[0] / keys.shape[0]), length = lengths(b);
  FOR_POSITIONS(s, length) {
    real score = 0;
    FOR_LANES(j, query.shape[1]) score += v(j) * tanh(query(r, j) + keys(b, s, j));  // (13.1)
    score = warp_sum(score);  // (13.2)
    if (this_lane() == 0) alpha(r, s) = score;
  }
  weigh_and_sum(r, b, length, values, alpha, context);
}

// `dscores` (B, S) is scratch space.
KERNEL additive_attention_backward(Reals dcontext, Reals query, Reals keys, Reals v, Reals values,
                                   Reals alpha, Reals dquery, Reals dkeys, Reals dv,
                                   Reals dscores) {
  int b = this_row();
  weigh_and_sum_backward(b, dcontext, values, alpha, dscores);
  FOR_COLUMNS(j, query.shape[1]) {
    real q = query(b, j), v_j = v(j), dv_j = 0, dq = 0;
    for (int s = 0; s < alpha.shape[1]; s++) {
      real hidden = tanh(q + keys(b, s, j)), dscore = dscores(b, s);
      dv_j += dscore * hidden;                           // (13.3)
      real dsum = (1 - hidden * hidden) * v_j * dscore;  // (13.4)
      dq += dsum;                                        // (13.5)
      dkeys(b, s, j) += dsum;                            // (13.6)
    }
    dquery(b, j) += dq;
    dv(b, j) += dv_j;
  }
}
