// Collectors that need no network.
#pragma once

#include "rollout/collection.hpp"
#include "runtime/aligned.hpp"

namespace nt::rollout {

// Draws every value of every action afresh, once a pass has played its script.
class RandomActions : public Actor {
 public:
  struct Span {
    std::int64_t begin, end;
  };

  // Pass p first plays the part spans[p] of `script`; none does if there are no spans. With
  // `closing`, a pass's last action is all zeros. A `bare` action has the widest stops, and a
  // position that is uniform from -1 to 1.
  RandomActions(std::span<const Action> script, std::span<const Span> spans, bool closing,
                bool bare)
      : script_(script), spans_(spans), closing_(closing), bare_(bare) {}

  void check(const Market& market, std::size_t passes, std::size_t rows) const override;
  void begin(std::size_t index, Lane& lane) override;
  void act(std::span<Lane> lanes) override;

 private:
  std::span<const Action> script_, unplayed_;
  std::span<const Span> spans_;
  bool closing_, bare_;
};

// Gives each pass a style of its own: a weight for each of `features`, then `extras` more values.
class StyledPolicies : public Actor {
 public:
  void check(const Market& market, std::size_t passes, std::size_t rows) const override;

 protected:
  // Unless `contexts` is empty, it gets the style of each step.
  StyledPolicies(Scaler features, std::span<float> contexts, std::size_t extras)
      : features_(std::move(features)), style_(features_.size() + extras), contexts_(contexts) {}

  void record_style(const Lane& lane) const;

  Scaler features_;
  AlignedVector<float> style_;

 private:
  std::span<float> contexts_;
};

// Each pass buys sigmoid(gain * (w . x + bias)) and sells the rest,
// for one to three standardized features x and a unit vector w, with fixed stops.
class RandomPolicies : public StyledPolicies {
 public:
  // `features` picks the candidates for x from a bar's features. A style is
  // [gain * w | gain * bias | take profit | stop loss].
  RandomPolicies(Scaler features, std::span<float> contexts)
      : StyledPolicies(std::move(features), contexts, 3) {}

  void begin(std::size_t index, Lane& lane) override;
  void act(std::span<Lane> lanes) override;

 private:
  static constexpr std::size_t most_features = 3;

  std::array<std::size_t, most_features> chosen_{};
  std::size_t used_ = 0;
};

// Styles that trade little. Each aims at the position tanh(w . x + bias), for all the standardized
// features x, but trades only so far as to be within a slack of that. The last value of a bar's
// features is the surcharge on a trade, by which the slack grows. The stops are the widest.
class PatientPolicies : public StyledPolicies {
 public:
  // A style is [w | bias | slack].
  PatientPolicies(Scaler features, std::span<float> contexts)
      : StyledPolicies(std::move(features), contexts, 2) {}

  void begin(std::size_t index, Lane& lane) override;
  void act(std::span<Lane> lanes) override;

 private:
  // The chance that a step jumps to a random position. The steps back from there show the style.
  // Without them, a policy that copies a slow style would only learn to repeat its last action.
  static constexpr double slip_chance = 0.15;
  // The mean of a weight, in deviations. Styles that cancel out take twice as long to tell apart.
  static constexpr double lean = 0.75;
};

}  // namespace nt::rollout
