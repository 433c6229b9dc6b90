#include "optimize/setup.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "runtime/errors.hpp"

namespace nt::optimize {
namespace {

std::string text(double value) {
  char digits[32];
  std::snprintf(digits, sizeof digits, "%.15g", value);
  return digits;
}

}  // namespace

double Setup::number(const std::string& name, double usual, double least, double most) {
  taken.push_back(name);
  const auto given = parameters.find(name);
  const double value = given == parameters.end() ? usual : given->second;
  if (value >= least && value <= most) return value;
  throw InputError(
      name + " must be " +
      (std::isinf(most) ? "at least " + text(least) : "from " + text(least) + " to " + text(most)) +
      " for " + method + ", not " + text(value) + ".");
}

std::size_t Setup::count(const std::string& name, std::size_t usual, std::size_t least,
                         std::size_t most) {
  const double value = number(name, double(usual), double(least), double(most));
  if (value == std::floor(value)) return static_cast<std::size_t>(value);
  throw InputError(name + " must be a whole number, not " + text(value) + ".");
}

std::size_t Setup::points(const std::string& name, std::size_t usual, std::size_t least) {
  const std::size_t most = max_bytes / sizeof(double) / box.size();
  const double value = number(name, double(usual), double(least), INFINITY);
  if (value > double(most)) {
    throw InputError(name + " of " + text(value) + " x " + std::to_string(box.size()) +
                     " coordinates needs more than the limit of " +
                     text(double(max_bytes) / (1 << 30)) + " GiB. Use a smaller " + name +
                     " or fewer coordinates.");
  }
  return count(name, usual, least, most);
}

void Setup::check_all_taken() const {
  for (const auto& [name, value] : parameters) {
    if (std::ranges::find(taken, name) != taken.end()) continue;
    std::string known;
    for (std::size_t i = 0; i < taken.size(); ++i) {
      if (i == 0 || taken[i] != taken[i - 1]) known += (i ? ", " : "") + taken[i];
    }
    throw InputError(method + " has no parameter '" + name + "'. It takes: " + known + ".");
  }
}

}  // namespace nt::optimize
