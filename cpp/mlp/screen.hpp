// A cheap first look at a block of rows, in 16-bit integers.
//
// The screen gives the network's last sum roughly, with a proven bound on how far it can be from
// the float32 one. A row whose sum is further than that from both cut-offs has its signal. Only the
// others, the doubts, need the real network, so the screen never changes a result.
//
// A value from -1 to 1 is held as the integer q for which it is about (q + 1/2) / 32768, and the
// values of two neighbouring inputs share a 32-bit word, as do their weights.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "mlp/network.hpp"

namespace nt::mlp {

using Pair = std::int32_t;  // two 16-bit numbers, the first in the lower half

constexpr Pair pair_of(long first, long second) {
  return static_cast<Pair>((static_cast<std::uint32_t>(first) & 0xffff) |
                           static_cast<std::uint32_t>(second) << 16);
}

constexpr std::size_t pairs_of(std::size_t values) { return divide_up(values, 2); }

// blocks: (n, inputs, block_rows), all from -1 to 1. The result: (n, pairs_of(inputs), block_rows).
AlignedVector<Pair> rough_blocks(std::span<const float> blocks, std::size_t inputs);

// The rough activation takes round(sum * sum_steps), held within 16 bits. Its result is within
// rough_activation_error of the real activation of any such sum.
constexpr int sum_steps = 3200;
inline double rough_activation_error() { return integer_isa() == Isa::avx512 ? 1.8e-4 : 2.8e-4; }

template <Isa>
void rough_activation(std::span<Pair> sums);  // whole blocks

// One network with its rule, rounded for the screen.
struct Screen {
  Screen(const Network& network, std::span<const float> weights, const SignalRule& rule);

  // The signals of every block, if the last sum cannot reach a cut-off whatever the inputs.
  std::optional<Signals> constant;

  // Empty if screening would not pay. Each hidden layer has the shift that brings its sums to
  // sum_steps, then an even number of neurons: a bias and the Pairs of weights. The last neuron
  // follows, and then one whose weights are the `leeway`.
  std::vector<std::int32_t> numbers;
  // The last sum is moved so that the cut-offs lie evenly around 0, the buying one above. Beyond
  // `outer` it surely passes one, and within `inner` surely not. A saturated neuron hardly passes
  // on the error of its sum, so each value h of the last hidden layer brings both closer by leeway
  // * h^2.
  std::int32_t inner = 0, outer = 0;
};

// One block's signals: a word for each candidate of a group. A doubt neither buys nor sells.
struct GroupSignals {
  std::uint64_t *buys, *sells, *doubts;

  void set(std::size_t candidate, Signals signals) const {
    buys[candidate] = signals.buy;
    sells[candidate] = signals.sell;
  }
};

// One block of Pairs through the screens of some candidates.
template <Isa>
void screen_block(const Network& network, const Screen* screens,
                  std::span<const std::size_t> candidates, const Pair* block, GroupSignals signals);

}  // namespace nt::mlp
