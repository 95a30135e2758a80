// The list of the short vector types, for C and C++. X takes a name, the type of a lane and the number of
// lanes.
#pragma once

// A long has 32 bits on the chip.
// clang-format off
#define IPUPY_VECTOR_TYPES(X)                                                                   \
  X(half2, half, 2)             X(half4, half, 4)             X(half8, half, 8)                 \
  X(float2, float, 2)           X(float4, float, 4)           X(float8, float, 8)               \
  X(char2, char, 2)             X(char4, char, 4)             X(char8, char, 8)                 \
  X(uchar2, unsigned char, 2)   X(uchar4, unsigned char, 4)   X(uchar8, unsigned char, 8)       \
  X(short2, short, 2)           X(short4, short, 4)           X(short8, short, 8)               \
  X(ushort2, unsigned short, 2) X(ushort4, unsigned short, 4) X(ushort8, unsigned short, 8)     \
  X(int2, int, 2)               X(int4, int, 4)                                                 \
  X(uint2, unsigned, 2)         X(uint4, unsigned, 4)                                           \
  X(long2, int, 2)              X(long4, int, 4)                                                \
  X(ulong2, unsigned, 2)        X(ulong4, unsigned, 4)                                          \
  X(longlong2, long long, 2)    X(longlong4, long long, 4)
// clang-format on
