// What a live stream remembers, as the array that goes into its file.
#pragma once

#include "bindings/common.hpp"
#include "runtime/state_numbers.hpp"

namespace nt {

template <class Object>
Array<double> save_numbers(const Object& object) {
  return copy_of<double>(StateNumbers::save(object));
}

template <class Object>
void load_numbers(Object& object, const Array<double>& numbers) {
  StateNumbers::load(object, view(numbers));
}

}  // namespace nt
