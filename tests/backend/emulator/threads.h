// Enough of CUDA for g++ to run our kernels unchanged. Each thread of a block is a coroutine.
//
// A warp runs until all its lanes wait at __syncthreads or have returned, and only then does the
// next warp start. A missing barrier therefore gives wrong numbers on every run.
#include <setjmp.h>
#include <ucontext.h>

#define __global__
#define __device__
#define __shared__ static
#define __launch_bounds__(threads)

namespace cuda {

struct Index { unsigned x, y; };
static Index threadIdx, blockIdx, blockDim, gridDim;

#define BOTH(name)                                              \
  inline float name(float x) { return __builtin_##name##f(x); } \
  inline double name(double x) { return __builtin_##name(x); }
BOTH(exp) BOTH(log) BOTH(tanh) BOTH(sqrt) BOTH(floor) BOTH(sin) BOTH(cos)
template <typename T> bool isnan(T x) { return __builtin_isnan(x); }
template <typename T> bool isfinite(T x) { return __builtin_isfinite(x); }
inline float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
inline double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline unsigned short half_bits(float x) { return __builtin_bit_cast(unsigned short, _Float16(x)); }
inline int __ffs(unsigned x) { return __builtin_ffs(x); }

namespace emulation {

enum State { RUNNING, AT_EXCHANGE, AT_BARRIER, RETURNED };
enum Status { FINE, DIVERGED, WRONG_ARGUMENTS };

struct Thread {
  jmp_buf resume;
  bool created;
  State state;
  double offered, published;  // a double holds any float or int exactly
};

static Thread threads[1024];
static char stacks[1024][1 << 15];
static jmp_buf scheduler;
static void (*body)();

static void pause(State state) {
  Thread& thread = threads[threadIdx.x];
  thread.state = state;
  if (!_setjmp(thread.resume)) _longjmp(scheduler, 1);
}

static void serve() {
  for (;;) {
    body();
    pause(RETURNED);
  }
}

// ucontext gives a thread its stack. Later switches use _longjmp, which needs no system call.
static void resume(unsigned id) {
  threadIdx.x = id;
  if (_setjmp(scheduler)) return;
  if (threads[id].created) _longjmp(threads[id].resume, 1);
  threads[id].created = true;
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = stacks[id];
  context.uc_stack.ss_size = sizeof stacks[id];
  makecontext(&context, serve, 0);
  setcontext(&context);
}

static bool agree(unsigned first, unsigned count) {
  for (unsigned id = first; id < first + count; id++)
    if (threads[id].state != threads[first].state) return false;
  return true;
}

static Status run_block() {
  do {
    for (unsigned first = 0; first < blockDim.x; first += 32) {
      do {
        for (unsigned id = first; id < first + 32; id++) resume(id);
        if (!agree(first, 32)) return DIVERGED;
        for (unsigned id = first; id < first + 32; id++) threads[id].published = threads[id].offered;
      } while (threads[first].state == AT_EXCHANGE);
    }
    if (!agree(0, blockDim.x)) return DIVERGED;
  } while (threads[0].state != RETURNED);
  return FINE;
}

template <unsigned long... I> struct Indices {};

template <typename... Parameters, unsigned long... I>
void call(void (*kernel)(Parameters...), void** arguments, Indices<I...>) {
  kernel(*static_cast<Parameters*>(arguments[I])...);
}

template <typename... Parameters>
Status launch(void (*kernel)(Parameters...), const unsigned* grid, void** arguments,
              const unsigned* sizes, unsigned count) {
  unsigned i = 0;
  if (count != sizeof...(Parameters) || (... || (sizes[i++] != sizeof(Parameters))))
    return WRONG_ARGUMENTS;
  static void (*running)(Parameters...);
  static void** given;
  running = kernel, given = arguments;
  body = [] { call(running, given, Indices<__integer_pack(sizeof...(Parameters))...>()); };
  gridDim = {grid[0], grid[1]}, blockDim = {grid[2], 1};
  for (blockIdx.x = 0; blockIdx.x < gridDim.x; blockIdx.x++)
    for (blockIdx.y = 0; blockIdx.y < gridDim.y; blockIdx.y++)
      if (run_block() == DIVERGED) {
        for (Thread& thread : threads) thread.created = false;
        return DIVERGED;
      }
  return FINE;
}

inline Thread* exchange(double x) {
  threads[threadIdx.x].offered = x;
  pause(AT_EXCHANGE);
  return threads + threadIdx.x / 32 * 32;
}

}  // namespace emulation

inline void __syncthreads() { emulation::pause(emulation::AT_BARRIER); }

template <typename T>
T __shfl_xor_sync(unsigned, T x, int distance) {
  return T(emulation::exchange(x)[threadIdx.x % 32 ^ distance].published);
}

inline unsigned __ballot_sync(unsigned, bool vote) {
  emulation::Thread* warp = emulation::exchange(vote);
  unsigned votes = 0;
  for (int lane = 0; lane < 32; lane++) votes |= unsigned(warp[lane].published) << lane;
  return votes;
}

}  // namespace cuda
