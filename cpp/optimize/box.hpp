#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace nt::optimize {

// The space to search. Coordinate j takes the values lower + step * k that do not pass upper, or
// any value between the two if its step is 0.
struct Box {
  Box(std::span<const double> lowers, std::span<const double> uppers,
      std::span<const double> steps);

  std::size_t size() const { return lower.size(); }
  double width(std::size_t j) const { return upper[j] - lower[j]; }

  // The allowed value nearest to `value`.
  double snap(std::size_t j, double value) const {
    value = std::min(top[j], std::max(lower[j], value));
    if (step[j] == 0) return value;
    const auto steps = static_cast<std::int64_t>((value - lower[j]) * per_step[j] + 0.5);
    return std::min(top[j], lower[j] + step[j] * static_cast<double>(steps));
  }

  std::vector<double> lower, upper, step;
  std::vector<double> top;       // the highest allowed value
  std::vector<double> per_step;  // 1 / step, or 0
};

}  // namespace nt::optimize
