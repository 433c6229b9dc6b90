#include "features/columns.hpp"

#include <limits>

#include "runtime/squares.hpp"

namespace nt::features {
namespace {

using std::size_t;

// These choose as std::min and std::max do, also between 0 and -0.
Doubles smaller(Doubles a, Doubles b) { return select(b < a, b, a); }
Doubles larger(Doubles a, Doubles b) { return select(a < b, b, a); }
Doubles bounded(Doubles value) { return smaller(largest_value, larger(-largest_value, value)); }

}  // namespace

template <Isa>
void compute(Arithmetic kind, Column first, Column second, double* outputs, size_t bars) {
  const Doubles zero(0.0), one(1.0), none(std::numeric_limits<double>::quiet_NaN());
  const auto each_bar = [&](auto function, Doubles in_warmup) {
    for (size_t bar = 0; bar < bars; bar += Doubles::size) {
      const auto a = Doubles::load_unaligned(first + bar),
                 b = Doubles::load_unaligned(second + bar);
      select(isnan(a) | isnan(b), in_warmup, function(a, b)).store_unaligned(outputs + bar);
    }
  };
  switch (kind) {
    case Arithmetic::add:
      return each_bar([](Doubles a, Doubles b) { return bounded(a + b); }, none);
    case Arithmetic::subtract:
      return each_bar([](Doubles a, Doubles b) { return bounded(a - b); }, none);
    case Arithmetic::multiply:
      return each_bar([](Doubles a, Doubles b) { return bounded(a * b); }, none);
    case Arithmetic::divide:
      return each_bar([&](Doubles a, Doubles b) { return select(b == zero, zero, bounded(a / b)); },
                      none);
    case Arithmetic::smaller:
      return each_bar([](Doubles a, Doubles b) { return smaller(a, b); }, none);
    case Arithmetic::larger:
      return each_bar([](Doubles a, Doubles b) { return larger(a, b); }, none);
    case Arithmetic::above:
      return each_bar([&](Doubles a, Doubles b) { return select(a > b, one, zero); }, none);
    case Arithmetic::abs:
      return each_bar([](Doubles a, Doubles) { return abs(a); }, none);
    case Arithmetic::or_zero:
      return each_bar([](Doubles a, Doubles) { return a; }, zero);
  }
}

template <Isa>
bool any_nan(Column values, size_t bars) {
  Doubles::batch_bool_type found(false);
  size_t bar = 0;
  for (; bar + Doubles::size <= bars; bar += Doubles::size) {
    found = found | isnan(Doubles::load_unaligned(values + bar));
  }
  while (bar < bars && values[bar] == values[bar]) ++bar;
  return bar < bars || any(found);
}

template <Isa, class T>
void write_rows(const Column* columns, size_t count, T* rows, size_t width, size_t bars) {
  size_t done = 0;
  if constexpr (sizeof(T) == sizeof(float)) {
    for (; count >= lanes && done + lanes <= bars; done += lanes) {
      for (size_t next = 0; next < count; next += lanes) {
        const size_t first = next + lanes <= count ? next : count - lanes;  // the last overlaps
        Floats square[lanes];
        each<lanes>(
            [&](size_t i) { square[i] = Floats::load_unaligned(columns[first + i] + done); });
        transpose(square);
        each<lanes>(
            [&](size_t i) { square[i].store_unaligned(rows + (done + i) * width + first); });
      }
    }
  }
  for (size_t i = 0; i < count; ++i) {
    const Column values = columns[i];
    for (size_t bar = done; bar < bars; ++bar) rows[bar * width + i] = static_cast<T>(values[bar]);
  }
}

template void compute<compiled_isa>(Arithmetic, Column, Column, double*, size_t);
template bool any_nan<compiled_isa>(Column, size_t);
template void write_rows<compiled_isa>(const Column*, size_t, float*, size_t, size_t);
template void write_rows<compiled_isa>(const Column*, size_t, double*, size_t, size_t);

}  // namespace nt::features
