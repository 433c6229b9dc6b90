#include "ops/product.hpp"

#include <algorithm>
#include <utility>

namespace nt::ops {
inline namespace NT_ISA {
namespace {

template <size_t Rows, size_t Vectors, class Body>
XSIMD_INLINE void for_tile(Floats (&sums)[Rows][Vectors], const Body& body) {
  NT_UNROLL
  for (size_t r = 0; r < Rows; ++r) {
    NT_UNROLL
    for (size_t v = 0; v < Vectors; ++v) body(sums[r][v], r, v * lanes);
  }
}

// Where a tile's first row lies in y, add and slope_at.
struct Corner {
  float* y;
  const float *add, *slope_at;
};

template <size_t Rows, size_t Vectors>
XSIMD_INLINE void finish_tile(Floats (&sums)[Rows][Vectors], const Product& p, Corner corner,
                              size_t cols) {
  if (const float* add = corner.add) {
    const size_t stride = p.add.stride;
    for_tile(sums, [=](Floats& sum, size_t r, size_t c) { sum += load(add + r * stride + c); });
  }
  if (p.activation != Function::linear) {
    const float leak = p.activation == Function::lrelu ? lrelu_leak : 0;
    const size_t stride = p.slope_at.stride;
    if (const float* at = corner.slope_at; !at) {
      for_tile(sums, [=](Floats& sum, size_t, size_t) { sum = max(sum, sum * leak); });
    } else if (p.activation >= Function::lrelu) {
      for_tile(sums, [=](Floats& sum, size_t r, size_t c) {
        sum *= rectifier_slope(load(at + r * stride + c), leak);
      });
    } else {
      const float lowest = p.activation == Function::tanh ? -1.f : 0.f;
      for_tile(sums, [=](Floats& sum, size_t r, size_t c) {
        const Floats y = load(at + r * stride + c);
        sum *= (1.f - y) * (y - lowest);
      });
    }
  }
  float* y = corner.y;
  const size_t stride = p.y.stride;
  if (Vectors > 2 || cols >= Vectors * lanes) {
    for_tile(sums, [=](Floats& sum, size_t r, size_t c) { store(y + r * stride + c, sum); });
  } else {
    float tile[Rows][Vectors * lanes];
    for_tile(sums, [&](Floats& sum, size_t r, size_t c) { store(tile[r] + c, sum); });
    constexpr size_t full = (Vectors - 1) * lanes;
    for (size_t r = 0; r < Rows; ++r) {
      if constexpr (full > 0) store(y + r * stride, load(tile[r]));
      copy_few(y + r * stride + full, tile[r] + full, cols - full);
    }
  }
}

// `count` tiles, one below the other, from `row` and `column` on.
template <size_t Rows, size_t Vectors>
void multiply_tiles(const Product& p, size_t row, size_t count, size_t column) {
  const size_t row_step = p.left.row_step, left_step = p.left.depth_step;
  const size_t right_step = p.right.depth_step, panel_step = p.right.panel_step;
  const float* top_left = p.left.data + row * row_step;
  const float* const top_right = p.right.data + column / panel * panel_step;
  Corner corner{p.y[row] + column, p.add ? p.add[row] + column : nullptr,
                p.slope_at ? p.slope_at[row] + column : nullptr};
  for (const size_t cols = p.y.cols - column; count > 0; --count) {
    Floats sums[Rows][Vectors];
    for_tile(sums, [](Floats& sum, size_t, size_t) { sum = Floats(0.f); });
    const float *left = top_left, *right = top_right;
    size_t depth = p.depth;
    if (depth >= 12) {
      NT_UNROLL
      for (size_t r = 0; r < Rows; ++r) NT_PREFETCH(corner.y + r * p.y.stride);
    }
    do {
      for_tile(sums, [=](Floats& sum, size_t r, size_t c) {
        sum =
            fma(Floats(left[r * row_step]), load(right + c / panel * panel_step + c % panel), sum);
      });
      left += left_step;
      right += right_step;
    } while (--depth > 0);
    finish_tile(sums, p, corner, cols);
    top_left += Rows * row_step;
    corner.y += Rows * p.y.stride;
    if (corner.add) corner.add += Rows * p.add.stride;
    if (corner.slope_at) corner.slope_at += Rows * p.slope_at.stride;
  }
}

// So few rows need several panels at once to keep the multipliers busy. Returns the columns done.
template <size_t Rows, size_t Panels>
size_t multiply_wide(const Product& p) {
  size_t column = 0;
  for (; column + Panels * panel <= p.y.cols; column += Panels * panel) {
    multiply_tiles<Rows, 2 * Panels>(p, 0, 1, column);
  }
  return column;
}

// The rows in tiles of nearly equal height, because a low tile leaves the multipliers waiting.
template <size_t Vectors, size_t... Heights>
void multiply_panels(const Product& p, size_t begin, size_t end, std::index_sequence<Heights...>) {
  static constexpr std::array of_height{multiply_tiles<Heights + 1, Vectors>...};
  const size_t tiles = divide_up(p.y.rows, of_height.size());
  const size_t height = p.y.rows / tiles, taller = p.y.rows % tiles;
  for (size_t column = begin; column < end; column += panel) {
    if (taller > 0) of_height[height](p, 0, taller, column);
    of_height[height - 1](p, taller * (height + 1), tiles - taller, column);
  }
}

}  // namespace

void multiply(const Product& p) {
  const size_t done = p.y.rows == 1   ? multiply_wide<1, 4>(p)
                      : p.y.rows == 2 ? multiply_wide<2, 2>(p)
                                      : 0;
  const size_t paired = divide_up(p.y.cols, lanes) / 2 * panel;
  if (done < paired) multiply_panels<2>(p, done, paired, std::make_index_sequence<6>{});
  if (paired < p.y.cols) multiply_panels<1>(p, paired, p.y.cols, std::make_index_sequence<8>{});
}

void transpose_padded(float* target, size_t stride, Matrix source, float scale) {
  for (size_t row = 0; row < source.rows; row += lanes) {
    for (size_t column = 0; column < source.cols; column += lanes) {
      Floats square[lanes];
      NT_UNROLL
      for (size_t i = 0; i < lanes; ++i) {
        square[i] = row + i < source.rows ? load(source[row + i] + column) * scale : Floats(0.f);
      }
      xsimd::transpose(square, square + lanes);
      NT_UNROLL
      for (size_t i = 0; i < lanes; ++i) {
        if (column + i < source.cols) store(target + (column + i) * stride + row, square[i]);
      }
    }
  }
}

}  // namespace NT_ISA
}  // namespace nt::ops
