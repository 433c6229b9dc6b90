// Takes a group of candidates through the samples together, so that each block is read once.
#pragma once

#include <vector>

#include "mlp/samples.hpp"
#include "mlp/screen.hpp"
#include "runtime/thread_pool.hpp"

namespace nt::mlp {

// Signals are found for a stretch of blocks at once, whose doubts then fill blocks of their own.
class SignalScan {
 public:
  static constexpr std::size_t most = 32;  // candidates

  SignalScan(const Samples& samples, std::span<const double> candidates);  // (candidates, weights)

  // Finds the signals of the next stretch, or returns false if there is none.
  bool next();

  std::size_t candidates() const { return rules_.size(); }
  std::size_t first_block() const { return first_block_; }
  std::size_t end_block() const { return end_block_; }

  // Of a block in the stretch. Whole vectors of candidates may be read.
  GroupSignals signals(std::size_t block) const {
    std::uint64_t* words = &signals_[(block - first_block_) * 3 * width_];
    return {words, words + width_, words + 2 * width_};
  }

 private:
  static constexpr std::size_t longest_stretch = 64;

  void give_up_screens(std::size_t end);
  void settle_doubts(std::size_t candidate, std::size_t end);
  Signals run_network(std::size_t candidate, const float* block, std::size_t rows) const;

  const Samples& samples_;
  const Network& network_;
  const std::size_t stretch_;
  std::size_t first_block_ = 0, end_block_ = 0;
  std::vector<float> weights_;
  std::vector<SignalRule> rules_;
  std::vector<Screen> screens_;
  std::vector<std::size_t> screened_, unscreened_;  // the candidates that are not constant
  std::size_t width_;                               // the candidates, rounded up to whole vectors
  mutable AlignedVector<std::uint64_t> signals_;    // (stretch, 3, width)
  AlignedVector<float> gathered_;                   // a block of doubts
};

// Calls score(candidates, values) on all threads, for groups that one scan can take.
template <class Score>
void in_groups(const Samples& samples, std::span<const double> candidates, std::span<double> values,
               const Score& score) {
  const Network& network = samples.design().network;
  // Groups of equal size, and as many for each thread. Large ones share the most work, but hidden
  // layers take unequal times, which smaller ones let the threads even out.
  const std::size_t count = values.size(), threads = thread_count();
  const std::size_t most = SignalScan::most / (network.layers_run() > 1 ? 2 : 1);
  const std::size_t groups = std::min(count, divide_up(count, most * threads) * threads);
  parallel_for(groups, [&](std::size_t group) {
    const std::size_t first = count * group / groups, size = count * (group + 1) / groups - first;
    score(candidates.subspan(first * network.weight_count(), size * network.weight_count()),
          values.subspan(first, size));
  });
}

}  // namespace nt::mlp
