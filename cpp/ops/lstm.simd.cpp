// A sample's steps lie far apart in the operands, so each step's product works on compact copies.
#include "ops/kernels.hpp"
#include "ops/product.hpp"

namespace nt::ops {
inline namespace NT_ISA {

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
    const Matrix input{inputs[t], samples, 4 * n, steps * inputs.stride};
    if (t > 0 || initial) {
      multiply({sums, {hidden.data, hidden.stride, 1}, packed_right(packed.data, n), n, input});
    } else {
      for (size_t s = 0; s < samples; ++s) copy(sums[s], input[s], 4 * n);
    }
    // Each activation has a loop of its own: chained ones would leave the CPU waiting.
    for (size_t s = 0, row = t; s < samples; ++s, row += steps) {
      float *sum = sums[s], *gate = gates[row];
      for_vectors(3 * n,
                  [=](size_t i, auto part) { part.store(gate + i, fast_sigmoid(load(sum + i))); });
      for_vectors(n, [=](size_t i, auto part) {
        part.store(gate + 3 * n + i, fast_tanh(load(sum + 3 * n + i)));
      });
    }
    for (size_t s = 0, row = t; s < samples; ++s, row += steps) {
      const float* gate = gates[row];
      for_vectors(n, [=](size_t i, auto part) {
        const Floats kept = load(gate + i) * load(cell[s] + i);
        const Floats state = part.keep(fma(load(gate + n + i), load(gate + 3 * n + i), kept));
        store(cell[s] + i, state);
        part.store(c[row] + i, state);
        part.store(previous[row] + i, load(hidden[s] + i));
      });
    }
    for (size_t s = 0, row = t; s < samples; ++s, row += steps) {
      const float* gate = gates[row] + 2 * n;
      for_vectors(n, [=](size_t i, auto part) {
        const Floats output = load(gate + i) * fast_tanh(load(cell[s] + i));
        store(hidden[s] + i, output);
        part.store(h[row] + i, output);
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
      for_vectors(n, [=](size_t i, auto part) {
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
