#pragma once

#include "../ipupy/prelude.hpp"

namespace poplar {
using ::rptsize_t;
}
