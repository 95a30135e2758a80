// Activations and losses.
#pragma once

#include "call.hpp"

namespace popnn {

enum class NonLinearityType {
  SIGMOID,
  HARD_SIGMOID,
  RELU,
  TANH,
  GELU,
  GELU_ERF,
  SWISH,
  SOFTMAX,
  SOFTMAX_STABLE,
  SOFTMAX_SCALED
};

inline poplar::Tensor nonLinearity(poplar::Graph &graph, NonLinearityType type, const poplar::Tensor &t,
                                   poplar::program::Sequence &prog,
                                   const poplar::DebugContext &debugContext = {}) {
  return poplar::Tensor::adopt(
      ipupy_popnn_activation(ipupy::call(graph, prog, debugContext), unsigned(type), t.raw(), nullptr));
}
inline void nonLinearityInPlace(poplar::Graph &graph, NonLinearityType type, const poplar::Tensor &t,
                                poplar::program::Sequence &prog,
                                const poplar::DebugContext &debugContext = {}) {
  poplar::Tensor::adopt(
      ipupy_popnn_activation(ipupy::call(graph, prog, debugContext), unsigned(type), t.raw(), t.raw()));
}
inline void nonLinearityInPlace(poplar::Graph &graph, NonLinearityType type, const poplar::Tensor &t,
                                const poplar::ComputeSet &cs, const poplar::DebugContext &debugContext = {}) {
  poplar::program::Sequence steps;
  nonLinearityInPlace(graph, type, t, steps, debugContext);
  ipupy::addToComputeSet(graph, cs, steps);
}

// These forms also tell what the usual result has been multiplied by.
inline poplar::Tensor nonLinearity(poplar::Graph &graph, NonLinearityType type, const poplar::Tensor &t,
                                   float &scaling, poplar::program::Sequence &prog,
                                   const poplar::DebugContext &debugContext = {}) {
  scaling = float(ipupy::checked(ipupy_popnn_activation_scale(unsigned(type))));
  return nonLinearity(graph, type, t, prog, debugContext);
}
template <class Steps>
void nonLinearityInPlace(poplar::Graph &graph, NonLinearityType type, const poplar::Tensor &t, float &scaling,
                         Steps &steps, const poplar::DebugContext &debugContext = {}) {
  scaling = float(ipupy::checked(ipupy_popnn_activation_scale(unsigned(type))));
  nonLinearityInPlace(graph, type, t, steps, debugContext);
}

#define IPUPY_ACTIVATION(name, type)                                                                         \
  inline poplar::Tensor name(poplar::Graph &graph, const poplar::Tensor &t, poplar::program::Sequence &prog, \
                             const poplar::DebugContext &debugContext = {}) {                                \
    return nonLinearity(graph, NonLinearityType::type, t, prog, debugContext);                               \
  }                                                                                                          \
  inline poplar::Tensor name(poplar::Graph &graph, const poplar::Tensor &t, float &scaling,                  \
                             poplar::program::Sequence &prog,                                                \
                             const poplar::DebugContext &debugContext = {}) {                                \
    return nonLinearity(graph, NonLinearityType::type, t, scaling, prog, debugContext);                      \
  }                                                                                                          \
  inline void name##InPlace(poplar::Graph &graph, const poplar::Tensor &t, poplar::program::Sequence &prog,  \
                            const poplar::DebugContext &debugContext = {}) {                                 \
    nonLinearityInPlace(graph, NonLinearityType::type, t, prog, debugContext);                               \
  }                                                                                                          \
  inline void name##InPlace(poplar::Graph &graph, const poplar::Tensor &t, float &scaling,                   \
                            poplar::program::Sequence &prog,                                                 \
                            const poplar::DebugContext &debugContext = {}) {                                 \
    nonLinearityInPlace(graph, NonLinearityType::type, t, scaling, prog, debugContext);                      \
  }
IPUPY_ACTIVATION(sigmoid, SIGMOID)
IPUPY_ACTIVATION(relu, RELU)
IPUPY_ACTIVATION(tanh, TANH)
IPUPY_ACTIVATION(gelu, GELU)
IPUPY_ACTIVATION(geluErf, GELU_ERF)
IPUPY_ACTIVATION(swish, SWISH)
IPUPY_ACTIVATION(softmax, SOFTMAX)
IPUPY_ACTIVATION(softmaxStable, SOFTMAX_STABLE)
IPUPY_ACTIVATION(scaledSoftmaxStable, SOFTMAX_SCALED)
#undef IPUPY_ACTIVATION

inline poplar::Tensor nonLinearityInputGradient(poplar::Graph &graph, NonLinearityType type,
                                                const poplar::Tensor &activations,
                                                const poplar::Tensor &gradient,
                                                poplar::program::Sequence &prog,
                                                const poplar::DebugContext &debugContext = {}) {
  return poplar::Tensor::adopt(ipupy_popnn_activation_grad(
      ipupy::call(graph, prog, debugContext), unsigned(type), activations.raw(), gradient.raw()));
}
inline poplar::Tensor nonLinearityInputGradient(poplar::Graph &graph, NonLinearityType type,
                                                const poplar::Tensor &activations,
                                                const poplar::Tensor &gradient, const poplar::ComputeSet &cs,
                                                const poplar::DebugContext &debugContext = {}) {
  poplar::program::Sequence steps;
  const poplar::Tensor result =
      nonLinearityInputGradient(graph, type, activations, gradient, steps, debugContext);
  ipupy::addToComputeSet(graph, cs, steps);
  return result;
}

inline poplar::Tensor logSoftmax(poplar::Graph &graph, const poplar::Tensor &t,
                                 poplar::program::Sequence &prog,
                                 const poplar::DebugContext &debugContext = {}) {
  return poplar::Tensor::adopt(
      ipupy_popnn_log_softmax(ipupy::call(graph, prog, debugContext), t.raw(), nullptr));
}
inline void logSoftmaxInPlace(poplar::Graph &graph, const poplar::Tensor &t, poplar::program::Sequence &prog,
                              const poplar::DebugContext &debugContext = {}) {
  poplar::Tensor::adopt(ipupy_popnn_log_softmax(ipupy::call(graph, prog, debugContext), t.raw(), t.raw()));
}

enum LossType { SUM_SQUARED_LOSS, CROSS_ENTROPY_LOSS };

/// `outputs` are probabilities, and the scales may be empty.
inline poplar::program::Program calcLoss(poplar::Graph &graph, const poplar::Tensor &outputs,
                                         const poplar::Tensor &expected, const poplar::Tensor &loss,
                                         const poplar::Tensor &deltas, const poplar::Tensor &deltasScale,
                                         const poplar::Tensor &outputScale, LossType type,
                                         const poplar::DebugContext &debugContext = {}) {
  poplar::program::Sequence prog;
  ipupy_popnn_loss(
      ipupy::call(graph, prog, debugContext),
      {outputs.raw(), expected.raw(), loss.raw(), deltas.raw(), deltasScale.raw(), outputScale.raw()}, type);
  return ipupy::checked(prog);
}
inline poplar::program::Program calcLoss(poplar::Graph &graph, const poplar::Tensor &outputs,
                                         const poplar::Tensor &expected, const poplar::Tensor &loss,
                                         const poplar::Tensor &deltas, LossType type,
                                         const poplar::DebugContext &debugContext = {}) {
  return calcLoss(graph, outputs, expected, loss, deltas, {}, {}, type, debugContext);
}
/// Adds the number of right predictions to `numCorrect`.
inline poplar::program::Program calcAccuracy(poplar::Graph &graph, const poplar::Tensor &outputs,
                                             const poplar::Tensor &expected, const poplar::Tensor &numCorrect,
                                             const poplar::DebugContext &debugContext = {}) {
  poplar::program::Sequence prog;
  ipupy_popnn_count_correct(ipupy::call(graph, prog, debugContext), outputs.raw(), expected.raw(),
                            numCorrect.raw());
  return ipupy::checked(prog);
}
inline poplar::program::Program calcLoss(poplar::Graph &graph, const poplar::Tensor &outputs,
                                         const poplar::Tensor &expected, const poplar::Tensor &loss,
                                         const poplar::Tensor &deltas, const poplar::Tensor &deltasScale,
                                         const poplar::Tensor &outputScale, const poplar::Tensor &numCorrect,
                                         LossType type, const poplar::DebugContext &debugContext = {}) {
  return poplar::program::Sequence(
      {calcLoss(graph, outputs, expected, loss, deltas, deltasScale, outputScale, type, debugContext),
       calcAccuracy(graph, outputs, expected, numCorrect, debugContext)});
}
inline poplar::program::Program calcLoss(poplar::Graph &graph, const poplar::Tensor &outputs,
                                         const poplar::Tensor &expected, const poplar::Tensor &loss,
                                         const poplar::Tensor &deltas, const poplar::Tensor &numCorrect,
                                         LossType type, const poplar::DebugContext &debugContext = {}) {
  return calcLoss(graph, outputs, expected, loss, deltas, {}, {}, numCorrect, type, debugContext);
}

} // namespace popnn
