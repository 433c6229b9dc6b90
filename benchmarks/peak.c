// Multiply-adds on registers alone: what one core can do at most. Returns the operations done.
#ifdef __AVX512F__
typedef float vector __attribute__((vector_size(64)));
#elif defined(__AVX__)
typedef float vector __attribute__((vector_size(32)));
#else
typedef float vector __attribute__((vector_size(16)));
#endif

volatile vector source, sink;

long multiply_add(long rounds) {
  vector sums[12];
  const vector factor = source, term = source;
  for (int i = 0; i < 12; ++i) sums[i] = source;
  for (long round = 0; round < rounds; ++round) {
    for (int i = 0; i < 12; ++i) sums[i] = sums[i] * factor + term;
  }
  for (int i = 0; i < 12; ++i) sink = sums[i];
  return rounds * 12 * 2 * (long)(sizeof(vector) / sizeof(float));
}
