// Collectives between replicas, and between the IPUs of one.
#pragma once

#include "call.hpp"

namespace gcl {

enum class CollectiveOperator { ADD, MEAN, MUL, MIN, MAX, LOGICAL_AND, LOGICAL_OR, SQUARE_ADD, LOCAL };
enum class CommGroupType { ALL, CONSECUTIVE, ORTHOGONAL };

/// The groups of replicas within which a collective works.
struct CommGroup {
  CommGroupType type;
  unsigned replicaGroupSize, replicaGroupStride;
  CommGroup() : CommGroup(CommGroupType::ALL, 0) {}
  CommGroup(CommGroupType groupType, unsigned size, unsigned stride = 1)
      : type(groupType), replicaGroupSize(size), replicaGroupStride(stride) {}
};

/// The part of a tensor that one IPU holds: its place in the ring, and within its rank.
struct Chunk {
  poplar::Tensor tensor;
  unsigned index = 0, offset = 0;

  Chunk() {}
  Chunk(poplar::Tensor part, unsigned ringIndex, unsigned rankOffset)
      : tensor(std::move(part)), index(ringIndex), offset(rankOffset) {}
  poplar::Tensor getTensor() const { return tensor; }
  unsigned getIndex() const { return index; }
  unsigned getOffset() const { return offset; }
  void setTensor(poplar::Tensor part) { tensor = std::move(part); }
  void setIndex(unsigned ringIndex) { index = ringIndex; }
  void setOffset(unsigned rankOffset) { offset = rankOffset; }
};

struct Chunks {
  poplar::Tensor originalInput;
  std::vector<Chunk> chunks;

  Chunks() {}
  explicit Chunks(unsigned size) : chunks(size) {}
  poplar::Tensor getOriginalInput() const { return originalInput; }
  const std::vector<Chunk> &getChunks() const { return chunks; }
  void setOriginalInput(poplar::Tensor input) { originalInput = std::move(input); }
  void setChunks(std::vector<Chunk> parts) { chunks = std::move(parts); }
  void setChunk(std::size_t i, Chunk chunk) { chunks.at(i) = std::move(chunk); }
  /// The chunks' tensors joined, in the order of their offsets and indices.
  poplar::Tensor concat() const {
    std::map<std::pair<unsigned, unsigned>, poplar::Tensor> ordered;
    for (const Chunk &chunk : chunks) ordered[{chunk.offset, chunk.index}] = chunk.tensor;
    std::vector<poplar::Tensor> tensors;
    for (const auto &one : ordered) tensors.push_back(one.second);
    return poplar::concat(tensors);
  }
};

} // namespace gcl

namespace ipupy {

inline IpupyCollective collective(gcl::CollectiveOperator op, const gcl::CommGroup &group,
                                  const Texts &options) {
  return {std::uint32_t(op), std::uint32_t(group.type), group.replicaGroupSize, group.replicaGroupStride,
          options};
}

} // namespace ipupy

namespace gcl {

#define IPUPY_RUN(kind, op, out, root)                                                                       \
  poplar::Tensor::adopt(ipupy_gcl_collective(ipupy::call(graph, prog, debugContext),                         \
                                             IpupyCollectiveKind_##kind, data.raw(), out, root,              \
                                             ipupy::collective(op, group, options.raw())))

// Each of these has a form without a group, and forms for several tensors.
#define IPUPY_REDUCING(name, kind)                                                                           \
  inline poplar::Tensor name##CrossReplica(                                                                  \
      poplar::Graph &graph, const poplar::Tensor &data, CollectiveOperator op,                               \
      poplar::program::Sequence &prog, const CommGroup &group,                                               \
      const poplar::DebugContext &debugContext = {}, const poplar::OptionFlags &options = {}) {              \
    return IPUPY_RUN(kind, op, nullptr, 0);                                                                  \
  }                                                                                                          \
  inline poplar::Tensor name##CrossReplica(poplar::Graph &graph, const poplar::Tensor &data,                 \
                                           CollectiveOperator op, poplar::program::Sequence &prog,           \
                                           const poplar::DebugContext &debugContext = {},                    \
                                           const poplar::OptionFlags &options = {}) {                        \
    return name##CrossReplica(graph, data, op, prog, CommGroup(), debugContext, options);                    \
  }                                                                                                          \
  inline void name##ToDestinationCrossReplica(                                                               \
      poplar::Graph &graph, const poplar::Tensor &data, const poplar::Tensor &destination,                   \
      CollectiveOperator op, poplar::program::Sequence &prog, const CommGroup &group,                        \
      const poplar::DebugContext &debugContext = {}, const poplar::OptionFlags &options = {}) {              \
    IPUPY_RUN(kind, op, ipupy::output(destination), 0);                                                      \
  }                                                                                                          \
  inline void name##ToDestinationCrossReplica(                                                               \
      poplar::Graph &graph, const poplar::Tensor &data, const poplar::Tensor &destination,                   \
      CollectiveOperator op, poplar::program::Sequence &prog, const poplar::DebugContext &debugContext = {}, \
      const poplar::OptionFlags &options = {}) {                                                             \
    name##ToDestinationCrossReplica(graph, data, destination, op, prog, CommGroup(), debugContext, options); \
  }                                                                                                          \
  inline std::vector<poplar::Tensor> name##CrossReplica(                                                     \
      poplar::Graph &graph, std::vector<poplar::Tensor> tensors, CollectiveOperator op,                      \
      poplar::program::Sequence &prog, const CommGroup &group = {},                                          \
      const poplar::DebugContext &debugContext = {}, const poplar::OptionFlags &options = {}) {              \
    for (poplar::Tensor & data : tensors) data = IPUPY_RUN(kind, op, nullptr, 0);                            \
    return tensors;                                                                                          \
  }
IPUPY_REDUCING(allReduce, AllReduce)
IPUPY_REDUCING(reduceScatter, ReduceScatter)
#undef IPUPY_REDUCING

#define IPUPY_MOVING(name, kind)                                                                             \
  inline poplar::Tensor name##CrossReplica(poplar::Graph &graph, const poplar::Tensor &data,                 \
                                           poplar::program::Sequence &prog, const CommGroup &group,          \
                                           const poplar::DebugContext &debugContext = {},                    \
                                           const poplar::OptionFlags &options = {}) {                        \
    return IPUPY_RUN(kind, CollectiveOperator::LOCAL, nullptr, 0);                                           \
  }                                                                                                          \
  inline poplar::Tensor name##CrossReplica(                                                                  \
      poplar::Graph &graph, const poplar::Tensor &data, poplar::program::Sequence &prog,                     \
      const poplar::DebugContext &debugContext = {}, const poplar::OptionFlags &options = {}) {              \
    return name##CrossReplica(graph, data, prog, CommGroup(), debugContext, options);                        \
  }                                                                                                          \
  inline void name##ToDestinationCrossReplica(                                                               \
      poplar::Graph &graph, const poplar::Tensor &data, const poplar::Tensor &destination,                   \
      poplar::program::Sequence &prog, const CommGroup &group = {},                                          \
      const poplar::DebugContext &debugContext = {}, const poplar::OptionFlags &options = {}) {              \
    IPUPY_RUN(kind, CollectiveOperator::LOCAL, ipupy::output(destination), 0);                               \
  }                                                                                                          \
  inline std::vector<poplar::Tensor> name##CrossReplica(                                                     \
      poplar::Graph &graph, std::vector<poplar::Tensor> tensors, poplar::program::Sequence &prog,            \
      const CommGroup &group = {}, const poplar::DebugContext &debugContext = {},                            \
      const poplar::OptionFlags &options = {}) {                                                             \
    for (poplar::Tensor & data : tensors) data = IPUPY_RUN(kind, CollectiveOperator::LOCAL, nullptr, 0);     \
    return tensors;                                                                                          \
  }
IPUPY_MOVING(allGather, AllGather)
IPUPY_MOVING(allToAll, AllToAll)
#undef IPUPY_MOVING

inline void allReduceInPlaceCrossReplica(poplar::Graph &graph, const poplar::Tensor &data,
                                         CollectiveOperator op, poplar::program::Sequence &prog,
                                         const CommGroup &group,
                                         const poplar::DebugContext &debugContext = {},
                                         const poplar::OptionFlags &options = {}) {
  IPUPY_RUN(AllReduce, op, data.raw(), 0);
}
inline void allReduceInPlaceCrossReplica(poplar::Graph &graph, const poplar::Tensor &data,
                                         CollectiveOperator op, poplar::program::Sequence &prog,
                                         const poplar::DebugContext &debugContext = {},
                                         const poplar::OptionFlags &options = {}) {
  allReduceInPlaceCrossReplica(graph, data, op, prog, CommGroup(), debugContext, options);
}
inline void allReduceInPlaceCrossReplica(poplar::Graph &graph, const std::vector<poplar::Tensor> &tensors,
                                         CollectiveOperator op, poplar::program::Sequence &prog,
                                         const CommGroup &group = {},
                                         const poplar::DebugContext &debugContext = {},
                                         const poplar::OptionFlags &options = {}) {
  for (const poplar::Tensor &data : tensors) IPUPY_RUN(AllReduce, op, data.raw(), 0);
}
inline poplar::Tensor broadcastCrossReplica(poplar::Graph &graph, const poplar::Tensor &data,
                                            poplar::program::Sequence &prog, const CommGroup &group = {},
                                            unsigned rootReplica = 0,
                                            const poplar::DebugContext &debugContext = {},
                                            const poplar::OptionFlags &options = {}) {
  return IPUPY_RUN(Broadcast, CollectiveOperator::LOCAL, nullptr, rootReplica);
}

inline poplar::Tensor allReduceWithinReplica(poplar::Graph &graph, const poplar::Tensor &data,
                                             CollectiveOperator op, poplar::program::Sequence &prog,
                                             const poplar::DebugContext &debugContext = {},
                                             const poplar::OptionFlags &options = {}) {
  const CommGroup group;
  return IPUPY_RUN(AllReduceWithinReplica, op, nullptr, 0);
}
#undef IPUPY_RUN

inline Chunks reduceScatterWithinReplica(poplar::Graph &graph, const poplar::Tensor &data,
                                         CollectiveOperator op, poplar::program::Sequence &prog,
                                         const poplar::DebugContext &debugContext = {},
                                         const poplar::OptionFlags &options = {}) {
  const auto lists =
      ipupy::Object(ipupy_gcl_scatter_chunks(ipupy::call(graph, prog, debugContext), data.raw(),
                                             ipupy::collective(op, {}, options.raw())))
          .list();
  const auto tensors = lists[0].list<poplar::Tensor>();
  const auto places = lists[1].sizes<unsigned>();
  Chunks result;
  result.originalInput = data;
  for (std::size_t i = 0; i < tensors.size(); ++i)
    result.chunks.push_back(Chunk(tensors[i], places[2 * i], places[2 * i + 1]));
  return result;
}

inline poplar::Tensor allGatherWithinReplica(poplar::Graph &graph, const Chunks &toGather,
                                             poplar::program::Sequence &prog,
                                             const poplar::DebugContext &debugContext = {},
                                             const poplar::OptionFlags &options = {}) {
  std::vector<poplar::Tensor> tensors;
  std::vector<std::size_t> places;
  for (const Chunk &chunk : toGather.chunks) {
    tensors.push_back(chunk.tensor);
    places.insert(places.end(), {chunk.index, chunk.offset});
  }
  return poplar::Tensor::adopt(ipupy_gcl_gather_chunks(
      ipupy::call(graph, prog, debugContext), ipupy::handles(tensors), ipupy::sizes(places),
      toGather.originalInput.raw(), ipupy::collective(CollectiveOperator::LOCAL, {}, options.raw())));
}

} // namespace gcl

namespace popops {
using gcl::CollectiveOperator;
} // namespace popops
