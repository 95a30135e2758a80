// Broadcasting views to one shape, by NumPy's rules.
#pragma once

#include "call.hpp"

namespace ipupy {

/// Adds leading dimensions of length 1, until the tensor has at least this rank.
inline void raiseRank(poplar::Tensor &t, std::size_t rank) {
  if (t.rank() < rank) t = t.expand(std::vector<std::size_t>(rank - t.rank(), 0));
}

} // namespace ipupy

namespace poputil {

inline void expandToMatchRanks(poplar::Tensor &a, poplar::Tensor &b) {
  ipupy::raiseRank(a, b.rank());
  ipupy::raiseRank(b, a.rank());
}

inline bool canBroadcastToMatch(const poplar::Tensor &a, const poplar::Tensor &b) {
  for (unsigned back = 1; back <= std::min(a.rank(), b.rank()); ++back) {
    const std::size_t first = a.dim(a.rank() - back), second = b.dim(b.rank() - back);
    if (first != second && first != 1 && second != 1) return false;
  }
  return true;
}

inline void broadcastToMatch(poplar::Tensor &a, const std::vector<std::size_t> &shape) {
  a = poplar::Tensor::adopt(ipupy_poputil_broadcast_to(a.raw(), ipupy::sizes(shape)));
}

inline void broadcastToMatch(poplar::Tensor &a, poplar::Tensor &b) {
  poplar::Tensor first = a, second = b;
  expandToMatchRanks(first, second);
  std::vector<std::size_t> shape = first.shape();
  for (unsigned dim = 0; dim < shape.size(); ++dim)
    if (shape[dim] == 1) shape[dim] = second.dim(dim);
  broadcastToMatch(b, shape);
  broadcastToMatch(a, shape);
}

inline void broadcastToMatch(poplar::Tensor &a, poplar::Tensor &b, poplar::Tensor &c) {
  broadcastToMatch(a, b);
  broadcastToMatch(b, c);
  broadcastToMatch(a, b);
}

} // namespace poputil
