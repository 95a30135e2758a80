// A half as a class that shows its bits. It computes in float, and rounds the result to half.
#pragma once

#include "HalfFloat.hpp"

namespace poplar {

class IeeeHalf {
public:
  IeeeHalf() = default;
  IeeeHalf(float value) : bits(ipupy::bit_cast<std::uint16_t>(half(value))) {}
  operator float() const { return float(ipupy::bit_cast<half>(bits)); }

  static IeeeHalf fromBits(std::uint16_t pattern) { return ipupy::bit_cast<IeeeHalf>(pattern); }
  std::uint16_t bit16() const { return bits; }
  std::uint32_t bitz32() const { return bits; }

  // Comparisons need no operators, since both sides convert to float. These are templates so that a number
  // of any type matches them better than it matches the operators of float.
#define IPUPY_ARITHMETIC(op)                                                                                 \
  template <class T> IeeeHalf operator op(const T &other) const { return float(*this) op float(other); }     \
  IeeeHalf &operator op##=(float other) { return *this = *this op other; }
  IPUPY_ARITHMETIC(+)
  IPUPY_ARITHMETIC(-)
  IPUPY_ARITHMETIC(*)
  IPUPY_ARITHMETIC(/)
#undef IPUPY_ARITHMETIC
  IeeeHalf operator-() const { return fromBits(bits ^ 0x8000); }

  bool isZero() const { return magnitude() == 0; }
  bool isNorm() const { return magnitude() >= 0x0400 && magnitude() < 0x7c00; }
  bool isInf() const { return magnitude() == 0x7c00; }
  bool isNaN() const { return magnitude() > 0x7c00; }
  bool isqNaN() const { return magnitude() >= 0x7e00; }
  bool issNaN() const { return isNaN() && !isqNaN(); }

private:
  std::uint16_t bits;

  unsigned magnitude() const { return bits & 0x7fff; }
};

} // namespace poplar
