// The state of an object as bytes, for pickling and copying.
//
// A class lists its changing members once: `template <class Archive> void state(Archive& archive)
// { archive(sum_, ring_); }`. Members may be plain values, vectors, or classes with such a method.
// The bytes are no file format: like a pickle, they are trusted and belong to one build.
#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "runtime/errors.hpp"

namespace nt {

class StateArchive {
 public:
  template <class Object>
  static std::string save(const Object& object) {
    StateArchive archive;
    archive(const_cast<Object&>(object));  // saving only reads
    return std::move(archive.written_);
  }

  template <class Object>
  static void load(Object& object, std::string_view bytes) {
    StateArchive archive;
    archive.loading_ = true;
    archive.unread_ = bytes;
    archive(object);
    require(archive.unread_.empty(), damaged);
  }

  template <class... Members>
  void operator()(Members&... members) {
    (transfer(members), ...);
  }

 private:
  static constexpr const char* damaged = "The saved state is damaged or from another version.";

  template <class Member>
  void transfer(Member& member) {
    if constexpr (requires { member.state(*this); }) {
      member.state(*this);
    } else {
      static_assert(std::is_trivially_copyable_v<Member>, "give this class a state() method");
      if (loading_) {
        require(unread_.size() >= sizeof member, damaged);
        std::memcpy(static_cast<void*>(&member), unread_.data(), sizeof member);
        unread_.remove_prefix(sizeof member);
      } else {
        written_.append(reinterpret_cast<const char*>(&member), sizeof member);
      }
    }
  }

  template <class Item, class Allocator>
  void transfer(std::vector<Item, Allocator>& items) {
    std::uint64_t size = items.size();
    transfer(size);
    require(!loading_ || size <= unread_.size(), damaged);
    items.resize(size);
    for (Item& item : items) transfer(item);
  }

  bool loading_ = false;
  std::string written_;
  std::string_view unread_;
};

}  // namespace nt
