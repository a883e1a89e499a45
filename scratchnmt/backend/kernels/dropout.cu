// Dropout: layers/dropout.py, derivations/06-dropout.md. One thread an element.
#include "common.cuh"

// `mix` and `random_bits` of backend/random.py, for one element.
__device__ inline unsigned mix(unsigned x) {
  x = (x ^ (x >> 16)) * 0x7FEB352Du;
  x = (x ^ (x >> 15)) * 0x846CA68Bu;
  return x ^ (x >> 16);
}

__device__ inline unsigned random_bits(Unsigneds key, int site, int position, int row, int unit) {
  unsigned stream = mix(mix(mix(key(0)) + key(1)) + site);
  unsigned vector = mix(mix(stream + key(2) + row) + position);
  return mix(vector + unit * 0x9E3779B9u);
}

KERNEL dropout_mask(Unsigneds key, int site, double rate, Reals mask) {
  int t = this_row() / mask.shape[1], b = this_row() % mask.shape[1], j = this_column();
  if (j >= mask.shape[2]) return;
  bool keep = random_bits(key, site, t, b, j) >= unsigned(rate * 4294967296.0);
  mask(t, b, j) = keep ? 1 / real(1 - rate) : 0;  // (6.1)
}

KERNEL tanh_dropout_forward(Reals v, Reals mask, Reals out) {
  int b = this_row(), j = this_column();
  if (j >= v.shape[1]) return;
  real tanh_v = tanh(v(b, j)), kept = mask.data ? mask(b, j) : 1;
  v(b, j) = tanh_v;
  out(b, j) = tanh_v * kept;  // (6.4)
}

KERNEL tanh_dropout_backward(Reals dout, Reals tanh_v, Reals mask, Reals dv) {
  int b = this_row(), j = this_column();
  if (j >= dv.shape[1]) return;
  real y = tanh_v(b, j), kept = mask.data ? mask(b, j) : 1;
  dv(b, j) = dout(b, j) * kept * (1 - y * y);  // (6.5)
}
