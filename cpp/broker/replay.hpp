// Values the positions of an imported report between their deals, on a table of quotes.
#pragma once

#include <cstdint>
#include <span>

#include "broker/quotes.hpp"

namespace nt {

// In the units of quotes.hpp.
struct ReplayedDeal {
  std::int64_t bar, position, side;
  std::int64_t steps;    // an exit's are negative
  std::int64_t exposed;  // not 0 for an exit that may have met its bar's low and high first
  double price, entry;   // its own, and its position's after it
  double swap, profit;   // as they were booked
  double worth;          // of a point on one step, as the booked profits imply; 0 if they do not
};

// For each bar, what is to be added to the balance after its deals to give the equity.
struct Floating {
  std::span<double> at_low, at_high, at_close;
};

// Each position's deals are together and in order of time, and its last one closes it. They are
// added to `floating`. The swap that the quotes would have charged goes into `own_swaps`, at each
// position's last deal.
void replay(const Quotes& quotes, std::span<const ReplayedDeal> deals, const Floating& floating,
            std::span<double> own_swaps);

}  // namespace nt
