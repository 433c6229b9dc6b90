// A sample's steps lie far apart in the operands, so each step's product works on compact copies,
// and the next sample's row is fetched ahead. `gates` may be `inputs`, and `dinputs` may be
// `gates`.
#include "ops/kernels.hpp"
#include "ops/product.hpp"

namespace nt::ops {
inline namespace NT_ISA {
namespace {

// Rows of whole cache lines, and an odd number of them, so that rows spread over the cache's sets.
constexpr size_t spread(size_t cols) { return (divide_up(cols, 16) | 1) * 16; }

}  // namespace

void lstm(Matrix h, Matrix c, Matrix gates, Matrix previous, Matrix inputs, Matrix packed,
          Matrix initial, size_t steps) {
  const size_t n = h.cols, samples = h.rows / steps;
  float* memory = workspace(samples * (2 * spread(n) + spread(4 * n)));
  const Matrix hidden{memory, samples, n, spread(n)};
  const Matrix cell{hidden[samples], samples, n, spread(n)};
  const Matrix sums{cell[samples], samples, 4 * n, spread(4 * n)};
  for (size_t s = 0; s < samples; ++s) {
    initial ? copy(hidden[s], initial[s], n) : fill(hidden[s], 0, n);
    initial ? copy(cell[s], initial[s] + n, n) : fill(cell[s], 0, n);
  }
  for (size_t t = 0; t < steps; ++t) {
    if (t > 0 || initial) {
      multiply({sums, {hidden.data, hidden.stride, 1}, packed_right(packed.data, n), n});
    } else {
      fill(sums.data, 0, samples * sums.stride);
    }
    for (size_t s = 0; s < samples; ++s) {
      const size_t row = s * steps + t;
      const float *input = inputs[row], *sum = sums[s];
      float* gate = gates[row];
      const float* next = inputs[s + 1 < samples ? row + steps : t];
      for_vectors(3 * n, [=](size_t i, auto part) {
        NT_PREFETCH(next + i);
        part.store(gate + i, fast_sigmoid(load(input + i) + load(sum + i)));
      });
      for_vectors(n, [=](size_t i, auto part) {
        NT_PREFETCH(next + 3 * n + i);
        NT_PREFETCH(previous[row] + i);
        NT_PREFETCH(c[row] + i);
        NT_PREFETCH(h[row] + i);
        const Floats candidate = fast_tanh(load(input + 3 * n + i) + load(sum + 3 * n + i));
        const Floats kept = load(gate + i) * load(cell[s] + i);
        store(cell[s] + i, part.keep(fma(load(gate + n + i), candidate, kept)));
        part.store(gate + 3 * n + i, candidate);
      });
      for_vectors(n, [=](size_t i, auto part) {
        const Floats state = load(cell[s] + i);
        const Floats output = load(gate + 2 * n + i) * fast_tanh(state);
        part.store(previous[row] + i, load(hidden[s] + i));
        part.store(c[row] + i, state);
        part.store(h[row] + i, output);
        store(hidden[s] + i, output);
      });
    }
  }
}

void lstm_gradient(Matrix dinputs, Matrix dh, Matrix c, Matrix gates, Matrix packed, Matrix initial,
                   size_t steps) {
  const size_t n = c.cols, samples = c.rows / steps;
  float* memory = workspace(samples * (2 * spread(n) + spread(4 * n)));
  const Matrix dhidden{memory, samples, n, spread(n)};
  const Matrix dcell{dhidden[samples], samples, n, spread(n)};
  const Matrix dsums{dcell[samples], samples, 4 * n, spread(4 * n)};
  fill(memory, 0, 2 * samples * spread(n));
  for (size_t t = steps; t-- > 0;) {
    for (size_t s = 0; s < samples; ++s) {
      const size_t row = s * steps + t;
      const float* outer = dh.rows == c.rows ? dh[row] : t + 1 == steps ? dh[s] : nullptr;
      const float* before = t > 0 ? c[row - 1] : initial ? initial[s] + n : nullptr;
      const float* gate = gates[row];
      float* dsum = dsums[s];
      const size_t next = s + 1 < samples ? row + steps : t;
      for_vectors(n, [=](size_t i, auto part) {
        for (size_t j = 0; j < 4; ++j) NT_PREFETCH(gates[next] + j * n + i);
        NT_PREFETCH(c[next - (t > 0)] + i);
        const Floats forget = load(gate + i), input = load(gate + n + i);
        const Floats output = load(gate + 2 * n + i), candidate = load(gate + 3 * n + i);
        const Floats squashed = fast_tanh(load(c[row] + i)), one(1.f);
        const Floats dout = outer ? load(dhidden[s] + i) + load(outer + i) : load(dhidden[s] + i);
        const Floats dstate = fma(dout * output, fnma(squashed, squashed, one), load(dcell[s] + i));
        const Floats passed = dstate * forget, admitted = dstate * input;
        part.store(dsum + i, before ? passed * load(before + i) * (one - forget) : Floats(0.f));
        part.store(dsum + n + i, admitted * candidate * (one - input));
        part.store(dsum + 2 * n + i, dout * output * squashed * (one - output));
        part.store(dsum + 3 * n + i, admitted * fnma(candidate, candidate, one));
        store(dcell[s] + i, passed);
      });
      copy(dinputs[row], dsum, 4 * n);
    }
    if (t > 0)
      multiply({dhidden, {dsums.data, dsums.stride, 1}, packed_right(packed.data, 4 * n), 4 * n});
  }
}

}  // namespace NT_ISA
}  // namespace nt::ops
