#include "mlp/samples.hpp"

#include <algorithm>

#include "runtime/interrupt.hpp"

namespace nt::mlp {
namespace {

// For each sample, whether a side was held in the one before it. A side is held from its `signal`
// for as long as `keep` lasts, which is just how a carry runs through a sum.
std::uint64_t held_before(std::uint64_t signal, std::uint64_t keep, std::uint64_t last_block) {
  return ((signal | keep) + signal + (last_block >> 63)) ^ (signal | keep) ^ signal;
}

}  // namespace

Samples::Samples(const Design& design, const ClosedBars& bars) : design_(design) {
  Inputs inputs = design.inputs;
  const std::size_t most =
      std::ranges::count_if(bars.next_time, [&](auto time) { return design.hours.contain(time); });
  bars_.reserve(most);
  inputs_.resize((most / block_rows + 1) * inputs.size() * block_rows);
  session_starts_.resize(most / block_rows + 1);
  const auto start_session = [&] {
    session_starts_[size() / block_rows] |= 1ull << size() % block_rows;
  };
  for (std::size_t bar = 0; bar < bars.next_time.size(); ++bar) {
    if (bar % 1024 == 1023) check_interrupt();
    inputs.update(bars, bar);
    if (!inputs.ready() || !design.hours.contain(bars.next_time[bar])) continue;
    const std::size_t block = size() / block_rows, row = size() % block_rows;
    inputs.write(&inputs_[block * inputs.size() * block_rows + row], block_rows);
    if (bars_.empty() || bars_.back() != bar) start_session();
    bars_.push_back(static_cast<std::uint32_t>(bar + 1));
  }
  start_session();
  inputs_.resize(blocks() * inputs.size() * block_rows);
  session_starts_.resize(blocks());
}

Samples::Pass::Pass(const Samples& samples, std::span<const double> candidates)
    : samples_(samples),
      blocks_per_check_(1 + 200'000 / candidates.size()),
      weights_(candidates.begin(), candidates.end()) {
  const Design& design = samples.design_;
  const std::size_t count = design.network.weight_count();
  rules_.reserve(weights_.size() / count);
  for (std::size_t first = 0; first < weights_.size(); first += count) {
    rules_.emplace_back(design.network, std::span(weights_).subspan(first, count),
                        design.threshold);
  }
}

std::span<const Trading> Samples::Pass::next() {
  if (block_ % blocks_per_check_ == 0) check_interrupt();
  const Network& network = samples_.design_.network;
  const std::size_t rows = std::min(block_rows, samples_.size() - block_ * block_rows);
  const float* inputs = &samples_.inputs_[block_ * network.inputs() * block_rows];
  Signals signals[group_size];
  dispatch([&](auto isa) {
    block_signals<isa()>(network, weights_.data(), rules_, inputs, rows, signals);
  });

  const std::uint64_t present = rows == block_rows ? ~0ull : (1ull << rows) - 1;
  const std::uint64_t same_session = ~samples_.session_starts_[block_++];
  for (std::size_t index = 0; index < rules_.size(); ++index) {
    const std::uint64_t buy = signals[index].buy & present, sell = signals[index].sell & present;
    const std::uint64_t keep = same_session & ~(buy | sell);
    Signals& held = held_[index];
    const std::uint64_t was_long = held_before(buy, keep, held.buy);
    const std::uint64_t was_short = held_before(sell, keep, held.sell);
    held = {buy | (keep & was_long), sell | (keep & was_short)};
    const std::uint64_t stays = same_session & ((held.buy & was_long) | (held.sell & was_short));
    trading_[index] = {(held.buy | held.sell) & ~stays, held.sell, (was_long | was_short) & ~stays};
  }
  return {trading_, rules_.size()};
}

}  // namespace nt::mlp
