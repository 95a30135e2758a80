// The ways between a graph and the host, and the host's ends of them.
#pragma once

#include "types.hpp"

namespace poplar {

enum class ReplicatedStreamMode { REPLICATE, BROADCAST };
enum class DataStreamType { HostToDeviceFIFO, DeviceToHostFIFO, HostToDeviceBuffer, DeviceToHostBuffer };

inline bool isDeviceToHost(DataStreamType type) {
  return type == DataStreamType::DeviceToHostFIFO || type == DataStreamType::DeviceToHostBuffer;
}
inline bool isHostToDevice(DataStreamType type) { return !isDeviceToHost(type); }
inline bool isRemoteBuffer(DataStreamType type) { return type >= DataStreamType::HostToDeviceBuffer; }

/// A stream in one direction between the host and the device.
class DataStream {
public:
  DataStream() {}
  explicit DataStream(ipupy::Object stream) : object(std::move(stream)) {}
  IpupyHandle raw() const { return object.raw(); }

  std::string handle() const { return StringRef(facts().handle); }
  std::size_t numElements() const { return facts().num_elements; }
  unsigned replicationFactor() const { return unsigned(facts().replication_factor); }
  ReplicatedStreamMode replicatedMode() const { return ReplicatedStreamMode(facts().is_broadcast); }
  DataStreamType type() const { return DataStreamType(facts().stream_type); }
  Type elementType() const { return Type(facts().element_type); }

private:
  friend class RemoteBuffer;
  IpupyStreamFacts facts() const { return ipupy::checked(ipupy_stream_facts(raw())); }

  ipupy::Object object;
};

/// Rows of memory off the chip, with a stream each way.
class RemoteBuffer {
public:
  RemoteBuffer() {}
  RemoteBuffer(DataStream hostToIpu, DataStream ipuToHost)
      : in(std::move(hostToIpu)), out(std::move(ipuToHost)) {}

  std::string handle() const { return in.handle(); }
  DataStream getHostToIpuStream() const { return in; }
  DataStream getIpuToHostStream() const { return out; }
  std::size_t numElements() const { return in.numElements(); }
  std::size_t getRepeats() const { return in.facts().repeats; }
  Type elementType() const { return in.elementType(); }
  bool isRearrangeOnHost() const { return in.facts().is_rearranged_on_host; }
  bool isOptimisedForMemory() const { return in.facts().is_optimised_for_memory; }
  bool operator==(const RemoteBuffer &other) const { return in.raw() == other.in.raw(); }
  bool operator!=(const RemoteBuffer &other) const { return !(*this == other); }

private:
  DataStream in, out;
};

/// The host's end of a FIFO. For each input, `prefetch` is asked first, then `fetch` if that had nothing, and
/// then `complete` is called. An output goes to `fetch`.
class StreamCallback {
public:
  enum class Result { Success, NotAvailable };
  virtual ~StreamCallback() {}
  virtual Result prefetch(void *data) = 0;
  virtual void fetch(void *data) = 0;
  virtual void complete() = 0;
  /// Never called, since nothing is fetched before it is needed.
  virtual void invalidatePrefetched() {}
};

/// A callback that never prefetches.
class LegacyStreamCallback : public StreamCallback {
public:
  Result prefetch(void *) final { return Result::NotAvailable; }
  void complete() final {}
  void invalidatePrefetched() final {}
};

/// Owns a StreamCallback, or a function that takes a pointer to the data.
class StreamCallbackHandle {
public:
  template <class Callback,
            class = typename std::enable_if<std::is_base_of<StreamCallback, Callback>::value>::type>
  StreamCallbackHandle(std::unique_ptr<Callback> given) : callback(std::move(given)) {}
  template <class Function, class = decltype(std::declval<Function &>()(static_cast<void *>(nullptr)))>
  StreamCallbackHandle(Function function) : callback(new Wrapped<Function>(std::move(function))) {}
  operator std::unique_ptr<StreamCallback>() && { return std::move(callback); }

  /// Carries out one transfer. The library passes its data, and whether it is an input.
  void operator()(void *const *arguments) {
    const bool isInput = *static_cast<const bool *>(arguments[1]);
    if (!isInput || callback->prefetch(arguments[0]) != StreamCallback::Result::Success)
      callback->fetch(arguments[0]);
    if (isInput) callback->complete();
  }

private:
  template <class Function> struct Wrapped : LegacyStreamCallback {
    explicit Wrapped(Function given) : function(std::move(given)) {}
    void fetch(void *data) override { function(data); }
    Function function;
  };

  std::unique_ptr<StreamCallback> callback;
};

/// A function of the host's that programs can call.
class HostFunction {
public:
  HostFunction() {}
  explicit HostFunction(ipupy::Object function) : object(std::move(function)) {}
  IpupyHandle raw() const { return object.raw(); }

private:
  ipupy::Object object;
};

class HostCallback {
public:
  virtual ~HostCallback() {}
  virtual void operator()(ArrayRef<const void *> inputs, ArrayRef<void *> outputs) = 0;
};

/// Owns a HostCallback, or a function with the same arguments.
class HostCallbackHandle {
public:
  template <class Callback,
            class = typename std::enable_if<std::is_base_of<HostCallback, Callback>::value>::type>
  HostCallbackHandle(std::unique_ptr<Callback> given) : callback(std::move(given)) {}
  template <class Function,
            class = decltype(std::declval<Function &>()(ArrayRef<const void *>(), ArrayRef<void *>()))>
  HostCallbackHandle(Function function) : callback(new Wrapped<Function>(std::move(function))) {}

  /// Carries out one call. The library passes the two counts, the inputs and then the outputs.
  void operator()(void *const *arguments) {
    const std::size_t *counts = static_cast<const std::size_t *>(arguments[0]);
    (*callback)(ArrayRef<const void *>(arguments + 1, counts[0]),
                ArrayRef<void *>(arguments + 1 + counts[0], counts[1]));
  }

private:
  template <class Function> struct Wrapped : HostCallback {
    explicit Wrapped(Function given) : function(std::move(given)) {}
    void operator()(ArrayRef<const void *> inputs, ArrayRef<void *> outputs) override {
      function(inputs, outputs);
    }
    Function function;
  };

  std::unique_ptr<HostCallback> callback;
};

} // namespace poplar
