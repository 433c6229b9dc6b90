#include "rollout/senses.hpp"

#include <numbers>

#include "runtime/interrupt.hpp"

namespace nt::rollout {
namespace {

constexpr std::int64_t day = 86'400;

double phase(std::int64_t time, std::int64_t period) {
  return 2 * std::numbers::pi * static_cast<double>(time % period) / static_cast<double>(period);
}

}  // namespace

bool Senses::update(const ClosedBar& bar, float* scene) {
  const auto features = features_.update(bar);
  for (std::size_t i = 0; i < bar_features; ++i) scene[i] = static_cast<float>(features[i]);
  float* const clock = scene + bar_features;
  clock[0] = static_cast<float>(std::sin(phase(bar.time, 365 * day)));
  clock[1] = static_cast<float>(std::cos(phase(bar.time, 30 * day)));
  clock[2] = static_cast<float>(std::sin(phase(bar.time, 7 * day)));
  clock[3] = static_cast<float>(std::sin(phase(bar.time, day)));
  for (std::size_t i = 0; i < extras_; ++i) {
    clock[time_features + i] = static_cast<float>(bar.extra[i]);
  }
  return std::none_of(scene, scene + width(), [](float value) { return std::isnan(value); });
}

Scenes::Scenes(Senses senses, const ClosedBars& bars)
    : width_(senses.width()), values_(bars.size() * width_) {
  for (std::size_t bar = 0; bar < bars.size(); ++bar) {
    if (bar % 65'536 == 0) check_interrupt();
    if (!senses.update(bars[bar], values_.data() + bar * width_)) warmup_ = bar + 1;
  }
}

}  // namespace nt::rollout
