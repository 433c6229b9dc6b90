#pragma once

#include <stdexcept>

namespace nt {

// Bad input. Python sees it as nt.InputError, so the message names the cause and the remedy.
struct InputError : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

inline void require(bool condition, const char* message) {
  if (!condition) throw InputError(message);
}

}  // namespace nt
