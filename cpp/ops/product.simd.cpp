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

template <size_t Rows, size_t Vectors>
XSIMD_INLINE void finish_tile(Floats (&sums)[Rows][Vectors], const Product& p, size_t row,
                              size_t column) {
  if (p.add) {
    const float* add = p.add[row] + column;
    const size_t stride = p.add.stride;
    for_tile(sums, [=](Floats& sum, size_t r, size_t c) { sum += load(add + r * stride + c); });
  }
  if (p.activation != Function::linear) {
    const float leak = p.activation == Function::lrelu ? lrelu_leak : 0;
    const size_t stride = p.slope_at.stride;
    if (!p.slope_at) {
      for_tile(sums, [=](Floats& sum, size_t, size_t) { sum = max(sum, sum * leak); });
    } else if (const float* at = p.slope_at[row] + column; p.activation >= Function::lrelu) {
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
  float* y = p.y[row] + column;
  const size_t stride = p.y.stride, cols = p.y.cols - column;
  if (cols >= Vectors * lanes) {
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

// `count` tiles, one below the other, of the panel that starts at `column`.
template <size_t Rows, size_t Vectors>
void multiply_tiles(const Product& p, size_t row, size_t count, size_t column) {
  const size_t row_step = p.left.row_step, left_step = p.left.depth_step;
  const size_t right_step = p.right.depth_step;
  for (; count > 0; --count, row += Rows) {
    Floats sums[Rows][Vectors];
    for_tile(sums, [](Floats& sum, size_t, size_t) { sum = Floats(0.f); });
    const float* left = p.left.data + row * row_step;
    const float* right = p.right.data + column / panel * p.right.panel_step;
    NT_UNROLL
    for (size_t r = 0; r < Rows; ++r) NT_PREFETCH(p.y[row + r] + column);
    size_t depth = p.depth;
    do {
      for_tile(sums, [=](Floats& sum, size_t r, size_t c) {
        sum = fma(Floats(left[r * row_step]), load(right + c), sum);
      });
      left += left_step;
      right += right_step;
    } while (--depth > 0);
    finish_tile(sums, p, row, column);
  }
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
  const size_t wide = divide_up(p.y.cols, lanes) / 2 * panel;
  if (wide > 0) multiply_panels<2>(p, 0, wide, std::make_index_sequence<6>{});
  if (wide < p.y.cols) multiply_panels<1>(p, wide, p.y.cols, std::make_index_sequence<8>{});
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
