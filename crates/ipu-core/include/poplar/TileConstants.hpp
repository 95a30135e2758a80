// The tile's constants, with those that Poplar adds. They are from PopLibs' former
// poplibs_support/TileConstants.hpp. Vertex.hpp leaves these out, since codelets often declare a NUM_WORKERS.
#pragma once

#include "../arch/gc_tile_defines.h"

#define NUM_WORKERS CTXT_WORKERS
#define CONV_UNIT_INPUT_LOAD_ELEMS_HALF 4
#if IPUPY_ARCH_VERSION == 1
#define CONV_UNIT_INPUT_LOAD_ELEMS_FLOAT 1
#else
#define CONV_UNIT_INPUT_LOAD_ELEMS_FLOAT 2
#endif
