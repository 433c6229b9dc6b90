#include "mlp/network.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/errors.hpp"
#include "runtime/interrupt.hpp"
#include "runtime/thread_pool.hpp"

namespace nt::mlp {

Network::Network(std::vector<std::size_t> sizes) : sizes_(std::move(sizes)) {
  require(sizes_.size() >= 2 && std::ranges::min(sizes_) >= 1,
          "A network needs inputs and at least one layer, each of at least one neuron.");
  for (std::size_t layer = 1; layer < sizes_.size(); ++layer) {
    weight_count_ += (sizes_[layer - 1] + 1) * sizes_[layer];
    widest_layer_ = std::max(widest_layer_, sizes_[layer]);
  }
  layers_run_ = sizes_.size() - 1;
  while (layers_run_ > 1 && sizes_[layers_run_ - 1] == 1) --layers_run_;
}

std::pair<float*, float*> Network::scratch(std::size_t blocks) const {
  thread_local AlignedVector<float> values;
  const std::size_t size = blocks * widest_layer_ * block_rows;
  if (values.size() < 2 * size) values.resize(2 * size);
  return {values.data(), values.data() + size};
}

void Network::predict(std::span<const float> weights, std::span<const float> input_rows,
                      std::span<float> output_rows) const {
  const std::size_t rows = input_rows.size() / inputs();
  require(weights.size() == weight_count_ && input_rows.size() == rows * inputs() &&
              output_rows.size() == rows * outputs(),
          "The weights, inputs or outputs do not have the network's sizes.");
  constexpr std::size_t task_rows = 16 * block_rows;
  parallel_for(divide_up(rows, task_rows), [&](std::size_t task) {
    check_interrupt();
    AlignedVector<float> block(inputs() * block_rows);
    const std::size_t stop = std::min(rows, (task + 1) * task_rows);
    for (std::size_t first = task * task_rows; first < stop; first += block_rows) {
      const std::size_t count = std::min(block_rows, stop - first);
      for (std::size_t row = 0; row < count; ++row) {
        for (std::size_t input = 0; input < inputs(); ++input) {
          block[input * block_rows + row] = input_rows[(first + row) * inputs() + input];
        }
      }
      const float* result = dispatch([&](auto isa) {
        return block_outputs<isa()>(*this, weights.data(), block.data(), count);
      });
      for (std::size_t row = 0; row < count; ++row) {
        for (std::size_t output = 0; output < outputs(); ++output) {
          output_rows[(first + row) * outputs() + output] = result[output * block_rows + row];
        }
      }
    }
  });
}

SignalRule::SignalRule(const Network& network, std::span<const float> weights, double threshold) {
  const auto sum_for = [](double output) {
    return std::abs(output) >= 1 ? output * HUGE_VAL : std::log((1 + output) / (1 - output));
  };
  // Buy if direction * sum > buy, sell if direction * sum < sell, for the sum of `layer`.
  double direction = 1, buy = sum_for(threshold), sell = -buy;
  for (std::size_t layer = network.sizes().size() - 1; layer > network.layers_run(); --layer) {
    const double bias = direction * weights[weights.size() - 2], slope = direction * weights.back();
    // A slope of 0 gives a cut-off that is infinite or NaN, and so the constant signal.
    buy = sum_for((buy - bias) / std::abs(slope));
    sell = sum_for((sell - bias) / std::abs(slope));
    direction = slope < 0 ? -1 : 1;
    weights = weights.first(weights.size() - 2);
  }
  buy_above = direction > 0;
  upper = static_cast<float>(buy_above ? buy : -sell);
  lower = static_cast<float>(buy_above ? sell : -buy);
}

}  // namespace nt::mlp
