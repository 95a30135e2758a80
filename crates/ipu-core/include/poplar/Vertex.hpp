#pragma once

#include "../ipupy/fields.hpp"
#include "HalfFloat.hpp"
#include "StackSizeDefs.hpp"
#include "../arch/gc_tile_defines.h"
#include "AvailableVTypes.h"

#include <cassert>

namespace poplar {

// Empty and unrelated: the loader tells the kind of a vertex by the name of its base.
class Vertex {};
class SupervisorVertex {};
class MultiVertex {
public:
  static constexpr unsigned numWorkers() { return IPUPY_WORKERS; }
};

template <bool Supervisor>
using SupervisorVertexIf = std::conditional_t<Supervisor, SupervisorVertex, Vertex>;

} // namespace poplar
