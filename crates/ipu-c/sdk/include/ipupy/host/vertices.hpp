// Compute sets, vertices and their fields.
#pragma once

#include "target.hpp"
#include "tensor.hpp"

namespace poplar {

class ComputeSet {
public:
  ComputeSet() {}
  explicit ComputeSet(ipupy::Object computeSet) : object(std::move(computeSet)) {}
  IpupyHandle raw() const { return object.raw(); }
  std::string getName() const { return StringRef(ipupy::checked(ipupy_compute_set_name(raw()))); }

private:
  ipupy::Object object;
};

/// A field of a vertex, or one element of a field.
class FieldRef {
public:
  FieldRef() : vertex(), index(0), indexed(false) {}
  FieldRef(IpupyVertex owner, StringRef field) : vertex(owner), name(field), index(0), indexed(false) {}
  FieldRef operator[](std::size_t element) const {
    if (indexed)
      ipupy::unsupported("a second index into a field", "connect a tensor to the element as a whole");
    FieldRef part = *this;
    part.index = element;
    part.indexed = true;
    return part;
  }
  bool isIndexed() const { return indexed; }
  std::size_t getIndex() const { return index; }

private:
  friend class Graph;
  IpupyVertex vertex;
  std::string name;
  std::size_t index;
  bool indexed;
};

class VertexRef {
public:
  VertexRef() : vertex() {}
  explicit VertexRef(IpupyVertex added) : vertex(added) {}
  IpupyVertex raw() const { return vertex; }
  FieldRef operator[](StringRef field) const { return FieldRef(vertex, field); }
  unsigned getId() const { return unsigned(vertex.index); }

private:
  IpupyVertex vertex;
};

/// What an estimator can learn about a field.
class FieldData {
public:
  FieldData(IpupyHandle ofGraph, IpupyVertex ofVertex, StringRef field)
      : graph(ofGraph), vertex(ofVertex), name(field),
        lengths(ipupy::Object(ipupy_vertex_field_sizes(graph, vertex, field.raw())).sizes()) {}

  struct SizeT {
    std::size_t length;
    std::size_t size() const { return length; }
  };
  std::size_t size() const { return lengths[0]; }
  std::size_t getSizeAtIndex(std::size_t element) const { return lengths.at(element + 1); }
  SizeT operator[](std::size_t element) const { return {getSizeAtIndex(element)}; }

  template <class T> T getInitialValue(const Target &target) const {
    return getInitialValues<T>(target).at(0);
  }
  template <class T> std::vector<T> getInitialValues(const Target &) const {
    // A vector of bools has no array to write to.
    const std::unique_ptr<T[]> values(new T[size()]);
    ipupy_vertex_field_values(graph, vertex, StringRef(name).raw(), ipupy::hostType<T>(), values.get());
    ipupy::check();
    return std::vector<T>(values.get(), values.get() + size());
  }

private:
  IpupyHandle graph;
  IpupyVertex vertex;
  std::string name;
  std::vector<std::size_t> lengths;
};

/// What an estimator can learn about a vertex. It lasts for the call.
class VertexIntrospector {
public:
  VertexIntrospector(IpupyHandle ofGraph, IpupyVertex ofVertex) : graph(ofGraph), vertex(ofVertex) {}
  FieldData getFieldInfo(StringRef name) const { return FieldData(graph, vertex, name); }

private:
  IpupyHandle graph;
  IpupyVertex vertex;
};

/// Only the cycles are used.
struct VertexPerfEstimate {
  std::uint64_t cycles, flops;
  VertexPerfEstimate(std::uint64_t numCycles = 0, std::uint64_t numFlops = 0)
      : cycles(numCycles), flops(numFlops) {}
};

typedef std::function<VertexPerfEstimate(const VertexIntrospector &, const Target &)> PerfEstimateFunc;
typedef PerfEstimateFunc CycleEstimateFunc;

} // namespace poplar

namespace ipupy {

/// A field's name, with the tensor, the tensors or the value that it is to have.
class Connection {
public:
  Connection(poplar::StringRef field, poplar::Tensor given)
      : name(field), tensor(std::move(given)), kind(One) {}
  Connection(poplar::StringRef field, poplar::ArrayRef<poplar::Tensor> given)
      : name(field), list(given.cloneAsVector()), kind(Many) {}
  template <class T, class = IfNumber<T>>
  Connection(poplar::StringRef field, T value) : name(field), kind(Value), type(hostType<T>()) {
    std::memcpy(&bits, &value, sizeof value);
  }

  IpupyConnection raw() const {
    const poplar::ArrayRef<poplar::Tensor> tensors =
        kind == One ? poplar::ArrayRef<poplar::Tensor>(&tensor, 1) : list;
    return {poplar::StringRef(name).raw(), handles(tensors), kind == Many, {type, &bits, 1}};
  }

private:
  std::string name;
  poplar::Tensor tensor;
  std::vector<poplar::Tensor> list;
  enum { One, Many, Value } kind;
  IpupyTypeCode type = 0;
  std::uint64_t bits = 0;
};

} // namespace ipupy
