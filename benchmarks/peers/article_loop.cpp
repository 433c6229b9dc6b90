// The article's training loop in plain one-thread C++: for each candidate and each bar, scale the
// window, run the network in float64, and trade. The indicators are given; the search is CLA.
#include <algorithm>
#include <array>
#include <cmath>
#include <random>
#include <vector>

namespace {

constexpr int window = 3, population = 50, discs = 8;
constexpr std::array<int, 4> sizes = {6 * window, 1, 1, 1};
constexpr int weights = 23;

struct Bar {
  double high, low, open, close, stochastic, rsi, hour;
};

double network(const double* weight, std::array<double, sizes[0]> values) {
  for (std::size_t layer = 1; layer < sizes.size(); ++layer) {
    std::array<double, sizes[0]> next{};
    for (int neuron = 0; neuron < sizes[layer]; ++neuron) {
      double sum = *weight++;
      for (int input = 0; input < sizes[layer - 1]; ++input) sum += *weight++ * values[input];
      next[neuron] = 2 / (1 + std::exp(-sum)) - 1;
    }
    values = next;
  }
  return values[0];
}

double profit(const double* weight, const Bar* bars, int count, double spread) {
  double total = 0, entry = 0;
  int side = 0;
  for (int bar = window; bar < count; ++bar) {
    int wanted = 0;
    if (3 <= bars[bar].hour && bars[bar].hour < 12) {
      double low = bars[bar - 1].low, high = bars[bar - 1].high;
      for (int age = 2; age <= window; ++age) {
        low = std::min(low, bars[bar - age].low);
        high = std::max(high, bars[bar - age].high);
      }
      std::array<double, sizes[0]> inputs;
      double* input = inputs.data();
      for (const Bar* past = bars + bar - window; past < bars + bar; ++past) {
        for (double price : {past->high, past->low, past->open, past->close}) {
          *input++ = high > low ? 2 * (price - low) / (high - low) - 1 : 0;
        }
        *input++ = past->stochastic / 50 - 1;
        *input++ = past->rsi / 50 - 1;
      }
      const double output = network(weight, inputs);
      wanted = output > 0.5 ? 1 : output < -0.5 ? -1 : side;
    }
    if (wanted == side) continue;
    if (side != 0) total += side * (bars[bar].open - entry) - spread;
    side = wanted;
    entry = bars[bar].open;
  }
  return side == 0 ? total : total + side * (bars[count - 1].close - entry) - spread;
}

struct Agent {
  std::array<std::array<int, discs>, weights> locks;
  double fitness;
};

}  // namespace

extern "C" double article_fit(const Bar* bars, int count, double spread, int evaluations,
                              double* best_weights) {
  std::mt19937 random(0);
  std::uniform_real_distribution<> uniform;
  std::vector<Agent> pool;
  double best = -HUGE_VAL;
  for (int epoch = 0; epoch < evaluations / population; ++epoch) {
    std::vector<Agent> agents(population);
    for (Agent& agent : agents) {
      double values[weights];
      for (int index = 0; index < weights; ++index) {
        const auto parent = [&] { return pool[random() % pool.size()].locks[index]; };
        auto& lock = agent.locks[index];
        if (epoch > 0 && uniform(random) < 0.8) {
          lock = parent();
        } else {
          for (int disc = 0; disc < discs; ++disc) {
            lock[disc] = epoch == 0 || uniform(random) < 0.03 ? random() % 10 : parent()[disc];
          }
        }
        double code = 0;
        for (int digit : lock) code = 10 * code + digit;
        values[index] = std::round(1000 * code / 99'999'999) / 100 - 5;
      }
      agent.fitness = profit(values, bars, count, spread);
      if (agent.fitness > best) std::copy_n(values, weights, best_weights);
      best = std::max(best, agent.fitness);
    }
    pool.insert(pool.end(), agents.begin(), agents.end());
    std::ranges::stable_sort(pool, std::ranges::greater{}, &Agent::fitness);
    pool.resize(population);
  }
  return best;
}
