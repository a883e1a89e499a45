// What every kernel is written with. Read this file first.
//
// A kernel has the name and the arguments of the @fusable function that it replaces. The same text
// is compiled for a GPU after gpu.cuh, and for the CPU after ../cpu/cpu.h. `real` is float or double.
//
// A kernel is the work for one row of the argument that its GRID line names, or for one stretch of a
// flat array. On a GPU a block of threads does that work, and on the CPU one thread does it with
// vector instructions. Each device's header therefore defines, in its own way:
//
//   this_row()                   the number of the row
//   FOR_COLUMNS(j, count)        a loop whose turns are independent
//   FOR_FLAT(n, count)           the same, over this block's part of a long array
//   sum_over(count, term)        the sum of term(j), which every thread gets
//   max_over(count, term)        the largest; a NaN is passed over
//   first_where(from, to, test)  the first j that passes the test, or `to`
//   each_sum(count, terms, term, take)     take(s, the sum of term(s, j) over j), for s < count
//   column_sums(count, terms, term, take)  take(j, the sum of term(s, j) over s), for j < count
//   each_largest(count, k, term, take)     take(rank, j, term(j)) for the k largest, on one thread;
//                                          `take` must make term(j) minus infinity
//   prefetch(first, count)       a hint that these numbers will soon be read
//   is_leader()                  true for one thread of the block
//   wait_for_block()             lets each thread read what the others have written
//
// Every sum is taken in a fixed order, so a run repeats to the last bit.
//
// The GRID line says how a GPU spreads its threads. per_element may give a row several blocks, and
// so allows FOR_COLUMNS only. per_row gives it one block, and per_query one very wide block.

#define GRID(arrangement, argument)

typedef View<real> Reals;
typedef View<real> Operands;  // an output that a product will read; write it with `store`
typedef View<double> Doubles;
typedef View<int> Ints;
typedef View<unsigned> Unsigneds;
typedef View<unsigned short> Halves;

DEVICE real sigmoid(real x) { return 1 / (1 + exp(-x)); }
