// Poplar's exception classes, and how a failure in the library becomes one of them.
#pragma once

#include "../abi.h"
#include "standard.hpp"

namespace poplar {

struct poplar_error : std::runtime_error {
  /// The name of the class that was thrown.
  std::string type;
  explicit poplar_error(const std::string &message) : std::runtime_error(message), type("poplar_error") {}
};

#define IPUPY_ERROR(name, base)                                                                              \
  struct name : base {                                                                                       \
    explicit name(const std::string &message) : base(message) { type = #name; }                              \
  };
IPUPY_ERROR(control_program_error, poplar_error)
IPUPY_ERROR(file_load_error, poplar_error)
IPUPY_ERROR(graph_connection_error, poplar_error)
IPUPY_ERROR(graph_cycle_error, poplar_error)
IPUPY_ERROR(graph_object_creation_error, poplar_error)
IPUPY_ERROR(graph_object_load_error, poplar_error)
IPUPY_ERROR(graph_program_compilation_error, poplar_error)
IPUPY_ERROR(graph_recursion_error, poplar_error)
IPUPY_ERROR(graph_replication_error, poplar_error)
IPUPY_ERROR(index_error, poplar_error)
IPUPY_ERROR(invalid_machine_model, poplar_error)
IPUPY_ERROR(invalid_option, poplar_error)
IPUPY_ERROR(invalid_tile_mapping, poplar_error)
IPUPY_ERROR(link_error, poplar_error)
IPUPY_ERROR(memory_elem_constraints_error, poplar_error)
IPUPY_ERROR(missing_graph_profile, poplar_error)
IPUPY_ERROR(missing_perf_estimate, poplar_error)
IPUPY_ERROR(no_environment, poplar_error)
IPUPY_ERROR(no_size_specified, poplar_error)
IPUPY_ERROR(overflow_error, poplar_error)
IPUPY_ERROR(parse_error, poplar_error)
IPUPY_ERROR(profiling_disabled, poplar_error)
IPUPY_ERROR(stream_connection_error, poplar_error)
IPUPY_ERROR(stream_memory_allocation_error, poplar_error)
IPUPY_ERROR(symbol_error, poplar_error)
IPUPY_ERROR(tensor_creation_error, poplar_error)
IPUPY_ERROR(tensor_io_state_error, poplar_error)
IPUPY_ERROR(type_error, poplar_error)
IPUPY_ERROR(unknown_field, poplar_error)
IPUPY_ERROR(unknown_vertex_type, poplar_error)
IPUPY_ERROR(runtime_error, poplar_error)
IPUPY_ERROR(application_runtime_error, runtime_error)
IPUPY_ERROR(system_runtime_error, runtime_error)
IPUPY_ERROR(recoverable_runtime_error, system_runtime_error)
IPUPY_ERROR(unrecoverable_runtime_error, system_runtime_error)
IPUPY_ERROR(unknown_runtime_error, system_runtime_error)
#undef IPUPY_ERROR

/// A tile needs more memory than it has. The message names the tile and its largest variables.
struct graph_memory_allocation_error : poplar_error {
  /// Always empty. Set IPUPY_REPORT to have the memory report saved.
  std::string profilePath;
  explicit graph_memory_allocation_error(const std::string &message) : poplar_error(message) {
    type = "graph_memory_allocation_error";
  }
};

} // namespace poplar

namespace poputil {

/// A call of a library got an argument that it cannot take.
struct poplibs_error : std::runtime_error {
  std::string type;
  explicit poplibs_error(const std::string &message) : std::runtime_error(message), type("poplibs_error") {}
};

} // namespace poputil

namespace ipupy {

/// What a callback threw. It waits here while the library unwinds, on the thread that called the library.
inline std::exception_ptr &callbackException() {
  static thread_local std::exception_ptr exception;
  return exception;
}

[[noreturn]] inline void throwFailure(IpupyErrorClass errorClass, IpupyOwned failure) {
  const IpupyText text = ipupy_text(failure);
  const std::string message(text.data, text.len);
  ipupy_release(failure);
  std::exception_ptr thrown;
  std::swap(thrown, callbackException());
  if (thrown) std::rethrow_exception(thrown);
  switch (errorClass) {
#define IPUPY_THROW(name, exception)                                                                         \
  case IpupyErrorClass_##name:                                                                               \
    throw exception(message);
    IPUPY_THROW(Application, poplar::application_runtime_error)
    IPUPY_THROW(Callback, poplar::application_runtime_error)
    IPUPY_THROW(Compilation, poplar::graph_program_compilation_error)
    IPUPY_THROW(Connection, poplar::graph_connection_error)
    IPUPY_THROW(ControlProgram, poplar::control_program_error)
    IPUPY_THROW(FileLoad, poplar::graph_object_load_error)
    IPUPY_THROW(Index, poplar::index_error)
    IPUPY_THROW(InvalidModel, poplar::invalid_machine_model)
    IPUPY_THROW(InvalidOption, poplar::invalid_option)
    IPUPY_THROW(Library, poputil::poplibs_error)
    IPUPY_THROW(ObjectCreation, poplar::graph_object_creation_error)
    IPUPY_THROW(Runtime, poplar::runtime_error)
    IPUPY_THROW(StreamConnection, poplar::stream_connection_error)
    IPUPY_THROW(TensorCreation, poplar::tensor_creation_error)
    IPUPY_THROW(TileMapping, poplar::invalid_tile_mapping)
    IPUPY_THROW(TileMemory, poplar::graph_memory_allocation_error)
    IPUPY_THROW(Type, poplar::type_error)
    IPUPY_THROW(UnknownField, poplar::unknown_field)
    IPUPY_THROW(UnknownVertex, poplar::unknown_vertex_type)
#undef IPUPY_THROW
  default:
    throw poplar::poplar_error(message);
  }
}

/// Throws if the latest call of the library on this thread failed. Every call is followed by this.
inline void check() {
  IpupyErrorClass errorClass = IpupyErrorClass_General;
  if (IpupyOwned failure = ipupy_take_failure(&errorClass)) throwFailure(errorClass, failure);
}

template <class T> T checked(T result) {
  check();
  return result;
}

/// For a call that is declared so that programs compile, but that cannot be carried out.
[[noreturn]] inline void unsupported(const char *call, const char *advice = "") {
  throw poplar::poplar_error(std::string("ipupy cannot carry out ") + call + (*advice ? ": " : "") + advice);
}

} // namespace ipupy
