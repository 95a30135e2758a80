// What the calls of all the libraries pass to the library.
#pragma once

#include "../poplar.hpp"

namespace ipupy {

/// The graph and the Sequence that an operation adds to, and the name of its steps.
inline IpupyLibraryCall call(const poplar::Graph &graph, poplar::program::Sequence &prog,
                             const poplar::DebugContext &debugContext) {
  return {graph.raw(), prog.slot(), debugContext.raw()};
}

template <class T>
typename std::enable_if<std::is_floating_point<T>::value, IpupyHostNumber>::type number(T value) {
  return {poplar::FLOAT.raw(), 0, static_cast<double>(value)};
}

template <class T>
typename std::enable_if<!std::is_floating_point<T>::value, IpupyHostNumber>::type number(T value) {
  return {hostType<T>(), static_cast<std::uint64_t>(value), 0};
}

/// An argument that may be a tensor or a number. One class for both saves a template for each overload.
class Operand {
public:
  /// Stands for an argument that was left out.
  Operand() : value() {}
  /// Asking for its type throws if the tensor is empty, which would otherwise pass for no argument.
  Operand(const poplar::Tensor &given) : tensor(given), value() { given.elementType(); }
  template <class T, class = IfNumber<T>> Operand(T given) : value(number(given)) {}

  IpupyScalarOperand raw() const { return {tensor.raw(), value}; }

  poplar::Tensor tensor;
  IpupyHostNumber value;
};

/// The handle of an output. The library takes a null one for "make a new tensor", so this throws if it is
/// empty.
inline IpupyHandle output(const poplar::Tensor &out) {
  out.elementType();
  return out.raw();
}

inline IpupyHandle output(const Operand &out) { return output(out.tensor); }

/// Makes the steps of built-in operations part of a compute set.
inline void addToComputeSet(const poplar::Graph &graph, const poplar::ComputeSet &cs,
                            const poplar::program::Sequence &steps) {
  ipupy_add_to_compute_set(graph.raw(), cs.raw(), steps.raw());
  check();
}

inline void require(bool condition, const char *message) {
  if (!condition) throw poputil::poplibs_error(message);
}

} // namespace ipupy
