#include "optimize/draws.hpp"

#include <algorithm>
#include <cmath>

namespace nt::optimize {

template <class T>
AlignedVector<T>& Draws::Arrays<T>::next(std::size_t count) {
  if (used == all.size()) all.emplace_back();
  AlignedVector<T>& array = all[used++];
  if (array.size() < count + draw_block) array.resize(count + draw_block);
  return array;
}

void Draws::restart(Random stream) {
  single = stream;
  integers_.used = floats_.used = 0;
}

const std::uint32_t* Draws::below(std::size_t count, std::size_t limit, std::size_t stride) {
  const std::span out(integers_.next(count).data(), count);
  dispatch([&](auto isa) {
    DrawLoops<isa()>::below(single, out, std::uint32_t(limit), std::uint32_t(stride));
  });
  return out.data();
}

const float* Draws::uniform(std::size_t count) {
  const std::span out(floats_.next(count).data(), count);
  dispatch([&](auto isa) { DrawLoops<isa()>::uniform(single, out); });
  return out.data();
}

const float* Draws::normal(std::size_t count) {
  const std::span out(floats_.next(count).data(), count);
  dispatch([&](auto isa) { DrawLoops<isa()>::normal(single, out, 1, INFINITY); });
  return out.data();
}

const float* Draws::gauss(std::size_t count, double sigma) {
  constexpr double largest_sigma = 8.583864105157389;  // as in the author's routine
  const auto scale = static_cast<float>(1 / std::min(sigma, largest_sigma));
  const std::span out(floats_.next(count).data(), count);
  dispatch([&](auto isa) { DrawLoops<isa()>::normal(single, out, scale, 1); });
  return out.data();
}

const float* Draws::power(std::size_t count, double exponent) {
  const std::span out(floats_.next(count).data(), count);
  dispatch([&](auto isa) { DrawLoops<isa()>::power(single, out, float(exponent)); });
  return out.data();
}

// The gaps between events are geometric, so it takes one draw for each event, not for each trial.
Events Draws::events(std::size_t trials, double probability) {
  const auto mean = static_cast<float>(-1 / std::log1p(-std::max(probability, 1e-30)));
  const std::size_t batch =
      draw_block * (1 + static_cast<std::size_t>(double(trials) * probability / 4) / draw_block);
  AlignedVector<std::uint32_t>& array = integers_.next(0);
  std::uint32_t trial = 0;
  for (std::size_t found = 0;;) {
    if (array.size() < found + batch) array.resize(found + batch);
    const std::span gaps(&array[found], batch);
    dispatch([&](auto isa) { DrawLoops<isa()>::gaps(single, gaps, mean); });
    for (std::uint32_t& entry : gaps) {
      entry += trial;
      if (entry >= trials) return Events({array.data(), &entry});
      trial = entry + 1;
    }
    found += batch;
  }
}

}  // namespace nt::optimize
