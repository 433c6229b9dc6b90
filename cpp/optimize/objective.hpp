#pragma once

#include <cstddef>
#include <span>

namespace nt {

// A function to maximize that runs without Python.
class Objective {
 public:
  virtual ~Objective() = default;

  virtual std::size_t dimensions() const = 0;

  // candidates: (n, dimensions), all finite; values: (n). Several threads may call it at once.
  virtual void evaluate(std::span<const double> candidates, std::span<double> values) const = 0;
};

}  // namespace nt
