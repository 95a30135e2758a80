// Holding the library's objects, and passing lists and functions to it.
#pragma once

#include "refs.hpp"

namespace ipupy {

/// One reference to an object of the library's, or none.
class Object {
public:
  Object() noexcept : pointer(nullptr) {}
  /// Takes over the result of a call, and throws if that failed.
  explicit Object(IpupyOwned result) : pointer(checked(result)) {}
  Object(const Object &other) noexcept : pointer(other.pointer) { ipupy_retain(&pointer); }
  Object(Object &&other) noexcept : pointer(other.pointer) { other.pointer = nullptr; }
  Object &operator=(Object other) noexcept {
    std::swap(pointer, other.pointer);
    return *this;
  }
  ~Object() {
    if (pointer) ipupy_release(pointer);
  }

  IpupyHandle raw() const { return pointer; }
  /// For a call that may replace the object.
  IpupyOwned *slot() { return &pointer; }

  /// The contents of an object that is a string, a list of numbers or a list of objects.
  std::string text() const { return poplar::StringRef(checked(ipupy_text(pointer))); }
  template <class T = std::size_t> std::vector<T> sizes() const {
    const IpupySizes numbers = checked(ipupy_sizes(pointer));
    return std::vector<T>(numbers.data, numbers.data + numbers.len);
  }
  template <class T = Object> std::vector<T> list() const {
    const auto members = checked(ipupy_objects(pointer));
    std::vector<T> result;
    for (std::size_t i = 0; i < members.len; ++i) {
      ipupy_retain(&members.data[i]);
      result.push_back(T(Object(members.data[i])));
    }
    return result;
  }

private:
  IpupyOwned pointer;
};

inline IpupySizes sizes(poplar::ArrayRef<std::size_t> numbers) { return {numbers.data(), numbers.size()}; }

/// For the lists of dimensions that Poplar takes as `unsigned`.
inline std::vector<std::size_t> widened(poplar::ArrayRef<unsigned> numbers) {
  return std::vector<std::size_t>(numbers.begin(), numbers.end());
}

/// Tensors, programs and the like hold nothing but their Object, so an array of them is an array of handles.
template <class T> IpupyHandles handles(poplar::ArrayRef<T> objects) {
  static_assert(sizeof(T) == sizeof(IpupyHandle), "T holds more than its Object");
  return {reinterpret_cast<const IpupyHandle *>(objects.data()), objects.size()};
}
template <class T> IpupyHandles handles(const std::vector<T> &objects) {
  return handles(poplar::ArrayRef<T>(objects));
}

/// A list of strings, for one call.
class Texts {
public:
  void add(poplar::StringRef text) { texts.push_back(text.raw()); }
  operator IpupyTexts() const { return {texts.data(), texts.size()}; }

private:
  std::vector<IpupyText> texts;
};

/// Hands a function to the library. It is called with an array of pointers, and what it throws is kept.
template <class Function> IpupyCallback callback(Function function) {
  struct Calls {
    static bool call(void *context, void *const *arguments) {
      try {
        (*static_cast<Function *>(context))(arguments);
        return true;
      } catch (...) {
        callbackException() = std::current_exception();
        return false;
      }
    }
    static void destroy(void *context) { delete static_cast<Function *>(context); }
  };
  return {new Function(std::move(function)), &Calls::call, &Calls::destroy};
}

} // namespace ipupy
