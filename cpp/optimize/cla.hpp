#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "runtime/cpu.hpp"

namespace nt::optimize {

using Lock = std::uint32_t;  // four bits for each decimal digit, the least significant lowest
constexpr std::size_t lock_discs = 8;

// points = lower + unit * (the number on the discs in use). locks, points: (n, d); the others (d).
template <Isa>
void lock_values(std::span<const Lock> locks, Lock in_use, std::span<const double> lower,
                 std::span<const double> unit, std::span<double> points);

}  // namespace nt::optimize
