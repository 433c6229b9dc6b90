#include "mlp/signal_scan.hpp"

#include <algorithm>
#include <bit>

#include "runtime/interrupt.hpp"

namespace nt::mlp {
namespace {

constexpr std::size_t weights_per_interrupt_check = 1 << 22;  // each times a block
constexpr std::size_t trial_blocks = 2;

}  // namespace

SignalScan::SignalScan(const Samples& samples, std::span<const double> candidates)
    : samples_(samples),
      network_(samples.design().network),
      stretch_(std::min({longest_stretch, samples.blocks(),
                         divide_up(weights_per_interrupt_check, candidates.size())})),
      weights_(candidates.begin(), candidates.end()) {
  const std::size_t size = network_.weight_count(), count = candidates.size() / size;
  width_ = divide_up(count, 8) * 8;
  signals_.resize(stretch_ * 3 * width_);
  rules_.reserve(count);
  screens_.reserve(count);
  screened_.reserve(count);
  for (std::size_t candidate = 0; candidate < count; ++candidate) {
    const auto weights = std::span(weights_).subspan(candidate * size, size);
    const auto& rule = rules_.emplace_back(network_, weights, samples.design().threshold);
    const auto& screen = screens_.emplace_back(network_, weights, rule);
    if (screen.constant) {
      for (std::size_t i = 0; i < stretch_; ++i) signals(i).set(candidate, *screen.constant);
    } else {
      (screen.numbers.empty() ? unscreened_ : screened_).push_back(candidate);
    }
  }
}

bool SignalScan::next() {
  if (end_block_ == samples_.blocks()) return false;
  check_interrupt();
  first_block_ = end_block_;
  end_block_ = std::min(first_block_ + stretch_, samples_.blocks());
  const auto screen = dispatch([](auto isa) { return &screen_block<isa()>; }, integer_isa());
  for (std::size_t block = first_block_; block < end_block_; ++block) {
    if (block == first_block_ + trial_blocks) give_up_screens(block);
    screen(network_, screens_.data(), screened_, samples_.rough_inputs(block), signals(block));
    for (const std::size_t candidate : unscreened_) {
      signals(block).set(candidate,
                         run_network(candidate, samples_.inputs(block), samples_.rows(block)));
    }
  }
  for (const std::size_t candidate : screened_) settle_doubts(candidate, end_block_);
  return true;
}

// A screen that doubts half of the rows before block `end` costs more than it saves.
void SignalScan::give_up_screens(std::size_t end) {
  std::erase_if(screened_, [&](std::size_t candidate) {
    std::size_t doubts = 0;
    for (std::size_t block = first_block_; block < end; ++block) {
      if (const auto rows = signals(block).doubts[candidate]) doubts += std::popcount(rows);
    }
    if (2 * doubts < (end - first_block_) * block_rows) return false;
    settle_doubts(candidate, end);
    unscreened_.push_back(candidate);
    return true;
  });
}

void SignalScan::settle_doubts(std::size_t candidate, std::size_t end) {
  std::uint16_t places[longest_stretch * block_rows];  // of the doubts, among the stretch's rows
  std::size_t count = 0;
  const std::uint64_t* doubts = signals(first_block_).doubts + candidate;
  for (std::size_t i = 0; i < end - first_block_; ++i) {
    for (std::uint64_t rows = doubts[i * 3 * width_]; rows; rows &= rows - 1) {
      places[count++] = static_cast<std::uint16_t>(i * block_rows + std::countr_zero(rows));
    }
  }
  if (count == 0) return;
  const std::size_t size = network_.inputs() * block_rows;
  gathered_.resize(size);
  float* gathered = gathered_.data();
  const float* stretch = samples_.inputs(first_block_);
  for (std::size_t first = 0; first < count; first += block_rows) {
    const std::span some(places + first, std::min(block_rows, count - first));
    for (std::size_t row = 0; row < some.size(); ++row) {
      const float* source = stretch + some[row] / block_rows * size + some[row] % block_rows;
      for (std::size_t i = 0; i < size; i += block_rows) gathered[i + row] = source[i];
    }
    const Signals found = run_network(candidate, gathered, some.size());
    for (std::size_t row = 0; row < some.size(); ++row) {
      const GroupSignals home = signals(first_block_ + some[row] / block_rows);
      home.buys[candidate] |= (found.buy >> row & 1) << some[row] % block_rows;
      home.sells[candidate] |= (found.sell >> row & 1) << some[row] % block_rows;
    }
  }
}

Signals SignalScan::run_network(std::size_t candidate, const float* block, std::size_t rows) const {
  const float* weights = &weights_[candidate * network_.weight_count()];
  return dispatch([&](auto isa) {
    return block_signals<isa()>(network_, weights, rules_[candidate], block, rows);
  });
}

}  // namespace nt::mlp
