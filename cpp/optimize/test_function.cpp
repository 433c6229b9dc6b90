// Hilly, Forest and Megacity are the test stand of A. Dik's articles, in its version of 2025.
#include "optimize/test_function.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "runtime/aligned.hpp"
#include "runtime/errors.hpp"
#include "runtime/interrupt.hpp"
#include "runtime/thread_pool.hpp"

namespace nt::optimize {
namespace {

using std::numbers::pi;
using Point = std::span<const double>;
using Bounds = TestFunction::Bounds;

double bump(double x, double y, double centre_x, double centre_y, double size) {
  const double exponent =
      ((x - centre_x) * (x - centre_x) + (y - centre_y) * (y - centre_y)) / size;
  return exponent < 45 ? std::exp(-exponent) : 0;  // further out it is lost in any sum here
}

double ridges(double x, double y) {
  return std::sin(std::sqrt(std::abs(x - 1.13) + std::abs(y - 2))) +
         std::cos(std::sqrt(std::abs(std::sin(x))) + std::sqrt(std::abs(std::sin(y - 2))));
}

double fourth_power(double value) { return (value * value) * (value * value); }

double scaled(double value, double lowest, double highest) {
  return std::clamp((value - lowest) / (highest - lowest), 0.0, 1.0);
}

double hilly(double x, double y) {
  const double height = 20 + x * x + y * y - 10 * std::cos(2 * pi * x) - 10 * std::cos(2 * pi * y) -
                        30 * bump(x, y, 1, 0, 0.1) + 200 * bump(x, y, -0.47 * pi, 0.2 * pi, 0.1) +
                        100 * bump(x, y, 0.5, -0.5, 0.01) - 60 * bump(x, y, 1.33, 2, 0.02) -
                        40 * bump(x, y, -1.3, -0.2, 0.5) + 60 * bump(x, y, 1.5, -1.5, 0.1);
  return scaled(height, -39.701816104859866, 229.91931214214105);
}

double forest(double x, double y) {
  const double trees =
      ridges(x, y) + 1.01 * bump(x, y, -42, -43.5, 0.9) + bump(x, y, -40.2, -46, 0.3);
  const double height = fourth_power(trees) - 0.3 * bump(x, y, -42.3, -46, 0.02);
  return scaled(height, -0.26489289358875895, 1.8779867959790217);
}

double megacity(double x, double y) {
  const double pit = std::floor(2 * bump(x, y, -9.5, -7.5, 0.4));
  return scaled(std::floor(fourth_power(ridges(x, y))) - pit, -1, 12);
}

template <double (*surface)(double, double)>
double mean_over_pairs(Point point, const Bounds& bounds) {
  double sum = 0;
  for (std::size_t j = 0; j < point.size(); j += 2) {
    const double x = point[j], y = point[j + 1];
    if (x < bounds.lower[0] || x > bounds.upper[0] || y < bounds.lower[1] || y > bounds.upper[1]) {
      return 0;
    }
    sum += surface(x, y);
  }
  return sum / double(point.size() / 2);
}

double rosenbrock(Point point, const Bounds&) {
  double sum = 0;
  for (std::size_t j = 0; j + 1 < point.size(); ++j) {
    const double valley = point[j] * point[j] - point[j + 1], slope = point[j] - 1;
    sum += 100 * valley * valley + slope * slope;
  }
  return -sum;
}

constexpr struct {
  const char* name;
  double (*value)(Point, const Bounds&);
  Bounds bounds;
  bool paired;
} functions[] = {
    {"hilly", mean_over_pairs<hilly>, {{-3, -3}, {3, 3}}, true},
    {"forest", mean_over_pairs<forest>, {{-43.5, -47.35}, {-39, -40}}, true},
    {"megacity", mean_over_pairs<megacity>, {{-10, -10.5}, {-2, 10}}, true},
    {"rosenbrock", rosenbrock, {{-5, -5}, {10, 10}}, false},
};

}  // namespace

std::vector<std::string> TestFunction::names() {
  std::vector<std::string> names;
  for (const auto& function : functions) names.emplace_back(function.name);
  return names;
}

TestFunction::TestFunction(const std::string& name, std::size_t dimensions)
    : dimensions_(dimensions) {
  const std::vector<std::string> known = names();
  index_ = std::ranges::find(known, name) - known.begin();
  require(index_ < known.size() && dimensions > 0, "There is no such test function.");
  if (functions[index_].paired && dimensions % 2 != 0) {
    throw InputError(name + " takes pairs of coordinates. Give an even number of dimensions.");
  }
}

const Bounds& TestFunction::bounds() const { return functions[index_].bounds; }

void TestFunction::evaluate(std::span<const double> candidates, std::span<double> values) const {
  const std::size_t rows = divide_up(8192, dimensions_);  // less is not worth a thread
  parallel_for(divide_up(values.size(), rows), [&](std::size_t task) {
    check_interrupt();
    for (std::size_t i = task * rows; i < std::min((task + 1) * rows, values.size()); ++i) {
      values[i] =
          functions[index_].value(candidates.subspan(i * dimensions_, dimensions_), bounds());
    }
  });
}

}  // namespace nt::optimize
