#include "features/operations.hpp"

#include <chrono>
#include <utility>

#include "features/columns.hpp"
#include "features/indicators.hpp"

namespace nt::features {
namespace {

using std::size_t;

bool has_nan(Column values, size_t bars) {
  return dispatch([&](auto isa) { return any_nan<isa()>(values, bars); });
}

// `Step` is a function of the inputs, or a class with update() and state(). A class may also have
// update_all(), which does the same as update() for many values that are not NaN.
template <class Step, size_t... input>
class BarByBar final : public Operation {
 public:
  explicit BarByBar(Step step) : step_(std::move(step)) {}

  std::unique_ptr<Operation> copy() const override { return std::make_unique<BarByBar>(step_); }
  size_t inputs() const override { return sizeof...(input); }

  void run([[maybe_unused]] const Column* inputs, double* __restrict outputs,
           size_t bars) override {
    if constexpr (requires { step_.update_all(*inputs, outputs, bars); }) {
      if (bars > 1 && !has_nan(*inputs, bars)) return step_.update_all(*inputs, outputs, bars);
    }
    // The compiler can keep a local copy of the state in registers.
    std::conditional_t<has_state, Step, Step&&> step = std::move(step_);
    for (size_t bar = 0; bar < bars; ++bar) outputs[bar] = next(step, inputs[input][bar]...);
    if constexpr (has_state) step_ = std::move(step);
  }

  void state([[maybe_unused]] Archive& archive) override {
    if constexpr (has_state) step_.state(archive);
  }

 private:
  static constexpr bool has_state = requires(Step step, Archive& archive) { step.state(archive); };

  static double next(Step& step, auto... values) {
    if ((std::isnan(values) || ...)) return no_value;
    if constexpr (has_state) {
      return step.update(values...);
    } else {
      return step(values...);
    }
  }

  Step step_;
};

class OnVectors final : public Operation {
 public:
  OnVectors(Arithmetic kind, size_t inputs) : kind_(kind), inputs_(inputs) {}

  std::unique_ptr<Operation> copy() const override { return std::make_unique<OnVectors>(*this); }
  size_t inputs() const override { return inputs_; }
  void run(const Column* inputs, double* outputs, size_t bars) override {
    dispatch([&](auto isa) { compute<isa()>(kind_, *inputs, inputs[inputs_ - 1], outputs, bars); });
  }
  void state(Archive&) override {}

 private:
  Arithmetic kind_;
  size_t inputs_;
};

template <size_t inputs, class Step>
std::unique_ptr<Operation> of(Step step) {
  return [&]<size_t... input>(std::index_sequence<input...>) {
    return std::make_unique<BarByBar<Step, input...>>(std::move(step));
  }(std::make_index_sequence<inputs>());
}

std::int64_t whole(double value) {
  return static_cast<std::int64_t>(std::min(largest_value, std::max(-largest_value, value)));
}

// From -0.5 to 0.5 of the step between round numbers, which is 0.01 for prices from 0.5 to 5.
double past_round_number(double price) {
  if (!(price > 1e-30)) return 0;
  while (price >= 500) price /= 10;
  while (price < 50) price *= 10;
  return price - static_cast<double>(whole(price + 0.5));
}

enum class TimePart { hour, weekday, day, month, days_left, minute, hour_of_week, part_of_week };

double part_of_time(TimePart part, double seconds) {
  using namespace std::chrono;
  const sys_seconds time{std::chrono::seconds(whole(seconds))};
  const sys_days day = floor<days>(time);
  const auto hour = static_cast<double>(floor<hours>(time - day).count());
  if (part == TimePart::hour) return hour;
  if (part == TimePart::minute) return static_cast<double>(floor<minutes>(time - day).count() % 60);
  const double hour_of_week = 24 * weekday(day).c_encoding() + hour;
  if (part == TimePart::hour_of_week) return hour_of_week;
  if (part == TimePart::part_of_week) return std::floor(hour_of_week / 6);
  if (part == TimePart::weekday) return weekday(day).c_encoding();
  const year_month_day date(day);
  if (part == TimePart::day) return static_cast<unsigned>(date.day());
  if (part == TimePart::month) return static_cast<unsigned>(date.month());
  return static_cast<double>((sys_days(date.year() / date.month() / last) - day).count());
}

}  // namespace

std::unique_ptr<Operation> make_operation(const std::string& name,
                                          std::span<const double> parameters) {
  const auto number = [&](size_t index) {
    require(index < parameters.size() && std::isfinite(parameters[index]),
            "A feature lacks a parameter.");
    return parameters[index];
  };
  const auto count = [&](size_t index) { return static_cast<size_t>(whole(number(index))); };

  if (name == "constant") return of<0>([value = number(0)] { return value; });
  if (name == "add") return std::make_unique<OnVectors>(Arithmetic::add, 2);
  if (name == "subtract") return std::make_unique<OnVectors>(Arithmetic::subtract, 2);
  if (name == "multiply") return std::make_unique<OnVectors>(Arithmetic::multiply, 2);
  if (name == "divide") return std::make_unique<OnVectors>(Arithmetic::divide, 2);
  if (name == "smaller") return std::make_unique<OnVectors>(Arithmetic::smaller, 2);
  if (name == "larger") return std::make_unique<OnVectors>(Arithmetic::larger, 2);
  if (name == "above") return std::make_unique<OnVectors>(Arithmetic::above, 2);
  if (name == "abs") return std::make_unique<OnVectors>(Arithmetic::abs, 1);
  if (name == "or_zero") return std::make_unique<OnVectors>(Arithmetic::or_zero, 1);
  if (name == "sqrt") return of<1>([](double x) { return std::sqrt(std::max(x, 0.0)); });
  if (name == "log") return of<1>([](double x) { return x > 0 ? std::log(x) : 0; });
  if (name == "sin") return of<1>([](double x) { return std::sin(x); });
  if (name == "cos") return of<1>([](double x) { return std::cos(x); });
  if (name == "past_round_number") return of<1>([](double x) { return past_round_number(x); });
  if (name == "remainder") {
    return of<1>([divisor = std::max<std::int64_t>(whole(number(0)), 1)](double x) {
      return static_cast<double>(whole(x) % divisor);
    });
  }
  if (name == "lookup") {
    return of<1>([values = std::vector(parameters.begin(), parameters.end())](double x) {
      const bool inside = x >= 0 && x < static_cast<int>(values.size());
      return inside ? values[static_cast<int>(x)] : 0;
    });
  }
  if (name == "calendar") {
    const auto part = static_cast<TimePart>(count(0));
    return of<1>([part](double time) { return part_of_time(part, time); });
  }
  if (name == "lag") return of<1>(Lag(count(0)));
  if (name == "lowest") return of<1>(Extreme<Fold::lowest>(count(0)));
  if (name == "highest") return of<1>(Extreme<Fold::highest>(count(0)));
  if (name == "sma") return of<1>(Sma(count(0)));
  if (name == "ema") return of<1>(Ema(count(0)));
  if (name == "running_mean") return of<1>(RunningMean(count(0)));
  if (name == "smma") return of<1>(Smma(count(0)));
  if (name == "lwma") return of<1>(Lwma(count(0)));
  if (name == "rsi") return of<1>(Rsi(count(0)));
  if (name == "cci") return of<1>(Cci(count(0)));
  if (name == "atr") return of<3>(Atr(count(0)));
  if (name == "stochastic") return of<3>(Stochastic(count(0), count(1)));
  if (name == "peak") return of<1>(Peak());
  throw InputError("There is no operation '" + name + "' for features.");
}

}  // namespace nt::features
