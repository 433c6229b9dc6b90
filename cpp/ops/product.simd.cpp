#include "ops/product.hpp"

#include <algorithm>

namespace nt::ops {
inline namespace NT_ISA {
namespace {

// `at` is where the tile lies in slope_at.
template <size_t Rows, size_t Vectors>
XSIMD_INLINE void activate(Floats (&sums)[Rows][Vectors], Function activation, const float* at,
                           size_t stride) {
  const float leak = activation == Function::lrelu ? lrelu_leak : 0;
  if (!at) {
    for_tile(sums, [=](Floats& sum, size_t, size_t) { sum = max(sum, sum * leak); });
  } else if (activation >= Function::lrelu) {
    for_tile(sums, [=](Floats& sum, size_t r, size_t c) {
      sum *= rectifier_slope(load(at + r * stride + c), leak);
    });
  } else {
    const float lowest = activation == Function::tanh ? -1.f : 0.f;
    for_tile(sums, [=](Floats& sum, size_t r, size_t c) {
      const Floats y = load(at + r * stride + c);
      sum *= (1.f - y) * (y - lowest);
    });
  }
}

template <size_t Rows, size_t Vectors>
XSIMD_INLINE void store_ragged(Floats (&sums)[Rows][Vectors], float* y, size_t stride,
                               size_t cols) {
  constexpr size_t full = (Vectors - 1) * lanes;
  float tile[Rows][Vectors * lanes];  // in memory, so that the loop need not be written out
  store_tile(sums, tile[0], Vectors * lanes);
  for (size_t r = 0; r < Rows; ++r) {
    if constexpr (full > 0) store(y + r * stride, load(tile[r]));
    FirstLanes{cols - full}.store(y + r * stride + full, load(tile[r] + full));
  }
}

// The strip from `column` on.
template <size_t Vectors>
NT_FLATTEN void multiply_strip(const Product& p, size_t column) {
  const Right right{p.right.data + column / panel * p.right.panel_step, p.right.depth_step,
                    p.right.panel_step};
  const Matrix& late = p.slope_at ? p.slope_at : p.y;  // what the end of a tile would wait for
  const auto start = [&](auto& sums, size_t row) {
    if (p.depth >= 64) prefetch_tile(sums, late[row] + column, late.stride);
    clear(sums);
  };
  const auto finish = [&]<size_t Rows>(Floats(&sums)[Rows][Vectors], size_t row) {
    if (p.add) add_to_tile(sums, p.add[row] + column, p.add.stride);
    if (p.activation != Function::linear) {
      const float* at = p.slope_at ? p.slope_at[row] + column : nullptr;
      activate(sums, p.activation, at, p.slope_at.stride);
    }
    float* y = p.y[row] + column;
    const size_t stride = p.y.stride;
    if (Vectors > 2 || column + Vectors * lanes <= p.y.cols) {
      store_tile(sums, y, stride);
    } else {
      store_ragged(sums, y, stride, p.y.cols - column);
    }
  };
  Strip<Vectors>{p.left, right, p.depth}.multiply(p.y.rows, start, finish);
}

}  // namespace

void multiply(const Product& p) {
  const size_t rows = p.y.rows, end = p.y.cols / panel * panel;
  if (end < p.y.cols)
    p.y.cols - end > lanes ? multiply_strip<2>(p, end) : multiply_strip<1>(p, end);
  size_t column = 0;
  // So few rows need several panels at once to keep the multipliers busy.
  for (; rows == 1 && column + 4 * panel <= end; column += 4 * panel) {
    multiply_strip<8>(p, column);
  }
  for (; (rows <= 3 || many_registers) && column + 2 * panel <= end; column += 2 * panel) {
    multiply_strip<4>(p, column);
  }
  for (; column < end; column += panel) multiply_strip<2>(p, column);
}

void transpose_padded(float* target, size_t stride, const Matrix& matrix, float scale) {
  const Matrix source{matrix.data, matrix.rows, matrix.cols, matrix.stride};  // in registers
  for (size_t row = 0; row < source.rows; row += lanes) {
    for (size_t column = 0; column < source.cols; column += lanes) {
      Floats square[lanes];
      NT_UNROLL
      for (size_t i = 0; i < lanes; ++i) {
        square[i] = row + i < source.rows ? load(source[row + i] + column) * scale : Floats(0.f);
      }
      transpose(square);
      NT_UNROLL
      for (size_t i = 0; i < lanes; ++i) {
        if (column + i < source.cols) store(target + (column + i) * stride + row, square[i]);
      }
    }
  }
}

}  // namespace NT_ISA
}  // namespace nt::ops
