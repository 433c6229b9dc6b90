// The loops over whole columns that run on vectors. Each value is rounded as in a scalar loop.
#pragma once

#include <cstddef>

#include "features/operations.hpp"
#include "runtime/cpu.hpp"

namespace nt::features {

enum class Arithmetic { add, subtract, multiply, divide, smaller, larger, above, abs, or_zero };

// For `abs` and `or_zero`, b is the same as a. It reads and writes up to the end of the last
// vector.
template <Isa>
void compute(Arithmetic kind, Column a, Column b, double* outputs, std::size_t bars);

template <Isa>
bool any_nan(Column values, std::size_t bars);

// Writes `count` columns into rows of `width` values, (bars, count) in all.
template <Isa, class T>
void write_rows(const Column* columns, std::size_t count, T* rows, std::size_t width,
                std::size_t bars);

}  // namespace nt::features
