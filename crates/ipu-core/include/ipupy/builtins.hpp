// The scalar builtins, which need no header on the chip. Part of the prelude.
// Those that expose hardware state are left undeclared, so that using one fails to compile.
#pragma once

using rptsize_t = std::uint16_t;

inline unsigned __builtin_ipu_get_tile_id() { return ipupy::tile_id(); }
inline unsigned __builtin_ipu_urand32() { return unsigned(ipupy::random_bits()); }
inline unsigned long long __builtin_ipu_urand64() { return ipupy::random_bits(); }

// The hardware's uniform floats are centred on zero.
inline float __builtin_ipu_urand_f32() { return (ipupy::random_bits() >> 40) * 0x1p-24f - 0.5f; }
inline half __builtin_ipu_urand_f16() { return half(__builtin_ipu_urand_f32()); }
