// Sinusoidal positions: layers/positions.py, derivations/24-positions.md.
#include "common.cuh"

// The power of 10000 is written with exp, which a GPU computes in line, whereas pow is a call.
GRID(per_element, table)
KERNEL sinusoids(Ints first, Reals table) {
  int t = this_row(), d = table.shape[1], position = t + (first.data ? first(0) : 0);
  FOR_COLUMNS(j, d) {
    double angle = position * exp(-log(10000.0) * (j - j % 2) / d);  // (24.1)
    table(t, j) = j % 2 ? cos(angle) : sin(angle);                   // (24.2)
  }
}
