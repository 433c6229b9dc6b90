// The state of an object as a list of doubles, for files that any build on any machine must open.
//
// It walks the same state() methods as StateArchive, so their order is part of the file format.
// The numbers are not trusted: they go into an object that was made from the same settings, whose
// vectors keep their sizes, and a state() method checks the members that it uses as indices.
#pragma once

#include <cmath>
#include <ranges>
#include <span>
#include <type_traits>
#include <vector>

#include "runtime/errors.hpp"

namespace nt {

class StateNumbers {
 public:
  template <class Object>
  static std::vector<double> save(const Object& object) {
    StateNumbers archive;
    archive(const_cast<Object&>(object));  // saving only reads
    return std::move(archive.written_);
  }

  // After a refusal the object is fit for nothing.
  template <class Object>
  static void load(Object& object, std::span<const double> numbers) {
    require(numbers.size() == save(object).size(), misfit);
    StateNumbers archive;
    archive.unread_ = numbers.data();
    archive(object);
  }

  template <class... Members>
  void operator()(Members&... members) {
    (transfer(members), ...);
  }

 private:
  static constexpr const char* misfit = "its state does not fit the model";

  template <class Member>
  void transfer(Member& member) {
    if constexpr (requires { member.state(*this); }) {
      member.state(*this);
    } else if constexpr (std::ranges::range<Member>) {
      for (auto& item : member) transfer(item);
    } else if (!unread_) {
      written_.push_back(static_cast<double>(member));
    } else if constexpr (std::is_floating_point_v<Member>) {
      member = static_cast<Member>(*unread_++);
    } else {
      const double number = *unread_++, least = std::is_signed_v<Member> ? -most<Member> : 0;
      require(least <= number && number <= most<Member> && number == std::floor(number), misfit);
      member = static_cast<Member>(static_cast<long long>(number));
    }
  }

  template <class Whole>
  static constexpr double most = sizeof(Whole) == 8   ? 0x1p53
                                 : sizeof(Whole) == 4 ? 0x1p30
                                                      : 1;

  std::vector<double> written_;
  const double* unread_ = nullptr;
};

}  // namespace nt
