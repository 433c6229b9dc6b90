// Sliding windows, which start `hop` values apart. A gradient is gathered by the input value that
// receives it, so no two items write to one place.

KERNEL unfold(OUT(y), IN(x), int window, int hop, int inputs, int rows, int cols) {
  ITEM_PER_VALUE(rows, cols);
  const int from = col / window * hop + col % window;
  *AT(y, row, col) = from < inputs ? *AT(x, row, from) : 0.0f;
}

#define FOR_WINDOWS_OVER(p, col, positions)              \
  for (int p = CEIL_DIV(max(col - window + 1, 0), hop); \
       p <= min(col / hop, (positions) - 1); ++p)

KERNEL unfold_gradient(OUT(dx), IN(dy), int window, int hop, int outputs, int rows, int cols) {
  ITEM_PER_VALUE(rows, cols);
  float sum = 0.0f;
  FOR_WINDOWS_OVER(p, col, outputs / window) sum += *AT(dy, row, p * window + col - p * hop);
  *AT(dx, row, col) = sum;
}

INLINE int first_maximum(__global const float* x, int cols, int start, int window) {
  int best = start;
  for (int i = start + 1; i < min(start + window, cols); ++i) {
    if (x[i] > x[best]) best = i;
  }
  return best;
}

KERNEL max_pool(OUT(y), IN(x), int window, int hop, int inputs, int rows, int cols) {
  ITEM_PER_VALUE(rows, cols);
  *AT(y, row, col) = *AT(x, row, first_maximum(AT(x, row, 0), inputs, col * hop, window));
}

KERNEL max_pool_gradient(OUT(dx), IN(dy), IN(x), int window, int hop, int outputs, int rows,
                         int cols) {
  ITEM_PER_VALUE(rows, cols);
  float sum = 0.0f;
  FOR_WINDOWS_OVER(p, col, outputs) {
    if (first_maximum(AT(x, row, 0), cols, p * hop, window) == col) sum += *AT(dy, row, p);
  }
  *AT(dx, row, col) = sum;
}
