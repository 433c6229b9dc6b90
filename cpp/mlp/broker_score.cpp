#include "mlp/broker_score.hpp"

#include <bit>
#include <cmath>

#include "broker/scores.hpp"
#include "broker/targets.hpp"
#include "mlp/signal_scan.hpp"
#include "mlp/trading.hpp"
#include "runtime/errors.hpp"
#include "runtime/interrupt.hpp"
#include "runtime/thread_pool.hpp"

namespace nt::mlp {
namespace {

constexpr std::size_t most_known_bytes = 1 << 23;
// Beyond this, the courses lie so far outside the caches that a book is as quick.
constexpr std::size_t most_traced_samples = 1 << 19;

// How many curves of the equity a score needs: none, the closes, or the closes and the lows.
constexpr std::size_t curves_of(Score score) {
  return score == Score::recovery_factor ? 2 : score == Score::sharpe_ratio;
}

std::size_t entry_of(std::size_t sample, int side) { return 2 * sample + (side < 0); }

// Calls hold(sample, side, bars) for each position that the candidate wants. A position lasts until
// the next entry or the end of its session. `gives_up()` is asked before each block.
template <class GivesUp, class Hold>
void for_each_holding(const Samples& samples, std::span<const Changes> history,
                      const GivesUp& gives_up, const Hold& hold) {
  const auto ends_in = [&, starts = samples.session_starts()](std::size_t block) {
    return history[block].entries | starts[block];
  };
  for (std::size_t block = 0; block < history.size() && !gives_up(); ++block) {
    auto [entries, shorts] = history[block];
    if (!entries) continue;
    const std::uint64_t ends = ends_in(block);
    std::size_t next = block + 1;  // the first later block in which a position may end
    while (next < history.size() && !ends_in(next)) ++next;
    const std::size_t beyond =
        next < history.size() ? (next - block) * block_rows + std::countr_zero(ends_in(next)) : 0;
    for (; entries; entries &= entries - 1) {
      const std::size_t row = std::countr_zero(entries);
      const std::uint64_t later = ends & (~std::uint64_t{1} << row);
      const std::size_t end = later ? std::countr_zero(later) : beyond;
      hold(block * block_rows + row, 1 - 2 * static_cast<int>(shorts >> row & 1), end - row);
    }
  }
}

}  // namespace

BrokerScore::BrokerScore(std::shared_ptr<const Samples> samples,
                         std::shared_ptr<const Quotes> quotes, const Settings& settings)
    : samples_(std::move(samples)), quotes_(std::move(quotes)), settings_(settings) {
  require(samples_->size() == 0 || samples_->bars().back() < quotes_->size(),
          "The quotes are not those of the samples' bars.");
  for (const auto* stops : {&settings.losses, &settings.profits}) {
    require(stops->empty() || stops->size() == quotes_->size(),
            "A stop needs one value for each bar.");
  }
  const auto bars = samples_->bars();
  while (first_with_stops_ < bars.size() && !stops_at(bars[first_with_stops_])) ++first_with_stops_;
  if (settings.traced && bars.size() <= most_traced_samples) trace_courses();
}

std::optional<Stops> BrokerScore::stops_at(std::size_t bar) const {
  Stops stops = settings_.stops;
  if (!settings_.losses.empty()) stops.loss = settings_.losses[bar - 1];
  if (!settings_.profits.empty()) stops.profit = settings_.profits[bar - 1];
  return std::isnan(stops.loss + stops.profit) ? std::nullopt : std::optional(stops);
}

void BrokerScore::trace_courses() {
  const Terms& terms = quotes_->terms();
  const std::int64_t steps = quotes_->steps(settings_.lots);
  const bool allowed =
      settings_.stops.risk > 0 || (terms.min_steps <= steps && steps <= terms.max_steps);
  if (!allowed || quotes_->has_finer() || settings_.stops.trailing > 0) return;
  tracer_.emplace(*quotes_);
  if (settings_.score == Score::recovery_factor && !tracer_->has_plain_bars()) return;

  const auto bars = samples_->bars();
  std::vector<std::size_t> session_ends(bars.size());  // the bar after each sample's session
  std::size_t longest = 0;
  for (std::size_t sample = bars.size(); sample-- > 0;) {
    const bool goes_on = sample + 1 < bars.size() && bars[sample + 1] == bars[sample] + 1;
    session_ends[sample] = goes_on ? session_ends[sample + 1] : bars[sample] + 1;
    longest = std::max(longest, session_ends[sample] - bars[sample]);
  }
  courses_.resize(2 * bars.size());
  if (settings_.stops.risk == 0) {
    lists_ = TradeLists(courses_.size(), longest, curves_of(settings_.score));
  }

  parallel_for(divide_up(bars.size(), block_rows), [&](std::size_t block) {
    check_interrupt();
    for (std::size_t row = 0; row < samples_->rows(block); ++row) {
      const std::size_t sample = block * block_rows + row;
      const std::size_t bar = bars[sample], end = session_ends[sample];
      const auto stops = stops_at(bar);
      for (const int side : {1, -1}) {
        const std::size_t entry = entry_of(sample, side);
        courses_[entry] = stops ? tracer_->trace(bar, side, *stops, end) : Course{};
        if (lists_.longest() > 0) {
          lists_.fill(entry, {courses_[entry], side, steps, bar, end}, *tracer_);
        }
      }
    }
  });
}

void BrokerScore::evaluate(std::span<const double> candidates, std::span<double> values) const {
  in_groups(*samples_, candidates, values,
            [&](auto group, auto its_values) { score_group(group, its_values); });
}

void BrokerScore::score_group(std::span<const double> candidates, std::span<double> values) const {
  const std::size_t blocks = samples_->blocks();
  thread_local LargeVector<Changes> kept;
  kept.resize(values.size() * blocks);
  Changes* const changes = kept.data();  // (candidates, blocks)
  Trading<std::uint64_t> tradings[SignalScan::most];
  for (SignalScan scan(*samples_, candidates); scan.next();) {
    for (std::size_t block = scan.first_block(); block < scan.end_block(); ++block) {
      const GroupSignals signals = scan.signals(block);
      const std::uint64_t present = samples_->present(block);
      const std::uint64_t session_starts = samples_->session_starts()[block];
      // A position that has waited for its stops opens as soon as they are known.
      const std::uint64_t released = std::uint64_t{block == first_with_stops_ / block_rows}
                                     << first_with_stops_ % block_rows;
      for (std::size_t i = 0; i < values.size(); ++i) {
        auto& trading = tradings[i];
        trading.follow(signals.buys[i], signals.sells[i], present, session_starts);
        const std::uint64_t entries =
            trading.entries | (released & (trading.longs | trading.shorts));
        changes[i * blocks + block] = {entries, entries & trading.shorts};
      }
    }
  }
  for (std::size_t i = 0; i < values.size(); ++i) {
    check_interrupt();
    values[i] = recall_or_score({&changes[i * blocks], blocks});
  }
}

double BrokerScore::recall_or_score(History history) const {
  // Adding up listed trades is quicker than this search.
  if (lists_.longest() > 0 && curves_of(settings_.score) == 0) return score(history);
  std::string key(reinterpret_cast<const char*>(history.data()), history.size_bytes());
  {
    const std::lock_guard lock(mutex_);
    if (const auto found = known_.find(key); found != known_.end()) return found->second;
  }
  const double value = score(history);
  const std::lock_guard lock(mutex_);
  if (known_.size() * (key.size() + 64) > most_known_bytes) known_.clear();
  known_.emplace(std::move(key), value);
  return value;
}

double BrokerScore::score(History history) const {
  if (courses_.empty()) return by_book(history);
  const auto value =
      settings_.stops.risk > 0 ? by_courses<true>(history) : by_courses<false>(history);
  return value ? *value : by_book(history);
}

template <bool sized>
std::optional<double> BrokerScore::by_courses(History history) const {
  switch (settings_.score) {
    case Score::profit_factor:
      return add_up<Score::profit_factor, sized>(history);
    case Score::sharpe_ratio:
      return add_up<Score::sharpe_ratio, sized>(history);
    case Score::recovery_factor:
      return add_up<Score::recovery_factor, sized>(history);
    default:
      return add_up<Score::net_profit, sized>(history);
  }
}

template <Score figure, bool sized>
std::optional<double> BrokerScore::add_up(History history) const {
  constexpr std::size_t curves = curves_of(figure);
  const Quotes& quotes = *quotes_;
  const auto bars = samples_->bars();
  const double deposit = quotes.deposit_cents();
  const std::int64_t fixed_steps = quotes.steps(settings_.lots);
  Totals totals{deposit};
  thread_local HeldCurve own_curve;
  HeldCurve& curve = own_curve;
  if (curves > 0) curve.clear(quotes.size() + TradeLists::most_bars);
  // An order that reverses a position is sized while that position is still open.
  std::size_t closed_at = Course::never;
  double equity_before_close = 0;

  const auto doubts = [&] { return totals.in_doubt(); };
  for_each_holding(*samples_, history, doubts, [&](std::size_t sample, int side, std::size_t held) {
    const std::size_t entry = entry_of(sample, side), bar = bars[sample];
    if (!sized && held <= lists_.longest()) {
      return lists_.add<curves>(entry, bar, held, totals, curve);
    }
    LoneTrade trade{courses_[entry], side, fixed_steps, bar, bar + held};
    if (trade.course.entry == 0) return;
    if constexpr (sized) {
      Conditions now = conditions_at(quotes, bar, true);
      now.equity = bar == closed_at ? equity_before_close : totals.balance;
      trade.steps = now.order(side, 0, *stops_at(bar)).steps;
      if (trade.steps < now.min_steps) return;
    }
    const Amounts amounts = tracer_->amounts(trade);
    if constexpr (sized) {
      const std::size_t last = trade.last_bar();
      const double price = conditions_at(quotes, last, false).exit_price(side);
      equity_before_close =
          totals.balance - amounts.paid + amounts.swap + trade.profit(price, last, quotes);
      closed_at = trade.has_ended() ? Course::never : last;
    }
    if constexpr (curves > 0) {
      curve.add<curves == 2>(trade, amounts, totals.balance, quotes);
    }
    totals.add(amounts.paid, amounts.made, amounts.need);
  });

  if (totals.in_doubt()) return std::nullopt;
  if (totals.trades < settings_.least_trades) return settings_.idle;
  switch (figure) {
    case Score::profit_factor:
      return totals.gross.profit_factor();
    case Score::sharpe_ratio:
      return sharpe_ratio(deposit, curve.closes(), quotes.seconds(quotes.size()), quotes.size());
    case Score::recovery_factor:
      return recovery_factor(deposit, curve.closes(), curve.lows());
    default:
      return (totals.balance - deposit) / 100;
  }
}

double BrokerScore::by_book(History history) const {
  thread_local Journal journal;
  journal.clear();
  Book book(*quotes_, 0, settings_.score == Score::net_profit ? nullptr : &journal);
  Follower follower;
  const auto target = [&](std::size_t bar, double lots) {
    book.advance(bar);
    if (bar == quotes_->size()) return;
    const auto stops = stops_at(bar);
    follower.follow(book, Holding::of(stops ? lots : 0, *quotes_), stops.value_or(Stops{}));
  };
  std::size_t held_until = 0;
  const auto never = [] { return false; };
  for_each_holding(*samples_, history, never, [&](std::size_t sample, int side, std::size_t held) {
    const std::size_t bar = samples_->bars()[sample];
    if (held_until != 0 && held_until < bar) target(held_until, 0);
    target(bar, side * settings_.lots);
    held_until = bar + held;
  });
  if (held_until != 0) target(held_until, 0);
  book.advance(quotes_->size());
  book.finish();

  if (book.tally().trades < settings_.least_trades) return settings_.idle;
  switch (settings_.score) {
    case Score::profit_factor:
      return gross(journal.deals).profit_factor();
    case Score::sharpe_ratio:
      return sharpe_ratio(journal, *quotes_);
    case Score::recovery_factor:
      return recovery_factor(journal, *quotes_);
    default:
      return (book.balance() - quotes_->deposit_cents()) / 100;
  }
}

}  // namespace nt::mlp
