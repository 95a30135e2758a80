// The description of the machine that a graph is built for.
#pragma once

#include "options.hpp"
#include "types.hpp"

namespace ipupy {
inline void checkTargetOptions(const poplar::OptionFlags &options) {
  ipupy_target_check_options(options.raw());
  check();
}
} // namespace ipupy

namespace poplar {

enum class TargetType { IPU, IPU_MODEL, CPU };

inline std::string toString(TargetType type) {
  return type == TargetType::IPU ? "IPU" : type == TargetType::IPU_MODEL ? "IPU_MODEL" : "CPU";
}

enum class IpuLinkConfiguration { Default, BarleyTwist, SlidingWindow, None };
enum class IpuLinkTopology { Mesh, Torus, Default };

class Target {
public:
  Target() {}
  explicit Target(ipupy::Object target) : object(std::move(target)) {}
  IpupyHandle raw() const { return object.raw(); }

  static Target createCPUTarget(bool accurateHalf = false, unsigned numIPUs = 1) {
    return adopt(ipupy_target_of_cpu(numIPUs, accurateHalf));
  }
  /// `system` is an architecture, such as "ipu2", or a machine, such as "IPU-POD16".
  static Target createIPUTarget(unsigned numIPUs, StringRef system, const OptionFlags &options = {}) {
    return createIPUTarget(numIPUs, 0, system, options);
  }
  static Target createIPUTarget(unsigned numIPUs, unsigned tilesPerIPU, StringRef system,
                                const OptionFlags &options = {}) {
    ipupy::checkTargetOptions(options);
    return adopt(ipupy_target_of_system(system.raw(), numIPUs, tilesPerIPU));
  }
  Target createVirtualTarget(unsigned numIPUs, unsigned tilesPerIPU) const {
    return adopt(ipupy_target_virtual(raw(), numIPUs, tilesPerIPU));
  }

  TargetType getTargetType() const { return TargetType(ipupy::checked(ipupy_target_type(raw()))); }
  StringRef getTargetArchString() const {
    return StringRef(ipupy::checked(ipupy_target_architecture(raw())));
  }
  StringRef getTargetSystemString() const { return getTargetArchString(); }
  unsigned getNumTiles() const { return unsigned(ipupy::checked(ipupy_target_num_tiles(raw()))); }
  unsigned getBytesPerTile() const { return attribute<unsigned>("memory_bytes_per_tile"); }
  std::uint64_t getMemoryBytes() const { return std::uint64_t(getBytesPerTile()) * getNumTiles(); }
  unsigned getTilesPerSharedExchangeBus() const { return attribute<unsigned>("tiles_per_super_tile"); }
  bool supportsExchangeBusSharing() const { return attribute<bool>("supports_super_tile_send_receive"); }
  unsigned getNumIPUs() const { return attribute<unsigned>("num_ipus"); }
  unsigned getTilesPerIPU() const { return attribute<unsigned>("tiles_per_ipu"); }
  unsigned getNumWorkerContexts() const { return attribute<unsigned>("num_worker_contexts"); }
  double getTileClockFrequency() const { return attribute<double>("tile_clock_frequency"); }
  unsigned getExchangeBytesPerCycle() const { return attribute<unsigned>("exchange_bytes_per_cycle"); }
  unsigned getMemcpyBytesPerCycle() const { return attribute<unsigned>("memcpy_bytes_per_cycle"); }
  unsigned getInstructionBytes() const { return attribute<unsigned>("instruction_bytes"); }
  unsigned getInterleavedMemoryElementIndex() const {
    return attribute<unsigned>("interleaved_memory_element_index");
  }
  unsigned getMinIPUSyncDelay() const { return attribute<unsigned>("min_ipu_sync_delay"); }
  unsigned getGlobalSyncCycles() const { return attribute<unsigned>("global_sync_cycles"); }
  unsigned getGlobalExchangePacketBytes() const {
    return attribute<unsigned>("global_exchange_packet_bytes");
  }
  unsigned getTileLocalSyncSyncDelay() const { return attribute<unsigned>("tile_local_sync_sync_delay"); }
  unsigned getTileLocalSyncExitDelay() const { return attribute<unsigned>("tile_local_sync_exit_delay"); }
  unsigned getNumStrideBits() const { return attribute<unsigned>("num_stride_bits"); }
  unsigned getDataPathWidth() const { return attribute<unsigned>("data_path_width"); }
  unsigned getFp8ConvUnitMaxPipelineDepth() const {
    return attribute<unsigned>("fp8_conv_unit_max_pipeline_depth");
  }
  unsigned getFp16ConvUnitMaxPipelineDepth() const {
    return attribute<unsigned>("fp16_conv_unit_max_pipeline_depth");
  }
  unsigned getFp32ConvUnitMaxPipelineDepth() const {
    return attribute<unsigned>("fp32_conv_unit_max_pipeline_depth");
  }
  unsigned getFp8ConvUnitInputLoadElemsPerCycle() const {
    return attribute<unsigned>("fp8_conv_unit_input_load_elems_per_cycle");
  }
  unsigned getFp16ConvUnitInputLoadElemsPerCycle() const {
    return attribute<unsigned>("fp16_conv_unit_input_load_elems_per_cycle");
  }
  unsigned getFp32ConvUnitInputLoadElemsPerCycle() const {
    return attribute<unsigned>("fp32_conv_unit_input_load_elems_per_cycle");
  }
  unsigned getFp16InFp16OutConvUnitsPerTile() const {
    return attribute<unsigned>("fp16_in_fp16_out_conv_units_per_tile");
  }
  unsigned getFp16InFp32OutConvUnitsPerTile() const {
    return attribute<unsigned>("fp16_in_fp32_out_conv_units_per_tile");
  }
  unsigned getFp32InFp32OutConvUnitsPerTile() const {
    return attribute<unsigned>("fp32_in_fp32_out_conv_units_per_tile");
  }
  unsigned getFp8InFp16OutConvUnitsPerTile() const {
    return attribute<unsigned>("fp8_in_fp16_out_conv_units_per_tile");
  }
  unsigned getConvUnitCoeffLoadBytesPerCycle() const {
    return attribute<unsigned>("conv_unit_coeff_load_bytes_per_cycle");
  }
  unsigned getSupervisorInstrFetchDelay() const {
    return attribute<unsigned>("supervisor_instr_fetch_delay");
  }
  unsigned getWorkerInstrFetchDelay() const { return attribute<unsigned>("worker_instr_fetch_delay"); }
  unsigned getMaxImmediateOffsetInRunInstr() const {
    return attribute<unsigned>("max_immediate_offset_in_run_instr");
  }
  unsigned getAtomicStoreGranularity() const { return attribute<unsigned>("atomic_store_granularity"); }

  std::size_t getTypeSize(const Type &type) const { return ipupy::checked(ipupy_type_size(type.raw())); }
  std::size_t getAtomicStoreElements(const Type &type) const {
    return std::max<std::size_t>(1, getAtomicStoreGranularity() / getTypeSize(type));
  }
  unsigned getVectorWidth(const Type &type) const {
    return unsigned(ipupy::checked(ipupy_target_vector_width(raw(), type.raw())));
  }
  unsigned getFloatVectorWidth() const { return getVectorWidth(FLOAT); }
  unsigned getHalfVectorWidth() const { return getVectorWidth(HALF); }
  unsigned getQuarterVectorWidth() const { return getDataPathWidth() / 8; }
  /// The count of a hardware loop has 12 bits, or 16 on ipu21.
  unsigned getRptCountMax() const { return getTargetArchString() == "ipu21" ? 0xFFFF : 0xFFF; }
  std::vector<unsigned> getMemoryElementOffsets() const {
    return ipupy::Object(ipupy_target_memory_element_offsets(raw())).sizes<unsigned>();
  }

  unsigned getConvUnitInputLoadElemsPerCycle(const Type &type) const {
    return type == FLOAT  ? getFp32ConvUnitInputLoadElemsPerCycle()
           : type == HALF ? getFp16ConvUnitInputLoadElemsPerCycle()
                          : getFp8ConvUnitInputLoadElemsPerCycle();
  }
  unsigned getConvUnitMaxPipelineDepth(const Type &type) const {
    return type == FLOAT  ? getFp32ConvUnitMaxPipelineDepth()
           : type == HALF ? getFp16ConvUnitMaxPipelineDepth()
                          : getFp8ConvUnitMaxPipelineDepth();
  }
  unsigned getWeightsPerConvUnit(const Type &type) const {
    return getConvUnitInputLoadElemsPerCycle(type) * getConvUnitMaxPipelineDepth(type);
  }
  unsigned getNumConvUnits(const Type &input, const Type &partials) const {
    if (partials == FLOAT)
      return input == FLOAT  ? getFp32InFp32OutConvUnitsPerTile()
             : input == HALF ? getFp16InFp32OutConvUnitsPerTile()
                             : 0;
    return input == HALF      ? getFp16InFp16OutConvUnitsPerTile()
           : input == QUARTER ? getFp8InFp16OutConvUnitsPerTile()
                              : 0;
  }

  bool operator==(const Target &other) const {
    return ipupy::checked(ipupy_target_equals(raw(), other.raw()));
  }
  bool operator!=(const Target &other) const { return !(*this == other); }

  /// An attribute of ipupy's model, by the name that it has in Python.
  template <class T> T attribute(StringRef name) const {
    return T(ipupy::checked(ipupy_target_attribute(raw(), name.raw())));
  }

private:
  static Target adopt(IpupyOwned result) { return Target(ipupy::Object(result)); }

  ipupy::Object object;
};

} // namespace poplar
