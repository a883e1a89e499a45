// Matrix products, out = a b or out += a b.
//
// `pack` copies b into panels of PANEL columns, in the order in which `multiply` reads them. BLAS
// does the same inside every call. Here weights are packed once, and serve a whole time loop.
// The blocking is that of Goto and van de Geijn (2008): a tile of the result stays in registers, a
// panel of b in the level 1 cache, and a block of a in the level 2 cache.

#if defined(__AVX512F__) || defined(__aarch64__)
const int VECTORS = 4;  // these have 32 registers
#else
const int VECTORS = 2;
#endif
const int PANEL = VECTORS * LANES, TILE_ROWS = 6, BLOCK_ROWS = 96, DEPTH = 256;

EXPORT int panel_width() { return PANEL; }

static int parts(int size, int part) { return (size + part - 1) / part; }

// A packed matrix (K, N) is cut along K into slabs, and each slab into panels of PANEL columns.
struct Packed {
  float* data;
  int K, panels;

  int depth() const { return parts(K, parts(K, DEPTH)); }  // of every slab but the last

  float* panel(int k, int depth, int index) const {
    return data + ((long long)k * panels + (long long)index * depth) * PANEL;
  }
};

// to[i * pitch + j] = from[j * stride + i], for four j and `count` i.
DEVICE void transpose_four(const float* from, long long stride, int count, float* to, int pitch) {
  int i = 0;
  for (; i + 4 <= count; i += 4) {
    Four x[4];
    for (int j = 0; j < 4; j++) x[j] = *(const Four*)(from + j * stride + i);
    for (int pass = 0; pass < 2; pass++) {  // two perfect shuffles of 16 numbers transpose them
      Four y[4] = {{x[0][0], x[2][0], x[0][1], x[2][1]}, {x[0][2], x[2][2], x[0][3], x[2][3]},
                   {x[1][0], x[3][0], x[1][1], x[3][1]}, {x[1][2], x[3][2], x[1][3], x[3][3]}};
      for (int j = 0; j < 4; j++) x[j] = y[j];
    }
    for (int j = 0; j < 4; j++) *(Four*)(to + (i + j) * pitch) = x[j];
  }
  for (; i < count; i++)
    for (int j = 0; j < 4; j++) to[i * pitch + j] = from[j * stride + i];
}

// Arguments: b (K, N), and where to put it.
EXPORT void run_pack(const Operation* operation) {
  Arguments arguments(operation);
  Reals b = arguments.read<Reals>();
  const Packed packed{arguments.read<Reals>().data, b.shape[0], parts(b.shape[1], PANEL)};
  const int slabs = parts(packed.K, packed.depth()), GROUP = 8, groups = parts(packed.panels, GROUP);
  const long long down = b.strides[0], across = b.strides[1];

  pool::for_rows(slabs * groups, (long long)b.shape[0] * b.shape[1], [&](int first, int last) {
    for (int job = first; job < last; job++) {
      int k = job / groups * packed.depth();
      int depth = least(packed.depth(), packed.K - k), start = job % groups * GROUP;
      int stop = least(start + GROUP, packed.panels);
      const float* slab = b.data + k * down;
      int whole = across == 1 ? least(stop, b.shape[1] / PANEL) : start;
      for (int i = 0; i < depth; i++)  // contiguous rows are read from end to end
        for (int index = start; index < whole; index++)
          __builtin_memcpy(packed.panel(k, depth, index) + i * PANEL,
                           slab + i * down + index * PANEL, sizeof(float) * PANEL);
      for (int index = whole; index < stop; index++) {
        float* to = packed.panel(k, depth, index);
        const float* from = slab + index * PANEL * across;
        int width = least(PANEL, b.shape[1] - index * PANEL);
        if (width < PANEL) __builtin_memset(to, 0, sizeof(float) * PANEL * depth);
        int j = 0;
        for (; down == 1 && j + 4 <= width; j += 4)
          transpose_four(from + j * across, across, depth, to + j, PANEL);
        for (; j < width; j++)
          for (int i = 0; i < depth; i++) to[i * PANEL + j] = from[i * down + j * across];
      }
    }
  });
}

// Where one tile of the result comes from, and where it goes.
struct Tile {
  const float* a[TILE_ROWS];
  float* out[TILE_ROWS];
  int rows;
};

// Element k of a row of a is STEP elements after element k - 1. `ahead` is fetched meanwhile.
template <int ROWS, int STEP>
static void multiply_tile(const Tile& tile, const float* b, int depth, int column, int width,
                          bool add, const float* ahead) {
  Vector sums[ROWS][VECTORS] = {};
  const float* a[ROWS];
  for (int r = 0; r < ROWS; r++) {
    a[r] = STEP == 1 ? tile.a[r] : tile.a[0] + r;
    for (int j = 0; j < PANEL; j += 16) __builtin_prefetch(tile.out[r] + column + j, 1);
  }
  auto advance = [&](long long k) __attribute__((always_inline)) {
    const Vector* row = (const Vector*)(b + k * PANEL);
    _Pragma("GCC unroll 8") for (int r = 0; r < ROWS; r++)
      _Pragma("GCC unroll 8") for (int v = 0; v < VECTORS; v++) sums[r][v] += a[r][k * STEP] * row[v];
  };
  long long k = 0;
  for (; k + 4 <= depth; k += 4) {
    for (int j = 0; j < PANEL; j += 16) __builtin_prefetch(ahead + k / 4 * PANEL + j, 0, 2);
    advance(k), advance(k + 1), advance(k + 2), advance(k + 3);
  }
  for (; k < depth; k++) advance(k);

  _Pragma("GCC unroll 8") for (int r = 0; r < ROWS; r++) {
    float* out = tile.out[r] + column;
    if (width == PANEL) {
      _Pragma("GCC unroll 8") for (int v = 0; v < VECTORS; v++)
        ((Vector*)out)[v] = add ? ((Vector*)out)[v] + sums[r][v] : sums[r][v];
    } else {
      Vector edge[VECTORS];
      _Pragma("GCC unroll 8") for (int v = 0; v < VECTORS; v++) edge[v] = sums[r][v];
      _Pragma("GCC unroll 1") for (int j = 0; j < width; j++)
        out[j] = edge[j / LANES][j % LANES] + (add ? out[j] : 0);
    }
  }
}

template <int STEP>
constexpr decltype(&multiply_tile<1, STEP>) TILES[] = {
    multiply_tile<1, STEP>, multiply_tile<2, STEP>, multiply_tile<3, STEP>,
    multiply_tile<4, STEP>, multiply_tile<5, STEP>, multiply_tile<6, STEP>};

// `count` rows of the result, in the panels from `first` to `last`.
static void multiply_block(const Reals& a, const Packed& b, const Reals& out, bool accumulate,
                           const int* rows, int count, int first, int last) {
  const int MOST = BLOCK_ROWS / TILE_ROWS, STEP = 8, tiles = parts(count, TILE_ROWS);
  const bool by_rows = a.strides[1] == 1, dense = a.strides[0] == 1 && rows[count - 1] - rows[0] < count;
  const int SPACING = DEPTH * STEP + 16;  // not a power of two, which would crowd the cache
  float* const copy = (float*)pool::scratch(sizeof(float) * MOST * SPACING);  // of a transposed a
  Tile tile[MOST];
  for (int k = 0; k < b.K; k += b.depth()) {
    int depth = least(b.depth(), b.K - k);
    const float* slab = a.data + k * a.strides[1];
    for (int t = 0; t < tiles; t++) {  // tiles of nearly equal height keep the registers busy
      int start = count * t / tiles;
      tile[t].rows = count * (t + 1) / tiles - start;
      for (int r = 0; r < tile[t].rows; r++) {
        tile[t].a[r] = slab + rows[start + r] * a.strides[0];
        tile[t].out[r] = &out(rows[start + r], 0);
      }
    }
    if (!by_rows) {
      float* to = copy;
      for (int i = 0; i < depth; i++, to += STEP) {
        long long across = i * a.strides[1];
        for (int t = 0; t < tiles; t++) {
          if (t % 2 == 0) __builtin_prefetch(tile[t].a[0] + across + 8 * a.strides[1]);
          float* place = to + t * SPACING;
          if (dense && t + 2 < tiles)  // copying a few too many is faster, and stays inside a
            __builtin_memcpy(place, tile[t].a[0] + across, sizeof(float) * STEP);
          else
            for (int r = 0; r < tile[t].rows; r++) place[r] = tile[t].a[r][across];
        }
      }
      for (int t = 0; t < tiles; t++) tile[t].a[0] = copy + t * SPACING;
    }
    for (int index = first; index < last; index++) {
      const float* panel = b.panel(k, depth, index);
      int column = index * PANEL, width = least(PANEL, out.shape[1] - column);
      for (int t = 0; t < tiles; t++) {  // the first four tiles fetch the next panel between them
        const float* ahead = panel + (depth + least(t, 3) * (depth / 4)) * PANEL;
        (by_rows ? TILES<1> : TILES<STEP>)[tile[t].rows - 1](tile[t], panel, depth, column, width,
                                                             accumulate || k > 0, ahead);
      }
    }
  }
}

// Some rows of the result.
static void multiply_rows(const Reals& a, const Packed& b, const Reals& out, bool accumulate,
                          const std::vector<int>& rows) {
  const long long count = rows.size(), tiles = parts(count, TILE_ROWS);
  if (count == 0) return;
  // Each strip of columns would copy a transposed a anew, so such a product is cut by rows first.
  const bool copied = a.strides[1] != 1;
  const int wanted = pool::tasks_for(count * b.K * b.panels * PANEL, 100000, copied ? 2 : 8);
  int blocks = parts(count, BLOCK_ROWS);
  if (copied && blocks < wanted) blocks = least(wanted, parts(tiles, 4));
  const int strips = least(b.panels, parts(wanted, blocks));
  auto row_of = [&](int block) { return least(count, tiles * block / blocks * TILE_ROWS); };
  pool::for_each(blocks * strips, [&](int task) {
    int block = task % blocks, strip = task / blocks;
    multiply_block(a, b, out, accumulate, &rows[row_of(block)], row_of(block + 1) - row_of(block),
                   b.panels * strip / strips, b.panels * (strip + 1) / strips);
  });
}

// The rows of a product that have to be computed. In a search those are the live hypotheses', and
// of several with one parent, and so with the same state, only the first.
struct WantedRows {
  std::vector<int> distinct;
  std::vector<std::pair<int, int>> twins;  // a row, and the earlier one that it equals

  WantedRows(const Reals& a, const int* live) {
    const int LOOK_BACK = live && a.strides[1] == 1 ? 8 : 0;
    for (int row = 0; row < a.shape[0]; row++) {
      if (live && !live[row]) continue;
      auto first = distinct.end() - least<int>(LOOK_BACK, distinct.size());
      auto twin = std::find_if(first, distinct.end(), [&](int other) {
        return a(other, 0) == a(row, 0) && !__builtin_memcmp(&a(other, 0), &a(row, 0), 4 * a.shape[1]);
      });
      twin == distinct.end() ? distinct.push_back(row) : twins.push_back({row, *twin});
    }
  }

  void copy_twins(const Reals& out) const {
    pool::for_rows(twins.size(), twins.size() * out.shape[1], [&](int first, int last) {
      for (int n = first; n < last; n++)
        __builtin_memcpy(&out(twins[n].first, 0), &out(twins[n].second, 0), 4 * out.shape[1]);
    });
  }
};

// Arguments: a (M, K), the packed b, out (M, N) and whether to add to it.
EXPORT void run_multiply(const Operation* operation) {
  Arguments arguments(operation);
  const Reals a = arguments.read<Reals>(), b = arguments.read<Reals>(), out = arguments.read<Reals>();
  const WantedRows rows(a, operation->live);
  const Packed packed{b.data, a.shape[1], parts(out.shape[1], PANEL)};
  multiply_rows(a, packed, out, arguments.read<Number>(), rows.distinct);
  rows.copy_twins(out);
}
