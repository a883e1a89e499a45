// The softmax of one row.

// Element j of the row has the probability exp(z(j) - top) / total.
struct Softmax {
  real top, total;

  DEVICE real probability(real z) const { return exp(z - top) * (1 / total); }
  DEVICE real log_total() const { return top + log(total); }
};

// `z(j)` gives the row's `count` elements. Subtracting the largest keeps exp from overflowing.
template <typename Row>
DEVICE Softmax softmax_of(int count, Row z) {
  real top = max_over(count, z);
  return {top, sum_over(count, [&](int j) { return exp(z(j) - top); })};
}
