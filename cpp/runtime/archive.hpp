// The changing state of an object as named arrays, for files, pickles and copies.
//
// A class names its fields once, for saving and loading alike:
//
//   void state(Archive& archive) { archive("sum", sum_); archive("ring", ring_); }
//
// A field is a number, a class with such a method, or a range of either. The names of nested fields
// are joined by dots, and a range of classes gives one array for each of their fields. The names
// of a stream's fields are part of the file format; their order is not.
//
// What is loaded is not trusted. It goes into an object that was made from the same settings, whose
// ranges keep their sizes, and a state() method checks the fields that it uses as indices.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <ranges>
#include <string>
#include <type_traits>
#include <vector>

#include "runtime/errors.hpp"

namespace nt {

using State = std::map<std::string, std::vector<double>>;

class Archive {
 public:
  template <class Object>
  static State save(const Object& object) {
    Archive archive;
    const_cast<Object&>(object).state(archive);  // saving only reads
    return std::move(archive.state_);
  }

  // Arrays that no field names are ignored. After an error the object must not be used.
  template <class Object>
  static void load(Object& object, State state) {
    Archive archive;
    archive.loading_ = true;
    archive.state_ = std::move(state);
    object.state(archive);
    for (const auto& [name, count] : archive.taken_) {
      if (count != archive.state_[name].size()) refuse(name);
    }
  }

  template <class Field>
  void operator()(const std::string& name, Field& field) {
    const std::size_t outer = path_.size();
    path_.append(outer ? "." : "").append(name);
    transfer(field);
    path_.resize(outer);
  }

  // For a vector whose size changes, which is saved as NAME_size. That size is trusted, so this is
  // for pickles and not for files.
  template <class Vector>
  void resizable(const std::string& name, Vector& items) {
    std::size_t size = items.size();
    (*this)(name + "_size", size);
    items.resize(size);
    (*this)(name, items);
  }

 private:
  [[noreturn]] static void refuse(const std::string& name) {
    throw InputError("the saved field '" + name + "' is missing or does not fit the settings");
  }

  template <class Field>
  void transfer(Field& field) {
    if constexpr (requires { field.state(*this); }) {
      field.state(*this);
    } else if constexpr (std::ranges::range<Field>) {
      for (auto& item : field) transfer(item);
    } else if constexpr (std::is_enum_v<Field>) {
      auto number = static_cast<std::underlying_type_t<Field>>(field);
      transfer(number);
      field = static_cast<Field>(number);
    } else if (loading_) {
      field = take<Field>();
    } else {
      state_[path_].push_back(static_cast<double>(field));
    }
  }

  template <class Number>
  Number take() {
    const std::vector<double>& values = state_[path_];
    const std::size_t index = taken_[path_]++;
    if (index >= values.size()) refuse(path_);
    const double value = values[index];
    if constexpr (std::is_integral_v<Number>) {
      const double least = std::max<double>(std::numeric_limits<Number>::min(), -0x1p53);
      const double most = std::min(static_cast<double>(std::numeric_limits<Number>::max()), 0x1p53);
      if (!(least <= value && value <= most && value == std::floor(value))) refuse(path_);
    }
    return static_cast<Number>(value);
  }

  bool loading_ = false;
  State state_;
  std::map<std::string, std::size_t> taken_;  // how many values of each array have been loaded
  std::string path_;                          // the name of the present field
};

}  // namespace nt
