#include "mlp/broker_score.hpp"

#include <bit>
#include <cmath>

#include "broker/scores.hpp"
#include "broker/targets.hpp"
#include "mlp/signal_scan.hpp"
#include "mlp/trading.hpp"
#include "runtime/errors.hpp"
#include "runtime/thread_pool.hpp"

namespace nt::mlp {

BrokerScore::BrokerScore(std::shared_ptr<const Samples> samples,
                         std::shared_ptr<const Quotes> quotes, const Settings& settings)
    : samples_(std::move(samples)), quotes_(std::move(quotes)), settings_(settings) {
  require(samples_->size() == 0 || samples_->bars().back() < quotes_->size(),
          "The quotes are not those of the samples' bars.");
  for (const auto* stops : {&settings.losses, &settings.profits}) {
    require(stops->empty() || stops->size() == quotes_->size(),
            "A stop needs one value for each bar.");
  }
}

void BrokerScore::evaluate(std::span<const double> candidates, std::span<double> values) const {
  parallel_for(values.size(), [&](std::size_t index) {
    values[index] = score(candidates.subspan(index * dimensions(), dimensions()));
  });
}

double BrokerScore::score(std::span<const double> weights) const {
  thread_local Journal journal;
  journal.clear();
  Book book(*quotes_, 0, settings_.score == Score::net_profit ? nullptr : &journal);
  Follower follower;
  const auto target = [&](std::size_t bar, double lots) {
    book.advance(bar);
    if (bar == quotes_->size()) return;
    Stops stops = settings_.stops;
    if (!settings_.losses.empty()) stops.loss = settings_.losses[bar - 1];
    if (!settings_.profits.empty()) stops.profit = settings_.profits[bar - 1];
    const bool known = !std::isnan(stops.loss + stops.profit);
    follower.follow(book, Holding::of(known ? lots : 0, *quotes_), stops);
  };

  const auto bars = samples_->bars();
  SignalScan scan(*samples_, weights);
  Trading<std::uint64_t> trading;
  for (std::size_t block = 0; block < samples_->blocks(); ++block) {
    if (block == scan.end_block()) scan.next();
    const GroupSignals signals = scan.signals(block);
    trading.follow(*signals.buys, *signals.sells, samples_->present(block),
                   samples_->session_starts()[block]);
    const auto [longs, shorts, entries, exits] = trading;
    const std::uint64_t session_ends = exits & samples_->session_starts()[block];
    for (std::uint64_t changes = entries | exits; changes; changes &= changes - 1) {
      const int row = std::countr_zero(changes);
      const std::size_t sample = block * block_rows + row;
      if (session_ends >> row & 1) target(bars[sample - 1] + 1, 0);
      if (entries >> row & 1) target(bars[sample], (shorts >> row & 1 ? -1 : 1) * settings_.lots);
    }
  }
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
