// Products in 8-bit integers, as int8.py defines them.
//
// One instruction multiplies four bytes of a by four bytes of each of a vector's columns, and adds
// the four products to that column's 32-bit sum. So b comes with four rows side by side, as the
// `Quantised` of ../quantised.py lays it out.

namespace int8 {

#if defined(__AVX512VNNI__)
const int WIDTH = 16, VECTORS = 4, TILE_ROWS = 6, SHIFT = 128;  // its a must be unsigned
#elif defined(__AVX2__)
const int WIDTH = 8, VECTORS = 2, TILE_ROWS = 4, SHIFT = 0;
#else
const int WIDTH = 4, VECTORS = 4, TILE_ROWS = 4, SHIFT = 0;
#endif
const int PANEL = 64, TILE_COLUMNS = VECTORS * WIDTH, BLOCK_ROWS = 96;

typedef int Quads __attribute__((vector_size(4 * WIDTH), aligned(4)));  // each is four bytes, or a sum
typedef float Floats __attribute__((vector_size(4 * WIDTH), aligned(4)));

DEVICE Quads add_dots(Quads sums, Quads a, Quads b) {
#if defined(__AVX512VNNI__)
  asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
#elif defined(__AVX2__)
  // vpmaddubsw adds two products in 16 bits, and saturates. With a + 128 they could reach 2 * 255 *
  // 127, so a gives its sign to b instead: 2 * 127 * 127 fits.
  Quads size, pairs;
  asm("vpabsb %1, %0" : "=x"(size) : "x"(a));
  asm("vpsignb %2, %1, %0" : "=x"(pairs) : "x"(b), "x"(a));
  asm("vpmaddubsw %0, %1, %0" : "+x"(pairs) : "x"(size));
  asm("vpmaddwd %1, %0, %0" : "+x"(pairs) : "x"(Quads{} + 0x10001));
  sums += pairs;
#elif defined(__ARM_FEATURE_DOTPROD)
  asm("sdot %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(a), "w"(b));
#else
  for (int up = 0; up < 32; up += 8) sums += (a << up >> 24) * (b << up >> 24);
#endif
  return sums;
}

// Writes x as bytes plus SHIFT, padded to a multiple of four, and returns its scale.
DEVICE float quantise(const float* x, long long stride, int count, char* bytes) {
  auto with = [&](auto at) __attribute__((always_inline)) {
    const float largest = reduce<Max, float>(count, [&](int k) { return __builtin_fabsf(at(k)); });
    const float factor = 127 / (largest > 1e-30f ? largest : 1e-30f);
    FOR_COLUMNS(k, count) bytes[k] = int(__builtin_rintf(at(k) * factor)) + SHIFT;  // (22.8)
    for (int k = count; k % 4; k++) bytes[k] = SHIFT;
    return largest / 127;  // (22.7)
  };
  return stride == 1 ? with([&](int k) { return x[k]; }) : with([&](int k) { return x[k * stride]; });
}

// PANEL columns of b. Their bytes follow, as `depth` rows of PANEL quads.
struct Panel {
  float scales[PANEL];
  int totals[PANEL];  // of each column's bytes, which the shift of a would add to its sum

  static Panel* at(int* packed, int depth, int index) {
    return (Panel*)(packed + (long long)index * (depth + 2) * PANEL);
  }
  int* quads() const { return (int*)(this + 1); }
};

// `width` columns of the result, from `column` on.
template <int ROWS>
static void multiply_tile(const int* a, const float* scales, int depth, const Panel& panel,
                          float* const* out, int column, int width) {
  const int first = column % PANEL;
  Quads sums[ROWS][VECTORS];
  _Pragma("GCC unroll 8") for (int r = 0; r < ROWS; r++)
    EACH_VECTOR(v, VECTORS) sums[r][v] = -SHIFT * ((const Quads*)(panel.totals + first))[v];
  const Quads* b = (const Quads*)(panel.quads() + first);
  for (int k = 0; k < depth; k++, b += PANEL / WIDTH) {
    EACH_VECTOR(line, TILE_COLUMNS / 16) __builtin_prefetch((const char*)b + 2048 + 64 * line);
    _Pragma("GCC unroll 8") for (int r = 0; r < ROWS; r++)
      EACH_VECTOR(v, VECTORS) sums[r][v] = add_dots(sums[r][v], Quads{} + a[r * depth + k], b[v]);
  }
  _Pragma("GCC unroll 8") for (int r = 0; r < ROWS; r++) {
    Floats edge[VECTORS], *to = width == TILE_COLUMNS ? (Floats*)(out[r] + column) : edge;
    EACH_VECTOR(v, VECTORS)  // (22.9)
      to[v] = __builtin_convertvector(sums[r][v], Floats) * scales[r] * ((const Floats*)(panel.scales + first))[v];
    if (width < TILE_COLUMNS) __builtin_memcpy(out[r] + column, edge, sizeof(float) * width);
  }
}

constexpr decltype(&multiply_tile<1>) TILES[] = {
    multiply_tile<1>, multiply_tile<2>, multiply_tile<3>, multiply_tile<4>,
    multiply_tile<TILE_ROWS - 1>, multiply_tile<TILE_ROWS>};

// Arguments: a (M, K), the panels of b, and out (M, N).
EXPORT void run_multiply_int8(const Operation* operation) {
  Arguments arguments(operation);
  const Reals a = arguments.read<Reals>();
  const Ints b = arguments.read<Ints>();
  const Reals out = arguments.read<Reals>();
  const WantedRows rows(a, operation->live);
  const int count = rows.distinct.size(), K = a.shape[1], N = out.shape[1], depth = parts(K, 4);
  if (count == 0) return;
  static std::vector<int> quads;  // only one operation runs at a time
  static std::vector<float> scales;
  static std::vector<float*> results;
  quads.resize(std::max<size_t>(quads.size(), (size_t)count * depth));
  scales.resize(count), results.resize(count);
  pool::for_rows(count, (long long)count * K / 4, [&](int first, int last) {
    for (int n = first; n < last; n++) {
      const int row = rows.distinct[n];
      scales[n] = quantise(&a(row, 0), a.strides[1], K, (char*)&quads[(size_t)n * depth]);
      results[n] = &out(row, 0);
    }
  });

  const int panels = parts(N, PANEL), blocks = parts(count, BLOCK_ROWS);
  const int wanted = pool::tasks_for((long long)std::max(count, 4) * K * N, 400000, 8);
  const int strips = least(panels, parts(wanted, blocks));
  pool::for_each(blocks * strips, [&](int task) {
    const int first = task % blocks * BLOCK_ROWS, last = least(count, first + BLOCK_ROWS);
    for (int p = panels * (task / blocks) / strips; p < panels * (task / blocks + 1) / strips; p++)
      for (int j = p * PANEL; j < least(N, (p + 1) * PANEL); j += TILE_COLUMNS)
        for (int n = first; n < last; n += TILE_ROWS)
          TILES[least(TILE_ROWS, last - n) - 1](&quads[(size_t)n * depth], &scales[n], depth,
                                                *Panel::at(b.data, depth, p), &results[n], j,
                                                least(TILE_COLUMNS, N - j));
  });
  rows.copy_twins(out);
}

}  // namespace int8
