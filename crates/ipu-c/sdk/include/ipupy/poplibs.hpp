// PopLibs and GCL. Every header of those libraries includes this one, since programs lean on indirect
// includes.
#pragma once

#include "poplar.hpp"

#include "poplibs/broadcast.hpp"
#include "poplibs/codelets.hpp"
#include "poplibs/collectives.hpp"
#include "poplibs/debug_info.hpp"
#include "poplibs/matmul.hpp"
#include "poplibs/networks.hpp"
#include "poplibs/random.hpp"
#include "poplibs/slicing.hpp"
#include "poplibs/sorting.hpp"
#include "poplibs/elementwise.hpp"
#include "poplibs/fill.hpp"
#include "poplibs/graph_function.hpp"
#include "poplibs/loop.hpp"
#include "poplibs/pad.hpp"
#include "poplibs/reduce.hpp"
#include "poplibs/regions.hpp"
#include "poplibs/scaled_add.hpp"
#include "poplibs/tile_mapping.hpp"
#include "poplibs/util.hpp"
#include "poplibs/vertex_templates.hpp"
