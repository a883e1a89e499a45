// Bahdanau's attention: layers/additive_attention.py, derivations/13-additive_attention.md.
// The (S, H) array tanh(query + key) is never stored.
#include "common.cuh"
#include "softmax.cuh"
#include "attention.cuh"

GRID(per_query, context)
KERNEL additive_attention_forward(Reals query, Reals keys, Reals v, Reals values, Ints lengths,
                                  Reals alpha, Operands context) {
  int r = this_row(), b = r / (query.shape[0] / keys.shape[0]), length = lengths(b);
  auto g = [&](int s, int j) { return tanh(query(r, j) + keys(b, s, j)); };  // (13.1)
  each_sum(
      length, query.shape[1], [&](int s, int j) { return v(j) * g(s, j); },
      [&](int s, real score) { alpha(r, s) = score; });  // (13.2)
  weigh_and_sum(r, b, length, values, alpha, context);
}

GRID(per_query, dcontext)
KERNEL additive_attention_backward(Reals dcontext, Reals query, Reals keys, Reals v, Reals values,
                                   Reals alpha, Reals dscores, Operands add_to_dquery,
                                   Reals add_to_dkeys, Reals add_to_dv) {
  int b = this_row();
  weigh_and_sum_backward(b, dcontext, values, alpha, dscores);
  auto da = [&](int s, int j) {
    real g = tanh(query(b, j) + keys(b, s, j));
    real da_sj = (1 - g * g) * v(j) * dscores(b, s);  // (13.4)
    add_to_dv(b, j) += dscores(b, s) * g;             // (13.3)
    add_to_dkeys(b, s, j) += da_sj;                   // (13.6)
    return da_sj;
  };
  column_sums(query.shape[1], alpha.shape[1], da, [&](int j, real sum) {
    store(add_to_dquery, add_to_dquery(b, j) + sum, b, j);  // (13.5)
  });
}
