// Windows that slide along a row: convolution and pooling.
#include <algorithm>

#include "ops/kernels.hpp"

namespace nt::ops {
inline namespace NT_ISA {
namespace {

size_t first_maximum(const float* row, size_t cols, size_t start, size_t window) {
  size_t best = start;
  for (size_t i = start + 1; i < std::min(cols, start + window); ++i) {
    best = row[i] > row[best] ? i : best;
  }
  return best;
}

}  // namespace

void unfold(Matrix y, Matrix x, size_t window, size_t step) {
  for (size_t r = 0; r < y.rows; ++r) {
    for (size_t to = 0, from = 0; to < y.cols; to += window, from = std::min(from + step, x.cols)) {
      const size_t count = std::min(window, x.cols - from);
      copy(y[r] + to, x[r] + from, count);
      fill(y[r] + to + count, 0, window - count);
    }
  }
}

void unfold_gradient(Matrix dx, Matrix dy, size_t window, size_t step) {
  for (size_t r = 0; r < dx.rows; ++r) {
    fill(dx[r], 0, dx.cols);
    for (size_t from = 0, to = 0; from < dy.cols && to < dx.cols; from += window, to += step) {
      for (size_t j = 0; j < std::min(window, dx.cols - to); ++j) dx[r][to + j] += dy[r][from + j];
    }
  }
}

void max_pool(Matrix y, Matrix x, size_t window, size_t step) {
  for (size_t r = 0; r < y.rows; ++r) {
    for (size_t p = 0; p < y.cols; ++p)
      y[r][p] = x[r][first_maximum(x[r], x.cols, p * step, window)];
  }
}

void max_pool_gradient(Matrix dx, Matrix dy, Matrix x, size_t window, size_t step) {
  for (size_t r = 0; r < dx.rows; ++r) {
    fill(dx[r], 0, dx.cols);
    for (size_t p = 0; p < dy.cols; ++p) {
      dx[r][first_maximum(x[r], x.cols, p * step, window)] += dy[r][p];
    }
  }
}

}  // namespace NT_ISA
}  // namespace nt::ops
