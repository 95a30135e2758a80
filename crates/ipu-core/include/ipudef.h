// The short vector types. They are structs rather than the compiler's own vectors, because
// those lose a lowered alignment when used as template arguments, and then fault on a load.
#pragma once

#include "ipupy/prelude.hpp"

namespace ipupy {

template <class T, unsigned N> struct NamedVector;
template <class T, unsigned N> using VectorOf = typename NamedVector<T, N>::type;

template <class T>
using MaskLane = std::conditional_t<
    sizeof(T) == 1, char,
    std::conditional_t<sizeof(T) == 2, short, std::conditional_t<sizeof(T) == 4, int, long long>>>;

template <class V, class T, unsigned N> struct Lanes {
  using Lane = T;
  static constexpr unsigned width = N;

  T lanes[N];

  constexpr T &operator[](std::size_t i) { return lanes[i]; }
  constexpr const T &operator[](std::size_t i) const { return lanes[i]; }

  // A cast between vectors, or to an integer, keeps the bits.
  template <class U, class = std::enable_if_t<sizeof(U) == sizeof(T) * N && !std::is_same_v<U, V> &&
                                              (std::is_class_v<U> || std::is_integral_v<U>)>>
  explicit operator U() const {
    U result;
    std::memcpy(&result, lanes, sizeof result);
    return result;
  }

  template <class R = V, class F> static constexpr R generate(F lane) {
    R result{};
    for (unsigned i = 0; i < N; ++i) result[i] = static_cast<typename R::Lane>(lane(i));
    return result;
  }

#define IPUPY_LANEWISE(op, R, sign)                                 \
  friend constexpr auto operator op(V a, V b) {                     \
    return generate<R>([&](unsigned i) { return sign(a[i] op b[i]); }); \
  }                                                                 \
  friend constexpr auto operator op(V a, T b) {                     \
    return generate<R>([&](unsigned i) { return sign(a[i] op b); }); \
  }                                                                 \
  friend constexpr auto operator op(T a, V b) {                     \
    return generate<R>([&](unsigned i) { return sign(a op b[i]); }); \
  }
#define IPUPY_ARITHMETIC(op)                                           \
  IPUPY_LANEWISE(op, V, )                                              \
  friend constexpr V &operator op##=(V &a, V b) { return a = a op b; } \
  friend constexpr V &operator op##=(V &a, T b) { return a = a op b; }
// A true lane has every bit set.
#define IPUPY_COMPARISON(op) IPUPY_LANEWISE(op, typename Mask::type, -)
  using Mask = NamedVector<MaskLane<T>, N>;
  IPUPY_ARITHMETIC(+) IPUPY_ARITHMETIC(-) IPUPY_ARITHMETIC(*) IPUPY_ARITHMETIC(/) IPUPY_ARITHMETIC(%)
  IPUPY_ARITHMETIC(&) IPUPY_ARITHMETIC(|) IPUPY_ARITHMETIC(^) IPUPY_ARITHMETIC(<<) IPUPY_ARITHMETIC(>>)
  IPUPY_COMPARISON(==) IPUPY_COMPARISON(!=) IPUPY_COMPARISON(<)
  IPUPY_COMPARISON(<=) IPUPY_COMPARISON(>) IPUPY_COMPARISON(>=)
#undef IPUPY_LANEWISE
#undef IPUPY_ARITHMETIC
#undef IPUPY_COMPARISON

  friend constexpr V operator+(V a) { return a; }
  friend constexpr V operator-(V a) { return generate([&](unsigned i) { return -a[i]; }); }
  friend constexpr V operator~(V a) { return generate([&](unsigned i) { return ~a[i]; }); }
};

template <class V, class = void> constexpr bool is_vector = false;
template <class V>
constexpr bool is_vector<V, std::void_t<typename V::Lane, decltype(V::width)>> = true;

// Applies f to scalars, or to each lane of vectors.
template <class F, class T, class... Rest> Value<T> lanewise(F f, const T &x, const Rest &...rest) {
  using V = Value<T>;
  if constexpr (is_vector<V>) return V::generate([&](unsigned i) { return f(V(x)[i], V(rest)[i]...); });
  else return V(f(V(x), Value<Rest>(rest)...));
}

template <class To, class From> To convert_vector(From x) {
  static_assert(To::width == From::width, "both vectors must have the same number of lanes");
  return To::generate([&](unsigned i) { return x[i]; });
}

template <class V, class... Index> auto shuffle_vector(V a, V b, Index... index) {
  const auto pick = [&](unsigned i) { return (i < V::width ? a : b)[i % V::width]; };
  return VectorOf<typename V::Lane, sizeof...(Index)>{pick(index)...};
}

} // namespace ipupy

#define IPUPY_VECTOR(name, T, N)                \
  struct name : ipupy::Lanes<name, T, N> {};    \
  template <> struct ipupy::NamedVector<T, N> { \
    using type = name;                          \
  };
#define IPUPY_VECTORS(stem, T) \
  IPUPY_VECTOR(stem##2, T, 2) IPUPY_VECTOR(stem##4, T, 4) IPUPY_VECTOR(stem##8, T, 8)
IPUPY_VECTORS(char, char)
IPUPY_VECTORS(uchar, unsigned char)
IPUPY_VECTORS(short, short)
IPUPY_VECTORS(ushort, unsigned short)
IPUPY_VECTORS(int, int)
IPUPY_VECTORS(uint, unsigned)
IPUPY_VECTORS(longlong, long long)
IPUPY_VECTORS(half, half)
IPUPY_VECTORS(float, float)
#undef IPUPY_VECTOR
#undef IPUPY_VECTORS

// A long has 32 bits on the chip.
using long2 = int2;
using long4 = int4;
using ulong2 = uint2;
using ulong4 = uint4;

#define __builtin_convertvector(x, ...) ipupy::convert_vector<__VA_ARGS__>(x)
#define __builtin_shufflevector(...) ipupy::shuffle_vector(__VA_ARGS__)
