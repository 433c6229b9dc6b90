// A policy network at work: on many passes in step, or on one live account.
#pragma once

#include "ops/program.hpp"
#include "rollout/collection.hpp"
#include "runtime/aligned.hpp"

namespace nt::rollout {

// One recorded step of a policy for a batch of sequences. It maps [scaled observation |
// condition] to [action | context], where the condition is a wanted return or a style.
class PolicyRunner {
 public:
  PolicyRunner(std::shared_ptr<ops::Forward> network, Scaler scaler);

  std::size_t lanes() const { return network_->batch(); }
  std::size_t observation_size() const { return scaler_.inputs(); }
  std::size_t condition_size() const { return inputs_ - scaler_.size(); }
  std::size_t context_size() const { return outputs_ - action_size; }

  void reset(std::size_t lane) { network_->reset(lane); }
  void show(std::size_t lane, const float* observation, const float* condition);
  void run() { network_->run(); }
  Action action(std::size_t lane) const;
  const float* context(std::size_t lane) const { return output(lane) + action_size; }

 private:
  const float* output(std::size_t lane) const {
    return network_->output().data() + lane * outputs_;
  }

  std::shared_ptr<ops::Forward> network_;
  Scaler scaler_;
  std::size_t inputs_, outputs_;
};

class NetworkActor : public Actor {
 public:
  struct Exploration {
    float noise;   // each value moves by up to this much,
    double share;  // on this share of the steps
  };

  // `conditions` has a row for each pass, and `contexts` gets one for each step.
  NetworkActor(PolicyRunner runner, std::span<const float> conditions, Exploration exploration,
               std::span<float> contexts);

  std::size_t lanes() const override { return runner_.lanes(); }
  void check(const Market& market, std::size_t passes, std::size_t rows) const override;
  void begin(std::size_t index, Lane&) override { runner_.reset(index); }
  void act(std::span<Lane> lanes) override;

 private:
  void explore(Lane& lane) const;

  PolicyRunner runner_;
  std::span<const float> conditions_;
  Exploration exploration_;
  std::span<float> contexts_;
  AlignedVector<float> observation_;
};

// Decides bar by bar. A live stream and a back-test both go through update().
class Trader {
 public:
  Trader(PolicyRunner runner, std::vector<float> condition, const Sizing& sizing);

  // The number of features in a bar's row.
  std::size_t width() const { return observation_.size() - observation_size(0); }

  // `row` has the features of a closed bar, and `account` is as of the open after it.
  Target update(const float* row, const AccountState& account);

  // Goes through the rows before `stop` with a flat account. To save time the network starts
  // late, by whole cycles of its ring, but still sees all the steps that it can remember.
  struct Memory {
    std::size_t steps, cycle;
  };
  void warm_up(const FeatureTable& table, std::size_t stop, double balance, Memory memory);

  // The network's own state is not part of this.
  void state(Archive& archive) {
    archive("ready", ready_);
    archive("before", before_);
    archive("action", action_);
  }

 private:
  PolicyRunner runner_;
  std::vector<float> condition_, observation_;
  Sizing sizing_;
  bool ready_ = false;
  Money before_{};
  Action action_{};
};

}  // namespace nt::rollout
