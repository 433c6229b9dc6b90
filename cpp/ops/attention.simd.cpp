// Queries lie in the lanes and keys in the rows, so a softmax needs no sum across lanes and even
// the smallest head fills the vectors. A panel of queries meets only the keys that it can see.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

#include "ops/attention_band.hpp"
#include "ops/kernels.hpp"
#include "ops/product.hpp"

namespace nt::ops {
inline namespace NT_ISA {
namespace {

constexpr size_t most_keys = 72;  // that stay in the first-level cache from one pass to the next

// A panel's softmax has a row of 1 / sum, then a row of unscaled weights for each key.
size_t softmax_size(size_t keys) { return (keys + 1) * panel; }

// Row r is multiplied by factor(r).
template <class Factor>
XSIMD_INLINE void copy_rows(Matrix to, Matrix from, const Factor& factor) {
  for (size_t r = 0; r < from.rows; ++r) {
    for_vectors(to.cols,
                [=](size_t c, auto part) { part.store(to[r] + c, load(from[r] + c) * factor(r)); });
  }
}

XSIMD_INLINE void copy_rows(Matrix to, Matrix from, float factor = 1) {
  copy_rows(to, from, [=](size_t) { return factor; });
}

// y += left @ right, in `Vectors` whole vectors of columns. Without `adding`, y = left @ right.
template <size_t Vectors>
NT_FLATTEN void add_strip(const Matrix& y, const Left& left, const Right& right, size_t depth,
                          bool adding) {
  const auto start = [adding, data = y.data, stride = y.stride](auto& sums, size_t row) {
    for_tile(sums, [=](Floats& sum, size_t r, size_t c) {
      sum = adding ? load(data + (row + r) * stride + c) : Floats(0.f);
    });
  };
  const auto finish = [data = y.data, stride = y.stride](auto& sums, size_t row) {
    store_tile(sums, data + row * stride, stride);
  };
  Strip<Vectors>{left, right, depth}.multiply(y.rows, start, finish);
}

// One head of one sequence at a time. Logits are in units of log 2.
class Head {
 public:
  Head(Band band, Matrix qkv, Matrix mask, size_t heads)
      : band_(band),
        qkv_(qkv),
        mask_(mask),
        width_(qkv.cols / 3),
        d_(width_ / heads),
        stride_(d_ > 32 ? spread(d_) : whole_vectors(d_)),
        scale_(1 / std::sqrt(static_cast<float>(d_))),
        bias_{band, band.group},
        dbias_{band, std::lcm(band.group, lanes)} {
    const size_t sequence = band.tokens * stride_, one_panel = panel * stride_;
    const std::pair<float**, size_t> parts[] = {{&bias_.data, bias_.size()},
                                                {&dbias_.data, dbias_.size()},
                                                {&keys_, sequence},
                                                {&values_, sequence},
                                                {&dkeys_, sequence},
                                                {&dvalues_, sequence},
                                                {&columns_, one_panel},
                                                {&mixed_, one_panel},
                                                {&queries_, one_panel},
                                                {&doutputs_, one_panel},
                                                {&dlogits_, most_keys * panel},
                                                {&softmax_, softmax_size(band.tokens)}};
    size_t size = 0;
    for (const auto& part : parts) size += spread(part.second);
    float* memory = workspace(size);
    for (const auto& [pointer, count] : parts) {
      *pointer = memory;
      memory += spread(count);
    }
    thread_local std::vector<std::ptrdiff_t> places;
    places.resize(2 * band.tokens);
    bias_.locate(bias_places_ = places.data());
    dbias_.locate(dbias_places_ = places.data() + band.tokens);
  }

  const Diagonals& bias() const { return bias_; }
  const Diagonals& dbias() const { return dbias_; }

  // Copies the keys and values together: in `qkv` their rows would crowd a few sets of the cache.
  void select(size_t sequence, size_t head) {
    first_row_ = sequence * band_.tokens;
    first_column_ = head * d_;
    copy_rows(compact(keys_), slice(qkv_, band_.all(), width_));
    copy_rows(compact(values_), slice(qkv_, band_.all(), 2 * width_));
    if (mask_) bias_.locate(bias_places_, mask_.band(first_row_, band_.tokens));
  }

  void forward(Matrix y, float* kept) const {
    for (size_t first = 0; first < band_.tokens; first = band_.queries(first).end) {
      const Range queries = band_.queries(first), keys = band_.keys(queries);
      float* softmax = kept ? kept : softmax_;
      weigh(softmax, queries, keys);
      for (size_t key = keys.begin; key < keys.end; key += most_keys) {
        const float* weights = softmax + softmax_size(key - keys.begin);
        mix(values_, weights, keys.part(key, most_keys), key > keys.begin);
      }
      write_mixed(slice(y, queries), load(softmax), load(softmax + lanes));
      if (kept) kept += softmax_size(keys.size());
    }
  }

  void backward(Matrix dqkv, Matrix dy, Matrix y, float* kept, bool biased) const {
    fill(dkeys_, 0, band_.tokens * stride_);
    fill(dvalues_, 0, band_.tokens * stride_);
    for (size_t first = 0; first < band_.tokens; first = band_.queries(first).end) {
      const Range queries = band_.queries(first), keys = band_.keys(queries);
      float* softmax = kept ? kept : softmax_;
      if (!kept) weigh(softmax, queries, keys);
      // The output's gradient takes the 1 / sum that the weights lack.
      copy_rows(compact(doutputs_), slice(dy, queries), [=](size_t r) { return softmax[r]; });
      copy_rows(compact(queries_), slice(qkv_, queries));
      const Matrix doutputs{doutputs_, queries.size(), d_, stride_};
      set_columns(doutputs, 1);
      float means[panel];
      negative_dots(means, doutputs, slice(y, queries));
      for (size_t key = keys.begin; key < keys.end; key += most_keys) {
        const Range some = keys.part(key, most_keys);
        const float* weights = softmax + softmax_size(key - keys.begin);
        logit_gradient(weights, means, some, first, biased);
        mix(keys_, dlogits_, some, key > keys.begin);
        add_to_keys(dvalues_, weights, doutputs_, some, queries.size());
        add_to_keys(dkeys_, dlogits_, queries_, some, queries.size());
      }
      write_mixed(slice(dqkv, queries), Floats(scale_), Floats(scale_));
      if (kept) kept += softmax_size(keys.size());
    }
    copy_rows(slice(dqkv, band_.all(), width_), compact(dkeys_), scale_);
    copy_rows(slice(dqkv, band_.all(), 2 * width_), compact(dvalues_));
  }

 private:
  Matrix slice(Matrix m, Range tokens, size_t offset = 0) const {
    return {m[first_row_ + tokens.begin] + offset + first_column_, tokens.size(), d_, m.stride};
  }

  Matrix compact(float* data) const { return {data, band_.tokens, whole_vectors(d_), stride_}; }

  // columns_ = scale * the transpose of `rows`, and 0 in the lanes without a query.
  void set_columns(const Matrix& rows, float scale) const {
    if (rows.rows <= lanes) fill(columns_, 0, d_ * panel);
    transpose_padded(columns_, panel, rows, scale);
  }

  // Tiles of (keys, panel): each key's vector times each of columns_.
  Strip<2> dots(const float* vectors, Range keys) const {
    return {{vectors + keys.begin * stride_, stride_, 1}, {columns_, panel}, d_};
  }

  NT_FLATTEN void weigh(float* softmax, Range queries, Range keys) const {
    set_columns(slice(qkv_, queries), scale_ * log2_e);
    float* const weights = softmax + panel;
    const float* bias = bias_.data + queries.begin;
    const std::ptrdiff_t* places = bias_places_ + keys.begin;
    Floats top[2] = {Floats(unseen), Floats(unseen)}, total[2] = {Floats(0.f), Floats(0.f)};
    const auto start = [=](auto& sums, size_t row) {
      prefetch_tile(sums, weights + (row + most_keys) * panel, panel);
      for_tile(sums,
               [=](Floats& sum, size_t r, size_t c) { sum = load(bias + places[row + r] + c); });
    };
    const auto finish = [&](auto& sums, size_t row) {
      for_tile(sums, [&](Floats& logit, size_t r, size_t c) {
        store(weights + (row + r) * panel + c, logit);
        top[c / lanes] = max(logit, top[c / lanes]);
      });
    };
    dots(keys_, keys).multiply(keys.size(), start, finish);
    for (float* row = weights; row < weights + keys.size() * panel; row += panel) {
      NT_UNROLL
      for (size_t v = 0; v < 2; ++v) {
        const Floats weight = two_to(load(row + v * lanes) - top[v]);
        store(row + v * lanes, weight);
        total[v] += weight;
      }
    }
    // Only a lane without a query can have a total under 1.
    for (size_t v = 0; v < 2; ++v) store(softmax + v * lanes, 1.f / max(total[v], Floats(1.f)));
  }

  // result[r] = -a[r] . b[r], and 0 past their rows.
  static XSIMD_INLINE void negative_dots(float* result, Matrix a, Matrix b) {
    Floats sums[panel];
    for (Floats& sum : sums) sum = Floats(0.f);
    for_vectors(a.cols, [&](size_t c, auto part) {
      for (size_t r = 0; r < a.rows; ++r) sums[r] -= part.keep(load(a[r] + c) * load(b[r] + c));
    });
    for (size_t r = 0; r < panel; r += lanes) store(result + r, lane_sums(sums + r));
  }

  // dlogits_ = weights * (their gradient - its weighted mean), given the negative `means`.
  NT_FLATTEN void logit_gradient(const float* weights, const float* means, Range keys, size_t query,
                                 bool biased) const {
    float *const dlogits = dlogits_, *const dbias = dbias_.data + query;
    const std::ptrdiff_t* places = dbias_places_ + keys.begin;
    const auto start = [=](auto& sums, size_t row) {
      prefetch_tile(sums, weights + (row + most_keys) * panel, panel);
      for_tile(sums, [=](Floats& sum, size_t, size_t c) { sum = load(means + c); });
    };
    const auto finish = [=](auto& sums, size_t row) {
      for_tile(sums, [=](Floats& sum, size_t r, size_t c) {
        sum *= load(weights + (row + r) * panel + c);
        store(dlogits + (row + r) * panel + c, sum);
      });
      if (!biased) return;
      for_tile(sums, [=](Floats& dlogit, size_t r, size_t c) {
        float* total = dbias + places[row + r] + c;
        store(total, load(total) + dlogit);
      });
    };
    dots(values_, keys).multiply(keys.size(), start, finish);
  }

  // mixed_[c][query] = the sum of weights[key][query] * vectors[key][c].
  void mix(const float* vectors, const float* weights, Range keys, bool adding) const {
    add_strip<2>({mixed_, d_, panel, panel}, {vectors + keys.begin * stride_, 1, stride_},
                 {weights, panel}, keys.size(), adding);
  }

  // result[query] = its column of mixed_, times its lane of `low` or `high`.
  XSIMD_INLINE void write_mixed(Matrix result, Floats low, Floats high) const {
    for (size_t q = 0; q < result.rows; q += lanes) {
      const Floats factor = q == 0 ? low : high;
      for_vectors(d_, [&](size_t c, auto part) {
        Floats square[lanes];
        NT_UNROLL
        for (size_t i = 0; i < lanes; ++i) square[i] = load(mixed_ + (c + i) * panel + q) * factor;
        transpose(square);
        NT_UNROLL
        for (size_t i = 0; i < lanes; ++i) {
          if (q + i < result.rows) part.store(result[q + i] + c, square[i]);
        }
      });
    }
  }

  // totals[key] += the sum of weights[key][query] * rows[query].
  void add_to_keys(float* totals, const float* weights, const float* rows, Range keys,
                   size_t queries) const {
    const Matrix y = compact(totals).band(keys.begin, keys.size());
    for (size_t c = 0; c < d_; c += panel) {
      const auto add = c + lanes < d_ ? add_strip<2> : add_strip<1>;
      add(y.columns(c, panel), {weights, panel, 1}, {rows + c, stride_}, queries, true);
    }
  }

  Band band_;
  Matrix qkv_, mask_;
  size_t width_, d_, stride_;  // of q, of a head, and between the rows of the copies below
  size_t first_row_ = 0, first_column_ = 0;
  float scale_;
  Diagonals bias_, dbias_;
  std::ptrdiff_t *bias_places_, *dbias_places_;  // (tokens)
  float *keys_, *values_, *dkeys_, *dvalues_;    // (tokens, stride)
  float *columns_, *mixed_;                      // (stride, panel)
  float *queries_, *doutputs_;                   // (panel, stride)
  float *dlogits_, *softmax_;                    // (keys, panel)
};

float* kept_softmax(Matrix kept, size_t sequence, size_t head, size_t heads) {
  return kept ? kept[sequence] + head * (kept.cols / heads) : nullptr;
}

}  // namespace

void attention(Matrix y, Matrix kept, Matrix qkv, Matrix bias, Matrix mask, size_t heads,
               size_t tokens, size_t group, size_t window, bool causal) {
  Head head({tokens, group, window, causal}, qkv, mask, heads);
  for (size_t h = 0; h < heads; ++h) {
    if (bias || h == 0) head.bias().set_bias(bias ? bias[h] : nullptr);
    for (size_t sequence = 0; sequence < qkv.rows / tokens; ++sequence) {
      head.select(sequence, h);
      head.forward(y, kept_softmax(kept, sequence, h, heads));
    }
  }
}

void attention_gradient(Matrix dqkv, Matrix dbias, Matrix dy, Matrix y, Matrix kept, Matrix qkv,
                        Matrix bias, Matrix mask, size_t heads, size_t tokens, size_t group,
                        size_t window, bool causal) {
  Head head({tokens, group, window, causal}, qkv, mask, heads);
  for (size_t h = 0; h < heads; ++h) {
    if (!kept) head.bias().set_bias(bias ? bias[h] : nullptr);
    if (dbias) fill(head.dbias().data, 0, head.dbias().size());
    for (size_t sequence = 0; sequence < qkv.rows / tokens; ++sequence) {
      head.select(sequence, h);
      head.backward(dqkv, dy, y, kept_softmax(kept, sequence, h, heads), static_cast<bool>(dbias));
    }
    if (dbias) head.dbias().add_to(dbias[h]);
  }
}

// A ring holds the keys as (key_width, slots), then the values as (slots, key_width). That width is
// heads * d, or d if the heads share their keys and values.
void attention_step(Matrix y, Matrix ring, Matrix qkv, Matrix bias, Matrix position, size_t heads,
                    size_t group, size_t window) {
  const size_t width = y.cols, d = width / heads, slots = window * group;
  const size_t key_width = (qkv.cols - width) / 2, head_step = key_width == width ? d : 0;
  const size_t stride = whole_vectors(slots);
  const float scale = 1 / std::sqrt(static_cast<float>(d));
  float* const memory = workspace((heads * group + 1) * stride);
  float* const offsets = memory + heads * group * stride;
  for (size_t sample = 0; sample < ring.rows; ++sample) {
    const size_t steps = std::min<size_t>(size_t{position.integer(sample)} + 1, window);
    const size_t newest = position.integer(sample) % window, used = steps * group;
    const size_t row = sample * group;
    float *keys = ring[sample], *values = keys + key_width * slots;
    for (size_t j = 0; j < group; ++j) {
      const float* key = qkv[row + j] + width;
      for (size_t c = 0; c < key_width; ++c) keys[c * slots + newest * group + j] = key[c];
      copy(values + (newest * group + j) * key_width, key + key_width, key_width);
    }
    const Matrix weights{memory, heads * group, used, stride};  // [head][query][slot]
    for (size_t h = 0; h < heads; ++h) {
      const Matrix logits{weights[h * group], group, whole_vectors(used), stride};
      const Right head_keys{keys + h * head_step * slots, slots};
      multiply({logits, {qkv[row] + h * d, qkv.stride, 1}, head_keys, d});
      for (size_t step = 0; step < steps; ++step) {
        const size_t distance = step <= newest ? newest - step : newest + window - step;
        std::fill_n(offsets + step * group, group, bias ? bias[h][distance] : 0);
      }
      for (size_t j = 0; j < group; ++j) {
        float* const logit = logits[j];
        for (size_t i = 0; i < used; i += lanes) {
          store(logit + i, load(logit + i) * scale + load(offsets + i));
        }
        std::fill(logit + newest * group + j + 1, logit + (newest + 1) * group, unseen);
      }
    }
    softmax(weights, weights);
    for (size_t h = 0; h < heads; ++h) {
      multiply({{y[row] + h * d, group, d, y.stride},
                {weights[h * group], stride, 1},
                {values + h * head_step, key_width},
                used});
    }
  }
}

}  // namespace NT_ISA

template <Isa>
size_t attention_memory(size_t tokens, size_t group, size_t window, bool causal) {
  const Band band{tokens, group, window, causal};
  size_t size = 0;
  for (size_t first = 0; first < tokens; first = band.queries(first).end) {
    size += softmax_size(band.keys(band.queries(first)).size());
  }
  return size;
}

template size_t attention_memory<compiled_isa>(size_t, size_t, size_t, bool);

}  // namespace nt::ops
