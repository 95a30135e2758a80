// Included ahead of every codelet file in C: what Poplar's compiler provides without being asked.
// It includes none of the C library, since C files often have functions of their own under those names.
#pragma once

#include "chip.h"
#include "vector_names.h"

#ifdef __FLT16_MAX__
typedef _Float16 half;
#define __fp16 _Float16
#else
typedef __fp16 half;
#endif

#define IPUPY_NAME(name, T, N)                                                                               \
  typedef T name __attribute__((vector_size(sizeof(T) * N), aligned(sizeof(T) * N < 8 ? sizeof(T) * N : 8)));
IPUPY_VECTOR_TYPES(IPUPY_NAME)
#undef IPUPY_NAME

int printf(const char *format, ...);

// The runtime is C++, so C reaches its functions by their mangled names.
unsigned ipupy_tile_id(void) __asm__("_ZN5ipupy7tile_idEv");
unsigned ipupy_worker_id(void) __asm__("_ZN5ipupy9worker_idEv");
unsigned long long ipupy_random_bits(void) __asm__("_ZN5ipupy11random_bitsEv");
unsigned long long ipupy_cycle_count(void) __asm__("_ZN5ipupy11cycle_countEv");

#define IPUPY_BUILTIN static inline
#define IPUPY_RUNTIME(name) ipupy_##name()
#include "scalar_builtins.h"
#undef IPUPY_BUILTIN
#undef IPUPY_RUNTIME

#include "clang_extensions.h"
