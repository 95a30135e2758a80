// Included ahead of every codelet: what Poplar's compiler provides without being asked.
#pragma once

// Codelets rely on these being present. The C names bring the float overloads of abs, sqrt
// and the rest into the global namespace, so that none resolves to an int or double version.
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <limits>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <type_traits>
#include <utility>

#ifndef IPUPY_WORKERS
#define IPUPY_WORKERS 6
#endif

namespace ipupy {

// Defined by the runtime that the loader compiles in.
[[noreturn]] void fail(const char *message, const void *field = nullptr);
unsigned tile_id();
unsigned worker_id();
unsigned long long random_bits();

// Describes a vertex field to the loader. fields.hpp specialises it for each wrapper.
template <class F> struct FieldTraits {
  static constexpr bool is_wrapper = false;
};

} // namespace ipupy

#include "half.hpp"

#include "builtins.hpp"

#ifndef __clang__
#define __builtin_assume(...) ((void)0)

// g++ would ignore the attribute and leave a scalar, so make its use an error.
#define ext_vector_type(n) vector_size(ext_vector_type_needs_clang)

// g++ rejects target("worker") and target("supervisor"). They are filtered out of attribute
// lists, since a macro named `target` would also capture functions and member initialisers.
#define __attribute__(list) __attribute__(IPUPY_ATTRS list)
#define IPUPY_ATTRS(...) IPUPY_ATTRS_PADDED(__VA_ARGS__, , , , )
#define IPUPY_ATTRS_PADDED(a, b, c, d, ...) \
  (IPUPY_ATTR(a), IPUPY_ATTR(b), IPUPY_ATTR(c), IPUPY_ATTR(d), __VA_ARGS__)
#define IPUPY_ATTR(a) IPUPY_SECOND(IPUPY_DROP_##a, a, )
#define IPUPY_DROP_target(...) ~,
#define IPUPY_SECOND(...) IPUPY_SECOND_OF(__VA_ARGS__)
#define IPUPY_SECOND_OF(first, second, ...) second
#endif
