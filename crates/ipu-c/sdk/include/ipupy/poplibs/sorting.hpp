// Sorting, and the extreme elements of rows. Every sort is stable.
#pragma once

#include "call.hpp"

namespace ipupy {

typedef std::pair<poplar::Tensor, poplar::Tensor> TensorPair;

/// The first and the last of a call's results.
inline TensorPair results(IpupyOwned list) {
  const auto tensors = Object(list).list<poplar::Tensor>();
  return {tensors.front(), tensors.back()};
}

} // namespace ipupy

namespace popops {

enum class SortOrder { NONE, ASCENDING, DESCENDING };

inline std::ostream &operator<<(std::ostream &stream, const SortOrder &order) {
  return stream << (order == SortOrder::NONE        ? "none"
                    : order == SortOrder::ASCENDING ? "ascending"
                                                    : "descending");
}

inline poplar::Tensor sort(poplar::Graph &graph, const poplar::Tensor &t, unsigned dim,
                           poplar::program::Sequence &prog, const poplar::DebugContext &debugContext = {}) {
  return ipupy::results(
             ipupy_popops_sort(ipupy::call(graph, prog, debugContext), t.raw(), nullptr, dim, false))
      .first;
}
inline void sortInPlace(poplar::Graph &graph, const poplar::Tensor &t, unsigned dim,
                        poplar::program::Sequence &prog, const poplar::DebugContext &debugContext = {}) {
  ipupy::results(ipupy_popops_sort(ipupy::call(graph, prog, debugContext), t.raw(), nullptr, dim, true));
}
/// Returns the values, in the order of their keys.
inline poplar::Tensor sortKeyValue(poplar::Graph &graph, const poplar::Tensor &keys,
                                   const poplar::Tensor &values, unsigned dim,
                                   poplar::program::Sequence &prog,
                                   const poplar::DebugContext &debugContext = {}) {
  return ipupy::results(ipupy_popops_sort(ipupy::call(graph, prog, debugContext), keys.raw(),
                                          ipupy::output(values), dim, false))
      .second;
}
inline void sortKeyValueInPlace(poplar::Graph &graph, const poplar::Tensor &keys,
                                const poplar::Tensor &values, unsigned dim, poplar::program::Sequence &prog,
                                const poplar::DebugContext &debugContext = {}) {
  ipupy::results(ipupy_popops_sort(ipupy::call(graph, prog, debugContext), keys.raw(), ipupy::output(values),
                                   dim, true));
}

struct TopKParams {
  unsigned k;
  bool largest;
  SortOrder sortOrder;
  bool stableSort;
  TopKParams(unsigned count, bool takesLargest, SortOrder order, bool isStable = false) noexcept
      : k(count), largest(takesLargest), sortOrder(order), stableSort(isStable) {}
  IpupyTopKParams raw() const { return {k, largest, std::uint32_t(sortOrder)}; }
};

inline poplar::Tensor createTopKInput(poplar::Graph &graph, const poplar::Type &type,
                                      const std::vector<std::size_t> &shape, const TopKParams &,
                                      const poplar::DebugContext &debugContext = {}) {
  return graph.addVariable(type, shape, poplar::VariableMappingMethod::LINEAR, debugContext);
}
inline poplar::Tensor topK(poplar::Graph &graph, poplar::program::Sequence &prog, const poplar::Tensor &t,
                           const TopKParams &params, const poplar::DebugContext &debugContext = {}) {
  return ipupy::results(ipupy_popops_top_k(ipupy::call(graph, prog, debugContext), t.raw(), nullptr, false,
                                           params.raw()))
      .first;
}
inline ipupy::TensorPair topKKeyValue(poplar::Graph &graph, poplar::program::Sequence &prog,
                                      const poplar::Tensor &keys, const poplar::Tensor &values,
                                      const TopKParams &params,
                                      const poplar::DebugContext &debugContext = {}) {
  return ipupy::results(ipupy_popops_top_k(ipupy::call(graph, prog, debugContext), keys.raw(),
                                           ipupy::output(values), true, params.raw()));
}
inline ipupy::TensorPair topKWithPermutation(poplar::Graph &graph, poplar::program::Sequence &prog,
                                             const poplar::Tensor &t, const TopKParams &params,
                                             const poplar::DebugContext &debugContext = {}) {
  return ipupy::results(
      ipupy_popops_top_k(ipupy::call(graph, prog, debugContext), t.raw(), nullptr, true, params.raw()));
}

} // namespace popops

namespace popnn {

inline ipupy::TensorPair maxAndArgMax(poplar::Graph &graph, const poplar::Tensor &input,
                                      poplar::program::Sequence &prog,
                                      const poplar::DebugContext &debugContext = {}) {
  return ipupy::results(ipupy_popnn_extremes(ipupy::call(graph, prog, debugContext), input.raw(), true));
}
inline ipupy::TensorPair minAndArgMin(poplar::Graph &graph, const poplar::Tensor &input,
                                      poplar::program::Sequence &prog,
                                      const poplar::DebugContext &debugContext = {}) {
  return ipupy::results(ipupy_popnn_extremes(ipupy::call(graph, prog, debugContext), input.raw(), false));
}
inline poplar::Tensor argMax(poplar::Graph &graph, const poplar::Tensor &input,
                             poplar::program::Sequence &prog, const poplar::DebugContext &debugContext = {}) {
  return maxAndArgMax(graph, input, prog, debugContext).second;
}
inline poplar::Tensor argMin(poplar::Graph &graph, const poplar::Tensor &input,
                             poplar::program::Sequence &prog, const poplar::DebugContext &debugContext = {}) {
  return minAndArgMin(graph, input, prog, debugContext).second;
}

/// Both results have the shape `{rows, 1, k}`.
inline poplar::Tensor topK(poplar::Graph &graph, const poplar::Tensor &input, poplar::Tensor &indices,
                           unsigned k, bool sort, poplar::program::Sequence &prog,
                           const poplar::DebugContext &debugContext = {}) {
  const auto found = popops::topKWithPermutation(
      graph, prog, input, {k, true, sort ? popops::SortOrder::DESCENDING : popops::SortOrder::NONE},
      debugContext);
  indices = found.second.expand({1});
  return found.first.expand({1});
}

} // namespace popnn
