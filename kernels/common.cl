// The prelude of every program. The host defines GROUP, the work-items in a work-group.
// A launch has one dimension and whole groups, and a long one comes in several pieces.

#define KERNEL __kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void
#define INLINE static inline __attribute__((always_inline))
#define ITEM ((int)get_global_id(0))
#define GROUP_ID ((int)(get_group_id(0) + get_global_offset(0) / GROUP))
#define LOCAL_ID ((int)get_local_id(0))
#define CEIL_DIV(a, b) (((a) + (b) - 1) / (b))
#define ROUND_UP(a, b) (CEIL_DIV(a, b) * (b))
#define LARGER(a, b) ((a) > (b) ? (a) : (b))
#define SHARED_OUT(i, n) for (int i = LOCAL_ID; i < (n); i += GROUP)

// A GPU keeps a private array in registers only if all loops over it are unrolled. PoCL, which runs
// the tests on the CPU, would only take much longer to build.
#define PRAGMA(text) _Pragma(#text)
#ifdef POCL_DEVICE_ADDRESS_BITS
#define UNROLL(times) PRAGMA(nounroll)
#define UNROLLED(i, n) PRAGMA(nounroll) for (int i = 0; i < (n); ++i)
#define UP_TO(i, n, most) UNROLLED(i, n)
#else
#define UNROLL(times) PRAGMA(unroll times)
#define UNROLLED(i, n) PRAGMA(unroll) for (int i = 0; i < (n); ++i)
// For an n that is a constant only once the function is inlined, which may be too late.
#define UP_TO(i, n, most) UNROLLED(i, most) if (i < (n))
#endif

#if GROUP == 1
#define WAIT(fence)
#elif defined(POCL_DEVICE_ADDRESS_BITS)
// PoCL 3.1 drops work after a lone barrier that follows a branch which only some items take.
#define WAIT(fence) barrier(fence), barrier(fence)
#else
#define WAIT(fence) barrier(fence)
#endif
#define SYNC WAIT(CLK_LOCAL_MEM_FENCE)
#define SYNC_ALL WAIT(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)

// Items 2i and 2i + 1 share columns, and items i and i + 2 rows, so that their loads merge.
#define DOWN(item, across) ((item) % 2 + (item) / (2 * (across)) * 2)
#define ACROSS(item, across) ((item) / 2 % (across))

// A matrix is passed as three arguments. The pointer of a missing one is null.
#define OUT(m) __global float *m, int m##_offset, int m##_stride
#define IN(m) __global const float *m, int m##_offset, int m##_stride
#define AT(m, row, col) (m + (m##_offset + (row) * m##_stride + (col)))
#define IS_ALIGNED(m) (((m##_offset | m##_stride) & 3) == 0)

// Values travel four at a time. Only the first `count` >= 1 touch memory, and the others load as 0.
// NVIDIA's compiler makes four accesses of vload4, so an aligned place is cast.
#define ZERO ((float4)0.0f)
#define QUADS(values) CEIL_DIV(values, 4)
#define DEFINE_ACCESS(space)                                                                   \
  INLINE float4 load_##space(__##space const float* p, int count, bool aligned) {              \
    if (aligned && count >= 4) return *(__##space const float4*)p;                             \
    return (float4)(p[0], count > 1 ? p[1] : 0.0f, count > 2 ? p[2] : 0.0f,                    \
                    count > 3 ? p[3] : 0.0f);                                                  \
  }                                                                                            \
  INLINE void store_##space(__##space float* p, int count, bool aligned, float4 value) {       \
    if (aligned && count >= 4) {                                                               \
      *(__##space float4*)p = value;                                                           \
      return;                                                                                  \
    }                                                                                          \
    p[0] = value.x;                                                                            \
    if (count > 1) p[1] = value.y;                                                             \
    if (count > 2) p[2] = value.z;                                                             \
    if (count > 3) p[3] = value.w;                                                             \
  }
DEFINE_ACCESS(global)
DEFINE_ACCESS(local)

INLINE void put_global(__global float* p, int count, bool aligned, float4 value, bool add) {
  store_global(p, count, aligned, add ? load_global(p, count, aligned) + value : value);
}

#define LOAD(m, row, col, count) load_global(AT(m, row, col), count, IS_ALIGNED(m) && (col) % 4 == 0)
#define STORE(m, row, col, count, value, add) \
  put_global(AT(m, row, col), count, IS_ALIGNED(m) && (col) % 4 == 0, value, add)

INLINE float lane(float4 v, int i) { return i == 0 ? v.x : i == 1 ? v.y : i == 2 ? v.z : v.w; }
INLINE float added(float4 v) { return v.x + v.y + v.z + v.w; }
INLINE float4 padded(float4 v, int count, float rest) {
  return count >= 4 ? v : (float4)(v.x, count > 1 ? v.y : rest, count > 2 ? v.z : rest, rest);
}

// The sum or the largest among `team` neighbouring items, in a fixed order. If they are more than
// one, the whole group must call it.
INLINE float combined(float value, int team, bool largest, __local float* shared) {
  if (team == 1) return value;
  SYNC;
  shared[LOCAL_ID] = value;
  SYNC;
  shared += LOCAL_ID / team * team;
  value = shared[0];
  UNROLL(16) for (int i = 1; i < team; ++i) {
    value = largest ? fmax(value, shared[i]) : value + shared[i];
  }
  return value;
}

// As in neurotrade.nn.autograd.ops.Function.
enum { LINEAR, TANH, SIGMOID, LRELU, RELU, EXP, LOG, SQRT, RECIPROCAL };

// Near 0 the difference would lose all its digits, so the series takes over.
INLINE float4 quick_tanh(float4 x) {
  const float4 far = 1.0f - native_divide((float4)2.0f, native_exp(2.0f * x) + 1.0f), square = x * x;
  return square < 0.01f ? x + x * square * (square * (2.0f / 15) - 1.0f / 3) : far;
}

INLINE float4 activate(int function, float4 x) {
  switch (function) {
    case TANH: return quick_tanh(x);
    case SIGMOID: return native_recip(1.0f + native_exp(-x));
    case LRELU: return x < 0.0f ? 0.01f * x : x;
    case RELU: return x < 0.0f ? ZERO : x;
    default: return x;
  }
}

// The slope of an activation where its output is y.
INLINE float4 activation_slope(int function, float4 y) {
  switch (function) {
    case TANH: return 1.0f - y * y;
    case SIGMOID: return y * (1.0f - y);
    case LRELU: return y > 0.0f ? (float4)1.0f : (float4)0.01f;
    case RELU: return y > 0.0f ? (float4)1.0f : ZERO;
    default: return (float4)1.0f;
  }
}

// Which tokens of a sequence meet, as in neurotrade.nn.autograd.ops.Attention.
typedef struct {
  int tokens, group, window, causal;
} Band;

// The tokens [x, y) within the window of `token`. Causality cuts off one side.
INLINE int2 met_by(Band band, int token, bool is_key) {
  const int at = token / band.group, window = min(band.window, band.tokens / band.group);
  int2 range = (int2)(max(at - window + 1, 0) * band.group,
                      min((at + window) * band.group, band.tokens));
  if (band.causal && is_key) range.x = token;
  if (band.causal && !is_key) range.y = token + 1;
  return range;
}

// The column of the position bias for a distance of 0.
INLINE int bias_centre(Band band) { return band.causal ? 0 : band.window - 1; }

enum { FORGET, INPUT, OUTPUT, CANDIDATE };  // an LSTM's gates

// One step of LSTM cells. It turns the gates' sums into the gates, and returns h.
INLINE float4 step_cells(float4 gate[4], float4* cell) {
  UNROLLED(g, 4) gate[g] = activate(g == CANDIDATE ? TANH : SIGMOID, gate[g]);
  *cell = gate[FORGET] * *cell + gate[INPUT] * gate[CANDIDATE];
  return gate[OUTPUT] * activate(TANH, *cell);
}

// The way back: the gates become the gradients of their sums, and dcell that of the cell `before`.
INLINE void step_cells_back(float4 gate[4], float4* dcell, float4 dh, float4 cell, float4 before) {
  const float4 squashed = activate(TANH, cell);
  const float4 d = *dcell + dh * gate[OUTPUT] * activation_slope(TANH, squashed);
  const float4 dgate[4] = {d * before, d * gate[CANDIDATE], dh * squashed, d * gate[INPUT]};
  *dcell = d * gate[FORGET];
  UNROLLED(g, 4) gate[g] = dgate[g] * activation_slope(g == CANDIDATE ? TANH : SIGMOID, gate[g]);
}
