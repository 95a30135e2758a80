// 8-bit floats. They convert where the codelet gives the metadata itself. A field has no place for metadata,
// so asking one for it fails at run time.
#pragma once

#include "prelude.hpp"

struct quarter {
  unsigned char value;
};

// The number that a quarter stands for is its own value times 2 to the power of `scale`.
struct quarter_metadata {
  enum format { f152, f143 };
  using Format = format;
  format fmt;
  signed char scale;
};

namespace ipupy {

using QuarterMetadataBits = unsigned char;
[[noreturn]] inline void no_quarter() {
  fail("the metadata of a quarter field is not supported; pass it in a field of its own");
}

// Neither format has infinities or a negative zero, whose pattern is the only NaN.
struct QuarterFormat {
  static constexpr unsigned char nan = 0x80, largest = 0x7f;
  int fraction_bits;
  // The exponent of the least normal number, with the scale included.
  int least_exponent;

  explicit QuarterFormat(quarter_metadata metadata)
      : fraction_bits(metadata.fmt == quarter_metadata::f143 ? 3 : 2),
        least_exponent((metadata.fmt == quarter_metadata::f143 ? -7 : -15) + metadata.scale) {}

  float decode(quarter x) const {
    if (x.value == nan) return __builtin_nanf("");
    const int magnitude = x.value & largest;
    const int binade = std::max((magnitude >> fraction_bits) - 1, 0);
    const float size =
        std::ldexp(float(magnitude - (binade << fraction_bits)), least_exponent + binade - fraction_bits);
    return x.value >> 7 ? -size : size;
  }

  quarter encode(float x, bool nan_on_overflow) const {
    if (!std::isfinite(x)) return {nan};
    if (x == 0) return {0};
    const int binade = std::max(std::ilogb(x) - least_exponent, 0);
    // The leading bit, and any carry from rounding, add themselves to the exponent.
    const float steps = std::nearbyint(std::ldexp(std::fabs(x), fraction_bits - least_exponent - binade));
    const int magnitude = (binade << fraction_bits) + int(steps);
    if (magnitude > largest && nan_on_overflow) return {nan};
    const int sign = x < 0 && magnitude > 0 ? 0x80 : 0;
    return {static_cast<unsigned char>(sign | std::min<int>(magnitude, largest))};
  }
};

} // namespace ipupy

namespace poplar {
using ::quarter;
using ::quarter_metadata;
using MetadataType = ipupy::QuarterMetadataBits;
// The highest bit is set for F143, and the low six are the signed scale.
inline quarter_metadata unpackMetadata(const MetadataType *byte) {
  return {*byte >> 7 ? quarter_metadata::f143 : quarter_metadata::f152,
          static_cast<signed char>((*byte & 0x1f) - (*byte & 0x20))};
}
inline quarter toQuarter(float x, quarter_metadata metadata, bool nanOnOverflow = true) {
  return ipupy::QuarterFormat(metadata).encode(x, nanOnOverflow);
}
inline float toFloat(quarter x, quarter_metadata metadata) {
  return ipupy::QuarterFormat(metadata).decode(x);
}
inline half toHalf(quarter x, quarter_metadata metadata) { return half(toFloat(x, metadata)); }
} // namespace poplar

// The conversions above take their metadata as an argument, so there is no register to set.
inline void setQuarterConfig(quarter_metadata) {}
inline half quarterToHalf(const quarter *x, quarter_metadata metadata) {
  return poplar::toHalf(*x, metadata);
}
inline quarter halfToQuarter(const half *x, quarter_metadata metadata) {
  return poplar::toQuarter(*x, metadata);
}
inline quarter quarterToQuarter(const quarter *x, quarter_metadata from, quarter_metadata to) {
  return poplar::toQuarter(quarterToHalf(x, from), to);
}
