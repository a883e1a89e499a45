// The search's choice of pieces: decoding/stepper.py. One block a row.
#include "common.cuh"
#include "softmax.cuh"

const int EOS = 2;

KERNEL log_softmax(Reals logits) {
  int n = this_row(), V = logits.shape[1];
  Softmax softmax = softmax_of(V, [&](int j) { return logits(n, j); });
  FOR_COLUMNS(j, V) logits(n, j) = softmax.log_probability(logits(n, j));
}

// Nothing is sorted: the block finds the largest logit k times, and strikes it out each time.
KERNEL top_k(Reals logits, Ints barred, Ints must_end, Ints pieces, Reals log_p) {
  int n = this_row(), V = logits.shape[1];
  Softmax softmax = softmax_of(V, [&](int j) { return logits(n, j); });
  if (must_end(n)) {
    FOR_COLUMNS(j, V) if (j != EOS) logits(n, j) = minus_infinity();
  } else {
    FOR_COLUMNS(i, barred.shape[0]) logits(n, barred(i)) = minus_infinity();
  }

  for (int rank = 0; rank < pieces.shape[1]; rank++) {
    __syncthreads();  // what was struck out is gone for every thread
    real mine = minus_infinity();
    int where = 0;
    FOR_COLUMNS(j, V) {
      if (logits(n, j) > mine) {
        mine = logits(n, j);
        where = j;
      }
    }
    real top = block_max(mine);
    int best = -block_reduce(mine == top ? -where : -V, Max(), -V);  // the lowest id of a tie
    if (threadIdx.x == 0) {
      pieces(n, rank) = best;
      log_p(n, rank) = softmax.log_probability(top);
      logits(n, best) = minus_infinity();
    }
  }
}
