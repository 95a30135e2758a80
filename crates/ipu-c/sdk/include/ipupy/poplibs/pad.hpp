// Views with padding around them. A negative amount of padding removes elements.
#pragma once

#include "call.hpp"

namespace popops {
namespace padding {

enum class Type { EDGE = IpupyPadKind_Edge, REFLECT = IpupyPadKind_Reflect };

/// Where the constants go: nowhere yet, on tile 0, or with their nearest elements.
enum class MappingMethod {
  NONE = IpupyPadKind_Unmapped,
  ZERO = IpupyPadKind_OnFirstTile,
  EDGE = IpupyPadKind_WithNearest
};

} // namespace padding
} // namespace popops

namespace ipupy {

typedef std::vector<std::ptrdiff_t> PadWidths;

inline poplar::Tensor pad(IpupyHandle graph, const poplar::Tensor &t, const PadWidths &lower,
                          const PadWidths &upper, IpupyPadKind kind, const Operand &value) {
  return poplar::Tensor::adopt(ipupy_popops_pad(graph, t.raw(), {lower.data(), lower.size()},
                                                {upper.data(), upper.size()}, kind, value.raw()));
}

/// Widths for a tensor that is padded along one dimension only.
inline PadWidths widthsAlong(const poplar::Tensor &t, unsigned dim, std::ptrdiff_t width) {
  require(dim < t.rank(), "the tensor does not have the dimension that is to be padded");
  PadWidths widths(t.rank());
  widths[dim] = width;
  return widths;
}

} // namespace ipupy

namespace popops {

/// `val` is a number, or a tensor of one element.
inline poplar::Tensor pad(poplar::Graph &graph, const poplar::Tensor &t, const ipupy::PadWidths &paddingLower,
                          const ipupy::PadWidths &paddingUpper, const ipupy::Operand &val = 0,
                          padding::MappingMethod mappingMethod = padding::MappingMethod::ZERO) {
  return ipupy::pad(graph.raw(), t, paddingLower, paddingUpper, IpupyPadKind(mappingMethod), val);
}

inline poplar::Tensor pad(poplar::Graph &graph, const poplar::Tensor &t, std::ptrdiff_t paddingLower,
                          std::ptrdiff_t paddingUpper, unsigned dim, const ipupy::Operand &val = 0,
                          padding::MappingMethod mappingMethod = padding::MappingMethod::ZERO) {
  return pad(graph, t, ipupy::widthsAlong(t, dim, paddingLower), ipupy::widthsAlong(t, dim, paddingUpper),
             val, mappingMethod);
}

inline poplar::Tensor pad(const poplar::Tensor &t, const ipupy::PadWidths &paddingLower,
                          const ipupy::PadWidths &paddingUpper, padding::Type type) {
  return ipupy::pad(nullptr, t, paddingLower, paddingUpper, IpupyPadKind(type), {});
}

inline poplar::Tensor pad(const poplar::Tensor &t, std::ptrdiff_t paddingLower, std::ptrdiff_t paddingUpper,
                          unsigned dim, padding::Type type) {
  return pad(t, ipupy::widthsAlong(t, dim, paddingLower), ipupy::widthsAlong(t, dim, paddingUpper), type);
}

} // namespace popops
