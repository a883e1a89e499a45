// Multiplicative attention: layers/attention.py, derivations/05-attention.md.
#include "common.cuh"
#include "softmax.cuh"
#include "attention.cuh"

GRID(per_query, context)
KERNEL attention_forward(Reals query, Reals keys, Reals values, Ints lengths, Reals alpha,
                         Operands context) {
  int r = this_row(), b = r / (query.shape[0] / keys.shape[0]), length = lengths(b);
  each_sum(
      length, query.shape[1], [&](int s, int j) { return query(r, j) * keys(b, s, j); },
      [&](int s, real score) { alpha(r, s) = score; });  // (5.2)
  weigh_and_sum(r, b, length, values, alpha, context);
}

GRID(per_query, dcontext)
KERNEL attention_backward(Reals dcontext, Reals keys, Reals values, Reals alpha, Reals dscores,
                          Reals add_to_dquery) {
  int b = this_row();
  weigh_and_sum_backward(b, dcontext, values, alpha, dscores);
  column_sums(
      keys.shape[2], alpha.shape[1], [&](int s, int j) { return dscores(b, s) * keys(b, s, j); },
      [&](int j, real sum) { add_to_dquery(b, j) += sum; });  // (5.7)
}
