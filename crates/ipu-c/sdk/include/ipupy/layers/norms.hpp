// Batch, group, instance and layer normalisation of `[batch, channels, *field]`.
//
// The sums are always in float, and the variance is always found by the stable method. So the arguments
// `partialsType` and `stableAlgo` have no names here.
#pragma once

#include "convolution.hpp"

namespace ipupy {

typedef std::pair<poplar::Tensor, poplar::Tensor> TensorPair;

inline TensorPair pairOf(IpupyOwned list) {
  const std::vector<poplar::Tensor> both = Object(list).list<poplar::Tensor>();
  return {both[0], both[1]};
}

inline void checkNormOptions(bool isBatch, const poplar::OptionFlags &options) {
  ipupy_norm_check_options({isBatch, options.raw()});
  check();
}

} // namespace ipupy

namespace poplin {

inline poplar::Tensor createNormGamma(poplar::Graph &graph, const poplar::Tensor &acts,
                                      const poplar::Type &type,
                                      const poplar::DebugContext &debugContext = "gamma") {
  return ipupy::forEachChannel(graph, acts, type, debugContext);
}
inline poplar::Tensor createNormGamma(poplar::Graph &graph, const poplar::Tensor &acts,
                                      const poplar::DebugContext &debugContext = "gamma") {
  return createNormGamma(graph, acts, acts.elementType(), debugContext);
}
inline poplar::Tensor createNormBeta(poplar::Graph &graph, const poplar::Tensor &acts,
                                     const poplar::Type &type,
                                     const poplar::DebugContext &debugContext = "beta") {
  return ipupy::forEachChannel(graph, acts, type, debugContext);
}
inline poplar::Tensor createNormBeta(poplar::Graph &graph, const poplar::Tensor &acts,
                                     const poplar::DebugContext &debugContext = "beta") {
  return createNormBeta(graph, acts, acts.elementType(), debugContext);
}
inline ipupy::TensorPair createNormParams(poplar::Graph &graph, const poplar::Tensor &acts,
                                          const poplar::DebugContext &debugContext = {}) {
  return {createNormGamma(graph, acts, {debugContext, "gamma"}),
          createNormBeta(graph, acts, {debugContext, "beta"})};
}

/// The mean and the inverse of the standard deviation of each channel.
inline ipupy::TensorPair normStatistics(poplar::Graph &graph, const poplar::Tensor &acts, float eps,
                                        poplar::program::Sequence &prog, bool unbiasedVarEstimate,
                                        bool /*stableAlgo*/ = false, const poplar::Type & = poplar::FLOAT,
                                        const poplar::DebugContext &debugContext = {}) {
  return ipupy::pairOf(ipupy_norm_statistics(ipupy::call(graph, prog, debugContext), acts.raw(), {true, {}},
                                             0, eps, unbiasedVarEstimate));
}
inline poplar::Tensor normWhiten(poplar::Graph &graph, const poplar::Tensor &acts, const poplar::Tensor &mean,
                                 const poplar::Tensor &invStdDev, poplar::program::Sequence &prog,
                                 const poplar::DebugContext &debugContext = {}) {
  return poplar::Tensor::adopt(ipupy_norm_whiten(ipupy::call(graph, prog, debugContext), acts.raw(),
                                                 mean.raw(), invStdDev.raw(), {true, {}}));
}
inline poplar::Tensor normalise(poplar::Graph &graph, const poplar::Tensor &whitened,
                                const poplar::Tensor &gamma, const poplar::Tensor &beta,
                                poplar::program::Sequence &prog,
                                const poplar::DebugContext &debugContext = {}) {
  return poplar::Tensor::adopt(ipupy_scale_channels(ipupy::call(graph, prog, debugContext), whitened.raw(),
                                                    ipupy::output(gamma), ipupy::output(beta), nullptr));
}
/// The gradients at gamma and at beta.
inline ipupy::TensorPair normParamGradients(poplar::Graph &graph, const poplar::Tensor &whitened,
                                            const poplar::Tensor &gradsIn, poplar::program::Sequence &prog,
                                            const poplar::Type & = poplar::FLOAT,
                                            const poplar::DebugContext &debugContext = {}) {
  return ipupy::pairOf(
      ipupy_norm_parameter_gradients(ipupy::call(graph, prog, debugContext), whitened.raw(), gradsIn.raw()));
}
/// The gradient at the whitened activations.
inline poplar::Tensor normGradients(poplar::Graph &graph, const poplar::Tensor &gradsIn,
                                    const poplar::Tensor &gamma, poplar::program::Sequence &prog,
                                    const poplar::DebugContext &debugContext = {}) {
  return poplar::Tensor::adopt(ipupy_scale_channels(ipupy::call(graph, prog, debugContext), gradsIn.raw(),
                                                    ipupy::output(gamma), nullptr, nullptr));
}
/// The gradient at the activations, from that at the whitened ones.
inline poplar::Tensor normStatisticsGradients(poplar::Graph &graph, const poplar::Tensor &whitened,
                                              const poplar::Tensor &gradsIn, const poplar::Tensor &invStdDev,
                                              poplar::program::Sequence &prog,
                                              const poplar::Type & = poplar::FLOAT,
                                              const poplar::DebugContext &debugContext = {}) {
  return poplar::Tensor::adopt(ipupy_norm_input_gradient(
      ipupy::call(graph, prog, debugContext), whitened.raw(), gradsIn.raw(), invStdDev.raw(), {true, {}}));
}

} // namespace poplin

namespace popnn {

using poplin::createNormBeta;
using poplin::createNormGamma;
using poplin::createNormParams;

// The calls that every kind has. They tell the number of groups from the length of the statistics.
#define IPUPY_NORM(kind, isBatch)                                                                            \
  inline poplar::Tensor kind##NormWhiten(                                                                    \
      poplar::Graph &graph, const poplar::Tensor &acts, const poplar::Tensor &mean,                          \
      const poplar::Tensor &invStdDev, poplar::program::Sequence &prog,                                      \
      const poplar::DebugContext &debugContext = {}, const poplar::OptionFlags &options = {}) {              \
    return poplar::Tensor::adopt(ipupy_norm_whiten(ipupy::call(graph, prog, debugContext), acts.raw(),       \
                                                   mean.raw(), invStdDev.raw(), {isBatch, options.raw()}));  \
  }                                                                                                          \
  inline ipupy::TensorPair kind##Normalise(                                                                  \
      poplar::Graph &graph, const poplar::Tensor &acts, const poplar::Tensor &gamma,                         \
      const poplar::Tensor &beta, const poplar::Tensor &mean, const poplar::Tensor &invStdDev,               \
      poplar::program::Sequence &prog, const poplar::DebugContext &debugContext = {},                        \
      const poplar::OptionFlags &options = {}) {                                                             \
    const poplar::Tensor whitened =                                                                          \
        kind##NormWhiten(graph, acts, mean, invStdDev, prog, debugContext, options);                         \
    return {poplin::normalise(graph, whitened, gamma, beta, prog, debugContext), whitened};                  \
  }                                                                                                          \
  inline ipupy::TensorPair kind##NormParamGradients(                                                         \
      poplar::Graph &graph, const poplar::Tensor &whitened, const poplar::Tensor &gradsIn,                   \
      poplar::program::Sequence &prog, const poplar::Type & = poplar::FLOAT,                                 \
      const poplar::DebugContext &debugContext = {}, const poplar::OptionFlags &options = {}) {              \
    ipupy::checkNormOptions(isBatch, options);                                                               \
    return poplin::normParamGradients(graph, whitened, gradsIn, prog, poplar::FLOAT, debugContext);          \
  }                                                                                                          \
  inline ipupy::TensorPair kind##NormParamGradients(                                                         \
      poplar::Graph &graph, const poplar::Tensor &acts, const poplar::Tensor &gradsIn,                       \
      const poplar::Tensor &mean, const poplar::Tensor &invStdDev, poplar::program::Sequence &prog,          \
      const poplar::Type & = poplar::FLOAT, const poplar::DebugContext &debugContext = {},                   \
      const poplar::OptionFlags &options = {}) {                                                             \
    const poplar::Tensor whitened =                                                                          \
        kind##NormWhiten(graph, acts, mean, invStdDev, prog, debugContext, options);                         \
    return poplin::normParamGradients(graph, whitened, gradsIn, prog, poplar::FLOAT, debugContext);          \
  }                                                                                                          \
  inline poplar::Tensor kind##NormGradients(                                                                 \
      poplar::Graph &graph, const poplar::Tensor &whitened, const poplar::Tensor &gradsIn,                   \
      const poplar::Tensor &invStdDev, const poplar::Tensor &gamma, poplar::program::Sequence &prog,         \
      const poplar::Type & = poplar::FLOAT, const poplar::DebugContext &debugContext = {},                   \
      const poplar::OptionFlags &options = {}) {                                                             \
    const poplar::Tensor scaled = poplin::normGradients(graph, gradsIn, gamma, prog, debugContext);          \
    return poplar::Tensor::adopt(ipupy_norm_input_gradient(ipupy::call(graph, prog, debugContext),           \
                                                           whitened.raw(), scaled.raw(), invStdDev.raw(),    \
                                                           {isBatch, options.raw()}));                       \
  }                                                                                                          \
  inline poplar::Tensor kind##NormGradients(                                                                 \
      poplar::Graph &graph, const poplar::Tensor &acts, const poplar::Tensor &gradsIn,                       \
      const poplar::Tensor &mean, const poplar::Tensor &invStdDev, const poplar::Tensor &gamma,              \
      poplar::program::Sequence &prog, const poplar::Type & = poplar::FLOAT,                                 \
      const poplar::DebugContext &debugContext = {}, const poplar::OptionFlags &options = {}) {              \
    const poplar::Tensor whitened =                                                                          \
        kind##NormWhiten(graph, acts, mean, invStdDev, prog, debugContext, options);                         \
    return kind##NormGradients(graph, whitened, gradsIn, invStdDev, gamma, prog, poplar::FLOAT,              \
                               debugContext, options);                                                       \
  }                                                                                                          \
  inline void kind##NormParamUpdate(                                                                         \
      poplar::Graph &graph, const poplar::Tensor &gammaDelta, const poplar::Tensor &betaDelta,               \
      const ipupy::Operand &scale, const poplar::Tensor &gamma, const poplar::Tensor &beta,                  \
      poplar::program::Sequence &prog, const poplar::DebugContext &debugContext = {},                        \
      const poplar::OptionFlags &options = {}) {                                                             \
    ipupy::checkNormOptions(isBatch, options);                                                               \
    ipupy::scaledAdd(graph, gamma, {}, gammaDelta, scale, IpupyScaledForm_Add, prog, debugContext, {});      \
    ipupy::scaledAdd(graph, beta, {}, betaDelta, scale, IpupyScaledForm_Add, prog, debugContext, {});        \
  }

namespace bn {
inline ipupy::TensorPair batchNormStatistics(poplar::Graph &graph, const poplar::Tensor &acts, float eps,
                                             poplar::program::Sequence &prog, bool unbiasedVarEstimate,
                                             bool /*stableAlgo*/ = false,
                                             const poplar::Type & = poplar::FLOAT,
                                             const poplar::DebugContext &debugContext = {},
                                             const poplar::OptionFlags &options = {}) {
  return ipupy::pairOf(ipupy_norm_statistics(ipupy::call(graph, prog, debugContext), acts.raw(),
                                             {true, options.raw()}, 0, eps, unbiasedVarEstimate));
}
/// For inference, where the statistics have been folded into a factor and an addend for each channel.
inline poplar::Tensor batchNormalise(poplar::Graph &graph, const poplar::Tensor &acts,
                                     const poplar::Tensor &multiplicand, const poplar::Tensor &addend,
                                     poplar::program::Sequence &prog,
                                     const poplar::DebugContext &debugContext = {},
                                     const poplar::OptionFlags &options = {}) {
  ipupy::checkNormOptions(true, options);
  return poplin::normalise(graph, acts, multiplicand, addend, prog, debugContext);
}
IPUPY_NORM(batch, true)
} // namespace bn

namespace gn {
inline ipupy::TensorPair groupNormStatistics(poplar::Graph &graph, const poplar::Tensor &acts, float eps,
                                             poplar::program::Sequence &prog, unsigned numGroups,
                                             bool unbiasedVarEstimate, bool /*stableAlgo*/ = false,
                                             const poplar::Type & = poplar::FLOAT,
                                             const poplar::DebugContext &debugContext = {},
                                             const poplar::OptionFlags &options = {}) {
  return ipupy::pairOf(ipupy_norm_statistics(ipupy::call(graph, prog, debugContext), acts.raw(),
                                             {false, options.raw()}, numGroups, eps, unbiasedVarEstimate));
}
IPUPY_NORM(group, false)
} // namespace gn

namespace in {
inline ipupy::TensorPair instanceNormStatistics(poplar::Graph &graph, const poplar::Tensor &acts, float eps,
                                                poplar::program::Sequence &prog, bool unbiasedVarEstimate,
                                                bool /*stableAlgo*/ = false,
                                                const poplar::Type & = poplar::FLOAT,
                                                const poplar::DebugContext &debugContext = {},
                                                const poplar::OptionFlags &options = {}) {
  return ipupy::pairOf(ipupy_norm_statistics(ipupy::call(graph, prog, debugContext), acts.raw(),
                                             {false, options.raw()}, acts.dim(1), eps, unbiasedVarEstimate));
}
IPUPY_NORM(instance, false)
} // namespace in

namespace ln {
inline ipupy::TensorPair layerNormStatistics(poplar::Graph &graph, const poplar::Tensor &acts, float eps,
                                             poplar::program::Sequence &prog, bool unbiasedVarEstimate,
                                             bool /*stableAlgo*/ = false,
                                             const poplar::Type & = poplar::FLOAT,
                                             const poplar::DebugContext &debugContext = {},
                                             const poplar::OptionFlags &options = {}) {
  return ipupy::pairOf(ipupy_norm_statistics(ipupy::call(graph, prog, debugContext), acts.raw(),
                                             {false, options.raw()}, 1, eps, unbiasedVarEstimate));
}
IPUPY_NORM(layer, false)
} // namespace ln

#undef IPUPY_NORM

} // namespace popnn
