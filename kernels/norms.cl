// Batch norm, layer norm and softmax.

#define INVERSE_DEVIATION(variance) (1.0f / sqrt((variance) + epsilon))

enum { MEAN, VARIANCE, COUNT };  // the rows of batch norm's state

// Standardizes each column by given moments.
KERNEL standardize(OUT(y), OUT(factor), IN(moments), IN(x), float epsilon, int rows, int cols) {
  ITEM_PER_VECTOR(rows, cols);
  const floatv gain = INVERSE_DEVIATION(load(AT(moments, VARIANCE, col), left));
  const floatv centred = load(AT(x, row, col), left) - load(AT(moments, MEAN, col), left);
  store(AT(y, row, col), left, centred * gain);
  if (factor) store(AT(factor, row, col), left, gain);
}

// Each row moves the state that the next one sees, so an item walks down its columns.
KERNEL standardize_running(OUT(y), OUT(factor), OUT(state), IN(x), float memory, float epsilon,
                           int rows, int cols) {
  ITEM_PER_VECTOR(1, cols);
  floatv mean = load(AT(state, MEAN, col), left), variance = load(AT(state, VARIANCE, col), left);
  floatv count = load(AT(state, COUNT, col), left);
  for (int r = 0; r < rows; ++r) {
    const floatv value = load(AT(x, r, col), left);
    count = fmin(count + 1.0f, (floatv)memory);
    mean += (value - mean) / count;
    variance += ((value - mean) * (value - mean) - variance) / count;
    const floatv gain = INVERSE_DEVIATION(variance);
    store(AT(y, r, col), left, (value - mean) * gain);
    if (factor) store(AT(factor, r, col), left, gain);
  }
  store(AT(state, MEAN, col), left, mean);
  store(AT(state, VARIANCE, col), left, variance);
  store(AT(state, COUNT, col), left, count);
}

// Finds the moments of each column, with a team for each, and moves the state towards them.
KERNEL batch_moments(OUT(moments), OUT(state), IN(x), float memory, int rows, int cols) {
  TEAM_PER_ROW(cols, rows);
  const int col = row;
  float sum = 0.0f, squares = 0.0f;
  for (int r = MEMBER; r < width; r += TEAM) sum += *AT(x, r, col);
  const float mean = TEAM_SUM(LANE == 0 ? (floatv)sum : ZERO) / rows;
  for (int r = MEMBER; r < width; r += TEAM) {
    const float centred = *AT(x, r, col) - mean;
    squares += centred * centred;
  }
  const float variance = TEAM_SUM(LANE == 0 ? (floatv)squares : ZERO) / rows;
  if (!width || MEMBER != 0) return;
  const float count = fmin(*AT(state, COUNT, col) + rows, memory), rate = fmin(1.0f, rows / count);
  *AT(moments, MEAN, col) = mean;
  *AT(moments, VARIANCE, col) = variance;
  *AT(state, MEAN, col) += rate * (mean - *AT(state, MEAN, col));
  *AT(state, VARIANCE, col) += rate * (variance - *AT(state, VARIANCE, col));
  *AT(state, COUNT, col) = count;
}

// y holds the scaled sum between the passes. Each item reads back only what it wrote itself.
KERNEL layer_norm(OUT(y), OUT(factor), IN(x), IN(residual), float scale, float epsilon, int rows,
                  int cols) {
  TEAM_PER_ROW(rows, cols);
  floatv sum = ZERO, squares = ZERO;
  FOR_MEMBERS_VECTORS(col, width) {
    const floatv value = scale * (residual ? READ(x) + READ(residual) : READ(x));
    WRITE(y, value);
    sum += value;
  }
  const float mean = TEAM_SUM(sum) / cols;
  FOR_MEMBERS_VECTORS(col, width) {
    const floatv centred = LANE < width - col ? READ(y) - mean : ZERO;
    squares += centred * centred;
  }
  const float gain = INVERSE_DEVIATION(TEAM_SUM(squares) / cols);
  FOR_MEMBERS_VECTORS(col, width) WRITE(y, (READ(y) - mean) * gain);
  if (width && MEMBER == 0) *AT(factor, row, 0) = scale * gain;
}

KERNEL layer_norm_gradient(OUT(dx), IN(dy), IN(y), IN(factor), int rows, int cols) {
  TEAM_PER_ROW(rows, cols);
  floatv sum = ZERO, products = ZERO;
  FOR_MEMBERS_VECTORS(col, width) {
    sum += READ(dy);
    products += READ(dy) * READ(y);
  }
  const float mean = TEAM_SUM(sum) / cols, along = TEAM_SUM(products) / cols;
  const float gain = *AT(factor, row, 0);
  FOR_MEMBERS_VECTORS(col, width) WRITE(dx, gain * (READ(dy) - mean - READ(y) * along));
}

KERNEL softmax(OUT(y), IN(x), int rows, int cols) {
  TEAM_PER_ROW(rows, cols);
  const float2 terms = softmax_terms(AT(x, row, 0), width, shared);
  FOR_MEMBERS_VECTORS(col, width) WRITE(y, exp(READ(x) - terms.x) / terms.y);
}

KERNEL softmax_gradient(OUT(dx), IN(dy), IN(y), int rows, int cols) {
  TEAM_PER_ROW(rows, cols);
  floatv products = ZERO;
  FOR_MEMBERS_VECTORS(col, width) products += READ(dy) * READ(y);
  const float along = TEAM_SUM(products);
  FOR_MEMBERS_VECTORS(col, width) WRITE(dx, READ(y) * (READ(dy) - along));
}
