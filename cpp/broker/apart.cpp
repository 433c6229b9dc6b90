// If the margin is ample and nothing depends on the equity, the symbols of a portfolio do not
// affect each other. Each is then traded alone, which is many times faster, and the results are
// added.
#include <algorithm>
#include <atomic>
#include <iterator>
#include <optional>

#include "broker/portfolio.hpp"
#include "runtime/interrupt.hpp"
#include "runtime/thread_pool.hpp"

namespace nt {
namespace {

// For each bar of one book: its equity and its margin at the worse end, and its margin afterwards.
struct Exposures {
  LargeVector<double> worst, margin, margin_after;

  // Book::advance, which also notes these.
  void advance(Book& book, const Journal& journal, std::size_t stop) {
    Book* const self = &book;
    while (book.bar() < stop) {
      const std::size_t first = book.bar();
      book.pass_quiet_bars(stop);
      const double held = book.margin();
      for (std::size_t bar = first; bar < book.bar(); ++bar) {
        worst[bar] = journal.worst_equity[bar], margin[bar] = margin_after[bar] = held;
      }
      const std::size_t bar = book.bar();
      if (bar == stop) return;
      book.enter_bar();
      margin[bar] = book.margin();
      worst[bar] = book.has_part() ? Book::trade_parts({&self, 1}, {&self, 1}) : book.balance();
      book.leave_bar();
      margin_after[bar] = book.margin();
    }
  }
};

// Those of several books added up, for each row of the account. Whole cents add up in any order.
struct RowSums {
  explicit RowSums(std::size_t rows) : worst(rows), margin(rows), idle_margin(rows), equity(rows) {}

  // False if one of its bars lasts beyond the next row's time.
  bool add(std::span<const std::int64_t> rows, const Quotes& quotes, const Journal& journal,
           const Exposures& own) {
    const double deposit = quotes.deposit_cents();
    if (quotes.size() == rows.size()) {
      for (std::size_t row = 0; row < rows.size(); ++row) worst[row] += own.worst[row] - deposit;
      for (std::size_t row = 0; row < rows.size(); ++row) margin[row] += own.margin[row];
      for (std::size_t row = 0; row < rows.size(); ++row) {
        equity[row] += journal.equity[row] - deposit;
      }
      return true;
    }
    double gains = 0, held = 0;
    for (std::size_t row = 0, bar = 0; row < rows.size(); ++row) {
      if (bar < quotes.size() && quotes.time(bar) == rows[row]) {
        if (row + 1 < rows.size() && quotes.end(bar) > rows[row + 1]) return false;
        worst[row] += own.worst[bar] - deposit, margin[row] += own.margin[bar];
        gains = journal.equity[bar] - deposit;
        held = bar + 1 < quotes.size() ? own.margin_after[bar] : 0;
        ++bar;
      } else {
        worst[row] += gains, idle_margin[row] += held;
      }
      equity[row] += gains;
    }
    return true;
  }

  std::vector<double> worst, margin, idle_margin, equity;  // idle: in markets that are closed
  // The sums of each book's own extremes, whenever they came.
  double most_margin = 0, least_balance = 0;
};

double least_gains(const Journal& journal) {
  double gains = 0, least = 0;
  for (const Deal& deal : journal.deals) least = std::min(least, gains += deal.cents());
  return least;
}

}  // namespace

bool Portfolio::can_trade_apart() const {
  return !rules_ && std::ranges::all_of(legs_, [&](const Leg& leg) {
    return leg.cursor == leg.quotes->size() && !leg.quotes->has_finer() &&
           leg.quotes->seconds(1) == legs_[0].quotes->seconds(1) &&
           std::ranges::none_of(leg.queue, [](const Queued& one) {
             return one.with_orders || one.aim.stops.risk > 0;
           });
  });
}

// Changes nothing, and returns false, if the account may have come near to its limits.
bool Portfolio::trade_apart() {
  std::vector<std::int64_t> rows, merged;
  for (const Leg& leg : legs_) {
    if (std::ranges::equal(rows, leg.quotes->times())) continue;
    merged.clear();
    std::ranges::set_union(rows, leg.quotes->times(), std::back_inserter(merged));
    rows.swap(merged);
  }

  std::vector<RowSums> sums(std::min(thread_count(), size()), RowSums(rows.size()));
  std::vector<std::optional<Book>> books(size());
  std::atomic<bool> apart = true;
  std::atomic<std::size_t> next = 0;
  parallel_for(sums.size(), [&](std::size_t task) {
    Exposures own;
    for (std::size_t symbol; apart && (symbol = next++) < size();) {
      check_interrupt();
      Leg& leg = legs_[symbol];
      const Quotes& quotes = *leg.quotes;
      for (auto* column : {&own.worst, &own.margin, &own.margin_after})
        column->resize(quotes.size());
      Book& book = books[symbol].emplace(quotes, 0, &leg.journal);
      double most_margin = 0;
      for (const Queued& one : leg.queue) {
        own.advance(book, leg.journal, one.bar);
        book.pursue(one.aim);
        most_margin = std::max(most_margin, book.margin());
      }
      own.advance(book, leg.journal, quotes.size());
      book.finish();
      sums[task].most_margin += most_margin;
      sums[task].least_balance += least_gains(leg.journal);
      const bool lacked_margin = book.tally().orders[static_cast<std::size_t>(Outcome::no_margin)];
      if (lacked_margin || book.account().ruined() || leg.journal.least_margin_level <= 1 ||
          !sums[task].add(rows, quotes, leg.journal, own)) {
        apart = false;
      }
    }
  });

  // The equity at an open lies between the bar's ends, but for the spread. Twice the most margin,
  // and a tenth of the deposit, leave room for that.
  const double deposit = account_.balance();
  double needed = deposit / 10, least_balance = deposit, least_level = infinity;
  for (const RowSums& part : sums)
    needed += 2 * part.most_margin, least_balance += part.least_balance;
  Curve curve{{rows.begin(), rows.end()}, {}, {}};
  for (auto* column : {&curve.worst_equity, &curve.equity}) column->resize(rows.size());
  bool ample = apart && least_balance > 0;
  for (std::size_t row = 0; ample && row < rows.size(); ++row) {
    double worst = deposit, equity = deposit, margin = 0, idle_margin = 0;
    for (const RowSums& part : sums) {
      worst += part.worst[row], equity += part.equity[row];
      margin += part.margin[row], idle_margin += part.idle_margin[row];
    }
    if (margin > 0) least_level = std::min(least_level, worst / (margin + idle_margin));
    curve.equity[row] = equity, curve.worst_equity[row] = std::min(worst, equity);
    ample = curve.worst_equity[row] > needed;
  }

  for (std::size_t symbol = 0; symbol < size(); ++symbol) {
    Leg& leg = legs_[symbol];
    if (!ample) {
      leg.journal.clear();
      continue;
    }
    leg.book = *books[symbol], leg.queue = {};
    leg.journal.least_margin_level = least_level;
  }
  if (ample) curve_ = std::move(curve);
  return ample;
}

}  // namespace nt
