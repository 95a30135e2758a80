// The builtins of Graphcore's compiler, which need no header on the chip. Part of the prelude.
// The signatures are those of BuiltinsColossus.def and ipu_builtins.h in
// github.com/graphcore/llvm-project-fork.
//
// Each is a template whose arguments have defaults. So it is compiled only where it is used, and a codelet's
// own fallback of the same name takes its place instead of clashing with it.
#pragma once

#include "instructions.hpp"
#include "registers.hpp"

#define IPUPY_BUILTIN template <class I = ipupy::Instructions, class R = ipupy::Registers<>>
#define IPUPY_RUNTIME(name) ipupy::name()
#include "scalar_builtins.h"
#undef IPUPY_RUNTIME

// Each of these defines a builtin under its own name, such as f16v2max, and as an overload of a short one.
#define IPUPY_BOTH(name, overloaded, parameters, ...)                                                        \
  IPUPY_BUILTIN auto __builtin_ipu_##name parameters { return __VA_ARGS__; }                                 \
  IPUPY_BUILTIN auto __builtin_ipu_##overloaded parameters { return __VA_ARGS__; }
#define IPUPY_UNARY(prefix, name, T) IPUPY_BOTH(prefix##name, name, (T a), I::name(a))
#define IPUPY_BINARY(prefix, name, T) IPUPY_BOTH(prefix##name, name, (T a, T b), I::name(a, b))
#define IPUPY_TEST(suffix, name, T) IPUPY_BOTH(name##_##suffix, name, (T a), I::name(a))

#define IPUPY_FOR_FLOATS(define, name)                                                                       \
  define(f16v2, name, ipupy::half2) define(f16v4, name, ipupy::half4) define(f32v2, name, ipupy::float2)     \
      define(f32, name, float)
IPUPY_FOR_FLOATS(IPUPY_BINARY, absadd)
IPUPY_FOR_FLOATS(IPUPY_BINARY, absmax)
IPUPY_FOR_FLOATS(IPUPY_BINARY, max)
IPUPY_FOR_FLOATS(IPUPY_BINARY, min)
IPUPY_FOR_FLOATS(IPUPY_BINARY, cmpeq)
IPUPY_FOR_FLOATS(IPUPY_BINARY, cmpne)
IPUPY_FOR_FLOATS(IPUPY_BINARY, cmplt)
IPUPY_FOR_FLOATS(IPUPY_BINARY, cmple)
IPUPY_FOR_FLOATS(IPUPY_BINARY, cmpgt)
IPUPY_FOR_FLOATS(IPUPY_BINARY, cmpge)
#define IPUPY_CLASSIFY(prefix, name, T) IPUPY_BOTH(prefix##name, name, (T a), I::classify(a))
IPUPY_FOR_FLOATS(IPUPY_CLASSIFY, class)

#define IPUPY_TRANSCENDENTAL(name)                                                                           \
  IPUPY_UNARY(f16v2, name, ipupy::half2)                                                                     \
  IPUPY_UNARY(f32, name, float)
IPUPY_TRANSCENDENTAL(exp)
IPUPY_TRANSCENDENTAL(exp2)
IPUPY_TRANSCENDENTAL(ln)
IPUPY_TRANSCENDENTAL(log2)
IPUPY_TRANSCENDENTAL(sigm)
IPUPY_TRANSCENDENTAL(tanh)

#define IPUPY_TESTS(name)                                                                                    \
  IPUPY_TEST(v2f16, name, ipupy::half2)                                                                      \
  IPUPY_TEST(v4f16, name, ipupy::half4)                                                                      \
  IPUPY_TEST(v2f32, name, ipupy::float2)                                                                     \
  IPUPY_TEST(f32, name, float)
IPUPY_TESTS(isfinite)
IPUPY_TESTS(isinf)
IPUPY_TESTS(isnan)

IPUPY_UNARY(f16v2, sum, ipupy::half2)
IPUPY_UNARY(f16v4, sum, ipupy::half4)
IPUPY_UNARY(f16v2, maxc, ipupy::half2)
IPUPY_UNARY(f16v4, maxc, ipupy::half4)

IPUPY_BOTH(f16v2clamp, clamp, (ipupy::half2 x, ipupy::half2 bounds), I::clamp(x, bounds))
IPUPY_BOTH(f16v4clamp, clamp, (ipupy::half4 x, ipupy::half2 bounds), I::clamp(x, bounds))
IPUPY_BOTH(f32v2clamp, clamp, (ipupy::float2 x, ipupy::float2 bounds), I::clamp(x, bounds))
IPUPY_BOTH(f32clamp, clamp, (float x, ipupy::float2 bounds), I::clamp(x, bounds))

// Bits. The words `and`, `or` and `not` are operators in C++, so IPUPY_BOTH cannot take them.
#define IPUPY_BITWISE(suffix, T)                                                                             \
  IPUPY_BUILTIN T __builtin_ipu_and_##suffix(T a, T b) { return I::bit_and(a, b); }                          \
  IPUPY_BUILTIN T __builtin_ipu_and(T a, T b) { return I::bit_and(a, b); }                                   \
  IPUPY_BUILTIN T __builtin_ipu_or_##suffix(T a, T b) { return I::bit_or(a, b); }                            \
  IPUPY_BUILTIN T __builtin_ipu_or(T a, T b) { return I::bit_or(a, b); }                                     \
  IPUPY_BUILTIN T __builtin_ipu_not_##suffix(T a) { return I::bit_not(a); }                                  \
  IPUPY_BUILTIN T __builtin_ipu_not(T a) { return I::bit_not(a); }                                           \
  IPUPY_BOTH(andc_##suffix, andc, (T a, T b), I::andc(a, b))
IPUPY_BITWISE(f32, float)
IPUPY_BITWISE(v2f32, ipupy::float2)
#define IPUPY_WORDWISE(T)                                                                                    \
  IPUPY_BUILTIN int __builtin_ipu_and(T a, int b) { return a & b; }                                          \
  IPUPY_BUILTIN int __builtin_ipu_andc(T a, int b) { return a & ~b; }                                        \
  IPUPY_BUILTIN int __builtin_ipu_or(T a, int b) { return a | b; }
IPUPY_WORDWISE(int)
IPUPY_WORDWISE(unsigned)
IPUPY_BUILTIN auto __builtin_ipu_roll32(ipupy::float2 a, ipupy::float2 b) { return I::roll32(a, b); }
IPUPY_BUILTIN auto __builtin_ipu_sort4x32lo(ipupy::float2 a, ipupy::float2 b) { return I::sort4x32lo(a, b); }
IPUPY_BUILTIN auto __builtin_ipu_sort4x32hi(ipupy::float2 a, ipupy::float2 b) { return I::sort4x32hi(a, b); }

// Random numbers.
IPUPY_BOTH(f16v4rmask, rmask, (ipupy::half4 x, float odds), I::rmask(x, odds))
IPUPY_BOTH(f32v2rmask, rmask, (ipupy::float2 x, float odds), I::rmask(x, odds))
IPUPY_BUILTIN auto __builtin_ipu_f16v2grand() { return I::template grand<ipupy::half2>(); }
IPUPY_BUILTIN auto __builtin_ipu_f32v2grand() { return I::template grand<ipupy::float2>(); }
IPUPY_BUILTIN half __builtin_ipu_urand_f16() { return half(__builtin_ipu_urand_f32<I>()); }

// Registers and accumulators.
IPUPY_BUILTIN bool __builtin_ipu_is_worker_mode() { return true; }
IPUPY_BUILTIN [[gnu::always_inline]] inline unsigned __builtin_ipu_get(unsigned index) {
  return R::get(index);
}
IPUPY_BUILTIN void __builtin_ipu_put(unsigned value, unsigned index) { R::put(value, index); }
IPUPY_BUILTIN unsigned __builtin_ipu_uget(unsigned index) { return R::uget(index); }
IPUPY_BUILTIN float __builtin_ipu_ugetf(unsigned index) { return ipupy::bit_cast<float>(R::uget(index)); }
IPUPY_BUILTIN void __builtin_ipu_uput(unsigned value, unsigned index) { R::uput(value, index); }
IPUPY_BUILTIN void __builtin_ipu_uput(int value, unsigned index) { R::uput(value, index); }
IPUPY_BOTH(uputf, uput, (float value, unsigned index), R::uput(ipupy::bit_cast<unsigned>(value), index))
IPUPY_BOTH(f16v2cmac, cmac, (ipupy::half2 a, ipupy::half2 b), R::cmac(a, b))
IPUPY_BOTH(f16v4cmac, cmac, (ipupy::half4 a, ipupy::half4 b), R::cmac(a, b))
IPUPY_BOTH(f16v2gina, gina, (ipupy::half2 next, unsigned flags), R::gina(next, flags))
IPUPY_BOTH(f32v2gina, gina, (ipupy::float2 next, unsigned flags), R::gina(next, flags))
IPUPY_BOTH(f32v2aop, aop, (ipupy::float2 a, ipupy::float2 b, unsigned), R::aop(a, b))
IPUPY_BOTH(f32v2axpy, axpy, (ipupy::float2 y, ipupy::float2 x), R::axpy(y, x))

// The published compiler lacks these, and codelets that were written for later SDKs use some of them.
#define IPUPY_CONVERSION(name, From, To)                                                                     \
  IPUPY_BUILTIN To __builtin_ipu_##name(From x) { return I::template convert<To>(x); }
IPUPY_CONVERSION(f16tof32, half, float)
IPUPY_CONVERSION(f32tof16, float, half)
IPUPY_CONVERSION(f16v2tof32, ipupy::half2, ipupy::float2)
IPUPY_CONVERSION(f32v2tof16, ipupy::float2, ipupy::half2)
IPUPY_CONVERSION(f32v4tof16, ipupy::float4, ipupy::half4)
template <class T> auto __builtin_ipu_abs(const T &x) { return ipupy::Instructions::abs<ipupy::Value<T>>(x); }
template <class T> auto __builtin_ipu_rsqrt(const T &x) {
  return ipupy::Instructions::rsqrt<ipupy::Value<T>>(x);
}
template <class T> auto __builtin_ipu_sigmoid(const T &x) {
  return ipupy::Instructions::sigm<ipupy::Value<T>>(x);
}

// These have no meaning on the host, since they deal in a tile's addresses or serve only assembly. Each calls
// a function that nothing defines, and by its name the loader refuses the vertices that reach it.
#define IPUPY_UNSUPPORTED(Result, name)                                                                      \
  extern "C" void ipupy_unsupported_##name();                                                                \
  template <class... Arguments> Result name(const Arguments &...) {                                          \
    ipupy_unsupported_##name();                                                                              \
    return Result();                                                                                         \
  }
namespace ipupy {
using Address = void *;
}
IPUPY_UNSUPPORTED(ipupy::Address, __builtin_ipu_get_vertex_base)
IPUPY_UNSUPPORTED(ipupy::uint2, __builtin_ipu_tapack)
IPUPY_UNSUPPORTED(void, __builtin_ipu_ld64putcs)
IPUPY_UNSUPPORTED(void, __builtin_ipu_ld128putcs)

#undef IPUPY_BUILTIN
#undef IPUPY_BOTH
#undef IPUPY_UNARY
#undef IPUPY_BINARY
#undef IPUPY_TEST
#undef IPUPY_TESTS
#undef IPUPY_FOR_FLOATS
#undef IPUPY_CLASSIFY
#undef IPUPY_TRANSCENDENTAL
#undef IPUPY_BITWISE
#undef IPUPY_WORDWISE
#undef IPUPY_CONVERSION
#undef IPUPY_UNSUPPORTED
