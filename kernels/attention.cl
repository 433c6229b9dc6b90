// Multi-head attention for heads of size D, without the score matrix.
//
// Each lane of each item owns one token of one head, and keeps that token's vectors in private
// memory. The tokens that a group's own ones meet pass through local memory TILE at a time, and an
// item takes them CHUNK at a time. The own tokens are queries in the forward pass, which rescales
// its softmax as it goes. The gradient computes the chances again from each query's log_sum: once
// with own queries for dq, and once with own keys for dk and dv, so that nothing needs an atomic.

#define OWNED (GROUP * LANES)  // by a group
#define PITCH ROUND_UP(D, LANES)
#define SCALE rsqrt((float)D)

#if D > 64  // too large for any registers, so unrolling would only slow the build
#undef IN_REGISTERS
#define IN_REGISTERS _Pragma("nounroll")
#endif

// One head of one sample, as a group sees it. Rows count from the sample's first.
typedef struct {
  __global const float *q, *k, *v, *bias, *mask;
  int stride, mask_stride;
  int tokens, group, window;
  bool causal;
  int number, first_row, first_own;
} Head;

#define HEAD_PARAMETERS \
  IN(qkv), IN(bias), IN(mask), int heads, int tokens, int group, int window, int causal
#define OF_HEAD(m, part) AT(m, head.first_row, ((part) * heads + head.number) * D)
#define PER_TOKEN(m) AT(m, head.first_row, head.number)

// Groups are numbered [sample][run of own tokens][head].
#define DECLARE_HEAD                                                \
  Head head;                                                        \
  head.number = GROUP_ID % heads;                                   \
  head.first_own = GROUP_ID / heads % CEIL_DIV(tokens, OWNED) * OWNED;  \
  head.first_row = GROUP_ID / heads / CEIL_DIV(tokens, OWNED) * tokens; \
  head.q = OF_HEAD(qkv, 0);                                         \
  head.k = OF_HEAD(qkv, 1);                                         \
  head.v = OF_HEAD(qkv, 2);                                         \
  head.bias = bias ? AT(bias, head.number, 0) : 0;                  \
  head.mask = mask ? AT(mask, head.first_row, 0) : 0;               \
  head.stride = qkv_stride;                                         \
  head.mask_stride = mask_stride;                                   \
  head.tokens = tokens;                                             \
  head.group = group;                                               \
  head.window = window;                                             \
  head.causal = causal

// The tokens [x, y) within the window of `token`. Causality cuts off one side.
INLINE int2 band(Head head, int token, bool is_key) {
  const int at = token / head.group, steps = CEIL_DIV(head.tokens, head.group);
  int2 range = (int2)(max(at - head.window + 1, 0) * head.group,
                      min((at + min(head.window, steps)) * head.group, head.tokens));
  if (head.causal && is_key) range.x = token;
  if (head.causal && !is_key) range.y = token + 1;
  return range;
}

// The tokens [x, y) that any of the group's own ones meets.
INLINE int2 group_band(Head head, bool own_keys) {
  int2 range = band(head, head.first_own, own_keys);
  range.y = band(head, min(head.first_own + OWNED, head.tokens) - 1, own_keys).y;
  return range;
}

// The queries [x, y) that see a key. This one range covers window, causality, mask and padding.
INLINE int2 watchers(Head head, int key) {
  if (key >= head.tokens) return (int2)(0, 0);
  if (head.mask && head.mask[key * head.mask_stride] == 0.0f) return (int2)(key, key + 1);
  return band(head, key, true);
}

// The bias of a head has this many columns, and this one for a distance of 0.
INLINE int bias_width(Head head) { return head.causal ? head.window : 2 * head.window - 1; }
INLINE int bias_centre(Head head) { return head.causal ? 0 : head.window - 1; }

INLINE floatv bias_at(Head head, intv steps_apart) {
  int places[LANES];
  float values[LANES];
  STORE(places, clamp(steps_apart + bias_centre(head), (intv)0, (intv)(bias_width(head) - 1)));
  UNROLL for (int i = 0; i < LANES; ++i) values[i] = head.bias[places[i]];
  return LOAD(values);
}

#define OWN_TOKEN(lane) (head.first_own + LOCAL_ID * LANES + (lane))

// Reads `cols` values of each own token, and zeros for lanes past the last token.
INLINE void load_own(floatv* own, int cols, Head head, __global const float* from, int stride) {
  IN_REGISTERS for (int c = 0; c < cols; ++c) {
    float lanes[LANES];
    UNROLL for (int i = 0; i < LANES; ++i) {
      lanes[i] = from[min(OWN_TOKEN(i), head.tokens - 1) * stride + c];
    }
    own[c] = OWN_TOKEN(LANE) < head.tokens ? LOAD(lanes) : ZERO;
  }
}

INLINE void store_own(__global float* to, int stride, int cols, Head head, const floatv* own,
                      floatv scale) {
  IN_REGISTERS for (int c = 0; c < cols; ++c) {
    float lanes[LANES];
    STORE(lanes, own[c] * scale);
    UNROLL for (int i = 0; i < LANES; ++i) {
      if (OWN_TOKEN(i) < head.tokens) to[OWN_TOKEN(i) * stride + c] = lanes[i];
    }
  }
}

// Copies the vectors of `count` tokens, and pads them with zeros to whole chunks.
INLINE void stage(__local float* to, __global const float* from, int stride, int count) {
  for (int at = LOCAL_ID * LANES; at < ROUND_UP(count, CHUNK) * PITCH; at += GROUP * LANES) {
    const int token = at / PITCH, c = at % PITCH;
    const int left = D % LANES ? D - c : LANES;
    STORE(to + at, token < count ? load(from + (token * stride + c), left) : ZERO);
  }
}

// products[j] = own . others[j]
INLINE void dot_products(floatv* products, const floatv* own, __local const float* others) {
  UNROLL for (int j = 0; j < CHUNK; ++j) products[j] = ZERO;
  IN_REGISTERS for (int c = 0; c < D; ++c) {
    UNROLL for (int j = 0; j < CHUNK; ++j) products[j] += own[c] * others[j * PITCH + c];
  }
}

// sum = keep * sum + the sum over j of weights[j] * others[j]
INLINE void accumulate(floatv* sum, floatv keep, const floatv* weights,
                       __local const float* others) {
  IN_REGISTERS for (int c = 0; c < D; ++c) {
    floatv value = keep * sum[c];
    UNROLL for (int j = 0; j < CHUNK; ++j) value += weights[j] * others[j * PITCH + c];
    sum[c] = value;
  }
}

// A tile of keys and their values, or of queries and their dy.
typedef struct {
  float vectors[TILE * PITCH] __attribute__((aligned(64)));
  float partners[TILE * PITCH] __attribute__((aligned(64)));
  int steps[TILE];
  int first_watcher[TILE], end_watcher[TILE];  // of keys
  float log_sum[TILE], along[TILE];            // of queries
} Tile;

INLINE void stage_keys(__local Tile* tile, Head head, int start, int count) {
  SYNC(CLK_LOCAL_MEM_FENCE);
  stage(tile->vectors, head.k + start * head.stride, head.stride, count);
  stage(tile->partners, head.v + start * head.stride, head.stride, count);
  for (int j = LOCAL_ID; j < ROUND_UP(count, CHUNK); j += GROUP) {
    const int2 range = j < count ? watchers(head, start + j) : (int2)(0, 0);
    tile->steps[j] = (start + j) / head.group;
    tile->first_watcher[j] = range.x;
    tile->end_watcher[j] = range.y;
  }
  SYNC(CLK_LOCAL_MEM_FENCE);
}

// The logits of the own queries for the tile's keys from `at` on; -infinity where they see none.
INLINE void query_logits(floatv* logits, const floatv* query, intv own_steps, Head head,
                         __local const Tile* tile, int at) {
  dot_products(logits, query, tile->vectors + at * PITCH);
  UNROLL for (int j = 0; j < CHUNK; ++j) {
    floatv logit = logits[j] * SCALE;
    if (head.bias) logit += bias_at(head, own_steps - tile->steps[at + j]);
    const intv own = OWN_TOKEN(LANE);
    const intv seen = (own >= tile->first_watcher[at + j]) & (own < tile->end_watcher[at + j]);
    logits[j] = seen ? logit : (floatv)(-INFINITY);
  }
}

KERNEL attention_forward(OUT(y), OUT(log_sum), HEAD_PARAMETERS) {
  __local Tile tile;
  DECLARE_HEAD;
  const int2 keys = group_band(head, false);
  const intv own_steps = OWN_TOKEN(LANE) / group;
  floatv query[D], sum[D], top = (floatv)(-FLT_MAX), mass = ZERO;
  load_own(query, D, head, head.q, head.stride);
  IN_REGISTERS for (int c = 0; c < D; ++c) sum[c] = ZERO;
  for (int start = keys.x; start < keys.y; start += TILE) {
    const int count = min(TILE, keys.y - start);
    stage_keys(&tile, head, start, count);
    for (int at = 0; at < count; at += CHUNK) {
      floatv weights[CHUNK];
      query_logits(weights, query, own_steps, head, &tile, at);
      const floatv old_top = top;
      UNROLL for (int j = 0; j < CHUNK; ++j) top = weights[j] > top ? weights[j] : top;
      const floatv keep = exp(old_top - top);
      mass *= keep;
      UNROLL for (int j = 0; j < CHUNK; ++j) {
        weights[j] = exp(weights[j] - top);
        mass += weights[j];
      }
      accumulate(sum, keep, weights, tile.partners + at * PITCH);
    }
  }
  top += log(mass);
  store_own(OF_HEAD(y, 0), y_stride, D, head, sum, 1.0f / mass);
  store_own(PER_TOKEN(log_sum), log_sum_stride, 1, head, &top, (floatv)1.0f);
}

// A row of logit gradients in local memory has a vector of zeros at either end.
#define DLOGIT_PITCH (OWNED + 2 * LANES)

// Adds a tile's logit gradients to the group's share of dbias. A query and a key meet in column
// query - (the key's step - bias_centre) * group, so `group` columns make one distance.
INLINE void add_to_share(__global float* share, Head head, __local const float* dlogits,
                         __local const Tile* tile, int count) {
  const int origin = head.first_own + bias_centre(head) * head.group;
  const int first = max(origin - tile->steps[count - 1] * head.group, 0);
  const int end = min(origin + OWNED - tile->steps[0] * head.group, bias_width(head) * head.group);
  for (int col = first + LOCAL_ID * LANES; col < end; col += GROUP * LANES) {
    floatv sum = ZERO;
    for (int j = 0; j < count; ++j) {
      const int own = clamp(col - origin + tile->steps[j] * head.group, -LANES, OWNED);
      sum += LOAD(dlogits + (j * DLOGIT_PITCH + LANES + own));
    }
    put(share + col, end - col, sum, true);
  }
}

// Writes dq, and `along` = dy . y for attention_key_gradient. `shares` has a row for each group.
KERNEL attention_query_gradient(OUT(dqkv), OUT(shares), OUT(along), IN(dy), IN(y), IN(log_sum),
                                HEAD_PARAMETERS) {
  __local Tile tile;
  __local float dlogits[TILE * DLOGIT_PITCH];
  DECLARE_HEAD;
  const int2 keys = group_band(head, false);
  const intv own_steps = OWN_TOKEN(LANE) / group;
  floatv query[D], doutput[D], dquery[D], own_log_sum, own_along = ZERO;
  load_own(query, D, head, head.q, head.stride);
  load_own(doutput, D, head, OF_HEAD(dy, 0), dy_stride);
  load_own(dquery, D, head, OF_HEAD(y, 0), y_stride);
  load_own(&own_log_sum, 1, head, PER_TOKEN(log_sum), log_sum_stride);
  IN_REGISTERS for (int c = 0; c < D; ++c) {
    own_along += doutput[c] * dquery[c];
    dquery[c] = ZERO;
  }
  store_own(PER_TOKEN(along), along_stride, 1, head, &own_along, (floatv)1.0f);

  __global float* share = shares ? AT(shares, GROUP_ID, 0) : 0;
  const int share_width = shares ? bias_width(head) * group : 0;
  for (int col = LOCAL_ID * LANES; col < share_width; col += GROUP * LANES) {
    store(share + col, share_width - col, ZERO);
  }
  for (int j = LOCAL_ID; j < TILE; j += GROUP) {
    STORE(dlogits + j * DLOGIT_PITCH, ZERO);
    STORE(dlogits + (j * DLOGIT_PITCH + LANES + OWNED), ZERO);
  }

  for (int start = keys.x; start < keys.y; start += TILE) {
    const int count = min(TILE, keys.y - start);
    stage_keys(&tile, head, start, count);
    for (int at = 0; at < count; at += CHUNK) {
      floatv weights[CHUNK], dchances[CHUNK];
      query_logits(weights, query, own_steps, head, &tile, at);
      UNROLL for (int j = 0; j < CHUNK; ++j) weights[j] = exp(weights[j] - own_log_sum);
      dot_products(dchances, doutput, tile.partners + at * PITCH);
      UNROLL for (int j = 0; j < CHUNK; ++j) {
        weights[j] *= dchances[j] - own_along;
        STORE(dlogits + ((at + j) * DLOGIT_PITCH + LANES + LOCAL_ID * LANES), weights[j]);
      }
      accumulate(dquery, (floatv)1.0f, weights, tile.vectors + at * PITCH);
    }
    SYNC(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (shares) add_to_share(share, head, dlogits, &tile, count);
  }
  store_own(OF_HEAD(dqkv, 0), dqkv_stride, D, head, dquery, (floatv)SCALE);
}

KERNEL attention_key_gradient(OUT(dqkv), IN(along), IN(dy), IN(log_sum), HEAD_PARAMETERS) {
  __local Tile tile;
  DECLARE_HEAD;
  const int2 queries = group_band(head, true);
  const intv own_steps = OWN_TOKEN(LANE) / group;
  int firsts[LANES], ends[LANES];
  IN_REGISTERS for (int i = 0; i < LANES; ++i) {
    const int2 range = watchers(head, OWN_TOKEN(i));
    firsts[i] = range.x;
    ends[i] = range.y;
  }
  const intv first_watcher = LOAD(firsts), end_watcher = LOAD(ends);
  floatv key[D], value[D], dkey[D], dvalue[D];
  load_own(key, D, head, head.k, head.stride);
  load_own(value, D, head, head.v, head.stride);
  IN_REGISTERS for (int c = 0; c < D; ++c) dkey[c] = dvalue[c] = ZERO;

  for (int start = queries.x; start < queries.y; start += TILE) {
    const int count = min(TILE, queries.y - start);
    SYNC(CLK_LOCAL_MEM_FENCE);
    stage(tile.vectors, head.q + start * head.stride, head.stride, count);
    stage(tile.partners, OF_HEAD(dy, 0) + start * dy_stride, dy_stride, count);
    for (int j = LOCAL_ID; j < ROUND_UP(count, CHUNK); j += GROUP) {
      const int query = start + min(j, count - 1);
      tile.steps[j] = query / group;
      tile.log_sum[j] = PER_TOKEN(log_sum)[query * log_sum_stride];
      tile.along[j] = PER_TOKEN(along)[query * along_stride];
    }
    SYNC(CLK_LOCAL_MEM_FENCE);
    for (int at = 0; at < count; at += CHUNK) {
      floatv weights[CHUNK], dchances[CHUNK];
      dot_products(weights, key, tile.vectors + at * PITCH);
      UNROLL for (int j = 0; j < CHUNK; ++j) {
        floatv logit = weights[j] * SCALE;
        if (head.bias) logit += bias_at(head, tile.steps[at + j] - own_steps);
        const intv seen = (first_watcher <= start + at + j) & (end_watcher > start + at + j);
        weights[j] = exp(seen ? logit - tile.log_sum[at + j] : (floatv)(-INFINITY));
      }
      accumulate(dvalue, (floatv)1.0f, weights, tile.partners + at * PITCH);
      dot_products(dchances, value, tile.partners + at * PITCH);
      UNROLL for (int j = 0; j < CHUNK; ++j) weights[j] *= dchances[j] - tile.along[at + j];
      accumulate(dkey, (floatv)1.0f, weights, tile.vectors + at * PITCH);
    }
  }
  store_own(OF_HEAD(dqkv, 1), dqkv_stride, D, head, dkey, (floatv)SCALE);
  store_own(OF_HEAD(dqkv, 2), dqkv_stride, D, head, dvalue, (floatv)1.0f);
}

// A team takes one query of one head and shares out its keys. A sample's ring is
// [slot][token][k | v][head][D]. The newest step is read from qkv, so that nobody reads the slot
// that this launch writes.
KERNEL attention_step(OUT(y), OUT(ring), IN(qkv), IN(bias), IN(position), int heads, int group,
                      int window, int rows) {
  TEAM_PER_ROW(rows * heads, D);
  const int head = row % heads, token = row / heads, sample = token / group, own = token % group;
  const int now = *(__global const int*)AT(position, sample, 0), span = heads * D;
  const int past = min(now, window - 1) * group, keys = width ? past + own + 1 : 0;
  __global const float* query = AT(qkv, token, head * D);
  float sum[D], top = -FLT_MAX, mass = 0.0f;
  IN_REGISTERS for (int c = 0; c < D; ++c) sum[c] = 0.0f;
  for (int j = MEMBER; j < keys; j += TEAM) {
    const int age = past / group - j / group, slot = (now - age) % window;
    __global const float* key =
        age ? AT(ring, sample, (slot * group + j % group) * 2 * span + head * D)
            : AT(qkv, sample * group + j % group, span + head * D);
    float logit = 0.0f;
    IN_REGISTERS for (int c = 0; c < D; ++c) logit += query[c] * key[c];
    logit = logit * SCALE + (bias ? *AT(bias, head, age) : 0.0f);
    const float old_top = top;
    top = fmax(top, logit);
    const float keep = exp(old_top - top), weight = exp(logit - top);
    mass = keep * mass + weight;
    IN_REGISTERS for (int c = 0; c < D; ++c) sum[c] = keep * sum[c] + weight * key[span + c];
  }
  const floatv keep = LANE == 0 ? (floatv)exp(top - TEAM_MAX((floatv)top)) : ZERO;
  const float team_mass = TEAM_SUM(keep * mass);
  for (int c = 0; c < D; ++c) {
    const float value = TEAM_SUM(keep * sum[c]) / team_mass;
    if (width && MEMBER == 0) *AT(y, token, head * D + c) = value;
  }
  __global float* kept = AT(ring, sample, (now % window * group + own) * 2 * span + head * D);
  for (int c = MEMBER; c < width; c += TEAM) {
    kept[c] = query[span + c];
    kept[span + c] = query[2 * span + c];
  }
}
