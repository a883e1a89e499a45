// The commonest array operations between kernels. arrays.py sends the rest to NumPy.

// out = f(x, y), all of four axes. The last stride of x and of y is 1, or 0 if it is broadcast.
template <typename F>
DEVICE void elementwise(const Operation* operation, F f) {
  Arguments arguments(operation);
  const Reals out = arguments.read<Reals>(), x = arguments.read<Reals>(), y = arguments.read<Reals>();
  pool::for_rows(operation->rows, operation->elements, [&](unsigned first, unsigned last) {
    const unsigned inner = out.shape[2], middle = out.shape[1];
    for (unsigned row = first; row < last; row++) {
      int i = row / inner / middle, j = row / inner % middle, k = row % inner;
      float *to = &out(i, j, k, 0), *a = &x(i, j, k, 0), *b = &y(i, j, k, 0), a0 = *a, b0 = *b;
      if (x.strides[3] && y.strides[3]) {
        FOR_COLUMNS(n, out.shape[3]) to[n] = f(a[n], b[n]);
      } else if (x.strides[3]) {
        FOR_COLUMNS(n, out.shape[3]) to[n] = f(a[n], b0);
      } else if (y.strides[3]) {
        FOR_COLUMNS(n, out.shape[3]) to[n] = f(a0, b[n]);
      } else {
        FOR_COLUMNS(n, out.shape[3]) to[n] = f(a0, b0);
      }
    }
  });
}

#define ELEMENTWISE(name, formula)                                  \
  EXPORT void run_##name(const Operation* operation) {              \
    elementwise(operation, [](real x, real y) { return formula; }); \
  }

ELEMENTWISE(copy, x)  // moves any four bytes unchanged, and so serves integers too
ELEMENTWISE(add, x + y)
ELEMENTWISE(subtract, x - y)
ELEMENTWISE(multiply_elements, x * y)
ELEMENTWISE(divide, x / y)
ELEMENTWISE(tanh, tanh(x))

// out (B, H) = x (N, B, H).sum(axis=0)
EXPORT void run_sum(const Operation* operation) {
  Arguments arguments(operation);
  const Reals out = arguments.read<Reals>(), x = arguments.read<Reals>();
  const int STRIP = 128, strips = parts(out.shape[1], STRIP);
  pool::for_rows(out.shape[0] * strips, operation->elements, [&](int first, int last) {
    for (int job = first; job < last; job++) {
      int b = job / strips, start = job % strips * STRIP;
      column_sums(
          least(STRIP, out.shape[1] - start), x.shape[0],
          [&](int n, int j) { return x(n, b, start + j); },
          [&](int j, real sum) { out(b, start + j) = sum; });
    }
  });
}

// out (P, R, H) = x (P, N, H).take(indices (R,), axis=1)
EXPORT void run_take(const Operation* operation) {
  Arguments arguments(operation);
  const Reals out = arguments.read<Reals>(), x = arguments.read<Reals>();
  const Ints indices = arguments.read<Ints>();
  pool::for_rows(operation->rows, operation->elements, [&](int first, int last) {
    for (int row = first; row < last; row++) {
      int p = row / out.shape[1], r = row % out.shape[1];
      __builtin_memcpy(&out(p, r, 0), &x(p, indices(r), 0), sizeof(real) * out.shape[2]);
    }
  });
}
