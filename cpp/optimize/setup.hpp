#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "optimize/box.hpp"

namespace nt::optimize {

// What the user asked for. A method takes its parameters from here, each with its default and
// range.
struct Setup {
  std::string method;
  Box box;
  std::vector<double> start;  // (dimensions), or empty
  std::uint64_t seed;
  std::size_t max_bytes;  // of the points in one population or pool
  std::map<std::string, double> parameters;
  std::vector<std::string> taken{};

  double number(const std::string& name, double usual, double least, double most);
  double probability(const std::string& name, double usual) { return number(name, usual, 0, 1); }
  double sigma(double usual) { return number("sigma", usual, 1e-3, 1e3); }
  std::size_t count(const std::string& name, std::size_t usual, std::size_t least,
                    std::size_t most);
  // A count of points to keep in memory.
  std::size_t points(const std::string& name, std::size_t usual, std::size_t least = 1);

  // Throws if the user gave a parameter that the method did not take.
  void check_all_taken() const;
};

}  // namespace nt::optimize
