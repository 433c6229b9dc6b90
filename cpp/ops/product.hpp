// The matrix product under the dense, attention and LSTM kernels.
#pragma once

#include "ops/vectors.hpp"

namespace nt::ops {
inline namespace NT_ISA {

constexpr size_t panel = 2 * lanes;  // columns that a tile of the product holds in registers
static_assert(packing % panel == 0);

// Value (r, k) is at data[r * row_step + k * depth_step], so a transpose costs nothing.
struct Left {
  const float* data;
  size_t row_step, depth_step;
};

// Value (k, c) is at data[c / panel * panel_step + k * depth_step + c % panel].
struct Right {
  const float* data;
  size_t depth_step, panel_step = panel;
};

inline Right packed_right(const float* data, size_t depth) { return {data, panel, depth * panel}; }

// y = left @ right + add, then ReLU or LReLU, or else times an activation's slope at `slope_at`.
// Each value is summed in order of depth, so it does not depend on the rows around it.
struct Product {
  Matrix y;
  Left left;
  Right right;
  size_t depth;
  Matrix add{};  // may be y itself, or one row with a stride of 0
  Function activation = Function::linear;
  Matrix slope_at{};
};

void multiply(const Product& product);

// target[c][r] = scale * source[r][c]. Whole vectors are stored, with zeros past source's rows.
void transpose_padded(float* target, size_t stride, Matrix source, float scale = 1);

}  // namespace NT_ISA
}  // namespace nt::ops
