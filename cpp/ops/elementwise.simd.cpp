#include <algorithm>
#include <cmath>

#include "ops/kernels.hpp"

namespace nt::ops {
inline namespace NT_ISA {
namespace {

// Walks through the rows of a broadcast input as the output's rows go by.
class Broadcast {
 public:
  Broadcast(Matrix input, Matrix output)
      : row_(input.data),
        stride_(input.stride),
        repeats_(input ? output.rows / input.rows : output.rows),
        left_(repeats_),
        one_column_(input.cols < output.cols) {}

  explicit operator bool() const { return row_ != nullptr; }
  Floats operator[](size_t column) const {
    return one_column_ ? Floats(*row_) : load(row_ + column);
  }
  void next_row() {
    if (--left_ > 0) return;
    left_ = repeats_;
    row_ += stride_;
  }

 private:
  const float* row_;
  size_t stride_, repeats_, left_;
  bool one_column_;
};

// Short rows waste lanes, so operands without gaps or broadcasting become one long row.
template <class... Inputs>
void join_rows(Matrix& y, Inputs&... inputs) {
  const auto plain = [&](const Matrix& m) {
    return !m || (m.rows == y.rows && m.cols == y.cols && m.stride == m.cols);
  };
  if (!(plain(y) && ... && plain(inputs))) return;
  const size_t size = y.rows * y.cols;
  for (Matrix* m : {&y, &inputs...}) {
    if (*m) *m = {m->data, 1, size, size};
  }
}

template <class F>
void map_with(Matrix y, Matrix a, Matrix b, Matrix c, float scale, float shift, const F& f) {
  if (!b && !c && scale == 1 && shift == 0 && a.rows == y.rows && a.cols == y.cols) {
    for (size_t r = 0; r < y.rows; ++r) {
      for_vectors(y.cols, [&, from = a[r], to = y[r]](size_t i, auto part) {
        part.store(to + i, f(load(from + i)));
      });
    }
    return;
  }
  Broadcast x(a, y), factor(b, y), addend(c, y);
  for (size_t r = 0; r < y.rows; ++r, x.next_row(), factor.next_row(), addend.next_row()) {
    for_vectors(y.cols, [&, to = y[r]](size_t i, auto part) {
      Floats value = x ? f(x[i]) * scale : Floats(scale);
      if (factor) value *= factor[i];
      if (addend) value += addend[i];
      part.store(to + i, value + shift);
    });
  }
}

Floats exponential(Floats x) { return two_to(min(x * log2_e, Floats(128.f))); }

Words mix(Words v) {
  v = (v ^ (v >> 16)) * Words(0x7feb352du);
  v = (v ^ (v >> 15)) * Words(0x846ca68bu);
  return v ^ (v >> 16);
}

// The upper half of each product.
Words high_product(Words a, std::uint32_t b) {
  const auto both = xsimd::bitwise_cast<std::uint64_t>(a);
  const std::uint64_t lower = 0xffffffff;
  return xsimd::bitwise_cast<std::uint32_t>(((both & lower) * b >> 32) |
                                            ((both >> 32) * b & ~lower));
}

// Half a turn of `shuffle`.
Words shifted(Words value, std::uint32_t limit, Words key) {
  value += high_product(mix(key), limit);
  return min(value, value - limit);  // which wraps around unless it has reached the limit
}

}  // namespace

void shuffle(Matrix index, Matrix order, Matrix first, Matrix rows) {
  std::uint32_t given[4];
  std::memcpy(given, order.data, sizeof given);
  const auto [key, count, across, start] = given;
  const std::uint32_t down = across ? (count + across - 1) / across : 0;
  for (size_t row = 0; row < index.rows; row += lanes) {
    const auto from = static_cast<std::uint32_t>(first.integer(0) + index.first_row + row);
    Words places = lane_numbers<std::uint32_t>() + from;
    const auto inside = places < Words(count);
    std::uint32_t found[lanes];
    if (across) {
      Words low = lane_numbers<std::uint32_t>() + from % across, high(from / across);
      for (auto over = low >= Words(across); any(over); over = low >= Words(across)) {
        low = select(over, low - across, low);
        high = select(over, high + 1u, high);
      }
      for (auto again = inside; any(again); again = again & (places >= Words(count))) {
        for (std::uint32_t turn = 0; turn < 6; turn += 2) {
          high = shifted(high, down, low + (key + 0x9e3779b9u * turn));
          low = shifted(low, across, high + (key + 0x9e3779b9u * (turn + 1)));
        }
        places = select(again, high * across + low, places);
      }
    }
    select(inside, places, Words(~0u)).store_unaligned(found);
    for (size_t i = 0; i < std::min(lanes, index.rows - row); ++i) {
      if (rows && found[i] != ~0u) found[i] = rows.integer(size_t{start} + found[i]);
      std::memcpy(index[row + i], found + i, sizeof *found);
    }
  }
}

void gather(Matrix y, Matrix table, Matrix index) {
  for (size_t r = 0; r < y.rows; ++r) {
    if (const size_t row = index.integer(r); row >= table.rows) {
      fill(y[r], 0, y.cols);
    } else if (y.cols < lanes) {  // a table has no slack
      copy_few(y[r], table[row], y.cols);
    } else {
      const size_t last = y.cols - lanes;  // the last vector overlaps the one before
      for (size_t c = 0; c < last; c += lanes) store(y[r] + c, load(table[row] + c));
      store(y[r] + last, load(table[row] + last));
    }
  }
}

void map(Matrix y, Matrix a, Matrix b, Matrix c, Function function, bool slope, float scale,
         float shift) {
  join_rows(y, a, b, c);
  if (!a && !b && !c) {
    for (size_t r = 0; r < y.rows; ++r) fill(y[r], scale + shift, y.cols);
    return;
  }
  const auto with = [&](auto f) { map_with(y, a, b, c, scale, shift, f); };
  const auto either = [&](auto f, auto its_slope) { slope ? with(its_slope) : with(f); };
  const auto same = [](Floats x) { return x; };
  const float leak = function == Function::lrelu ? lrelu_leak : 0;
  switch (function) {
    case Function::linear:
      return map_with(y, slope ? Matrix{} : a, b, c, scale, shift, same);
    case Function::tanh:
      return either([](Floats x) { return fast_tanh(x); },
                    [](Floats v) { return (1.f - v) * (1.f + v); });
    case Function::sigmoid:
      return either([](Floats x) { return fast_sigmoid(x); },
                    [](Floats v) { return v * (1.f - v); });
    case Function::lrelu:
    case Function::relu:
      return either([=](Floats x) { return max(x, x * leak); },
                    [=](Floats v) { return rectifier_slope(v, leak); });
    case Function::exp:
      return either([](Floats x) { return exponential(x); }, same);
    case Function::log:
      return either([](Floats x) { return xsimd::log(x); },
                    [](Floats v) { return exponential(-v); });
    case Function::sqrt:
      return either([](Floats x) { return sqrt(x); }, [](Floats v) { return 0.5f / v; });
    case Function::reciprocal:
      return either([](Floats x) { return 1.f / x; }, [](Floats v) { return -(v * v); });
  }
}

void reduce(Matrix y, Matrix a, Matrix b, float scale, bool add) {
  const size_t rows = a.rows / y.rows;
  const auto term = [=](size_t r, size_t c) {
    return b ? load(a[r] + c) * load(b[r] + c) : load(a[r] + c);
  };
  for (size_t out = 0; out < y.rows; ++out) {
    Floats total(0.f);
    float* to = y[out];
    for_vectors(a.cols, [&](size_t c, auto part) {
      Floats sum(0.f);
      for (size_t r = out * rows; r < (out + 1) * rows; ++r) sum += term(r, c);
      if (y.cols == a.cols) {
        part.store(to + c, add ? load(to + c) + sum * scale : sum * scale);
      } else {
        total += part.keep(sum);
      }
    });
    if (y.cols != a.cols) *to = (add ? *to : 0) + scale * reduce_add(total);
  }
}

void random(Matrix y, Matrix seed, size_t stream, bool normal, float rate) {
  const Words key =
      mix(Words(static_cast<std::uint32_t>(seed.integer(0) + 0x9e3779b9u * (stream + 1))));
  const auto uniform = [=](Words j) {
    return xsimd::to_float(xsimd::bitwise_cast<std::int32_t>(mix(mix(j) ^ key) >> 8)) * 0x1p-24f;
  };
  const size_t first = y.first_row * y.cols;
  join_rows(y);
  for (size_t r = 0; r < y.rows; ++r) {
    for_vectors(y.cols, [&](size_t c, auto part) {
      const Words i =
          lane_numbers<std::uint32_t>() + static_cast<std::uint32_t>(first + r * y.cols + c);
      if (normal) {
        const Floats radius = sqrt(-2.f * xsimd::log(1.f - uniform(i + i)));
        const Floats angle = 2 * std::numbers::pi_v<float> * uniform(i + i + 1u);
        part.store(y[r] + c, radius * xsimd::cos(angle));
      } else {
        part.store(y[r] + c,
                   select(uniform(i) < Floats(rate), Floats(0.f), Floats(1 / (1 - rate))));
      }
    });
  }
}

}  // namespace NT_ISA

}  // namespace nt::ops
