// Random numbers. With a null seed they come from the tiles' own generators. They are not the chip's numbers.
#pragma once

#include "call.hpp"

namespace ipupy {

inline IpupyRandomSeed seedOf(const poplar::Tensor *words, std::uint32_t modifier) {
  return {words ? output(*words) : nullptr, modifier};
}

} // namespace ipupy

namespace poprand {

#define IPUPY_DRAW(kind, first, second, third)                                                               \
  poplar::Tensor::adopt(ipupy_poprand_draw(ipupy::call(graph, prog, debugContext),                           \
                                           ipupy::seedOf(seed, modifier), reference.raw(), type.raw(),       \
                                           IpupyDistributionKind_##kind, first, second, third))

inline poplar::Tensor uniform(poplar::Graph &graph, const poplar::Tensor *seed, std::uint32_t modifier,
                              const poplar::Tensor &reference, const poplar::Type &type, double low,
                              double high, poplar::program::Sequence &prog,
                              const poplar::DebugContext &debugContext = {}) {
  return IPUPY_DRAW(Uniform, low, high, 0);
}
/// The distribution is the same whatever the base.
inline poplar::Tensor logUniform(poplar::Graph &graph, const poplar::Tensor *seed, std::uint32_t modifier,
                                 const poplar::Tensor &reference, const poplar::Type &type, double low,
                                 double high, poplar::program::Sequence &prog, double /*base*/ = M_E,
                                 const poplar::DebugContext &debugContext = {}) {
  return IPUPY_DRAW(LogUniform, low, high, 0);
}
inline poplar::Tensor bernoulli(poplar::Graph &graph, const poplar::Tensor *seed, std::uint32_t modifier,
                                const poplar::Tensor &reference, const poplar::Type &type, double probability,
                                poplar::program::Sequence &prog,
                                const poplar::DebugContext &debugContext = {}) {
  return IPUPY_DRAW(Bernoulli, probability, 0, 0);
}
inline poplar::Tensor normal(poplar::Graph &graph, const poplar::Tensor *seed, std::uint32_t modifier,
                             const poplar::Tensor &reference, const poplar::Type &type, double mean,
                             double stdDev, poplar::program::Sequence &prog,
                             const poplar::DebugContext &debugContext = {}) {
  return IPUPY_DRAW(Normal, mean, stdDev, 0);
}
inline poplar::Tensor truncatedNormal(poplar::Graph &graph, const poplar::Tensor *seed,
                                      std::uint32_t modifier, const poplar::Tensor &reference,
                                      const poplar::Type &type, double mean, double stdDev, double alpha,
                                      poplar::program::Sequence &prog,
                                      const poplar::DebugContext &debugContext = {}) {
  return IPUPY_DRAW(TruncatedNormal, mean, stdDev, alpha);
}
#undef IPUPY_DRAW

inline poplar::Tensor shapedDropout(poplar::Graph &graph, const poplar::Tensor *seed, std::uint32_t modifier,
                                    const poplar::Tensor &input, const poplar::Tensor &reference,
                                    double keepProbability, double scale, poplar::program::Sequence &prog,
                                    const poplar::DebugContext &debugContext = {}) {
  return poplar::Tensor::adopt(ipupy_poprand_dropout(ipupy::call(graph, prog, debugContext),
                                                     ipupy::seedOf(seed, modifier), input.raw(),
                                                     reference.raw(), keepProbability, scale));
}
inline poplar::Tensor dropout(poplar::Graph &graph, const poplar::Tensor *seed, std::uint32_t modifier,
                              const poplar::Tensor &input, const poplar::Tensor &reference,
                              double keepProbability, double scale, poplar::program::Sequence &prog,
                              const poplar::DebugContext &debugContext = {}) {
  ipupy::require(input.shape() == reference.shape(),
                 "the input and the reference of a dropout differ in shape");
  return shapedDropout(graph, seed, modifier, input, reference, keepProbability, scale, prog, debugContext);
}
inline poplar::Tensor dropout(poplar::Graph &graph, const poplar::Tensor *seed, std::uint32_t modifier,
                              const poplar::Tensor &input, const poplar::Tensor &reference,
                              double keepProbability, double scale, bool outputClonesRef,
                              poplar::program::Sequence &prog,
                              const poplar::DebugContext &debugContext = {}) {
  const poplar::Tensor result =
      dropout(graph, seed, modifier, input, reference, keepProbability, scale, prog, debugContext);
  if (!outputClonesRef) return result;
  const poplar::Tensor clone = graph.clone(input.elementType(), reference, debugContext);
  prog.add(poplar::program::Copy(result, clone, false, debugContext));
  return clone;
}

inline void setSeed(poplar::Graph &graph, const poplar::Tensor &seed, std::uint32_t modifier,
                    poplar::program::Sequence &prog, const poplar::DebugContext &debugContext = {}) {
  ipupy_poprand_set_seed(ipupy::call(graph, prog, debugContext), seed.raw(), modifier);
  ipupy::check();
}

} // namespace poprand
