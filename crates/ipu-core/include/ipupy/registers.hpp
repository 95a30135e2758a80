// The instructions that use a worker's accumulators and control registers. Part of the prelude.
#pragma once

namespace ipupy {

// A template only so that a file which uses none of this does not pay for compiling it.
template <class Float2 = float2> struct Registers {
  // $AACC. The instructions that are offered use only those with an even index.
  float accumulators[16];
  // $TAS, the factor of axpy.
  float scale;
  // $FP_CTL. It can be read back, but the host's arithmetic does not follow it.
  unsigned control;

  static Registers &own() {
    static_assert(sizeof(Registers) <= 256, "the runtime keeps 256 bytes for each worker");
    return *static_cast<Registers *>(worker_registers());
  }

  // Codelets may declare the CSR_* names for themselves, so the prelude cannot use those macros.
  enum : unsigned { WSR = 0x01, FP_ICTL = 0x20, COUNT_L = 0x60, COUNT_U = 0x61 };
  // uget and uput number the upper registers from zero.
  enum : unsigned { FP_CLR = 0x01, FP_CTL = 0x02, TAS = 0x08 };
  enum : unsigned { ZERO_ACCUMULATORS = 1 << 3, ROUNDING_MODE = 7 << 16 };

  [[noreturn]] static void refuse(const char *builtin, const char *what, unsigned value) {
    char message[128];
    std::snprintf(message, sizeof message, "%s is not supported with %s %#x", builtin, what, value);
    fail(message);
  }

  static void set_control(const char *builtin, unsigned value) {
    if (value & ROUNDING_MODE) refuse(builtin, "rounding mode", (value & ROUNDING_MODE) >> 16);
    own().control = value;
  }

  // The index is a constant. Inlining leaves only its branch, so that a vertex which asks for its worker is
  // not taken to read the cycle counter.
  [[gnu::always_inline]] static unsigned get(unsigned index) {
    if (index == WSR) return worker_id();
    if (index == FP_ICTL) return own().control;
    if (index == COUNT_L) return unsigned(cycle_count());
    if (index == COUNT_U) return unsigned(cycle_count() >> 32);
    refuse("__builtin_ipu_get", "register", index);
  }

  static void put(unsigned value, unsigned index) {
    if (index != FP_ICTL) refuse("__builtin_ipu_put", "register", index);
    set_control("__builtin_ipu_put", value);
  }

  static unsigned uget(unsigned char index) {
    if (index == FP_CLR) return 0;
    if (index == FP_CTL) return own().control;
    if (index == TAS) return bit_cast<unsigned>(own().scale);
    refuse("__builtin_ipu_uget", "register", index);
  }

  static void uput(unsigned value, unsigned char index) {
    if (index == FP_CTL) set_control("__builtin_ipu_uput", value);
    else if (index == TAS) own().scale = bit_cast<float>(value);
    else if (index != FP_CLR) refuse("__builtin_ipu_uput", "register", index);
    else if (value & ZERO_ACCUMULATORS) std::memset(own().accumulators, 0, sizeof accumulators);
  }

  // Adds the products of lanes 0 and 1 to accumulator 0, and those of lanes 2 and 3 to accumulator 2.
  template <class V> static void cmac(V a, V b) {
    for (unsigned i = 0; i < width_of<V>; i += 2)
      own().accumulators[i] += float(a[i]) * float(b[i]) + float(a[i + 1]) * float(b[i + 1]);
  }

  // Adds the outer product, with the index into `a` changing fastest.
  static void aop(Float2 a, Float2 b) {
    for (unsigned i = 0; i < 4; ++i) own().accumulators[2 * i] += a[i % 2] * b[i / 2];
  }

  // Returns the previous result, and keeps scale * x + y. The builtin takes y first: Graphcore's
  // tessellate-ipu calls it so on the chip, in its class ipu::AMP.
  static Float2 axpy(Float2 y, Float2 x) {
    Registers &state = own();
    const Float2 previous = {state.accumulators[0], state.accumulators[2]};
    for (unsigned i = 0; i < 2; ++i) state.accumulators[2 * i] = state.scale * x[i] + y[i];
    return previous;
  }

  // The even accumulators form a queue. This takes a pair from its front, and puts `next` at its back.
  template <class V> static V gina(V next, unsigned flags) {
    // These bits are taken to choose the odd accumulators and the second set.
    if (flags & 3) refuse("__builtin_ipu_gina", "flags", flags);
    float *queue = own().accumulators;
    const V front = {LaneOf<V>(queue[0]), LaneOf<V>(queue[2])};
    for (unsigned i = 0; i < 12; i += 2) queue[i] = queue[i + 4];
    queue[12] = next[0];
    queue[14] = next[1];
    return front;
  }
};

} // namespace ipupy
