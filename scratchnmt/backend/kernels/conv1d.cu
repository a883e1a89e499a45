// Windows along time: layers/conv1d.py, derivations/03-conv1d.md.
#include "common.cuh"

GRID(per_element, x)
KERNEL conv1d_unfold(Reals x, Ints lengths, Reals windows) {
  int t = this_row() / x.shape[1], b = this_row() % x.shape[1];
  int width = windows.shape[3], left = (width - 1) / 2;
  for (int k = 0; k < width; k++) {
    int seen = t + k - left;
    bool inside = 0 <= seen && seen < lengths(b);                                 // (3.1)
    FOR_COLUMNS(c, x.shape[2]) windows(t, b, c, k) = inside ? x(seen, b, c) : 0;  // (3.2)
  }
}

// Each input collects from the windows that saw it, so no two threads add to the same place.
GRID(per_element, dx)
KERNEL conv1d_fold(Reals dwindows, Ints lengths, Reals dx) {
  int t = this_row() / dx.shape[1], b = this_row() % dx.shape[1];
  int width = dwindows.shape[3], left = (width - 1) / 2;
  FOR_COLUMNS(c, dx.shape[2]) dx(t, b, c) = 0;
  if (t >= lengths(b)) return;  // (3.8)
  for (int k = 0; k < width; k++) {
    int window = t + left - k;
    if (window < 0 || window >= dx.shape[0]) continue;
    FOR_COLUMNS(c, dx.shape[2]) dx(t, b, c) += dwindows(window, b, c, k);  // (3.7)
  }
}
