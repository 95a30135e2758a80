// Devices, and the two places that they come from.
#pragma once

#include "target.hpp"

namespace IPUAttributes {
/// Only what a simulator knows.
enum class AttributeId { DeviceId, IpuArchitecture, NumIpus, TilesPerIpu, ClockFrequency };
} // namespace IPUAttributes

namespace poplar {

/// Something that runs programs. It can be moved, but not copied.
class Device {
public:
  Device() {}
  explicit Device(ipupy::Object device)
      : object(std::move(device)), target(ipupy::Object(ipupy_device_target(raw()))) {}
  Device(Device &&) = default;
  Device &operator=(Device &&) = default;
  IpupyHandle raw() const { return object.raw(); }

  static Device createCPUDevice(unsigned numOfIPUs = 1) {
    return Device(ipupy::Object(ipupy_device_of_cpu(numOfIPUs)));
  }
  static Device createSimulatorDevice(const Target &simulated, const OptionFlags &options = {}) {
    ipupy::checkTargetOptions(options);
    return Device(ipupy::Object(ipupy_device_of_target(simulated.raw())));
  }
  /// Moves this device into one that shows fewer tiles.
  Device createVirtualDevice(unsigned tilesPerIPU) {
    return Device(ipupy::Object(ipupy_device_virtual(raw(), tilesPerIPU)));
  }

  unsigned getId() const { return call<unsigned>(IpupyDeviceMethod_Id)[0]; }
  const Target &getTarget() const { return target; }
  bool attach() const { return call<int>(IpupyDeviceMethod_Attach)[0]; }
  void detach() const { call<int>(IpupyDeviceMethod_Detach); }
  void reset() const { call<int>(IpupyDeviceMethod_Reset); }
  bool isAttached() const { return call<int>(IpupyDeviceMethod_IsAttached)[0]; }
  bool hasGateway() const { return call<int>(IpupyDeviceMethod_HasGateway)[0]; }
  bool supportsRemoteBuffers() const { return call<int>(IpupyDeviceMethod_SupportsRemoteBuffers)[0]; }
  void getDriverVersion(unsigned &major, unsigned &minor, unsigned &point) const {
    const auto parts = call<unsigned>(IpupyDeviceMethod_DriverVersion);
    std::tie(major, minor, point) = std::tie(parts[0], parts[1], parts[2]);
  }
  std::vector<unsigned> getDriverIDs() const { return call<unsigned>(IpupyDeviceMethod_DriverIds); }
  std::vector<int> getNumaTopology() const { return call<int>(IpupyDeviceMethod_NumaTopology); }
  std::vector<int> getNumaNodesUsedForIPUs() const { return call<int>(IpupyDeviceMethod_NumaNodesUsed); }

  std::string getAttribute(IPUAttributes::AttributeId attribute) const {
    return ipupy::Object(ipupy_device_attribute(raw(), std::size_t(attribute))).text();
  }
  std::map<std::string, std::string> getAttributes() const {
    const auto texts = ipupy::Object(ipupy_device_attributes(raw())).list();
    std::map<std::string, std::string> attributes;
    for (std::size_t i = 0; i < texts.size(); i += 2) attributes[texts[i].text()] = texts[i + 1].text();
    return attributes;
  }

private:
  template <class T> std::vector<T> call(IpupyDeviceMethod method) const {
    return ipupy::Object(ipupy_device_call(raw(), method)).sizes<T>();
  }

  ipupy::Object object;
  Target target;
};

/// The simulated machine that the variable IPUPY_MACHINE describes.
class DeviceManager {
public:
  DeviceManager() : object(ipupy_manager_new()) {}
  static DeviceManager createDeviceManager() { return DeviceManager(); }

  std::vector<Device> getDevices(const OptionFlags &options = {}) const {
    return getDevices(TargetType::IPU, 0, options);
  }
  std::vector<Device> getDevices(TargetType type, unsigned numIPUs, const OptionFlags &options = {}) const {
    ipupy::checkTargetOptions(options);
    return ipupy::Object(ipupy_manager_devices(object.raw(), std::size_t(type), numIPUs)).list<Device>();
  }
  Device getDevice(unsigned id, const OptionFlags &options = {}) const {
    ipupy::checkTargetOptions(options);
    return Device(ipupy::Object(ipupy_manager_device(object.raw(), id)));
  }
  std::size_t getNumDevices() const { return getDevices().size(); }
  std::vector<unsigned> getChildDeviceIds(unsigned parent, unsigned numChildDeviceIpus = 1) const {
    if (numChildDeviceIpus != 1) ipupy::unsupported("getChildDeviceIds for children of several IPUs");
    return ipupy::Object(ipupy_manager_children(object.raw(), parent)).sizes<unsigned>();
  }

private:
  ipupy::Object object;
};

struct GlobalExchangeFlow {
  unsigned src, dst;
  GlobalExchangeFlow(unsigned source, unsigned destination) : src(source), dst(destination) {}
  bool operator==(const GlobalExchangeFlow &other) const { return src == other.src && dst == other.dst; }
};

/// A bandwidth, in bits per second, that some flows between IPUs have to share.
struct GlobalExchangeConstraint {
  double bandwidth;
  std::vector<GlobalExchangeFlow> flows;
  GlobalExchangeConstraint(double bitsPerSecond, ArrayRef<GlobalExchangeFlow> sharers)
      : bandwidth(bitsPerSecond), flows(sharers.cloneAsVector()) {}
  bool operator==(const GlobalExchangeConstraint &other) const {
    return bandwidth == other.bandwidth && flows == other.flows;
  }
};

// The members of an IPUModel that are numbers or flags, with the names that the library has for them.
#define IPUPY_MODEL_MEMBERS(X)                                                                               \
  X(unsigned, numIPUs, "num_ipus")                                                                           \
  X(unsigned, tilesPerSuperTile, "tiles_per_super_tile")                                                     \
  X(unsigned, tilesPerIPU, "tiles_per_ipu")                                                                  \
  X(unsigned, numWorkerContexts, "num_worker_contexts")                                                      \
  X(unsigned, memoryBytesPerTile, "memory_bytes_per_tile")                                                   \
  X(double, tileClockFrequency, "tile_clock_frequency")                                                      \
  X(unsigned, exchangeBytesPerCycle, "exchange_bytes_per_cycle")                                             \
  X(unsigned, memcpyBytesPerCycle, "memcpy_bytes_per_cycle")                                                 \
  X(unsigned, instructionBytes, "instruction_bytes")                                                         \
  X(bool, supportsSuperTileSendReceive, "supports_super_tile_send_receive")                                  \
  X(unsigned, interleavedMemoryElementIndex, "interleaved_memory_element_index")                             \
  X(unsigned, minIPUSyncDelay, "min_ipu_sync_delay")                                                         \
  X(unsigned, globalSyncCycles, "global_sync_cycles")                                                        \
  X(unsigned, globalExchangePacketBytes, "global_exchange_packet_bytes")                                     \
  X(unsigned, tileLocalSyncSyncDelay, "tile_local_sync_sync_delay")                                          \
  X(unsigned, tileLocalSyncExitDelay, "tile_local_sync_exit_delay")                                          \
  X(unsigned, numStrideBits, "num_stride_bits")                                                              \
  X(unsigned, dataPathWidth, "data_path_width")                                                              \
  X(unsigned, fp8ConvUnitMaxPipelineDepth, "fp8_conv_unit_max_pipeline_depth")                               \
  X(unsigned, fp16ConvUnitMaxPipelineDepth, "fp16_conv_unit_max_pipeline_depth")                             \
  X(unsigned, fp32ConvUnitMaxPipelineDepth, "fp32_conv_unit_max_pipeline_depth")                             \
  X(unsigned, fp8ConvUnitInputLoadElemsPerCycle, "fp8_conv_unit_input_load_elems_per_cycle")                 \
  X(unsigned, fp16ConvUnitInputLoadElemsPerCycle, "fp16_conv_unit_input_load_elems_per_cycle")               \
  X(unsigned, fp32ConvUnitInputLoadElemsPerCycle, "fp32_conv_unit_input_load_elems_per_cycle")               \
  X(unsigned, fp16InFp16OutConvUnitsPerTile, "fp16_in_fp16_out_conv_units_per_tile")                         \
  X(unsigned, fp16InFp32OutConvUnitsPerTile, "fp16_in_fp32_out_conv_units_per_tile")                         \
  X(unsigned, fp32InFp32OutConvUnitsPerTile, "fp32_in_fp32_out_conv_units_per_tile")                         \
  X(unsigned, fp8InFp16OutConvUnitsPerTile, "fp8_in_fp16_out_conv_units_per_tile")                           \
  X(unsigned, convUnitCoeffLoadBytesPerCycle, "conv_unit_coeff_load_bytes_per_cycle")                        \
  X(unsigned, supervisorInstrFetchDelay, "supervisor_instr_fetch_delay")                                     \
  X(unsigned, workerInstrFetchDelay, "worker_instr_fetch_delay")                                             \
  X(unsigned, maxImmediateOffsetInRunInstr, "max_immediate_offset_in_run_instr")                             \
  X(unsigned, atomicStoreGranularity, "atomic_store_granularity")                                            \
  X(bool, compileIPUCode, "compile_ipu_code")

/// A description of some IPUs, any part of which can be changed.
struct IPUModel {
  enum class RelativeSyncDelayType { AUTO, NO_DELAY };

  std::string IPUVersion;
  RelativeSyncDelayType relativeSyncDelay = RelativeSyncDelayType::AUTO;
  std::vector<GlobalExchangeConstraint> globalExchangeConstraints;
#define IPUPY_DECLARE(type, member, name) type member;
  IPUPY_MODEL_MEMBERS(IPUPY_DECLARE)
#undef IPUPY_DECLARE

  explicit IPUModel(const char *version = "ipu2") : IPUVersion(version) {
    const Target chip = Target::createIPUTarget(1, version);
#define IPUPY_READ(type, member, name) member = chip.attribute<type>(name);
    IPUPY_MODEL_MEMBERS(IPUPY_READ)
#undef IPUPY_READ
  }

  Device createDevice(OptionFlags options = {}, bool accurateHalf = false,
                      unsigned deviceManagerId = std::numeric_limits<unsigned>::max()) const {
    ipupy::checkTargetOptions(options);
    ipupy::Texts names;
    std::vector<double> values;
#define IPUPY_WRITE(type, member, name) names.add(name), values.push_back(member);
    IPUPY_MODEL_MEMBERS(IPUPY_WRITE)
#undef IPUPY_WRITE
    std::vector<std::vector<std::size_t>> flows(globalExchangeConstraints.size());
    std::vector<IpupyConstraint> constraints;
    for (std::size_t i = 0; i < flows.size(); ++i) {
      for (const GlobalExchangeFlow &flow : globalExchangeConstraints[i].flows)
        flows[i].insert(flows[i].end(), {flow.src, flow.dst});
      constraints.push_back({globalExchangeConstraints[i].bandwidth, ipupy::sizes(flows[i])});
    }
    const IpupyModelMembers members = {StringRef(IPUVersion).raw(),
                                       names,
                                       {values.data(), values.size()},
                                       relativeSyncDelay == RelativeSyncDelayType::AUTO,
                                       {constraints.data(), constraints.size()}};
    return Device(ipupy::Object(ipupy_device_of_model(&members, accurateHalf, deviceManagerId)));
  }

  bool operator==(const IPUModel &other) const {
#define IPUPY_COMPARE(type, member, name) &&member == other.member
    return IPUVersion == other.IPUVersion && relativeSyncDelay == other.relativeSyncDelay &&
           globalExchangeConstraints == other.globalExchangeConstraints IPUPY_MODEL_MEMBERS(IPUPY_COMPARE);
#undef IPUPY_COMPARE
  }
  bool operator!=(const IPUModel &other) const { return !(*this == other); }
};

#undef IPUPY_MODEL_MEMBERS

} // namespace poplar
