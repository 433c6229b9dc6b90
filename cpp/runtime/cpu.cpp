#include "runtime/cpu.hpp"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <xsimd/xsimd.hpp>

#include "runtime/errors.hpp"

namespace nt {
namespace {

Isa widest_isa() {
  const auto cpu = xsimd::available_architectures();
  if (!cpu.fma3_avx2) return Isa::baseline;
#ifdef NT_EMULATE_AVX512
  return Isa::avx512;
#endif
  // Every CPU with these three also has the rest of x86-64-v4.
  return cpu.avx512bw && cpu.avx512dq && cpu.avx512cd ? Isa::avx512 : Isa::avx2;
}

Isa find_isa(const std::string& name) {
  const auto names = supported_isas();
  const auto found = std::find(names.begin(), names.end(), name);
  if (found != names.end()) return static_cast<Isa>(found - names.begin());
  std::string message = "This CPU cannot run the instruction set '" + name + "'. Use one of:";
  for (const auto& known : names) message += " " + known;
  throw InputError(message + ".");
}

std::atomic<Isa>& chosen_isa() {
  static std::atomic<Isa> isa = [] {
    const char* name = std::getenv("NEUROTRADE_ISA");
    return name && *name ? find_isa(name) : widest_isa();
  }();
  return isa;
}

}  // namespace

std::string isa_name(Isa isa) {
  return isa == Isa::avx512 ? "avx512" : isa == Isa::avx2 ? "avx2" : "baseline";
}

std::vector<std::string> supported_isas() {
  std::vector<std::string> names;
  for (int level = 0; level <= static_cast<int>(widest_isa()); ++level) {
    names.push_back(isa_name(static_cast<Isa>(level)));
  }
  return names;
}

Isa active_isa() { return chosen_isa().load(std::memory_order_relaxed); }

Isa integer_isa() {
#ifdef NT_EMULATE_AVX512
  return active_isa();
#endif
  // xsimd does not report VPOPCNTDQ, but it came with VBMI2: in Ice Lake and in Zen 4.
  static const bool extended = xsimd::available_architectures().avx512vnni_vbmi2;
  return extended ? active_isa() : std::min(active_isa(), Isa::avx2);
}

void set_isa(const std::string& name) { chosen_isa() = find_isa(name); }

}  // namespace nt
