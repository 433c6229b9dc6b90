#include "rollout/random_actors.hpp"

#include <numeric>

namespace nt::rollout {
namespace {

using std::size_t;

float random_position(Random& random) { return static_cast<float>(2 * random.uniform() - 1); }

Action bare_action(float position) {
  return {std::max(position, 0.f), 1, 1, std::max(-position, 0.f), 1, 1};
}

}  // namespace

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
  } else if (bare_) {
    lane.action = bare_action(random_position(lane.random));
  } else {
    for (size_t side : {size_t{0}, sell_side}) {
      std::uint64_t bits = lane.random.bits();  // 21 for each value
      for (size_t i = 0; i < 3; ++i, bits >>= 21) {
        lane.action[side + i] = static_cast<float>(static_cast<int>(bits & 0x1fffff)) * 0x1p-21f;
      }
    }
  }
}

void StyledPolicies::check(const Market& market, size_t, size_t rows) const {
  require(features_.inputs() == market.table.width && features_.size() > 0 &&
              (contexts_.empty() || contexts_.size() == rows * style_.size()),
          "The features do not fit the market or the passes.");
}

void StyledPolicies::record_style(const Lane& lane) const {
  if (!contexts_.empty()) std::ranges::copy(style_, contexts_.data() + lane.row * style_.size());
}

void RandomPolicies::begin(size_t, Lane& lane) {
  Random& random = lane.random;
  const auto count = static_cast<std::uint32_t>(features_.size());
  used_ = std::min(1 + random.below(most_features), count);
  std::vector<size_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::array<double, most_features> direction{};
  double squares = 0;
  for (std::uint32_t i = 0; i < used_; ++i) {
    std::swap(order[i], order[i + random.below(count - i)]);
    chosen_[i] = order[i];
    direction[i] = random.normal();
    squares += direction[i] * direction[i];
  }
  const double gain = 0.3 * std::pow(10, random.uniform());
  std::ranges::fill(style_, 0.f);
  for (size_t i = 0; i < used_; ++i) {
    style_[chosen_[i]] = static_cast<float>(gain * direction[i] / std::sqrt(squares));
  }
  style_[count] = static_cast<float>(gain * 0.3 * random.normal());
  for (const size_t stop : {count + 1, count + 2}) {
    style_[stop] = static_cast<float>(0.2 + 0.7 * random.uniform());
  }
}

void RandomPolicies::act(std::span<Lane> lanes) {
  Lane& lane = lanes[0];
  const float* const rest = style_.data() + features_.size();  // bias, take profit, stop loss
  float sum = rest[0];
  for (size_t i = 0; i < used_; ++i) {
    sum += style_[chosen_[i]] * features_.value(lane.episode->bar_row(), chosen_[i]);
  }
  const float buy = 1 / (1 + std::exp(-sum));
  lane.action = {buy, rest[1], rest[2], 1 - buy, rest[1], rest[2]};
  record_style(lane);
}

void PatientPolicies::begin(size_t, Lane& lane) {
  Random& random = lane.random;
  const size_t count = features_.size();
  const double gain = 1 / std::sqrt(static_cast<double>(count));
  for (size_t i = 0; i < count; ++i)
    style_[i] = static_cast<float>(gain * (lean + random.normal()));
  style_[count] = static_cast<float>(0.2 * random.normal());
  style_[count + 1] = static_cast<float>(0.8 * random.uniform());
}

void PatientPolicies::act(std::span<Lane> lanes) {
  Lane& lane = lanes[0];
  const float* const row = lane.episode->bar_row();
  const size_t count = features_.size();
  float sum = style_[count];
  for (size_t i = 0; i < count; ++i) sum += style_[i] * features_.value(row, i);
  const float aim = std::tanh(sum), slack = style_[count + 1] * (1 + row[features_.inputs() - 1]);
  const Action& last = lane.episode->last_action();
  float position = std::min(std::max(last[0] - last[sell_side], aim - slack), aim + slack);
  if (lane.random.uniform() < slip_chance) position = random_position(lane.random);
  lane.action = bare_action(position);
  record_style(lane);
}

}  // namespace nt::rollout
