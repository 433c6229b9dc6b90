#include "classifier/inputs.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <numbers>

#include "runtime/interrupt.hpp"

namespace nt::classifier {
namespace {

using std::size_t;

constexpr size_t raw_width = 12, hour_cycles = 6;

// For each hour, the sine and the cosine of 1 to `hour_cycles` cycles a day.
const auto hour_waves = [] {
  std::array<std::array<float, 2 * hour_cycles>, 24> waves;
  for (size_t hour = 0; hour < 24; ++hour) {
    for (size_t cycle = 0; cycle < hour_cycles; ++cycle) {
      const double angle = static_cast<double>(hour * (cycle + 1) % 24) * (std::numbers::pi / 12);
      // Exact zeros, or a column that is constant but for rounding would be scaled up to noise.
      const auto cleaned = [](double x) { return std::abs(x) < 1e-9 ? 0 : static_cast<float>(x); };
      waves[hour][2 * cycle] = cleaned(std::sin(angle));
      waves[hour][2 * cycle + 1] = cleaned(std::cos(angle));
    }
  }
  return waves;
}();

struct Calendar {
  unsigned hour, weekday, month;  // Sunday is 0, January 1
};

Calendar calendar_of(std::int64_t seconds) {
  const std::chrono::sys_seconds time{std::chrono::seconds(seconds)};
  const auto day = std::chrono::floor<std::chrono::days>(time);
  return {static_cast<unsigned>((time - day).count() / 3'600),
          std::chrono::weekday(day).c_encoding(),
          static_cast<unsigned>(std::chrono::year_month_day(day).month())};
}

template <class... Values>
float* append(float* row, Values... values) {
  ((*row++ = static_cast<float>(values)), ...);
  return row;
}

}  // namespace

Inputs::Inputs(const Periods& periods, bool relative, size_t extras)
    : relative_(relative), extras_(extras), features_(periods), mean_volume_(periods.atr) {}

size_t Inputs::width() const { return raw_width + (relative_ ? 2 * hour_cycles - 1 : 0) + extras_; }

bool Inputs::update(const ClosedBar& bar, float* row) {
  const auto [body, high, low, volume, rsi, cci, atr, macd, signal] = features_.update(bar);
  const auto [hour, weekday, month] = calendar_of(bar.time);
  if (relative_) {
    const double per_atr = atr > 1e-12 * bar.close ? 1 / atr : 0;
    // A fractal turns on how near the close is to an extreme, and the root spreads those cases out.
    const auto root = [&](double distance) { return std::sqrt(std::max(distance * per_atr, 0.0)); };
    const double usual = mean_volume_.update(volume);
    row = append(row, body * per_atr, root(high - body), root(body - low),
                 usual > 0 ? (volume - usual) / (volume + usual) : 0);
    row = std::ranges::copy(hour_waves[hour], row).out;
    row = append(row, weekday, month, rsi, cci, atr / bar.close, macd * per_atr, signal * per_atr);
  } else {
    row = append(row, body, high, low, volume, hour, weekday, month, rsi, cci, atr, macd, signal);
  }
  bool whole = !std::isnan(rsi + cci + atr + signal);
  for (size_t i = 0; i < extras_; ++i) {
    row = append(row, bar.extra[i]);
    whole &= !std::isnan(bar.extra[i]);
  }
  return whole;
}

size_t Inputs::update(const ClosedBars& bars, std::span<float> rows) {
  size_t warmup = 0;
  for (size_t bar = 0; bar < bars.size(); ++bar) {
    if (bar % 4'096 == 0) check_interrupt();
    if (!update(bars[bar], rows.data() + bar * width())) warmup = bar + 1;
  }
  return warmup;
}

Scaling Scaling::of(std::span<const float> rows, size_t width) {
  require(width > 0 && rows.size() >= width, "There are no rows to scale by.");
  // Measured from the first row, so that a constant column gives exactly 0.
  std::vector<double> sum(width), squares(width);
  for (size_t start = 0; start + width <= rows.size(); start += width) {
    for (size_t i = 0; i < width; ++i) {
      const double offset = static_cast<double>(rows[start + i]) - rows[i];
      sum[i] += offset;
      squares[i] += offset * offset;
    }
  }
  Scaling scaling;
  const auto count = static_cast<double>(rows.size() / width);
  for (size_t i = 0; i < width; ++i) {
    const double offset = sum[i] / count, variance = squares[i] / count - offset * offset;
    scaling.mean.push_back(static_cast<float>(rows[i] + offset));
    scaling.factor.push_back(variance > 1e-70 ? static_cast<float>(1 / std::sqrt(variance)) : 0);
  }
  return scaling;
}

void Scaling::apply(std::span<const float> rows, std::span<float> scaled) const {
  const size_t width = mean.size();
  require(width > 0 && factor.size() == width && rows.size() % width == 0 &&
              scaled.size() == rows.size(),
          "The scaling does not fit the inputs.");
  for (size_t start = 0; start < rows.size(); start += width) {
    for (size_t i = 0; i < width; ++i) {
      const float value = (rows[start + i] - mean[i]) * factor[i];
      scaled[start + i] = std::min(std::max(value, -reach), reach);
    }
  }
}

}  // namespace nt::classifier
