// Checks of the core without Python, for platforms that can only be cross-compiled and emulated.
// Each instruction set of the machine is compared with plain arithmetic.
#include <atomic>
#include <cmath>
#include <cstdio>
#include <numeric>

#include "features/indicators.hpp"
#include "features/pipeline.hpp"
#include "mlp/broker_score.hpp"
#include "mlp/net_profit.hpp"
#include "ops/buffer.hpp"
#include "ops/matrix.hpp"
#include "optimize/optimizer.hpp"
#include "runtime/random.hpp"
#include "runtime/thread_pool.hpp"

namespace {

using namespace nt;

int passed = 0, failed = 0;

void check(bool holds, const char* what) {
  ++(holds ? passed : failed);
  if (!holds) std::printf("FAILED on %s: %s\n", isa_name(active_isa()).c_str(), what);
}

template <class Number>
std::vector<Number> uniform(std::size_t count, std::uint64_t seed) {
  Random random(seed);
  std::vector<Number> values(count);
  for (Number& value : values) value = static_cast<Number>(2 * random.uniform() - 1);
  return values;
}

struct Market {
  std::vector<std::int64_t> time;
  std::vector<double> open, high, low, close;

  explicit Market(std::size_t bars) {
    double points = 150'000;
    for (const double move : uniform<double>(bars, 1)) {
      time.push_back(3'600 * static_cast<std::int64_t>(time.size()));
      open.push_back(points / 1e3);
      close.push_back((points += std::round(200 * move)) / 1e3);
      high.push_back(std::max(open.back(), close.back()) + 0.02);
      low.push_back(std::min(open.back(), close.back()) - 0.03);
    }
  }
};

void check_threads() {
  std::atomic<std::size_t> sum = 0;
  for (int job = 0; job < 100; ++job) parallel_for(100, [&](std::size_t task) { sum += task; });
  check(sum == 100 * 4'950, "every task runs once");
  bool arrived = false;
  try {
    parallel_for(100, [](std::size_t task) { require(task != 77, "stop"); });
  } catch (const InputError&) {
    arrived = true;
  }
  check(arrived, "a task's exception reaches the caller");
}

void check_archive() {
  features::Rsi saved(14), loaded(14);
  for (const double close : Market(30).close) saved.update(close);
  State state = Archive::save(saved);
  Archive::load(loaded, state);
  check(loaded.update(150) == saved.update(150), "a loaded RSI goes on like the saved one");
  bool refused = false;
  try {
    state.at("gain.unseen") = {-1};
    Archive::load(loaded, state);
  } catch (const InputError&) {
    refused = true;
  }
  check(refused, "a negative count is refused");
}

// Compares y with tanh(scale * (bias + weight . x)); weights: (neurons, 1 + inputs), bias first.
bool is_layer(const float* y, const float* x, const std::vector<float>& weights, std::size_t rows,
              std::size_t inputs, double scale) {
  bool close = true;
  for (std::size_t row = 0; row < rows; ++row, x += inputs) {
    for (auto weight = weights.begin(); weight != weights.end(); weight += 1 + inputs) {
      const double sum = std::inner_product(x, x + inputs, weight + 1, double{*weight});
      close &= std::abs(*y++ - std::tanh(scale * sum)) < 1e-5;
    }
  }
  return close;
}

void check_layers() {
  constexpr std::size_t rows = 131, inputs = 13, neurons = 19;
  const auto weights = uniform<float>(neurons * (1 + inputs), 2);
  auto x = uniform<float>(rows * inputs + ops::slack, 3);
  std::vector<float> y(rows * neurons);
  mlp::Network({inputs, neurons}).predict(weights, {x.data(), rows * inputs}, y);
  check(is_layer(y.data(), x.data(), weights, rows, inputs, 0.5), "the advisor's layer");

  const auto run = [](const char* name, const std::vector<ops::Argument>& arguments) {
    dispatch([&](auto isa) { ops::find_kernel<isa()>(name).run(arguments.data()); });
  };
  const ops::Buffer weight(inputs * neurons), bias(neurons), packed(inputs * ops::packing);
  for (std::size_t neuron = 0; neuron < neurons; ++neuron) {
    const float* own = &weights[neuron * (1 + inputs)];
    bias.data()[neuron] = *own;
    for (std::size_t i = 0; i < inputs; ++i) weight.data()[i * neurons + neuron] = own[1 + i];
  }
  const auto matrix = [](float* data, std::size_t height, std::size_t width) {
    return ops::Argument{{data, height, width, width}};
  };
  const auto number = [](auto value) { return ops::Argument{{}, static_cast<double>(value)}; };
  const auto packing = matrix(packed.data(), inputs, ops::packing);
  y.resize(y.size() + ops::slack);
  run("Pack",
      {packing, matrix(weight.data(), inputs, neurons), number(0), number(0), number(inputs)});
  run("DenseForward", {matrix(y.data(), rows, neurons), matrix(x.data(), rows, inputs), packing,
                       matrix(bias.data(), 1, neurons), number(ops::Function::tanh)});
  check(is_layer(y.data(), x.data(), weights, rows, inputs, 1), "the dense layer");

  // Rows share their sums across the lanes, so each must get its own back.
  std::vector<float> factors(rows);
  run("LayerNormForward", {matrix(y.data(), rows, inputs),
                           matrix(factors.data(), rows, 1),
                           matrix(x.data(), rows, inputs),
                           {},
                           number(1)});
  bool standard = true;
  for (const float* row = y.data(); row < y.data() + rows * inputs; row += inputs) {
    standard &= std::abs(std::accumulate(row, row + inputs, 0.0)) < 1e-4 &&
                std::abs(std::inner_product(row, row + inputs, row, 0.0) / inputs - 1) < 1e-3;
  }
  check(standard, "layer normalization");
}

struct AdvisorInputs {
  explicit AdvisorInputs(const Market& market) : rows(6 * market.time.size()) {
    using features::make_operation;
    features::Pipeline pipeline(
        4,
        {{"stochastic", make_operation("stochastic", std::array{5.0, 3.0}), {0, 1, 3}},
         {"rsi", make_operation("rsi", std::array{14.0}), {3}}},
        {0, 1, 2, 3, 4, 5});
    const features::Column sources[] = {market.high.data(), market.low.data(), market.open.data(),
                                        market.close.data()};
    const std::size_t warmup = pipeline.run(sources, rows.data(), market.time.size());
    check(warmup == 14, "the features' warm-up");
    decisions = {{rows, 6, warmup}, 0, std::span(market.time).subspan(1)};
  }

  std::vector<double> rows;
  features::Scaler scaler{6, {4, 5}, {50, 50}, {0.02, 0.02}, 1};
  mlp::Decisions decisions;
};

// The screened signals against the stream's, and the profit by planes against the broker's.
void check_fitness() {
  const Market market(4'500);
  const AdvisorInputs bars(market);
  const auto quotes = std::make_shared<Quotes>(
      BarColumns{market.time, market.open, market.high, market.low, market.close, {}, {}, 3'600},
      Terms{.points_per_price = 1e3, .spread_floor = 10, .long_swap = -7, .deposit = 1e9});
  for (const std::vector<std::size_t>& hidden : {std::vector<std::size_t>{1, 1}, {5, 3}}) {
    const mlp::Design design(3, bars.scaler, hidden, {0, 24}, 0.5);
    const auto samples = std::make_shared<mlp::Samples>(design, bars.decisions);
    const std::size_t count = 11, size = design.network.weight_count();
    auto candidates = uniform<double>(count * size, 4);
    for (double& weight : candidates) weight = std::round(500 * weight) / 100;

    std::vector<std::vector<std::int8_t>> sides(count);
    for (std::size_t i = 0; i < count; ++i) {
      std::vector<Signal> signals(bars.decisions.next_time.size());
      mlp::Advisor(design, std::span(candidates).subspan(i * size, size))
          .signals(bars.decisions, signals.data());
      std::int8_t side = 0;
      for (const Signal signal : signals) sides[i].push_back(side = next_side(side, signal));
    }
    mlp::SignalScan scan(*samples, candidates);
    std::vector<mlp::Trading<std::uint64_t>> tradings(count);
    bool same = true;
    for (std::size_t block = 0; block < samples->blocks(); ++block) {
      if (block == scan.end_block()) scan.next();
      for (std::size_t i = 0; i < count; ++i) {
        auto& trading = tradings[i];
        trading.follow(scan.signals(block).buys[i], scan.signals(block).sells[i],
                       samples->present(block), samples->session_starts()[block]);
        for (std::size_t row = 0; row < samples->rows(block); ++row) {
          const std::size_t sample = block * mlp::block_rows + row;
          const int side = int(trading.longs >> row & 1) - int(trading.shorts >> row & 1);
          same &= side == sides[i][samples->bars()[sample] - 1];
        }
      }
    }
    check(same, "the fitness holds the stream's sides");

    std::vector<double> fused(count), exact(count);
    mlp::NetProfit(samples, *quotes, 1, 0).evaluate(candidates, fused);
    mlp::BrokerScore(samples, quotes, {mlp::Score::net_profit, 0.01, {}, 1, 0})
        .evaluate(candidates, exact);
    check(fused == exact, "the profit by planes equals the broker's");
  }
}

void check_training() {
  const Market market(700);
  Terms terms{.points_per_price = 1e3, .account_in_base = true, .spread_floor = 10};
  terms.entry_commission = 3.5, terms.long_swap = -7, terms.deposit = 1e6;
  const auto quotes = std::make_shared<Quotes>(
      BarColumns{market.time, market.open, market.high, market.low, market.close, {}, {}, 3'600},
      terms);
  const AdvisorInputs bars(market);
  const mlp::Design design(3, bars.scaler, {4, 2}, {22, 9}, 0.5);
  const auto samples = std::make_shared<mlp::Samples>(design, bars.decisions);
  const mlp::NetProfit fused(samples, *quotes, 37, 0);
  const mlp::BrokerScore broker(samples, quotes, {mlp::Score::net_profit, 0.37, {}, 1, 0});

  const std::size_t size = fused.dimensions();
  const std::vector<double> lower(size, -5), upper(size, 5), step(size, 0.01);
  for (const std::string& method : optimize::method_names()) {
    const auto optimizer = optimize::make_optimizer(
        {method, optimize::Box(lower, upper, step), {}, 0, 1 << 30, {{"population", 50}}});
    optimizer->run(fused, 10, 1e9);
    double profit = 0;
    broker.evaluate(optimizer->best(), {&profit, 1});
    check(profit == optimizer->best_value(), "the fused fitness equals the broker's");
    check(profit > 0, "the search fits its bars");
  }
}

}  // namespace

int main() {
  set_thread_count(3);
  check_threads();
  check_archive();
  for (const std::string& isa : supported_isas()) {
    set_isa(isa);
    std::printf("checking %s\n", isa.c_str());
    check_layers();
    check_fitness();
    check_training();
  }
  std::printf("%d passed, %d failed\n", passed, failed);
  return failed > 0;
}
