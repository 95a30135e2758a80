// What the floating-point instructions compute, for every type that each takes. Part of the prelude.
// builtins.hpp gives them their names and signatures. The descriptions of the instructions are in
// github.com/graphcore/ipu_assembly_support.
#pragma once

namespace ipupy {

struct Instructions {
  template <class T> using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  template <class T> static T bit_and(T a, T b) {
    return bit_cast<T>(bit_cast<Bits<T>>(a) & bit_cast<Bits<T>>(b));
  }
  template <class T> static T bit_or(T a, T b) {
    return bit_cast<T>(bit_cast<Bits<T>>(a) | bit_cast<Bits<T>>(b));
  }
  template <class T> static T bit_not(T a) { return bit_cast<T>(~bit_cast<Bits<T>>(a)); }
  template <class T> static T andc(T a, T b) { return bit_and(a, bit_not(b)); }

  template <class V> static V roll32(V a, V b) { return V{a[1], b[0]}; }
  template <class V> static V sort4x32lo(V a, V b) { return V{a[0], b[0]}; }
  template <class V> static V sort4x32hi(V a, V b) { return V{a[1], b[1]}; }

#define IPUPY_UNARY(name, ...)                                                                               \
  template <class T> static T name(T x) {                                                                    \
    return lanewise([](auto a) { return __VA_ARGS__; }, x);                                                  \
  }
  IPUPY_UNARY(abs, std::fabs(a))
  IPUPY_UNARY(exp, std::exp(a))
  IPUPY_UNARY(exp2, std::exp2(a))
  IPUPY_UNARY(ln, std::log(a))
  IPUPY_UNARY(log2, std::log2(a))
  IPUPY_UNARY(tanh, std::tanh(a))
  IPUPY_UNARY(rsqrt, 1 / std::sqrt(double(a)))
  IPUPY_UNARY(sigm, 1 / (1 + std::exp(-double(a))))
#undef IPUPY_UNARY

  template <class T> static T max(T x, T y) {
    return lanewise([](auto a, auto b) { return std::fmax(a, b); }, x, y);
  }
  template <class T> static T min(T x, T y) {
    return lanewise([](auto a, auto b) { return std::fmin(a, b); }, x, y);
  }
  template <class T> static T absadd(T a, T b) { return abs(a) + abs(b); }
  template <class T> static T absmax(T a, T b) { return max(abs(a), abs(b)); }

  // The bounds are {lowest, highest}.
  template <class T, class Bounds> static T clamp(T x, Bounds bounds) {
    const LaneOf<Bounds> lowest = bounds[0], highest = bounds[1];
    return lanewise([&](auto a) { return a < lowest ? lowest : highest < a ? highest : a; }, x);
  }

  // The lateral instructions combine lanes 0 and 1, and for a half4 also lanes 2 and 3.
  template <class Lane, class V, class F> static auto pairwise(V x, F f) {
    if constexpr (width_of<V> == 2) return Lane(f(x[0], x[1]));
    else return VectorOf<Lane, 2>{Lane(f(x[0], x[1])), Lane(f(x[2], x[3]))};
  }
  template <class V> static auto sum(V x) {
    return pairwise<float>(x, [](float a, float b) { return a + b; });
  }
  template <class V> static auto maxc(V x) {
    return pairwise<half>(x, [](float a, float b) { return std::fmax(a, b); });
  }

  // The result has the type of the operands, with every bit set where the comparison is true.
#define IPUPY_COMPARISON(name, op)                                                                           \
  template <class T> static T name(T a, T b) {                                                               \
    if constexpr (is_vector<T>) return bit_cast<T>(a op b);                                                  \
    else return bit_cast<T>(-int(a op b));                                                                   \
  }
  IPUPY_COMPARISON(cmpeq, ==)
  IPUPY_COMPARISON(cmpne, !=)
  IPUPY_COMPARISON(cmplt, <)
  IPUPY_COMPARISON(cmple, <=)
  IPUPY_COMPARISON(cmpgt, >)
  IPUPY_COMPARISON(cmpge, >=)
#undef IPUPY_COMPARISON

  template <class T> static auto isfinite(T x) {
    return test_lanes([](auto a) { return std::isfinite(a); }, x);
  }
  template <class T> static auto isinf(T x) {
    return test_lanes([](auto a) { return std::isinf(a); }, x);
  }
  template <class T> static auto isnan(T x) {
    return test_lanes([](auto a) { return std::isnan(a); }, x);
  }

  // Gives the TFPU_CLASS_* numbers of arch/gc_tile_defines.h.
  template <class T> static auto classify(T x) {
    if constexpr (is_vector<T>) {
      return generate<VectorOf<short, width_of<T>>>([&](unsigned i) { return classify(LaneOf<T>(x[i])); });
    } else {
      const int kind = std::fpclassify(x);
      const bool is_quiet = bit_cast<MaskLane<T>>(x) >> (std::numeric_limits<T>::digits - 2) & 1;
      if (kind == FP_NAN) return is_quiet ? 2 : 1;
      const int rank = kind == FP_ZERO ? 0 : kind == FP_SUBNORMAL ? 1 : kind == FP_NORMAL ? 2 : 3;
      return std::signbit(x) ? 6 - rank : 7 + rank;
    }
  }

  template <class To, class From> static To convert(From x) {
    if constexpr (is_vector<From>) return convert_vector<To>(x);
    else return To(x);
  }

  // Keeps each lane with a probability of n / 65536, where n is the lowest 17 bits of `odds`.
  template <class V> static V rmask(V x, float odds) {
    const unsigned n = bit_cast<std::uint32_t>(odds) & 0x1ffff;
    const unsigned long long random = random_bits();
    return generate<V>(
        [&](unsigned i) { return (random >> 16 * i & 0xffff) < n ? LaneOf<V>(x[i]) : LaneOf<V>(0); });
  }

  // Approximates a standard normal distribution by the sum of twelve uniform numbers of five bits.
  template <class V> static V grand() {
    return generate<V>([](unsigned) {
      const unsigned long long random = random_bits();
      int total = 0;
      for (int i = 0; i < 12; ++i) total += random >> 5 * i & 31;
      return (total - 186) / 32.0f;
    });
  }
};

} // namespace ipupy
