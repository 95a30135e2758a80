// Views of variables.
#pragma once

#include "types.hpp"

namespace poplar {

enum class UpsampleMethod { REPEAT };

/// Tells the variables of a graph apart.
class VariableRef {
public:
  VariableRef() : index(0) {}
  explicit VariableRef(std::size_t variable) : index(variable) {}
  std::size_t hash() const { return index; }
  friend bool operator==(VariableRef a, VariableRef b) { return a.index == b.index; }
  friend bool operator!=(VariableRef a, VariableRef b) { return a.index != b.index; }
  friend bool operator<(VariableRef a, VariableRef b) { return a.index < b.index; }
  friend std::ostream &operator<<(std::ostream &stream, VariableRef variable) {
    return stream << 'v' << variable.index;
  }

private:
  std::size_t index;
};

/// Consecutive elements of one variable.
struct VariableInterval {
  VariableRef var;
  Interval interval;
};

class Tensor;
Tensor concat(ArrayRef<Tensor> tensors, unsigned dimension = 0);

/// A view of the elements of one or more variables. Making one copies no data.
class Tensor {
public:
  Tensor() {}
  explicit Tensor(ipupy::Object tensor) : object(std::move(tensor)) {}
  /// Takes over the result of a call of the library.
  static Tensor adopt(IpupyOwned result) { return Tensor(ipupy::Object(result)); }
  IpupyHandle raw() const { return object.raw(); }

  bool valid() const { return raw() != nullptr; }
  Type elementType() const { return Type(ipupy::checked(ipupy_tensor_type(raw()))); }
  unsigned rank() const { return unsigned(dims().size()); }
  std::size_t dim(unsigned i) const { return ipupy::checked(ipupy_tensor_dim(raw(), i)); }
  std::vector<std::size_t> shape() const { return dims().cloneAsVector(); }
  std::size_t numElements() const {
    std::size_t count = 1;
    for (std::size_t length : dims()) count *= length;
    return count;
  }

  Tensor operator[](std::size_t i) const { return index(ArrayRef<std::size_t>(&i, 1)); }
  Tensor index(ArrayRef<std::size_t> indices) const {
    return adopt(ipupy_tensor_index(raw(), ipupy::sizes(indices)));
  }
  Tensor slice(std::size_t begin, std::size_t end, unsigned dimension = 0) const {
    return adopt(ipupy_tensor_slice(raw(), begin, end, dimension));
  }
  Tensor slice(const Interval &region, unsigned dimension = 0) const {
    return slice(region.begin(), region.end(), dimension);
  }
  Tensor slice(ArrayRef<std::size_t> begin, ArrayRef<std::size_t> end) const {
    return adopt(ipupy_tensor_slice_box(raw(), ipupy::sizes(begin), ipupy::sizes(end)));
  }
  std::vector<Tensor> slices(ArrayRef<Interval> intervals, unsigned dimension = 0) const {
    std::vector<Tensor> parts;
    for (const Interval &interval : intervals) parts.push_back(slice(interval, dimension));
    return parts;
  }
  /// Each list of intervals gives one tensor, in which their slices are joined.
  std::vector<Tensor> slices(const std::vector<std::vector<Interval>> &intervals,
                             unsigned dimension = 0) const {
    std::vector<Tensor> parts;
    for (const auto &list : intervals)
      parts.push_back(list.empty() ? slice(0, 0, dimension) : concat(slices(list, dimension), dimension));
    return parts;
  }

  Tensor reshape(ArrayRef<std::size_t> lengths) const { return reshapePartial(0, rank(), lengths); }
  Tensor reshapePartial(unsigned begin, unsigned end, ArrayRef<std::size_t> lengths) const {
    return adopt(ipupy_tensor_reshape(raw(), begin, end, ipupy::sizes(lengths)));
  }
  Tensor flatten() const { return reshape({numElements()}); }
  Tensor flatten(unsigned begin, unsigned end) const {
    std::size_t length = 1;
    for (unsigned i = begin; i < end; ++i) length *= dim(i);
    return reshapePartial(begin, end, {length});
  }
  Tensor expand(ArrayRef<std::size_t> indices) const {
    return adopt(ipupy_tensor_expand(raw(), ipupy::sizes(indices)));
  }
  Tensor squeeze(ArrayRef<std::size_t> indices) const {
    return adopt(ipupy_tensor_squeeze(raw(), ipupy::sizes(indices)));
  }

  Tensor dimShuffle(ArrayRef<unsigned> permutation) const {
    return adopt(ipupy_tensor_dim_shuffle(raw(), ipupy::sizes(ipupy::widened(permutation))));
  }
  Tensor dimShufflePartial(ArrayRef<unsigned> source, ArrayRef<unsigned> destination) const {
    return adopt(ipupy_tensor_move_dims(raw(), ipupy::sizes(ipupy::widened(source)),
                                        ipupy::sizes(ipupy::widened(destination))));
  }
  Tensor dimRoll(unsigned dimension, unsigned place = 0) const {
    return dimShufflePartial({dimension}, {place});
  }
  Tensor transpose() const { return dimShuffle({1, 0}); }
  Tensor reverse(unsigned dimension) const { return adopt(ipupy_tensor_reverse(raw(), dimension)); }
  Tensor subSample(unsigned stride, unsigned dimension) const {
    return adopt(ipupy_tensor_step_by(raw(), stride, dimension));
  }
  Tensor broadcast(unsigned times, unsigned dimension) const {
    return adopt(ipupy_tensor_broadcast(raw(), times, dimension));
  }
  Tensor upsample(unsigned scale, unsigned dimension, UpsampleMethod) const {
    return expand({dimension + 1u}).broadcast(scale, dimension + 1).flatten(dimension, dimension + 2);
  }
  Tensor reinterpret(const Type &type) const { return adopt(ipupy_tensor_reinterpret(raw(), type.raw())); }

  bool isContiguous() const { return query(IpupyTensorQuery_IsContiguous); }
  bool isParallelWriteable() const { return query(IpupyTensorQuery_IsParallelWriteable); }
  bool containsAliases() const { return query(IpupyTensorQuery_ContainsAliases); }
  bool containsConstant() const { return query(IpupyTensorQuery_ContainsConstant); }
  bool intersectsWith(const Tensor &other) const {
    return ipupy::checked(ipupy_tensor_intersects(raw(), other.raw()));
  }
  bool hasMetadata() const { return elementType().requiresMetadata(); }
  /// It is empty unless the elements are quarters.
  Tensor getMetadata() const { return adopt(ipupy_tensor_metadata(raw())); }
  bool operator==(const Tensor &other) const {
    return ipupy::checked(ipupy_tensor_equals(raw(), other.raw()));
  }
  bool operator!=(const Tensor &other) const { return !(*this == other); }

  /// Where the elements lie in their variables, in the order of the flattened tensor.
  std::vector<VariableInterval> getVarRegions() const {
    const auto numbers = ipupy::Object(ipupy_tensor_variable_runs(raw())).sizes();
    std::vector<VariableInterval> runs;
    for (std::size_t i = 0; i < numbers.size(); i += 3)
      runs.push_back({VariableRef(numbers[i]), Interval(numbers[i + 1], numbers[i + 2])});
    return runs;
  }
  /// The intervals of the flattened tensor that are contiguous in memory.
  std::vector<Interval> getContiguousRegions() const {
    std::vector<Interval> regions;
    for (const VariableInterval &run : getVarRegions()) {
      const std::size_t begin = regions.empty() ? 0 : regions.back().end();
      regions.push_back(Interval(begin, begin + run.interval.size()));
    }
    return regions;
  }

  std::string getDebugStr() const { return StringRef(ipupy::checked(ipupy_tensor_name(raw()))); }
  std::string getVarStr() const { return getDebugStr(); }
  std::string shapeToString() const {
    std::string text;
    for (std::size_t length : dims()) text += (text.empty() ? "" : ",") + std::to_string(length);
    return "{" + text + "}";
  }
  std::ostream &output(std::ostream &stream) const {
    return valid() ? stream << getDebugStr() << ' ' << elementType() << shapeToString()
                   : stream << "<invalid tensor>";
  }
  std::ostream &outputRegions(std::ostream &stream) const {
    for (const VariableInterval &run : getVarRegions()) stream << run.var << run.interval << ' ';
    return stream;
  }
  void dump() const { output(std::cerr) << '\n'; }
  void dumpRegions() const { outputRegions(std::cerr) << '\n'; }

private:
  ArrayRef<std::size_t> dims() const {
    const IpupySizes lengths = ipupy::checked(ipupy_tensor_shape(raw()));
    return ArrayRef<std::size_t>(lengths.data, lengths.len);
  }
  bool query(IpupyTensorQuery question) const { return ipupy::checked(ipupy_tensor_query(raw(), question)); }

  ipupy::Object object;
};

inline std::ostream &operator<<(std::ostream &stream, const Tensor &tensor) { return tensor.output(stream); }

inline Tensor concat(ArrayRef<Tensor> tensors, unsigned dimension) {
  return Tensor::adopt(ipupy_tensor_concat(ipupy::handles(tensors), dimension));
}
inline Tensor concat(const Tensor &first, const Tensor &second, unsigned dimension = 0) {
  return concat({first, second}, dimension);
}
/// Adds `second`, which has one dimension fewer, as the last part of a dimension of `first`.
inline Tensor append(const Tensor &first, const Tensor &second, unsigned dimension = 0) {
  return concat(first, second.expand({dimension}), dimension);
}

} // namespace poplar

namespace std {
template <> struct hash<poplar::VariableRef> {
  size_t operator()(const poplar::VariableRef &variable) const { return variable.hash(); }
};
} // namespace std
