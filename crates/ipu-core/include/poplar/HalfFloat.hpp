#pragma once

#include "../ipupy/prelude.hpp"

// Code for the chip has the vector types without asking. Code for the CPU often declares its own.
#ifdef __IPU__
#include "../ipudef.h"
#endif

namespace poplar {
using ::half;
}
