// A training history laid out for many candidates: only the bars that need the network.
#pragma once

#include <vector>

#include "mlp/advisor.hpp"

namespace nt::mlp {

// One candidate's trading over a block of samples. Bit i stands for sample i.
struct Trading {
  std::uint64_t entries;  // a position opens at this sample
  std::uint64_t shorts;   // the position held in it is short
  std::uint64_t exits;    // the position held in the sample before it closes
};

// A sample is a bar in trading hours, with the inputs of the closed bars before it. A session is a
// run of samples with no bar between them; every position closes when its session ends. One empty
// sample follows the last, so that the last position has its exit too.
class Samples {
 public:
  Samples(const Design& design, const ClosedBars& bars);

  const Design& design() const { return design_; }
  std::size_t size() const { return bars_.size(); }
  std::size_t blocks() const { return size() / block_rows + 1; }
  std::span<const std::uint32_t> bars() const { return bars_; }
  std::span<const float> inputs() const { return inputs_; }  // (blocks, inputs, block_rows)
  std::span<const std::uint64_t> session_starts() const { return session_starts_; }  // (blocks)

  // The most candidates that one Pass takes.
  static constexpr std::size_t group_size = 32;

  // Takes a group of candidates through the blocks together, so that each block is read once.
  class Pass {
   public:
    Pass(const Samples& samples, std::span<const double> candidates);  // (candidates, weights)

    // What each candidate does in the next block.
    std::span<const Trading> next();

   private:
    const Samples& samples_;
    std::size_t block_ = 0, blocks_per_check_;
    std::vector<float> weights_;
    std::vector<SignalRule> rules_;
    Signals held_[group_size] = {};  // the sides of the last block
    Trading trading_[group_size];
  };

 private:
  Design design_;
  std::vector<std::uint32_t> bars_;
  AlignedVector<float> inputs_;
  std::vector<std::uint64_t> session_starts_;
};

}  // namespace nt::mlp
