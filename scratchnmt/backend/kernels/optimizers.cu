// Clipping and the update: training/optimizers.py, derivations/09-adam.md. All flat.
#include "common.cuh"

// Blocks cannot wait for each other, so the norm takes two launches. In the first, each block
// leaves its share of the sum in `partial`. In the second, one block adds up the shares.
KERNEL sum_squares(Reals grads, Doubles partial) {
  real squares = 0;
  FOR_FLAT(n, grads.shape[0]) squares += grads(n) * grads(n);
  double share = block_sum(double(squares));
  if (threadIdx.x == 0) partial(blockIdx.x) = share;
}

KERNEL gradient_norm(Doubles partial, Reals norm) {
  double squares = 0;
  FOR_COLUMNS(n, partial.shape[0]) squares += partial(n);
  squares = block_sum(squares);
  if (threadIdx.x == 0) norm(0) = sqrt(squares);  // (9.1)
}

// What the two rules have in common, read from the start of `settings`.
struct Update {
  bool finite;
  real clip, shrink, blend, rate;

  __device__ Update(Reals norm, Doubles settings)
      : finite(isfinite(norm(0))),
        clip(fmin(real(1), real(settings(0)) / (norm(0) + real(1e-6)))),  // (9.2)
        shrink(settings(1)),
        blend(settings(2)),
        rate(settings(3)) {}

  __device__ void move(long long n, real direction, Reals w, Reals average) const {
    real moved = w(n) * shrink - rate * direction;                 // (9.7)
    if (average.data) average(n) += blend * (moved - average(n));  // (9.8)
    w(n) = moved;
  }
};

KERNEL adam_update(Reals w, Reals grads, Reals m, Reals v, Reals average, Reals norm,
                   Doubles settings) {
  Update update(norm, settings);
  real beta1 = settings(4), beta2 = settings(5), epsilon = settings(6);
  real rest1 = 1 - settings(4), rest2 = 1 - settings(5);
  FOR_FLAT(n, w.shape[0]) {
    if (update.finite) {
      real g = grads(n) * update.clip;
      real first = beta1 * m(n) + rest1 * g;                         // (9.3)
      real second = beta2 * v(n) + rest2 * g * g;                    // (9.4)
      update.move(n, first / (sqrt(second) + epsilon), w, average);  // (9.6)
      m(n) = first;
      v(n) = second;
    }
    grads(n) = 0;
  }
}

KERNEL adadelta_update(Reals w, Reals grads, Reals v, Reals u, Reals average, Reals norm,
                       Doubles settings) {
  Update update(norm, settings);
  real rho = settings(4), rest = 1 - settings(4), epsilon = settings(5);
  FOR_FLAT(n, w.shape[0]) {
    if (update.finite) {
      real g = grads(n) * update.clip, moves = u(n);
      real second = rho * v(n) + rest * g * g;                        // (9.9)
      real delta = g * sqrt((moves + epsilon) / (second + epsilon));  // (9.10)
      update.move(n, delta, w, average);
      u(n) = rho * moves + rest * delta * delta;  // (9.11)
      v(n) = second;
    }
    grads(n) = 0;
  }
}

KERNEL flush_tiny(Reals x, double threshold) {
  FOR_FLAT(n, x.shape[0])
    if (fabs(x(n)) <= real(threshold)) x(n) = 0;
}
