// Any figure of the back-test for a whole population, with every rule of the broker. Most
// candidates are added up from the courses of their trades. A book tests the others bar by bar.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "broker/course.hpp"
#include "mlp/samples.hpp"
#include "mlp/trade_lists.hpp"
#include "optimize/objective.hpp"

namespace nt::mlp {

enum class Score { net_profit, profit_factor, sharpe_ratio, recovery_factor };

// The positions that a candidate opens in a block. Bit i stands for sample i.
struct Changes {
  std::uint64_t entries, shorts;
};

class BrokerScore : public Objective {
 public:
  struct Settings {
    Score score;
    double lots;
    Stops stops;
    std::int64_t least_trades;
    double idle;  // the value of a candidate with fewer trades
    // If not empty, the stops that are decided at each bar's close, in place of those above. The
    // first values may be NaN, and no position opens there.
    std::vector<double> losses{}, profits{};
    // Traces the course of every possible trade first. That pays for more than a few candidates.
    bool traced = false;
  };

  BrokerScore(std::shared_ptr<const Samples> samples, std::shared_ptr<const Quotes> quotes,
              const Settings& settings);

  std::size_t dimensions() const override { return samples_->design().network.weight_count(); }
  void evaluate(std::span<const double> candidates, std::span<double> values) const override;

 private:
  using History = std::span<const Changes>;  // (blocks) of one candidate

  void trace_courses();
  void score_group(std::span<const double> candidates, std::span<double> values) const;
  double recall_or_score(History history) const;
  double score(History history) const;
  double by_book(History history) const;
  // These return nothing if a margin rule may have fired. If `sized`, a risk gives the volume.
  template <bool sized>
  std::optional<double> by_courses(History history) const;
  template <Score figure, bool sized>
  NT_FLATTEN std::optional<double> add_up(History history) const;
  std::optional<Stops> stops_at(std::size_t bar) const;

  std::shared_ptr<const Samples> samples_;
  std::shared_ptr<const Quotes> quotes_;
  Settings settings_;
  std::size_t first_with_stops_ = 0;  // a sample
  std::optional<Courses> tracer_;
  std::vector<Course> courses_;  // (samples, 2): of a long and of a short. It may be empty.
  TradeLists lists_;

  // A search finds many candidates with the same trades. These are the scores of recent histories.
  mutable std::mutex mutex_;
  mutable std::unordered_map<std::string, double> known_;
};

}  // namespace nt::mlp
