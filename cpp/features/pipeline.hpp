// Computes features from the columns of closed bars. One bar at a time or many at once, each bar
// goes through the same operations, so a stream and a back-test get the same values.
#pragma once

#include <vector>

#include "features/operations.hpp"
#include "runtime/aligned.hpp"

namespace nt::features {

class Pipeline {
 public:
  // Values are numbered: first the `sources` that run() is given, then the steps in their order.
  struct Step {
    std::string name;  // of its state in a file
    std::shared_ptr<Operation> operation;
    std::vector<std::size_t> inputs;
  };

  Pipeline(std::size_t sources, std::vector<Step> steps, std::vector<std::size_t> outputs);

  std::shared_ptr<Pipeline> copy() const;  // with a state of its own

  std::size_t sources() const { return sources_; }
  std::size_t width() const { return outputs_.size(); }

  // rows: (bars, width). Returns how many of them, from the first on, lack a value.
  template <class T>
  std::size_t run(const Column* sources, T* rows, std::size_t bars);

  void state(Archive& archive) {
    for (const Step& step : steps_) archive(step.name, *step.operation);
  }

 private:
  // The steps that only some neighbouring outputs need. Branches can run on different threads.
  struct Branch {
    std::vector<std::size_t> steps;
    std::vector<Column> columns;  // room for the inputs of one step, or for the branch's outputs
    std::size_t warmup = 0;
  };

  // Where a value is kept. A shared value has room for two chunks of bars, any other for a block.
  struct Place {
    std::size_t start = 0;
    bool shared = false;
  };

  double* values_of(std::size_t value, std::size_t offset) {
    return &values_[places_[value].start + (places_[value].shared ? offset : 0)];
  }
  // For one block, whose shared values begin at `offset`.
  void run_steps(Branch& branch, std::size_t offset, std::size_t bars);
  void run_trunk(const Column* sources, std::size_t first, std::size_t stop);
  template <class T>
  void run_branch(std::size_t number, T* rows, std::size_t first, std::size_t bars);

  std::size_t sources_;
  std::vector<Step> steps_;
  std::vector<std::size_t> outputs_;
  Branch trunk_;  // the steps that several branches need
  std::vector<Branch> branches_;
  std::vector<Place> places_;  // of each value, in values_
  AlignedVector<double> values_;
};

// How the values of shorter bars make that of a longer one.
enum class Join { first, highest, lowest, last, sum };

// The one output of `inner` on bars of `length` seconds, as of the last of those that has closed.
// Its first source is the time, and the bars that it is given are `timeframe` seconds long.
std::unique_ptr<Operation> on_longer_bars(std::shared_ptr<Pipeline> inner, std::vector<Join> joins,
                                          std::int64_t length, std::int64_t timeframe);

}  // namespace nt::features
