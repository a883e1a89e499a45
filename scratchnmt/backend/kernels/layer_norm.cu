// Layer normalisation: layers/layer_norm.py, derivations/19-layer_norm.md. One block a row.
#include "common.cuh"

const real EPSILON = 1e-5;

KERNEL layer_norm_forward(Reals x, Reals gain, Reals bias, Reals x_hat, Reals r, Reals y) {
  int n = this_row(), H = x.shape[1];
  real sum = 0, squares = 0;
  FOR_COLUMNS(j, H) sum += x(n, j);
  real mean = block_sum(sum) / H;  // (19.1)
  FOR_COLUMNS(j, H) squares += (x(n, j) - mean) * (x(n, j) - mean);
  real r_n = 1 / sqrt(block_sum(squares) / H + EPSILON);  // (19.2)
  if (threadIdx.x == 0) r(n) = r_n;
  FOR_COLUMNS(j, H) {
    real normal = (x(n, j) - mean) * r_n;  // (19.3)
    y(n, j) = normal * gain(j) + bias(j);  // (19.4)
    x_hat(n, j) = normal;
  }
}

KERNEL layer_norm_backward(Reals dy, Reals gain, Reals x_hat, Reals r, Reals dx) {
  int n = this_row(), H = dy.shape[1];
  auto dx_hat = [&](int j) { return dy(n, j) * gain(j); };  // (19.7)
  real through_mean = 0, through_deviation = 0;
  FOR_COLUMNS(j, H) {
    through_mean += dx_hat(j);
    through_deviation += dx_hat(j) * x_hat(n, j);
  }
  through_mean = block_sum(through_mean) / H;
  through_deviation = block_sum(through_deviation) / H;
  FOR_COLUMNS(j, H)
    dx(n, j) = (dx_hat(j) - through_mean - x_hat(n, j) * through_deviation) * r(n);  // (19.8)
}
