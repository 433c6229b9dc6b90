#include "broker/matching.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <set>
#include <tuple>
#include <vector>

#include "runtime/errors.hpp"
#include "runtime/interrupt.hpp"

namespace nt {
namespace {

// The open positions of one side, in the two orders in which an exit looks for its own.
class OpenPositions {
 public:
  struct Held {
    std::int64_t volume = 0;
    double price = std::numeric_limits<double>::infinity();
    std::int64_t row = -1;
  };

  void add(const Held& held) {
    by_volume_.emplace(held.volume, held.price, held.row);
    by_price_.emplace(held.price, held.row, held.volume);
  }

  void reduce(Held held, std::int64_t volume) {
    by_volume_.erase({held.volume, held.price, held.row});
    by_price_.erase({held.price, held.row, held.volume});
    if ((held.volume -= volume) > 0) add(held);
  }

  // The position of exactly this volume that is nearest to `price`. The oldest wins a tie.
  Held nearest_equal(std::int64_t volume, double price) const {
    Held best;
    const auto consider = [&](auto place) {
      if (place == by_volume_.end() || std::get<0>(*place) != volume) return;
      const auto [held, entry, row] = *by_volume_.lower_bound({volume, std::get<1>(*place), -1});
      if (std::abs(entry - price) < std::abs(best.price - price)) best = {held, entry, row};
    };
    const auto above = by_volume_.lower_bound({volume, price, -1});
    consider(above);
    if (above != by_volume_.begin()) consider(std::prev(above));
    return best;
  }

  // The same for a partial close. It looks only at larger positions that are near `price`.
  Held nearest_larger(std::int64_t volume, double price) const {
    constexpr int most_looks = 64;
    Held best;
    const auto consider = [&](auto place) {
      const auto [entry, row, held] = *place;
      if (held > volume && std::abs(entry - price) < std::abs(best.price - price)) {
        best = {held, entry, row};
      }
    };
    auto up = by_price_.lower_bound({price, -1, 0}), down = up;
    for (int look = 0; look < most_looks; ++look) {
      if (up != by_price_.end()) consider(up++);
      if (down != by_price_.begin()) consider(--down);
    }
    return best;
  }

 private:
  std::set<std::tuple<std::int64_t, double, std::int64_t>> by_volume_;
  std::set<std::tuple<double, std::int64_t, std::int64_t>> by_price_;
};

}  // namespace

void link_by_side(std::span<ReportedDeal> deals) {
  std::array<std::int64_t, 2> held{}, first{};
  for (std::size_t row = 0; row < deals.size(); ++row) {
    ReportedDeal& deal = deals[row];
    const std::size_t side = deal.side > 0;
    if (held[side] == 0) first[side] = static_cast<std::int64_t>(row);
    const bool fits = deal.volume != 0 && held[side] + deal.volume >= 0;
    deal.position = fits ? first[side] : -1;
    held[side] += fits ? deal.volume : 0;
  }
}

void link_by_profit(std::span<ReportedDeal> deals, double worth) {
  require(worth > 0 && std::isfinite(worth), "A price move must be worth something.");
  std::array<OpenPositions, 2> sides;
  const double usual = worth;
  for (std::size_t row = 0; row < deals.size(); ++row) {
    if (row % 1024 == 0) check_interrupt();
    ReportedDeal& deal = deals[row];
    OpenPositions& open = sides[deal.side > 0];
    deal.position = deal.volume > 0 ? static_cast<std::int64_t>(row) : -1;
    if (deal.volume > 0) open.add({deal.volume, deal.price, deal.position});
    if (deal.volume >= 0) continue;

    const double signed_volume = static_cast<double>(-deal.volume * deal.side);
    const double move = deal.profit / (signed_volume * worth), implied = deal.price - move;
    auto found = open.nearest_equal(-deal.volume, implied);
    const double cent = 0.006 / std::abs(signed_volume * worth);  // the rounding, as a price
    if (const double miss = std::abs(found.price - implied); miss > cent) {
      // A whole position is the likelier, and the rate that converts a profit may have moved.
      const double allowed = miss > 0.02 * std::abs(move) ? std::max(miss / 10, cent) : cent;
      const auto larger = open.nearest_larger(-deal.volume, implied);
      if (std::abs(larger.price - implied) < allowed) found = larger;
    }
    if ((deal.position = found.row) < 0) continue;
    open.reduce(found, -deal.volume);
    const double shown = deal.profit / (signed_volume * (deal.price - found.price));
    const bool differs = std::abs(found.price - implied) > cent && std::abs(deal.profit) >= 5;
    if (differs && std::abs(shown / usual - 1) < 0.3) worth = shown;
  }
}

void price_entries(std::span<ReportedDeal> deals) {
  std::vector<double> volumes(deals.size()), entries(deals.size());
  for (ReportedDeal& deal : deals) {
    deal.entry = std::numeric_limits<double>::quiet_NaN();
    if (deal.position < 0) continue;
    const auto first = static_cast<std::size_t>(deal.position);
    require(first < deals.size(), "A deal names a position that is not there.");
    const auto volume = static_cast<double>(deal.volume);
    double& held = volumes[first];
    if (volume == 0 || held + volume < 0 || deal.side != deals[first].side) {
      deal.position = -1;
      continue;
    }
    double& entry = entries[first];
    if (volume > 0) {
      entry = held > 0 ? (entry * held + deal.price * volume) / (held + volume) : deal.price;
    }
    held += volume;
    deal.entry = entry;
  }
}

}  // namespace nt
