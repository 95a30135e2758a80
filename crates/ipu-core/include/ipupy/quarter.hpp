// 8-bit floats can be named and copied, so that a file with some vertices over them still
// loads. Their metadata has no place in a field, so converting one fails at run time.
#pragma once

#include "prelude.hpp"

namespace ipupy {
using QuarterMetadataBits = unsigned char;
[[noreturn]] inline void no_quarter() { fail("the quarter type is not supported"); }
} // namespace ipupy

struct quarter {
  unsigned char bits;
};

struct quarter_metadata {
  enum Format { f152, f143 };
  Format fmt;
  signed char scale;
};

namespace poplar {
using ::quarter;
using ::quarter_metadata;
using MetadataType = ipupy::QuarterMetadataBits;
inline quarter_metadata unpackMetadata(const MetadataType *) { ipupy::no_quarter(); }
inline quarter toQuarter(float, quarter_metadata, bool = true) { ipupy::no_quarter(); }
inline float toFloat(quarter, quarter_metadata) { ipupy::no_quarter(); }
inline half toHalf(quarter, quarter_metadata) { ipupy::no_quarter(); }
} // namespace poplar
