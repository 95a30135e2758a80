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
#include <initializer_list>
#include <limits>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <type_traits>
#include <utility>

#include "chip.h"

namespace ipupy {

// Defined by the runtime that the loader compiles in.
[[noreturn]] void fail(const char *message, const void *field = nullptr);
unsigned tile_id();
unsigned worker_id();
unsigned long long random_bits();
unsigned long long cycle_count();
// 256 bytes, aligned to 8, that belong to the running worker. They are zero when a vertex starts.
void *worker_registers();

// Describes a vertex field to the loader. fields.hpp specialises it for each wrapper.
template <class F> struct FieldTraits {
  static constexpr bool is_wrapper = false;
};

template <class To, class From> constexpr To bit_cast(const From &x) { return __builtin_bit_cast(To, x); }

} // namespace ipupy

#include "half.hpp"
#include "half_maths.hpp"
#include "vectors.hpp"
#include "builtins.hpp"

// A count for a hardware loop.
using rptsize_t = std::uint16_t;

#include "clang_extensions.h"
