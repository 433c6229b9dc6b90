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
    const Matrix band{weight[row], std::min(panel, first + count - row), weight.cols,
                      weight.stride};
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

void dense_weight_gradient(Matrix dweight, Matrix dbias, Matrix x, Matrix dy) {
  constexpr size_t most_rows = 256;  // of dy's panel, which is to stay in the first-level cache
  alignas(64) float packed[most_rows * panel];
  const size_t block = divide_up(x.rows, divide_up(x.rows, most_rows));
  for (size_t row = 0; row < x.rows; row += block) {
    const size_t depth = std::min(block, x.rows - row);
    for (size_t column = 0; column < dy.cols; column += panel) {
      const size_t cols = std::min(panel, dy.cols - column), second = cols > lanes ? lanes : 0;
      Floats sums[2] = {Floats(0.f), Floats(0.f)};
      for (size_t k = 0; k < depth; ++k) {
        const float* source = dy[row + k] + column;
        const Floats low = load(source), high = load(source + second);
        store(packed + k * panel, low);
        store(packed + k * panel + lanes, high);
        sums[0] += low;
        sums[1] += high;
      }
      if (dbias) {
        float* bias = dbias.data + column;
        for_vectors(cols, [&](size_t c, auto part) {
          part.store(bias + c, load(bias + c) + (c == 0 ? sums[0] : sums[1]));
        });
      }
      const Matrix strip{dweight.data + column, dweight.rows, cols, dweight.stride};
      multiply({strip, {x[row], 1, x.stride}, {packed, panel}, depth, strip});
    }
  }
}

}  // namespace NT_ISA
}  // namespace nt::ops
