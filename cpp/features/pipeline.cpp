#include "features/pipeline.hpp"

#include <chrono>

#include "features/columns.hpp"
#include "features/indicators.hpp"
#include "runtime/interrupt.hpp"
#include "runtime/thread_pool.hpp"

namespace nt::features {

using std::size_t;

namespace {

// While the branches work on one chunk of bars, the trunk works on the next. Each goes through
// its chunk a block at a time, so that the values of their steps stay in the fastest cache.
constexpr size_t block_bars = 128, chunk_bars = 8 * block_bars, branch_width = 32;
constexpr size_t padding = 8;  // spreads the values over the sets of the cache

}  // namespace

Pipeline::Pipeline(size_t sources, std::vector<Step> steps, std::vector<size_t> outputs)
    : sources_(sources),
      steps_(std::move(steps)),
      outputs_(std::move(outputs)),
      branches_(divide_up(width(), branch_width)),
      places_(sources + steps_.size()) {
  // For each value, the one branch that needs it, or else the trunk.
  std::vector<Branch*> owners(places_.size());
  const auto claim = [&](size_t value, size_t known, Branch* branch) {
    require(value < known, "A feature has the wrong inputs.");
    owners[value] = !owners[value] || owners[value] == branch ? branch : &trunk_;
  };
  for (size_t i = 0; i < width(); ++i) {
    claim(outputs_[i], places_.size(), &branches_[i / branch_width]);
  }
  size_t most_columns = branch_width;
  for (size_t value = places_.size(); value-- > sources_;) {
    const Step& step = steps_[value - sources_];
    require(step.operation && step.inputs.size() == step.operation->inputs(),
            "A feature has the wrong inputs.");
    if (!owners[value]) owners[value] = &trunk_;
    for (const size_t input : step.inputs) claim(input, value, owners[value]);
    most_columns = std::max(most_columns, step.inputs.size());
  }

  size_t size = 0;
  for (size_t value = 0; value < places_.size(); ++value) {
    places_[value] = {size, value < sources_ || owners[value] == &trunk_};
    size += (places_[value].shared ? 2 * chunk_bars : block_bars) + padding;
    if (value >= sources_) owners[value]->steps.push_back(value - sources_);
  }
  values_.resize(size);
  trunk_.columns.resize(most_columns);
  for (Branch& branch : branches_) branch.columns.resize(most_columns);
}

std::shared_ptr<Pipeline> Pipeline::copy() const {
  auto other = std::make_shared<Pipeline>(*this);
  for (Step& step : other->steps_) step.operation = step.operation->copy();
  return other;
}

void Pipeline::run_steps(Branch& branch, size_t offset, size_t bars) {
  for (const size_t number : branch.steps) {
    const Step& step = steps_[number];
    Column* input = branch.columns.data();
    for (const size_t value : step.inputs) *input++ = values_of(value, offset);
    step.operation->run(branch.columns.data(), values_of(sources_ + number, offset), bars);
  }
}

template <class T>
void Pipeline::run_branch(size_t number, T* rows, size_t first, size_t bars) {
  Branch& branch = branches_[number];
  const size_t left = number * branch_width, columns = std::min(branch_width, width() - left);
  for (size_t offset = 0; offset < bars; offset += block_bars) {
    const size_t count = std::min(block_bars, bars - offset);
    const size_t place = (first + offset) % (2 * chunk_bars);
    run_steps(branch, place, count);
    for (size_t i = 0; i < columns; ++i) {
      const Column values = branch.columns[i] = values_of(outputs_[left + i], place);
      for (size_t bar = 0; bar < count && std::isnan(values[bar]); ++bar) {
        branch.warmup = std::max(branch.warmup, first + offset + bar + 1);
      }
    }
    T* const corner = rows + (first + offset) * width() + left;
    dispatch([&](auto isa) {
      write_rows<isa()>(branch.columns.data(), columns, corner, width(), count);
    });
  }
}

void Pipeline::run_trunk(const Column* sources, size_t first, size_t stop) {
  for (size_t bar = first; bar < stop; bar += block_bars) {
    const size_t count = std::min(block_bars, stop - bar), place = bar % (2 * chunk_bars);
    for (size_t i = 0; i < sources_; ++i) std::copy_n(sources[i] + bar, count, values_of(i, place));
    run_steps(trunk_, place, count);
  }
}

template <class T>
size_t Pipeline::run(const Column* sources, T* rows, size_t bars) {
  run_trunk(sources, 0, std::min(chunk_bars, bars));
  for (size_t first = 0; first < bars; first += chunk_bars) {
    if (first) check_interrupt();
    const size_t next = std::min(first + chunk_bars, bars), tasks = 1 + branches_.size();
    const auto run_task = [&](size_t task) {
      if (task == 0) return run_trunk(sources, next, std::min(next + chunk_bars, bars));
      run_branch(task - 1, rows, first, next - first);
    };
    if (branches_.size() > 1 && bars >= block_bars) {
      parallel_for(tasks, run_task);
    } else {
      for (size_t task = 0; task < tasks; ++task) run_task(task);
    }
  }
  size_t warmup = 0;
  for (Branch& branch : branches_) warmup = std::max(warmup, std::exchange(branch.warmup, 0));
  return warmup;
}

template size_t Pipeline::run(const Column*, float*, size_t);
template size_t Pipeline::run(const Column*, double*, size_t);

namespace {

class OnLongerBars final : public Operation {
 public:
  OnLongerBars(std::shared_ptr<Pipeline> inner, std::vector<Join> joins, std::int64_t length,
               std::int64_t timeframe)
      : inner_(std::move(inner)),
        joins_(std::move(joins)),
        length_(length),
        timeframe_(static_cast<double>(timeframe)),
        bar_(joins_.size()) {
    require(length > 0 && !bar_.empty() && inner_->sources() == bar_.size() && inner_->width() == 1,
            "A feature has the wrong inputs.");
    for (const double& value : bar_) sources_.push_back(&value);
  }

  std::unique_ptr<Operation> copy() const override {
    auto other = std::make_unique<OnLongerBars>(*this);
    other->inner_ = inner_->copy();
    for (size_t i = 0; i < bar_.size(); ++i) other->sources_[i] = &other->bar_[i];
    return other;
  }

  size_t inputs() const override { return joins_.size(); }

  void run(const Column* inputs, double* outputs, size_t bars) override {
    for (size_t bar = 0; bar < bars; ++bar) {
      const double time = inputs[0][bar];
      if (open_ && time >= end_) close();  // its last bars were missing, as before a weekend
      if (!open_) begin(time);
      for (size_t i = 1; i < bar_.size(); ++i) {
        bar_[i] = open_ ? joined(joins_[i], bar_[i], inputs[i][bar]) : inputs[i][bar];
      }
      open_ = true;
      if (time + timeframe_ >= end_) close();
      outputs[bar] = value_;
    }
  }

  void state(Archive& archive) override {
    archive("inner", *inner_);
    archive("bar", bar_);
    archive("open", open_);
    archive("end", end_);
    archive("value", value_);
  }

 private:
  static double joined(Join join, double earlier, double later) {
    if (join == Join::highest) return std::max(earlier, later);
    if (join == Join::lowest) return std::min(earlier, later);
    return join == Join::sum ? earlier + later : join == Join::last ? later : earlier;
  }

  // As in MetaTrader, weeks begin on Sundays, and a multiple of 30 days is calendar months.
  void begin(double time) {
    using namespace std::chrono;
    constexpr std::int64_t one_day = 86'400, one_week = 7 * one_day, one_month = 30 * one_day;
    if (length_ % one_month) {
      const double origin = length_ % one_week ? 0 : 3 * one_day;
      const auto length = static_cast<double>(length_);
      bar_[0] = origin + std::floor((time - origin) / length) * length;
      end_ = bar_[0] + length;
      return;
    }
    const year_month_day date{sys_days(days(static_cast<int>(std::floor(time / one_day))))};
    const months span(length_ / one_month);
    const auto first = date.year() / date.month() - (date.year() / date.month() - 1970y / 1) % span;
    bar_[0] = static_cast<double>(sys_days(first / 1).time_since_epoch().count()) * one_day;
    end_ = static_cast<double>(sys_days((first + span) / 1).time_since_epoch().count()) * one_day;
  }

  void close() {
    inner_->run(sources_.data(), &value_, 1);
    open_ = false;
  }

  std::shared_ptr<Pipeline> inner_;
  std::vector<Join> joins_;
  std::int64_t length_;
  double timeframe_;
  std::vector<double> bar_;  // the longer bar that is open, if one is
  std::vector<Column> sources_;
  bool open_ = false;
  double end_ = 0, value_ = no_value;
};

}  // namespace

std::unique_ptr<Operation> on_longer_bars(std::shared_ptr<Pipeline> inner, std::vector<Join> joins,
                                          std::int64_t length, std::int64_t timeframe) {
  return std::make_unique<OnLongerBars>(std::move(inner), std::move(joins), length, timeframe);
}

}  // namespace nt::features
