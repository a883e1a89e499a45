// Reversal: layers/bidirectional.py, derivations/04-lstm.md. One thread an element.
#include "common.cuh"

KERNEL reverse_sentences(Reals x, Ints lengths, Reals out) {
  int t = this_row() / x.shape[1], b = this_row() % x.shape[1], j = this_column();
  if (j >= x.shape[2]) return;
  out(t, b, j) = x(t < lengths(b) ? lengths(b) - 1 - t : t, b, j);  // (4.19)
}
