#pragma once

#include <array>
#include <string>
#include <vector>

#include "optimize/objective.hpp"

namespace nt::optimize {

// A function with a known maximum, to try methods on.
class TestFunction final : public Objective {
 public:
  static std::vector<std::string> names();

  TestFunction(const std::string& name, std::size_t dimensions);

  std::size_t dimensions() const override { return dimensions_; }
  void evaluate(std::span<const double> candidates, std::span<double> values) const override;

  // Of the even coordinates, then of the odd ones.
  struct Bounds {
    std::array<double, 2> lower, upper;
  };
  const Bounds& bounds() const;

 private:
  std::size_t index_, dimensions_;
};

}  // namespace nt::optimize
