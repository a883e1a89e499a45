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

const int WIDE = 8, PEAKED = 6;  // as in int8.py

DEVICE bool is_peaked(const float* x, long long stride, int count) {
  auto square = [&](int k) { return x[k * stride] * x[k * stride]; };
  return reduce<Max, float>(count, square) * count > PEAKED * PEAKED * reduce<Sum, float>(count, square);
}

// One row of a, in eight bits. The next may be what that has left of it.
struct Row {
  int index;
  bool is_rest;
  float scale;
  float* out;
};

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
static void multiply_tile(const int* a, const Row* rows, int depth, const Panel& panel, int column, int width) {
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
    Floats found[VECTORS];
    float* const out = rows[r].out + column;
    EACH_VECTOR(v, VECTORS)  // (22.9)
      found[v] = __builtin_convertvector(sums[r][v], Floats) * rows[r].scale * ((const Floats*)(panel.scales + first))[v];
    if (width == TILE_COLUMNS) {
      EACH_VECTOR(v, VECTORS) ((Floats*)out)[v] = rows[r].is_rest ? ((Floats*)out)[v] + found[v] : found[v];
    } else {
      Floats edge[VECTORS];
      EACH_VECTOR(v, VECTORS) edge[v] = found[v];
      _Pragma("GCC unroll 1") for (int j = 0; j < width; j++) out[j] = ((float*)edge)[j] + (rows[r].is_rest ? out[j] : 0);
    }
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
  const WantedRows wanted_rows(a, operation->live);
  const int K = a.shape[1], N = out.shape[1], depth = parts(K, 4);
  static std::vector<Row> rows;  // only one operation runs at a time
  static std::vector<int> quads;
  rows.clear();
  for (int row : wanted_rows.distinct) {
    rows.push_back({row, false, 0, &out(row, 0)});
    if (N >= WIDE * K && is_peaked(&a(row, 0), a.strides[1], K)) rows.push_back({row, true, 0, &out(row, 0)});
  }
  const int count = rows.size();
  if (count == 0) return;
  quads.resize(std::max<size_t>(quads.size(), (size_t)count * depth));
  auto whole = [&](int n) { return n + (n < count && rows[n].is_rest); };  // keeps a rest with its row
  pool::for_rows(count, (long long)count * K / 4, [&](int first, int last) {
    float* const rest = (float*)pool::scratch(sizeof(float) * K);
    for (int n = whole(first); n < whole(last); n++) {
      const float* x = &a(rows[n].index, 0);
      char* const bytes = (char*)&quads[(size_t)n * depth];
      if (rows[n].is_rest)  // (22.10)
        for (int k = 0; k < K; k++)
          rest[k] = x[k * a.strides[1]] - (signed char)(bytes[k - 4 * depth] - SHIFT) * rows[n - 1].scale;
      rows[n].scale = quantise(rows[n].is_rest ? rest : x, rows[n].is_rest ? 1 : a.strides[1], K, bytes);
    }
  });

  const int panels = parts(N, PANEL), blocks = parts(count, BLOCK_ROWS);
  const int wanted = pool::tasks_for((long long)std::max(count, 4) * K * N, 400000, 8);
  const int strips = least(panels, parts(wanted, blocks));
  pool::for_each(blocks * strips, [&](int task) {
    const int start = task % blocks * BLOCK_ROWS;
    const int first = whole(start), last = whole(least(count, start + BLOCK_ROWS));
    for (int p = panels * (task / blocks) / strips; p < panels * (task / blocks + 1) / strips; p++)
      for (int j = p * PANEL; j < least(N, (p + 1) * PANEL); j += TILE_COLUMNS)
        for (int n = first; n < last; n += TILE_ROWS)
          TILES[least(TILE_ROWS, last - n) - 1](&quads[(size_t)n * depth], &rows[n], depth,
                                                *Panel::at(b.data, depth, p), j, least(TILE_COLUMNS, N - j));
  });
  wanted_rows.copy_twins(out);
}

}  // namespace int8
