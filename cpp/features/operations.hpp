// The steps that features are made of. Each is causal: a bar's value follows from that bar's inputs
// and from a state that earlier bars have left.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "runtime/archive.hpp"

namespace nt::features {

using Column = const double*;  // a value for each bar, NaN during warm-up

// Arithmetic is cut off here, which keeps every value finite and its square within a float.
constexpr double largest_value = 1e18;

class Operation {
 public:
  virtual ~Operation() = default;

  virtual std::unique_ptr<Operation> copy() const = 0;  // with a state of its own
  virtual std::size_t inputs() const = 0;
  // A bar in which an input is NaN gives NaN, and leaves the state as it is. The inputs and
  // the outputs have room for a multiple of 8 bars, so that a loop can end on a whole vector.
  virtual void run(const Column* inputs, double* outputs, std::size_t bars) = 0;
  virtual void state(Archive& archive) = 0;
};

// The name and the parameters may come from a damaged file.
std::unique_ptr<Operation> make_operation(const std::string& name,
                                          std::span<const double> parameters);

}  // namespace nt::features
