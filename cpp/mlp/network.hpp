// The article's multilayer perceptron. Every neuron gives tanh(s / 2) of its weighted sum s. The
// weights are one flat vector: layer by layer, neuron by neuron, the bias first.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "runtime/aligned.hpp"
#include "runtime/cpu.hpp"

namespace nt::mlp {

// The networks are narrow, so vector lanes hold rows (bars), not neurons. Rows travel in blocks of
// shape (values, block_rows), and a yes or no for each row of a block fills one 64-bit word.
constexpr std::size_t block_rows = 64;

class Network {
 public:
  explicit Network(std::vector<std::size_t> sizes);  // inputs, hidden layers, outputs

  std::span<const std::size_t> sizes() const { return sizes_; }
  std::size_t inputs() const { return sizes_.front(); }
  std::size_t outputs() const { return sizes_.back(); }
  std::size_t weight_count() const { return weight_count_; }
  // How many layers a SignalRule leaves to run. The last of them stops at its sum.
  std::size_t layers_run() const { return layers_run_; }

  // Twice `blocks` blocks for the values between layers, which the calling thread keeps.
  std::pair<float*, float*> scratch(std::size_t blocks = 1) const;

  // inputs: (rows, inputs()); outputs: (rows, outputs())
  void predict(std::span<const float> weights, std::span<const float> inputs,
               std::span<float> outputs) const;

 private:
  std::vector<std::size_t> sizes_;
  std::size_t weight_count_ = 0;
  std::size_t widest_layer_ = 0;
  std::size_t layers_run_;
};

// Bit i stands for row i of a block.
struct Signals {
  std::uint64_t buy, sell;
};

// Says whether the one output is above +threshold (buy) or below -threshold (sell).
//
// A neuron with a single input is a monotonic function of it. So the last layers, for as long as
// they have one neuron each, are solved once for two cut-offs on the first one's sum, and never
// run.
struct SignalRule {
  SignalRule() = default;
  SignalRule(const Network& network, std::span<const float> weights, double threshold);

  Signals signals(std::uint64_t above, std::uint64_t below) const {
    return buy_above ? Signals{above, below} : Signals{below, above};
  }

  float upper = 0, lower = 0;
  bool buy_above = true;  // else a sum above `upper` sells and one below `lower` buys
};

// The first `rows` rows of one block through the whole network. The result lies in its scratch.
template <Isa>
const float* block_outputs(const Network& network, const float* weights, const float* block,
                           std::size_t rows);

// The signals of one block. Bits past `rows` mean nothing.
template <Isa>
Signals block_signals(const Network& network, const float* weights, const SignalRule& rule,
                      const float* block, std::size_t rows);

}  // namespace nt::mlp
