#include "rollout/random_actors.hpp"

#include <numeric>

namespace nt::rollout {

using std::size_t;

void RandomActions::check(const Market&, size_t passes, size_t) const {
  const auto inside = [&](const Span& span) {
    return 0 <= span.begin && span.begin <= span.end && span.end <= std::ssize(script_);
  };
  require((spans_.empty() || spans_.size() == passes) && std::ranges::all_of(spans_, inside),
          "The scripts do not fit the passes.");
}

void RandomActions::begin(size_t, Lane& lane) {
  if (spans_.empty()) return;
  unplayed_ = {script_.data() + spans_[lane.pass].begin, script_.data() + spans_[lane.pass].end};
}

void RandomActions::act(std::span<Lane> lanes) {
  Lane& lane = lanes[0];
  if (closing_ && lane.episode->taken() + 1 == lane.episode->steps()) {
    lane.action = {};
  } else if (!unplayed_.empty()) {
    lane.action = unplayed_.front();
    unplayed_ = unplayed_.subspan(1);
  } else {
    for (size_t side : {size_t{0}, sell_side}) {
      std::uint64_t bits = lane.random.bits();  // 21 for each value
      for (size_t i = 0; i < 3; ++i, bits >>= 21) {
        lane.action[side + i] = static_cast<float>(static_cast<int>(bits & 0x1fffff)) * 0x1p-21f;
      }
    }
  }
}

void RandomPolicies::check(const Market& market, size_t, size_t) const {
  require(features_.inputs() == market.scenes->width() && features_.size() > 0,
          "The features do not fit the market.");
}

void RandomPolicies::begin(size_t, Lane& lane) {
  Random& random = lane.random;
  const auto count = static_cast<std::uint32_t>(features_.size());
  const std::uint32_t used = std::min(1 + random.below(most_features), count);
  std::vector<size_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::array<double, most_features> direction{};
  double squares = 0;
  for (std::uint32_t i = 0; i < used; ++i) {
    std::swap(order[i], order[i + random.below(count - i)]);
    chosen_[i] = order[i];
    direction[i] = random.normal();
    squares += direction[i] * direction[i];
  }
  const double gain = 0.3 * std::pow(10, random.uniform());
  for (size_t i = 0; i < most_features; ++i) {
    weights_[i] = static_cast<float>(gain * direction[i] / std::sqrt(squares));
  }
  bias_ = static_cast<float>(gain * 0.3 * random.normal());
  take_profit_ = static_cast<float>(0.2 + 0.7 * random.uniform());
  stop_loss_ = static_cast<float>(0.2 + 0.7 * random.uniform());
}

void RandomPolicies::act(std::span<Lane> lanes) {
  Lane& lane = lanes[0];
  features_.apply(lane.episode->scene(), scaled_.data());
  float sum = bias_;
  for (size_t i = 0; i < most_features; ++i) sum += weights_[i] * scaled_[chosen_[i]];
  const float buy = 1 / (1 + std::exp(-sum));
  lane.action = {buy, take_profit_, stop_loss_, 1 - buy, take_profit_, stop_loss_};
}

}  // namespace nt::rollout
