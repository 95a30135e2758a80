// Slices whose places are known only at run time.
#pragma once

#include "call.hpp"

namespace ipupy {

enum Update { Replace, Add, Multiply, Maximum };

inline void multiUpdate(IpupyLibraryCall call, const poplar::Tensor &t, const poplar::Tensor &s,
                        IpupyHandle scale, IpupySliceWindows windows, Update how) {
  ipupy_popops_multi_update(call, t.raw(), s.raw(), scale, windows, how);
  check();
}

/// The shape of one slice.
inline std::vector<std::size_t> sliceShape(std::vector<std::size_t> shape,
                                           const std::vector<std::size_t> &dims,
                                           const std::vector<std::size_t> &sizes) {
  require(dims.size() == sizes.size(), "a slice needs one size for each of its dimensions");
  for (std::size_t i = 0; i < dims.size(); ++i) {
    require(dims[i] < shape.size(), "a slice names a dimension that the tensor does not have");
    shape[dims[i]] = sizes[i];
  }
  return shape;
}

inline std::vector<std::size_t> prefixed(std::size_t first, std::vector<std::size_t> shape) {
  shape.insert(shape.begin(), first);
  return shape;
}

inline poplar::Tensor constantOffsets(poplar::Graph &graph, poplar::ArrayRef<unsigned> offsets,
                                      const poplar::DebugContext &debugContext) {
  const poplar::Tensor constant =
      graph.addConstant(poplar::UNSIGNED_INT, {offsets.size(), 1}, offsets, debugContext);
  graph.setTileMapping(constant, 0);
  return constant;
}

} // namespace ipupy

namespace popops {

/// It holds only the number of indices. The table is planned from that when it is made.
class SlicePlan {
public:
  SlicePlan() : lookups(0) {}
  explicit SlicePlan(std::size_t mostLookups) : lookups(mostLookups) {}
  std::size_t raw() const { return lookups; }

  friend bool operator==(const SlicePlan &a, const SlicePlan &b) { return a.lookups == b.lookups; }
  friend bool operator!=(const SlicePlan &a, const SlicePlan &b) { return a.lookups != b.lookups; }
  friend bool operator<(const SlicePlan &a, const SlicePlan &b) { return a.lookups < b.lookups; }
  friend std::ostream &operator<<(std::ostream &stream, const SlicePlan &plan) {
    return stream << "SlicePlan for " << plan.lookups << " indices\n";
  }

private:
  std::size_t lookups;
};

namespace embedding {
inline SlicePlan plan(const poplar::Graph &, const poplar::Type &, std::size_t /*numEntries*/,
                      std::size_t /*outputSize*/, const std::vector<std::size_t> &numLookups,
                      const poplar::OptionFlags &) {
  std::size_t most = 0;
  for (std::size_t lookups : numLookups) most = std::max(most, lookups);
  return SlicePlan(most);
}
inline SlicePlan plan(const poplar::Graph &graph, const poplar::Type &type, std::size_t /*groupSize*/,
                      std::size_t numEntries, std::size_t outputSize,
                      const std::vector<std::size_t> &numLookups, const poplar::OptionFlags &options) {
  return plan(graph, type, numEntries, outputSize, numLookups, options);
}
} // namespace embedding

inline poplar::Tensor
createSliceableTensor(poplar::Graph &graph, const poplar::Type &type, const std::vector<std::size_t> &shape,
                      const std::vector<std::size_t> &dims, const std::vector<std::size_t> & /*sizes*/,
                      std::size_t /*minGrainSize*/ = 0, const poplar::DebugContext &debugContext = {}) {
  return poplar::Tensor::adopt(ipupy_popops_sliceable(graph.raw(), type.raw(), ipupy::sizes(shape),
                                                      ipupy::sizes(dims), 0, debugContext.raw()));
}
inline poplar::Tensor createSliceableTensor(poplar::Graph &graph, const poplar::Type &type,
                                            const std::vector<std::size_t> &shape,
                                            const std::vector<std::size_t> &dims,
                                            const std::vector<std::size_t> & /*sizes*/, const SlicePlan &plan,
                                            const poplar::OptionFlags &,
                                            const poplar::DebugContext &debugContext = {}) {
  return poplar::Tensor::adopt(ipupy_popops_sliceable(graph.raw(), type.raw(), ipupy::sizes(shape),
                                                      ipupy::sizes(dims), plan.raw(), debugContext.raw()));
}
inline poplar::Tensor createGroupedSliceableTensor(poplar::Graph &graph, const poplar::Type &type,
                                                   std::size_t groups, const std::vector<std::size_t> &shape,
                                                   std::vector<std::size_t> dims,
                                                   const std::vector<std::size_t> &sizes, const SlicePlan &,
                                                   const poplar::OptionFlags &,
                                                   const poplar::DebugContext &debugContext = {}) {
  for (std::size_t &dim : dims) ++dim;
  return createSliceableTensor(graph, type, ipupy::prefixed(groups, shape), ipupy::prefixed(0, dims), sizes,
                               0, debugContext);
}
inline poplar::Tensor createSliceableTensorFromSlice(poplar::Graph &graph, const poplar::Tensor &slice,
                                                     const std::vector<std::size_t> &dims,
                                                     std::vector<std::size_t> numSlices,
                                                     const poplar::DebugContext &debugContext = {}) {
  for (std::size_t i = 0; i < std::min(dims.size(), numSlices.size()); ++i)
    numSlices[i] *= slice.dim(unsigned(dims[i]));
  return createSliceableTensor(graph, slice.elementType(), ipupy::sliceShape(slice.shape(), dims, numSlices),
                               dims, {}, 0, debugContext);
}
inline poplar::Tensor createSliceTensor(poplar::Graph &graph, const poplar::Type &type,
                                        const std::vector<std::size_t> &shape,
                                        const std::vector<std::size_t> &dims,
                                        const std::vector<std::size_t> &sizes, std::size_t numIndices,
                                        const SlicePlan &, const poplar::OptionFlags &,
                                        const poplar::DebugContext &debugContext = {}) {
  return graph.addVariable(type, ipupy::prefixed(numIndices, ipupy::sliceShape(shape, dims, sizes)),
                           poplar::VariableMappingMethod::LINEAR, debugContext);
}
inline poplar::Tensor createSliceTensor(poplar::Graph &graph, const poplar::Tensor &t,
                                        const std::vector<std::size_t> &dims,
                                        const std::vector<std::size_t> &sizes, std::size_t numIndices,
                                        const poplar::DebugContext &debugContext = {}) {
  return createSliceTensor(graph, t.elementType(), t.shape(), dims, sizes, numIndices, {}, {}, debugContext);
}
inline poplar::Tensor createGroupedSliceTensor(poplar::Graph &graph, const poplar::Type &type,
                                               std::size_t groups, const std::vector<std::size_t> &shape,
                                               const std::vector<std::size_t> &dims,
                                               const std::vector<std::size_t> &sizes, std::size_t numIndices,
                                               const SlicePlan &, const poplar::OptionFlags &,
                                               const poplar::DebugContext &debugContext = {}) {
  return createSliceTensor(graph, type, shape, dims, sizes, groups * numIndices, {}, {}, debugContext)
      .reshapePartial(0, 1, {groups, numIndices});
}
inline poplar::Tensor createIndicesTensor(poplar::Graph &graph, const std::vector<std::size_t> &dims,
                                          std::size_t numIndices, const SlicePlan &,
                                          const poplar::OptionFlags &,
                                          const poplar::DebugContext &debugContext = {}) {
  return graph.addVariable(poplar::UNSIGNED_INT, {numIndices, dims.size()},
                           poplar::VariableMappingMethod::LINEAR, debugContext);
}
inline poplar::Tensor createGroupedIndicesTensor(poplar::Graph &graph, std::size_t groups,
                                                 const std::vector<std::size_t> &dims, std::size_t numIndices,
                                                 const SlicePlan &, const poplar::OptionFlags &,
                                                 const poplar::DebugContext &debugContext = {}) {
  return createIndicesTensor(graph, dims, groups * numIndices, {}, {}, debugContext)
      .reshapePartial(0, 1, {groups, numIndices});
}
inline poplar::Tensor createDynamicSliceOutput(poplar::Graph &graph, const poplar::Tensor &t,
                                               const poplar::Tensor &, const std::vector<std::size_t> &dims,
                                               const std::vector<std::size_t> &sizes,
                                               const poplar::DebugContext &debugContext = {},
                                               const poplar::OptionFlags & = {}) {
  return createSliceTensor(graph, t, dims, sizes, 1, debugContext)[0];
}

#define IPUPY_WINDOWS(isGrouped)                                                                             \
  {offsets.raw(), ipupy::sizes(dims), ipupy::sizes(sizes), isGrouped, options.raw()}

inline poplar::Tensor dynamicSlice(poplar::Graph &graph, const poplar::Tensor &t,
                                   const poplar::Tensor &offsets, const std::vector<std::size_t> &dims,
                                   const std::vector<std::size_t> &sizes, poplar::program::Sequence &prog,
                                   const poplar::DebugContext &debugContext = {},
                                   const poplar::OptionFlags &options = {}) {
  return poplar::Tensor::adopt(ipupy_popops_dynamic_slice(ipupy::call(graph, prog, debugContext), t.raw(),
                                                          IPUPY_WINDOWS(false), nullptr));
}
inline void dynamicSliceWithOutput(poplar::Graph &graph, const poplar::Tensor &output,
                                   const poplar::Tensor &t, const poplar::Tensor &offsets,
                                   const std::vector<std::size_t> &dims,
                                   const std::vector<std::size_t> &sizes, poplar::program::Sequence &prog,
                                   const poplar::DebugContext &debugContext = {},
                                   const poplar::OptionFlags &options = {}) {
  poplar::Tensor::adopt(ipupy_popops_dynamic_slice(ipupy::call(graph, prog, debugContext), t.raw(),
                                                   IPUPY_WINDOWS(false), ipupy::output(output)));
}
inline void dynamicUpdate(poplar::Graph &graph, const poplar::Tensor &t, const poplar::Tensor &s,
                          const poplar::Tensor &offsets, const std::vector<std::size_t> &dims,
                          const std::vector<std::size_t> &sizes, poplar::program::Sequence &prog,
                          const poplar::DebugContext &debugContext = {},
                          const poplar::OptionFlags &options = {}) {
  ipupy_popops_dynamic_update(ipupy::call(graph, prog, debugContext), t.raw(), s.raw(), IPUPY_WINDOWS(false));
  ipupy::check();
}

#define IPUPY_UPDATE(name, isGrouped, how)                                                                   \
  inline void name(poplar::Graph &graph, const poplar::Tensor &t, const poplar::Tensor &s,                   \
                   const poplar::Tensor &offsets, const std::vector<std::size_t> &dims,                      \
                   const std::vector<std::size_t> &sizes, poplar::program::Sequence &prog,                   \
                   const SlicePlan &, const poplar::OptionFlags &options,                                    \
                   const poplar::DebugContext &debugContext = {}) {                                          \
    ipupy::multiUpdate(ipupy::call(graph, prog, debugContext), t, s, nullptr, IPUPY_WINDOWS(isGrouped),      \
                       how);                                                                                 \
  }
#define IPUPY_MULTI(prefix, isGrouped)                                                                       \
  inline poplar::Tensor prefix##Slice(                                                                       \
      poplar::Graph &graph, const poplar::Tensor &t, const poplar::Tensor &offsets,                          \
      const std::vector<std::size_t> &dims, const std::vector<std::size_t> &sizes,                           \
      poplar::program::Sequence &prog, const SlicePlan &, const poplar::OptionFlags &options,                \
      const poplar::DebugContext &debugContext = {}) {                                                       \
    return poplar::Tensor::adopt(ipupy_popops_multi_slice(ipupy::call(graph, prog, debugContext), t.raw(),   \
                                                          IPUPY_WINDOWS(isGrouped)));                        \
  }                                                                                                          \
  inline void prefix##UpdateAdd(                                                                             \
      poplar::Graph &graph, const poplar::Tensor &t, const poplar::Tensor &s, const poplar::Tensor &offsets, \
      const poplar::Tensor &scale, const std::vector<std::size_t> &dims,                                     \
      const std::vector<std::size_t> &sizes, poplar::program::Sequence &prog, const SlicePlan &,             \
      const poplar::OptionFlags &options, const poplar::DebugContext &debugContext = {}) {                   \
    ipupy::multiUpdate(ipupy::call(graph, prog, debugContext), t, s, ipupy::output(scale),                   \
                       IPUPY_WINDOWS(isGrouped), ipupy::Add);                                                \
  }                                                                                                          \
  IPUPY_UPDATE(prefix##Update, isGrouped, ipupy::Replace)                                                    \
  IPUPY_UPDATE(prefix##UpdateMul, isGrouped, ipupy::Multiply)                                                \
  IPUPY_UPDATE(prefix##UpdateMax, isGrouped, ipupy::Maximum)
IPUPY_MULTI(multi, false)
IPUPY_MULTI(groupedMulti, true)
#undef IPUPY_MULTI
#undef IPUPY_UPDATE
#undef IPUPY_WINDOWS

inline poplar::Tensor multiSlice(poplar::Graph &graph, const poplar::Tensor &t,
                                 poplar::ArrayRef<unsigned> offsets, std::size_t dim,
                                 poplar::program::Sequence &prog,
                                 const poplar::DebugContext &debugContext = {},
                                 const poplar::OptionFlags &options = {}) {
  return multiSlice(graph, t, ipupy::constantOffsets(graph, offsets, debugContext), {dim}, {1}, prog, {},
                    options, debugContext);
}
inline void multiUpdateAdd(poplar::Graph &graph, const poplar::Tensor &t, const poplar::Tensor &s,
                           poplar::ArrayRef<unsigned> offsets, const poplar::Tensor &scale, std::size_t dim,
                           poplar::program::Sequence &prog, const poplar::DebugContext &debugContext = {},
                           const poplar::OptionFlags &options = {}) {
  multiUpdateAdd(graph, t, s, ipupy::constantOffsets(graph, offsets, debugContext), scale, {dim}, {1}, prog,
                 {}, options, debugContext);
}

} // namespace popops
