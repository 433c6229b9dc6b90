#include "mlp/advisor.hpp"

#include "runtime/errors.hpp"
#include "runtime/interrupt.hpp"

namespace nt::mlp {
namespace {

std::vector<std::size_t> layer_sizes(std::size_t inputs, std::vector<std::size_t> hidden) {
  hidden.insert(hidden.begin(), inputs);
  hidden.push_back(1);
  return hidden;
}

}  // namespace

Design::Design(const InputSettings& settings, const std::vector<std::size_t>& hidden, Hours hours,
               double threshold)
    : inputs(settings),
      network(layer_sizes(inputs.size(), hidden)),
      hours(hours),
      threshold(threshold) {}

Advisor::Advisor(const Design& design, std::span<const double> weights)
    : design_(design),
      weights_(weights.begin(), weights.end()),
      block_(design.inputs.size() * block_rows) {
  require(weights.size() == design.network.weight_count(), "The weights do not fit the network.");
  rule_ = SignalRule(design.network, weights_, design.threshold);
}

int Advisor::update(double open, double high, double low, double close, const double* features,
                    std::int64_t next_time) {
  design_.inputs.update(open, high, low, close, features);
  return decide(next_time);
}

void Advisor::update(const ClosedBars& bars, std::span<std::int8_t> sides) {
  for (std::size_t bar = 0; bar < sides.size(); ++bar) {
    if (bar % 256 == 255) check_interrupt();
    design_.inputs.update(bars, bar);
    sides[bar] = static_cast<std::int8_t>(decide(bars.next_time[bar]));
  }
}

int Advisor::decide(std::int64_t next_time) {
  if (!design_.hours.contain(next_time) || !design_.inputs.ready()) return side_ = 0;
  design_.inputs.write(block_.data(), block_rows);
  Signals signals;
  dispatch([&](auto isa) {
    block_signals<isa()>(design_.network, weights_.data(), {&rule_, 1}, block_.data(), 1, &signals);
  });
  return side_ = signals.buy & 1 ? 1 : signals.sell & 1 ? -1 : side_;
}

}  // namespace nt::mlp
