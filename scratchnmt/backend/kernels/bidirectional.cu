// Reversal: layers/bidirectional.py, derivations/04-lstm.md.
#include "common.cuh"

GRID(per_element, x)
KERNEL reverse_sentences(Reals x, Ints lengths, Reals out) {
  int t = this_row() / x.shape[1], b = this_row() % x.shape[1];
  int mirrored = t < lengths(b) ? lengths(b) - 1 - t : t;
  FOR_COLUMNS(j, x.shape[2]) out(t, b, j) = x(mirrored, b, j);  // (4.19)
}
