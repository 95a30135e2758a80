// Compiling and running programs.
#pragma once

#include "graph.hpp"
#include "profile.hpp"
#include "tools.hpp"

namespace poplar {

typedef OptionFlags RuntimeOptions;
typedef std::function<void(int, int)> ProgressFunc;

/// Compiled programs, which an Engine takes over.
class Executable {
public:
  Executable() {}
  explicit Executable(ipupy::Object compiled) : object(std::move(compiled)) {}
  Executable(Executable &&) = default;
  Executable &operator=(Executable &&) = default;

  /// Writes a note in place of machine code, so that a program that saves its executable on the way carries
  /// on.
  void serialize(std::ostream &out) const {
    std::cerr
        << "ipupy: warning: an Executable cannot be saved, so the file only holds a note that says so\n";
    out << "ipupy wrote this file in place of an executable. Compile the graph again to run it.\n";
  }
  static Executable deserialize(std::istream &) {
    ipupy::unsupported("Executable::deserialize",
                       "it runs no machine code, so build the graph and call compileGraph");
  }
  static Executable deserialize(std::istream &&in) { return deserialize(in); }

private:
  friend class Engine;
  ipupy::Object object;
};

inline Executable compileGraph(const Graph &graph, ArrayRef<program::Program> programs,
                               const OptionFlags &options = {}, ProgressFunc progress = ProgressFunc(),
                               const DebugContext & = {}) {
  if (progress) progress(0, 100);
  graph.completeEstimates();
  Executable executable(
      ipupy::Object(ipupy_engine_compile(graph.raw(), ipupy::handles(programs), options.raw())));
  if (progress) progress(100, 100);
  return executable;
}

class Engine {
public:
  typedef poplar::ProgressFunc ProgressFunc;
  /// A moment of simulated time.
  struct TimerTimePoint {
    IpupyElapsed elapsed;
  };

  Engine(const Graph &graph, ArrayRef<program::Program> programs, const OptionFlags &options = {},
         ProgressFunc progress = ProgressFunc(), const DebugContext & = {})
      : object(compileGraph(graph, programs, options, progress).object) {
    setPrintTensorStream(std::cerr);
  }
  Engine(const Graph &graph, std::initializer_list<program::Program> programs,
         const OptionFlags &options = {}, ProgressFunc progress = ProgressFunc(), const DebugContext & = {})
      : Engine(graph, ArrayRef<program::Program>(programs), options, progress) {}
  Engine(const Graph &graph, const program::Program &program, const OptionFlags &options = {},
         ProgressFunc progress = ProgressFunc(), const DebugContext & = {})
      : Engine(graph, ArrayRef<program::Program>(&program, 1), options, progress) {}
  Engine(Executable &&executable, const OptionFlags &options = {}) : object(std::move(executable.object)) {
    ipupy_engine_configure(raw(), options.raw());
    ipupy::check();
    setPrintTensorStream(std::cerr);
  }
  Engine(Engine &&) = default;
  Engine &operator=(Engine &&) = default;

  void load(const Device &device) {
    ipupy_engine_load(raw(), device.raw());
    ipupy::check();
  }
  /// Loading is one step here, which `deploy` takes.
  void prepare(const Device &device) { prepared = &device; }
  void deploy() { load(prepared ? *prepared : static_cast<const Device &>(Device())); }
  void run(unsigned program = 0, const std::string & /*debugName*/ = "") {
    ipupy_engine_run(raw(), program);
    ipupy::check();
  }
  void loadAndRun(const Device &device, unsigned program = 0) {
    load(device);
    run(program);
  }

  // Tensors and remote buffers. Without an end, a buffer has to have room for all of the data.
  void writeTensor(StringRef handle, const void *begin, const void *end = nullptr) {
    ipupy_engine_write(raw(), handle.raw(), buffer(begin, end));
    ipupy::check();
  }
  void readTensor(StringRef handle, void *begin, void *end = nullptr) {
    ipupy_engine_read(raw(), handle.raw(), buffer(begin, end));
    ipupy::check();
  }
  void writeTensor(StringRef handle, QuarterMetadata metadata, const void *begin, const void *end) {
    ipupy_engine_write_metadata(raw(), handle.raw(), metadata.getBinary());
    ipupy::check();
    writeTensor(handle, begin, end);
  }
  void readTensor(StringRef handle, QuarterMetadata &metadata, void *begin, void *end) {
    readTensor(handle, begin, end);
    metadata = QuarterMetadata(ipupy::checked(ipupy_engine_read_metadata(raw(), handle.raw())));
  }
  template <class T> void writeTensor(StringRef handle, ArrayRef<T> values) {
    writeTensor(handle, values.begin(), values.end());
  }
  template <class T> void writeTensor(StringRef handle, const std::vector<T> &values) {
    writeTensor(handle, ArrayRef<T>(values));
  }
  template <class T> void readTensor(StringRef handle, std::vector<T> &values) {
    readTensor(handle, values.data(), values.data() + values.size());
  }
  void copyToRemoteBuffer(const void *data, StringRef handle, std::uint64_t row, unsigned replica = 0) {
    ipupy_engine_copy_remote(raw(), handle.raw(), buffer(data, nullptr), row, replica, true);
    ipupy::check();
  }
  void copyFromRemoteBuffer(StringRef handle, void *data, std::uint64_t row, unsigned replica = 0) {
    ipupy_engine_copy_remote(raw(), handle.raw(), buffer(data, nullptr), row, replica, false);
    ipupy::check();
  }

  // Streams. One pointer is one transfer, and two are a ring of them. An index chooses one replica.
  void connectStream(StringRef handle, void *begin, void *end = nullptr) {
    connect(handle, ALL_REPLICAS, buffer(begin, end));
  }
  void connectStream(StringRef handle, unsigned index, void *begin, void *end = nullptr) {
    connect(handle, index, buffer(begin, end));
  }
  void connectStream(const DataStream &stream, void *begin, void *end = nullptr) {
    connectStream(stream.handle(), begin, end);
  }
  void connectStream(const DataStream &stream, unsigned index, void *begin, void *end = nullptr) {
    connectStream(stream.handle(), index, begin, end);
  }
  template <class T> void connectStream(StringRef handle, std::vector<T> &ring) {
    connectStream(handle, ring.data(), ring.data() + ring.size());
  }
  void connectStreamToCallback(StringRef handle, StreamCallbackHandle callback) {
    connect(handle, ALL_REPLICAS, std::move(callback));
  }
  void connectStreamToCallback(StringRef handle, unsigned index, StreamCallbackHandle callback) {
    connect(handle, index, std::move(callback));
  }
  void connectStreamToCallback(const DataStream &stream, StreamCallbackHandle callback) {
    connect(stream.handle(), ALL_REPLICAS, std::move(callback));
  }
  void connectStreamToCallback(const DataStream &stream, unsigned index, StreamCallbackHandle callback) {
    connect(stream.handle(), index, std::move(callback));
  }
  void connectHostFunction(StringRef handle, unsigned index, HostCallbackHandle callback) {
    ipupy_engine_connect_function(raw(), handle.raw(), index, ipupy::callback(std::move(callback)));
    ipupy::check();
  }

  void setPrintTensorStream(std::ostream &stream) {
    std::ostream *out = &stream;
    ipupy_engine_print_to(raw(), ipupy::callback([out](void *const *arguments) {
                            *out << StringRef(*static_cast<IpupyText *>(arguments[0])) << '\n';
                          }));
    ipupy::check();
  }
  /// A codelet's printf goes to the process's own output, so no other stream can be chosen.
  void setPrintStream(std::ostream &stream) {
    if (&stream != &std::cout && &stream != &std::cerr)
      ipupy::unsupported("Engine::setPrintStream", "a codelet's printf goes to the standard output");
  }

  // Profiles.
  void enableExecutionProfiling() { setProfiling(true); }
  void disableExecutionProfiling() { setProfiling(false); }
  void resetExecutionProfile() {
    ipupy_engine_reset_profile(raw());
    ipupy::check();
  }
  /// The options choose among the tables of Poplar's own summary, and have no effect.
  void printProfileSummary(std::ostream &out, const OptionFlags & = {}) const {
    out << ipupy::Object(ipupy_engine_summary(raw(), true)).text();
  }
  void reportIntervals(std::ostream &out) const { printProfileSummary(out); }
  ProfileValue getGraphProfile() const {
    return ProfileValue(ipupy::Object(ipupy_engine_profile(raw(), false)));
  }
  ProfileValue getExecutionProfile() const {
    return ProfileValue(ipupy::Object(ipupy_engine_profile(raw(), true)));
  }
  ProfileValue getProfile() const { return getExecutionProfile(); }
  pva::Report getReport(bool = true) const { return pva::openReport(""); }
  TimerTimePoint getTimeStamp() const { return {ipupy::checked(ipupy_engine_elapsed(raw()))}; }
  static std::string reportTiming(const TimerTimePoint &start, const TimerTimePoint &end) {
    std::ostringstream text;
    text << "Simulated time: " << end.elapsed.seconds - start.elapsed.seconds << " s, "
         << end.elapsed.cycles - start.elapsed.cycles << " cycles";
    return text.str();
  }

private:
  enum { ALL_REPLICAS = -1 };

  IpupyHandle raw() const { return object.raw(); }
  static IpupyBuffer buffer(const void *begin, const void *end) {
    return {static_cast<std::uint8_t *>(const_cast<void *>(begin)),
            static_cast<std::uint8_t *>(const_cast<void *>(end))};
  }
  void connect(StringRef handle, IpupyReplica replica, IpupyBuffer ring) {
    ipupy_engine_connect_buffer(raw(), handle.raw(), replica, ring);
    ipupy::check();
  }
  void connect(StringRef handle, IpupyReplica replica, StreamCallbackHandle callback) {
    ipupy_engine_connect_callback(raw(), handle.raw(), replica, ipupy::callback(std::move(callback)));
    ipupy::check();
  }
  void setProfiling(bool isOn) {
    ipupy_engine_set_profiling(raw(), isOn);
    ipupy::check();
  }

  ipupy::Object object;
  const Device *prepared = nullptr;
};

} // namespace poplar
