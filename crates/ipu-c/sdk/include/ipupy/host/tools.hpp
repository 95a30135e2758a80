// The libraries of Poplar's own profiling tools. Tracepoints have no effect, and their reports cannot be
// opened.
#pragma once

#include "errors.hpp"

namespace pvti {

struct TraceChannel {
  const char *name;
  bool enabled;
  TraceChannel(const char *channelName = "", bool isEnabled = true) : name(channelName), enabled(isEnabled) {}
};

struct Metadata {
  Metadata() {}
  explicit Metadata(const std::string &) {}
};

class Tracepoint {
public:
  template <class... Label> Tracepoint(TraceChannel *, const Label &...) {}
  ~Tracepoint() {}
  template <class... Label> static void begin(TraceChannel *, const Label &...) {}
  template <class... Label> static void end(TraceChannel *, const Label &...) {}
  template <class... Label> static void event(TraceChannel *, const Label &...) {}
};

inline bool checkTraceChannel(TraceChannel *) { return false; }
inline void enableTraceChannel(TraceChannel *) {}
inline void disableTraceChannel(TraceChannel *) {}
inline void closeTraceChannel(TraceChannel *) {}

struct Series {
  template <class T> void add(T) {}
};

struct Graph {
  Graph(const std::string &, const std::string &) {}
  Series addSeries(const std::string &) { return Series(); }
};

} // namespace pvti

namespace pva {

[[noreturn]] inline void noReports() {
  ipupy::unsupported("pva's reports", "set IPUPY_REPORT to a folder, and run `ipupy report` on it");
}

// The parts of a report that programs commonly read. They are declared so that those compile, and no call
// returns one.

struct Program {
  enum class Type {
    Sequence,
    Repeat,
    OnTileExecute,
    DoExchange,
    StreamCopyBegin,
    StreamCopyMid,
    StreamCopyEnd,
    Block,
    Unknown
  };
  std::string name() const { noReports(); }
  Type type() const { noReports(); }
  std::vector<std::shared_ptr<Program>> children() const { noReports(); }
};

struct Block {
  std::uint64_t cyclesFrom() const { noReports(); }
  std::uint64_t cyclesTo() const { noReports(); }
  std::shared_ptr<Program> program() const { noReports(); }
  bool isOverflow() const { noReports(); }
};

struct Graph {
  std::uint64_t numComputeSets() const { noReports(); }
  std::uint64_t numEdges() const { noReports(); }
  std::uint64_t numVars() const { noReports(); }
  std::uint64_t numVertices() const { noReports(); }
};

struct Target {
  std::uint64_t numTiles() const { noReports(); }
  std::uint64_t numIPUs() const { noReports(); }
  std::uint64_t bytesPerTile() const { noReports(); }
  double clockFrequency() const { noReports(); }
};

struct CompilationReport {
  Graph graph() const { noReports(); }
  Target target() const { noReports(); }
  std::vector<std::shared_ptr<Program>> programs() const { noReports(); }
};

struct ExecutionReport {
  std::vector<Block> blocks(std::uint64_t = 0) const { noReports(); }
};

struct PoplarVersion {
  std::string string() const { noReports(); }
};

struct Report {
  CompilationReport compilation() const { noReports(); }
  ExecutionReport execution() const { noReports(); }
  PoplarVersion poplarVersion() const { noReports(); }
};

inline Report openReport(const std::string &) { noReports(); }

} // namespace pva
