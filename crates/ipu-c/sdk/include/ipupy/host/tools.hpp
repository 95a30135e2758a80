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

/// Declared so that programs compile. No call returns one.
class Report {};

inline Report openReport(const std::string &) {
  ipupy::unsupported("pva's reports", "set IPUPY_REPORT to a folder, and run `ipupy report` on it");
}

} // namespace pva
