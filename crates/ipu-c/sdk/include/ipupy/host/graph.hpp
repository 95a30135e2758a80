// The graph of variables, vertices and streams.
#pragma once

#include "device.hpp"
#include "program.hpp"

namespace poplar {

enum class VariableMappingMethod { NONE, LINEAR };
enum class CodeletFileType { Object, CppSource, CSource, IrSource, PreprocessedAsmSource, AsmSource, Auto };
enum class SerializationFormat { Binary, JSON };
/// Every method gives a new variable whose elements lie on the same tiles, with no aliases.
enum class TensorCloneMethod {
  PRESERVE_ORDER_AND_ALIASES,
  CREATE_NEW_ORDER,
  PRESERVE_ORDER_UNLESS_ALIASES,
  GATHER_AND_PRESERVE_TILE_ORDER_AND_ALIASES
};

struct replication_factor {
  unsigned value;
  explicit replication_factor(unsigned replicas) : value(replicas) {}
};

class Graph {
  // The overloads with metadata deduce its type, so that the braces of a shape or a name are never taken for
  // it.
  template <class T> using IfTensor = typename std::enable_if<std::is_same<T, Tensor>::value, Tensor>::type;

public:
  typedef std::vector<std::vector<Interval>> TileToTensorMapping;
  typedef ipupy::Connection ConnectionDesc;
  struct HostFunctionArgument {
    Type type;
    std::size_t numElements;
  };

  Graph() {}
  explicit Graph(const Target &machine, replication_factor replicas = replication_factor(1))
      : Graph(ipupy_graph_new(machine.raw(), replicas.value), std::make_shared<Estimators>()) {}
  explicit Graph(const Device &device, replication_factor replicas = replication_factor(1))
      : Graph(device.getTarget(), replicas) {}
  Graph(Graph &&) = default;
  Graph &operator=(Graph &&) = default;
  IpupyHandle raw() const { return object.raw(); }

  const Target &getTarget() const { return target; }
  unsigned getReplicationFactor() const {
    return unsigned(ipupy::checked(ipupy_graph_replication_factor(raw())));
  }
  Graph createVirtualGraph(unsigned lowerTile, unsigned upperTile) {
    return Graph(ipupy_graph_virtual(raw(), lowerTile, upperTile), estimators);
  }
  Graph createVirtualGraph(unsigned numTilesPerIPU) {
    if (target.getNumIPUs() > 1 && numTilesPerIPU != target.getTilesPerIPU())
      ipupy::unsupported("a virtual graph of a part of each of several IPUs", "make one for each IPU");
    return createVirtualGraph(0, numTilesPerIPU * target.getNumIPUs());
  }
  Graph getTopLevelGraph() { return Graph(ipupy_graph_top_level(raw()), estimators); }

  // Codelets. The type of a file goes by its name and its contents.
  bool addCodelets(StringRef path, CodeletFileType = CodeletFileType::Auto, StringRef flags = "",
                   StringRef /*targetName*/ = "") {
    return addFiles(&path, &path + 1, flags);
  }
  bool addCodelets(StringRef path, CodeletFileType type, StringRef flags, std::ostream &, StringRef = "") {
    return addCodelets(path, type, flags);
  }
  bool addCodelets(StringRef path, StringRef flags) { return addFiles(&path, &path + 1, flags); }
  bool addCodelets(ArrayRef<std::string> paths, StringRef flags = "", StringRef /*targetName*/ = "") {
    return addFiles(paths.begin(), paths.end(), flags);
  }
  bool addCodelets(std::initializer_list<StringRef> paths, StringRef flags = "",
                   StringRef /*targetName*/ = "") {
    return addFiles(paths.begin(), paths.end(), flags);
  }
  void addCodelets(std::stringstream &source, StringRef flags = "",
                   CodeletFileType = CodeletFileType::CppSource) {
    ipupy_graph_add_codelet_source(raw(), StringRef(source.str()).raw(), flags.raw());
    ipupy::check();
  }
  void addCodelets(std::stringstream &source, StringRef flags, std::ostream &,
                   CodeletFileType = CodeletFileType::CppSource) {
    addCodelets(source, flags);
  }
  bool hasCodelet(StringRef name) const { return ipupy::checked(ipupy_graph_has_codelet(raw(), name.raw())); }

  // Variables and constants.
  Tensor addVariable(const Type &type, ArrayRef<std::size_t> shape, const DebugContext &debugContext = {}) {
    return addVariable(type, shape, VariableMappingMethod::NONE, debugContext);
  }
  Tensor addVariable(const Type &type, ArrayRef<std::size_t> shape, VariableMappingMethod method,
                     const DebugContext &debugContext = {}) {
    return Tensor::adopt(ipupy_graph_add_variable(raw(), type.raw(), nullptr, ipupy::sizes(shape),
                                                  method == VariableMappingMethod::LINEAR,
                                                  debugContext.raw()));
  }
  template <class M>
  IfTensor<M> addVariable(const Type &type, const M &metadata, ArrayRef<std::size_t> shape,
                          const DebugContext &debugContext = {}) {
    return addVariable(type, metadata, shape, VariableMappingMethod::NONE, debugContext);
  }
  template <class M>
  IfTensor<M> addVariable(const Type &type, const M &metadata, ArrayRef<std::size_t> shape,
                          VariableMappingMethod method, const DebugContext &debugContext = {}) {
    return Tensor::adopt(ipupy_graph_add_variable(raw(), type.raw(), metadata.raw(), ipupy::sizes(shape),
                                                  method == VariableMappingMethod::LINEAR,
                                                  debugContext.raw()));
  }
  template <class M, class T>
  ipupy::IfNumber<T, IfTensor<M>> addConstant(const Type &type, const M &metadata,
                                              ArrayRef<std::size_t> shape, T value,
                                              const DebugContext &debugContext = {}) {
    return constant(type, shape, ipupy::values(&value), debugContext, metadata.raw());
  }
  template <class M, class T>
  IfTensor<M> addConstant(const Type &type, const M &metadata, ArrayRef<std::size_t> shape, const T *values,
                          const DebugContext &debugContext = {}) {
    return constant(type, shape, ipupy::values(values, product(shape)), debugContext, metadata.raw());
  }
  template <class M, class Values, class = typename Values::value_type>
  IfTensor<M> addConstant(const Type &type, const M &metadata, ArrayRef<std::size_t> shape,
                          const Values &values, const DebugContext &debugContext = {}) {
    return constant(type, shape, ipupy::values(values.data(), values.size()), debugContext, metadata.raw());
  }
  template <class T>
  ipupy::IfNumber<T, Tensor> addConstant(const Type &type, ArrayRef<std::size_t> shape, T value,
                                         const DebugContext &debugContext = {}) {
    return constant(type, shape, ipupy::values(&value), debugContext);
  }
  template <class T>
  Tensor addConstant(const Type &type, ArrayRef<std::size_t> shape, const T *values,
                     const DebugContext &debugContext = {}) {
    return constant(type, shape, ipupy::values(values, product(shape)), debugContext);
  }
  template <class T>
  Tensor addConstant(const Type &type, ArrayRef<std::size_t> shape, ArrayRef<T> values,
                     const DebugContext &debugContext = {}) {
    return constant(type, shape, ipupy::values(values.data(), values.size()), debugContext);
  }
  template <class T>
  Tensor addConstant(const Type &type, ArrayRef<std::size_t> shape, const std::vector<T> &values,
                     const DebugContext &debugContext = {}) {
    return addConstant(type, shape, ArrayRef<T>(values), debugContext);
  }
  template <class T>
  Tensor addConstant(const Type &type, ArrayRef<std::size_t> shape, std::initializer_list<T> values,
                     const DebugContext &debugContext = {}) {
    return addConstant(type, shape, ArrayRef<T>(values), debugContext);
  }
  Tensor addConstantHalf(const Type &type, ArrayRef<std::size_t> shape, std::uint16_t bits,
                         const DebugContext &debugContext = {}) {
    return constant(type, shape, ipupy::halves(&bits), debugContext);
  }
  Tensor addConstantHalf(const Type &type, ArrayRef<std::size_t> shape, const std::uint16_t *bits,
                         const DebugContext &debugContext = {}) {
    return constant(type, shape, ipupy::halves(bits, product(shape)), debugContext);
  }
  Tensor addReplicationIndexConstant(const DebugContext & = {}) {
    return Tensor::adopt(ipupy_graph_add_replication_index(raw()));
  }
  Tensor clone(const Type &type, const Tensor &tensor, const DebugContext &debugContext = {},
               TensorCloneMethod = TensorCloneMethod::PRESERVE_ORDER_UNLESS_ALIASES) {
    return Tensor::adopt(ipupy_graph_clone(raw(), type.raw(), nullptr, tensor.raw(), debugContext.raw()));
  }
  template <class M>
  IfTensor<M> clone(const Type &type, const M &metadata, const M &tensor,
                    const DebugContext &debugContext = {},
                    TensorCloneMethod = TensorCloneMethod::PRESERVE_ORDER_UNLESS_ALIASES) {
    return Tensor::adopt(
        ipupy_graph_clone(raw(), type.raw(), metadata.raw(), tensor.raw(), debugContext.raw()));
  }
  Tensor clone(const Tensor &tensor, const DebugContext &debugContext = {},
               TensorCloneMethod = TensorCloneMethod::PRESERVE_ORDER_UNLESS_ALIASES) {
    return clone(tensor.elementType(), tensor, debugContext);
  }

  // Initial values, of a tensor or of a plain field.
  template <class T> ipupy::IfNumber<T> setInitialValue(const Tensor &tensor, T value) {
    set(tensor, ipupy::values(&value));
  }
  template <class T> void setInitialValue(const Tensor &tensor, ArrayRef<T> values) {
    set(tensor, ipupy::values(values.data(), values.size()));
  }
  template <class T> void setInitialValue(const Tensor &tensor, const std::vector<T> &values) {
    setInitialValue(tensor, ArrayRef<T>(values));
  }
  template <class T> void setInitialValue(const Tensor &tensor, std::initializer_list<T> values) {
    setInitialValue(tensor, ArrayRef<T>(values));
  }
  template <class T> ipupy::IfNumber<T> setInitialValue(const FieldRef &field, T value) {
    set(field, ipupy::values(&value));
  }
  template <class T> void setInitialValue(const FieldRef &field, ArrayRef<T> values) {
    set(field, ipupy::values(values.data(), values.size()));
  }
  template <class T> void setInitialValue(const FieldRef &field, const std::vector<T> &values) {
    setInitialValue(field, ArrayRef<T>(values));
  }
  template <class T> void setInitialValue(const FieldRef &field, std::initializer_list<T> values) {
    setInitialValue(field, ArrayRef<T>(values));
  }
  template <class Place> void setInitialValueHalf(const Place &place, std::uint16_t bits) {
    set(place, ipupy::halves(&bits));
  }
  template <class Place> void setInitialValueHalf(const Place &place, ArrayRef<std::uint16_t> bits) {
    set(place, ipupy::halves(bits.data(), bits.size()));
  }

  // Tiles.
  void setTileMapping(const Tensor &tensor, unsigned tile) {
    ipupy_graph_set_tile(raw(), tensor.raw(), tile);
    ipupy::check();
  }
  void setTileMapping(const VertexRef &vertex, unsigned tile) {
    ipupy_vertex_set_tile(raw(), vertex.raw(), tile);
    ipupy::check();
  }
  void setTileMapping(const Tensor &tensor, const TileToTensorMapping &mapping) {
    std::vector<std::size_t> intervals;
    for (std::size_t tile = 0; tile < mapping.size(); ++tile)
      for (const Interval &interval : mapping[tile])
        intervals.insert(intervals.end(), {tile, interval.begin(), interval.end()});
    ipupy_graph_set_mapping(raw(), tensor.raw(), ipupy::sizes(intervals));
    ipupy::check();
  }
  TileToTensorMapping getTileMapping(const Tensor &tensor, bool requireComplete = true) const {
    const auto intervals = ipupy::Object(ipupy_graph_mapping(raw(), tensor.raw(), requireComplete)).sizes();
    TileToTensorMapping mapping(target.getNumTiles());
    for (std::size_t i = 0; i < intervals.size(); i += 3)
      mapping.at(intervals[i]).push_back(Interval(intervals[i + 1], intervals[i + 2]));
    return mapping;
  }
  TileToTensorMapping getTileMapping(const Tensor &tensor, bool *isComplete) const {
    const TileToTensorMapping mapping = getTileMapping(tensor, false);
    std::size_t mapped = 0;
    for (const auto &intervals : mapping)
      for (const Interval &interval : intervals) mapped += interval.size();
    *isComplete = mapped == tensor.numElements();
    return mapping;
  }
  /// Regroups intervals of the flattened tensor into lists, each of which is contiguous in memory.
  std::vector<std::vector<Interval>> getSortedContiguousRegions(const Tensor &tensor,
                                                                ArrayRef<Interval> regions) const {
    const Tensor flat = tensor.flatten();
    std::multimap<std::pair<VariableRef, std::size_t>, Interval> byAddress;
    for (const Interval &region : regions) {
      std::size_t begin = region.begin();
      for (const VariableInterval &run : flat.slice(region).getVarRegions()) {
        byAddress.insert({{run.var, run.interval.begin()}, Interval(begin, begin + run.interval.size())});
        begin += run.interval.size();
      }
    }
    std::vector<std::vector<Interval>> lists;
    std::pair<VariableRef, std::size_t> next;
    for (const auto &run : byAddress) {
      if (lists.empty() || run.first != next) lists.emplace_back();
      lists.back().push_back(run.second);
      next = {run.first.first, run.first.second + run.second.size()};
    }
    return lists;
  }
  /// Puts the elements of a flat tensor in the order of their memory, and those of the others in the same
  /// order.
  void reorderToSimplify(Tensor *tensor, ArrayRef<Tensor *> others,
                         bool /*requireSimplestOrder*/ = true) const {
    std::vector<Interval> order(1);
    for (const auto &list : getSortedContiguousRegions(*tensor, {Interval(0, tensor->numElements())}))
      order.insert(order.end(), list.begin(), list.end());
    *tensor = concat(tensor->flatten().slices(order));
    for (Tensor *other : others) *other = concat(other->flatten().slices(order));
  }

  // Vertices.
  ComputeSet addComputeSet(const DebugContext &debugContext = {}) {
    return ComputeSet(ipupy::Object(ipupy_graph_add_compute_set(raw(), debugContext.raw())));
  }
  VertexRef addVertex(const ComputeSet &computeSet, StringRef codelet,
                      ArrayRef<ConnectionDesc> connections = {}) {
    std::vector<IpupyConnection> fields;
    fields.reserve(connections.size());
    for (const ConnectionDesc &connection : connections) fields.push_back(connection.raw());
    return VertexRef(ipupy::checked(
        ipupy_graph_add_vertex(raw(), computeSet.raw(), codelet.raw(), {fields.data(), fields.size()})));
  }
  void connect(const FieldRef &field, const Tensor &tensor) {
    give(field, ConnectionDesc(field.name, tensor).raw());
  }
  void connect(const FieldRef &field, ArrayRef<Tensor> tensors) {
    give(field, ConnectionDesc(field.name, tensors).raw());
  }
  template <class T> ipupy::IfNumber<T> connect(const FieldRef &field, T value) {
    setInitialValue(field, value);
  }
  void setFieldSize(const FieldRef &field, std::size_t size) {
    // An element of a list takes its size from the tensor that it is connected to.
    if (!field.indexed) ipupy_vertex_set_field_size(raw(), field.vertex, StringRef(field.name).raw(), size);
    ipupy::check();
  }
  std::size_t getFieldSize(const FieldRef &field) const {
    const FieldData data(raw(), field.vertex, field.name);
    return field.indexed ? data.getSizeAtIndex(field.index) : data.size();
  }
  void setPerfEstimate(const VertexRef &vertex, std::uint64_t cycles, std::uint64_t /*flops*/ = 0) {
    ipupy_vertex_set_estimate(raw(), vertex.raw(), cycles);
    ipupy::check();
  }
  void setPerfEstimate(const VertexRef &vertex, const VertexPerfEstimate &estimate) {
    setPerfEstimate(vertex, estimate.cycles);
  }
  void setCycleEstimate(const VertexRef &vertex, std::uint64_t cycles) { setPerfEstimate(vertex, cycles); }
  /// When the graph is compiled, `estimate` is asked about each vertex of the codelet that has no estimate.
  void registerPerfEstimator(StringRef codelet, PerfEstimateFunc estimate) {
    (*estimators)[codelet] = std::move(estimate);
  }
  void registerCycleEstimator(StringRef codelet, PerfEstimateFunc estimate) {
    registerPerfEstimator(codelet, std::move(estimate));
  }
  /// Runs the estimators. Compiling does this.
  void completeEstimates() const {
    if (!estimators) return;
    for (const auto &estimator : *estimators) {
      const auto found =
          ipupy::Object(ipupy_graph_unestimated_vertices(raw(), StringRef(estimator.first).raw())).sizes();
      for (std::size_t i = 1; i < found.size(); ++i) {
        const IpupyVertex vertex = {found[0], found[i]};
        ipupy_vertex_set_estimate(raw(), vertex,
                                  estimator.second(VertexIntrospector(raw(), vertex), target).cycles);
        ipupy::check();
      }
    }
  }
  Function addFunction(const program::Program &body) {
    return Function(ipupy::Object(ipupy_graph_add_function(raw(), body.raw())));
  }

  // The host.
  DataStream addHostToDeviceFIFO(StringRef handle, const Type &type, std::size_t numElements,
                                 ReplicatedStreamMode mode = ReplicatedStreamMode::REPLICATE,
                                 const OptionFlags &options = {}) {
    return DataStream(
        ipupy::Object(ipupy_graph_add_fifo(raw(), handle.raw(), type.raw(), numElements, true,
                                           mode == ReplicatedStreamMode::BROADCAST, options.raw())));
  }
  DataStream addDeviceToHostFIFO(StringRef handle, const Type &type, std::size_t numElements,
                                 const OptionFlags &options = {}) {
    return DataStream(ipupy::Object(
        ipupy_graph_add_fifo(raw(), handle.raw(), type.raw(), numElements, false, false, options.raw())));
  }
  RemoteBuffer addRemoteBuffer(StringRef handle, const Type &type, std::size_t numElements,
                               std::size_t repeats = 1, bool rearrangeOnHost = false,
                               bool optimiseMemory = false) {
    const auto streams =
        ipupy::Object(ipupy_graph_add_remote_buffer(raw(), handle.raw(), type.raw(), numElements, repeats,
                                                    rearrangeOnHost, optimiseMemory))
            .list<DataStream>();
    return RemoteBuffer(streams[0], streams[1]);
  }
  void createHostWrite(StringRef handle, const Tensor &tensor, bool /*rearrangeOnHost*/ = false) {
    ipupy_graph_add_host_access(raw(), handle.raw(), tensor.raw(), true);
    ipupy::check();
  }
  void createHostRead(StringRef handle, const Tensor &tensor, bool /*rearrangeOnHost*/ = false) {
    ipupy_graph_add_host_access(raw(), handle.raw(), tensor.raw(), false);
    ipupy::check();
  }
  HostFunction addHostFunction(StringRef handle, ArrayRef<HostFunctionArgument> inputs,
                               ArrayRef<HostFunctionArgument> outputs) {
    const auto in = formats(inputs), out = formats(outputs);
    return HostFunction(ipupy::Object(ipupy_graph_add_host_function(
        raw(), handle.raw(), {in.data(), in.size()}, {out.data(), out.size()})));
  }

  // Descriptions, in JSON of ipupy's own whatever the format, and for Graphviz.
  void serialize(std::ostream &out, SerializationFormat) const {
    out << ipupy::Object(ipupy_graph_json(raw())).text();
  }
  void serialize(std::ostream &out, ArrayRef<program::Program>, SerializationFormat format) const {
    serialize(out, format);
  }
  void outputComputeGraph(std::ostream &out, ArrayRef<program::Program> = {}) const {
    out << ipupy::Object(ipupy_graph_dot(raw())).text();
  }
  void outputVertexGraph(std::ostream &out, ArrayRef<program::Program> = {}) const {
    outputComputeGraph(out);
  }
  void serializeTensors(std::ostream &, ArrayRef<Tensor>, SerializationFormat) const {
    ipupy::unsupported("Graph::serializeTensors");
  }
  std::vector<Tensor> deserializeTensors(std::istream &, SerializationFormat) {
    ipupy::unsupported("Graph::deserializeTensors");
  }

private:
  typedef std::map<std::string, PerfEstimateFunc> Estimators;

  Graph(IpupyOwned result, std::shared_ptr<Estimators> shared)
      : object(result), target(ipupy::Object(ipupy_graph_target(raw()))), estimators(std::move(shared)) {}

  static std::size_t product(ArrayRef<std::size_t> shape) {
    return std::accumulate(shape.begin(), shape.end(), std::size_t(1), std::multiplies<std::size_t>());
  }
  static std::vector<IpupyArgumentFormat> formats(ArrayRef<HostFunctionArgument> arguments) {
    std::vector<IpupyArgumentFormat> result;
    for (const HostFunctionArgument &argument : arguments)
      result.push_back({argument.type.raw(), argument.numElements});
    return result;
  }
  template <class Path> bool addFiles(const Path *begin, const Path *end, StringRef flags) {
    ipupy::Texts paths;
    for (; begin != end; ++begin) paths.add(*begin);
    ipupy_graph_add_codelets(raw(), paths, flags.raw());
    return ipupy::checked(true);
  }
  Tensor constant(const Type &type, ArrayRef<std::size_t> shape, IpupyHostValues values,
                  const DebugContext &debugContext, IpupyHandle metadata = nullptr) {
    return Tensor::adopt(ipupy_graph_add_constant(raw(), type.raw(), metadata, ipupy::sizes(shape), values,
                                                  debugContext.raw()));
  }
  void set(const Tensor &tensor, IpupyHostValues values) {
    ipupy_graph_set_initial_values(raw(), tensor.raw(), values);
    ipupy::check();
  }
  void set(const FieldRef &field, IpupyHostValues values) {
    give(field, {StringRef(field.name).raw(), {nullptr, 0}, false, values});
  }
  void give(const FieldRef &field, IpupyConnection connection) {
    if (field.indexed) ipupy_vertex_connect_element(raw(), field.vertex, field.index, connection);
    else ipupy_vertex_connect(raw(), field.vertex, connection);
    ipupy::check();
  }

  ipupy::Object object;
  Target target;
  std::shared_ptr<Estimators> estimators;
};

} // namespace poplar
