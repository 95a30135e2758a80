#pragma once

#include "HalfFloat.hpp"

namespace poplar {
using IeeeHalf = ::half;
}
