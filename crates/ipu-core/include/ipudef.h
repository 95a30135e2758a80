// The public names of the short vector types, and half literals.
#pragma once

#ifdef __cplusplus
// A header for both languages may include this one inside extern "C".
extern "C++" {
#include "ipupy/prelude.hpp"

#define IPUPY_NAME(name, ...) typedef ipupy::name name;
IPUPY_VECTOR_TYPES(IPUPY_NAME)
#undef IPUPY_NAME

// The compiler's own would not take the class that stands in for some vectors.
#define __builtin_convertvector(x, ...) ipupy::convert_vector<__VA_ARGS__>(x)
#define __builtin_shufflevector(...) ipupy::shuffle_vector(__VA_ARGS__)

constexpr half operator""_h(long double x) { return half(double(x)); }
}
#else
#include "ipupy/prelude.h"
#endif
