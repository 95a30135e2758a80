// Loads and stores that then step the pointer, by a stride in elements, under names that C can use.
#pragma once

#include "ipudef.h"

#define IPUPY_POSTINC(name, T)                                                                               \
  static inline T ipu_##name##_load_postinc(const T **address, int stride) {                                 \
    const T value = **address;                                                                               \
    *address += stride;                                                                                      \
    return value;                                                                                            \
  }                                                                                                          \
  static inline void ipu_##name##_store_postinc(T **address, T value, int stride) {                          \
    **address = value;                                                                                       \
    *address += stride;                                                                                      \
  }
IPUPY_POSTINC(half2, half2)
IPUPY_POSTINC(half4, half4)
IPUPY_POSTINC(float, float)
IPUPY_POSTINC(float2, float2)
IPUPY_POSTINC(int, int)
IPUPY_POSTINC(uint, unsigned)
IPUPY_POSTINC(short, short)
IPUPY_POSTINC(ushort, unsigned short)
IPUPY_POSTINC(char, char)
IPUPY_POSTINC(uchar, unsigned char)
#undef IPUPY_POSTINC
