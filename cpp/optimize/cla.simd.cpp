#include "optimize/cla.hpp"

namespace nt::optimize {

template <Isa>
void lock_values(std::span<const Lock> locks, Lock in_use, std::span<const double> lower,
                 std::span<const double> unit, std::span<double> points) {
  for (std::size_t row = 0; row < locks.size(); row += lower.size()) {
    for (std::size_t j = 0; j < lower.size(); ++j) {
      // Joins neighbouring digits, then pairs, then fours.
      Lock number = locks[row + j] & in_use;
      number -= (number >> 4 & 0x0f0f0f0f) * (0x10 - 10);
      number -= (number >> 8 & 0x00ff00ff) * (0x100 - 100);
      number -= (number >> 16) * (0x10000 - 10000);
      points[row + j] = lower[j] + unit[j] * static_cast<std::int32_t>(number);
    }
  }
}

template void lock_values<Isa::NT_ISA>(std::span<const Lock>, Lock, std::span<const double>,
                                       std::span<const double>, std::span<double>);

}  // namespace nt::optimize
