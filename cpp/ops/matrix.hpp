// What kernels work on. python/neurotrade/nn/autograd/ops.py defines the operations and their
// shapes.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "runtime/cpu.hpp"

namespace nt::ops {

// Floats that may be read, but not written, past the end of any memory. Kernels thus load whole
// vectors at the end of a row, and drop the lanes that do not belong to it.
constexpr std::size_t slack = 16;

// Packed weights have their columns padded to a multiple of this, on every instruction set.
constexpr std::size_t packing = 32;

enum class Function { linear, tanh, sigmoid, lrelu, relu, exp, log, sqrt, reciprocal };
enum class Statistics { stored, running, batch };

// Some rows of an operand, or nothing if the operand is missing.
struct Matrix {
  float* data = nullptr;
  std::size_t rows = 0, cols = 0, stride = 0;
  std::size_t first_row = 0;  // its place in the whole batch
  bool fresh = false;         // a sum that nothing has added to yet, and that was not zeroed

  explicit operator bool() const { return data != nullptr; }
  float* operator[](std::size_t row) const { return data + row * stride; }

  // Each takes `count` from `first` on, or as many as there are.
  Matrix band(std::size_t first, std::size_t count) const {
    return {(*this)[first], std::min(count, rows - first), cols, stride};
  }
  Matrix columns(std::size_t first, std::size_t count) const {
    return {data + first, rows, std::min(count, cols - first), stride};
  }

  std::uint32_t integer(std::size_t row) const {
    std::uint32_t value;
    std::memcpy(&value, (*this)[row], sizeof value);
    return value;
  }
};

struct Argument {
  Matrix matrix;
  double number = 0;
};

struct Kernel {
  void (*run)(const Argument*) = nullptr;
  std::size_t arguments = 0;
};

template <Isa>
Kernel find_kernel(std::string_view name);

// Floats in which one head of one sequence can keep its softmax for the backward pass.
template <Isa>
std::size_t attention_memory(std::size_t tokens, std::size_t group, std::size_t window,
                             bool causal);

// Memory of the calling thread, on a cache line, that the next call takes back.
float* workspace(std::size_t size);

}  // namespace nt::ops
