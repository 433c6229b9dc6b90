// One symbol's positions and pending orders, which move through its table of quotes.
//
// A bar has two halves. open_bar() charges the swap and fills the stops and orders that the open
// jumped over; new orders then fill at that open. close_bar() tests the pending orders, the
// stop-out and the stops inside the bar, and moves to the next. Whatever needs an opened bar opens
// it, except where an index into positions() or a value at the open is concerned.
//
// A book has its own account until it joins the shared account of a portfolio. A book is only a
// few numbers and its positions, so many books can share one table of quotes.
#pragma once

#include <span>
#include <vector>

#include "broker/account.hpp"
#include "broker/journal.hpp"
#include "broker/plan.hpp"

namespace nt {

inline double profit_of(double side, double entry, std::int64_t steps, double price,
                        const Quotes& quotes, std::size_t bar) {
  return round_cents(side * (price - entry) * quotes.cents_per_point(steps, price, bar));
}

inline double profit_of(const Position& position, std::int64_t steps, double price,
                        const Quotes& quotes, std::size_t bar) {
  return profit_of(position.sign(), position.entry, steps, price, quotes, bar);
}

// The conditions at the open of `bar`, without the equity.
inline Conditions conditions_at(const Quotes& quotes, std::size_t bar, bool with_money) {
  const Terms& terms = quotes.terms();
  const double bid = quotes.open(bar);
  return {bid,
          quotes.spreads(bar).open,
          terms.slippage,
          terms.stops_level,
          terms.min_steps,
          terms.max_steps,
          0,
          with_money ? quotes.cents_per_point(1, bid, bar) : 0,
          terms.account_in_base};
}

class Book {
 public:
  using Books = std::span<Book* const>;

  // Starts flat, before the open of `bar`. The quotes, journal and rules must outlive the book.
  explicit Book(const Quotes& quotes, std::size_t bar = 0, Journal* journal = nullptr,
                const Rules* rules = nullptr);

  // A copy that records into another journal.
  Book(const Book& other, Journal* journal) : Book(other) { journal_ = journal; }

  // `books` are all that share the account, this one too.
  void join(Account& account, Books books) { shared_ = &account, books_ = books; }

  void open_bar() {
    if (!opened_) begin_bar();
  }
  void close_bar();
  // Closes every bar before `stop`.
  void advance(std::size_t stop);
  // Skips the bars before `stop` in which nothing can happen. It halts at the first other bar.
  void pass_quiet_bars(std::size_t stop);
  // Goes straight to the open of a later bar. The bars before it cost no swap and are not recorded.
  void jump_to(std::size_t bar) { bar_ = bar, opened_ = false; }
  // Closes every position at the last close. A bar that was opened is traded to its end first.
  void finish();

  // close_bar() in steps, for books that share a clock. A part is a finer bar, a tick, or else the
  // whole bar. trade_parts() takes the books whose next parts end together, and returns the
  // account's worst equity in them.
  void enter_bar();
  bool has_part() const { return part_ < parts_end_ && !is_idle(); }
  std::int64_t part_end() const;  // in milliseconds
  static double trade_parts(Books trading, Books all);
  void leave_bar();

  // Sends the planned requests for an aim at the next open. The aim may cancel pending orders
  // only if `with_orders` is set.
  void pursue(const Aim& aim, bool with_orders = false);
  // The conditions at the open of bar(). Only a volume that follows from a risk needs the money.
  Conditions conditions(bool with_money = false) const;
  // At an opened bar: fills a market order, or places a pending one. On a netting account a fill
  // first reduces a position on the other side.
  Outcome send(const Order& order);
  // Closes positions()[index], or a part of it.
  Outcome close(std::size_t index, std::int64_t steps);
  // Moves the stops of positions()[index] to these prices.
  Outcome modify(std::size_t index, double stop_loss, double take_profit);
  // These two are for orders()[index].
  Outcome change(std::size_t index, const Order& order);
  void cancel(std::size_t index);

  const Quotes& quotes() const { return *quotes_; }
  const Account& account() const { return shared_ ? *shared_ : own_; }
  std::size_t bar() const { return bar_; }
  bool is_opened() const { return opened_; }
  const Tally& tally() const { return tally_; }
  std::span<const Position> positions() const { return positions_; }  // oldest first
  std::span<const Order> orders() const { return orders_; }           // likewise
  std::int64_t steps(int side) const;
  // At the open of bar(), so call open_bar() first. It is without swap.
  double profit(const Position& position) const;
  // What the positions would add to the balance at the last price that the book has seen.
  double floating() const;
  double others_floating() const { return of_others(&Book::floating); }
  // These three are the whole account's.
  double balance() const { return account().balance(); }
  double equity() const { return balance() + floating() + others_floating(); }
  double margin() const { return own_margin() + of_others(&Book::own_margin); }

  // Between two bars, or at an open.
  void state(Archive& archive) {
    archive("bar", bar_);
    archive("opened", opened_);
    archive("money", own_);
    archive("booked", booked_);
    archive("last_deal", last_deal_);
    archive.resizable("positions", positions_);
    archive.resizable("orders", orders_);
    archive("tally", tally_);
  }

 private:
  struct Fill {
    std::int64_t time;
    double price;
    Reason reason;
  };
  // A price at which the positions are valued.
  struct Mark {
    std::int64_t time;
    double bid, spread;
  };

  Account& money() { return shared_ ? *shared_ : own_; }
  bool is_idle() const { return positions_.empty() && orders_.empty(); }
  double of_others(double (Book::*amount)() const) const {
    double total = 0;
    for (const Book* other : books_) total += other == this ? 0 : (other->*amount)();
    return total;
  }
  Outcome reject(Outcome outcome);
  double side_margin(std::int64_t side) const;
  double own_margin() const;
  double profit_at(const Position& position, std::int64_t steps, double price) const;
  double floating_at(double bid, double spread) const;
  void book(Deal deal);
  Outcome enter(const Order& order, double price, const Mark& mark);
  void exit(std::size_t index, std::int64_t steps, const Fill& fill);
  void exit_all(const Mark& mark, Reason reason);
  void exit_all_at_close();
  void fill_gaps(const Mark& mark);
  void begin_bar();
  static double trade(Books trading, Books all);
  void begin_part();
  void end_part();
  static double stop_out(Books all, double equity, std::int64_t time);

  // In quiet.cpp.
  bool pass_calm_ticks();
  void pass_flat_bars(std::size_t stop);
  template <bool recording, bool is_short>
  void pass_calm_bars(std::size_t stop);

  // In pending.cpp.
  void fill_orders_at(const Mark& mark);
  void fill_orders_inside(const Quote& quote, std::int64_t end);
  void fill_stops_before(double bid, const Quote& quote);
  bool fill(const Order& order, double price, const Mark& mark);

  const Quotes* quotes_;
  Journal* journal_;
  Account own_;
  Account* shared_ = nullptr;
  Books books_;
  std::size_t bar_;
  bool opened_ = false;
  double booked_;                                      // the deposit and this symbol's deals
  std::int64_t last_deal_ = -(std::int64_t{1} << 52);  // its time
  std::vector<Position> positions_;
  std::vector<Order> orders_;
  Tally tally_;

  // Inside a bar:
  std::size_t part_ = 0, parts_end_ = 0;
  bool whole_ = true;    // the bar is its own only part
  bool marked_ = false;  // a part has begun
  bool ambiguous_ = false, unclear_ = false;
  Quote quote_{};  // that part
  Mark mark_{};    // at its worse end, and afterwards at its close
  double marked_floating_ = 0, best_floating_ = 0;
  double worst_ = infinity;  // of booked_ + floating()
};

inline Conditions Book::conditions(bool with_money) const {
  Conditions now = conditions_at(*quotes_, bar_, with_money);
  if (with_money) now.equity = equity();
  return now;
}

}  // namespace nt
