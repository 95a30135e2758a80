// Counting cycles, the floating-point controls, halves on the host, and the version.
#pragma once

#include "graph.hpp"

namespace poplar {

/// Times all that `prog` holds so far. The result has the low and the high word of the count.
inline Tensor cycleCount(Graph &graph, program::Sequence &prog, unsigned tile,
                         const DebugContext &debugContext = {}) {
  return Tensor::adopt(ipupy_cycle_count(graph.raw(), prog.slot(), tile, debugContext.raw()));
}
inline Tensor cycleCount(Graph &graph, program::Sequence &prog, unsigned tile, SyncType,
                         const DebugContext &debugContext = {}) {
  return cycleCount(graph, prog, tile, debugContext);
}
inline Tensor cycleStamp(Graph &, program::Sequence &, unsigned, SyncType, const DebugContext & = {}) {
  ipupy::unsupported("cycleStamp", "use cycleCount");
}

struct FloatingPointBehaviour {
  bool inv, div0, oflo, esr, nanoo;
  FloatingPointBehaviour(bool invalid = true, bool divideByZero = true, bool overflow = true,
                         bool stochasticRounding = true, bool nanOnOverflow = true)
      : inv(invalid), div0(divideByZero), oflo(overflow), esr(stochasticRounding), nanoo(nanOnOverflow) {}
};

inline void setFloatingPointBehaviour(Graph &graph, program::Sequence &prog, const FloatingPointBehaviour &to,
                                      const DebugContext &debugContext = {}) {
  ipupy_set_floating_point_behaviour({graph.raw(), prog.slot(), debugContext.raw()},
                                     {to.inv, to.div0, to.oflo, to.esr, to.nanoo});
  ipupy::check();
}
inline void setStochasticRounding(Graph &graph, program::Sequence &prog, bool isOn,
                                  const DebugContext &debugContext = {}) {
  ipupy_set_stochastic_rounding({graph.raw(), prog.slot(), debugContext.raw()}, isOn);
  ipupy::check();
}

inline Tensor getHwSeeds(Graph &, program::Sequence &, const DebugContext & = {}) {
  ipupy::unsupported("getHwSeeds", "give poprand a seed tensor");
}
inline void setHwSeeds(Graph &, const Tensor &, program::Sequence &, const DebugContext & = {}) {
  ipupy::unsupported("setHwSeeds", "use poprand::setSeed");
}

#define IPUPY_HALF_COPIES(Name, T)                                                                           \
  inline void copy##Name##ToDeviceHalf(const Target &, const T *source, void *destination,                   \
                                       std::size_t count) {                                                  \
    ipupy_values_cast(ipupy::values(source, count), HALF.raw(), destination);                                \
    ipupy::check();                                                                                          \
  }                                                                                                          \
  inline void copyDeviceHalfTo##Name(const Target &, const void *source, T *destination,                     \
                                     std::size_t count) {                                                    \
    ipupy_values_cast(ipupy::halves(source, count), ipupy::hostType<T>(), destination);                      \
    ipupy::check();                                                                                          \
  }
IPUPY_HALF_COPIES(Float, float)
IPUPY_HALF_COPIES(Double, double)
#undef IPUPY_HALF_COPIES

/// The version of Poplar whose API this is.
inline std::string versionString() { return "3.4.0 (ipupy)"; }
inline std::string packageHash() { return "ipupy"; }

} // namespace poplar
