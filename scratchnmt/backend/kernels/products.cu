// Rounding the inputs of a matrix product to bf16: backend/cuda/products.py.
#include "common.cuh"

// A bf16 is the upper half of a float32. Round to the nearest, and a tie to the even neighbour.
__device__ inline unsigned short bf16(float x) {
  unsigned bits = __float_as_uint(x);
  return isnan(x) ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

// One thread an element.
KERNEL round_matrix(Reals x, Bfloats out) {
  int i = this_row(), j = this_column();
  if (j < x.shape[1]) out(i, j) = bf16(x(i, j));
}

// Flat.
KERNEL round_weights(Reals weights, Bfloats out) {
  FOR_FLAT(n, weights.shape[0]) out(n) = bf16(weights(n));
}
