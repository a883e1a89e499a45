// Windows along time: layers/conv1d.py, derivations/03-conv1d.md. One thread an input element.
#include "common.cuh"

KERNEL conv1d_unfold(Reals x, Ints lengths, Reals windows) {
  int t = this_row() / x.shape[1], b = this_row() % x.shape[1], c = this_column();
  if (c >= x.shape[2]) return;
  int width = windows.shape[3], left = (width - 1) / 2;
  for (int k = 0; k < width; k++) {
    int seen = t + k - left;
    bool inside = 0 <= seen && seen < lengths(b);      // (3.1)
    windows(t, b, c, k) = inside ? x(seen, b, c) : 0;  // (3.2)
  }
}

// Each input collects from the windows that saw it, so no two threads add to the same place.
KERNEL conv1d_fold(Reals dwindows, Ints lengths, Reals dx) {
  int t = this_row() / dx.shape[1], b = this_row() % dx.shape[1], c = this_column();
  if (c >= dx.shape[2]) return;
  int width = dwindows.shape[3], left = (width - 1) / 2;
  real sum = 0;
  for (int k = 0; k < width; k++) {
    int window = t + left - k;
    if (0 <= window && window < dx.shape[0]) sum += dwindows(window, b, c, k);  // (3.7)
  }
  dx(t, b, c) = t < lengths(b) ? sum : 0;  // (3.8)
}
