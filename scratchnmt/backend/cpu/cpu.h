// The words of ../kernels/common.cuh, for the CPU. A block is one thread, and the loops over
// columns are written so that the compiler turns them into vector instructions.

typedef float real;

#define DEVICE inline __attribute__((always_inline))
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
  T* data;  // null where Python passed None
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

template <typename... Place>
DEVICE void store(const View<real>& x, real value, Place... place) { x(place...) = value; }

static thread_local int current_row;
const long long FLAT_BLOCK = 1 << 14;  // elements; operations.py has the same number

DEVICE int this_row() { return current_row; }
DEVICE bool is_leader() { return true; }
DEVICE void wait_for_block() {}

DEVICE void prefetch(const real* first, int count) {
  for (int j = 0; j < count; j += 16) __builtin_prefetch(first + j);  // 16 fill a cache line
}

template <typename T>
DEVICE T least(T a, T b) { return a < b ? a : b; }

#define FOR_COLUMNS(j, count) INDEPENDENT for (int j = 0, end = (count); j < end; j++)

// A loop that becomes one vector instruction, and one that is written out for up to four vectors.
#define IN_LANES(j, width) _Pragma("GCC unroll 1") INDEPENDENT for (int j = 0; j < (width); j++)
#define EACH_VECTOR(v, count) _Pragma("GCC unroll 4") for (int v = 0; v < (count); v++)

#define FOR_FLAT(n, count)                              \
  INDEPENDENT for (long long n = this_row() * FLAT_BLOCK, \
                   end = least<long long>(n + FLAT_BLOCK, count); n < end; n++)

DEVICE real minus_infinity() { return -__builtin_inff(); }
DEVICE bool isnan(real x) { return x != x; }
DEVICE bool isfinite(real x) { return __builtin_isfinite(x); }
DEVICE real fabs(real x) { return __builtin_fabsf(x); }
DEVICE real fmin(real a, real b) { return __builtin_fminf(a, b); }
DEVICE real log(real x) { return __builtin_logf(x); }
DEVICE real sqrt(real x) { return __builtin_sqrtf(x); }
DEVICE double sqrt(double x) { return __builtin_sqrt(x); }
DEVICE double sin(double x) { return __builtin_sin(x); }
DEVICE double cos(double x) { return __builtin_cos(x); }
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
template <typename T, typename Term, typename Combine>
DEVICE T reduce(int count, T neutral, Term term, Combine combine) {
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

template <typename Term>
DEVICE auto sum_over(int count, Term term) {
  typedef decltype(term(0) + 0) T;
  return reduce(count, T(0), term, [](T a, T b) { return a + b; });
}

template <typename Term>
DEVICE double flat_sum(long long count, Term term) {
  long long first = this_row() * FLAT_BLOCK;
  return sum_over(least(FLAT_BLOCK, count - first), [&](int j) { return term(first + j); });
}

template <typename Term>
DEVICE real max_over(int count, Term term) {
  return reduce(count, minus_infinity(), term, [](real a, real b) { return b > a ? b : a; });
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
    return max_over(least(size, count - start), [&](int j) { return term(start + j); });
  };
  real tops[PARTS];
  for (int part = 0; part < PARTS; part++) tops[part] = top_of(part);
  for (int rank = 0; rank < k; rank++) {
    real top = max_over(PARTS, [&](int part) { return tops[part]; });
    int part = first_where(0, PARTS, [&](int part) { return tops[part] == top; });
    take(rank, first_where(part * size, count, [&](int j) { return term(j) == top; }), top);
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

template <typename Term, typename Take>
DEVICE void each_sum(int count, int terms, Term term, Take take) {
  int s = 0;
  for (; terms % LANES == 0 && s + 4 <= count; s += 4) {
    real lanes[4][LANES];
    EACH_VECTOR(v, 4) IN_LANES(j, LANES) lanes[v][j] = 0;
    for (int start = 0; start < terms; start += LANES)
      EACH_VECTOR(v, 4) IN_LANES(j, LANES) lanes[v][j] += term(s + v, start + j);
    Four sums = fold_four(lanes);
    EACH_VECTOR(v, 4) take(s + v, sums[v]);
  }
  for (; s < count; s++) take(s, sum_over(terms, [&](int j) { return term(s, j); }));
}

// The sums of so many vectors of columns from `start` on. They stay in registers.
template <int WIDTH, typename Term, typename Take>
DEVICE void sum_vectors(int start, int terms, Term term, Take take) {
  real sums[WIDTH][LANES];
  EACH_VECTOR(v, WIDTH) IN_LANES(j, LANES) sums[v][j] = 0;
  for (int s = 0; s < terms; s++)
    EACH_VECTOR(v, WIDTH) IN_LANES(j, LANES) sums[v][j] += term(s, start + v * LANES + j);
  EACH_VECTOR(v, WIDTH) IN_LANES(j, LANES) take(start + v * LANES + j, sums[v][j]);
}

template <typename Term, typename Take>
DEVICE void column_sums(int count, int terms, Term term, Take take) {
  int start = 0;
  for (; start + 4 * LANES <= count; start += 4 * LANES) sum_vectors<4>(start, terms, term, take);
  for (; start + 2 * LANES <= count; start += 2 * LANES) sum_vectors<2>(start, terms, term, take);
  real sums[2 * LANES] = {};
  for (int s = 0; s < terms && start < count; s++)
    FOR_COLUMNS(j, count - start) sums[j] += term(s, start + j);
  FOR_COLUMNS(j, count - start) take(start + j, sums[j]);
}
