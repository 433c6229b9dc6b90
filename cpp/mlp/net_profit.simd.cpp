#include "mlp/net_profit.hpp"

#include <bit>

#include "mlp/integer_vectors.hpp"

namespace nt::mlp {

// Candidates lie in the lanes. The words wrap round, so they also serve for negative cents.
template <Isa>
NetProfit::Books NetProfit::by_planes(SignalScan& scan) const {
  constexpr std::size_t size = Words::size;
  Trading<Words> tradings[SignalScan::most / size];
  alignas(64) std::uint64_t all_cents[SignalScan::most] = {};
  Books books;
  while (scan.next()) {
    for (std::size_t i = 0; i < scan.candidates(); i += size) {
      Trading<Words> trading = tradings[i / size];
      Words cents = Words::load_aligned(all_cents + i);
      Words all_trades = Words::load_aligned(books.trades + i);
      for (std::size_t block = scan.first_block(); block < scan.end_block(); ++block) {
        const GroupSignals signals = scan.signals(block);
        trading.follow(Words::load_aligned(signals.buys + i),
                       Words::load_aligned(signals.sells + i), samples_->present(block),
                       samples_->session_starts()[block]);
        const auto [longs, shorts, entries, exits] = trading;
        const auto gains = gains_[block];
        const auto costs = costs_[block];
        Words gain(0), cost(0);
        for (const auto& [of_long, of_short] : gains.planes) {
          gain = gain + gain + count_bits((longs & of_long) | (shorts & of_short));
        }
        for (const auto& [plane] : costs.planes) cost = cost + cost + count_bits(entries & plane);
        const Words trades = count_bits(entries);
        gain += count_bits(longs | shorts) * static_cast<std::uint64_t>(gains.least);
        cents += gain - (cost + trades * static_cast<std::uint64_t>(costs.least));
        all_trades += trades;
      }
      tradings[i / size] = trading;
      cents.store_aligned(all_cents + i);
      all_trades.store_aligned(books.trades + i);
    }
  }
  for (std::size_t i = 0; i < scan.candidates(); ++i) {
    books.cents[i] = double(static_cast<std::int64_t>(all_cents[i]));
  }
  return books;
}

// This is compiled for each instruction set, because the wider sets step through bits faster.
template <Isa>
NetProfit::Books NetProfit::by_trades(SignalScan& scan) const {
  struct {
    Trading<std::uint64_t> trading;
    const Prices* entry = nullptr;  // of a position that outlasted its block
    std::size_t side = 0;
  } states[SignalScan::most];
  Books books;
  while (scan.next()) {
    for (std::size_t block = scan.first_block(); block < scan.end_block(); ++block) {
      const GroupSignals signals = scan.signals(block);
      const std::array<Prices, 2>* prices = &prices_[block * block_rows];
      const std::uint64_t present = samples_->present(block);
      const std::uint64_t session_starts = samples_->session_starts()[block];
      for (std::size_t i = 0, count = scan.candidates(); i < count; ++i) {
        auto& state = states[i];
        state.trading.follow(signals.buys[i], signals.sells[i], present, session_starts);
        auto [longs, shorts, entries, exits] = state.trading;
        books.trades[i] += std::popcount(entries);
        double cents = 0;
        if (state.entry && exits) {
          cents = trade_cents(*state.entry, prices[std::countr_zero(exits)][state.side]);
          exits &= exits - 1;
          state.entry = nullptr;
        }
        // Entries and exits take turns, so the lowest bit of each makes a trade.
        for (; exits; exits &= exits - 1, entries &= entries - 1) {
          const int entry = std::countr_zero(entries);
          const std::size_t side = shorts >> entry & 1;
          cents += trade_cents(prices[entry][side], prices[std::countr_zero(exits)][side]);
        }
        if (entries) {
          const int entry = std::countr_zero(entries);
          state.side = shorts >> entry & 1;
          state.entry = &prices[entry][state.side];
        }
        books.cents[i] += cents;
      }
    }
  }
  return books;
}

template NetProfit::Books NetProfit::by_planes<compiled_isa>(SignalScan&) const;
template NetProfit::Books NetProfit::by_trades<compiled_isa>(SignalScan&) const;

}  // namespace nt::mlp
