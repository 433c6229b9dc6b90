// Rounds networks for the screen, and bounds what the rounding can do to their last sum.
#include "mlp/screen.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

namespace nt::mlp {
namespace {

constexpr double one = 32768;  // a value of 1
constexpr double input_error = 0.5 / one;

// Appends number(0) .. number(count - 1), two to a word.
template <class Number>
void append_pairs(std::vector<std::int32_t>& words, std::size_t count, const Number& number) {
  for (std::size_t i = 0; i < count; i += 2) {
    const long first = number(i);
    words.push_back(pair_of(first, i + 1 < count ? number(i + 1) : 0));
  }
}

struct Neuron {
  Neuron(const float* own, std::size_t inputs) : bias(*own), weights(own + 1, inputs) {
    reach = std::transform_reduce(weights.begin(), weights.end(), 0.0, std::plus(),
                                  [](float weight) { return size(weight); });
  }

  static double size(float weight) { return std::abs(weight); }

  // How far the sum moves, if each input moves by its error.
  double passed_on(std::span<const double> errors) const {
    return std::transform_reduce(errors.begin(), errors.end(), weights.begin(), 0.0, std::plus(),
                                 [](double error, float weight) { return error * size(weight); });
  }

  // The most by which float32 arithmetic misses its sum.
  double float_error() const {
    return double(weights.size() + 1) * 0x1p-23 * (std::abs(bias) + reach) + 1e-30;
  }

  double bias;
  std::span<const float> weights;
  double reach = 0;  // the sum lies within this of the bias
};

// What a layer's weights are multiplied by: the largest 100 * 2^k that keeps `largest` within 16
// bits. Up to a largest of 327, weights on the search's grid of 0.01 thus lose nothing.
struct Scale {
  static constexpr double most = 3e5;  // beyond it the shift would be negative

  explicit Scale(double largest)
      : shift(25 - std::bit_width(static_cast<std::uint32_t>(largest * 100.01 + 1))),
        weight(sum_steps * double(1 << shift) / one) {}

  int shift;
  double weight;
};

// Appends the neuron, with `bias` for its own. Returns how far its rounded sum can be from the
// float32 sum of the same inputs. Rounding at most doubles a weight, so the sum fits 32 bits.
double append_neuron(std::vector<std::int32_t>& words, const Neuron& neuron, double bias,
                     double scale) {
  const std::size_t start = words.size();
  words.push_back(0);
  long total = 0;
  double lost = 1 / one;
  append_pairs(words, neuron.weights.size(), [&](std::size_t i) {
    const double exact = neuron.weights[i] * scale;
    const long rounded = std::lrint(exact);
    total += rounded;
    lost += std::abs(exact - double(rounded));
    return rounded;
  });
  // Each input stands for a half more than its integer.
  words[start] = static_cast<std::int32_t>(std::lrint(bias * scale * one + 0.5 * total));
  return lost / std::abs(scale) + neuron.float_error();
}

// Appends a hidden layer. Returns how far each of its rough sums can be from the float32 one, given
// the same of the layer before, if any; or nothing if its weights are too large.
std::vector<double> append_layer(std::vector<std::int32_t>& words, std::span<const float> weights,
                                 std::size_t inputs, std::span<const double> errors_before) {
  std::vector<Neuron> neurons;
  neurons.reserve(weights.size() / (inputs + 1));
  double largest = 0;
  for (std::size_t first = 0; first < weights.size(); first += inputs + 1) {
    const Neuron& neuron = neurons.emplace_back(&weights[first], inputs);
    largest = std::max(largest, std::abs(neuron.bias) + neuron.reach);
  }
  if (!(largest < Scale::most)) return {};
  const Scale scale(largest);
  words.push_back(scale.shift);

  std::vector<double> errors;
  errors.reserve(neurons.size());
  const double value_error = errors_before.empty() ? input_error : rough_activation_error();
  for (const Neuron& neuron : neurons) {
    const double bias = neuron.bias + 0.5 / sum_steps;  // so that the shift rounds
    double error = append_neuron(words, neuron, bias, scale.weight);
    error +=
        neuron.reach * value_error + neuron.passed_on(errors_before) / 2;  // the steepest slope
    errors.push_back(error);
  }
  if (neurons.size() % 2) words.resize(words.size() + 1 + pairs_of(inputs));
  return errors;
}

}  // namespace

AlignedVector<Pair> rough_blocks(std::span<const float> blocks, std::size_t inputs) {
  const std::size_t count = blocks.size() / inputs / block_rows;
  AlignedVector<Pair> rough(count * pairs_of(inputs) * block_rows);
  const auto rounded = [](float value) {
    const float scaled = value * float(one);
    const auto whole = static_cast<std::int32_t>(scaled);
    return std::min(whole - (scaled < float(whole)), 32767);
  };
  Pair* out = rough.data();
  for (std::size_t block = 0; block < count; ++block) {
    for (std::size_t input = 0; input < inputs; input += 2, out += block_rows) {
      const float* first = &blocks[(block * inputs + input) * block_rows];
      const float* second = input + 1 < inputs ? first + block_rows : first;  // or its weight is 0
      for (std::size_t row = 0; row < block_rows; ++row) {
        out[row] = pair_of(rounded(first[row]), rounded(second[row]));
      }
    }
  }
  return rough;
}

Screen::Screen(const Network& network, std::span<const float> weights, const SignalRule& rule) {
  const auto sizes = network.sizes().first(network.layers_run());  // up to the last one's inputs
  std::size_t hidden_weights = 0;
  for (std::size_t i = 1; i < sizes.size(); ++i) hidden_weights += (sizes[i - 1] + 1) * sizes[i];
  const Neuron last(&weights[hidden_weights], sizes.back());

  // A cut-off that the sum cannot reach may as well lie just out of its reach. NaN is never passed.
  const double beyond = last.reach + 2 * last.float_error();
  if (!(std::abs(last.bias) + beyond < Scale::most)) return;
  const double top = last.bias + beyond, bottom = last.bias - beyond;
  const double upper = rule.upper < top ? std::max<double>(rule.upper, bottom) : top;
  const double lower = rule.lower > bottom ? std::min<double>(rule.lower, top) : bottom;
  if (upper == bottom || lower == top || (upper == top && lower == bottom)) {
    constant = rule.signals(upper == bottom ? ~0ull : 0, lower == top ? ~0ull : 0);
    return;
  }

  if (active_isa() == Isa::baseline) return;  // which lacks the products that make the screen pay

  std::vector<std::int32_t> words;
  words.reserve(weights.size() + 2);
  std::vector<double> errors;
  for (std::size_t layer = 1, first = 0; layer < sizes.size(); ++layer) {
    const std::size_t size = (sizes[layer - 1] + 1) * sizes[layer];
    errors = append_layer(words, weights.subspan(first, size), sizes[layer - 1], errors);
    if (errors.empty()) return;
    first += size;
  }

  // A sum that moves by e moves its activation t by at most (1 - t^2) * (exp(e) - 1) / 2.
  std::vector<double> leeway(errors.size());
  for (std::size_t i = 0; i < errors.size(); ++i) {
    leeway[i] = std::abs(last.weights[i]) * std::expm1(errors[i]) / 2;
  }
  const double bias = last.bias - (upper + lower) / 2;
  const double largest = std::abs(bias) + beyond + std::reduce(leeway.begin(), leeway.end());
  if (!(largest < Scale::most)) return;
  const Scale scale(largest);
  const double unit = scale.weight * one, activation_error = rough_activation_error();
  double margin =
      unit * append_neuron(words, last, bias, rule.buy_above ? scale.weight : -scale.weight);
  margin += unit * last.reach * (errors.empty() ? input_error : activation_error);
  words.push_back(0);
  append_pairs(words, leeway.size(), [&](std::size_t i) {
    const long whole = static_cast<long>(leeway[i] * scale.weight) + 1;
    margin += double(whole) * one * (1 + 3 * activation_error);  // h^2 is rough too
    return whole;
  });
  if (margin > 0x1p29) return;  // which also keeps the limits within 32 bits
  const double half = (upper - lower) / 2 * unit;
  inner = static_cast<std::int32_t>(half - margin - 2);
  outer = static_cast<std::int32_t>(half + margin + 2);
  numbers = std::move(words);
}

}  // namespace nt::mlp
