// IEEE binary16, with its limits. Part of the prelude.
#pragma once

namespace ipupy {

#ifdef __FLT16_MAX__
using Half = _Float16;
#else
// For compilers without _Float16. Operations are done in double and rounded once, which for
// + - * and / gives the correctly rounded half.
class Half {
public:
  Half() = default;
  template <class T, class = std::enable_if_t<std::is_arithmetic_v<T> || std::is_enum_v<T>>>
  constexpr Half(T value) : bits(encode(static_cast<double>(value))) {}

  // Converting or assigning a scalar field of another type would otherwise take two user conversions.
  template <class F, std::enable_if_t<FieldTraits<F>::shape == 0 &&
                                          std::is_arithmetic_v<typename FieldTraits<F>::Element>,
                                      int> = 0>
  constexpr Half(const F &field) : Half(*field) {}
  template <class F, class = std::enable_if_t<FieldTraits<F>::shape == 0>>
  constexpr Half &operator=(const F &field) {
    return *this = Half(*field);
  }

  // The copies from and to a volatile are templates, so that the class stays trivially copyable.
  template <class T, std::enable_if_t<std::is_same_v<T, Half>, long> = 0>
  Half(const volatile T &other) : bits(other.bits) {}
  template <class = void> void operator=(Half other) volatile { bits = other.bits; }
  operator float() const volatile { return float(Half(*this)); }

  constexpr operator float() const {
    const std::uint32_t exponent = bits >> 10 & 31, fraction = bits & 1023;
    const std::uint32_t widened = (exponent == 31 ? 255 : exponent + 112) << 23 | fraction << 13;
    const float size = exponent ? __builtin_bit_cast(float, widened) : fraction * 0x1p-24f;
    return bits >> 15 ? -size : size;
  }

private:
  std::uint16_t bits;

  static constexpr std::uint16_t encode(double value) {
    const auto raw = __builtin_bit_cast(std::uint64_t, value);
    const unsigned sign = raw >> 48 & 0x8000;
    const int exponent = int(raw >> 52 & 2047) - 1023;
    // A NaN becomes quiet and keeps the top of its payload, as it does in a conversion to _Float16.
    if (value != value) return sign | 0x7e00 | (raw >> 42 & 1023);
    if (exponent > 15) return sign | 0x7c00;
    if (exponent < -25) return sign;
    const std::uint64_t significand = (raw & ((1ull << 52) - 1)) | 1ull << 52;
    const int shift = 42 + std::max(0, -14 - exponent);
    // Ties go to even. The leading bit, and any carry, add themselves to the exponent.
    const std::uint64_t bias = (1ull << (shift - 1)) - 1 + (significand >> shift & 1);
    return sign | ((std::max(0, exponent + 14) << 10) + ((significand + bias) >> shift));
  }
};
#endif

// The value that a T reads as: itself, or the element of a scalar field.
template <class T, class = void> struct ValueOf {
  using type = T;
};
template <class T> struct ValueOf<T, std::enable_if_t<FieldTraits<T>::shape == 0>> {
  using type = typename FieldTraits<T>::Element;
};
template <class T> using Value = typename ValueOf<std::remove_cv_t<T>>::type;

template <class T> constexpr bool is_half = std::is_same_v<Value<T>, Half>;
template <class T>
constexpr bool is_number = is_half<T> || std::is_arithmetic_v<Value<T>> || std::is_enum_v<Value<T>>;
template <class T, class Result = Half> using IfHalf = std::enable_if_t<is_half<T>, Result>;

// The usual arithmetic conversions where one side is half: only a wider float outranks it.
template <class A, class B>
using Mixed = std::enable_if_t<
    (is_half<A> && is_number<B>) || (is_number<A> && is_half<B>),
    std::conditional_t<std::is_floating_point_v<Value<A>>, Value<A>,
                       std::conditional_t<std::is_floating_point_v<Value<B>>, Value<B>, Half>>>;

// Converts to the common type C, then exactly to a type that the host can compute in.
template <class C, class T> constexpr auto operand(const T &x) {
  const Value<T> value = x;
  if constexpr (!is_half<C>) return static_cast<C>(value);
  else if constexpr (is_half<T>) return static_cast<double>(value);
  else return static_cast<double>(Half(static_cast<double>(value)));
}

#ifndef __FLT16_MAX__
// Counting finds each operation on halves by its call.
#ifdef IPUPY_COUNTED
#define IPUPY_OPERATION __attribute__((noinline)) constexpr
#else
#define IPUPY_OPERATION constexpr
#endif
#define IPUPY_ARITHMETIC(op)                                                                                 \
  template <class A, class B, class C = Mixed<A, B>> IPUPY_OPERATION C operator op(const A &a, const B &b) { \
    return C(operand<C>(a) op operand<C>(b));                                                                \
  }                                                                                                          \
  template <class A, class B, class = Mixed<A, B>, class = std::enable_if_t<!FieldTraits<A>::is_wrapper>>    \
  constexpr A &operator op##=(A & a, const B & b) {                                                          \
    a = static_cast<std::remove_cv_t<A>>(a op b);                                                            \
    return a;                                                                                                \
  }
#define IPUPY_COMPARISON(op)                                                                                 \
  template <class A, class B, class C = Mixed<A, B>>                                                         \
  IPUPY_OPERATION bool operator op(const A &a, const B &b) {                                                 \
    return operand<C>(a) op operand<C>(b);                                                                   \
  }
IPUPY_ARITHMETIC(+)
IPUPY_ARITHMETIC(-)
IPUPY_ARITHMETIC(*)
IPUPY_ARITHMETIC(/)
IPUPY_COMPARISON(==)
IPUPY_COMPARISON(!=)
IPUPY_COMPARISON(<)
IPUPY_COMPARISON(<=)
IPUPY_COMPARISON(>)
IPUPY_COMPARISON(>=)
#undef IPUPY_ARITHMETIC
#undef IPUPY_COMPARISON
#undef IPUPY_OPERATION
constexpr Half operator+(Half x) { return x; }
constexpr Half operator-(Half x) {
  return bit_cast<Half>(std::uint16_t(bit_cast<std::uint16_t>(x) ^ 0x8000));
}
constexpr Half &operator++(Half &x) { return x += 1; }
constexpr Half &operator--(Half &x) { return x -= 1; }
constexpr Half operator++(Half &x, int) {
  const Half old = x;
  ++x;
  return old;
}
constexpr Half operator--(Half &x, int) {
  const Half old = x;
  --x;
  return old;
}
#endif

} // namespace ipupy

using half = ipupy::Half;

// The name under which Graphcore's compiler has the type built in.
#define __fp16 ipupy::Half

// These are the values of Graphcore's ipudef.h, in which min() is zero and not the least normal number.
namespace std {
template <> struct numeric_limits<half> : numeric_limits<float> {
  static constexpr int digits = 11, digits10 = 3, max_digits10 = 5;
  static constexpr int min_exponent = -13, max_exponent = 16;
  static constexpr int min_exponent10 = -4, max_exponent10 = 4;
  static constexpr bool has_infinity = false, has_signaling_NaN = false, is_iec559 = false;
  static constexpr float_round_style round_style = round_indeterminate;
  static constexpr half min() noexcept { return half(0.0f); }
  static constexpr half max() noexcept { return half(65504.0f); }
  static constexpr half lowest() noexcept { return half(-65504.0f); }
  static constexpr half epsilon() noexcept { return half(0x1p-10f); }
  static constexpr half round_error() noexcept { return half(1.0f); }
  static constexpr half denorm_min() noexcept { return half(0x1p-24f); }
  static constexpr half infinity() noexcept { return half(__builtin_inff()); }
  static constexpr half quiet_NaN() noexcept { return half(__builtin_nanf("")); }
  static constexpr half signaling_NaN() noexcept { return quiet_NaN(); }
};
} // namespace std
