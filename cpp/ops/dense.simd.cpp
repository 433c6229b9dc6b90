#include <algorithm>

#include "ops/kernels.hpp"
#include "ops/product.hpp"

namespace nt::ops {
inline namespace NT_ISA {

// Lays the weight, or its transpose, out panel after panel, as a product reads it. Only `count`
// rows are done, from `first` on, which is a multiple of `packing`.
void pack(Matrix packed, Matrix weight, bool transposed, size_t first, size_t count) {
  // A band of rows at a time, so that reads and writes both come in runs.
  for (size_t row = first; row < first + count; row += panel) {
    const Matrix band = weight.band(row, std::min(panel, first + count - row));
    if (transposed) {
      transpose_padded(packed.data + row * weight.cols, panel, band);
      continue;
    }
    for_vectors(weight.cols, [=](size_t c, auto part) {
      float* target = packed.data + (c / panel * weight.rows + row) * panel + c % panel;
      for (size_t k = 0; k < band.rows; ++k)
        store(target + k * panel, part.keep(load(band[k] + c)));
    });
  }
}

void dense(Matrix y, Matrix x, Matrix packed, Matrix bias, Function activation) {
  const bool curved = activation == Function::tanh || activation == Function::sigmoid;
  bias.stride = 0;
  multiply({y,
            {x.data, x.stride, 1},
            packed_right(packed.data, x.cols),
            x.cols,
            bias,
            curved ? Function::linear : activation});
  if (curved) map(y, y, {}, {}, activation, false, 1, 0);
}

void dense_input_gradient(Matrix dx, Matrix dy, Matrix packed, Matrix add, Matrix x,
                          Function activation) {
  multiply({dx,
            {dy.data, dy.stride, 1},
            packed_right(packed.data, dy.cols),
            dy.cols,
            add,
            activation,
            x});
}

namespace {

constexpr size_t most_depth = 256;  // of a panel of dy, which then fits the first-level cache

// Copies at most a panel of dy's columns, and adds their sums to the bias's gradient.
XSIMD_INLINE void pack_panel(float* packed, float* dbias, Matrix dy) {
  const size_t second = dy.cols > lanes ? lanes : 0;
  Floats sums[2] = {Floats(0.f), Floats(0.f)};
  for (size_t k = 0; k < dy.rows; ++k) {
    const Floats low = load(dy[k]), high = load(dy[k] + second);
    store(packed + k * panel, low);
    store(packed + k * panel + lanes, high);
    sums[0] += low;
    sums[1] += high;
  }
  if (!dbias) return;
  for_vectors(dy.cols, [&](size_t c, auto part) {
    part.store(dbias + c, load(dbias + c) + (c == 0 ? sums[0] : sums[1]));
  });
}

void add_weight_gradient(Matrix dweight, bool fresh, float* dbias, Left inputs, Matrix dy) {
  constexpr size_t width = many_registers ? 2 * panel : panel;
  alignas(64) float packed[most_depth * width];
  for (size_t column = 0; column < dy.cols; column += width) {
    const Matrix strip = dweight.columns(column, width);
    for (size_t c = 0; c < strip.cols; c += panel) {
      pack_panel(packed + c * dy.rows, dbias ? dbias + column + c : nullptr,
                 dy.columns(column + c, panel));
    }
    multiply({strip, inputs, packed_right(packed, dy.rows), dy.rows, fresh ? Matrix{} : strip});
  }
}

// A few outputs would leave most lanes empty, so this works out the gradient's transpose.
void add_narrow_gradient(Matrix dweight, Matrix dbias, Matrix x, Matrix dy) {
  const size_t stride = whole_vectors(x.cols);
  const Matrix turned{workspace(dy.cols * stride), dy.cols, stride, stride};
  multiply({turned, {dy.data, 1, dy.stride}, {x.data, x.stride}, x.rows});
  for (size_t c = 0; c < dy.cols; ++c) {
    for (size_t k = 0; k < x.cols; ++k)
      dweight[k][c] = turned[c][k] + (dweight.fresh ? 0 : dweight[k][c]);
  }
  if (dbias) reduce(dbias, dy, {}, 1, true);
}

}  // namespace

void dense_weight_gradient(Matrix dweight, Matrix dbias, Matrix x, Matrix dy) {
  if (dbias.fresh) fill(dbias.data, 0, dbias.cols);
  if (4 * dy.cols <= lanes) return add_narrow_gradient(dweight, dbias, x, dy);
  const size_t depth = equal_part(x.rows, most_depth);
  for (size_t row = 0; row < x.rows; row += depth) {
    add_weight_gradient(dweight, dweight.fresh && row == 0, dbias.data, {x[row], 1, x.stride},
                        dy.band(row, depth));
  }
}

}  // namespace NT_ISA
}  // namespace nt::ops
