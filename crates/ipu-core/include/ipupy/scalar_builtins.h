// The builtins that C and C++ share: those on words, and those that ask the runtime for a number.
// Each prelude defines IPUPY_BUILTIN and IPUPY_RUNTIME for its language before it includes this.
#pragma once

IPUPY_BUILTIN unsigned __builtin_ipu_get_tile_id(void) { return IPUPY_RUNTIME(tile_id); }
IPUPY_BUILTIN unsigned __builtin_ipu_get_worker_id(void) { return IPUPY_RUNTIME(worker_id); }
IPUPY_BUILTIN unsigned __builtin_ipu_get_scount_l(void) { return (unsigned)IPUPY_RUNTIME(cycle_count); }
IPUPY_BUILTIN unsigned __builtin_ipu_get_scount_u(void) {
  return (unsigned)(IPUPY_RUNTIME(cycle_count) >> 32);
}

IPUPY_BUILTIN unsigned __builtin_ipu_urand32(void) { return (unsigned)IPUPY_RUNTIME(random_bits); }
IPUPY_BUILTIN unsigned long long __builtin_ipu_urand64(void) { return IPUPY_RUNTIME(random_bits); }
// The hardware's uniform floats are centred on zero.
IPUPY_BUILTIN float __builtin_ipu_urand_f32(void) {
  return (IPUPY_RUNTIME(random_bits) >> 40) * 0x1p-24f - 0.5f;
}

IPUPY_BUILTIN int __builtin_ipu_and_i32(int a, int b) { return a & b; }
IPUPY_BUILTIN int __builtin_ipu_andc_i32(int a, int b) { return a & ~b; }
IPUPY_BUILTIN int __builtin_ipu_or_i32(int a, int b) { return a | b; }
IPUPY_BUILTIN unsigned __builtin_ipu_popc(unsigned x) { return __builtin_popcount(x); }
IPUPY_BUILTIN unsigned __builtin_ipu_clz(unsigned x) { return x ? __builtin_clz(x) : 32; }
// Counts the bits below the sign bit that match it.
IPUPY_BUILTIN unsigned __builtin_ipu_cms(int x) { return __builtin_clrsb(x); }
// Reverses the bits within each byte.
IPUPY_BUILTIN unsigned __builtin_ipu_bitrev8(unsigned x) {
  x = (x & 0x0f0f0f0f) << 4 | (x >> 4 & 0x0f0f0f0f);
  x = (x & 0x33333333) << 2 | (x >> 2 & 0x33333333);
  return (x & 0x55555555) << 1 | (x >> 1 & 0x55555555);
}

// A permutation picks four bytes, lowest first. Those of `a` are numbered 0 to 3, and those of `b` 4 to 7.
#define IPUPY_BYTE(i) (((i) < 4 ? a : b) >> (i) % 4 * 8 & 0xff)
#define IPUPY_PERMUTATION(name, i, j, k, l)                                                                  \
  IPUPY_BUILTIN unsigned __builtin_ipu_##name(unsigned a, unsigned b) {                                      \
    return IPUPY_BYTE(i) | IPUPY_BYTE(j) << 8 | IPUPY_BYTE(k) << 16 | IPUPY_BYTE(l) << 24;                   \
  }
IPUPY_PERMUTATION(roll8r, 1, 2, 3, 4)
IPUPY_PERMUTATION(roll16, 2, 3, 4, 5)
IPUPY_PERMUTATION(roll8l, 3, 4, 5, 6)
IPUPY_PERMUTATION(shuf8x8lo, 0, 4, 1, 5)
IPUPY_PERMUTATION(shuf8x8hi, 2, 6, 3, 7)
IPUPY_PERMUTATION(sort8x8lo, 0, 2, 4, 6)
IPUPY_PERMUTATION(sort8x8hi, 1, 3, 5, 7)
IPUPY_PERMUTATION(sort4x16lo, 0, 1, 4, 5)
IPUPY_PERMUTATION(sort4x16hi, 2, 3, 6, 7)
#undef IPUPY_PERMUTATION
#undef IPUPY_BYTE

// These give the bytes 0, 2, 1, 3 and 1, 0, 3, 2.
IPUPY_BUILTIN unsigned __builtin_ipu_sort8(unsigned x) {
  return (x & 0xff0000ff) | (x >> 8 & 0xff00) | (x & 0xff00) << 8;
}
IPUPY_BUILTIN unsigned __builtin_ipu_swap8(unsigned x) {
  return (x & 0x00ff00ff) << 8 | (x >> 8 & 0x00ff00ff);
}
