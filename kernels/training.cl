// Losses and optimizer steps.

// A loss kernel writes each row's share of the loss to `losses`, (1, rows), for sum_columns.
#define LOSS_PARAMETERS \
  OUT(losses), OUT(dy), IN(y), IN(target), IN(weight), IN(divisor), float scale, int rows, int cols

// A row that does not count may hold anything, so none of it is `used`.
#define BEGIN_LOSS                                                   \
  TEAM_PER_ROW(rows, cols);                                          \
  const float row_weight = weight ? *AT(weight, row, 0) : 1.0f;      \
  const float whole = divisor ? *AT(divisor, 0, 0) : 1.0f;           \
  const bool counts = row_weight != 0.0f && whole != 0.0f;           \
  const float share = counts ? scale * row_weight / whole : 0.0f;    \
  const int used = counts ? width : 0;                               \
  FOR_MEMBERS_VECTORS(col, width - used) WRITE(dy, ZERO);            \
  floatv sum = ZERO

#define END_LOSS                          \
  const float row_loss = TEAM_SUM(sum); \
  if (width && MEMBER == 0) *AT(losses, 0, row) = share * row_loss

KERNEL squared_error(LOSS_PARAMETERS) {
  BEGIN_LOSS;
  FOR_MEMBERS_VECTORS(col, used) {
    const floatv error = READ(y) - READ(target);
    sum += error * error;
    WRITE(dy, 2.0f * share * error);
  }
  END_LOSS;
}

KERNEL cross_entropy(LOSS_PARAMETERS) {
  BEGIN_LOSS;
  const float2 terms = softmax_terms(AT(y, row, 0), used, shared);
  floatv targets = ZERO;
  FOR_MEMBERS_VECTORS(col, used) targets += READ(target);
  const float mass = TEAM_SUM(targets), log_sum = log(terms.y);
  FOR_MEMBERS_VECTORS(col, used) {
    const floatv log_chance = READ(y) - terms.x - log_sum, wanted = READ(target);
    sum -= wanted * log_chance;
    WRITE(dy, share * (exp(log_chance) * mass - wanted));
  }
  END_LOSS;
}

KERNEL update(OUT(weights), OUT(first), OUT(second), IN(gradient), IN(rates), IN(squares),
              float clip, float beta1, float beta2, float epsilon, float l1, float l2, float decay,
              int rows, int cols) {
  ITEM_PER_VECTOR(rows, cols);
  const float rate = *AT(rates, 0, 0);
  const float shrink = squares ? fmin(1.0f, clip / (sqrt(*AT(squares, 0, 0)) + 1e-6f)) : 1.0f;
  const floatv w = load(AT(weights, 0, col), left);
  const floatv pull = w > 0.0f ? (floatv)l1 : w < 0.0f ? (floatv)(-l1) : ZERO;
  const floatv g = load(AT(gradient, 0, col), left) * shrink + pull + l2 * w;
  floatv change = beta1 * load(AT(first, 0, col), left) + (second ? 1.0f - beta1 : 1.0f) * g;
  store(AT(first, 0, col), left, change);
  if (second) {
    const floatv spread = beta2 * load(AT(second, 0, col), left) + (1.0f - beta2) * g * g;
    store(AT(second, 0, col), left, spread);
    change = *AT(rates, 0, 1) * change / (*AT(rates, 0, 2) * sqrt(spread) + epsilon);
  }
  store(AT(weights, 0, col), left, w * (1.0f - rate * decay) - rate * change);
}
