// What every kernel is written with, whether by ../fusion/source.py or by hand. Read this file first.
//
// The same text is compiled for a GPU with gpu.cuh, and for the CPU with ../cpu/cpu.h. A kernel is
// the work for one row. On a GPU a block of threads does that work, and on the CPU one thread does
// it with vector instructions. Each device's header therefore defines, in its own way:
//
//   each_column(count, body)     body(j) for each j, in any order; FOR_COLUMNS is the same as a macro
//   reduce<Sum, T>(count, term)  the sum of term(j), which every thread gets; also Max and Min
//   reduce_rows<Sum, T>(rows, columns, term, take)     take(i, the sum of term(i, j) over j)
//   reduce_columns<Sum, T>(rows, columns, term, take)  take(j, the sum of term(i, j) over i)
//   first_where(from, to, test)  the first j that passes the test, or `to`
//   each_largest(count, k, term, take)  take(rank, j, term(j)) for the k largest, on one thread;
//                                       `take` must make term(j) minus infinity
//   is_leader()                  true for one thread of the block
//   wait_for_block()             lets each thread read what the others have written
//
// Every sum is taken in a fixed order, so a run repeats to the last bit.
//
// A hand-written kernel takes `View`s and `Number`s, and asks for this_row(). Its GRID line names the
// argument whose rows, or whose strips of columns, are its rows. `real` is float or double.

#define GRID(arrangement, argument)
#define MIRRORS(digest)

DEVICE real minus_infinity() { return -INFINITE; }

struct Sum {
  template <typename T> static DEVICE T neutral() { return 0; }
  template <typename T> DEVICE T operator()(T a, T b) const { return a + b; }
};

struct Min {  // as in Max, a NaN is passed over
  template <typename T> static DEVICE T neutral() {
    if constexpr (T(0.5) != 0) return -minus_infinity();
    else return sizeof(T) == 8 ? T(~0ull >> 1) : T(~0u >> (T(-1) < 0));
  }
  template <typename T> DEVICE T operator()(T a, T b) const { return b < a ? b : a; }
};

struct Max {
  template <typename T> static DEVICE T neutral() {
    if constexpr (T(-1) > 0) return 0;
    else return -Min::neutral<T>() - 1;
  }
  template <typename T> DEVICE T operator()(T a, T b) const { return b > a ? b : a; }
};

// The device's header comes here.

typedef long long Number;
typedef View<real> Reals;
typedef View<double> Doubles;
typedef View<int> Ints;

// An index from -n to n - 1, as one from 0. Any other stands for 0, so that memory stays safe.
DEVICE long long CLAMPED(long long index, long long n) {
  index += index < 0 ? n : 0;
  return index >= 0 && index < n ? index : 0;
}

template <typename T>
DEVICE T floor_divide(T a, T b) { return b ? a / b - (a % b && (a < 0) != (b < 0)) : 0; }

template <typename T>
DEVICE T log_add_exp(T a, T b) {
  const T high = a < b ? b : a, low = a < b ? a : b;
  return high + log(1 + exp(a == b ? T(0) : low - high));
}
