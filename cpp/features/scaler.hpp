// Picks the values of a row that a network sees, and brings them to a common scale.
#pragma once

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "features/table.hpp"
#include "runtime/errors.hpp"

namespace nt::features {

// (row[column] - mean) * factor, cut off at +-limit, in the precision of the row.
class Scaler {
 public:
  Scaler(std::size_t inputs, std::vector<std::size_t> columns, std::vector<double> mean,
         std::vector<double> factor, float limit)
      : inputs_(inputs),
        columns_(std::move(columns)),
        mean_(std::move(mean)),
        factor_(std::move(factor)),
        limit_(limit) {
    require(inputs > 0 && mean_.size() == size() && factor_.size() == size() &&
                std::ranges::all_of(columns_, [&](std::size_t column) { return column < inputs; }),
            "The scaling does not fit the inputs.");
    while (in_place_ < size() && columns_[in_place_] == in_place_) ++in_place_;
  }

  std::size_t inputs() const { return inputs_; }
  std::size_t size() const { return columns_.size(); }

  template <class T>
  float value(const T* row, std::size_t i) const {
    return scale(row[columns_[i]], i);
  }

  void apply(const float* row, float* __restrict scaled) const {
    for (std::size_t i = 0; i < in_place_; ++i) scaled[i] = scale(row[i], i);  // on vectors
    for (std::size_t i = in_place_; i < size(); ++i) scaled[i] = value(row, i);
  }

 private:
  template <class T>
  float scale(T given, std::size_t i) const {
    const T scaled = (given - static_cast<T>(mean_[i])) * static_cast<T>(factor_[i]);
    const float limit = limit_;
    return std::min(limit, std::max(-limit, static_cast<float>(scaled)));
  }

  std::size_t inputs_;
  std::vector<std::size_t> columns_;
  std::vector<double> mean_, factor_;
  float limit_;
  std::size_t in_place_ = 0;  // the number of leading columns that keep their place in the row
};

// Each column's mean and standard deviation, past the warm-up.
template <class T>
std::pair<std::vector<double>, std::vector<double>> moments(const Table<T>& table) {
  require(table.warmup < table.size(), "There are no rows to scale by.");
  // Measured from the first row, so that a constant column gives exactly 0.
  const T* const origin = table[table.warmup];
  std::vector<double> mean(table.width), deviation(table.width);
  for (std::size_t bar = table.warmup; bar < table.size(); ++bar) {
    for (std::size_t i = 0; i < table.width; ++i) {
      const double offset = static_cast<double>(table[bar][i]) - origin[i];
      mean[i] += offset;
      deviation[i] += offset * offset;
    }
  }
  const auto count = static_cast<double>(table.size() - table.warmup);
  for (std::size_t i = 0; i < table.width; ++i) {
    const double offset = mean[i] / count;
    mean[i] = origin[i] + offset;
    deviation[i] = std::sqrt(std::max(0.0, deviation[i] / count - offset * offset));
  }
  return {mean, deviation};
}

}  // namespace nt::features
