// The words of common.cuh, for a GPU. Threads come in blocks, and a block in warps of 32.

#define KERNEL extern "C" __global__ void __launch_bounds__(1024)

// An array of up to four axes, which may be a slice or a transpose. Strides count elements.
template <typename T>
struct View {
  T* data;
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

// The arguments of a generated kernel.
template <int COUNT>
struct Words {
  long long at[COUNT];
};

DEVICE double as_double(long long bits) { return __longlong_as_double(bits); }

#define WITHIN CLAMPED  // as in CuPy, an index that is out of range is not reported

const int WARP = 32, STRIP = WARP;
#define ALL_LANES 0xffffffffu

DEVICE int this_row() { return blockIdx.x; }
DEVICE int this_lane() { return threadIdx.x % WARP; }
DEVICE int this_warp() { return threadIdx.x / WARP; }
DEVICE int warp_count() { return blockDim.x / WARP; }
DEVICE bool is_leader() { return threadIdx.x == 0; }
DEVICE void wait_for_block() { __syncthreads(); }

#define FOR_COLUMNS(j, count) for (int j = threadIdx.x; j < (count); j += blockDim.x)

template <typename Body>
DEVICE void each_column(int count, Body body) {
  FOR_COLUMNS(j, count) body(j);
}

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

template <typename Combine, typename T, typename Term>
DEVICE T reduce(int count, Term term) {
  const T neutral = Combine::template neutral<T>();
  T found = neutral;
  FOR_COLUMNS(j, count) found = Combine()(found, T(term(j)));
  return block_reduce(found, Combine(), neutral);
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
    real top = reduce<Max, real>(count, term);
    int best = first_where(0, count, [&](int j) { return term(j) == top; });
    if (is_leader()) take(rank, best, top);
  }
}

// Each warp takes one row at a time.
template <typename Combine, typename T, typename Term, typename Take>
DEVICE void reduce_rows(int rows, int columns, Term term, Take take) {
  for (int i = this_warp(); i < rows; i += warp_count()) {
    T found = Combine::template neutral<T>();
#pragma unroll 8
    for (int j = this_lane(); j < columns; j += WARP) found = Combine()(found, T(term(i, j)));
    found = warp_reduce(found, Combine());
    if (this_lane() == 0) take(i, found);
  }
}

template <typename T>
DEVICE T* block_memory() {
  __shared__ T memory[1024];
  return memory;
}

// Each thread takes one column at a time. If there are threads to spare, several share a column.
template <typename Combine, typename T, typename Term, typename Take>
DEVICE void reduce_columns(int rows, int columns, Term term, Take take) {
  auto share = [&](int j, int first, int step) {
    T found = Combine::template neutral<T>();
#pragma unroll 8
    for (int i = first; i < rows; i += step) found = Combine()(found, T(term(i, j)));
    return found;
  };
  const int width = (columns + WARP - 1) / WARP * WARP, groups = blockDim.x / width;
  if (groups < 2) {
    FOR_COLUMNS(j, columns) take(j, share(j, 0, 1));
    return;
  }
  T* const shares = block_memory<T>();
  const int j = threadIdx.x % width, group = threadIdx.x / width;
  if (j < columns && group < groups) shares[threadIdx.x] = share(j, group, groups);
  __syncthreads();
  if (j < columns && group == 0) {
    T found = shares[j];
    for (int other = 1; other < groups; other++) found = Combine()(found, shares[other * width + j]);
    take(j, found);
  }
}
