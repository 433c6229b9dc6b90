#include "mlp/net_profit.hpp"

#include <algorithm>
#include <bit>

#include "runtime/errors.hpp"
#include "runtime/thread_pool.hpp"

namespace nt::mlp {

NetProfit::NetProfit(std::shared_ptr<const Samples> samples, const Quotes& quotes,
                     std::int64_t steps, double idle)
    : samples_(std::move(samples)),
      prices_(samples_->size() + 1),
      commission_(quotes.entry_commission_cents(steps) + quotes.exit_commission_cents(steps)),
      idle_(idle) {
  for (std::size_t sample = 0; sample < samples_->size(); ++sample) {
    const std::size_t bar = samples_->bars()[sample], next = bar + 1;
    require(bar < quotes.size(), "The quotes are not those of the samples' bars.");
    const bool last = next == quotes.size();
    for (const int side : {1, -1}) {
      Prices &here = prices_[sample][side < 0], &after = prices_[sample + 1][side < 0];
      here.entry = quotes.fill(side, bar);
      after.exit = last ? quotes.closing_price(side, bar) : quotes.fill(-side, next);
      after.cents_per_point = side * quotes.cents_per_point(steps, after.exit, last ? bar : next);
      after.swap = here.swap + (last ? 0 : quotes.swap_cents(side, steps, next));
    }
  }
}

void NetProfit::evaluate(std::span<const double> candidates, std::span<double> values) const {
  // Groups of equal size, and as many for each thread.
  const std::size_t count = values.size(), threads = thread_count();
  const std::size_t groups =
      std::min(count, divide_up(count, Samples::group_size * threads) * threads);
  parallel_for(groups, [&](std::size_t group) {
    const std::size_t first = count * group / groups, size = count * (group + 1) / groups - first;
    score_group(candidates.subspan(first * dimensions(), size * dimensions()),
                values.subspan(first, size));
  });
}

void NetProfit::score_group(std::span<const double> candidates, std::span<double> values) const {
  struct Book {
    const Prices* open = nullptr;  // where the position that outlasted its block was entered
    std::size_t open_side = 0;
    double cents = 0;
    std::int64_t trades = 0;
  } books[Samples::group_size];
  const auto result = [](const Prices& entry, const Prices& exit) {
    return round_cents((exit.exit - entry.entry) * exit.cents_per_point) + (exit.swap - entry.swap);
  };

  Samples::Pass pass(*samples_, candidates);
  for (std::size_t block = 0; block < samples_->blocks(); ++block) {
    const auto* prices = &prices_[block * block_rows];
    Book* book = books;
    // Entries and exits take turns, so the lowest bit of each makes a trade.
    for (auto [entries, shorts, exits] : pass.next()) {
      double cents = book->cents;
      std::int64_t trades = book->trades;
      if (book->open && exits) {
        cents += result(*book->open, prices[std::countr_zero(exits)][book->open_side]);
        exits &= exits - 1;
        ++trades;
        book->open = nullptr;
      }
      for (; exits; exits &= exits - 1, entries &= entries - 1, ++trades) {
        const int entry = std::countr_zero(entries);
        const std::size_t side = shorts >> entry & 1;
        cents += result(prices[entry][side], prices[std::countr_zero(exits)][side]);
      }
      if (entries) {
        const int entry = std::countr_zero(entries);
        book->open_side = shorts >> entry & 1;
        book->open = &prices[entry][book->open_side];
      }
      book->cents = cents;
      book->trades = trades;
      ++book;
    }
  }
  for (std::size_t index = 0; index < values.size(); ++index) {
    const Book& book = books[index];
    const double commission = static_cast<double>(book.trades) * commission_;
    values[index] = book.trades > 0 ? (book.cents - commission) / 100 : idle_;
  }
}

}  // namespace nt::mlp
