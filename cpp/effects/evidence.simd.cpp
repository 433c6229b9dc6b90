#include <algorithm>
#include <cmath>

#include "effects/evidence.hpp"
#include "runtime/simd.hpp"

namespace nt::effects {
namespace {

using std::size_t;

constexpr float slack = 0.01f;  // of the log odds and of a fit, far above the rounding of floats

// So many pairs at a time share the loads of the steps.
template <size_t Count>
void add_some(const Shapes& shapes, const Pair* pairs, const double* sums, float* binned,
              Shortlist& shortlist) {
  float log_priors[Count];
  for (size_t p = 0; p < Count; ++p) {
    const TermGrid::Place& place = pairs[p].place;
    log_priors[p] = static_cast<float>(std::log(pairs[p].prior));
    for (size_t bin = 0; bin < shapes.bins; ++bin) {
      const double* const sum = sums + place.first + bin * place.stride;
      binned[(bin * Count + p) * 2] = static_cast<float>(sum[0]);
      binned[(bin * Count + p) * 2 + 1] = static_cast<float>(sum[place.apart]);
    }
  }
  for (size_t first = 0; first < shapes.priors.size(); first += lanes) {
    Floats fits[Count], weights[Count];
    each<Count>([&](size_t p) { fits[p] = weights[p] = Floats(0); });
    const float* const steps = &shapes.steps[shapes.first_step(first)];
    for (size_t bin = 0; bin < shapes.bins; ++bin) {
      const Floats step = Floats::load_aligned(steps + bin * Shapes::chunk), square = step * step;
      each<Count>([&](size_t p) {
        fits[p] = xsimd::fma(step, Floats(binned[(bin * Count + p) * 2]), fits[p]);
        weights[p] = xsimd::fma(square, Floats(binned[(bin * Count + p) * 2 + 1]), weights[p]);
      });
    }
    const Floats needed = static_cast<float>(shortlist.least) - slack -
                          Floats::load_aligned(&shapes.log_priors[first]);
    each<Count>([&](size_t p) {
      const Floats noise = xsimd::max(weights[p] * 2, Floats(1e-9f));
      const auto likely = fits[p] * fits[p] * (1 + slack) > noise * (needed - log_priors[p]);
      size_t shape = first;
      for (auto bits = likely.mask(); bits; bits >>= 1, ++shape) {
        if (bits & 1) shortlist.offer(shapes, shape, pairs[p], sums);
      }
    });
  }
}

}  // namespace

template <Isa>
void add_likely(const Shapes& shapes, std::span<const Pair> pairs, const double* sums,
                Shortlist& shortlist) {
  constexpr size_t together = 4;
  std::vector<float> binned(shapes.bins * together * 2);  // (bins, pairs, 2)
  size_t done = 0;
  for (; done + together <= pairs.size(); done += together) {
    add_some<together>(shapes, &pairs[done], sums, binned.data(), shortlist);
  }
  for (; done < pairs.size(); ++done)
    add_some<1>(shapes, &pairs[done], sums, binned.data(), shortlist);
}

template void add_likely<compiled_isa>(const Shapes&, std::span<const Pair>, const double*,
                                       Shortlist&);

}  // namespace nt::effects
