// Final states: layers/recurrent.py, derivations/04-lstm.md. One thread an element.
#include "common.cuh"

KERNEL final_state_forward(Reals states, Ints lengths, Reals final) {
  int p = this_row() / final.shape[1], b = this_row() % final.shape[1], j = this_column();
  if (j >= final.shape[2]) return;
  final(p, b, j) = states(p, lengths(b), b, j);  // (4.17)
}

KERNEL final_state_backward(Reals dfinal, Ints lengths, Reals dstates) {
  int p = this_row() / dfinal.shape[1], b = this_row() % dfinal.shape[1], j = this_column();
  if (j >= dfinal.shape[2]) return;
  dstates(p, lengths(b), b, j) += dfinal(p, b, j);  // (4.18)
}
