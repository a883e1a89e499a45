// Clipping and the update: training/optimizers.py, derivations/09-adam.md.
#include "common.cuh"

// Blocks cannot wait for each other, so the norm takes two launches. In the first, each block
// leaves its share of the sum in `partial`. In the second, one block adds up the shares.
GRID(flat, grads)
KERNEL sum_squares(Reals grads, Doubles partial) {
  double share = flat_sum(grads.shape[0], [&](long long n) { return grads(n) * grads(n); });
  if (is_leader()) partial(this_row()) = share;
}

GRID(per_row, norm)
KERNEL gradient_norm(Doubles partial, Reals norm) {
  double squares = sum_over(partial.shape[0], [&](int n) { return partial(n); });
  if (is_leader()) norm(0) = sqrt(squares);  // (9.1)
}

// What the two rules have in common, read from the start of `settings`.
struct Update {
  bool finite;
  real clip, shrink, blend, rate;

  DEVICE Update(Reals norm, Doubles settings)
      : finite(isfinite(norm(0))),
        clip(fmin(real(1), real(settings(0)) / (norm(0) + real(1e-6)))),  // (9.2)
        shrink(settings(1)),
        blend(settings(2)),
        rate(settings(3)) {}

  DEVICE void move(long long n, real delta, const Reals& w, const Reals& average) const {
    real moved = shrink * w(n) - delta;                            // (9.7)
    if (average.data) average(n) += blend * (moved - average(n));  // (9.8)
    w(n) = moved;
  }
};

GRID(flat, w)
KERNEL adam_update(Reals w, Reals grads, Reals m, Reals v, Reals average, Reals norm,
                   Doubles settings) {
  Update update(norm, settings);
  real beta1 = settings(4), beta2 = settings(5), epsilon = settings(6);
  real rest1 = 1 - settings(4), rest2 = 1 - settings(5);
  real correct1 = 1 / (1 - settings(7)), correct2 = 1 / (1 - settings(8));
  if (update.finite) {
    FOR_FLAT(n, w.shape[0]) {
      real g = grads(n) * update.clip;
      real first = beta1 * m(n) + rest1 * g;                                    // (9.3)
      real second = beta2 * v(n) + rest2 * g * g;                               // (9.4)
      real m_hat = first * correct1, v_hat = second * correct2;                 // (9.5)
      update.move(n, update.rate * m_hat / (sqrt(v_hat) + epsilon), w, average);  // (9.6)
      m(n) = first;
      v(n) = second;
    }
  }
  FOR_FLAT(n, w.shape[0]) grads(n) = 0;
}

GRID(flat, w)
KERNEL adadelta_update(Reals w, Reals grads, Reals v, Reals u, Reals average, Reals norm,
                       Doubles settings) {
  Update update(norm, settings);
  real rho = settings(4), rest = 1 - settings(4), epsilon = settings(5);
  if (update.finite) {
    FOR_FLAT(n, w.shape[0]) {
      real g = grads(n) * update.clip, moves = u(n);
      real second = rho * v(n) + rest * g * g;                        // (9.9)
      real delta = g * sqrt((moves + epsilon) / (second + epsilon));  // (9.10)
      u(n) = rho * moves + rest * delta * delta;                      // (9.11)
      update.move(n, update.rate * delta, w, average);
      v(n) = second;
    }
  }
  FOR_FLAT(n, w.shape[0]) grads(n) = 0;
}

GRID(flat, x)
KERNEL flush_tiny(Reals x, double threshold) {
  FOR_FLAT(n, x.shape[0]) x(n) = fabs(x(n)) <= real(threshold) ? 0 : x(n);
}
