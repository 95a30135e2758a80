// printf for codelets in C and C++. Its output appears at once.
#pragma once

#include <stdio.h>

#ifdef __cplusplus
// A header for both languages may include this one inside extern "C".
extern "C++" {
#include "ipupy/prelude.hpp"

namespace ipupy {

// C varargs neither promote a half nor read through a field.
template <class T> auto printable(const T &x) {
  if constexpr (is_half<T>) return operand<double>(x);
  else if constexpr (FieldTraits<T>::is_wrapper) return *x;
  else return x;
}

template <class... Args> int print(const char *format, Args... args) {
  const int written = std::printf(format, printable(args)...);
  // The host process has buffers of its own, and may not exit through the C library.
  std::fflush(stdout);
  return written;
}

} // namespace ipupy

// An unqualified name, so that std::printf and ::printf both survive the macro.
template <class... Args> int ipupy_printf(const char *format, Args... args) {
  return ipupy::print(format, args...);
}
namespace std {
using ::ipupy_printf;
}
}
#else
#include <stdarg.h>

static inline int ipupy_printf(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const int written = vprintf(format, arguments);
  va_end(arguments);
  fflush(stdout);
  return written;
}
#endif

#define printf(...) ipupy_printf(__VA_ARGS__)
