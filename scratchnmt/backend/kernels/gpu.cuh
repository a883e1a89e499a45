// The words of common.cuh, for a GPU. Threads come in blocks, and a block in warps of 32.

#define KERNEL extern "C" __global__ void __launch_bounds__(1024)
#define DEVICE __device__ inline

// An array of up to four axes, which may be a slice or a transpose. Strides count elements.
template <typename T>
struct View {
  T* data;               // null where Python passed None
  unsigned short* copy;  // the same elements in 16 bits, or null
  long long strides[4];
  int shape[4];

  DEVICE T& operator()(long long i, int j = 0, int k = 0, int l = 0) const {
    return data[i * strides[0] + j * strides[1] + k * strides[2] + l * strides[3]];
  }
};

#ifdef __CUDACC_RTC__
DEVICE unsigned short half_bits(float x) {
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
}
#endif

// The nearest number of 16 bits; a tie goes to the even neighbour.
DEVICE unsigned short rounded(float x) {
#ifdef FP16
  return half_bits(x);
#else
  unsigned bits = __float_as_uint(x);  // a bf16 is the upper half of a float32
  return isnan(x) ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
#endif
}

// x(place) = value. A product in 16 bits then finds its input rounded already.
template <typename... Place>
DEVICE void store(const View<real>& x, real value, Place... place) {
  real& element = x(place...);
  element = value;
  if (x.copy) x.copy[&element - x.data] = rounded(value);
}

const int WARP = 32;
#define ALL_LANES 0xffffffffu

DEVICE int this_row() { return blockIdx.x; }
DEVICE int this_lane() { return threadIdx.x % WARP; }
DEVICE int this_warp() { return threadIdx.x / WARP; }
DEVICE int warp_count() { return blockDim.x / WARP; }
DEVICE bool is_leader() { return threadIdx.x == 0; }
DEVICE void wait_for_block() { __syncthreads(); }
DEVICE void prefetch(const real*, int) {}  // other warps work while one waits for memory
DEVICE real minus_infinity() { return -__int_as_float(0x7f800000); }

#define FOR_COLUMNS(j, count) \
  for (int j = blockIdx.y * blockDim.x + threadIdx.x; j < (count); j += gridDim.y * blockDim.x)

#define FOR_FLAT(n, count)                                                          \
  for (long long n = (long long)blockIdx.x * blockDim.x + threadIdx.x; n < (count); \
       n += (long long)gridDim.x * blockDim.x)

struct Sum {
  template <typename T>
  DEVICE T operator()(T a, T b) const { return a + b; }
};

struct Max {
  template <typename T>
  DEVICE T operator()(T a, T b) const { return b > a ? b : a; }
};

// Combines one value from each lane. Lanes 16 apart exchange values, then lanes 8 apart, and so
// on, until all hold the result.
template <typename T, typename Combine>
DEVICE T warp_reduce(T x, Combine combine) {
  for (int distance = WARP / 2; distance > 0; distance /= 2)
    x = combine(x, __shfl_xor_sync(ALL_LANES, x, distance));
  return x;
}

// The same for a whole block. Every thread must call it, and none goes on until all have.
template <typename T, typename Combine>
__device__ T block_reduce(T x, Combine combine, T neutral) {
  __shared__ T of_warp[WARP];
  x = warp_reduce(x, combine);
  __syncthreads();  // the previous call's values have been read
  if (this_lane() == 0) of_warp[this_warp()] = x;
  __syncthreads();
  return warp_reduce(this_lane() < warp_count() ? of_warp[this_lane()] : neutral, combine);
}

template <typename Term>
DEVICE auto sum_over(int count, Term term) {
  decltype(term(0) + 0) sum = 0, zero = 0;
  FOR_COLUMNS(j, count) sum += term(j);
  return block_reduce(sum, Sum(), zero);
}

// The sum of term(n) over this block's part of a long array.
template <typename Term>
DEVICE double flat_sum(long long count, Term term) {
  real sum = 0;
  FOR_FLAT(n, count) sum += term(n);
  return block_reduce(double(sum), Sum(), 0.0);
}

template <typename Term>
DEVICE real max_over(int count, Term term) {
  real top = minus_infinity();
  FOR_COLUMNS(j, count) top = Max()(top, real(term(j)));
  return block_reduce(top, Max(), minus_infinity());
}

template <typename Test>
DEVICE int first_where(int from, int to, Test test) {
  int first = from + threadIdx.x;
  while (first < to && !test(first)) first += blockDim.x;
  return -block_reduce(first < to ? -first : -to, Max(), -to);
}

template <typename Term, typename Take>
DEVICE void each_largest(int count, int k, Term term, Take take) {
  for (int rank = 0; rank < k; rank++) {
    wait_for_block();  // what was struck out is gone for every thread
    real top = max_over(count, term);
    int best = first_where(0, count, [&](int j) { return term(j) == top; });
    if (is_leader()) take(rank, best, top);
  }
}

// Each warp takes one sum at a time.
template <typename Term, typename Take>
DEVICE void each_sum(int count, int terms, Term term, Take take) {
  for (int s = this_warp(); s < count; s += warp_count()) {
    real sum = 0;
#pragma unroll 8
    for (int j = this_lane(); j < terms; j += WARP) sum += term(s, j);
    sum = warp_reduce(sum, Sum());
    if (this_lane() == 0) take(s, sum);
  }
  __syncthreads();
}

// Each thread takes one sum at a time.
template <typename Term, typename Take>
DEVICE void column_sums(int count, int terms, Term term, Take take) {
  FOR_COLUMNS(j, count) {
    real sum = 0;
#pragma unroll 8
    for (int s = 0; s < terms; s++) sum += term(s, j);
    take(j, sum);
  }
}
