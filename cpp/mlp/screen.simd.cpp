#include "mlp/screen.hpp"

#include <bit>

#include "mlp/rough_activation.hpp"
#include "runtime/hints.hpp"

namespace nt::mlp {
namespace {

using std::size_t;

constexpr size_t tile_vectors = 4, tile_rows = tile_vectors * lanes;
constexpr size_t most_neurons = many_registers ? 4 : 2;  // of a tile
constexpr size_t screened_together = 4;                  // candidates with hidden layers

template <size_t Neurons>
using Tile = Ints[Neurons][tile_vectors];

// It is made on first use, because other CPUs must never run the code of this file.
const RoughActivation& activation() {
  static const RoughActivation only;
  return only;
}

NT_FLATTEN void activate(std::span<Pair> sums) {
  const RoughActivation function = activation();
  for (Pair* tile = sums.data(); tile < sums.data() + sums.size(); tile += tile_rows) {
    Shorts values[tile_vectors];
    each<tile_vectors>([&](auto v) { values[v] = halves(Ints::load_aligned(tile + v * lanes)); });
    function(values);
    each<tile_vectors>([&](auto v) { joined(values[v]).store_aligned(tile + v * lanes); });
  }
}

// neuron(n) points to a bias and `pairs` Pairs of weights. With `Squares`, the last neuron weighs
// the squares of the values.
template <bool Squares = false, size_t Neurons, class Neuron>
XSIMD_INLINE void sum_tile(Tile<Neurons>& sums, const Neuron& neuron, size_t pairs,
                           const Pair* block) {
  const auto each_sum = [](const auto& step) {
    each<Neurons * tile_vectors>([&](auto i) { step(i / tile_vectors, i % tile_vectors); });
  };
  Totals totals[Neurons][tile_vectors];
  each_sum([&](auto n, auto v) { totals[n][v] = std::bit_cast<Totals>(Ints(*neuron(n))); });
  size_t pair = 0;
  do {
    ++pair;
    each_sum([&](auto n, auto v) {
      Ints values = Ints::load_aligned(block + v * lanes);
      if (Squares && n + 1 == Neurons) values = joined(times(halves(values), halves(values)));
      add_pair_products(totals[n][v], values, Ints(neuron(n)[pair]));
    });
    block += block_rows;
  } while (pair != pairs);
  each_sum([&](auto n, auto v) { sums[n][v] = std::bit_cast<Ints>(totals[n][v]); });
}

// The 16-bit sums of some neurons. block: (pairs, block_rows); outputs: (Neurons / 2, block_rows).
template <size_t Neurons>
XSIMD_INLINE void sum_neurons(Pair* outputs, const std::int32_t* numbers, int shift, size_t pairs,
                              const Pair* block) {
  for (size_t row = 0; row < block_rows; row += tile_rows) {
    Tile<Neurons> sums;
    sum_tile(sums, [=](size_t n) { return numbers + n * (1 + pairs); }, pairs, block + row);
    each<Neurons / 2>([&](auto output) {
      Ints *firsts = sums[2 * output], *seconds = sums[2 * output + 1];
      each<tile_vectors>([&](auto v) { firsts[v] >>= shift, seconds[v] >>= shift; });
      Shorts values[tile_vectors];
      each<tile_vectors / 2>(
          [&](auto v) { narrow_to_pairs(firsts + 2 * v, seconds + 2 * v, values + 2 * v); });
      Pair* out = outputs + output * block_rows + row;
      each<tile_vectors>([&](auto v) { joined(values[v]).store_aligned(out + v * lanes); });
    });
  }
}

// Writes one candidate's signals, given its last sums and the leeway of each row.
class Judge {
 public:
  XSIMD_INLINE void add(const Screen& screen, size_t row, const Ints* sums, const Ints* leeway) {
    Ints to_outer[tile_vectors], from_inner[tile_vectors];
    each<tile_vectors>([&](auto v) {
      const Ints size = xsimd::abs(sums[v]), closer = leeway ? leeway[v] : Ints(0);
      to_outer[v] = Ints(screen.outer) - closer - size;
      from_inner[v] = size - closer - Ints(screen.inner);
    });
    sure_ |= negatives(to_outer) << row;
    quiet_ |= negatives(from_inner) << row;
    negative_ |= negatives(sums) << row;
  }

  XSIMD_INLINE void write(const GroupSignals& signals, size_t candidate) const {
    signals.set(candidate, {sure_ & ~negative_, sure_ & negative_});
    signals.doubts[candidate] = ~(sure_ | quiet_);
  }

 private:
  std::uint64_t sure_ = 0, quiet_ = 0, negative_ = 0;
};

// Networks of one neuron share the loads of their inputs.
NT_FLATTEN void screen_neurons(const Screen* screens, std::span<const size_t> candidates,
                               size_t pairs, const Pair* block, GroupSignals signals) {
  constexpr size_t together = most_neurons;
  for (size_t first = 0; first < candidates.size(); first += together) {
    size_t chosen[together];
    const std::int32_t* numbers[together];
    each<together>([&](auto n) {
      chosen[n] = candidates[std::min(first + n, candidates.size() - 1)];
      numbers[n] = screens[chosen[n]].numbers.data();
    });
    Judge judges[together];
    for (size_t row = 0; row < block_rows; row += tile_rows) {
      Tile<together> sums;
      sum_tile(sums, [&](size_t n) { return numbers[n]; }, pairs, block + row);
      each<together>([&](auto n) { judges[n].add(screens[chosen[n]], row, sums[n], nullptr); });
    }
    each<together>([&](auto n) { judges[n].write(signals, chosen[n]); });
  }
}

// A narrow layer would wait for the layer before it, so a few candidates take each layer together.
NT_FLATTEN void screen_layers(const Network& network, const Screen* screens,
                              std::span<const size_t> candidates, const Pair* block,
                              GroupSignals signals) {
  const size_t* sizes = network.sizes().data();
  const auto [scratch, other_scratch] = network.scratch(screened_together);
  size_t start = 0, pairs = pairs_of(sizes[0]), stride = 0;  // from one candidate to the next
  for (size_t layer = 1; layer < network.layers_run(); ++layer) {
    auto* const outputs = reinterpret_cast<Pair*>(layer % 2 ? other_scratch : scratch);
    const size_t neurons = 2 * pairs_of(sizes[layer]);
    Pair* out = outputs;
    for (const size_t candidate : candidates) {
      const std::int32_t* numbers = screens[candidate].numbers.data() + start;
      const int shift = *numbers++;
      for (size_t left = neurons, done; left > 0; left -= done) {
        done = left >= most_neurons ? most_neurons : 2;
        done == 2 ? sum_neurons<2>(out, numbers, shift, pairs, block)
                  : sum_neurons<most_neurons>(out, numbers, shift, pairs, block);
        numbers += done * (1 + pairs);
        out += done / 2 * block_rows;
      }
      block += stride;
    }
    activate({outputs, out});
    start += 1 + neurons * (1 + pairs);
    pairs = neurons / 2;
    stride = pairs * block_rows;
    block = outputs;
  }
  for (const size_t candidate : candidates) {
    const std::int32_t* numbers = screens[candidate].numbers.data() + start;
    Judge judge;
    for (size_t row = 0; row < block_rows; row += tile_rows) {
      Tile<2> sums;
      sum_tile<true>(sums, [=](size_t n) { return numbers + n * (1 + pairs); }, pairs, block + row);
      judge.add(screens[candidate], row, sums[0], sums[1]);
    }
    judge.write(signals, candidate);
    block += stride;
  }
}

}  // namespace

template <Isa>
void rough_activation(std::span<Pair> sums) {
  activate(sums);
}

template <Isa>
void screen_block(const Network& network, const Screen* screens, std::span<const size_t> candidates,
                  const Pair* block, GroupSignals signals) {
  if (network.layers_run() == 1) {
    return screen_neurons(screens, candidates, pairs_of(network.inputs()), block, signals);
  }
  for (size_t first = 0; first < candidates.size(); first += screened_together) {
    const size_t count = std::min(screened_together, candidates.size() - first);
    screen_layers(network, screens, candidates.subspan(first, count), block, signals);
  }
}

template void rough_activation<compiled_isa>(std::span<Pair>);
template void screen_block<compiled_isa>(const Network&, const Screen*, std::span<const size_t>,
                                         const Pair*, GroupSignals);

}  // namespace nt::mlp
