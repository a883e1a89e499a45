// What both kinds of attention share. One block serves one query.

// A sum over the units for each source position: each warp takes a position at a time.
#define FOR_POSITIONS(s, count) for (int s = this_warp(); s < (count); s += warp_count())
#define FOR_LANES(j, count) _Pragma("unroll 8") for (int j = this_lane(); j < (count); j += WARP)

// Turns the scores in row r of alpha into weights, and averages the values of sentence b.
__device__ inline void weigh_and_sum(int r, int b, int length, Reals values, Reals alpha,
                                     Reals context) {
  __syncthreads();  // every score has been written
  Softmax softmax = softmax_of(length, [&](int s) { return alpha(r, s); });
  FOR_COLUMNS(s, alpha.shape[1])
    alpha(r, s) = s < length ? softmax.probability(alpha(r, s)) : 0;  // (5.3)
  __syncthreads();
  FOR_COLUMNS(j, context.shape[1]) {
    real sum = 0;
#pragma unroll 8
    for (int s = 0; s < length; s++) sum += alpha(r, s) * values(b, s, j);  // (5.4)
    context(r, j) = sum;
  }
}

// Fills row b of dscores, for all the block's threads to read.
__device__ inline void weigh_and_sum_backward(int b, Reals dcontext, Reals values, Reals alpha,
                                              Reals dscores) {
  int S = alpha.shape[1];
  FOR_POSITIONS(s, S) {
    real dalpha = 0;
    FOR_LANES(j, values.shape[2]) dalpha += values(b, s, j) * dcontext(b, j);
    dalpha = warp_sum(dalpha);  // (5.5)
    if (this_lane() == 0) dscores(b, s) = dalpha;
  }
  __syncthreads();
  real mean = 0;
  FOR_COLUMNS(s, S) mean += alpha(b, s) * dscores(b, s);
  mean = block_sum(mean);
  FOR_COLUMNS(s, S) dscores(b, s) = alpha(b, s) * (dscores(b, s) - mean);  // (5.6)
  __syncthreads();
}
