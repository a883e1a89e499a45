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

template <typename T>
DEVICE T least(T a, T b) { return a < b ? a : b; }

#define FOR_COLUMNS(j, count) INDEPENDENT for (int j = 0, end = (count); j < end; j++)

#define FOR_FLAT(n, count)                              \
  INDEPENDENT for (long long n = this_row() * FLAT_BLOCK, \
                   end = least<long long>(n + FLAT_BLOCK, count); n < end; n++)

// The functions below have no branch and call no library, so that they can be vectorised.

DEVICE real minus_infinity() { return -__builtin_inff(); }
DEVICE bool isnan(real x) { return x != x; }
DEVICE bool isfinite(real x) { return __builtin_isfinite(x); }
DEVICE real fabs(real x) { return __builtin_fabsf(x); }
DEVICE real fmin(real a, real b) { return __builtin_fminf(a, b); }
DEVICE real log(real x) { return __builtin_logf(x); }
DEVICE real sqrt(real x) { return __builtin_sqrtf(x); }
DEVICE double sqrt(double x) { return __builtin_sqrt(x); }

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

// Keeps one result for each lane of two vectors, so that no addition waits for the one before.
template <typename T, typename Term, typename Combine>
DEVICE T reduce(int count, T neutral, Term term, Combine combine) {
  const int WIDTH = 2 * LANES;
  T parts[WIDTH];
  for (T& part : parts) part = neutral;
  int start = 0;
  for (; start + WIDTH <= count; start += WIDTH)
    _Pragma("GCC unroll 1") FOR_COLUMNS(j, WIDTH) parts[j] = combine(parts[j], term(start + j));
  for (int j = start; j < count; j++) parts[j - start] = combine(parts[j - start], term(j));
  _Pragma("GCC unroll 8") for (int half = WIDTH / 2; half > 0; half /= 2)
    for (int j = 0; j < half; j++) parts[j] = combine(parts[j], parts[j + half]);
  return parts[0];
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

template <typename Term, typename Take>
DEVICE void each_sum(int count, int terms, Term term, Take take) {
  for (int s = 0; s < count; s++) take(s, sum_over(terms, [&](int j) { return term(s, j); }));
}

template <typename Term, typename Take>
DEVICE void column_sums(int count, int terms, Term term, Take take) {
  const int MOST = 512;
  for (int start = 0; start < count; start += MOST) {
    int width = least(MOST, count - start);
    real sums[MOST];
    FOR_COLUMNS(j, width) sums[j] = 0;
    for (int s = 0; s < terms; s++) FOR_COLUMNS(j, width) sums[j] += term(s, start + j);
    FOR_COLUMNS(j, width) take(start + j, sums[j]);
  }
}
