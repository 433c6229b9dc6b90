#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/kernels.hpp"

namespace nt::ops {
inline namespace NT_ISA {
namespace {

Floats inverse_deviation(Floats variance) { return 1.f / sqrt(variance + norm_epsilon); }

}  // namespace

void standardize(Matrix y, Matrix factor, Matrix state, Matrix x, Statistics mode, float memory) {
  const float rows = static_cast<float>(x.rows);
  for_vectors(x.cols, [&](size_t c, auto part) {
    Floats mean = load(state[0] + c), variance = load(state[1] + c), count = load(state[2] + c);
    const auto write = [&](size_t r, Floats centre, Floats inverse) {
      part.store(y[r] + c, (load(x[r] + c) - centre) * inverse);
      if (factor) part.store(factor[r] + c, inverse);
    };
    if (mode == Statistics::stored) {
      const Floats inverse = inverse_deviation(variance);
      for (size_t r = 0; r < x.rows; ++r) write(r, mean, inverse);
      return;
    }
    if (mode == Statistics::running) {
      for (size_t r = 0; r < x.rows; ++r) {
        count = min(count + 1.f, Floats(memory));
        const Floats share = 1.f / count, value = load(x[r] + c);
        mean = fma(value - mean, share, mean);
        variance = fma(fms(value - mean, value - mean, variance), share, variance);
        write(r, mean, inverse_deviation(variance));
      }
    } else {
      // Sums of offsets from the first row keep their digits where the mean dwarfs the spread.
      const Floats origin = load(x[0] + c);
      Floats sum(0.f), squares(0.f);
      for (size_t r = 0; r < x.rows; ++r) sum += load(x[r] + c) - origin;
      const Floats centre = origin + sum / rows;
      for (size_t r = 0; r < x.rows; ++r) {
        const Floats offset = load(x[r] + c) - centre;
        squares = fma(offset, offset, squares);
      }
      const Floats inverse = inverse_deviation(squares / rows);
      for (size_t r = 0; r < x.rows; ++r) write(r, centre, inverse);
      count = min(count + rows, Floats(memory));
      const Floats share = min(rows / count, Floats(1.f));
      mean = fma(centre - mean, share, mean);
      variance = fma(squares / rows - variance, share, variance);
    }
    part.store(state[0] + c, mean);
    part.store(state[1] + c, variance);
    part.store(state[2] + c, count);
  });
}

// Both directions take a few rows through each pass, so that one row's sum across the lanes
// need not be waited for before the next row starts.
constexpr size_t norm_rows = 8;

void layer_norm(Matrix y, Matrix factor, Matrix x, Matrix residual, float scale) {
  const float share = 1 / static_cast<float>(x.cols);
  for (size_t first = 0; first < x.rows; first += norm_rows) {
    const size_t count = std::min(norm_rows, x.rows - first);
    const auto input = [=](size_t i, size_t c) {
      const Floats value = load(x[first + i] + c);
      return residual ? value + load(residual[first + i] + c) : value;
    };
    float means[norm_rows], factors[norm_rows];
    for (size_t i = 0; i < count; ++i) {
      Floats sum(0.f);
      for_vectors(x.cols, [&](size_t c, auto part) { sum += part.keep(input(i, c)); });
      means[i] = reduce_add(sum) * share;
    }
    for (size_t i = 0; i < count; ++i) {
      Floats squares(0.f);
      for_vectors(x.cols, [&](size_t c, auto part) {
        const Floats offset = part.keep(input(i, c) - means[i]);
        squares = fma(offset, offset, squares);
      });
      factors[i] = scale / std::sqrt(reduce_add(squares) * (share * scale * scale) + norm_epsilon);
    }
    for (size_t i = 0; i < count; ++i) {
      const Floats mean(means[i]), inverse(factors[i]);
      for_vectors(x.cols, [&](size_t c, auto part) {
        part.store(y[first + i] + c, (input(i, c) - mean) * inverse);
      });
      *factor[first + i] = factors[i];
    }
  }
}

void layer_norm_gradient(Matrix dx, Matrix dy, Matrix y, Matrix factor) {
  const float share = 1 / static_cast<float>(y.cols);
  for (size_t first = 0; first < y.rows; first += norm_rows) {
    const size_t end = std::min(first + norm_rows, y.rows);
    float means[norm_rows], overlaps[norm_rows];
    for (size_t r = first; r < end; ++r) {
      Floats sum(0.f), overlap(0.f);
      for_vectors(y.cols, [&](size_t c, auto part) {
        const Floats gradient = part.keep(load(dy[r] + c));
        sum += gradient;
        overlap = fma(gradient, part.keep(load(y[r] + c)), overlap);
      });
      means[r - first] = reduce_add(sum) * share;
      overlaps[r - first] = reduce_add(overlap) * share;
    }
    for (size_t r = first; r < end; ++r) {
      const Floats mean(means[r - first]), overlap(overlaps[r - first]), inverse(*factor[r]);
      for_vectors(y.cols, [&](size_t c, auto part) {
        part.store(dx[r] + c, inverse * fnma(load(y[r] + c), overlap, load(dy[r] + c) - mean));
      });
    }
  }
}

void softmax(Matrix y, Matrix x) {
  constexpr float lowest = std::numeric_limits<float>::lowest();
  for (size_t r = 0; r < x.rows; ++r) {
    Floats largest(lowest), sum(0.f);
    for_vectors(x.cols, [&](size_t c, auto part) {
      largest = max(part.keep(load(x[r] + c), lowest), largest);
    });
    largest = Floats(reduce_max(largest));
    const auto power = [&](size_t c) { return two_to((load(x[r] + c) - largest) * log2_e); };
    for_vectors(x.cols, [&](size_t c, auto part) { sum += part.keep(power(c)); });
    const Floats inverse(1 / reduce_add(sum));
    for_vectors(x.cols, [&](size_t c, auto part) { part.store(y[r] + c, power(c) * inverse); });
  }
}

void softmax_gradient(Matrix dx, Matrix dy, Matrix y) {
  for (size_t r = 0; r < y.rows; ++r) {
    Floats sum(0.f);
    for_vectors(y.cols,
                [&](size_t c, auto part) { sum += part.keep(load(dy[r] + c) * load(y[r] + c)); });
    const Floats overlap(reduce_add(sum));
    for_vectors(y.cols, [&](size_t c, auto part) {
      part.store(dx[r] + c, load(y[r] + c) * (load(dy[r] + c) - overlap));
    });
  }
}

}  // namespace NT_ISA
}  // namespace nt::ops
