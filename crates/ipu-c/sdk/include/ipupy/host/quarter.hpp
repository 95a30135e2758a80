// Tensors of metadata, and converting the host's numbers to and from the bytes of a device's type.
#pragma once

#include "graph.hpp"

namespace poplar {

inline Tensor createConstantMetadataTensor(Graph &graph, QuarterMetadata::Format format, int scale,
                                           const DebugContext &debugContext = "metadata") {
  const Tensor byte =
      graph.addConstant(QUARTER_METADATA, {}, QuarterMetadata(format, scale).getBinary(), debugContext);
  graph.setTileMapping(byte, 0);
  return byte;
}
inline Tensor createVariableMetadataTensor(Graph &graph, QuarterMetadata::Format format, int scale,
                                           const DebugContext &debugContext = "metadata") {
  const std::uint8_t bits = QuarterMetadata(format, scale).getBinary();
  const Tensor byte = graph.addVariable(QUARTER_METADATA, {}, debugContext);
  graph.setTileMapping(byte, 0);
  graph.setInitialValue(byte, bits);
  return byte;
}

// The numbers may be in anything that has `data()` and `size()`. Only quarters use the metadata.

template <class Numbers>
void convertToDeviceType(const Type &type, const Numbers &source, void *destination) {
  ipupy_values_cast(ipupy::values(source.data(), source.size()), type.raw(), destination);
  ipupy::check();
}
template <class Numbers>
void convertToDeviceType(const Type &type, QuarterMetadata metadata, const Numbers &source, void *destination,
                         bool nanOnOverflow = true) {
  if (type != QUARTER) return convertToDeviceType(type, source, destination);
  ipupy_quarters_encode(ipupy::values(source.data(), source.size()), metadata.getBinary(), nanOnOverflow,
                        destination);
  ipupy::check();
}

template <class Numbers>
void convertFromDeviceType(const Type &type, const void *source, Numbers &&destination) {
  ipupy_values_cast({type.raw(), source, destination.size()}, ipupy::values(destination.data()).type_code,
                    destination.data());
  ipupy::check();
}
template <class Numbers>
void convertFromDeviceType(const Type &type, QuarterMetadata metadata, const void *source,
                           Numbers &&destination) {
  if (type != QUARTER) return convertFromDeviceType(type, source, destination);
  ipupy_quarters_decode({static_cast<const std::uint8_t *>(source), destination.size()}, metadata.getBinary(),
                        ipupy::values(destination.data()).type_code, destination.data());
  ipupy::check();
}

} // namespace poplar
