// Sinusoidal positions: layers/positions.py, derivations/24-positions.md.
#include "common.cuh"

GRID(per_element, table)
KERNEL sinusoids(Ints first, Reals table) {
  int t = this_row(), d = table.shape[1], position = t + (first.data ? first(0) : 0);
  FOR_COLUMNS(j, d) {
    double angle = position * pow(10000.0, -double(j - j % 2) / d);  // (24.1)
    table(t, j) = j % 2 ? cos(angle) : sin(angle);                   // (24.2)
  }
}
