// Ways to map tensors to tiles, and to copy them between IPUs.
#pragma once

#include "regions.hpp"

namespace ipupy {

inline IntervalLists linearMapping(const poplar::Target &target, const std::vector<std::size_t> &shape,
                                   poplar::Type type, const IpupyLinearOptions &options) {
  std::size_t count = 1;
  for (std::size_t length : shape) count *= length;
  const auto numbers = Object(ipupy_poputil_linear_mapping(target.raw(), type.raw(), count, options)).sizes();
  // As in PopLibs, a mapping that starts at tile 0 and ascends lists only the tiles that it uses.
  IntervalLists mapping(options.offset == 0 && options.ascending ? numbers.size() / 3 : target.getNumTiles());
  for (std::size_t i = 0; i < numbers.size(); i += 3)
    mapping[numbers[i]].push_back({numbers[i + 1], numbers[i + 2]});
  return mapping;
}

/// Whether two elements that differ only along `dimension` lie in different groups of so many tiles.
inline bool isSplit(const poplar::Graph &graph, const poplar::Tensor &t, unsigned dimension,
                    std::size_t tilesInAGroup) {
  const std::size_t length = t.dim(dimension);
  const IntervalLists mapping = graph.getTileMapping(t.dimRoll(dimension, t.rank() - 1));
  std::map<std::size_t, std::size_t> groupFrom;
  for (std::size_t tile = 0; tile < mapping.size(); ++tile)
    for (const poplar::Interval &interval : mapping[tile]) groupFrom[interval.begin()] = tile / tilesInAGroup;
  std::size_t previous = 0;
  for (const auto &start : groupFrom) {
    if (start.first % length != 0 && start.second != previous) return true;
    previous = start.second;
  }
  return false;
}

} // namespace ipupy

namespace poputil {

/// Spreads the flattened tensor evenly over the tiles, from tile `offset` on.
inline void mapTensorLinearlyWithOffset(poplar::Graph &graph, const poplar::Tensor &t,
                                        unsigned minElementsPerTile, unsigned grainSize, unsigned offset,
                                        bool ascendingOrder = true) {
  ipupy_poputil_map_linearly(graph.raw(), t.raw(),
                             {true, minElementsPerTile, grainSize, offset, ascendingOrder});
  ipupy::check();
}

/// Each tile gets whole vectors, and at least 128 bytes.
inline void mapTensorLinearlyWithOffset(poplar::Graph &graph, const poplar::Tensor &t, unsigned offset = 0,
                                        bool ascendingOrder = true) {
  ipupy_poputil_map_linearly(graph.raw(), t.raw(), {false, 0, 0, offset, ascendingOrder});
  ipupy::check();
}

inline void mapTensorLinearly(poplar::Graph &graph, const poplar::Tensor &t, unsigned minElementsPerTile,
                              unsigned grainSize) {
  mapTensorLinearlyWithOffset(graph, t, minElementsPerTile, grainSize, 0);
}

inline void mapTensorLinearly(poplar::Graph &graph, const poplar::Tensor &t) {
  mapTensorLinearlyWithOffset(graph, t);
}

inline ipupy::IntervalLists calcLinearTileMapping(const poplar::Target &target,
                                                  std::vector<std::size_t> shape, unsigned minElementsPerTile,
                                                  unsigned grainSize, unsigned offset = 0,
                                                  bool ascendingOrder = true) {
  // The element type only decides the two sizes that are given here.
  return ipupy::linearMapping(target, shape, poplar::FLOAT,
                              {true, minElementsPerTile, grainSize, offset, ascendingOrder});
}

inline ipupy::IntervalLists calcLinearTileMapping(const poplar::Graph &graph, std::vector<std::size_t> shape,
                                                  unsigned minElementsPerTile, unsigned grainSize,
                                                  unsigned offset = 0, bool ascendingOrder = true) {
  return calcLinearTileMapping(graph.getTarget(), shape, minElementsPerTile, grainSize, offset,
                               ascendingOrder);
}

inline ipupy::IntervalLists calcLinearTileMapping(const poplar::Target &target,
                                                  std::vector<std::size_t> shape, poplar::Type elementType,
                                                  unsigned offset = 0, bool ascendingOrder = true) {
  return ipupy::linearMapping(target, shape, elementType, {false, 0, 0, offset, ascendingOrder});
}

inline ipupy::IntervalLists calcLinearTileMapping(const poplar::Graph &graph, const poplar::Tensor &t,
                                                  unsigned offset = 0, bool ascendingOrder = true) {
  return calcLinearTileMapping(graph.getTarget(), t.shape(), t.elementType(), offset, ascendingOrder);
}

/// Also returns the tile after the last one that the mapping uses.
inline std::pair<ipupy::IntervalLists, unsigned>
calcLinearTileMappingAndNewOffset(const poplar::Graph &graph, const poplar::Tensor &t, unsigned offset = 0) {
  ipupy::IntervalLists mapping = calcLinearTileMapping(graph, t, offset);
  mapping.resize(graph.getTarget().getNumTiles());
  std::size_t next = offset;
  for (const ipupy::Intervals &intervals : mapping) next += intervals.size();
  return {mapping, unsigned(next % mapping.size())};
}

/// A tile that depends on the shape, so that tensors of different shapes tend to start on different tiles.
inline std::size_t chooseMappingOffset(std::size_t numTiles, const std::vector<std::size_t> &shape,
                                       std::size_t seed = 0) {
  ipupy::require(numTiles > 0, "chooseMappingOffset needs at least one tile");
  std::string text = std::to_string(seed);
  for (std::size_t length : shape) text += "," + std::to_string(length);
  return std::hash<std::string>()(text) % numTiles;
}

/// The tile of a linear mapping's piece number `tile`.
inline unsigned transformTileIndex(unsigned tile, unsigned numTiles, unsigned offset, bool ascending) {
  ipupy::require(numTiles > 0, "transformTileIndex needs at least one tile");
  const unsigned place = (tile % numTiles + offset % numTiles) % numTiles;
  return ascending ? place : numTiles - 1 - place;
}

/// The inverse of `transformTileIndex`.
inline unsigned invTransformTileIndex(unsigned tile, unsigned numTiles, unsigned offset, bool ascending) {
  const unsigned place = transformTileIndex(tile, numTiles, 0, ascending);
  return transformTileIndex(place, numTiles, numTiles - offset % numTiles, true);
}

/// How many more elements the fullest tile has than it would if they were spread evenly.
inline unsigned getTileImbalance(const ipupy::IntervalLists &mapping, unsigned minElementsPerTile = 0,
                                 unsigned grainSize = 1) {
  std::size_t most = 0, total = 0;
  for (const ipupy::Intervals &intervals : mapping) {
    most = std::max(most, ipupy::numElements(intervals));
    total += ipupy::numElements(intervals);
  }
  const std::size_t even = total == 0 ? 0 : (total - 1) / mapping.size() + 1;
  const std::size_t fair = std::max<std::size_t>(even, std::max(minElementsPerTile, grainSize));
  return unsigned(most - std::min(most, fair));
}

inline unsigned getTileImbalance(const poplar::Graph &graph, const poplar::Tensor &t,
                                 unsigned minElementsPerTile = 0, unsigned grainSize = 1) {
  return getTileImbalance(graph.getTileMapping(t), minElementsPerTile, grainSize);
}

inline bool dimIsSplitOverTiles(const poplar::Graph &graph, const poplar::Tensor &t, unsigned dimension) {
  return ipupy::isSplit(graph, t, dimension, 1);
}

inline bool dimIsSplitOverIPUs(const poplar::Graph &graph, const poplar::Tensor &t, unsigned dimension) {
  return ipupy::isSplit(graph, t, dimension, graph.getTarget().getTilesPerIPU());
}

/// A clone whose elements are on the same tiles of another IPU.
inline poplar::Tensor
cloneToIpu(poplar::Graph &graph, const poplar::Tensor &t, unsigned dstIPU,
           const poplar::DebugContext &debugContext = {},
           poplar::TensorCloneMethod method = poplar::TensorCloneMethod::PRESERVE_ORDER_UNLESS_ALIASES) {
  ipupy::require(dstIPU < graph.getTarget().getNumIPUs(),
                 "the graph does not have the IPU to clone the tensor to");
  const std::size_t tilesPerIPU = graph.getTarget().getTilesPerIPU();
  const ipupy::IntervalLists mapping = graph.getTileMapping(t);
  ipupy::IntervalLists moved(mapping.size());
  for (std::size_t tile = 0; tile < mapping.size(); ++tile)
    for (const poplar::Interval &interval : mapping[tile])
      moved[dstIPU * tilesPerIPU + tile % tilesPerIPU].push_back(interval);
  const poplar::Tensor clone = graph.clone(t, debugContext, method);
  graph.setTileMapping(clone, moved);
  return clone;
}

/// A clone whose elements are on the tiles of the same numbers in another virtual graph.
inline poplar::Tensor
cloneToGraph(poplar::Graph &srcGraph, poplar::Graph &dstGraph, const poplar::Tensor &t,
             const poplar::DebugContext &debugContext = {},
             poplar::TensorCloneMethod method = poplar::TensorCloneMethod::PRESERVE_ORDER_UNLESS_ALIASES) {
  ipupy::IntervalLists mapping = srcGraph.getTileMapping(t);
  while (!mapping.empty() && mapping.back().empty()) mapping.pop_back();
  ipupy::require(mapping.size() <= dstGraph.getTarget().getNumTiles(),
                 "the tensor uses more tiles than the graph to clone it to has");
  const poplar::Tensor clone = srcGraph.clone(t, debugContext, method);
  dstGraph.setTileMapping(clone, mapping);
  return clone;
}

/// Clones a tensor to another IPU, and gives the two sides of the Copy that would fill the clone.
inline poplar::Tensor
createIpuCopy(poplar::Graph &graph, const poplar::Tensor &t, unsigned dstIpu, poplar::Tensor &copySrc,
              poplar::Tensor &copyDst, const poplar::DebugContext &debugContext = {},
              poplar::TensorCloneMethod method = poplar::TensorCloneMethod::PRESERVE_ORDER_UNLESS_ALIASES) {
  const poplar::Tensor clone = cloneToIpu(graph, t, dstIpu, debugContext, method);
  copySrc = t.flatten();
  copyDst = clone.flatten();
  return clone;
}

inline poplar::Tensor
copyToIpu(poplar::Graph &graph, const poplar::Tensor &t, poplar::program::Sequence &prog, unsigned dstIPU,
          const poplar::DebugContext &debugContext = {},
          poplar::TensorCloneMethod method = poplar::TensorCloneMethod::PRESERVE_ORDER_UNLESS_ALIASES) {
  const poplar::Tensor clone = cloneToIpu(graph, t, dstIPU, debugContext, method);
  prog.add(poplar::program::Copy(t, clone, false, debugContext));
  return clone;
}

} // namespace poputil
