// The short vector types, under names of our own. Part of the prelude. ipudef.h gives them their public
// names.
//
// A vector of up to 8 bytes is the compiler's own, as on the chip. The class Lanes stands in for the others.
// The chip aligns a wider vector to 8 bytes only, and the host's would lose a lowered alignment when used as
// a template argument, and then fault on a load. A compiler without _Float16 has no vectors of half at all.
#pragma once

#include "vector_names.h"

namespace ipupy {

template <class T, unsigned N> struct Lanes;

template <class T, unsigned N, bool Native = sizeof(T) * N <= 8 && (N & (N - 1)) == 0 && !std::is_class_v<T>>
struct ChooseVector {
  using type = Lanes<T, N>;
};
template <class T, unsigned N> struct ChooseVector<T, N, true> {
  typedef T type __attribute__((vector_size(sizeof(T) * N)));
};
template <class T, unsigned N> using VectorOf = typename ChooseVector<T, N>::type;

#define IPUPY_NAME(name, T, N) using name = VectorOf<T, N>;
IPUPY_VECTOR_TYPES(IPUPY_NAME)
#undef IPUPY_NAME

template <class V> constexpr bool is_lanes = false;
template <class T, unsigned N> constexpr bool is_lanes<Lanes<T, N>> = true;

template <class V> using LaneOf = std::decay_t<decltype(std::declval<V &>()[0])>;
template <class V> constexpr unsigned width_of = sizeof(V) / sizeof(LaneOf<V>);

// Apart from classes, pointers and arrays, only the compiler's vectors can be indexed.
template <class V, class = void> constexpr bool is_vector = false;
template <class V>
constexpr bool is_vector<V, std::void_t<LaneOf<V>>> =
    is_lanes<V> || !(std::is_class_v<V> || std::is_union_v<V> || std::is_pointer_v<V> || std::is_array_v<V>);

// What a comparison gives: signed integers as wide as the lanes, with every bit set where it is true.
template <class T>
using MaskLane = std::conditional_t<
    sizeof(T) == 1, char,
    std::conditional_t<sizeof(T) == 2, short, std::conditional_t<sizeof(T) == 4, int, long long>>>;
template <class V> using MaskOf = VectorOf<MaskLane<LaneOf<V>>, width_of<V>>;

template <class V, class F, unsigned... I>
constexpr V generate(F lane, std::integer_sequence<unsigned, I...>) {
  return V{static_cast<LaneOf<V>>(lane(I))...};
}
// Makes the vector {lane(0), lane(1), ...}.
template <class V, class F> constexpr V generate(F lane) {
  return generate<V>(lane, std::make_integer_sequence<unsigned, width_of<V>>());
}

// A cast to or from a vector keeps the bits, and the other type is a vector or an integer of the same size.
// It is implicit where the lanes are the same, or are integers on both sides.
enum class Cast { None, Explicit, Implicit };
template <class T, unsigned N, class Other> constexpr Cast cast_between() {
  if constexpr (std::is_same_v<Other, Lanes<T, N>>) return Cast::None;
  else if constexpr (std::is_integral_v<Other>)
    return sizeof(Other) == sizeof(T) * N ? Cast::Explicit : Cast::None;
  else if constexpr (!is_vector<Other>) return Cast::None;
  else if (sizeof(Other) != sizeof(T) * N) return Cast::None;
  else if (std::is_same_v<LaneOf<Other>, T>) return Cast::Implicit;
  else return std::is_integral_v<T> && std::is_integral_v<LaneOf<Other>> ? Cast::Implicit : Cast::Explicit;
}

// The greatest power of two that divides the size, up to the chip's 8 bytes.
constexpr std::size_t vector_alignment(std::size_t bytes) { return std::min<std::size_t>(bytes & -bytes, 8); }

template <class T, unsigned N> struct alignas(vector_alignment(sizeof(T) * N)) Lanes {
  T lanes[N];

  Lanes() = default;
  // Lanes that the list leaves out are zero.
  constexpr Lanes(std::initializer_list<T> values) : lanes{} {
    for (unsigned i = 0; i < N && i < values.size(); ++i) lanes[i] = values.begin()[i];
  }

  template <class U, Cast Kind> using If = std::enable_if_t<cast_between<T, N, U>() == Kind, int>;
  template <class U, If<U, Cast::Implicit> = 0> Lanes(const U &x) : Lanes(bit_cast<Lanes>(x)) {}
  template <class U, If<U, Cast::Explicit> = 0> explicit Lanes(const U &x) : Lanes(bit_cast<Lanes>(x)) {}
  // A cast to another Lanes uses that one's constructor.
  template <class U, std::enable_if_t<!is_lanes<U>, int> = 0, If<U, Cast::Implicit> = 0> operator U() const {
    return bit_cast<U>(*this);
  }
  template <class U, std::enable_if_t<!is_lanes<U>, int> = 0, If<U, Cast::Explicit> = 0>
  explicit operator U() const {
    return bit_cast<U>(*this);
  }

  // The copies from and to a volatile are templates, so that the class stays trivially copyable.
  template <class = void> Lanes(const volatile Lanes &other) {
    const auto *from = reinterpret_cast<const volatile MaskLane<T> *>(&other);
    for (unsigned i = 0; i < N; ++i) lanes[i] = bit_cast<T>(MaskLane<T>(from[i]));
  }
  template <class = void> void operator=(const Lanes &other) volatile { store(other); }
  void store(const Lanes &other) volatile {
    auto *to = reinterpret_cast<volatile MaskLane<T> *>(this);
    for (unsigned i = 0; i < N; ++i) to[i] = bit_cast<MaskLane<T>>(other[i]);
  }
  template <class V, class = std::enable_if_t<std::is_same_v<V, Lanes>>>
  Lanes &operator=(const volatile V &other) {
    return *this = Lanes(other);
  }
  template <class V, class = std::enable_if_t<std::is_same_v<V, Lanes>>>
  void operator=(const volatile V &other) volatile {
    store(Lanes(other));
  }

  constexpr T &operator[](std::size_t i) { return lanes[i]; }
  constexpr const T &operator[](std::size_t i) const { return lanes[i]; }
  volatile T &operator[](std::size_t i) volatile { return lanes[i]; }
  T operator[](std::size_t i) const volatile { return Lanes(*this)[i]; }

  // For structured bindings.
  template <std::size_t I> constexpr T &get() & { return lanes[I]; }
  template <std::size_t I> constexpr const T &get() const & { return lanes[I]; }
  template <std::size_t I> constexpr T &&get() && { return std::move(lanes[I]); }
};

// The type in which `a op b` is computed, where one side is a vector and the other a vector or a number.
// Since an operator needs a class on one side, this never captures what the compiler does itself.
template <class A, class B>
using Combined =
    std::enable_if_t<(is_vector<A> && (is_number<B> || (is_vector<B> && sizeof(A) == sizeof(B)))) ||
                         (is_number<A> && is_vector<B>),
                     std::conditional_t<is_vector<A>, A, B>>;

// Gives an operand as a V. A number goes to every lane.
template <class V, class T> constexpr V spread(const T &x) {
  if constexpr (std::is_same_v<V, T>) return x;
  else if constexpr (is_vector<T>) return bit_cast<V>(x);
  else return generate<V>([&](unsigned) { return static_cast<const Value<T> &>(x); });
}

#define IPUPY_LANEWISE(op, Result, sign)                                                                     \
  template <class A, class B, class V = Combined<A, B>> constexpr Result operator op(A a, B b) {             \
    const V left = spread<V>(a), right = spread<V>(b);                                                       \
    return generate<Result>([&](unsigned i) { return sign(left[i] op right[i]); });                          \
  }
#define IPUPY_ARITHMETIC(op)                                                                                 \
  IPUPY_LANEWISE(op, V, )                                                                                    \
  template <class A, class B,                                                                                \
            class V = std::enable_if_t<is_vector<std::remove_cv_t<A>>, Combined<std::remove_cv_t<A>, B>>>    \
  constexpr A &operator op##=(A & a, B b) {                                                                  \
    a = V(a) op b;                                                                                           \
    return a;                                                                                                \
  }
IPUPY_ARITHMETIC(+)
IPUPY_ARITHMETIC(-)
IPUPY_ARITHMETIC(*)
IPUPY_ARITHMETIC(/)
IPUPY_ARITHMETIC(%)
IPUPY_ARITHMETIC(&)
IPUPY_ARITHMETIC(|)
IPUPY_ARITHMETIC(^)
IPUPY_ARITHMETIC(<<)
IPUPY_ARITHMETIC(>>)
IPUPY_LANEWISE(==, MaskOf<V>, -)
IPUPY_LANEWISE(!=, MaskOf<V>, -)
IPUPY_LANEWISE(<, MaskOf<V>, -)
IPUPY_LANEWISE(<=, MaskOf<V>, -)
IPUPY_LANEWISE(>, MaskOf<V>, -)
IPUPY_LANEWISE(>=, MaskOf<V>, -)
IPUPY_LANEWISE(&&, MaskOf<V>, -)
IPUPY_LANEWISE(||, MaskOf<V>, -)
#undef IPUPY_LANEWISE
#undef IPUPY_ARITHMETIC

template <class T, unsigned N> constexpr auto operator+(Lanes<T, N> a) { return a; }
template <class T, unsigned N> constexpr auto operator-(Lanes<T, N> a) {
  return generate<Lanes<T, N>>([&](unsigned i) { return -a[i]; });
}
template <class T, unsigned N> constexpr auto operator~(Lanes<T, N> a) {
  return generate<Lanes<T, N>>([&](unsigned i) { return ~a[i]; });
}
template <class T, unsigned N> constexpr auto operator!(Lanes<T, N> a) { return a == 0; }
template <class T, unsigned N> constexpr auto &operator++(Lanes<T, N> &a) { return a += 1; }
template <class T, unsigned N> constexpr auto &operator--(Lanes<T, N> &a) { return a -= 1; }
template <class T, unsigned N> constexpr auto operator++(Lanes<T, N> &a, int) {
  return std::exchange(a, a + 1);
}
template <class T, unsigned N> constexpr auto operator--(Lanes<T, N> &a, int) {
  return std::exchange(a, a - 1);
}

// Applies f to numbers, or to each lane of vectors.
template <class F, class T, class... Rest> Value<T> lanewise(F f, const T &x, const Rest &...rest) {
  using V = Value<T>;
  if constexpr (is_vector<V>)
    return generate<V>([&](unsigned i) { return f(LaneOf<V>(V(x)[i]), LaneOf<V>(spread<V>(rest)[i])...); });
  else return V(f(V(x), Value<Rest>(rest)...));
}

// Applies a test. A number gives 0 or 1, and a vector gives a mask.
template <class F, class T> auto test_lanes(F test, const T &x) {
  if constexpr (is_vector<T>)
    return generate<MaskOf<T>>([&](unsigned i) { return -int(test(LaneOf<T>(x[i]))); });
  else return int(test(Value<T>(x)));
}

template <class To, class From> To convert_vector(From x) {
  static_assert(width_of<To> == width_of<From>, "both vectors must have the same number of lanes");
  return generate<To>([&](unsigned i) { return LaneOf<From>(x[i]); });
}

template <class V, class... Index> auto shuffle_vector(V a, V b, Index... index) {
  const auto pick = [&](unsigned i) { return LaneOf<V>((i < width_of<V> ? a : b)[i % width_of<V>]); };
  return VectorOf<LaneOf<V>, sizeof...(Index)>{pick(index)...};
}

} // namespace ipupy

namespace std {
template <class T, unsigned N> struct tuple_size<ipupy::Lanes<T, N>> : integral_constant<size_t, N> {};
template <size_t I, class T, unsigned N> struct tuple_element<I, ipupy::Lanes<T, N>> {
  using type = T;
};
} // namespace std
