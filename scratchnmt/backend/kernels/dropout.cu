// Dropout: layers/dropout.py, derivations/06-dropout.md.
#include "common.cuh"

// The `mix` of backend/random.py.
DEVICE unsigned mix(unsigned x) {
  x = (x ^ (x >> 16)) * 0x7FEB352Du;
  x = (x ^ (x >> 15)) * 0x846CA68Bu;
  return x ^ (x >> 16);
}

GRID(per_element, mask)
KERNEL dropout_mask(Unsigneds key, int site, double rate, Reals mask) {
  int t = this_row() / mask.shape[1], b = this_row() % mask.shape[1];
  unsigned stream = mix(mix(mix(key(0)) + key(1)) + site);  // as in `random_bits`
  unsigned vector = mix(mix(stream + key(2) + b) + t), threshold = rate * 4294967296.0;
  real kept = 1 / (1 - rate);
  FOR_COLUMNS(j, mask.shape[2])
    mask(t, b, j) = mix(vector + j * 0x9E3779B9u) >= threshold ? kept : 0;  // (6.1)
}

GRID(per_element, v)
KERNEL tanh_then_dropout(Reals v, Reals mask, Reals tanh_v, Operands out) {
  int b = this_row();
  FOR_COLUMNS(j, v.shape[1]) tanh_v(b, j) = tanh(v(b, j));
  FOR_COLUMNS(j, v.shape[1])
    store(out, mask.data ? tanh_v(b, j) * mask(b, j) : tanh_v(b, j), b, j);  // (6.4)
}

GRID(per_element, dv)
KERNEL tanh_dropout_backward(Reals dout, Reals tanh_v, Reals mask, Operands dv) {
  int b = this_row();
  FOR_COLUMNS(j, dv.shape[1]) {
    real y = tanh_v(b, j), kept = mask.data ? mask(b, j) : 1;
    store(dv, dout(b, j) * kept * (1 - y * y), b, j);  // (6.5)
  }
}
