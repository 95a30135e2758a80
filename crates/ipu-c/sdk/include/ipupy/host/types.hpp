// Element types, and the host types that match them.
#pragma once

#include "object.hpp"

namespace poplar {

/// The type of a tensor's elements.
class Type {
public:
  constexpr Type() : code(0) {}
  constexpr explicit Type(IpupyTypeCode typeCode) : code(typeCode) {}

  /// The name of the type in a codelet, such as "unsigned int".
  StringRef toString() const { return StringRef(ipupy_type_name(code)); }
  constexpr bool operator==(const Type &other) const { return code == other.code; }
  constexpr bool operator!=(const Type &other) const { return code != other.code; }
  constexpr bool operator<(const Type &other) const { return code < other.code; }
  constexpr bool isFloatingPoint() const { return code >= 13; }
  constexpr bool requiresMetadata() const { return code == 15; }
  constexpr IpupyTypeCode raw() const { return code; }

private:
  IpupyTypeCode code;
};

inline std::ostream &operator<<(std::ostream &stream, const Type &type) { return stream << type.toString(); }

constexpr Type BOOL(1), CHAR(2), SIGNED_CHAR(3), UNSIGNED_CHAR(4), SHORT(5), UNSIGNED_SHORT(6), INT(7),
    UNSIGNED_INT(8), LONG(9), UNSIGNED_LONG(10), LONGLONG(11), UNSIGNED_LONGLONG(12), HALF(13), FLOAT(14),
    QUARTER(15);
/// The metadata of quarters is one plain byte.
constexpr Type QUARTER_METADATA = UNSIGNED_CHAR;

/// What quarters stand for: their own value in a format, times 2 to the power of a scale.
class QuarterMetadata {
public:
  enum class Format { F152, F143 };

  QuarterMetadata() : QuarterMetadata(Format::F143, 0) {}
  QuarterMetadata(Format format, int scale)
      : byte(ipupy::checked(ipupy_metadata_byte(format == Format::F143, scale))) {}
  explicit QuarterMetadata(std::uint8_t bits) : byte(bits) {}

  Format getFormat() const { return ipupy_metadata_is_f143(byte) ? Format::F143 : Format::F152; }
  signed char getScale() const { return ipupy_metadata_scale(byte); }
  std::uint8_t getBinary() const { return byte; }
  bool operator==(const QuarterMetadata &other) const { return byte == other.byte; }
  bool operator!=(const QuarterMetadata &other) const { return byte != other.byte; }

private:
  std::uint8_t byte;
};

/// `equivalent_device_type<int>().value` is INT.
template <class T> struct equivalent_device_type {};

#define POPLAR_DECLARE_EQUIV_TYPE(T1, T2)                                                                    \
  template <> struct equivalent_device_type<T1> {                                                            \
    Type value = T2;                                                                                         \
  };
POPLAR_DECLARE_EQUIV_TYPE(bool, BOOL)
POPLAR_DECLARE_EQUIV_TYPE(char, CHAR)
POPLAR_DECLARE_EQUIV_TYPE(signed char, SIGNED_CHAR)
POPLAR_DECLARE_EQUIV_TYPE(unsigned char, UNSIGNED_CHAR)
POPLAR_DECLARE_EQUIV_TYPE(short, SHORT)
POPLAR_DECLARE_EQUIV_TYPE(unsigned short, UNSIGNED_SHORT)
POPLAR_DECLARE_EQUIV_TYPE(int, INT)
POPLAR_DECLARE_EQUIV_TYPE(unsigned, UNSIGNED_INT)
POPLAR_DECLARE_EQUIV_TYPE(long, LONG)
POPLAR_DECLARE_EQUIV_TYPE(unsigned long, UNSIGNED_LONG)
POPLAR_DECLARE_EQUIV_TYPE(long long, LONGLONG)
POPLAR_DECLARE_EQUIV_TYPE(unsigned long long, UNSIGNED_LONGLONG)
POPLAR_DECLARE_EQUIV_TYPE(float, FLOAT)

} // namespace poplar

namespace ipupy {

template <class T>
struct IsNumber : std::integral_constant<bool, std::is_arithmetic<T>::value || std::is_enum<T>::value> {};
template <class T, class Result = void>
using IfNumber = typename std::enable_if<IsNumber<T>::value, Result>::type;

/// The code for a number of the host's. It goes by size, since `long` is wider here than on the chip.
template <class T> constexpr IpupyTypeCode hostType() {
  static_assert(IsNumber<T>::value && sizeof(T) <= 8, "the device has no type for these values");
  return std::is_same<T, bool>::value     ? poplar::BOOL.raw()
         : std::is_same<T, float>::value  ? poplar::FLOAT.raw()
         : std::is_same<T, double>::value ? IpupyTypeCode(16)
         : sizeof(T) == 1 ? (std::is_unsigned<T>::value ? poplar::UNSIGNED_CHAR : poplar::SIGNED_CHAR).raw()
         : sizeof(T) == 2 ? (std::is_unsigned<T>::value ? poplar::UNSIGNED_SHORT : poplar::SHORT).raw()
         : sizeof(T) == 4 ? (std::is_unsigned<T>::value ? poplar::UNSIGNED_INT : poplar::INT).raw()
                          : (std::is_unsigned<T>::value ? poplar::UNSIGNED_LONGLONG : poplar::LONGLONG).raw();
}

/// Numbers of the host's, which the library casts to the type that it needs.
template <class T> IpupyHostValues values(const T *data, std::size_t count = 1) {
  return {hostType<T>(), data, count};
}

/// The bits of halves.
inline IpupyHostValues halves(const void *data, std::size_t count = 1) {
  return {poplar::HALF.raw(), data, count};
}

} // namespace ipupy

namespace std {
template <> struct hash<poplar::Type> {
  size_t operator()(const poplar::Type &type) const { return type.raw(); }
};
} // namespace std
