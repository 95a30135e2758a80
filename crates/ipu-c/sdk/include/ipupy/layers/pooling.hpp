// Pooling and its gradient.
#pragma once

#include "../poplibs/call.hpp"

namespace popnn {

enum class PoolingType { MAX, AVG, SUM };

namespace pooling {

struct PoolParams {
  PoolingType poolingType;
  std::vector<std::size_t> inputFieldShape, kernelShape;
  std::vector<unsigned> stride;
  /// A negative number truncates the input.
  std::vector<int> inputTruncationOrPaddingLower, inputTruncationOrPaddingUpper;
  std::size_t numChannels, batchSize;
  poplar::Type dType;

  PoolParams(PoolingType kind, const std::vector<std::size_t> &field, const std::vector<std::size_t> &kernel,
             const std::vector<unsigned> &strides, const std::vector<int> &lower,
             const std::vector<int> &upper, std::size_t channels, std::size_t batch, poplar::Type type)
      : poolingType(kind), inputFieldShape(field), kernelShape(kernel), stride(strides),
        inputTruncationOrPaddingLower(lower), inputTruncationOrPaddingUpper(upper), numChannels(channels),
        batchSize(batch), dType(type) {}

  std::size_t getNumFieldDims() const { return inputFieldShape.size(); }
  std::vector<std::size_t> getOutputFieldShape() const {
    return ipupy::Object(ipupy_popnn_pool_field(raw({}))).sizes();
  }

  IpupyPoolLayer raw(IpupyTexts flags) const {
    const std::vector<int> &lower = inputTruncationOrPaddingLower, &upper = inputTruncationOrPaddingUpper;
    return {unsigned(poolingType),
            dType.raw(),
            batchSize,
            numChannels,
            ipupy::sizes(inputFieldShape),
            ipupy::sizes(kernelShape),
            {stride.data(), stride.size()},
            {lower.data(), lower.size()},
            {upper.data(), upper.size()},
            flags};
  }
};

inline std::vector<std::size_t> getOutputFieldShape(const PoolParams &params) {
  return params.getOutputFieldShape();
}

inline poplar::Tensor pool(poplar::Graph &graph, const PoolParams &params, const poplar::Tensor &in,
                           poplar::program::Sequence &prog, const poplar::DebugContext &debugContext = {},
                           const poplar::OptionFlags &options = {}) {
  return poplar::Tensor::adopt(
      ipupy_popnn_pool(ipupy::call(graph, prog, debugContext), in.raw(), params.raw(options.raw())));
}

/// With `useScaledGradient`, the equal maxima of a window share its gradient. Otherwise each gets all of it.
inline poplar::Tensor poolInputGradient(poplar::Graph &graph, const PoolParams &params,
                                        const poplar::Tensor &in, const poplar::Tensor &pooled,
                                        const poplar::Tensor &pooledGradient, bool useScaledGradient,
                                        poplar::program::Sequence &prog,
                                        const poplar::DebugContext &debugContext = {},
                                        const poplar::OptionFlags &options = {}) {
  return poplar::Tensor::adopt(ipupy_popnn_pool_gradient(ipupy::call(graph, prog, debugContext), in.raw(),
                                                         useScaledGradient ? ipupy::output(pooled) : nullptr,
                                                         pooledGradient.raw(), params.raw(options.raw())));
}
/// For averages and sums, whose gradients do not depend on the input.
inline poplar::Tensor poolInputGradient(poplar::Graph &graph, const PoolParams &params,
                                        unsigned /*fwdChansPerGroup*/, const poplar::Tensor &pooledGradient,
                                        poplar::program::Sequence &prog,
                                        const poplar::DebugContext &debugContext = {},
                                        const poplar::OptionFlags &options = {}) {
  return poplar::Tensor::adopt(ipupy_popnn_pool_gradient(ipupy::call(graph, prog, debugContext), nullptr,
                                                         nullptr, pooledGradient.raw(),
                                                         params.raw(options.raw())));
}

} // namespace pooling
} // namespace popnn
