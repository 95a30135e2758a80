//! Models, targets and devices.

use std::collections::BTreeMap;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::ops::Deref;
use std::panic::{RefUnwindSafe, UnwindSafe};

use ipu_core::*;

// AttributeId
implements!(AttributeId: Clone + Copy + Debug + PartialEq + Eq + Hash);
implements!(AttributeId: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);
variants! { AttributeId: Id = 0, IpuVersion = 1, NumIpus = 2, TilesPerIpu = 3, ClockFrequency = 4 }

// Device
implements!(Device: Debug);
implements!(Device: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);
const _: fn(usize) -> Result<Device> = Device::create_cpu_device;
const _: fn(&mut Device, usize) -> Result<Device> = Device::create_virtual_device;
const _: fn(&Device) -> Result<()> = Device::check_not_null;
const _: fn(&Device) -> u32 = Device::id;
const _: fn(&Device) -> &Target = Device::target;
const _: fn(&Device) -> Vec<u32> = Device::driver_ids;
const _: fn(&Device) -> bool = Device::is_attached;
const _: fn(&Device) -> Result<bool> = Device::attach;
const _: fn(&Device) -> Result<()> = Device::detach;
const _: fn(&Device) -> Result<()> = Device::reset;
const _: fn(&Device) -> Result<(u32, u32, u32)> = Device::driver_version;
const _: fn(&Device) -> Result<bool> = Device::has_gateway;
const _: fn(&Device) -> bool = Device::supports_remote_buffers;
const _: fn(&Device, AttributeId) -> String = Device::get_attribute;
#[allow(deprecated)]
const _: fn(&Device) -> BTreeMap<&'static str, String> = Device::get_attributes;
const _: fn(&Device) -> Vec<i32> = Device::numa_topology;
const _: fn(&Device) -> Vec<i32> = Device::numa_nodes_used_for_ipus;

// DeviceManager
implements!(DeviceManager: Clone + Debug);
implements!(DeviceManager: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);
const _: fn(&IpuModel, &str) -> Result<DeviceManager> = DeviceManager::new;
const _: fn(&DeviceManager, TargetType, usize) -> Result<Vec<Device>> = DeviceManager::get_devices;
const _: fn(&DeviceManager, u32) -> Result<Device> = DeviceManager::get_device;
const _: fn(&DeviceManager, u32) -> Result<Vec<u32>> = DeviceManager::get_child_device_ids;

// DeviceOptions
implements!(DeviceOptions: Clone + Debug + Default);
implements!(DeviceOptions: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);
fields! { DeviceOptions: accurate_half: bool, device_manager_id: Option<u32> }

// GlobalExchangeConstraint
implements!(GlobalExchangeConstraint: Clone + Debug + PartialEq);
implements!(GlobalExchangeConstraint: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);
fields! { GlobalExchangeConstraint: bandwidth: f64, flows: Vec<(usize, usize)> }

fn global_exchange_constraint_new(
    bandwidth: f64,
    flows: impl IntoIterator<Item = (usize, usize)>,
) -> GlobalExchangeConstraint {
    GlobalExchangeConstraint::new(bandwidth, flows)
}

// IpuModel
implements!(IpuModel: Clone + Debug + PartialEq + Default);
implements!(IpuModel: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);
fields! { IpuModel:
    ipu_version: IpuVersion,
    num_ipus: usize,
    tiles_per_super_tile: usize,
    tiles_per_ipu: usize,
    num_worker_contexts: usize,
    memory_bytes_per_tile: usize,
    tile_clock_frequency: f64,
    exchange_bytes_per_cycle: usize,
    memcpy_bytes_per_cycle: usize,
    instruction_bytes: usize,
    supports_super_tile_send_receive: bool,
    interleaved_memory_element_index: usize,
    relative_sync_delay: RelativeSyncDelayType,
    min_ipu_sync_delay: usize,
    global_sync_cycles: usize,
    global_exchange_constraints: Vec<GlobalExchangeConstraint>,
    global_exchange_packet_bytes: usize,
    tile_local_sync_sync_delay: usize,
    tile_local_sync_exit_delay: usize,
    num_stride_bits: usize,
    data_path_width: usize,
    fp8_conv_unit_max_pipeline_depth: usize,
    fp16_conv_unit_max_pipeline_depth: usize,
    fp32_conv_unit_max_pipeline_depth: usize,
    fp8_conv_unit_input_load_elems_per_cycle: usize,
    fp16_conv_unit_input_load_elems_per_cycle: usize,
    fp32_conv_unit_input_load_elems_per_cycle: usize,
    fp16_in_fp16_out_conv_units_per_tile: usize,
    fp16_in_fp32_out_conv_units_per_tile: usize,
    fp32_in_fp32_out_conv_units_per_tile: usize,
    fp8_in_fp16_out_conv_units_per_tile: usize,
    conv_unit_coeff_load_bytes_per_cycle: usize,
    supervisor_instr_fetch_delay: usize,
    worker_instr_fetch_delay: usize,
    max_immediate_offset_in_run_instr: usize,
    atomic_store_granularity: usize,
    compile_ipu_code: bool,
    host_bytes_per_second: f64,
    host_latency_seconds: f64,
    reserved_bytes_per_tile: usize,
}
const _: fn(&IpuModel) -> Result<Device> = IpuModel::create_device;
const _: fn(&IpuModel, &DeviceOptions) -> Result<Device> = IpuModel::create_device_with;
const _: fn(&str) -> Result<IpuModel> = IpuModel::preset;
const _: &[&str] = IpuModel::ATTRIBUTES;
const _: fn(&IpuModel, &str) -> Result<dynamic::AttributeValue> = IpuModel::attribute;
const _: fn(&mut IpuModel, &str, dynamic::AttributeValue) -> Result<()> = IpuModel::set_attribute;

// dynamic::AttributeValue
implements!(dynamic::AttributeValue: Clone + Debug + PartialEq + Display + Send + Sync);
const _: fn(bool) -> dynamic::AttributeValue = dynamic::AttributeValue::Flag;
const _: fn(i128) -> dynamic::AttributeValue = dynamic::AttributeValue::Integer;
const _: fn(f64) -> dynamic::AttributeValue = dynamic::AttributeValue::Real;
const _: fn(String) -> dynamic::AttributeValue = dynamic::AttributeValue::Name;
const _: fn(Vec<GlobalExchangeConstraint>) -> dynamic::AttributeValue = dynamic::AttributeValue::Constraints;

// IpuVersion
implements!(IpuVersion: Clone + Copy + Debug + PartialEq + Eq + Hash + Display);
implements!(IpuVersion: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);
variants! { IpuVersion: Ipu1 = 0, Ipu2 = 1, Ipu21 = 2 }

// RelativeSyncDelayType
implements!(RelativeSyncDelayType: Clone + Copy + Debug + PartialEq + Eq + Hash);
implements!(RelativeSyncDelayType: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);
variants! { RelativeSyncDelayType: Auto = 0, NoDelay = 1 }

// Target
implements!(Target: Clone + Debug + PartialEq + Deref<Target = IpuModel>);
implements!(Target: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);
const _: fn(IpuModel, TargetType, usize, bool) -> Result<Target> = Target::from_parts;
const _: fn(&Target) -> TargetType = Target::target_type;
const _: fn(&Target) -> usize = Target::num_tiles;
const _: fn(&Target) -> usize = Target::bytes_per_tile;
const _: fn(&Target) -> bool = Target::accurate_half;
const _: fn(&Target) -> Vec<usize> = Target::memory_element_offsets;
const _: fn(&Target, Type) -> usize = Target::vector_width;

// TargetType
implements!(TargetType: Clone + Copy + Debug + PartialEq + Eq + Hash);
implements!(TargetType: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);
variants! { TargetType: Ipu = 0, IpuModel = 1, Cpu = 2 }
