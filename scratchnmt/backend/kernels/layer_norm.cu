// Layer normalisation: layers/layer_norm.py, derivations/19-layer_norm.md.
#include "common.cuh"

GRID(per_row, x)
KERNEL layer_norm_forward(Reals x, Reals gain, Reals bias, Reals x_hat, Reals r, Operands y) {
  const real epsilon = 1e-5;
  int n = this_row(), H = x.shape[1];
  real mean = sum_over(H, [&](int j) { return x(n, j); }) / H;  // (19.1)
  real variance = sum_over(H, [&](int j) { return (x(n, j) - mean) * (x(n, j) - mean); }) / H;
  real r_n = 1 / sqrt(variance + epsilon);  // (19.2)
  if (is_leader()) r(n) = r_n;
  FOR_COLUMNS(j, H) {
    real normal = (x(n, j) - mean) * r_n;        // (19.3)
    store(y, normal * gain(j) + bias(j), n, j);  // (19.4)
    x_hat(n, j) = normal;
  }
}

GRID(per_row, dy)
KERNEL layer_norm_backward(Reals dy, Reals gain, Reals x_hat, Reals r, Reals dx) {
  int n = this_row(), H = dy.shape[1];
  auto dx_hat = [&](int j) { return dy(n, j) * gain(j); };  // (19.7)
  real through_mean = sum_over(H, dx_hat) / H, r_n = r(n);
  real through_deviation = sum_over(H, [&](int j) { return dx_hat(j) * x_hat(n, j); }) / H;
  FOR_COLUMNS(j, H)
    dx(n, j) = (dx_hat(j) - through_mean - x_hat(n, j) * through_deviation) * r_n;  // (19.8)
}
