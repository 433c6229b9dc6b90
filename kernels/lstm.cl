// The LSTM recurrence. Samples are independent, so a group takes SAMPLES of them through every step
// in one launch. A step is a product with the recurrent weights and an update of the cells, with a
// barrier after each. There are n units and four gates.

// Packed weights are [gate][panel][k][PANEL], padded with zeros: a team of GPU items, or a CPU
// item, then reads aligned memory from start to end.
#define PANELS CEIL_DIV(n, PANEL)

// Entry (k, j) of a gate is weight[k, gate * n + j], or weight[j, gate * n + k] if `transposed`.
KERNEL lstm_pack(OUT(packed), IN(weight), int transposed, int n) {
  ITEM_PER_VECTOR(4 * PANELS * n, PANEL);
  const int k = row % n, gate = row / n / PANELS, first = row / n % PANELS * PANEL + col;
  for (int i = 0; i < LANES; ++i) {
    const int j = first + i;
    *AT(packed, row, col + i) =
        j < n ? *AT(weight, transposed ? j : k, gate * n + (transposed ? k : j)) : 0.0f;
  }
}

// For `count` samples, to[s, gate * n + j] = the sum over k of
// from[s, gate * gate_shift + k] * the gate's entry (k, j).
INLINE void recur(__global float* to, int to_stride, __global const float* from, int from_stride,
                  int gate_shift, __global const float* packed, int count, int n) {
  const int padded = PANELS * PANEL;
  SYNC(CLK_GLOBAL_MEM_FENCE);
  for (int place = LOCAL_ID * LANES; place < 4 * padded; place += GROUP * LANES) {
    const int gate = place / padded, j = place % padded;
    if (j >= n) continue;
    __global const floatv* weights =
        (__global const floatv*)(packed + (place / PANEL * n * PANEL + place % PANEL));
    __global const float* inputs[SAMPLES];
    floatv sums[SAMPLES];
    UNROLL for (int s = 0; s < SAMPLES; ++s) {
      inputs[s] = from + (min(s, count - 1) * from_stride + gate * gate_shift);
      sums[s] = ZERO;
    }
    _Pragma("unroll 8") for (int k = 0; k < n; ++k) {
      const floatv weight = weights[k * (PANEL / LANES)];
      UNROLL for (int s = 0; s < SAMPLES; ++s) sums[s] += inputs[s][k] * weight;
    }
    UNROLL for (int s = 0; s < SAMPLES; ++s) {
      if (s < count) store(to + (s * to_stride + gate * n + j), n - j, sums[s]);
    }
  }
  SYNC(CLK_GLOBAL_MEM_FENCE);
}

// An item has the same cells at every step, so it reads their past without a barrier.
#define FOR_CELLS for (int cell = LOCAL_ID; cell < count * CEIL_DIV(n, LANES); cell += GROUP)
#define SAMPLE (first + cell / CEIL_DIV(n, LANES))
#define UNIT (cell % CEIL_DIV(n, LANES) * LANES)
#define GET(m, row, part) load(AT(m, row, (part) * n + unit), n - unit)
#define SET(m, row, part, value) store(AT(m, row, (part) * n + unit), n - unit, value)
#define INITIAL(part) (initial ? GET(initial, sample, part) : ZERO)

enum { FORGET, INPUT, OUTPUT, CANDIDATE };

// `products` is (batch, 4n), and holds h' @ weight of the current step.
KERNEL lstm(OUT(h), OUT(c), OUT(gates), OUT(previous), OUT(products), IN(inputs), IN(packed),
            IN(initial), int steps, int batch, int n) {
  const int first = GROUP_ID * SAMPLES, count = min(SAMPLES, batch - first);
  FOR_CELLS {
    const int sample = SAMPLE, unit = UNIT;
    SET(previous, sample * steps, 0, INITIAL(0));
  }
  for (int t = 0; t < steps; ++t) {
    recur(AT(products, first, 0), products_stride, AT(previous, first * steps + t, 0),
          steps * previous_stride, 0, AT(packed, 0, 0), count, n);
    FOR_CELLS {
      const int sample = SAMPLE, unit = UNIT, row = sample * steps + t;
      floatv gate[4];
      UNROLL for (int g = 0; g < 4; ++g) {
        const floatv sum = GET(inputs, row, g) + GET(products, sample, g);
        gate[g] = g == CANDIDATE ? tanh(sum) : sigmoid(sum);
        SET(gates, row, g, gate[g]);
      }
      const floatv before = t ? GET(c, row - 1, 0) : INITIAL(1);
      const floatv memory = gate[FORGET] * before + gate[INPUT] * gate[CANDIDATE];
      const floatv output = gate[OUTPUT] * tanh(memory);
      SET(c, row, 0, memory);
      SET(h, row, 0, output);
      if (t + 1 < steps) SET(previous, row + 1, 0, output);
    }
  }
}

// `carried` is (batch, 5n): what the step after passes back to h through each gate, then to c.
KERNEL lstm_gradient(OUT(dinputs), OUT(carried), IN(dh), IN(c), IN(gates), IN(packed), IN(initial),
                     int last_only, int steps, int batch, int n) {
  const int first = GROUP_ID * SAMPLES, count = min(SAMPLES, batch - first);
  for (int t = steps - 1; t >= 0; --t) {
    const bool last = t == steps - 1;
    FOR_CELLS {
      const int sample = SAMPLE, unit = UNIT, row = sample * steps + t;
      floatv doutput = ZERO, dmemory = ZERO, gate[4];
      if (last || !last_only) doutput = GET(dh, last_only ? sample : row, 0);
      if (!last) {
        UNROLL for (int g = 0; g < 4; ++g) doutput += GET(carried, sample, g);
        dmemory = GET(carried, sample, 4);
      }
      UNROLL for (int g = 0; g < 4; ++g) gate[g] = GET(gates, row, g);
      const floatv before = t ? GET(c, row - 1, 0) : INITIAL(1), squashed = tanh(GET(c, row, 0));
      dmemory += doutput * gate[OUTPUT] * activation_slope(TANH, squashed);
      const floatv dgate[4] = {dmemory * before, dmemory * gate[CANDIDATE], doutput * squashed,
                               dmemory * gate[INPUT]};
      UNROLL for (int g = 0; g < 4; ++g) {
        SET(dinputs, row, g, dgate[g] * activation_slope(g == CANDIDATE ? TANH : SIGMOID, gate[g]));
      }
      SET(carried, sample, 4, dmemory * gate[FORGET]);
    }
    // After step 0 there is nothing to pass back, so the product is over no units.
    recur(AT(carried, first, 0), carried_stride, AT(dinputs, first * steps + t, 0),
          steps * dinputs_stride, n, AT(packed, 0, 0), count, t ? n : 0);
  }
}
