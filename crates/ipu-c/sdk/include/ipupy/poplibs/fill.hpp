// Filling a tensor with one value, with a count, or with one-hot rows.
#pragma once

#include "elementwise.hpp"

/// A label that encodes nothing, and adds nothing to a loss.
#define MASKED_LABEL_CODE 0xFFFFFFFFU

namespace ipupy {

inline void fill(poplar::Graph &graph, const poplar::Tensor &t, const popops::expr::Const &value,
                 poplar::ComputeSet cs) {
  poplar::program::Sequence steps;
  map(graph, value, {}, output(t), steps, poplar::SourceLocation(), {}, "fill");
  addToComputeSet(graph, cs, steps);
}

/// The elements of the flattened tensor that any of the lists names.
inline poplar::Tensor elementsIn(const poplar::Tensor &t,
                                 const std::vector<std::vector<poplar::Interval>> &lists) {
  const poplar::Tensor flat = t.flatten();
  return lists.empty() ? flat.slice(0, 0) : poplar::concat(flat.slices(lists));
}

} // namespace ipupy

namespace popops {

template <class T>
void fill(poplar::Graph &graph, const poplar::Tensor &t, poplar::program::Sequence &prog, T fillValue,
          const poplar::DebugContext &debugContext = {}) {
  ipupy::map(graph, expr::Const(fillValue), {}, ipupy::output(t), prog, debugContext, {}, "fill");
}

// In the forms for a compute set, each element is filled by the tile that holds it, whichever tile is named.

template <class T>
void fill(poplar::Graph &graph, const poplar::Tensor &t, unsigned, poplar::ComputeSet fillCS, T fillValue) {
  ipupy::fill(graph, t, fillValue, fillCS);
}

template <class T>
void fill(poplar::Graph &graph, poplar::Tensor t, const std::vector<poplar::Interval> &tileRegions, unsigned,
          poplar::ComputeSet fillCS, T fillValue) {
  ipupy::fill(graph, ipupy::elementsIn(t, {tileRegions}), fillValue, fillCS);
}

template <class T>
void fill(poplar::Graph &graph, const poplar::Tensor &t,
          const std::vector<std::vector<poplar::Interval>> &mapping, poplar::ComputeSet fillCS, T fillValue) {
  ipupy::fill(graph, ipupy::elementsIn(t, mapping), fillValue, fillCS);
}

inline void zero(poplar::Graph &graph, const poplar::Tensor &t, poplar::program::Sequence &prog,
                 const poplar::DebugContext &debugContext = {}) {
  ipupy::map(graph, expr::Const(0), {}, ipupy::output(t), prog, debugContext, {}, "zero");
}

inline void zero(poplar::Graph &graph, const poplar::Tensor &t, unsigned tile, poplar::ComputeSet zeroCS) {
  fill(graph, t, tile, zeroCS, 0);
}

inline void zero(poplar::Graph &graph, poplar::Tensor t, const std::vector<poplar::Interval> &tileRegions,
                 unsigned tile, poplar::ComputeSet zeroCS) {
  fill(graph, t, tileRegions, tile, zeroCS, 0);
}

inline void zero(poplar::Graph &graph, const poplar::Tensor &t,
                 const std::vector<std::vector<poplar::Interval>> &mapping, poplar::ComputeSet zeroCS) {
  fill(graph, t, mapping, zeroCS, 0);
}

/// Numbers the elements in row-major order.
inline void iota(poplar::Graph &graph, const poplar::Tensor &t, int startInteger,
                 poplar::program::Sequence &prog, const poplar::DebugContext &debugContext = {}) {
  ipupy_popops_iota(ipupy::call(graph, prog, debugContext), t.raw(), startInteger);
  ipupy::check();
}

inline void iota(poplar::Graph &graph, const poplar::Tensor &t, unsigned startInteger,
                 poplar::program::Sequence &prog, const poplar::DebugContext &debugContext = {}) {
  ipupy_popops_iota(ipupy::call(graph, prog, debugContext), t.raw(), startInteger);
  ipupy::check();
}

/// Sets each row of `encoded` to 1 at its index, and to 0 elsewhere.
inline void encodeOneHot(poplar::Graph &graph, const poplar::Tensor &indices, const poplar::Tensor &encoded,
                         poplar::program::Sequence &prog, const poplar::DebugContext &debugContext = {}) {
  ipupy::require(encoded.rank() == 2, "encodeOneHot needs an output of rank 2, with a row for each index");
  poplar::Tensor::adopt(ipupy_popops_one_hot(ipupy::call(graph, prog, debugContext), indices.raw(),
                                             encoded.dim(1), encoded.elementType().raw(), encoded.raw()));
}

/// Sets each row of `encoded` to `on` at its index, and to `off` elsewhere.
inline void encodeOneHot(poplar::Graph &graph, const poplar::Tensor &indices, const poplar::Tensor &encoded,
                         poplar::program::Sequence &prog, const poplar::Tensor &on, const poplar::Tensor &off,
                         const poplar::DebugContext &debugContext = {}) {
  ipupy::require(encoded.rank() == 2, "encodeOneHot needs an output of rank 2, with a row for each index");
  poplar::program::Sequence steps;
  const poplar::Tensor isOn = poplar::Tensor::adopt(ipupy_popops_one_hot(
      ipupy::call(graph, steps, debugContext), indices.raw(), encoded.dim(1), poplar::BOOL.raw(), nullptr));
  const poplar::Tensor result = select(graph, on.reshape({}), off.reshape({}), isOn, steps, debugContext);
  steps.add(poplar::program::Copy(result, encoded));
  prog.add(steps);
}

} // namespace popops
