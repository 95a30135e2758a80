// Convolutions, their gradients, and biases.
#pragma once

#include "../poplibs.hpp"
#include "conv_params.hpp"

namespace ipupy {

/// The parameters and the options of a convolution, for one call.
class ConvLayer {
public:
  ConvLayer(const poplin::ConvParams &given, const poplar::OptionFlags &options)
      : params(given), flags(options.raw()) {
    for (std::size_t dim = 0; dim < params.getNumFieldDims(); ++dim) axes.push_back(params.raw(dim));
  }
  operator IpupyConvLayer() const {
    return {params.inputType.raw(),
            params.outputType.raw(),
            params.batchSize,
            params.numConvGroups,
            params.inputChannelsPerConvGroup,
            params.outputChannelsPerConvGroup,
            {axes.data(), axes.size()},
            flags};
  }

private:
  const poplin::ConvParams &params;
  Texts flags;
  std::vector<IpupyConvAxis> axes;
};

/// A variable with an element for each channel of some activations.
inline poplar::Tensor forEachChannel(poplar::Graph &graph, const poplar::Tensor &activations,
                                     const poplar::Type &type, const poplar::DebugContext &debugContext) {
  return graph.addVariable(type, {activations.dim(1)}, poplar::VariableMappingMethod::LINEAR, debugContext);
}

} // namespace ipupy

namespace poplin {

inline poplar::Tensor createInput(poplar::Graph &graph, const ConvParams &params,
                                  const poplar::DebugContext &debugContext = {},
                                  const poplar::OptionFlags &options = {}, PlanningCache * = nullptr) {
  return poplar::Tensor::adopt(ipupy_poplin_conv_tensor(
      graph.raw(), IpupyConvPart_Input, ipupy::ConvLayer(params, options), debugContext.raw()));
}
inline poplar::Tensor createWeights(poplar::Graph &graph, const ConvParams &params,
                                    const poplar::DebugContext &debugContext = {},
                                    const poplar::OptionFlags &options = {}, PlanningCache * = nullptr) {
  return poplar::Tensor::adopt(ipupy_poplin_conv_tensor(
      graph.raw(), IpupyConvPart_Weights, ipupy::ConvLayer(params, options), debugContext.raw()));
}
inline poplar::Tensor createConvOutput(poplar::Graph &graph, const ConvParams &params,
                                       const poplar::DebugContext &debugContext = {},
                                       const poplar::OptionFlags &options = {}, PlanningCache * = nullptr) {
  return poplar::Tensor::adopt(ipupy_poplin_conv_tensor(
      graph.raw(), IpupyConvPart_Output, ipupy::ConvLayer(params, options), debugContext.raw()));
}

inline void convolutionValidateOptions(const poplar::OptionFlags &options) {
  ipupy_poplin_conv_check_options(options.raw());
  ipupy::check();
}

inline poplar::Tensor createBiases(poplar::Graph &graph, const poplar::Tensor &activations,
                                   const poplar::DebugContext &debugContext = "biases") {
  return ipupy::forEachChannel(graph, activations, activations.elementType(), debugContext);
}
inline poplar::Tensor createBiases(poplar::Graph &graph, const poplar::Tensor &activations,
                                   const ConvParams &, const poplar::DebugContext &debugContext = "biases",
                                   const poplar::OptionFlags &options = {}, PlanningCache * = nullptr) {
  convolutionValidateOptions(options);
  return createBiases(graph, activations, debugContext);
}
inline void addBias(poplar::Graph &graph, const poplar::Tensor &activations, const poplar::Tensor &biases,
                    poplar::program::Sequence &prog, const poplar::DebugContext &debugContext = {}) {
  poplar::Tensor::adopt(ipupy_scale_channels(ipupy::call(graph, prog, debugContext), activations.raw(),
                                             nullptr, ipupy::output(biases), activations.raw()));
}

/// The input is `[batch, channels, *field]`, and the weights are `[groups, outputs, inputs, *kernel]`.
inline poplar::Tensor convolution(poplar::Graph &graph, const poplar::Tensor &in,
                                  const poplar::Tensor &weights, const ConvParams &params,
                                  bool transposeAndFlipWeights, poplar::program::Sequence &prog,
                                  const poplar::DebugContext &debugContext = {},
                                  const poplar::OptionFlags &options = {}, PlanningCache * = nullptr) {
  return poplar::Tensor::adopt(ipupy_poplin_conv(ipupy::call(graph, prog, debugContext), in.raw(),
                                                 weights.raw(), transposeAndFlipWeights,
                                                 ipupy::ConvLayer(params, options)));
}
inline void convolutionWithOutput(poplar::Graph &graph, const poplar::Tensor &in,
                                  const poplar::Tensor &weights, const poplar::Tensor &out,
                                  const ConvParams &params, bool transposeAndFlipWeights,
                                  poplar::program::Sequence &prog,
                                  const poplar::DebugContext &debugContext = {},
                                  const poplar::OptionFlags &options = {}, PlanningCache * = nullptr) {
  const poplar::Tensor result =
      convolution(graph, in, weights, params, transposeAndFlipWeights, prog, debugContext, options);
  prog.add(poplar::program::Copy(result, out, false, debugContext));
}

inline void weightsTransposeChansFlipXY(poplar::Graph &, const poplar::Tensor &weightsIn,
                                        const poplar::Tensor &weightsOut, poplar::program::Sequence &prog,
                                        const poplar::DebugContext &debugContext = {},
                                        const poplar::OptionFlags &options = {}) {
  convolutionValidateOptions(options);
  const poplar::Tensor view = poplar::Tensor::adopt(ipupy_poplin_transposed_weights(weightsIn.raw()));
  ipupy::require(view.shape() == weightsOut.shape(),
                 "weightsOut must have the shape of weightsIn, with its two kinds of channels swapped");
  prog.add(poplar::program::Copy(view, weightsOut, false, debugContext));
}

/// `params` are those of the forward convolution, here and below.
inline poplar::Tensor calculateWeightDeltas(poplar::Graph &graph, const poplar::Tensor &zDeltas,
                                            const poplar::Tensor &activations, const ConvParams &params,
                                            poplar::program::Sequence &prog,
                                            const poplar::DebugContext &debugContext = {},
                                            const poplar::OptionFlags &options = {},
                                            PlanningCache * = nullptr) {
  return poplar::Tensor::adopt(ipupy_poplin_conv_weight_gradient(ipupy::call(graph, prog, debugContext),
                                                                 zDeltas.raw(), activations.raw(),
                                                                 ipupy::ConvLayer(params, options)));
}

/// Adds `scale` times their gradient to the weights.
inline void convolutionWeightUpdate(poplar::Graph &graph, const poplar::Tensor &zDeltas,
                                    const poplar::Tensor &weights, const poplar::Tensor &activations,
                                    ConvParams params, const ipupy::Operand &scale,
                                    poplar::program::Sequence &prog,
                                    const poplar::DebugContext &debugContext = {},
                                    const poplar::OptionFlags &options = {}, PlanningCache * = nullptr) {
  params.outputType = weights.elementType();
  const poplar::Tensor deltas =
      calculateWeightDeltas(graph, zDeltas, activations, params, prog, debugContext, options);
  ipupy::scaledAdd(graph, weights, {}, weights.rank() < deltas.rank() ? deltas.squeeze({0}) : deltas, scale,
                   IpupyScaledForm_Add, prog, debugContext, {});
}

/// Adds `scale` times their gradient to the biases.
inline void convolutionBiasUpdate(poplar::Graph &graph, const poplar::Tensor &zDeltas,
                                  const poplar::Tensor &biases, const ipupy::Operand &scale,
                                  const poplar::OptionFlags &options, poplar::program::Sequence &prog,
                                  const poplar::DebugContext &debugContext = {}) {
  convolutionValidateOptions(options);
  std::vector<std::size_t> dims;
  for (unsigned dim = 0; dim < zDeltas.rank(); ++dim)
    if (dim != 1) dims.push_back(dim);
  poplar::Tensor::adopt(ipupy_popops_reduce(
      ipupy::call(graph, prog, debugContext), zDeltas.raw(), ipupy::sizes(dims),
      {unsigned(popops::Operation::ADD), true, scale.raw()}, biases.elementType().raw(), biases.raw(), {}));
}

inline void reportPlanInfo(std::ostream &, const poplar::Graph &, const ConvParams &,
                           const poplar::OptionFlags & = {}, PlanningCache * = nullptr) {
  ipupy::unsupported("reportPlanInfo", "find the convolution's steps in the profile");
}

} // namespace poplin
