// MetaTrader 5's indicators as causal state machines: update() takes one closed bar and returns
// that bar's value, or NaN during warm-up.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <limits>
#include <utility>
#include <vector>

#include "runtime/archive.hpp"
#include "runtime/errors.hpp"

namespace nt::features {

constexpr double no_value = std::numeric_limits<double>::quiet_NaN();
constexpr std::size_t longest_period = 100'000;

inline std::size_t checked_period(std::size_t period) {
  require(period >= 1 && period <= longest_period,
          "An indicator's period must be from 1 to 100,000 bars.");
  return period;
}

enum class Fold { sum, lowest, highest };

// The sum, lowest or highest of the last `period` values in constant time, after van Herk. The
// window is an end of the last block of `period` values and the start of the present one. Nothing
// is ever subtracted, so a sum neither drifts nor remembers an outlier.
template <Fold fold>
class Window {
 public:
  explicit Window(std::size_t period) : block_(checked_period(period)) {}

  // Meaningless until full().
  double update(double value) {
    start_ = position_ == 0 ? value : join(start_, value);
    block_[position_] = value;
    if (++position_ < block_.size()) return join(block_[position_], start_);
    for (std::size_t i = block_.size() - 1; i > 1; --i)
      block_[i - 1] = join(block_[i - 1], block_[i]);
    position_ = 0;
    full_ = true;
    return start_;
  }

  bool full() const { return full_; }
  double period() const { return static_cast<double>(block_.size()); }
  std::size_t position() const { return position_; }  // in the block, of the next value
  double start() const { return start_; }

  void state(Archive& archive) {
    archive("position", position_);
    archive("full", full_);
    archive("start", start_);
    archive("block", block_);
    require(position_ < block_.size(), "an indicator's state is damaged");
  }

 private:
  static double join(double a, double b) {
    return fold == Fold::sum ? a + b : fold == Fold::lowest ? std::min(a, b) : std::max(a, b);
  }

  std::size_t position_ = 0;
  bool full_ = false;
  double start_ = 0;           // the fold of the present block so far
  std::vector<double> block_;  // its values, then from position_ on the last block's end folds
};

class Sma {
 public:
  explicit Sma(std::size_t period) : sum_(period) {}

  double update(double price) {
    const double sum = sum_.update(price);
    return sum_.full() ? sum / sum_.period() : no_value;
  }

  void state(Archive& archive) { archive("sum", sum_); }

 private:
  Window<Fold::sum> sum_;
};

// Starts as the mean of the first `seed_bars` prices, then moves `rate` of the way to each price.
class Exponential {
 public:
  Exponential(std::size_t seed_bars, double rate)
      : seed_bars_(seed_bars), unseen_(seed_bars), rate_(rate) {}

  double update(double price) {
    if (unseen_ == 0) return value_ += rate_ * (price - value_);
    value_ += price;
    if (--unseen_ > 0) return no_value;
    return value_ /= static_cast<double>(seed_bars_);
  }

  void state(Archive& archive) {
    archive("unseen", unseen_);
    archive("value", value_);
  }

 private:
  std::size_t seed_bars_, unseen_;
  double rate_, value_ = 0;
};

struct Ema : Exponential {
  explicit Ema(std::size_t period)
      : Exponential(1, 2.0 / static_cast<double>(checked_period(period) + 1)) {}
};

struct Smma : Exponential {
  explicit Smma(std::size_t period)
      : Exponential(period, 1.0 / static_cast<double>(checked_period(period))) {}
};

// The mean of all values at first, and once they are many an EMA. So the first has no undue weight.
class RunningMean {
 public:
  explicit RunningMean(std::size_t period)
      : least_rate_(2.0 / static_cast<double>(checked_period(period) + 1)) {}

  double update(double value) {
    rate_ = rate_ > least_rate_ ? std::max(rate_ / (1 + rate_), least_rate_) : rate_;
    return mean_ += rate_ * (value - mean_);
  }

  void state(Archive& archive) {
    archive("rate", rate_);
    archive("mean", mean_);
  }

 private:
  double least_rate_, rate_ = 1e300, mean_ = 0;  // the rate goes 1, 1/2, 1/3 and so on
};

class Lwma {
 public:
  explicit Lwma(std::size_t period) : sum_(period), moment_(period) {}

  double update(double price) {
    // With the newest price at place p of its block, the one at place j weighs j - p if it is of
    // the last block, and `period` more if it is of the present one.
    const double place = static_cast<double>(sum_.position()), period = sum_.period();
    const double sum = sum_.update(price), moment = moment_.update(place * price);
    if (!sum_.full()) return no_value;
    return (moment - place * sum + period * sum_.start()) / (period * (period + 1) / 2);
  }

  void state(Archive& archive) {
    archive("sum", sum_);
    archive("moment", moment_);
  }

 private:
  Window<Fold::sum> sum_, moment_;
};

template <Fold fold>
class Extreme {
 public:
  explicit Extreme(std::size_t period) : window_(period) {}

  double update(double value) {
    const double extreme = window_.update(value);
    return window_.full() ? extreme : no_value;
  }

  void state(Archive& archive) { window_.state(archive); }

 private:
  Window<fold> window_;
};

class Lag {
 public:
  explicit Lag(std::size_t bars) : ring_(checked_period(bars), no_value) {}

  double update(double value) {
    oldest_ = oldest_ + 1 < ring_.size() ? oldest_ + 1 : 0;
    return std::exchange(ring_[oldest_], value);
  }

  void update_all(const double* values, double* outputs, std::size_t count) {
    const std::size_t size = ring_.size(), kept = std::min(count, size);
    const std::size_t read = (oldest_ + 1) % size, written = (read + count - kept) % size;
    const std::size_t read_to_end = std::min(kept, size - read);
    const std::size_t written_to_end = std::min(kept, size - written);
    outputs = std::copy_n(&ring_[read], read_to_end, outputs);
    outputs = std::copy_n(ring_.data(), kept - read_to_end, outputs);
    std::copy_n(values, count - kept, outputs);
    std::copy_n(values + count - kept, written_to_end, &ring_[written]);
    std::copy_n(values + count - kept + written_to_end, kept - written_to_end, ring_.data());
    oldest_ = (read + count - 1) % size;
  }

  void state(Archive& archive) {
    archive("ring", ring_);
    archive("oldest", oldest_);
  }

 private:
  std::vector<double> ring_;
  std::size_t oldest_ = 0;
};

class Rsi {
 public:
  explicit Rsi(std::size_t period) : gain_(period), loss_(period) {}

  double update(double price) {
    const double change = price - std::exchange(previous_, price);
    if (!std::exchange(started_, true)) return no_value;
    const double gain = gain_.update(std::max(0.0, change));
    const double total = gain + loss_.update(std::max(0.0, -change));
    return total == 0 ? 50 : 100 * (gain / total);
  }

  void state(Archive& archive) {
    archive("started", started_);
    archive("previous", previous_);
    archive("gain", gain_);
    archive("loss", loss_);
  }

 private:
  bool started_ = false;
  double previous_ = 0;
  Smma gain_, loss_;
};

class Cci {
 public:
  explicit Cci(std::size_t period) : sum_(period), prices_(period) {}

  double update(double price) {
    equal_run_ = price == previous_ ? std::min(equal_run_ + 1, prices_.size()) : 1;
    prices_[sum_.position()] = previous_ = price;
    const double mean = sum_.update(price) / sum_.period();
    if (!sum_.full()) return no_value;
    // In a flat window the mean's rounding error would be divided by itself.
    if (equal_run_ == prices_.size()) return 0;
    double deviations = 0;
    for (const double earlier : prices_) deviations += std::abs(earlier - mean);
    return sum_.period() * (price - mean) / (0.015 * deviations);
  }

  void state(Archive& archive) {
    archive("sum", sum_);
    archive("prices", prices_);
    archive("previous", previous_);
    archive("equal_run", equal_run_);
  }

 private:
  Window<Fold::sum> sum_;
  std::vector<double> prices_;
  double previous_ = 0;
  std::size_t equal_run_ = 0;
};

class Atr {
 public:
  explicit Atr(std::size_t period) : mean_(period) {}

  double update(double high, double low, double close) {
    const double range = std::max(high, previous_) - std::min(low, previous_);
    previous_ = close;
    return std::exchange(started_, true) ? mean_.update(range) : no_value;
  }

  void state(Archive& archive) {
    archive("started", started_);
    archive("previous", previous_);
    archive("mean", mean_);
  }

 private:
  bool started_ = false;
  double previous_ = 0;
  Sma mean_;
};

// The main line.
class Stochastic {
 public:
  Stochastic(std::size_t k, std::size_t slowing)
      : lowest_(k), highest_(k), heights_(slowing), ranges_(slowing) {}

  double update(double high, double low, double close) {
    const double lowest = lowest_.update(low), highest = highest_.update(high);
    if (!lowest_.full()) return no_value;
    const double heights = heights_.update(close - lowest);
    const double ranges = ranges_.update(highest - lowest);
    if (!ranges_.full()) return no_value;
    return ranges == 0 ? 100 : 100 * (heights / ranges);
  }

  void state(Archive& archive) {
    archive("lowest", lowest_);
    archive("highest", highest_);
    archive("heights", heights_);
    archive("ranges", ranges_);
  }

 private:
  Window<Fold::lowest> lowest_;
  Window<Fold::highest> highest_;
  Window<Fold::sum> heights_, ranges_;
};

// 1 if the value two bars before this one is a fractal peak, which only now is known, else 0. Of
// two equal peaks the later one counts.
class Peak {
 public:
  double update(double newest) {
    const auto [first, second, middle, fourth] = last_;
    last_ = {second, middle, fourth, newest};
    if (std::isnan(first)) return no_value;
    return middle >= std::max(first, second) && middle > std::max(fourth, newest);
  }

  void state(Archive& archive) { archive("last", last_); }

 private:
  std::array<double, 4> last_{no_value, no_value, no_value, no_value};  // oldest first
};

}  // namespace nt::features
