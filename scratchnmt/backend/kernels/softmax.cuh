// The softmax of one row, computed by one block.

[[maybe_unused]] const int IGNORED = 0;  // the target id of padding

// Element j of the row has the probability exp(z(j) - top) / total.
struct Softmax {
  real top, total;

  __device__ real probability(real z) const { return exp(z - top) / total; }
  __device__ real log_probability(real z) const { return z - top - log(total); }
};

// `z(j)` gives the row's `count` elements. Subtracting the largest keeps exp from overflowing.
template <typename Row>
__device__ Softmax softmax_of(int count, Row z) {
  real top = minus_infinity(), total = 0;
  FOR_COLUMNS(j, count) top = Max()(top, z(j));
  top = block_max(top);
  FOR_COLUMNS(j, count) total += exp(z(j) - top);
  return {top, block_sum(total)};
}
