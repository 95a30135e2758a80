// The debug information of a library's operation. Its name reaches the profile. Its arguments and outputs
// only feed Poplar's own tools, and have no effect.
#pragma once

#include "../poplar.hpp"

namespace poputil {

struct ArgType {
  template <class T> ArgType(const std::string &, const T &) {}
};

class OpDebugInfo : public poplar::DebugInfo {
public:
  OpDebugInfo(const poplar::DebugContext &debugContext, std::string) : DebugInfo(debugContext, "poplibs") {}
  void add(std::string, const std::vector<ArgType> &) {}
  template <class T> void add(std::string, const T &) {}
};

class PoplibsOpDebugInfo : public OpDebugInfo {
public:
  PoplibsOpDebugInfo(const poplar::DebugContext &debugContext, const std::vector<ArgType> & = {},
                     const std::string &api = "")
      : OpDebugInfo(debugContext, api) {}
  void addOutputs(const std::vector<ArgType> &) {}
  void addOutput(const poplar::Tensor &) {}
};

} // namespace poputil

namespace ipupy {
/// Uses its arguments, so that the compiler does not warn about those that a program only records.
template <class... Args> std::vector<poputil::ArgType> unrecorded(const Args &...) { return {}; }
} // namespace ipupy

#define DI_ARGS(...) ipupy::unrecorded(__VA_ARGS__)
