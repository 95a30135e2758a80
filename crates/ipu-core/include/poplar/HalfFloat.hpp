#pragma once

#include "../ipupy/prelude.hpp"

namespace poplar {
using ::half;
}
