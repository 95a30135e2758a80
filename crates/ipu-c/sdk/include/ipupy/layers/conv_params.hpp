// The description of a convolution, and those of its gradients.
#pragma once

#include "../poplibs/call.hpp"

// The comparisons of a struct that lists its members in `tied()`.
#define IPUPY_COMPARISONS(T)                                                                                 \
  friend bool operator==(const T &a, const T &b) { return a.tied() == b.tied(); }                            \
  friend bool operator!=(const T &a, const T &b) { return !(a == b); }                                       \
  friend bool operator<(const T &a, const T &b) { return a.tied() < b.tied(); }

namespace poplin {

struct ConvParams {
  /// The input or the kernel is truncated, dilated, padded and flipped, in that order.
  struct InputTransform {
    std::vector<unsigned> truncationLower, truncationUpper, dilation, paddingLower, paddingUpper;
    std::vector<bool> flip;

    InputTransform() = default;
    InputTransform(std::size_t axes)
        : truncationLower(axes), truncationUpper(axes), dilation(axes, 1), paddingLower(axes),
          paddingUpper(axes), flip(axes) {}
    InputTransform(const std::vector<unsigned> &cutLower, const std::vector<unsigned> &cutUpper,
                   const std::vector<unsigned> &dilations, const std::vector<unsigned> &padLower,
                   const std::vector<unsigned> &padUpper, const std::vector<bool> &flips)
        : truncationLower(cutLower), truncationUpper(cutUpper), dilation(dilations), paddingLower(padLower),
          paddingUpper(padUpper), flip(flips) {}

    IpupyOperandAxis raw(std::size_t dim, std::size_t length) const {
      return {length,
              {truncationLower[dim], truncationUpper[dim]},
              dilation[dim],
              {paddingLower[dim], paddingUpper[dim]},
              flip[dim]};
    }
    void set(std::size_t dim, const IpupyOperandAxis &axis) {
      truncationLower[dim] = unsigned(axis.truncation[0]);
      truncationUpper[dim] = unsigned(axis.truncation[1]);
      dilation[dim] = unsigned(axis.dilation);
      paddingLower[dim] = unsigned(axis.padding[0]);
      paddingUpper[dim] = unsigned(axis.padding[1]);
      flip[dim] = axis.is_flipped;
    }
    bool hasRank(std::size_t axes) const {
      return truncationLower.size() == axes && truncationUpper.size() == axes && dilation.size() == axes &&
             paddingLower.size() == axes && paddingUpper.size() == axes && flip.size() == axes;
    }
    std::vector<std::vector<unsigned>> tied() const {
      return {truncationLower, truncationUpper, dilation,
              paddingLower,    paddingUpper,    std::vector<unsigned>(flip.begin(), flip.end())};
    }
    IPUPY_COMPARISONS(InputTransform)
  };

  /// The output is truncated, strided and padded, in that order.
  struct OutputTransform {
    std::vector<unsigned> truncationLower, truncationUpper, stride, paddingLower, paddingUpper;

    OutputTransform() = default;
    OutputTransform(std::size_t axes)
        : truncationLower(axes), truncationUpper(axes), stride(axes, 1), paddingLower(axes),
          paddingUpper(axes) {}
    OutputTransform(const std::vector<unsigned> &cutLower, const std::vector<unsigned> &cutUpper,
                    const std::vector<unsigned> &strides, const std::vector<unsigned> &padLower,
                    const std::vector<unsigned> &padUpper)
        : truncationLower(cutLower), truncationUpper(cutUpper), stride(strides), paddingLower(padLower),
          paddingUpper(padUpper) {}

    IpupyOutputAxis raw(std::size_t dim) const {
      return {
          {truncationLower[dim], truncationUpper[dim]}, stride[dim], {paddingLower[dim], paddingUpper[dim]}};
    }
    void set(std::size_t dim, const IpupyOutputAxis &axis) {
      truncationLower[dim] = unsigned(axis.truncation[0]);
      truncationUpper[dim] = unsigned(axis.truncation[1]);
      stride[dim] = unsigned(axis.stride);
      paddingLower[dim] = unsigned(axis.padding[0]);
      paddingUpper[dim] = unsigned(axis.padding[1]);
    }
    bool hasRank(std::size_t axes) const {
      return truncationLower.size() == axes && truncationUpper.size() == axes && stride.size() == axes &&
             paddingLower.size() == axes && paddingUpper.size() == axes;
    }
    std::vector<std::vector<unsigned>> tied() const {
      return {truncationLower, truncationUpper, stride, paddingLower, paddingUpper};
    }
    IPUPY_COMPARISONS(OutputTransform)
  };

  poplar::Type inputType, outputType;
  std::size_t batchSize = 0;
  std::vector<std::size_t> inputFieldShape, kernelShape;
  std::size_t inputChannelsPerConvGroup = 0, outputChannelsPerConvGroup = 0, numConvGroups = 0;
  InputTransform inputTransform, kernelTransform;
  OutputTransform outputTransform;

  ConvParams() = default;
  /// The numbers of channels are those of one group.
  ConvParams(poplar::Type in, poplar::Type out, std::size_t batch, const std::vector<std::size_t> &field,
             const std::vector<std::size_t> &kernel, std::size_t inChannels, std::size_t outChannels,
             std::size_t groups, const InputTransform &ofInput, const InputTransform &ofKernel,
             const OutputTransform &ofOutput)
      : inputType(in), outputType(out), batchSize(batch), inputFieldShape(field), kernelShape(kernel),
        inputChannelsPerConvGroup(inChannels), outputChannelsPerConvGroup(outChannels), numConvGroups(groups),
        inputTransform(ofInput), kernelTransform(ofKernel), outputTransform(ofOutput) {}
  ConvParams(poplar::Type in, poplar::Type out, std::size_t batch, const std::vector<std::size_t> &field,
             const std::vector<std::size_t> &kernel, std::size_t inChannels, std::size_t outChannels,
             std::size_t groups)
      : ConvParams(in, out, batch, field, kernel, inChannels, outChannels, groups, field.size(), field.size(),
                   field.size()) {}
  ConvParams(poplar::Type type, std::size_t batch, const std::vector<std::size_t> &field,
             const std::vector<std::size_t> &kernel, std::size_t inChannels, std::size_t outChannels,
             std::size_t groups)
      : ConvParams(type, type, batch, field, kernel, inChannels, outChannels, groups) {}

  std::size_t getBatchSize() const { return batchSize; }
  std::size_t getNumConvGroups() const { return numConvGroups; }
  std::size_t getNumInputChansPerConvGroup() const { return inputChannelsPerConvGroup; }
  std::size_t getNumOutputChansPerConvGroup() const { return outputChannelsPerConvGroup; }
  std::size_t getNumInputChans() const { return numConvGroups * inputChannelsPerConvGroup; }
  std::size_t getNumOutputChans() const { return numConvGroups * outputChannelsPerConvGroup; }
  std::size_t getNumFieldDims() const { return inputFieldShape.size(); }
  std::vector<std::size_t> getInputFieldShape() const { return inputFieldShape; }
  std::vector<std::size_t> getKernelShape() const { return kernelShape; }
  std::size_t getInputSize(unsigned dim) const { return raw(dim).input.len; }
  unsigned getTruncatedInputSize(unsigned dim) const { return unsigned(lengths(dim).truncated_input); }
  unsigned getTruncatedKernelSize(unsigned dim) const { return unsigned(lengths(dim).truncated_kernel); }
  unsigned getTransformedInputSize(unsigned dim) const { return unsigned(lengths(dim).transformed_input); }
  unsigned getTransformedKernelSize(unsigned dim) const { return unsigned(lengths(dim).transformed_kernel); }
  std::size_t getUntransformedOutputSize(unsigned dim) const { return lengths(dim).untransformed_output; }
  std::size_t getOutputSize(unsigned dim) const { return lengths(dim).output; }
  std::vector<std::size_t> getOutputFieldShape() const {
    std::vector<std::size_t> shape;
    for (unsigned dim = 0; dim < getNumFieldDims(); ++dim) shape.push_back(getOutputSize(dim));
    return shape;
  }
  void validate() const { getOutputFieldShape(); }

  IpupyConvAxis raw(std::size_t dim) const {
    const std::size_t axes = getNumFieldDims();
    ipupy::require(
        kernelShape.size() == axes && inputTransform.hasRank(axes) && kernelTransform.hasRank(axes) &&
            outputTransform.hasRank(axes),
        "the kernel and each transform of a convolution need one entry for each axis of the field");
    ipupy::require(dim < axes, "the field of this convolution does not have that axis");
    return {inputTransform.raw(dim, inputFieldShape[dim]), kernelTransform.raw(dim, kernelShape[dim]),
            outputTransform.raw(dim)};
  }
  /// The same parameters, with each axis passed through a call of the library.
  ConvParams withAxes(IpupyConvAxis (*change)(IpupyConvAxis)) const {
    ConvParams changed = *this;
    for (std::size_t dim = 0; dim < getNumFieldDims(); ++dim) {
      const IpupyConvAxis axis = ipupy::checked(change(raw(dim)));
      changed.inputFieldShape[dim] = axis.input.len;
      changed.kernelShape[dim] = axis.kernel.len;
      changed.inputTransform.set(dim, axis.input);
      changed.kernelTransform.set(dim, axis.kernel);
      changed.outputTransform.set(dim, axis.output);
    }
    return changed;
  }
  IPUPY_COMPARISONS(ConvParams)

private:
  IpupyConvLengths lengths(unsigned dim) const { return ipupy::checked(ipupy_poplin_conv_lengths(raw(dim))); }
  std::tuple<std::vector<std::vector<std::size_t>>, InputTransform, InputTransform, OutputTransform>
  tied() const {
    const std::vector<std::size_t> numbers = {
        inputType.raw(),           outputType.raw(),           batchSize,
        inputChannelsPerConvGroup, outputChannelsPerConvGroup, numConvGroups};
    return std::make_tuple(std::vector<std::vector<std::size_t>>{numbers, inputFieldShape, kernelShape},
                           inputTransform, kernelTransform, outputTransform);
  }
};

/// The convolution that gives the gradient at the input, from weights that are transposed and flipped.
inline ConvParams getGradientParams(const ConvParams &params) {
  ConvParams gradient = params.withAxes(ipupy_poplin_input_gradient_axis);
  std::swap(gradient.inputChannelsPerConvGroup, gradient.outputChannelsPerConvGroup);
  return gradient;
}

/// The convolution that gives the gradient at the weights. The batch serves as its input's channels.
inline ConvParams getWeightUpdateParams(const ConvParams &params) {
  ConvParams update = params.withAxes(ipupy_poplin_weight_gradient_axis);
  std::swap(update.batchSize, update.inputChannelsPerConvGroup);
  return update;
}

} // namespace poplin

#undef IPUPY_COMPARISONS
