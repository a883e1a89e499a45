// The words of ../kernels/common.cuh, for the CPU. A block is one thread, and the loops over
// columns are written so that the compiler turns them into vector instructions.

#define KERNEL static DEVICE void

#ifdef __clang__
#define INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

#if defined(__AVX512F__)
const int LANES = 16;
#elif defined(__AVX2__)
const int LANES = 8;
#else
const int LANES = 4;
#endif

typedef float Vector __attribute__((vector_size(4 * LANES), aligned(4)));
typedef float Four __attribute__((vector_size(16), aligned(4)));

// An array of up to four axes. Strides count elements, and indexing takes the last to be 1.
template <typename T>
struct View {
  T* data;
  long long strides[4];
  int shape[4];

  DEVICE T& operator()(long long i) const { return data[i]; }
  DEVICE T& operator()(long long i, int j) const { return data[i * strides[0] + j]; }
  DEVICE T& operator()(long long i, int j, int k) const {
    return data[i * strides[0] + j * strides[1] + k];
  }
  DEVICE T& operator()(long long i, int j, int k, int l) const {
    return data[i * strides[0] + j * strides[1] + k * strides[2] + l];
  }
};

static thread_local int current_row;
const int STRIP = 128;  // columns; device.py has the same number

DEVICE int this_row() { return current_row; }
DEVICE bool is_leader() { return true; }
DEVICE void wait_for_block() {}

template <typename T>
DEVICE T least(T a, T b) { return a < b ? a : b; }

#define FOR_COLUMNS(j, count) INDEPENDENT for (int j = 0, end = (count); j < end; j++)

// A loop that becomes one vector instruction, and one that is written out for up to four vectors.
#define IN_LANES(j, width) _Pragma("GCC unroll 1") INDEPENDENT for (int j = 0; j < (width); j++)
#define EACH_VECTOR(v, count) _Pragma("GCC unroll 4") for (int v = 0; v < (count); v++)

// Whole vectors, and then one with lanes to spare, so that no column is left to scalar code.
template <typename Body>
DEVICE void each_column(int count, Body body) {
  const int whole = count / LANES * LANES;
  INDEPENDENT for (int j = 0; j < whole; j++) body(j);
  if (whole < count) IN_LANES(j, LANES) if (whole + j < count) body(whole + j);
}

DEVICE double as_double(long long bits) {
  double value;
  __builtin_memcpy(&value, &bits, 8);
  return value;
}

// As CLAMPED, but an index that is out of range is reported.
#define WITHIN(index, n) ((index) < -(n) || (index) >= (n) ? (p[-1] = 1, 0) : CLAMPED(index, n))

DEVICE bool isnan(real x) { return x != x; }
DEVICE bool isfinite(real x) { return __builtin_isfinite(x); }
DEVICE bool isfinite(double x) { return __builtin_isfinite(x); }
DEVICE real log(real x) { return __builtin_logf(x); }
DEVICE real sqrt(real x) { return __builtin_sqrtf(x); }
DEVICE double sqrt(double x) { return __builtin_sqrt(x); }
DEVICE double sin(double x) { return __builtin_sin(x); }
DEVICE double cos(double x) { return __builtin_cos(x); }
DEVICE double floor(double x) { return __builtin_floor(x); }
DEVICE double tanh(double x) { return __builtin_tanh(x); }
DEVICE double exp(double x) { return __builtin_exp(x); }
DEVICE double log(double x) { return __builtin_log(x); }

// Our exp and tanh of a real have no branch and call no library, so that they can be vectorised.
// exp(x) = 2^n exp(r), where n is the whole number nearest to x / ln 2, and so |r| < 0.35.
struct Exponential {
  real power;  // 2^n
  real rest;   // exp(r) - 1, by its Taylor series, whose next term is below 2^-24 of it

  DEVICE explicit Exponential(real x) {
    const real shift = 12582912 + 127;  // adding it leaves n + 127 in the lowest bits
    real shifted = x * 1.44269504f + shift, n = shifted - shift;
    real r = x - n * 0.693359375f + n * 2.12194440e-4f;  // ln 2 in two parts, the first exact
    unsigned bits;
    __builtin_memcpy(&bits, &shifted, 4);
    bits <<= 23;
    __builtin_memcpy(&power, &bits, 4);
    real high = 1.f / 120 + r * (1.f / 720 + r * (1.f / 5040));
    rest = r + r * r * (1.f / 2 + r * (1.f / 6 + r * (1.f / 24 + r * high)));
  }
};

// A NaN passes through, since it fails both comparisons.
DEVICE real clamped(real x, real low, real high) {
  x = low > x ? low : x;
  return high < x ? high : x;
}

// At the two limits the power's bits are those of 0 and of infinity.
DEVICE real exp(real x) {
  Exponential e(clamped(x, -88, 88.7f));
  return e.power * (1 + e.rest);
}

// (exp(2x) - 1) / (exp(2x) + 1), without subtracting two numbers near 1.
DEVICE real tanh(real x) {
  Exponential e(2 * clamped(x, -10, 10));
  real above = e.power * e.rest + (e.power - 1);
  return above / (above + 2);
}

// Combines the lanes of a vector, always in the same order.
template <typename T, int WIDTH, typename Combine>
DEVICE T fold(const T (&parts)[WIDTH], Combine combine) {
  if constexpr (WIDTH == 1) {
    return parts[0];
  } else {
    T halves[WIDTH / 2];
    IN_LANES(j, WIDTH / 2) halves[j] = combine(parts[j], parts[j + WIDTH / 2]);
    return fold(halves, combine);
  }
}

// Keeps one result for each lane of four vectors, so that no addition waits for the one before.
// What is left goes a vector at a time, and the last vector has lanes to spare.
template <typename Combine, typename T, typename Term>
DEVICE T reduce(int count, Term term) {
  const Combine combine{};
  const T neutral = Combine::template neutral<T>();
  T lanes[LANES];
  int start = 0;
  IN_LANES(j, LANES) lanes[j] = neutral;
  if (count >= 4 * LANES) {
    T parts[4][LANES];
    EACH_VECTOR(v, 4) IN_LANES(j, LANES) parts[v][j] = neutral;
    for (; start + 4 * LANES <= count; start += 4 * LANES)
      EACH_VECTOR(v, 4) IN_LANES(j, LANES) parts[v][j] = combine(parts[v][j], term(start + v * LANES + j));
    IN_LANES(j, LANES)
      lanes[j] = combine(combine(parts[0][j], parts[1][j]), combine(parts[2][j], parts[3][j]));
  }
  for (; start + LANES <= count; start += LANES)
    IN_LANES(j, LANES) lanes[j] = combine(lanes[j], term(start + j));
  if (start < count)
    IN_LANES(j, LANES) lanes[j] = combine(lanes[j], start + j < count ? T(term(start + j)) : neutral);
  return fold(lanes, combine);
}

template <typename Test>
DEVICE int first_where(int from, int to, Test test) {
  for (const int STRETCH = 64; from + STRETCH <= to; from += STRETCH) {
    int found = 0;
    _Pragma("GCC unroll 1") for (int j = 0; j < STRETCH; j++) found += test(from + j);
    if (found) break;
  }
  while (from < to && !test(from)) from++;
  return from;
}

// Keeps the largest of each part of the row, so that only the winner's part is read again.
template <typename Term, typename Take>
DEVICE void each_largest(int count, int k, Term term, Take take) {
  const int PARTS = 32, UNIT = 4 * LANES;
  int size = (count + PARTS * UNIT - 1) / (PARTS * UNIT) * UNIT;
  auto top_of = [&](int part) {
    int start = part * size;
    return reduce<Max, real>(least(size, count - start), [&](int j) { return term(start + j); });
  };
  real tops[PARTS];
  for (int part = 0; part < PARTS; part++) tops[part] = top_of(part);
  for (int rank = 0; rank < k; rank++) {
    real top = reduce<Max, real>(PARTS, [&](int part) { return tops[part]; });
    int part = reduce<Min, int>(PARTS, [&](int part) { return tops[part] == top ? part : PARTS - 1; });
    int start = part * size;
    auto place = [&](int j) { return term(start + j) == top ? start + j : count; };
    take(rank, least(count, reduce<Min, int>(least(size, count - start), place)), top);
    tops[part] = top_of(part);
  }
}

// The sums of the lanes of four vectors, which take fewer shuffles together than one by one.
DEVICE Four fold_four(const real (&lanes)[4][LANES]) {
  Four x[4];
  EACH_VECTOR(v, 4) {
    x[v] = *(const Four*)lanes[v];
    for (int j = 4; j < LANES; j += 4) x[v] += *(const Four*)(lanes[v] + j);
  }
  auto pairs = [](Four a, Four b) { return Four{a[0], a[2], b[0], b[2]} + Four{a[1], a[3], b[1], b[3]}; };
  return pairs(pairs(x[0], x[1]), pairs(x[2], x[3]));
}

template <typename Combine, typename T, typename Term, typename Take>
DEVICE void reduce_rows(int rows, int columns, Term term, Take take) {
  int i = 0;
  if constexpr (__is_same(Combine, Sum) && __is_same(T, real)) {
    for (; columns % LANES == 0 && i + 4 <= rows; i += 4) {
      real lanes[4][LANES];
      EACH_VECTOR(v, 4) IN_LANES(j, LANES) lanes[v][j] = 0;
      for (int start = 0; start < columns; start += LANES)
        EACH_VECTOR(v, 4) IN_LANES(j, LANES) lanes[v][j] += term(i + v, start + j);
      Four sums = fold_four(lanes);
      EACH_VECTOR(v, 4) take(i + v, sums[v]);
    }
  }
  for (; i < rows; i++) take(i, reduce<Combine, T>(columns, [&](int j) { return term(i, j); }));
}

// Reduces so many vectors of columns from `start` on. The results stay in registers.
template <int WIDTH, typename Combine, typename T, typename Term, typename Take>
DEVICE void reduce_vectors(int start, int rows, Term term, Take take) {
  T found[WIDTH][LANES];
  EACH_VECTOR(v, WIDTH) IN_LANES(j, LANES) found[v][j] = Combine::template neutral<T>();
  for (int i = 0; i < rows; i++)
    EACH_VECTOR(v, WIDTH) IN_LANES(j, LANES)
      found[v][j] = Combine()(found[v][j], term(i, start + v * LANES + j));
  EACH_VECTOR(v, WIDTH) IN_LANES(j, LANES) take(start + v * LANES + j, found[v][j]);
}

template <typename Combine, typename T, typename Term, typename Take>
DEVICE void reduce_columns(int rows, int columns, Term term, Take take) {
  int start = 0;
  for (; start + 4 * LANES <= columns; start += 4 * LANES)
    reduce_vectors<4, Combine, T>(start, rows, term, take);
  for (; start + 2 * LANES <= columns; start += 2 * LANES)
    reduce_vectors<2, Combine, T>(start, rows, term, take);
  for (; start < columns; start += LANES)
    reduce_vectors<1, Combine, T>(
        start, rows, [&](int i, int j) { return j < columns ? T(term(i, j)) : T(0); },
        [&](int j, T value) { if (j < columns) take(j, value); });
}
