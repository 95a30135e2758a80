// Each library's `addCodelets`. Their vertices are built in, so every graph has them from the start.
#pragma once

#include "../poplar.hpp"

namespace popops {
inline void addCodelets(poplar::Graph &) {}
} // namespace popops

namespace poplin {
inline void addCodelets(poplar::Graph &) {}
} // namespace poplin

namespace popnn {
inline void addCodelets(poplar::Graph &) {}
} // namespace popnn

namespace poprand {
inline void addCodelets(poplar::Graph &) {}
} // namespace poprand
