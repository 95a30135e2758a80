// Small helpers of poputil, for copies, shapes and indices.
#pragma once

#include "call.hpp"

namespace poputil {

using poplar::createConstantMetadataTensor;
using poplar::createVariableMetadataTensor;

/// Clones a tensor, and copies it to the clone.
inline poplar::Tensor
duplicate(poplar::Graph &graph, const poplar::Tensor &in, poplar::program::Sequence &prog,
          const poplar::DebugContext &debugContext = {},
          poplar::TensorCloneMethod method = poplar::TensorCloneMethod::PRESERVE_ORDER_UNLESS_ALIASES) {
  const poplar::Tensor copy = graph.clone(in, debugContext, method);
  prog.add(poplar::program::Copy(in, copy, false, debugContext));
  return copy;
}

/// `N` clones, along a new first dimension.
inline poplar::Tensor
cloneN(poplar::Graph &graph, const poplar::Tensor &t, unsigned N,
       const poplar::DebugContext &debugContext = {},
       poplar::TensorCloneMethod method = poplar::TensorCloneMethod::PRESERVE_ORDER_UNLESS_ALIASES) {
  ipupy::require(N > 0, "cloneN needs to make at least one clone");
  std::vector<poplar::Tensor> clones;
  for (unsigned i = 0; i < N; ++i) clones.push_back(graph.clone(t, debugContext, method).expand({0}));
  return poplar::concat(clones);
}

/// The indices of the element that has this place in row-major order.
template <class T> std::vector<T> unflattenIndex(const std::vector<T> &shape, std::size_t index) {
  std::vector<T> indices(shape);
  for (auto each = indices.rbegin(); each != indices.rend(); ++each) {
    const std::size_t length = *each;
    ipupy::require(length > 0, "unflattenIndex needs a shape that has elements");
    *each = T(index % length);
    index /= length;
  }
  ipupy::require(index == 0, "unflattenIndex needs an index within the shape");
  return indices;
}

/// The inverse of `unflattenIndex`.
template <class T> std::size_t flattenIndex(const std::vector<T> &shape, const std::vector<T> &indices) {
  ipupy::require(shape.size() == indices.size(), "flattenIndex needs one index for each dimension");
  std::size_t place = 0;
  for (std::size_t dim = 0; dim < shape.size(); ++dim) place = place * shape[dim] + indices[dim];
  return place;
}

/// The nearest half.
inline double castToDeviceHalfValue(const poplar::Target &, double input) {
  std::uint16_t bits = 0;
  float rounded = 0;
  ipupy_values_cast(ipupy::values(&input), poplar::HALF.raw(), &bits);
  ipupy_values_cast(ipupy::halves(&bits), poplar::FLOAT.raw(), &rounded);
  return ipupy::checked(rounded);
}

/// Splits dimensions from `startDim` on by their factors, which come last: {6, 8} by {2, 4} gives {3, 2, 2,
/// 4}.
inline poplar::Tensor factorDims(const poplar::Tensor &t, const std::vector<std::size_t> &factors,
                                 unsigned startDim = 0) {
  poplar::Tensor result = t;
  const unsigned end = startDim + unsigned(factors.size());
  for (unsigned dim = startDim; dim < end; ++dim) {
    const std::size_t factor = factors[dim - startDim];
    ipupy::require(factor > 0 && t.dim(dim) % factor == 0,
                   "factorDims needs factors that divide their dimensions");
    result = result.reshapePartial(dim, dim + 1, {t.dim(dim) / factor, factor})
                 .dimRoll(dim + 1, end + dim - startDim);
  }
  return result;
}

/// The inverse of `factorDims`.
inline poplar::Tensor unfactorDims(const poplar::Tensor &t, unsigned numDims, unsigned startDim = 0) {
  poplar::Tensor result = t;
  for (unsigned dim = startDim; dim < startDim + numDims; ++dim)
    result = result.dimRoll(startDim + numDims, dim + 1).flatten(dim, dim + 2);
  return result;
}

} // namespace poputil
