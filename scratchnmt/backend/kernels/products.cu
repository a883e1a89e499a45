// Rounding the inputs of a matrix product to 16 bits: backend/cuda/products.py. For a GPU only.
#include "common.cuh"

GRID(per_element, x)
KERNEL round_matrices(Reals x, Halves out) {
  int matrix = this_row() / x.shape[1], i = this_row() % x.shape[1];
  FOR_COLUMNS(j, x.shape[2]) out(matrix, i, j) = rounded(x(matrix, i, j));  // (22.2)
}

GRID(flat, weights)
KERNEL round_weights(Reals weights, Halves out) {
  FOR_FLAT(n, weights.shape[0]) out(n) = rounded(weights(n));  // (22.2)
}
