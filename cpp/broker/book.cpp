#include "broker/book.hpp"

#include <algorithm>

#include "runtime/hints.hpp"

namespace nt {
namespace {

constexpr double no_level = std::numeric_limits<double>::quiet_NaN();

double exit_price(const Position& position, double bid, double spread) {
  return bid + spreads_to_close(position.side) * spread;
}

// The same, but no farther than the stops, which would have closed the position first.
double capped_price(const Position& position, double bid, double spread) {
  return position.capped(exit_price(position, bid, spread));
}

// Carries out each request at once. A request names its position or order by the ticket.
struct Execution {
  Book& book;

  template <class Item>
  static std::size_t find(std::span<const Item> items, const Item& item) {
    std::size_t index = 0;
    while (items[index].ticket != item.ticket) ++index;
    return index;
  }
  void cancel(const Order& order) { book.cancel(find(book.orders(), order)); }
  void close(const Position& held, std::int64_t steps) {
    book.close(find(book.positions(), held), steps);
  }
  void modify(const Position& held, double stop_loss, double take_profit) {
    book.modify(find(book.positions(), held), stop_loss, take_profit);
  }
  void open(const Order& order) { book.send(order); }
};

// The plan reads copies of the positions and orders, because its requests change the originals.
NT_APART void pursue_in_full(Book& book, const Aim& aim, bool with_orders) {
  const auto held = book.positions();
  const auto waiting = book.orders().first(with_orders ? book.orders().size() : 0);
  Execution execution{book};
  plan_orders(aim, std::vector(held.begin(), held.end()),
              std::vector(waiting.begin(), waiting.end()), book.conditions(true), execution);
}

}  // namespace

Book::Book(const Quotes& quotes, std::size_t bar, Journal* journal, const Rules* rules)
    : quotes_(&quotes),
      journal_(journal),
      own_(quotes.deposit_cents(), rules),
      bar_(bar),
      booked_(quotes.deposit_cents()) {}

void Book::begin_bar() {
  opened_ = true;
  money().note_time(quotes_->time(bar_));
  if (is_idle()) return;
  for (Position& position : positions_) {
    position.swap += quotes_->swap_cents(static_cast<int>(position.side), position.steps, bar_);
  }
  const Mark open{quotes_->opening_time(bar_), quotes_->open(bar_), quotes_->spreads(bar_).open};
  if (account().ended()) return exit_all(open, Reason::rule);  // while this market was closed
  fill_gaps(open);
  if (!orders_.empty()) fill_orders_at(open);
}

NT_FLATTEN void Book::close_bar() {
  enter_bar();
  Book* const self = this;
  for (bool skips = !whole_ && quotes_->has_ticks() && !own_.has_rules(); has_part();) {
    skips = skips && pass_calm_ticks();
    if (has_part()) trade({&self, 1}, {&self, 1});
  }
  leave_bar();
}

void Book::enter_bar() {
  open_bar();
  if (journal_) journal_->steps.push_back(static_cast<double>(steps(+1) - steps(-1)));
  const auto [first, last] = quotes_->finer_range(bar_);
  whole_ = first == last;
  part_ = first, parts_end_ = last + whole_;
}

std::int64_t Book::part_end() const {
  const std::int64_t end = 1'000 * quotes_->end(bar_);
  return whole_ || !has_part() ? end : std::min(end, quotes_->finer_end(part_));
}

NT_FLATTEN double Book::trade_parts(Books trading, Books all) { return trade(trading, all); }

double Book::trade(Books trading, Books all) {
  std::int64_t time = std::numeric_limits<std::int64_t>::min();
  double upside = 0;
  for (Book* book : trading) {
    book->begin_part();
    time = std::max(time, book->quote_.time);
    upside += book->best_floating_ - book->marked_floating_;
  }
  Book& first = *trading[0];
  Account& account = first.money();
  double equity = account.balance(), margin = 0;
  for (const Book* book : all) equity += book->floating(), margin += book->own_margin();
  if (first.journal_) first.journal_->note_margin_level(equity, margin);

  if (account.has_rules()) account.watch(equity, equity + upside, time);
  if (account.ended() || equity < first.quotes_->terms().stop_out * margin) {
    equity = stop_out(all, equity, time);
  }
  for (Book* book : trading) book->end_part();
  return equity;
}

void Book::leave_bar() {
  if (marked_) {
    tally_.ambiguous_bars += ambiguous_ || unclear_;
    tally_.pending.unclear_bars += unclear_;
    marked_ = ambiguous_ = unclear_ = false;
  }
  if (account().ruined()) exit_all_at_close();
  ++bar_;
  opened_ = false;
  if (journal_) {
    const double equity = booked_ + floating();
    journal_->equity.push_back(equity);
    journal_->worst_equity.push_back(std::min(worst_, equity));
  }
  worst_ = infinity;
}

void Book::finish() {
  if (opened_) close_bar();
  if (is_idle()) return;
  --bar_;
  exit_all_at_close();
  ++bar_;
  if (journal_) {
    journal_->equity.back() = booked_;
    journal_->worst_equity.back() = std::min(journal_->worst_equity.back(), booked_);
  }
}

NT_FLATTEN void Book::pursue(const Aim& aim, bool with_orders) {
  open_bar();
  if (positions_.size() > 1 || with_orders || aim.stops.risk > 0) {
    return pursue_in_full(*this, aim, with_orders);
  }
  // The same for the usual case, which the compiler then makes short.
  const Aim plain{aim.side,
                  aim.steps,
                  {aim.stops.loss, aim.stops.profit, aim.stops.trailing},
                  aim.repeated,
                  aim.renew};
  Execution execution{*this};
  if (positions_.empty()) return plan_orders(plain, {}, {}, conditions(), execution);
  const Position only = positions_[0];
  plan_orders(plain, {&only, 1}, {}, conditions(), execution);
}

Outcome Book::send(const Order& order) {
  if (account().ended()) return Outcome::ended;
  if (account().ruined()) return reject(Outcome::ruined);
  const Conditions now = conditions();
  const Outcome outcome = now.judge(order);
  if (order.trigger.pending()) {
    if (outcome != Outcome::done) return reject(outcome);
    orders_.push_back(order);
    orders_.back().ticket = ++tally_.pending.placed;
    return outcome;
  }
  // An order that only reduces a position needs no stops.
  const bool nets = !quotes_->terms().hedging && !positions_.empty();
  if (nets && positions_[0].side != order.side && positions_[0].steps >= order.steps &&
      (outcome == Outcome::done || outcome == Outcome::invalid_stops)) {
    return close(0, order.steps);
  }
  if (outcome != Outcome::done) return reject(outcome);
  const double price = quotes_->fill(static_cast<int>(order.side), bar_);
  return enter(order, price, {quotes_->opening_time(bar_), now.bid, now.spread});
}

Outcome Book::close(std::size_t index, std::int64_t steps) {
  if (steps > positions_[index].steps) return reject(Outcome::volume_too_large);
  if (steps < std::min(positions_[index].steps, quotes_->terms().min_steps)) {
    return reject(Outcome::volume_too_small);
  }
  const double price = quotes_->fill(-static_cast<int>(positions_[index].side), bar_);
  exit(index, steps, {quotes_->opening_time(bar_), price, Reason::close});
  return Outcome::done;
}

Outcome Book::modify(std::size_t index, double stop_loss, double take_profit) {
  Position& position = positions_[index];
  const Conditions now = conditions();
  if (!now.allow_stops(position.side, now.exit_price(position.side), stop_loss, take_profit)) {
    return reject(Outcome::invalid_stops);
  }
  position.stop_loss = stop_loss;
  position.take_profit = take_profit;
  return Outcome::done;
}

std::int64_t Book::steps(int side) const {
  std::int64_t total = 0;
  for (const Position& position : positions_) total += (position.side == side) * position.steps;
  return total;
}

double Book::profit(const Position& position) const {
  const double price = exit_price(position, quotes_->open(bar_), quotes_->spreads(bar_).open);
  return profit_at(position, position.steps, price);
}

double Book::floating() const {
  if (marked_) return marked_floating_;
  double total = 0;
  for (const Position& position : positions_) {
    const std::size_t bar = bar_ - !opened_;
    const Spreads& spreads = quotes_->spreads(bar);
    const double price = opened_ ? exit_price(position, quotes_->open(bar), spreads.open)
                                 : exit_price(position, quotes_->close(bar), spreads.close);
    total += profit_of(position, position.steps, price, *quotes_, bar) + position.swap;
  }
  return total;
}

Outcome Book::reject(Outcome outcome) {
  ++tally_.orders[static_cast<std::size_t>(outcome)];
  return outcome;
}

double Book::side_margin(std::int64_t side) const {
  double total = 0;
  for (const Position& position : positions_) total += (position.side == side) * position.margin;
  return total;
}

// Opposite positions need margin only for the larger side.
double Book::own_margin() const {
  return positions_.size() == 1 ? positions_[0].margin : std::max(side_margin(+1), side_margin(-1));
}

double Book::profit_at(const Position& position, std::int64_t steps, double price) const {
  return profit_of(position, steps, price, *quotes_, bar_);
}

double Book::floating_at(double bid, double spread) const {
  double total = 0;
  for (const Position& position : positions_) {
    const double price = capped_price(position, bid, spread);
    total += profit_at(position, position.steps, price) + position.swap;
  }
  return total;
}

void Book::book(Deal deal) {
  // A symbol with shorter bars can cause a stop-out at a time inside this symbol's bar.
  last_deal_ = deal.time = std::max(deal.time, last_deal_);
  booked_ += deal.cents();
  money().add(deal.cents());
  ++tally_.deals;
  if (journal_) journal_->deals.push_back(deal);
}

// Fills an order at `price` while the market stands at `mark`, if the margin allows.
Outcome Book::enter(const Order& order, double price, const Mark& mark) {
  const bool nets = !quotes_->terms().hedging && !positions_.empty();
  const std::int64_t closing = nets && positions_[0].side != order.side ? positions_[0].steps : 0;
  if (closing >= order.steps) {
    exit(0, order.steps, {mark.time, price, Reason::close});
    return Outcome::done;
  }
  Position added{.ticket = 0,
                 .time = mark.time,
                 .side = order.side,
                 .steps = order.steps - closing,
                 .entry = price,
                 .stop_loss = order.stop_loss,
                 .take_profit = order.take_profit,
                 .trailing = order.trailing,
                 .swap = 0,
                 .margin = quotes_->margin_cents(order.steps - closing, price, bar_)};

  const double commission = quotes_->entry_cost_cents(added.steps, price, bar_);
  double equity = balance() - commission +
                  profit_at(added, added.steps, exit_price(added, mark.bid, mark.spread));
  double margin = added.margin;
  if (closing > 0) {
    equity += profit_at(positions_[0], closing, price) + positions_[0].swap -
              quotes_->exit_cost_cents(closing, price, bar_);
  } else {
    equity += floating_at(mark.bid, mark.spread);
    margin = std::max(side_margin(order.side) + margin, side_margin(-order.side));
  }
  if (equity + others_floating() < margin + of_others(&Book::own_margin)) {
    return reject(Outcome::no_margin);
  }

  if (closing > 0) {
    exit(0, closing, {mark.time, price, Reason::close});
    if (account().ended()) return Outcome::ended;
  }
  const bool merges = nets && closing == 0;
  added.ticket = merges ? positions_[0].ticket : tally_.deals + 1;
  book({added.time, added.steps, price, 0 - commission, 0, 0, added.ticket, price, no_level,
        static_cast<std::int8_t>(order.side), Reason::entry});
  if (merges) {
    const Position held = positions_[0];
    positions_.clear();
    added.entry = (held.entry * static_cast<double>(held.steps) +
                   added.entry * static_cast<double>(added.steps)) /
                  static_cast<double>(held.steps + added.steps);
    added.time = held.time;
    added.steps += held.steps;
    added.swap = held.swap;
    added.margin += held.margin;
  }
  positions_.push_back(added);
  return Outcome::done;
}

void Book::exit(std::size_t index, std::int64_t steps, const Fill& fill) {
  Position& position = positions_[index];
  const bool whole = steps == position.steps;
  const auto share = [&](double cents) {
    if (whole) return cents;
    return round_cents(cents * static_cast<double>(steps) / static_cast<double>(position.steps));
  };
  const double swap = share(position.swap);
  const double level = fill.reason == Reason::stop_loss     ? position.stop_loss
                       : fill.reason == Reason::take_profit ? position.take_profit
                                                            : no_level;
  const double commission = quotes_->exit_cost_cents(steps, fill.price, bar_);
  book({fill.time, steps, fill.price, 0 - commission, swap, profit_at(position, steps, fill.price),
        position.ticket, position.entry, level, static_cast<std::int8_t>(position.side),
        fill.reason});
  ++tally_.trades;
  if (whole) {
    positions_.erase(positions_.begin() + static_cast<std::ptrdiff_t>(index));
  } else {
    position.swap -= swap;
    position.margin -= share(position.margin);
    position.steps -= steps;
  }
  // No bar is checked while the account is flat, so the check happens after its last deal.
  if (account().has_rules() && positions_.empty() &&
      std::ranges::all_of(books_, [](const Book* other) { return other->positions_.empty(); })) {
    money().watch(balance(), balance(), last_deal_);
  }
}

void Book::exit_all(const Mark& mark, Reason reason) {
  orders_.clear();
  while (!positions_.empty()) {
    const Position& held = positions_[0];
    const double price = (marked_ ? capped_price : exit_price)(held, mark.bid, mark.spread);
    exit(0, held.steps, {mark.time, price, reason});
  }
}

void Book::exit_all_at_close() {
  // With finer bars, an earlier deal of this bar may bear a later time than the bar's own.
  const auto [first, last] = quotes_->finer_range(bar_);
  const std::int64_t time = first < last ? quotes_->finer(last - 1).time : quotes_->time(bar_);
  exit_all({time, quotes_->close(bar_), quotes_->spreads(bar_).close}, Reason::end);
}

// A stop that the price has jumped over fills at the new price, whether that is better or worse.
void Book::fill_gaps(const Mark& mark) {
  for (std::size_t index = 0; index < positions_.size();) {
    const Position& position = positions_[index];
    const double price = exit_price(position, mark.bid, mark.spread);
    if (position.reaches_stop_loss(price)) {
      exit(index, position.steps, {mark.time, price, Reason::stop_loss});
    } else if (position.reaches_take_profit(price)) {
      exit(index, position.steps, {mark.time, price, Reason::take_profit});
    } else {
      ++index;
    }
  }
}

// Fills the pending orders of the next part, and values the positions at its worse end.
void Book::begin_part() {
  const Quote& quote = quote_ = whole_ ? quotes_->at(bar_) : quotes_->finer(part_);
  ++part_;
  if (!whole_) {
    money().note_time(quote.time);
    const Mark open{quote.time, quote.open, quote.spreads.open};
    fill_gaps(open);
    if (!orders_.empty()) fill_orders_at(open);
  }
  if (!orders_.empty() && (whole_ || !quotes_->has_ticks())) {
    fill_orders_inside(quote, whole_ ? quotes_->end(bar_) : quotes_->finer_end(part_ - 1) / 1'000);
  }
  const double at_low = floating_at(quote.low, quote.spreads.low);
  const double at_high = floating_at(quote.high, quote.spreads.high);
  mark_ = {quote.time, at_low <= at_high ? quote.low : quote.high,
           at_low <= at_high ? quote.spreads.low : quote.spreads.high};
  marked_ = true;
  marked_floating_ = std::min(at_low, at_high);
  best_floating_ = std::max(at_low, at_high);
}

// Closes the largest losers while the margin level is too low, or everything after a rule has ended
// the trading. Closed markets are skipped. Returns the equity that is left.
NT_APART double Book::stop_out(Books all, double equity, std::int64_t time) {
  const auto mark_of = [&](const Book& book) {
    const Quotes& quotes = *book.quotes_;
    const std::size_t bar = book.bar_;
    const Mark mark = book.marked_
                          ? book.mark_
                          : Mark{quotes.time(bar), quotes.open(bar), quotes.spreads(bar).open};
    return Mark{std::max(time, mark.time), mark.bid, mark.spread};
  };
  const Account& account = all[0]->account();
  while (account.ended() || equity < all[0]->quotes_->terms().stop_out * all[0]->margin()) {
    Book* owner = nullptr;
    std::size_t loser = 0;
    double least = infinity;
    for (Book* book : all) {
      for (std::size_t index = 0; book->opened_ && index < book->positions_.size(); ++index) {
        const Position& position = book->positions_[index];
        const Mark mark = mark_of(*book);
        const double price = capped_price(position, mark.bid, mark.spread);
        const double result = book->profit_at(position, position.steps, price) + position.swap;
        if (result < least) owner = book, loser = index, least = result;
      }
    }
    if (!owner) break;
    const Mark mark = mark_of(*owner);
    const Position& position = owner->positions_[loser];
    owner->exit(loser, position.steps,
                {mark.time, capped_price(position, mark.bid, mark.spread),
                 account.ended() ? Reason::rule : Reason::stop_out});
    owner->marked_floating_ = owner->floating_at(mark.bid, mark.spread);
    equity = owner->equity();
  }
  return equity;
}

// Fills the stops inside the part.
void Book::end_part() {
  const Quote& quote = quote_;
  worst_ = std::min(worst_, booked_ + marked_floating_);
  for (std::size_t index = 0; index < positions_.size();) {
    Position& position = positions_[index];
    const bool is_long = position.side > 0;
    const double worst = is_long ? quote.low : quote.high + quote.spreads.high;
    const double farthest = is_long ? quote.high : quote.low + quote.spreads.low;
    double best = farthest;
    if (position.late) {
      best = exit_price(position, quote.close, quote.spreads.close);
      unclear_ |= position.reaches_take_profit(farthest) && !position.reaches_take_profit(best);
      position.late = false;
    }
    if (position.reaches_stop_loss(worst)) {
      ambiguous_ |= position.reaches_take_profit(farthest);
      exit(index, position.steps, {quote.time, position.stop_loss, Reason::stop_loss});
    } else if (position.reaches_take_profit(best)) {
      exit(index, position.steps, {quote.time, position.take_profit, Reason::take_profit});
    } else {
      // The new level counts from the next bar. To fill it in this one would assume that the price
      // ran straight to its best, which turns a random walk into a profit.
      position.stop_loss = position.trailed(best);
      ++index;
    }
  }
  if (shared_ && !whole_) {  // other symbols go on while this one waits for its next part
    mark_ = {quote.time, quote.close, quote.spreads.close};
    marked_floating_ = floating_at(mark_.bid, mark_.spread);
  }
}

}  // namespace nt
