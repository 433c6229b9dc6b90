// Integer operations that xsimd lacks, for *.simd.cpp files. The plain versions say what they do.
// A file that uses them is among the integer_sources of CMakeLists.txt, and all its code must be
// dispatched by integer_isa().
#pragma once

#include <bit>
#include <cstdint>

#include "runtime/simd.hpp"

namespace nt::mlp {
namespace {

using Shorts = xsimd::batch<std::int16_t>;
using Ints = xsimd::batch<std::int32_t>;
using Words = xsimd::batch<std::uint64_t>;

// Ints that a loop adds to. GCC would copy xsimd's on every turn, but not a vector of its own.
#if defined(__GNUC__) && !XSIMD_WITH_EMULATED
using Totals = std::int32_t __attribute__((vector_size(sizeof(Ints))));
#else
using Totals = Ints;
#endif

inline Shorts halves(Ints pairs) { return xsimd::bitwise_cast<std::int16_t>(pairs); }
inline Ints joined(Shorts values) { return xsimd::bitwise_cast<std::int32_t>(values); }

// A bit for each negative number in four vectors.
inline std::uint64_t negatives(const Ints* four) {
#if XSIMD_WITH_AVX512BW
  const auto bytes = _mm512_packs_epi16(_mm512_packs_epi32(four[0], four[1]),
                                        _mm512_packs_epi32(four[2], four[3]));
  const Ints order(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
  return _mm512_movepi8_mask(_mm512_permutexvar_epi32(order, bytes));
#elif XSIMD_WITH_AVX2 && !XSIMD_WITH_EMULATED
  const auto bytes = _mm256_packs_epi16(_mm256_packs_epi32(four[0], four[1]),
                                        _mm256_packs_epi32(four[2], four[3]));
  const auto ordered = _mm256_permutevar8x32_epi32(bytes, Ints(0, 4, 1, 5, 2, 6, 3, 7));
  return static_cast<std::uint32_t>(_mm256_movemask_epi8(ordered));
#else
  std::uint64_t bits = 0;
  for (std::size_t v = 0; v < 4; ++v) bits |= (four[v] < 0).mask() << v * lanes;
  return bits;
#endif
}

#if !XSIMD_WITH_AVX2 || XSIMD_WITH_EMULATED

inline Ints first_of(Ints pairs) { return pairs << 16 >> 16; }
inline Ints second_of(Ints pairs) { return pairs >> 16; }
inline Shorts paired(Ints first, Ints second) { return halves((first & 0xffff) | second << 16); }

// Of two fractions of 32768, rounded.
inline Shorts times(Shorts a, Shorts b) {
  const auto product = [&](auto half) { return (half(joined(a)) * half(joined(b)) + 16384) >> 15; };
  return paired(product(first_of), product(second_of));
}

// Of two unsigned fractions of 65536, rounded down.
inline Shorts times_unsigned(Shorts a, Shorts b) {
  const auto product = [&](auto half) {
    const auto bits = [&](Shorts x) {
      return xsimd::bitwise_cast<std::uint32_t>(half(joined(x)) & 0xffff);
    };
    return xsimd::bitwise_cast<std::int32_t>(bits(a) * bits(b) >> 16);
  };
  return paired(product(first_of), product(second_of));
}

// table[index % 64]
inline Shorts look_up(const std::int16_t* table, Shorts index) {
  std::int16_t values[Shorts::size];
  index.store_unaligned(values);
  for (std::int16_t& value : values) value = table[value & 63];
  return Shorts::load_unaligned(values);
}

// A sign of 0 may also give 0.
inline Shorts with_sign(Shorts size, Shorts sign) {
  return xsimd::select(sign < Shorts(0), -size, size);
}

inline void add_pair_products(Totals& totals, Ints a, Ints b) {
  totals += std::bit_cast<Totals>(first_of(a) * first_of(b) + second_of(a) * second_of(b));
}

// Each of the three is two vectors.
inline void narrow_to_pairs(const Ints* firsts, const Ints* seconds, Shorts* pairs) {
  const auto held = [](Ints value) { return xsimd::clip(value, Ints(-32768), Ints(32767)); };
  for (std::size_t v = 0; v < 2; ++v) pairs[v] = paired(held(firsts[v]), held(seconds[v]));
}

inline Words count_bits(Words bits) {
  const auto every_byte = [](std::uint64_t byte) { return Words(byte * 0x0101'0101'0101'0101); };
  bits -= bits >> 1 & every_byte(0x55);
  bits = (bits & every_byte(0x33)) + (bits >> 2 & every_byte(0x33));
  bits = (bits + (bits >> 4)) & every_byte(0x0f);
  for (const int shift : {8, 16, 32}) bits += bits >> shift;
  return bits & Words(0xff);
}

#else

#if XSIMD_WITH_AVX512BW
#define NT_X86(name) _mm512_##name

inline Shorts times_unsigned(Shorts a, Shorts b) { return _mm512_mulhi_epu16(a, b); }

inline Shorts look_up(const std::int16_t* table, Shorts index) {
  return _mm512_permutex2var_epi16(Shorts::load_aligned(table), index,
                                   Shorts::load_aligned(table + 32));
}

XSIMD_INLINE void add_pair_products(Totals& totals, Ints a, Ints b) {
  totals = std::bit_cast<Totals>(_mm512_dpwssd_epi32(std::bit_cast<__m512i>(totals), a, b));
}

XSIMD_INLINE Words count_bits(Words bits) { return _mm512_popcnt_epi64(bits); }

#else
#define NT_X86(name) _mm256_##name

inline Shorts with_sign(Shorts size, Shorts sign) { return _mm256_sign_epi16(size, sign); }

XSIMD_INLINE void add_pair_products(Totals& totals, Ints a, Ints b) {
  totals += std::bit_cast<Totals>(_mm256_madd_epi16(a, b));
}

// Looks up 4 plus the count of each byte's lower half and 4 less that of its upper half, and adds
// up their differences.
XSIMD_INLINE Words count_bits(Words bits) {
  const auto repeated = [](__m128i table) { return _mm256_broadcastsi128_si256(table); };
  const auto more = repeated(_mm_setr_epi8(4, 5, 5, 6, 5, 6, 6, 7, 5, 6, 6, 7, 6, 7, 7, 8));
  const auto less = repeated(_mm_setr_epi8(4, 3, 3, 2, 3, 2, 2, 1, 3, 2, 2, 1, 2, 1, 1, 0));
  const Words lower_halves(0x0f0f'0f0f'0f0f'0f0f);
  return _mm256_sad_epu8(_mm256_shuffle_epi8(more, bits & lower_halves),
                         _mm256_shuffle_epi8(less, bits >> 4 & lower_halves));
}

#endif

inline Shorts times(Shorts a, Shorts b) { return NT_X86(mulhrs_epi16)(a, b); }

inline void narrow_to_pairs(const Ints* firsts, const Ints* seconds, Shorts* pairs) {
  const auto first = NT_X86(packs_epi32)(firsts[0], firsts[1]);
  const auto second = NT_X86(packs_epi32)(seconds[0], seconds[1]);
  pairs[0] = NT_X86(unpacklo_epi16)(first, second);
  pairs[1] = NT_X86(unpackhi_epi16)(first, second);
}

#undef NT_X86
#endif

}  // namespace
}  // namespace nt::mlp
