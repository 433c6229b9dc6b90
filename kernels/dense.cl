// The three matrix products of a dense layer, each c = a @ b with its own epilogue.
//
// A group computes a TILE x TILE square of c. It copies DEPTH terms of a and b at a time to local
// memory, and each item multiplies them into blocks of 4 rows x LANES columns that stay in
// registers: one block on a GPU, all of the tile's in turn on a CPU. Terms are added in order, so
// a row's result does not depend on the rows around it. LANES and DEPTH are multiples of 4.

#define BLOCKS_ACROSS (TILE / LANES)
#define BLOCKS (TILE / 4 * BLOCKS_ACROSS / GROUP)  // of each item
#define BLOCK_ROW(block) (((block) * GROUP + LOCAL_ID) / BLOCKS_ACROSS * 4)
#define BLOCK_COL(block) (((block) * GROUP + LOCAL_ID) % BLOCKS_ACROSS * LANES)

// Rows in local memory are one vector longer than needed, to spread them over the banks.
#define TILE_PITCH (TILE + LANES)
#define DEPTH_PITCH (DEPTH + LANES)
#define STAGED_VECTORS ((TILE * DEPTH + (TILE > DEPTH ? TILE : DEPTH) * LANES) / LANES)

typedef struct {
  __global const float* start;
  int stride;
  bool transposed;
} Factor;

// The part of c that this group computes.
typedef struct {
  int row, col, rows, cols;
} Tile;

// Copies rows x cols values of up to `widest` columns, padded with zeros to whole blocks.
// Neighbouring items read neighbouring values.
INLINE void stage(__local floatv* to, int pitch, bool transpose, __global const float* from,
                  int stride, int rows, int cols, int widest) {
  const int across = min(GROUP, widest / LANES);
  const int padded_rows = ROUND_UP(rows, transpose ? LANES : 4);
  for (int row = LOCAL_ID / across; row < padded_rows; row += GROUP / across) {
    for (int col = LOCAL_ID % across * LANES; col < cols; col += across * LANES) {
      const floatv value = row < rows ? load(from + (row * stride + col), cols - col) : ZERO;
      if (transpose) {
        float lanes[LANES];
        STORE(lanes, value);
        UNROLL for (int i = 0; i < LANES; ++i) {
          ((__local float*)to)[(col + i) * pitch + row] = lanes[i];
        }
      } else {
        to[(row * pitch + col) / LANES] = value;
      }
    }
  }
}

// Fills `sums` with this item's blocks of the tile and, if asked, `column_sums` with the sums of
// b's columns under the blocks of the tile's first row.
INLINE void multiply(floatv sums[BLOCKS][4], floatv* column_sums, bool sum_columns, Tile tile,
                     Factor a, Factor b, int depth, __local floatv* staged) {
  __local floatv* staged_b = staged + STAGED_VECTORS;
  __local const float* staged_a = (__local const float*)staged;
  const int a_row_pitch = a.transposed ? 1 : DEPTH_PITCH;
  const int a_term_pitch = a.transposed ? TILE_PITCH : 1;
  for (int first = 0; first < depth; first += DEPTH) {
    const int terms = min(DEPTH, depth - first);
    SYNC(CLK_LOCAL_MEM_FENCE);
    if (a.transposed) {
      stage(staged, TILE_PITCH, false, a.start + (first * a.stride + tile.row), a.stride, terms,
            tile.rows, TILE);
    } else {
      stage(staged, DEPTH_PITCH, false, a.start + (tile.row * a.stride + first), a.stride,
            tile.rows, terms, DEPTH);
    }
    if (b.transposed) {
      stage(staged_b, TILE_PITCH, true, b.start + (tile.col * b.stride + first), b.stride,
            tile.cols, terms, DEPTH);
    } else {
      stage(staged_b, TILE_PITCH, false, b.start + (first * b.stride + tile.col), b.stride, terms,
            tile.cols, TILE);
    }
    SYNC(CLK_LOCAL_MEM_FENCE);
    IN_REGISTERS for (int block = 0; block < BLOCKS; ++block) {
      if (BLOCK_ROW(block) >= tile.rows || BLOCK_COL(block) >= tile.cols) continue;
      __local const float* left = staged_a + BLOCK_ROW(block) * a_row_pitch;
      __local const floatv* right = staged_b + BLOCK_COL(block) / LANES;
      if (sum_columns && BLOCK_ROW(block) == 0) {
        floatv sum = first ? column_sums[block] : ZERO;
        for (int k = 0; k < terms; ++k) sum += right[k * (TILE_PITCH / LANES)];
        column_sums[block] = sum;
      }
      floatv sum[4];
      UNROLL for (int r = 0; r < 4; ++r) sum[r] = first ? sums[block][r] : ZERO;
      for (int done = 0; done < terms; done += 4) {
        UNROLL for (int k = 0; k < 4; ++k) {
          const floatv term = right[k * (TILE_PITCH / LANES)];
          UNROLL for (int r = 0; r < 4; ++r) {
            sum[r] += left[r * a_row_pitch + k * a_term_pitch] * term;
          }
        }
        left += 4 * a_term_pitch;
        right += 4 * (TILE_PITCH / LANES);
      }
      UNROLL for (int r = 0; r < 4; ++r) sums[block][r] = sum[r];
    }
  }
}

#define DECLARE_TILE(number)                                  \
  __local floatv staged[2 * STAGED_VECTORS];                  \
  floatv sums[BLOCKS][4], column_sums[BLOCKS];                \
  Tile tile;                                                  \
  tile.row = (number) / CEIL_DIV(cols, TILE) * TILE;          \
  tile.col = (number) % CEIL_DIV(cols, TILE) * TILE;          \
  tile.rows = min(TILE, rows - tile.row);                     \
  tile.cols = min(TILE, cols - tile.col)

// Runs the statement that follows for each sums[block][r] inside c, at (ROW, COL).
#define FOR_RESULTS                                        \
  IN_REGISTERS for (int block = 0; block < BLOCKS; ++block) \
  IN_REGISTERS for (int r = 0; r < 4; ++r)                  \
  if (BLOCK_ROW(block) + r < tile.rows && BLOCK_COL(block) < tile.cols)
#define ROW (tile.row + BLOCK_ROW(block) + r)
#define COL (tile.col + BLOCK_COL(block))

KERNEL dense_forward(OUT(y), IN(x), IN(weight), IN(bias), int activation, int rows, int cols,
                     int depth) {
  DECLARE_TILE(GROUP_ID);
  const Factor a = {AT(x, 0, 0), x_stride, false}, b = {AT(weight, 0, 0), weight_stride, false};
  multiply(sums, column_sums, false, tile, a, b, depth, staged);
  FOR_RESULTS {
    const floatv sum = sums[block][r] + load(AT(bias, 0, COL), cols - COL);
    store(AT(y, ROW, COL), cols - COL, activate(activation, sum));
  }
}

KERNEL dense_input_gradient(OUT(dx), IN(dy), IN(weight), IN(add), IN(x), int activation, int rows,
                            int cols, int depth) {
  DECLARE_TILE(GROUP_ID);
  const Factor a = {AT(dy, 0, 0), dy_stride, false}, b = {AT(weight, 0, 0), weight_stride, true};
  multiply(sums, column_sums, false, tile, a, b, depth, staged);
  FOR_RESULTS {
    floatv sum = sums[block][r];
    if (add) sum += load(AT(add, ROW, COL), cols - COL);
    if (x) sum *= activation_slope(activation, load(AT(x, ROW, COL), cols - COL));
    store(AT(dx, ROW, COL), cols - COL, sum);
  }
}

// The batch is cut into parts of `span` rows, so that a small matrix still fills the device. Part p
// goes to row p * (rows + 1) of dweight and of dbias, for add_parts; a lone part is added at once.
KERNEL dense_weight_gradient(OUT(dweight), OUT(dbias), IN(x), IN(dy), int span, int rows, int cols,
                             int depth) {
  const int tiles = CEIL_DIV(rows, TILE) * CEIL_DIV(cols, TILE);
  const int first = GROUP_ID / tiles * span, part_row = GROUP_ID / tiles * (rows + 1);
  DECLARE_TILE(GROUP_ID % tiles);
  const bool lone = span >= depth, with_bias = dbias && tile.row == 0;
  const Factor a = {AT(x, first, 0), x_stride, true}, b = {AT(dy, first, 0), dy_stride, false};
  multiply(sums, column_sums, with_bias, tile, a, b, min(span, depth - first), staged);
  FOR_RESULTS {
    put(AT(dweight, part_row + ROW, COL), cols - COL, sums[block][r], lone);
    if (with_bias && ROW == 0) put(AT(dbias, part_row, COL), cols - COL, column_sums[block], lone);
  }
}

// Each of the `count` parts has the rows of dweight, then that of dbias.
KERNEL add_parts(OUT(dweight), OUT(dbias), IN(parts), int count, int rows, int cols) {
  ITEM_PER_VECTOR(dbias ? rows + 1 : rows, cols);
  floatv sum = ZERO;
  for (int part = 0; part < count; ++part) {
    sum += load(AT(parts, part * (rows + 1) + row, col), left);
  }
  put(row < rows ? AT(dweight, row, col) : AT(dbias, 0, col), left, sum, true);
}
