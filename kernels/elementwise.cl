// Gather, Map, Random, and the sums that every reduction is made of.

KERNEL clear(OUT(y), int rows, int cols) {
  ITEM_PER_VECTOR(rows, cols);
  store(AT(y, row, col), left, ZERO);
}

KERNEL gather(OUT(y), IN(table), IN(index), int table_rows, int rows, int cols) {
  ITEM_PER_VECTOR(rows, cols);
  const int from = *(__global const int*)AT(index, row, 0);
  const bool found = from >= 0 && from < table_rows;
  store(AT(y, row, col), left, found ? load(AT(table, from, col), left) : ZERO);
}

INLINE floatv value_of(int function, floatv x) {
  switch (function) {
    case EXP: return exp(x);
    case LOG: return log(x);
    case SQRT: return sqrt(x);
    case RECIPROCAL: return 1.0f / x;
    default: return activate(function, x);
  }
}

INLINE floatv slope_of(int function, floatv y) {
  switch (function) {
    case EXP: return y;
    case LOG: return exp(-y);
    case SQRT: return 0.5f / y;
    case RECIPROCAL: return -y * y;
    default: return activation_slope(function, y);
  }
}

// A row of an input serves `repeats` rows of y, and unless it is `wide` it has one column.
#define SPREAD(m) int m##_repeats, int m##_wide
#define BROADCAST(m)                                   \
  (m##_wide ? load(AT(m, row / m##_repeats, col), left) : (floatv)(*AT(m, row / m##_repeats, 0)))

KERNEL map(OUT(y), IN(a), IN(b), IN(c), int function, int slope, float scale, float shift,
           SPREAD(a), SPREAD(b), SPREAD(c), int rows, int cols) {
  ITEM_PER_VECTOR(rows, cols);
  floatv value = (floatv)1.0f;
  if (a) value = BROADCAST(a);
  value = scale * (slope ? slope_of(function, value) : value_of(function, value));
  if (b) value *= BROADCAST(b);
  if (c) value += BROADCAST(c);
  store(AT(y, row, col), left, value + shift);
}

INLINE uint scramble(uint v) {
  v = (v ^ (v >> 16)) * 0x7feb352du;
  v = (v ^ (v >> 15)) * 0x846ca68bu;
  return v ^ (v >> 16);
}

INLINE float unit_random(uint key, uint place) {
  return (float)(scramble(scramble(place) ^ key) >> 8) * 0x1p-24f;
}

KERNEL noise(OUT(y), IN(seed), uint stream, int normal, float rate, int rows, int cols) {
  ITEM_PER_VALUE(rows, cols);
  const uint key = scramble(*(__global const uint*)AT(seed, 0, 0) + 0x9e3779b9u * (stream + 1));
  const uint place = ITEM;
  if (normal) {
    const float radius = sqrt(-2.0f * log(1.0f - unit_random(key, 2 * place)));
    *AT(y, row, col) = radius * cos(2.0f * M_PI_F * unit_random(key, 2 * place + 1));
  } else {
    *AT(y, row, col) = unit_random(key, place) < rate ? 0.0f : 1.0f / (1.0f - rate);
  }
}

#define PRODUCT(row, col, left) \
  (b ? load(AT(a, row, col), left) * load(AT(b, row, col), left) : load(AT(a, row, col), left))

// Each row of y is scale * the sum of `span` rows of a * b. The last span may be short.
KERNEL sum_rows(OUT(y), IN(a), IN(b), float scale, int add, int span, int rows, int cols) {
  ITEM_PER_VECTOR(CEIL_DIV(rows, span), cols);
  floatv sum = ZERO;
  for (int r = row * span; r < min((row + 1) * span, rows); ++r) sum += PRODUCT(r, col, left);
  put(AT(y, row, col), left, scale * sum, add);
}

// The same along each row, with a team for each value of y.
KERNEL sum_columns(OUT(y), IN(a), IN(b), float scale, int add, int span, int rows, int cols) {
  const int spans = CEIL_DIV(cols, span);
  TEAM_PER_ROW(rows * spans, span);
  const int first = row % spans * span, count = min(width, cols - first);
  floatv sums = ZERO;
  FOR_MEMBERS_VECTORS(col, count) sums += PRODUCT(row / spans, first + col, count - col);
  const float sum = TEAM_SUM(sums);
  if (width && MEMBER == 0) put(AT(y, row / spans, row % spans), 1, (floatv)(scale * sum), add);
}
