#include "broker/course.hpp"

#include <algorithm>
#include <cmath>

namespace nt {

namespace {

constexpr std::size_t level_bits = 3;  // a range spans 8 ranges of the level below it

}  // namespace

Courses::Courses(const Quotes& quotes) : quotes_(quotes), bars_(quotes.size()) {
  std::vector<Range> level(quotes.size());
  for (std::size_t bar = 0; bar < bars_.size(); ++bar) {
    if (quotes.nights(bar) != 0) night_bars_.push_back(bar);
    bars_[bar].nights = night_bars_.size();
    const Spreads& spreads = quotes.spreads(bar);
    const double high = quotes.worst_price(-1, bar);
    const double others = std::max(quotes.low(bar) + spreads.low, quotes.closing_price(-1, bar));
    plain_ &= others <= high;
    level[bar] = {quotes.low(bar), std::max({high, others, quotes.open(bar) + spreads.open})};
  }
  Range onwards;
  for (std::size_t bar = bars_.size(); bar-- > 0;) {
    onwards.add(level[bar]);
    bars_[bar].onwards = onwards;
  }
  ranges_.push_back(std::move(level));
  while (ranges_.back().size() > 1) {
    const auto& finer = ranges_.back();
    std::vector<Range> wider(((finer.size() - 1) >> level_bits) + 1);
    for (std::size_t i = 0; i < finer.size(); ++i) wider[i >> level_bits].add(finer[i]);
    ranges_.push_back(std::move(wider));
  }
}

// The first bar from `bar` on in which a price is at or beyond a stop, but no later than `stop`.
std::size_t Courses::next_touch(const Position& position, std::size_t bar, std::size_t stop) const {
  const auto [least, most] = std::minmax(position.stop_loss, position.take_profit);
  const auto starts_calm_range = [&, least = least, most = most](std::size_t level) {
    const std::size_t shift = level * level_bits, index = bar >> shift;
    if (level == ranges_.size() || index << shift != bar) return false;
    return least < ranges_[level][index].lowest && ranges_[level][index].highest < most;
  };
  while (bar < stop && starts_calm_range(0)) {
    std::size_t level = 0;
    while (starts_calm_range(level + 1)) ++level;
    bar += std::size_t{1} << level * level_bits;
  }
  return std::min(bar, stop);
}

Course Courses::trace(std::size_t bar, int side, Stops stops, std::size_t stop) const {
  thread_local Journal journal;
  journal.clear();
  Book book(quotes_, bar, &journal);
  stops.risk = 0;
  book.pursue({side, quotes_.terms().min_steps, stops});
  // If the account is too small even for this volume, the course stays in doubt.
  const double open = quotes_.open(bar);
  const Course doubtful{open, open, open, infinity, 2 * bar};
  if (book.positions().empty()) {
    const auto lacks_margin = book.tally().orders[static_cast<std::size_t>(Outcome::no_margin)];
    return lacks_margin ? doubtful : Course{};
  }

  const Position position = book.positions()[0];
  const Range& onwards = bars_[bar].onwards;
  const double farthest = position.capped(side > 0 ? onwards.lowest : onwards.highest);
  const double loss = std::abs(position.entry - farthest) * quotes_.most_cents_per_point();
  const double margin = quotes_.margin_cents(1, position.entry, bar) + 1;
  Course course{.entry = position.entry,
                .reserve = loss + 1 + margin * std::max(quotes_.terms().stop_out, 1.0)};

  while (course.end == Course::never) {
    const std::size_t last = std::min(stop, quotes_.size() - 1);
    const std::size_t now = book.bar() > last ? book.bar() : next_touch(position, book.bar(), last);
    if (now > book.bar()) book.jump_to(now);
    if (now == quotes_.size()) {
      book.finish();
      course.end = 2 * now - 1;
    } else if (book.open_bar(), book.positions().empty()) {
      course.end = 2 * now;
    } else if (now == stop) {
      return course;
    } else if (book.close_bar(), book.positions().empty()) {
      course.end = 2 * now + 1;
    }
  }
  const Deal& exit = journal.deals.back();
  if (exit.reason == Reason::stop_out || book.account().ruined()) return doubtful;
  course.exit = exit.price;
  course.worst = position.capped(quotes_.worst_price(side, course.end / 2));
  return course;
}

}  // namespace nt
