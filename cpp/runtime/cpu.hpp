// Run-time choice of the instruction set.
//
// A hot loop is declared as `template <Isa> void loop(...)`, defined in a *.simd.cpp file that
// ends with `template void loop<compiled_isa>(...);`, and called as
// `dispatch([&](auto isa) { loop<isa()>(...); })`.
#pragma once

#include <string>
#include <type_traits>
#include <vector>

namespace nt {

enum class Isa { baseline, avx2, avx512 };  // baseline is SSE2 on x86-64 and NEON on Arm

// Names of the sets that this CPU can run, narrowest first.
std::vector<std::string> supported_isas();
std::string isa_name(Isa isa);

// The widest supported set, unless NEUROTRADE_ISA or set_isa chose another.
Isa active_isa();
void set_isa(const std::string& name);

// The set for loops that multiply 16-bit integers or count bits. On AVX-512 they use VNNI and
// VPOPCNTDQ, so the first CPUs with AVX-512, which lack those, run their AVX2 form.
Isa integer_isa();

template <class Function>
decltype(auto) dispatch(Function&& function, [[maybe_unused]] Isa isa = active_isa()) {
#if defined(__x86_64__) || defined(_M_X64)
  if (isa == Isa::avx512) return function(std::integral_constant<Isa, Isa::avx512>{});
  if (isa == Isa::avx2) return function(std::integral_constant<Isa, Isa::avx2>{});
#endif
  return function(std::integral_constant<Isa, Isa::baseline>{});
}

}  // namespace nt
