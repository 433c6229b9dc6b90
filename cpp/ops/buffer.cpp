#include "ops/buffer.hpp"

#include <bit>
#include <cstdlib>
#include <string>

#include "ops/matrix.hpp"
#include "runtime/aligned.hpp"
#include "runtime/errors.hpp"
#include "runtime/large.hpp"
#include "runtime/thread_pool.hpp"

namespace nt::ops {

Buffer::Buffer(std::size_t size) : size_(size) {
  constexpr std::size_t line = 64;
  const std::size_t count = size + slack + line / sizeof(float);
  void* start = std::calloc(count, sizeof(float));
  if (!start) {
    throw InputError("This machine has no room for " + std::to_string(size >> 18) +
                     " MiB more. Use a smaller batch, network or data set.");
  }
  prefer_huge_pages(start, count * sizeof(float));
  owner_.reset(start, [](void* memory) { std::free(memory); });
  std::size_t bytes = count * sizeof(float);
  data_ = static_cast<float*>(std::align(line, (size + slack) * sizeof(float), start, bytes));
}

float* grow(std::unique_ptr<Buffer>& buffer, std::size_t size) {
  if (!buffer || buffer->size() < size) buffer = std::make_unique<Buffer>(size);
  return buffer->data();
}

float* workspace(std::size_t size) {
  thread_local std::unique_ptr<Buffer> memory;
  return grow(memory, size);
}

bool all_finite(std::span<const float> values) {
  constexpr std::size_t part = 1 << 18;
  std::atomic<bool> finite = true;
  parallel_for(divide_up(values.size(), part), [&](std::size_t task) {
    const auto rest = values.subspan(task * part);
    std::uint32_t carries = 0;  // only the highest exponent carries into the sign
    for (const float value : rest.first(std::min(part, rest.size()))) {
      carries |= (std::bit_cast<std::uint32_t>(value) & 0x7f800000) + 0x00800000;
    }
    if (carries >> 31) finite = false;
  });
  return finite;
}

}  // namespace nt::ops
