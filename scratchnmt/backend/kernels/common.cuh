// What every kernel is written with. Read this file first.
//
// A kernel has the name and the arguments of the @fusable function that it replaces. Each file is
// compiled once for each data type, with `real` defined as float or as double.
//
// Threads come in blocks, and a block in warps of 32. grids.py picks one of three arrangements:
//   one thread an element   the thread's place is (this_row(), this_column())
//   one block a row         the block's threads share out the columns, and combine by block_sum
//   flat                    all threads stride together over one long array

#define KERNEL extern "C" __global__ void __launch_bounds__(1024)

// An array of up to four axes, which may be a slice or a transpose. Strides count elements.
template <typename T>
struct View {
  T* data;  // null where Python passed None
  long long strides[4];
  int shape[4];

  __device__ T& operator()(long long i, int j = 0, int k = 0, int l = 0) const {
    return data[i * strides[0] + j * strides[1] + k * strides[2] + l * strides[3]];
  }
};

typedef View<real> Reals;
typedef View<double> Doubles;
typedef View<int> Ints;
typedef View<unsigned> Unsigneds;
typedef View<unsigned short> Bfloats;

__device__ inline int this_row() { return blockIdx.x; }
__device__ inline int this_column() { return blockIdx.y * blockDim.x + threadIdx.x; }

#define FOR_COLUMNS(j, count) for (int j = threadIdx.x; j < (count); j += blockDim.x)

#define FOR_FLAT(n, count)                                                          \
  for (long long n = (long long)blockIdx.x * blockDim.x + threadIdx.x; n < (count); \
       n += (long long)gridDim.x * blockDim.x)

const int WARP = 32;
const unsigned ALL_LANES = 0xffffffffu;

__device__ inline int this_lane() { return threadIdx.x % WARP; }
__device__ inline int this_warp() { return threadIdx.x / WARP; }
__device__ inline int warp_count() { return blockDim.x / WARP; }

__device__ inline real minus_infinity() { return -__int_as_float(0x7f800000); }
__device__ inline real sigmoid(real x) { return 1 / (1 + exp(-x)); }

struct Sum {
  template <typename T>
  __device__ T operator()(T a, T b) const { return a + b; }
};

struct Max {
  template <typename T>
  __device__ T operator()(T a, T b) const { return a > b ? a : b; }
};

// Combines one value from each lane. Lanes 16 apart exchange values, then lanes 8 apart, and so
// on, until all hold the result. The order is fixed, so a run repeats to the last bit.
template <typename T, typename Combine>
__device__ T warp_reduce(T x, Combine combine) {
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

__device__ inline real warp_sum(real x) { return warp_reduce(x, Sum()); }
__device__ inline real block_max(real x) { return block_reduce(x, Max(), minus_infinity()); }

template <typename T>
__device__ T block_sum(T x) { return block_reduce(x, Sum(), T(0)); }
