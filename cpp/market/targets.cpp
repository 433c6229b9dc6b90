#include "market/targets.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <cstdlib>
#include <string>
#include <utility>

#include "runtime/errors.hpp"
#include "runtime/interrupt.hpp"
#include "runtime/thread_pool.hpp"

namespace nt {
namespace {

constexpr std::size_t rows_between_interrupts = 1 << 16;
constexpr std::size_t values_per_task = 5 << 20;  // few enough for Ctrl-C to be heard in between

// Calls found(i) for each i < count where two runs of numbers differ. The comparison has no branch,
// because no processor can predict where a signal changes.
template <class Found>
void for_each_difference(const double* before, const double* after, std::ptrdiff_t stride,
                         std::size_t count, const Found& found) {
  std::array<std::uint32_t, 512> places;
  for (std::size_t first = 0; first < count; first += places.size()) {
    const std::size_t last = std::min(count, first + places.size());
    std::size_t differing = 0;
    for (std::size_t i = first; i < last; ++i) {
      const std::ptrdiff_t offset = static_cast<std::ptrdiff_t>(i) * stride;
      places[differing] = static_cast<std::uint32_t>(i);
      differing += before[offset] != after[offset];
    }
    for (std::size_t k = 0; k < differing; ++k) found(places[k]);
  }
}

}  // namespace

void Follower::follow(Account& account, double lots, const Stops& stops) {
  if (!take(lots, account.quotes().terms())) return;
  close_other_side(account);
  resize(account, stops);
}

void Follower::renew(Account& account, double lots, const Stops& stops) {
  take(lots, account.quotes().terms());
  close_other_side(account);
  const auto [stop_loss, take_profit] = account.levels(side_, stops);
  for (std::size_t index = 0; index < account.positions().size(); ++index) {
    const Position& held = account.positions()[index];
    const double tighter =
        side_ > 0 ? std::max(stop_loss, held.stop_loss) : std::min(stop_loss, held.stop_loss);
    if (tighter != held.stop_loss || take_profit != held.take_profit) {
      account.modify(index, tighter, take_profit);
    }
  }
  resize(account, stops);
}

bool Follower::take(double lots, const Terms& terms) {
  const std::pair before(side_, steps_);
  side_ = (lots > 0) - (lots < 0);
  steps_ = whole_steps(lots, terms.lot_step);
  return before != std::pair(side_, steps_);
}

void Follower::close_other_side(Account& account) const {
  account.open_bar();
  for (std::size_t index = 0; index < account.positions().size();) {
    const Position& held = account.positions()[index];
    if (held.side == side_) {
      ++index;
    } else {
      account.close(index, held.steps);
    }
  }
}

void Follower::resize(Account& account, const Stops& stops) const {
  if (side_ == 0) return;
  const std::int64_t held = account.steps(side_);
  if (held > steps_) account.reduce(side_, held - steps_);
  // A target of less than one step is sent too, to be counted as too small.
  if (held < steps_ || steps_ == 0) {
    account.open(side_, std::max<std::int64_t>(steps_ - held, 0), stops);
  }
}

std::vector<TargetChanges> find_changes(const Grid& lots, std::size_t rows, std::size_t columns,
                                        std::size_t row_offset) {
  std::vector<TargetChanges> changes(columns);
  if (rows == 0) return changes;
  std::atomic<bool> all_finite = true;
  const auto note = [&](std::size_t row, std::size_t column) {
    const double value = lots.at(row, column);
    if (!std::isfinite(value)) all_finite = false;
    changes[column].push_back({row, value});
  };
  // Read the numbers in the order in which they lie in memory.
  const bool by_row = columns > 1 && std::abs(lots.column_stride) < std::abs(lots.row_stride);
  const std::size_t share = (columns + thread_count() - 1) / thread_count();
  const std::size_t width = by_row ? std::clamp<std::size_t>(values_per_task / rows, 1, share) : 1;
  parallel_for((columns + width - 1) / width, [&](std::size_t task) {
    check_interrupt();
    const std::size_t first = task * width, count = std::min(width, columns - first);
    for (std::size_t column = first; column < first + count; ++column) note(0, column);
    if (by_row) {
      for (std::size_t row = 1; row < rows; ++row) {
        for_each_difference(&lots.at(row - 1, first), &lots.at(row, first), lots.column_stride,
                            count, [&](std::size_t i) { note(row, first + i); });
      }
    } else if (rows > 1) {
      for_each_difference(&lots.at(0, first), &lots.at(1, first), lots.row_stride, rows - 1,
                          [&](std::size_t i) { note(i + 1, first); });
    }
  });

  for (std::size_t column = 0; column < columns && !all_finite; ++column) {
    for (const auto [row, value] : changes[column]) {
      if (std::isfinite(value)) continue;
      throw InputError("The target lots must be finite, but row " +
                       std::to_string(row + row_offset) +
                       (columns > 1 ? " of column " + std::to_string(column) : "") + " is " +
                       (std::isnan(value) ? "NaN" : "infinite") +
                       ". Write 0 for no position; np.nan_to_num does so for a warm-up.");
    }
  }
  return changes;
}

void follow_changes(Account& account, Follower& follower, std::span<const TargetChange> changes,
                    std::size_t rows, const StopGrids& stops, std::size_t column) {
  const std::size_t first_bar = account.bar();
  auto change = changes.begin();
  for (std::size_t done = 0; done < rows;) {
    if (done > 0) check_interrupt();
    done = std::min(rows, done + rows_between_interrupts);
    for (; change != changes.end() && change->row < done; ++change) {
      account.advance(first_bar + change->row);
      follower.follow(account, change->lots, stops.at(change->row, column));
    }
    account.advance(first_bar + done);
  }
}

}  // namespace nt
