#include "broker/quotes.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "runtime/aligned.hpp"
#include "runtime/errors.hpp"
#include "runtime/thread_pool.hpp"

namespace nt {
namespace {

constexpr std::int64_t minute = 60, day = 86'400, week = 7 * day;
// As measured on ticks, the spread is widest for 45 minutes, three quarters as wide up to the
// first quote of the next hour, and widest of all when the week opens.
constexpr std::int64_t widest_for = 45 * minute, wide_for = 61 * minute;
constexpr double later_share = 0.75, week_open_factor = 2.5;
constexpr std::size_t bars_per_task = 1 << 15, ticks_per_task = 1 << 20;

std::int64_t date_of(std::int64_t time) { return time / day - (time % day < 0); }

// Monday is 0, and 1970 began on a Thursday.
std::int64_t weekday_of(std::int64_t date) { return ((date + 3) % 7 + 7) % 7; }

double whole_points_above(double points) { return std::ceil(points * (1 - 0x1p-48)); }

void widen(float& spread, double points) { spread = std::max(spread, static_cast<float>(points)); }

}  // namespace

std::int64_t Rollovers::offset_at(std::int64_t time) const {
  if (offsets.empty()) return 0;
  const auto last = static_cast<std::int64_t>(offsets.size()) - 1;
  return offsets[std::clamp<std::int64_t>((time - first_sunday) / week, 0, last)];
}

Quotes::Quotes(const BarColumns& bars, const Terms& terms, std::shared_ptr<const Quotes> finer)
    : terms_(terms),
      timeframe_(bars.timeframe),
      has_spreads_(!bars.spread.empty() || !bars.quoted_spreads[0].empty()),
      steps_per_lot_(1 / terms.lot_step),
      margin_share_(terms.lot_margin > 0 ? 1 : 1 / terms.leverage),
      margin_points_(terms.lot_margin / terms.contract * terms.points_per_price *
                     terms.price_scale),
      finer_(std::move(finer)) {
  const std::size_t count = bars.time.size();
  const auto fits = [&](std::span<const double> column) { return column.size() == count; };
  const bool quoted = !bars.quoted_spreads[0].empty();
  require(fits(bars.open) && fits(bars.high) && fits(bars.low) && fits(bars.close) &&
              (!quoted || std::ranges::all_of(bars.quoted_spreads, fits)) &&
              (bars.spread.empty() || fits(bars.spread)) && (bars.rate.empty() || fits(bars.rate)),
          "The columns of the bars differ in length.");
  const double per_night = terms.swap_unit == SwapUnit::percent ? 100 * 365 : 1;
  long_swap_ = terms.long_swap / per_night;
  short_swap_ = terms.short_swap / per_night;

  make_columns(count, !bars.rate.empty());
  std::ranges::copy(bars.rate, rate_.begin());
  std::vector<double> lows(divide_up(count, bars_per_task));
  parallel_for(lows.size(), [&](std::size_t task) {
    const std::size_t first = task * bars_per_task, stop = std::min(count, first + bars_per_task);
    lows[task] = price_bars(bars, first, stop);
    count_nights(bars, first, stop);
  });
  const double lowest = lows.empty() ? infinity : std::ranges::min(lows);
  require(lowest > terms.slippage,
          "A price is not above zero points, or not above the slippage. Check the prices and the "
          "symbol's digits. Note that the slippage is in points.");

  step_cents_ = terms.lot_step * terms.contract * 100;
  if (terms.account_in_base) {
    most_cents_per_point_ = step_cents_ / lowest;
  } else {
    step_cents_ /= terms.points_per_price * terms.price_scale;
    most_cents_per_point_ = step_cents_ * (rate_.empty() ? 1 : *std::ranges::max_element(rate_));
  }
  if (terms.rollover_floor > 0 || terms.rollover_fraction > 0) widen_at_rollovers(bars.rollovers);
  if (quoted) take_quoted_spreads(bars);
  if (finer_) match_finer(!quoted && (finer_->has_spreads_ || !has_spreads_));
}

Quotes::Quotes(const BarColumns& bars, const Terms& terms, Ticks ticks) : Quotes(bars, terms) {
  require(ticks.bid.size() == ticks.milliseconds.size() && ticks.ask.size() == ticks.bid.size(),
          "The columns of the ticks differ in length.");
  ticks_ = std::move(ticks);
  finer_ranges_.resize(size());
  const std::size_t tasks = std::min(size(), 1 + ticks_.bid.size() / ticks_per_task);
  parallel_for(tasks, [&](std::size_t task) {
    match_ticks(size() * task / tasks, size() * (task + 1) / tasks);
  });
}

void Quotes::make_columns(std::size_t count, bool with_rates) {
  constexpr std::size_t line = 64;
  const std::size_t row = (5 + with_rates) * sizeof(double) + sizeof(Spreads) + sizeof(nights_[0]);
  const std::size_t bytes = count * row + 16 * line, page = bytes < huge_page ? line : huge_page;
  // The symbols of a portfolio read the same row together, and must not meet in one cache set.
  static std::atomic<std::size_t> made;
  const std::size_t shift = page == line ? 0 : made++ % 64 * 17 * line;
  memory_.resize((divide_up(bytes + shift, page) + 1) * page);
  std::byte* next =
      memory_.data() + shift + (page - reinterpret_cast<std::uintptr_t>(memory_.data()) % page);
  const auto make = [&]<class Value>(std::span<Value>& column) {
    column = {reinterpret_cast<Value*>(next), count};
    next += (divide_up(column.size_bytes(), line) + 1) * line;
  };
  make(time_), make(open_), make(high_), make(low_), make(close_), make(spreads_), make(nights_);
  if (with_rates) make(rate_);
}

// Returns the lowest price.
double Quotes::price_bars(const BarColumns& bars, std::size_t first, std::size_t stop) {
  const double scale = terms_.points_per_price, floor = terms_.spread_floor;
  const double fraction = terms_.spread_fraction;
  double lowest = infinity, highest = 0;
  for (std::size_t bar = first; bar < stop; ++bar) {
    time_[bar] = bars.time[bar];
    const double open = open_[bar] = round_cents(bars.open[bar] * scale);
    const double close = close_[bar] = round_cents(bars.close[bar] * scale);
    // Some vendors' opens and closes lie a little outside the range, which stops must not miss.
    low_[bar] = std::min(round_cents(bars.low[bar] * scale), std::min(open, close));
    high_[bar] = std::max(round_cents(bars.high[bar] * scale), std::max(open, close));
    lowest = std::min(lowest, low_[bar]), highest = std::max(highest, high_[bar]);
    double spread = bars.spread.empty() ? floor : std::max(round_cents(bars.spread[bar]), floor);
    if (fraction > 0) spread = std::max(spread, whole_points_above(open * fraction));
    const auto points = static_cast<float>(spread);
    spreads_[bar] = {points, points, points, points};
  }
  require(highest < most_points, "A price has more than 14 digits. Give the symbol fewer digits.");
  return lowest;
}

void Quotes::count_nights(const BarColumns& bars, std::size_t first, std::size_t stop) {
  std::fill_n(&nights_[first], stop - first, std::uint16_t{0});
  if (long_swap_ == 0 && short_swap_ == 0) return;
  // A daily bar stands for its date, wherever in it the rollover lies.
  const Rollovers rollovers = timeframe_ < day ? bars.rollovers : Rollovers{};
  const auto trading_date = [&](std::int64_t time) {
    return date_of(time - rollovers.offset_at(time));
  };
  const auto end_of = [&](std::int64_t date) {
    return (date + 1) * day + rollovers.offset_at((date + 1) * day);
  };
  const int triple = terms_.triple_swap_day;
  std::int64_t date = trading_date(bars.time[first > 0 ? first - 1 : 0]), end = end_of(date);
  for (std::size_t bar = first; bar < stop; ++bar) {
    if (bars.time[bar] < end) continue;
    const std::int64_t next = std::max(trading_date(bars.time[bar]), date + 1);
    std::int64_t nights = 1;
    if (timeframe_ > day) {
      nights = std::min<std::int64_t>(next - date, 65'535);  // such a bar holds every weekday
    } else if (triple >= 0) {
      nights = weekday_of(date) == triple ? 3 : weekday_of(date) < 5;
    }
    nights_[bar] = static_cast<std::uint16_t>(nights);
    date = next, end = end_of(date);
  }
}

// A fill has the spread of the bar's first moment, and its stops have that of its middle.
void Quotes::widen_at_rollovers(const Rollovers& rollovers) {
  const auto share_at = [](std::int64_t since) {
    return since < 0 || since >= wide_for ? 0 : since < widest_for ? 1 : later_share;
  };
  // A bar of some hours, or the weekly bar of a Sunday, has its first price at the week's open.
  const std::int64_t lead = std::min(timeframe_ - 1, day);
  std::size_t bar = 0;
  for (std::int64_t date = size() ? date_of(time_[0]) - 1 : 0; bar < size(); ++date) {
    const std::int64_t rollover = date * day + rollovers.offset_at(date * day);
    while (bar < size() && time_[bar] < rollover - std::max<std::int64_t>(lead, 0)) ++bar;
    for (std::size_t next = bar; next < size() && time_[next] < rollover + wide_for; ++next) {
      const double widest = std::max(terms_.rollover_floor, open_[next] * terms_.rollover_fraction);
      const std::int64_t since = time_[next] - rollover;
      const bool opens_week =
          weekday_of(date) == 0 && (next == 0 || time_[next - 1] < rollover - day);
      const double at_open = share_at(opens_week ? std::max<std::int64_t>(since, 0) : since);
      Spreads& spreads = spreads_[next];
      widen(spreads.open,
            whole_points_above(widest * at_open * (opens_week ? week_open_factor : 1)));
      if (timeframe_ > wide_for) continue;
      const double inside = whole_points_above(widest * share_at(since + timeframe_ / 2));
      for (float* spread : {&spreads.high, &spreads.low, &spreads.close}) widen(*spread, inside);
    }
    if (bar < size()) date = std::max(date, date_of(time_[bar]) - 2);  // over a long gap
  }
}

void Quotes::take_quoted_spreads(const BarColumns& bars) {
  for (std::size_t bar = 0; bar < size(); ++bar) {
    Spreads& spreads = spreads_[bar];
    const std::array places{&spreads.open, &spreads.high, &spreads.low, &spreads.close};
    for (std::size_t price = 0; price < places.size(); ++price) {
      const double quoted = bars.quoted_spreads[price][bar];
      if (!std::isnan(quoted)) *places[price] = static_cast<float>(round_cents(quoted));
    }
  }
}

void Quotes::match_finer(bool take_spreads) {
  finer_ranges_.resize(size());
  std::size_t next = 0;
  for (std::size_t bar = 0; bar < size(); ++bar) {
    while (next < finer_->size() && finer_->time(next) < time_[bar]) ++next;
    const std::size_t first = next;
    bool reach_high = false, reach_low = false;
    for (; next < finer_->size() && finer_->time(next) < end(bar); ++next) {
      reach_high |= finer_->high(next) >= high_[bar];
      reach_low |= finer_->low(next) <= low_[bar];
    }
    if (take_spreads && first < next) {
      if (finer_->time(first) == time_[bar] || finer_->open(first) == open_[bar]) {
        spreads_[bar].open = finer_->spreads(first).open;
      }
      if (finer_->close(next - 1) == close_[bar])
        spreads_[bar].close = finer_->spreads(next - 1).close;
    }
    // Finer bars with a hole in them could let a position slip past its stop.
    if (reach_high && reach_low) finer_ranges_[bar] = {first, next};
  }
}

void Quotes::match_ticks(std::size_t first_bar, std::size_t stop_bar) {
  const auto times = ticks_.milliseconds;
  auto next = static_cast<std::size_t>(std::ranges::lower_bound(times, 1'000 * time_[first_bar]) -
                                       times.begin());
  for (std::size_t bar = first_bar; bar < stop_bar; ++bar) {
    while (next < times.size() && times[next] < 1'000 * time_[bar]) ++next;
    const std::size_t first = next;
    double lowest = infinity, highest = 0;
    for (const std::int64_t stop = 1'000 * end(bar); next < times.size() && times[next] < stop;
         ++next) {
      lowest = std::min(lowest, ticks_.bid[next]), highest = std::max(highest, ticks_.bid[next]);
    }
    if (first == next) continue;
    const double low = round_cents(lowest * terms_.points_per_price);
    const double high = round_cents(highest * terms_.points_per_price);
    // Ticks with a hole in them could let a position slip past its stop, and those that reach far
    // beyond the bar are of other prices.
    const double room = std::max(high_[bar] - low_[bar], 0.001 * open_[bar]);
    if (low > low_[bar] || high < high_[bar] || high - low > high_[bar] - low_[bar] + room ||
        low <= terms_.slippage) {
      continue;
    }
    finer_ranges_[bar] = {first, next};
    const Quote opening = tick(first), closing = tick(next - 1);
    open_[bar] = opening.open, spreads_[bar].open = opening.spreads.open;
    close_[bar] = closing.close, spreads_[bar].close = closing.spreads.close;
  }
}

}  // namespace nt
