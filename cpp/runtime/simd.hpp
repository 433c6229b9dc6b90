// Vector types for *.simd.cpp files, which are compiled once per instruction set (see cpu.hpp).
// Whatever such a file or its headers define belongs in an unnamed namespace or in the inline
// namespace NT_ISA, so that the linker never swaps one set's code for another's.
#pragma once

#include <cstddef>
#include <xsimd/xsimd.hpp>

#include "runtime/cpu.hpp"

namespace nt {
inline namespace NT_ISA {

constexpr Isa compiled_isa = Isa::NT_ISA;

using Floats = xsimd::batch<float>;
using Doubles = xsimd::batch<double>;
constexpr std::size_t lanes = Floats::size;

}  // namespace NT_ISA
}  // namespace nt
