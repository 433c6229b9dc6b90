#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

namespace nt::ops {

// Zeros that start on a cache line and are followed by `slack`. Pages that are never written
// take no memory.
class Buffer {
 public:
  explicit Buffer(std::size_t size);

  // Memory that `owner` keeps alive. It has no slack, so it can only be a table to gather from.
  Buffer(float* data, std::size_t size, std::shared_ptr<void> owner)
      : owner_(std::move(owner)), data_(data), size_(size) {}

  float* data() const { return data_; }
  std::size_t size() const { return size_; }

  // Whoever changes weights says so, and programs then pack them anew.
  void changed() { ++version_; }
  std::uint64_t version() const { return version_; }

 private:
  std::shared_ptr<void> owner_;
  float* data_;
  std::size_t size_;
  std::atomic<std::uint64_t> version_{1};
};

using SharedBuffer = std::shared_ptr<Buffer>;

// At least `size` floats of `buffer`, which is replaced if it is missing or too small.
float* grow(std::unique_ptr<Buffer>& buffer, std::size_t size);

bool all_finite(std::span<const float> values);

}  // namespace nt::ops
