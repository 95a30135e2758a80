// Builtins that are pure functions of scalars or short vectors.
#pragma once

#include "ipu_vector_math"

#define IPUPY_BUILTIN(name, maths) \
  template <class... T> auto __builtin_ipu_##name(const T &...x) { return ipu::maths(x...); }
IPUPY_BUILTIN(abs, fabs) IPUPY_BUILTIN(exp, exp) IPUPY_BUILTIN(exp2, exp2) IPUPY_BUILTIN(ln, log)
IPUPY_BUILTIN(log2, log2) IPUPY_BUILTIN(max, fmax) IPUPY_BUILTIN(min, fmin)
IPUPY_BUILTIN(rsqrt, rsqrt) IPUPY_BUILTIN(sigmoid, sigmoid) IPUPY_BUILTIN(tanh, tanh)
#undef IPUPY_BUILTIN

// A scalar gives 0 or 1, and a vector a mask.
#define IPUPY_CLASSIFY(name)                                                               \
  template <class T> auto __builtin_ipu_##name(const T &x) {                               \
    if constexpr (ipupy::is_vector<T>)                                                     \
      return T::Mask::type::generate([&](unsigned i) { return -int(std::name(x[i])); });   \
    else return int(std::name(x));                                                         \
  }
IPUPY_CLASSIFY(isfinite) IPUPY_CLASSIFY(isinf) IPUPY_CLASSIFY(isnan)
#undef IPUPY_CLASSIFY

// The bounds are {lowest, highest}.
template <class T, class Bounds> auto __builtin_ipu_clamp(const T &x, Bounds bounds) {
  return ipupy::lanewise([&](auto a) { return std::min(std::max(a, bounds[0]), bounds[1]); }, x);
}

inline unsigned __builtin_ipu_popc(unsigned x) { return __builtin_popcount(x); }
