// Final states: layers/recurrent.py, derivations/04-lstm.md.
#include "common.cuh"

GRID(per_element, final)
KERNEL final_state_forward(Reals states, Ints lengths, Reals final) {
  int b = this_row(), m = lengths(b);
  FOR_COLUMNS(j, final.shape[1]) final(b, j) = states(m, b, j);  // (4.17)
}

GRID(per_element, dfinal)
KERNEL final_state_backward(Reals dfinal, Ints lengths, Reals add_to_dstates) {
  int b = this_row(), m = lengths(b);
  FOR_COLUMNS(j, dfinal.shape[1]) add_to_dstates(m, b, j) += dfinal(b, j);  // (4.18)
}
