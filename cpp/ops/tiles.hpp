// The innermost loops of every matrix product: a tile of sums that stays in registers. A caller
// says how a tile starts and what becomes of it, and marks itself NT_FLATTEN.
#pragma once

#include "ops/vectors.hpp"

namespace nt::ops {
inline namespace NT_ISA {

constexpr size_t panel = 2 * lanes;  // columns of a usual tile
static_assert(packing % panel == 0);

// Value (r, k) is at data[r * row_step + k * depth_step], so a transpose costs nothing.
struct Left {
  const float* data;
  size_t row_step, depth_step;
};

// Value (k, c) is at data[c / panel * panel_step + k * depth_step + c % panel].
struct Right {
  const float* data;
  size_t depth_step, panel_step = panel;
};

// Calls body(sum, row, column) for each vector of a tile.
template <size_t Rows, size_t Vectors, class Body>
XSIMD_INLINE void for_tile(Floats (&sums)[Rows][Vectors], const Body& body) {
  NT_UNROLL
  for (size_t r = 0; r < Rows; ++r) {
    NT_UNROLL
    for (size_t v = 0; v < Vectors; ++v) body(sums[r][v], r, v * lanes);
  }
}

template <class Tile>
XSIMD_INLINE void clear(Tile& sums) {
  for_tile(sums, [](Floats& sum, size_t, size_t) { sum = Floats(0.f); });
}

template <class Tile>
XSIMD_INLINE void add_to_tile(Tile& sums, const float* source, size_t stride) {
  for_tile(sums, [=](Floats& sum, size_t r, size_t c) { sum += load(source + r * stride + c); });
}

template <class Tile>
XSIMD_INLINE void store_tile(Tile& sums, float* target, size_t stride) {
  for_tile(sums, [=](Floats& sum, size_t r, size_t c) { store(target + r * stride + c, sum); });
}

// Asks for the memory of a tile, which then arrives while the tile's sums are made.
template <class Tile>
XSIMD_INLINE void prefetch_tile(Tile& sums, const float* source, size_t stride) {
  for_tile(sums, [=](Floats&, size_t r, size_t c) {
    if (c % cache_line == 0) NT_PREFETCH(source + r * stride + c);
  });
}

// left @ right, for `Vectors` vectors of columns. Each value is summed in order of depth, so it
// does not depend on the rows around it.
template <size_t Vectors>
struct Strip {
  // The sums take three quarters of the registers, and more rows would run out of addresses.
  static constexpr size_t tallest = std::min<size_t>(8, (many_registers ? 24 : 12) / Vectors);

  Left left;
  Right right;
  size_t depth;

  // Calls start(tile, its first row) before each tile's sums, and finish(tile, row) after them.
  template <class Start, class Finish>
  XSIMD_INLINE void multiply(size_t rows, const Start& start, const Finish& finish) {
    // Nearly equal heights, because a low tile leaves the multipliers waiting.
    constexpr size_t lower = tallest - 1;
    const size_t tall = rows - std::min(rows, lower * divide_up(rows, tallest));
    size_t row = 0;
    for (; row < tall * tallest; row += tallest) tile<tallest>(row, start, finish);
    for (size_t height; row < rows; row += height) {
      const size_t rest = rows - row;
      height = rest <= lower ? rest : std::min(lower, (rest + 1) / 2);
      lower_tile<lower>(height, row, start, finish);
    }
  }

 private:
  template <size_t Rows, class Start, class Finish>
  XSIMD_INLINE void tile(size_t row, const Start& start, const Finish& finish) {
    Floats sums[Rows][Vectors];
    start(sums, row);
    const float *a = left.data + row * left.row_step, *b = right.data;
    const size_t row_step = left.row_step, panel_step = right.panel_step;
    size_t remaining = depth;
    do {
      for_tile(sums, [=](Floats& sum, size_t r, size_t c) {
        sum = fma(Floats(a[r * row_step]), load(b + c / panel * panel_step + c % panel), sum);
      });
      a += left.depth_step;
      b += right.depth_step;
    } while (--remaining > 0);
    finish(sums, row);
  }

  template <size_t Rows, class Start, class Finish>
  XSIMD_INLINE void lower_tile(size_t height, size_t row, const Start& start,
                               const Finish& finish) {
    if constexpr (Rows > 0) {
      height == Rows ? tile<Rows>(row, start, finish)
                     : lower_tile<Rows - 1>(height, row, start, finish);
    }
  }
};

}  // namespace NT_ISA
}  // namespace nt::ops
