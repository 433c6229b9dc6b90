// Which keys a query sees, and the position bias that goes with each.
#pragma once

#include <algorithm>

#include "ops/tiles.hpp"

namespace nt::ops {
inline namespace NT_ISA {

constexpr float unseen = -1e30f;  // a logit whose weight is exactly 0

struct Range {
  size_t begin, end;
  size_t size() const { return end - begin; }
  Range part(size_t first, size_t most) const { return {first, std::min(first + most, end)}; }
};

// Which keys the queries can see.
struct Band {
  size_t tokens, group, window;
  bool causal;

  Range all() const { return {0, tokens}; }

  // The panel of queries that starts at `first`. If half a panel would be left over, it comes
  // first, because the first queries see the fewest keys.
  Range queries(size_t first) const {
    const bool half = first == 0 && causal && (tokens - 1) % panel < lanes;
    return all().part(first, half ? lanes : panel);
  }

  Range keys(Range queries) const {
    const size_t oldest = queries.begin / group, newest = (queries.end - 1) / group;
    return {oldest < window ? 0 : (oldest + 1 - window) * group,
            causal ? queries.end : std::min(tokens, (newest + window) * group)};
  }

  size_t reach() const { return std::min(tokens, window * group); }
};

// Bias and band as rows in which neighbouring queries are neighbours, for unaligned loads.
// Key k has row k % rows. If `lanes` divides `rows`, the stride keeps all its vectors aligned.
struct Diagonals {
  Band band;
  size_t rows;  // a multiple of the group
  float* data = nullptr;
  size_t centre = whole_vectors(band.reach()) + panel, stride = 2 * centre + 1;

  // One more row serves the masked keys, which only their own query sees.
  size_t size() const { return (rows + 1) * stride; }

  // For each key: where the value of query 0 would lie, from `data` on.
  void locate(std::ptrdiff_t* places, Matrix mask = {}) const {
    for (size_t key = 0, row = 0; key < band.tokens; ++key, row = row + 1 < rows ? row + 1 : 0) {
      const bool masked = mask && *mask[key] == 0;
      places[key] = static_cast<std::ptrdiff_t>((masked ? rows : row) * stride + centre - key);
    }
  }

  // Calls visit(value, its column of the bias) for each pair of a query and a key that it sees.
  template <class Visit>
  void for_seen(size_t row, const Visit& visit) const {
    const auto group = static_cast<std::ptrdiff_t>(band.group);
    const auto steps = static_cast<std::ptrdiff_t>(band.reach()) / group;
    const auto place = static_cast<std::ptrdiff_t>(row) % group;
    const size_t zero = band.causal ? 0 : band.window - 1;
    float* origin = data + row * stride + centre - place;
    for (std::ptrdiff_t j = 0; j < group; ++j) {
      const std::ptrdiff_t nearest = !band.causal ? 1 - steps : j < place ? 1 : 0;
      for (std::ptrdiff_t distance = nearest; distance < steps; ++distance) {
        visit(origin[distance * group + j], zero + distance);
      }
    }
  }

  void set_bias(const float* bias) const {
    fill(data, unseen, size());
    for (size_t row = 0; row < rows; ++row) {
      for_seen(row, [=](float& value, size_t column) { value = bias ? bias[column] * log2_e : 0; });
    }
    data[rows * stride + centre] = data[centre];
  }

  void add_to(float* dbias) const {
    for (size_t row = 0; row < band.group; ++row) {
      for (size_t i = 0; i < 2 * centre; i += lanes) {
        Floats sum(0.f);
        for (size_t same = row; same < rows; same += band.group) {
          sum += load(data + same * stride + i);
        }
        store(data + row * stride + i, sum);
      }
      for_seen(row, [=](float value, size_t column) { dbias[column] += value; });
    }
  }
};

}  // namespace NT_ISA
}  // namespace nt::ops
