#include "market/quotes.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "runtime/errors.hpp"

namespace nt {
namespace {

constexpr std::int64_t day = 86'400;

std::vector<double> whole_points(std::span<const double> prices, double points_per_price) {
  std::vector<double> points(prices.size());
  for (std::size_t i = 0; i < prices.size(); ++i) {
    points[i] = round_cents(prices[i] * points_per_price);
  }
  return points;
}

std::int64_t date_of(std::int64_t time) { return time / day - (time % day < 0); }

}  // namespace

Quotes::Quotes(const BarColumns& bars, const Terms& terms, std::shared_ptr<const Quotes> finer)
    : terms_(terms),
      timeframe_(bars.timeframe),
      time_(bars.time.begin(), bars.time.end()),
      open_(whole_points(bars.open, terms.points_per_price)),
      high_(whole_points(bars.high, terms.points_per_price)),
      low_(whole_points(bars.low, terms.points_per_price)),
      close_(whole_points(bars.close, terms.points_per_price)),
      spread_(whole_points(bars.spread, 1)),
      rate_(bars.rate.begin(), bars.rate.end()),
      finer_(std::move(finer)) {
  const std::size_t count = size();
  if (spread_.empty()) spread_.resize(count);
  require(time_.size() == count && high_.size() == count && low_.size() == count &&
              close_.size() == count && spread_.size() == count &&
              (rate_.empty() || rate_.size() == count),
          "The columns of the bars differ in length.");

  double lowest = std::numeric_limits<double>::infinity(), highest = 0;
  for (std::size_t bar = 0; bar < count; ++bar) {
    spread_[bar] = std::max(spread_[bar], terms.spread_floor);
    lowest = std::min(lowest, low_[bar]);
    highest = std::max(highest, high_[bar]);
  }
  require(lowest > terms.slippage,
          "A price is no more than zero points, or than the slippage. Check the prices, the "
          "symbol's digits and the slippage, which is in points.");
  require(highest < 1e14, "A price has more than 14 digits. Give the symbol fewer digits.");
  if (terms.spread_fraction > 0) {
    for (std::size_t bar = 0; bar < count; ++bar) {
      const double least = std::ceil(open_[bar] * terms.spread_fraction * (1 - 0x1p-48));
      spread_[bar] = std::max(spread_[bar], least);
    }
  }

  minus_ask_high_.resize(count);
  minus_ask_low_.resize(count);
  for (std::size_t bar = 0; bar < count; ++bar) {
    minus_ask_high_[bar] = -(high_[bar] + spread_[bar]);
    minus_ask_low_[bar] = -(low_[bar] + spread_[bar]);
  }

  step_cents_ = terms.lot_step * terms.contract * 100;
  if (terms.account_in_base) {
    most_cents_per_point_ = step_cents_ / lowest;
  } else {
    step_cents_ /= terms.points_per_price * terms.price_scale;
    most_cents_per_point_ = step_cents_ * (rate_.empty() ? 1 : *std::ranges::max_element(rate_));
  }
  const double per_night = terms.swap_unit == SwapUnit::percent ? 100 * 365 : 1;
  long_swap_ = terms.long_swap / per_night;
  short_swap_ = terms.short_swap / per_night;

  count_nights();
  if (finer_) match_finer();
}

void Quotes::count_nights() {
  nights_.resize(size());
  if (size() == 0 || (long_swap_ == 0 && short_swap_ == 0)) return;
  const int triple = terms_.triple_swap_day;
  std::int64_t date = date_of(time_[0]);
  for (std::size_t bar = 1; bar < size(); ++bar) {
    if (time_[bar] < (date + 1) * day) continue;
    const std::int64_t next = date_of(time_[bar]);
    const std::int64_t weekday = ((date + 3) % 7 + 7) % 7;  // 1970 began on a Thursday
    std::int64_t nights = 1;
    if (timeframe_ > day) {
      nights = std::min<std::int64_t>(next - date, 65'535);  // such a bar holds every weekday
    } else if (triple >= 0) {
      nights = weekday == triple ? 3 : weekday < 5;
    }
    nights_[bar] = static_cast<std::uint16_t>(nights);
    date = next;
  }
}

void Quotes::match_finer() {
  finer_ranges_.resize(size());
  std::size_t next = 0;
  for (std::size_t bar = 0; bar < size(); ++bar) {
    std::int64_t end = time_[bar] + timeframe_;
    if (bar + 1 < size()) end = timeframe_ > day ? time_[bar + 1] : std::min(end, time_[bar + 1]);
    while (next < finer_->size() && finer_->time(next) < time_[bar]) ++next;
    const std::size_t first = next;
    bool reach_high = false, reach_low = false;
    for (; next < finer_->size() && finer_->time(next) < end; ++next) {
      reach_high |= finer_->high(next) >= high_[bar];
      reach_low |= finer_->low(next) <= low_[bar];
    }
    // Finer bars with a hole in them could let a position slip past its stop.
    if (reach_high && reach_low) finer_ranges_[bar] = {first, next};
  }
}

}  // namespace nt
