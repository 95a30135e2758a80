// The functions of <cmath> for half. Part of the prelude.
#pragma once

// clang-format off
#define IPUPY_UNARY_MATHS(X) \
  X(acos) X(acosh) X(asin) X(asinh) X(atan) X(atanh) X(cbrt) X(ceil) X(cos) X(cosh) X(erf) X(erfc) X(exp) \
  X(exp2) X(expm1) X(fabs) X(floor) X(lgamma) X(logb) X(log) X(log10) X(log1p) X(log2) X(nearbyint) \
  X(rint) X(round) X(sin) X(sinh) X(sqrt) X(tan) X(tanh) X(tgamma) X(trunc)
// clang-format on
#define IPUPY_BINARY_MATHS(X)                                                                                \
  X(atan2) X(copysign) X(fdim) X(fmax) X(fmin) X(fmod) X(hypot) X(pow) X(remainder)

// Templates, so that a call with no half in it cannot become ambiguous.
#define IPUPY_UNARY_AS(name, Result)                                                                         \
  namespace std {                                                                                            \
  template <class T> ipupy::IfHalf<T, Result> name(const T &x) {                                             \
    return Result(std::name(ipupy::operand<float>(x)));                                                      \
  }                                                                                                          \
  }                                                                                                          \
  using std::name;
#define IPUPY_UNARY(name) IPUPY_UNARY_AS(name, half)
#define IPUPY_BINARY(name)                                                                                   \
  namespace std {                                                                                            \
  template <class A, class B> ipupy::Mixed<A, B> name(const A &a, const B &b) {                              \
    using C = ipupy::Mixed<A, B>;                                                                            \
    return C(std::name(ipupy::operand<C>(a), ipupy::operand<C>(b)));                                         \
  }                                                                                                          \
  }                                                                                                          \
  using std::name;
IPUPY_UNARY_MATHS(IPUPY_UNARY)
IPUPY_UNARY(abs)
IPUPY_UNARY_AS(isnan, bool)
IPUPY_UNARY_AS(isinf, bool)
IPUPY_UNARY_AS(isfinite, bool)
IPUPY_UNARY_AS(signbit, bool)
IPUPY_UNARY_AS(ilogb, int)
IPUPY_UNARY_AS(lrint, long)
IPUPY_UNARY_AS(lround, long)
IPUPY_BINARY_MATHS(IPUPY_BINARY)
#undef IPUPY_UNARY_AS
#undef IPUPY_UNARY
#undef IPUPY_BINARY

namespace std {
template <class T> ipupy::IfHalf<T> fma(const T &a, const T &b, const T &c) {
  return half(std::fma(ipupy::operand<double>(a), ipupy::operand<double>(b), ipupy::operand<double>(c)));
}
template <class T> ipupy::IfHalf<T> ldexp(const T &x, int exponent) {
  return half(std::ldexp(ipupy::operand<double>(x), exponent));
}
template <class T> ipupy::IfHalf<T, int> fpclassify(const T &x) {
  // A subnormal half is a normal float.
  const float wide = ipupy::operand<float>(x);
  return wide != 0 && std::fabs(wide) < 0x1p-14f ? FP_SUBNORMAL : std::fpclassify(wide);
}
template <class T> ipupy::IfHalf<T, bool> isnormal(const T &x) { return std::fpclassify(x) == FP_NORMAL; }
} // namespace std
using std::fma;
using std::fpclassify;
using std::isnormal;
using std::ldexp;
