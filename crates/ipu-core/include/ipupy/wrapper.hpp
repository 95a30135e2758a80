// What the generated wrapper of a codelet file uses. It is included after the user's source, never by it.
#pragma once

#include <type_traits>

// A source that has no fields need not have included the header that defines this type.
struct quarter;

// Without strict aliasing, any store might change a field's pointer, and a loop would reload it on every
// turn. Only `compute` reaches the object, and saying so works once all of that is in one function.
#ifdef IPUPY_QUICK
#define IPUPY_BODY(name)                                                                                     \
  extern "C" __attribute__((visibility("default"), flatten)) bool name(void *__restrict vertex,              \
                                                                       unsigned worker)
#else
#define IPUPY_BODY(name)                                                                                     \
  extern "C" __attribute__((visibility("default"))) bool name(void *vertex, unsigned worker)
#endif

// The loader reads these from the object file, so they never reach a library.
#define IPUPY_MEMBERS(name)                                                                                  \
  extern "C" {                                                                                               \
  extern __attribute__((weak)) const ipupy::Member name[];                                                   \
  }                                                                                                          \
  const ipupy::Member name[]

namespace ipupy {

// The twin of `Member` in codelets/classes.rs.
struct Member {
  unsigned offset, role, shape, alignment, kind, size;
};

// `compute` takes a worker's number or nothing, and returns a bool or nothing.
template <class Compute> __attribute__((always_inline)) inline bool succeeds(Compute compute) {
  if constexpr (std::is_void_v<decltype(compute())>) {
    compute();
    return true;
  } else {
    return compute();
  }
}

// 'b' for bool, 'f' for a float, 'q' for a quarter, 'i' or 'u' for an integer, and otherwise 0.
template <class Given> constexpr unsigned kind_of() {
  using T = std::remove_cv_t<Given>;
  if constexpr (std::is_enum_v<T>) return kind_of<std::underlying_type_t<T>>();
  else if constexpr (std::is_same_v<T, bool>) return 'b';
  else if constexpr (std::is_same_v<T, quarter>) return 'q';
  else if constexpr (std::is_same_v<T, float> || std::is_same_v<T, Half>) return 'f';
  else if constexpr (std::is_integral_v<T>) return std::is_signed_v<T> ? 'i' : 'u';
  else return 0;
}

template <class Given> constexpr Member member(unsigned offset) {
  using T = std::remove_cv_t<Given>;
  using Traits = FieldTraits<T>;
  if constexpr (Traits::is_wrapper) {
    using Element = typename Traits::Element;
    return {offset, Traits::role, Traits::shape, Traits::alignment, kind_of<Element>(), sizeof(Element)};
  } else {
    return {offset, 3, 0, 1, kind_of<T>(), sizeof(T)};
  }
}

// 0 if a class has no `isExternalCodelet`, 1 if that is false, and 2 if it is true.
template <class T, unsigned Answer = T::isExternalCodelet ? 2 : 1> constexpr unsigned externality(int) {
  return Answer;
}
template <class T> constexpr unsigned externality(long) { return 0; }

template <class T> constexpr Member whole() { return {0, 0, 0, alignof(T), externality<T>(0), sizeof(T)}; }

} // namespace ipupy
