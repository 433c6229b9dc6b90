// Trading by target volumes: signed lots that say what to hold, rather than what to order.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "market/account.hpp"

namespace nt {

// Sends the orders that bring an account to a target: closes first, and the oldest position first.
class Follower {
 public:
  // For signals. A target that repeats sends no order, so a position that was stopped or rejected
  // stays closed until the target changes.
  void follow(Account& account, double lots, const Stops& stops);
  // For agents that watch their account. Every target counts, and the held positions get the stops
  // of a new one, except that a stop loss never loosens.
  void renew(Account& account, double lots, const Stops& stops);

 private:
  bool take(double lots, const Terms& terms);  // tells whether the target is a new one
  void close_other_side(Account& account) const;
  void resize(Account& account, const Stops& stops) const;

  int side_ = 0;
  std::int64_t steps_ = 0;
};

// A (rows, columns) array with strides in elements. A stride of 0 repeats a value along its axis.
struct Grid {
  const double* data;
  std::ptrdiff_t row_stride, column_stride;

  const double& at(std::size_t row, std::size_t column) const {
    return data[static_cast<std::ptrdiff_t>(row) * row_stride +
                static_cast<std::ptrdiff_t>(column) * column_stride];
  }
};

struct StopGrids {
  Grid loss, profit, trailing;

  Stops at(std::size_t row, std::size_t column) const {
    return {loss.at(row, column), profit.at(row, column), trailing.at(row, column)};
  }
};

struct TargetChange {
  std::size_t row;
  double lots;
};
using TargetChanges = std::vector<TargetChange>;

// For each column, its first row and the rows that differ from the one before. Refuses a value that
// is not finite, naming it as row `row_offset` + its own.
std::vector<TargetChanges> find_changes(const Grid& lots, std::size_t rows, std::size_t columns,
                                        std::size_t row_offset);

// Trades `rows` bars from the account's present one, whose target is row 0.
void follow_changes(Account& account, Follower& follower, std::span<const TargetChange> changes,
                    std::size_t rows, const StopGrids& stops, std::size_t column);

}  // namespace nt
