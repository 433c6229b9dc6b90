// What an agent sees of the market: nine features of the closed bar, four of its time, and the
// user's own.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "market/indicators.hpp"

namespace nt::rollout {

constexpr std::size_t bar_features = 9, time_features = 4;
constexpr std::size_t atr_feature = 6;

struct Periods {
  std::size_t rsi, cci, atr, macd_fast, macd_slow, macd_signal;
  AppliedPrice rsi_price, cci_price;
};

struct ClosedBar {
  std::int64_t time;
  double open, high, low, close, volume;
  const double* extra;
};

struct ClosedBars {
  std::span<const std::int64_t> time;
  std::span<const double> open, high, low, close;
  std::span<const double> volume;  // may be empty
  std::span<const double> extra;   // (bars, extras)

  std::size_t size() const { return time.size(); }
  std::size_t extras() const { return size() ? extra.size() / size() : 0; }
  ClosedBar operator[](std::size_t i) const {
    return {time[i],
            open[i],
            high[i],
            low[i],
            close[i],
            volume.empty() ? 0 : volume[i],
            extra.data() + i * extras()};
  }
};

class Senses {
 public:
  Senses(const Periods& periods, std::size_t extras);

  std::size_t extras() const { return extras_; }
  std::size_t width() const { return bar_features + time_features + extras_; }

  // Writes [bar | time | extra], and tells whether every value is past its warm-up.
  bool update(const ClosedBar& bar, float* scene);
  // Only keeps the indicators up to date, which is several times quicker.
  void skip(const ClosedBar& bar);

  template <class Archive>
  void state(Archive& archive) {
    archive(rsi_, cci_, atr_, macd_);
  }

 private:
  void advance(const ClosedBar& bar, float* features);

  AppliedPrice rsi_price_, cci_price_;
  std::size_t extras_;
  Rsi rsi_;
  Cci cci_;
  Atr atr_;
  Macd macd_;
};

// The scene after each bar of a history, which all the passes over it share.
class Scenes {
 public:
  Scenes(Senses senses, const ClosedBars& bars);

  std::size_t size() const { return values_.size() / width_; }
  std::size_t width() const { return width_; }
  std::size_t warmup() const { return warmup_; }  // the bars before the first whole scene
  const float* operator[](std::size_t bar) const { return values_.data() + bar * width_; }

 private:
  std::size_t width_, warmup_ = 0;
  std::vector<float> values_;
};

}  // namespace nt::rollout
