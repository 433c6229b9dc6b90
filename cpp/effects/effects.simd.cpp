#include "effects/effects.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "runtime/aligned.hpp"
#include "runtime/hints.hpp"
#include "runtime/simd.hpp"

namespace nt::effects {
namespace {

using std::size_t;

size_t whole_vectors(size_t count) { return divide_up(count, lanes) * lanes; }

// Finds the bins of some inputs in one row after another. A last bin of 0 follows them.
class BinFinder {
 public:
  BinFinder(const Bins& bins, std::span<const std::int32_t> inputs)
      : padded_(whole_vectors(inputs.size() + 1)),
        edges_(edge_count * padded_),
        levels_(padded_),
        values_(padded_),
        found_(padded_) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      levels_[i] = static_cast<float>(bins.levels[inputs[i]]);
      for (size_t edge = 0; edge < edge_count; ++edge) {
        edges_[edge * padded_ + i] = bins.edges[edge * bins.width() + inputs[i]];
      }
    }
  }

  // Where the caller puts the values of those inputs, before it calls `find`.
  float* values() { return values_.data(); }

  const std::int32_t* find() {
    for (size_t i = 0; i < padded_; i += lanes) {
      const Floats values = Floats::load_aligned(&values_[i]);
      const Floats levels = Floats::load_aligned(&levels_[i]);
      Floats below(0);
      each<edge_count>([&](size_t edge) {
        below = xsimd::incr_if(below, values > Floats::load_aligned(&edges_[edge * padded_ + i]));
      });
      const Floats level = xsimd::min(xsimd::max(values * levels_per_unit, Floats(0)), levels - 1);
      xsimd::to_int(xsimd::select(levels > 0, level, below)).store_aligned(&found_[i]);
    }
    return found_.data();
  }

 private:
  const size_t padded_;
  AlignedVector<float> edges_, levels_, values_;
  AlignedVector<std::int32_t> found_;
};

std::vector<std::int32_t> distinct(std::span<const std::int32_t> given) {
  std::vector<std::int32_t> inputs(given.begin(), given.end());
  std::erase(inputs, -1);
  std::ranges::sort(inputs);
  inputs.erase(std::unique(inputs.begin(), inputs.end()), inputs.end());
  return inputs;
}

// The values of the terms in one row after another. Many terms share few conditions.
class TermValues {
 public:
  TermValues(const TermList& terms, const float* table, size_t rows)
      : table_(table),
        rows_(rows),
        width_(terms.bins.width()),
        inputs_(distinct(terms.conditions)),
        finder_(terms.bins, inputs_) {
    for (const auto& some : {inputs_, distinct(terms.signals)}) {
      for (const std::int32_t input : some) {
        const auto close = [&](std::int32_t other) { return std::abs(other - input) < 8; };
        if (std::ranges::none_of(fetched_, close)) fetched_.push_back(input);
      }
    }
    for (size_t i = 0; i < terms.count(); ++i) {
      const std::int32_t condition = terms.conditions[i];
      const size_t place = std::ranges::lower_bound(inputs_, condition) - inputs_.begin();
      steps_.push_back({&terms.steps[i * terms.stride()], condition < 0 ? inputs_.size() : place});
      if (terms.signals[i] >= 0) signals_.push_back({i, size_t(terms.signals[i])});
    }
  }

  void write(size_t number, float* values) {
    const float* const row = table_ + number * width_;
    // The few columns that the terms read form no pattern that the CPU could follow.
    const float* const later = table_ + std::min(number + 8, rows_ - 1) * width_;
    for (const std::int32_t input : fetched_) NT_PREFETCH(later + input);
    for (size_t i = 0; i < inputs_.size(); ++i) finder_.values()[i] = row[inputs_[i]];
    const std::int32_t* const bins = finder_.find();
    float* next = values;
    for (const auto& [steps, place] : steps_) *next++ = steps[bins[place]];
    for (const auto& [term, input] : signals_) values[term] *= row[input];
  }

 private:
  const float* const table_;
  const size_t rows_, width_;
  const std::vector<std::int32_t> inputs_;  // the conditions, each once
  std::vector<std::int32_t> fetched_;
  BinFinder finder_;
  std::vector<std::pair<const float*, size_t>> steps_;  // with the condition's place in `inputs_`
  std::vector<std::pair<size_t, size_t>> signals_;      // the terms that have a signal, with it
};

void add(float* sums, const float* values, size_t count) {
  size_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    (Floats::load_unaligned(sums + i) + Floats::load_unaligned(values + i))
        .store_unaligned(sums + i);
  }
  for (; i < count; ++i) sums[i] += values[i];
}

// Adds one chunk of a row's signals to the row's bin of each condition.
void add_crossed(const float* signals, float score, float weight,
                 std::span<const std::uint32_t> places, float* sums) {
  constexpr size_t vectors = TermGrid::chunk / lanes;
  Floats products[2 * vectors];
  each<vectors>([&](size_t v) {
    const Floats some = Floats::load_aligned(signals + v * lanes);
    products[v] = some * score, products[vectors + v] = some * some * weight;
  });
  for (const std::uint32_t place : places) {
    each<2 * vectors>([&](size_t v) {
      float* const sum = sums + place + v * lanes;
      (Floats::load_aligned(sum) + products[v]).store_aligned(sum);
    });
  }
}

}  // namespace

template <Isa>
void add_screen(const TermGrid& grid, const Bins& bins, const Rows& rows, float* sums) {
  constexpr size_t block = 256, chunk = TermGrid::chunk;  // rows that each chunk takes at a time
  const size_t width = bins.width(), conditions = grid.conditions.size();
  std::vector<std::int32_t> all(width);
  std::iota(all.begin(), all.end(), 0);
  BinFinder finder(bins, all);
  std::vector<std::uint32_t> stepped, crossed, places(block * conditions);
  for (size_t i = 0; i < width; ++i) stepped.push_back(std::uint32_t(grid.stepped(i).first));
  for (size_t i = 0; i < conditions; ++i)
    crossed.push_back(std::uint32_t(grid.crossed(i, 0).first));
  const size_t padded = grid.chunks() * chunk;
  AlignedVector<float> signals(block * padded, 0.0f);
  float* const plain = sums + grid.plain(0).first;

  for (size_t first = 0; first < rows.count; first += block) {
    const size_t count = std::min(block, rows.count - first);
    const float *const scores = rows.score + first, *const weights = rows.weight + first;
    for (size_t r = 0; r < count; ++r) {
      const float *const row = rows.inputs + (first + r) * width, score = scores[r],
                         weight = weights[r];
      if (weight == 0) continue;
      std::copy_n(row, width, finder.values());
      for (size_t i = 0; i < width; ++i) plain[i] += row[i] * score;
      for (size_t i = 0; i < width; ++i) plain[width + i] += row[i] * row[i] * weight;
      const std::int32_t* const found = finder.find();
      for (size_t i = 0; i < grid.signals.size(); ++i)
        signals[r * padded + i] = row[grid.signals[i]];
      for (size_t i = 0; i < width; ++i) {
        float* const pair = sums + (stepped[i] + 2 * std::uint32_t(found[i]));
        pair[0] += score, pair[1] += weight;
      }
      for (size_t i = 0; i < conditions; ++i) {
        places[r * conditions + i] =
            crossed[i] + std::uint32_t(2 * chunk * found[grid.conditions[i]]);
      }
    }
    for (size_t signal = 0; signal < padded; signal += chunk) {
      float* const own = sums + grid.crossed(0, signal).first;
      for (size_t r = 0; r < count; ++r) {
        if (weights[r] == 0) continue;
        add_crossed(&signals[r * padded + signal], scores[r], weights[r],
                    std::span(places).subspan(r * conditions, conditions), own);
      }
    }
  }
}

template <Isa>
void add_products(const TermList& terms, const Rows& rows, float* sums) {
  constexpr size_t together = 8;  // rows, so that each sum is read and written less often
  const size_t count = terms.count(), padded = whole_vectors(count);
  TermValues values(terms, rows.inputs, rows.count);
  AlignedVector<float> block(together * padded, 0.0f), totals((count + 1) * padded, 0.0f);
  for (size_t first = 0; first < rows.count; first += together) {
    float scores[together] = {}, weights[together] = {};
    for (size_t r = 0; r < together && first + r < rows.count; ++r) {
      scores[r] = rows.score[first + r], weights[r] = rows.weight[first + r];
      values.write(first + r, &block[r * padded]);
    }
    for (size_t j = 0; j < padded; j += lanes) {
      Floats weighted[together], fits = Floats::load_unaligned(&totals[count * padded + j]);
      each<together>([&](size_t r) {
        const Floats some = Floats::load_unaligned(&block[r * padded + j]);
        weighted[r] = some * weights[r], fits = xsimd::fma(some, Floats(scores[r]), fits);
      });
      fits.store_unaligned(&totals[count * padded + j]);
      for (size_t i = 0; i < std::min(j + lanes, count); ++i) {
        Floats sum = Floats::load_unaligned(&totals[i * padded + j]);
        each<together>(
            [&](size_t r) { sum = xsimd::fma(weighted[r], Floats(block[r * padded + i]), sum); });
        sum.store_unaligned(&totals[i * padded + j]);
      }
    }
  }
  for (size_t i = 0; i <= count; ++i) add(sums + i * count, totals.data() + i * padded, count);
}

template <Isa>
void write_values(const TermList& terms, const float* inputs, size_t rows, float* values) {
  TermValues each_row(terms, inputs, rows);
  for (size_t row = 0; row < rows; ++row) {
    each_row.write(row, values + row * terms.count());
  }
}

template <Isa>
void evaluate(const TermList& terms, const float* inputs, size_t rows, float* forecasts) {
  TermValues values(terms, inputs, rows);
  std::vector<float> each_term(terms.count());
  for (size_t row = 0; row < rows; ++row) {
    values.write(row, each_term.data());
    forecasts[row] = std::accumulate(each_term.begin(), each_term.end(), 0.0f);
  }
}

template void add_screen<compiled_isa>(const TermGrid&, const Bins&, const Rows&, float*);
template void write_values<compiled_isa>(const TermList&, const float*, size_t, float*);
template void add_products<compiled_isa>(const TermList&, const Rows&, float*);
template void evaluate<compiled_isa>(const TermList&, const float*, size_t, float*);

}  // namespace nt::effects
