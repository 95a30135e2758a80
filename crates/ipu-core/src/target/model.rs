//! The adjustable description of a chip, and the presets for the real ones.

use std::fmt;

use super::attribute::{Attribute, AttributeValue, check_range};
use crate::support::error::{Result, ensure, fail};
use crate::support::limits::{MAX_IPUS, MAX_TILES};
use crate::support::text::{grouped, suggestion};

/// A generation of the architecture.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum IpuVersion {
    /// Mk1.
    Ipu1,
    /// Mk2: the GC200 and Bow.
    Ipu2,
    /// Mk2 with fp8: the C600.
    Ipu21,
}

impl fmt::Display for IpuVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// How much later than the first tile each other tile leaves a sync.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RelativeSyncDelayType {
    /// By its distance from the sync controller.
    Auto,
    /// All tiles leave at once.
    NoDelay,
}

/// A bandwidth that some flows between IPUs have to share.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct GlobalExchangeConstraint {
    /// In bits per second.
    pub bandwidth: f64,
    /// Pairs of source and destination IPU.
    pub flows: Vec<(usize, usize)>,
}

impl GlobalExchangeConstraint {
    /// Makes `flows` share `bandwidth` bits per second.
    pub fn new(bandwidth: f64, flows: impl IntoIterator<Item = (usize, usize)>) -> Self {
        GlobalExchangeConstraint { bandwidth, flows: flows.into_iter().collect() }
    }
}

/// Declares each attribute once: its documentation, type, value on ipu2 and valid range.
macro_rules! attributes {
    ($($(#[$doc:meta])* $name:ident: $type:ty = $ipu2:expr $(, within $range:expr)?;)*) => {
        /// A description of some IPUs, any part of which can be changed. The default is one ipu2.
        ///
        /// ```
        /// let mut model = ipu_core::IpuModel::preset("bow")?;
        /// model.tiles_per_ipu = 64;
        /// assert_eq!(model.create_device()?.target().num_tiles(), 64);
        /// # Ok::<(), ipu_core::Error>(())
        /// ```
        #[derive(Clone, Debug, PartialEq)]
        #[non_exhaustive]
        pub struct IpuModel {
            $($(#[$doc])* pub $name: $type,)*
        }

        impl Default for IpuModel {
            fn default() -> IpuModel {
                IpuModel { $($name: $ipu2,)* }
            }
        }

        /// Attributes by name, for language bindings and for options that come as text.
        impl IpuModel {
            /// The name of every attribute.
            pub const ATTRIBUTES: &[&str] = &[$(stringify!($name)),*];

            /// The value of one attribute.
            pub fn attribute(&self, name: &str) -> Result<AttributeValue> {
                match name {
                    $(stringify!($name) => Ok(self.$name.to_value()),)*
                    _ => fail!(Key, "an IPU model has no attribute {name:?}{}", suggestion(name, Self::ATTRIBUTES)),
                }
            }

            /// Changes one attribute, unless the value is wrong whatever the others may become.
            pub fn set_attribute(&mut self, name: &str, value: AttributeValue) -> Result<()> {
                let mut changed = self.clone();
                match name {
                    $(stringify!($name) => changed.$name = Attribute::parse(name, value)?,)*
                    _ => return self.attribute(name).map(drop),
                }
                changed.validate_each()?;
                *self = changed;
                Ok(())
            }

            fn check_ranges(&self) -> Result<()> {
                $($(check_range(stringify!($name), self.$name, $range)?;)?)*
                Ok(())
            }
        }
    };
}

/// Bounds widths and counts, so that no product of a few of them overflows.
const SMALL: usize = 1 << 16;
const LARGE: usize = u32::MAX as usize;

attributes! {
    /// The architecture. Changing it leaves the other attributes alone.
    ipu_version: IpuVersion = IpuVersion::Ipu2;
    /// The number of IPUs.
    num_ipus: usize = 1, within 1..=MAX_IPUS;
    /// The number of neighbouring tiles that share an exchange bus.
    tiles_per_super_tile: usize = 2, within 1..=SMALL;
    /// The number of tiles on each IPU.
    tiles_per_ipu: usize = 1472, within 1..=MAX_TILES;
    /// The number of workers that take turns on each tile.
    num_worker_contexts: usize = 6, within 1..=1024;
    /// The size of each tile's memory.
    memory_bytes_per_tile: usize = 638_976, within 1..=1 << 36;
    /// In hertz.
    tile_clock_frequency: f64 = 1.33e9, within 1.0..=1e15;
    /// What a tile can send, and at the same time receive, in a cycle.
    exchange_bytes_per_cycle: usize = 4, within 1..=SMALL;
    /// What a tile can copy within its memory in a cycle.
    memcpy_bytes_per_cycle: usize = 8, within 1..=SMALL;
    /// The size of an instruction.
    instruction_bytes: usize = 4, within 1..=SMALL;
    /// Whether the tiles of a supertile can pool their bandwidth when they receive the same data.
    supports_super_tile_send_receive: bool = true;
    /// The first memory element that is interleaved. Code must fit below it.
    interleaved_memory_element_index: usize = 13, within 0..=LARGE;
    /// Whether tiles leave a sync at different times.
    relative_sync_delay: RelativeSyncDelayType = RelativeSyncDelayType::Auto;
    /// The cycles of a sync for the tile nearest to the sync controller.
    min_ipu_sync_delay: usize = 64, within 0..=LARGE;
    /// The cycles of a sync of all IPUs.
    global_sync_cycles: usize = 600, within 0..=LARGE;
    /// The bandwidths that flows between IPUs share. If there are none, those of the ladder of links apply.
    global_exchange_constraints: Vec<GlobalExchangeConstraint> = Vec::new();
    /// The most data in one packet between IPUs.
    global_exchange_packet_bytes: usize = 256, within 1..=LARGE;
    /// The cycles from a tile's local sync to the first instruction after it.
    tile_local_sync_sync_delay: usize = 6, within 0..=LARGE;
    /// The cycles from a worker's exit until the supervisor can go on.
    tile_local_sync_exit_delay: usize = 6, within 0..=LARGE;
    /// The width of a stride in an instruction. Descriptive only.
    num_stride_bits: usize = 10, within 1..=64;
    /// The width of a load or a store, in bits.
    data_path_width: usize = 64, within 8..=SMALL;
    /// The depth of the convolution units' pipeline for fp8. With 0, quarters are cast to halves.
    fp8_conv_unit_max_pipeline_depth: usize = 0, within 0..=SMALL;
    /// The depth of the convolution units' pipeline for `half`.
    fp16_conv_unit_max_pipeline_depth: usize = 4, within 1..=SMALL;
    /// The depth of the convolution units' pipeline for `float`.
    fp32_conv_unit_max_pipeline_depth: usize = 4, within 1..=SMALL;
    /// The fp8 inputs that the convolution units load in a cycle. With 0, quarters are cast to halves.
    fp8_conv_unit_input_load_elems_per_cycle: usize = 0, within 0..=SMALL;
    /// The `half` inputs that the convolution units load in a cycle.
    fp16_conv_unit_input_load_elems_per_cycle: usize = 4, within 1..=SMALL;
    /// The `float` inputs that the convolution units load in a cycle.
    fp32_conv_unit_input_load_elems_per_cycle: usize = 2, within 1..=SMALL;
    /// The convolution units for `half` inputs and `half` partials.
    fp16_in_fp16_out_conv_units_per_tile: usize = 16, within 1..=SMALL;
    /// The convolution units for `half` inputs and `float` partials.
    fp16_in_fp32_out_conv_units_per_tile: usize = 8, within 1..=SMALL;
    /// The convolution units for `float` inputs.
    fp32_in_fp32_out_conv_units_per_tile: usize = 16, within 1..=SMALL;
    /// The convolution units for fp8 inputs. With 0, quarters are cast to halves.
    fp8_in_fp16_out_conv_units_per_tile: usize = 0, within 0..=SMALL;
    /// The bytes of weights that the convolution units load in a cycle.
    conv_unit_coeff_load_bytes_per_cycle: usize = 16, within 1..=SMALL;
    /// How many bytes ahead the supervisor fetches instructions. Descriptive only.
    supervisor_instr_fetch_delay: usize = 64, within 0..=LARGE;
    /// How many bytes ahead a worker fetches instructions. Descriptive only.
    worker_instr_fetch_delay: usize = 8, within 0..=LARGE;
    /// The reach of a `run` instruction, in bytes. Descriptive only.
    max_immediate_offset_in_run_instr: usize = 262_140, within 0..=LARGE;
    /// The narrowest store, in bytes.
    atomic_store_granularity: usize = 4, within 1..=SMALL;
    /// In Poplar, whether code counts towards a tile's memory. Here it always does, so either value gives the same.
    compile_ipu_code: bool = false;
    /// The bandwidth between the host and each IPU.
    host_bytes_per_second: f64 = 3.3e9, within 1.0..=1e18;
    /// The time of the smallest transfer to or from the host.
    host_latency_seconds: f64 = 8.81e-6, within 0.0..=1e3;
    /// The data that one link between IPUs carries in each direction, in full packets.
    link_bytes_per_second: f64 = 27.5e9, within 1.0..=1e18;
    /// What stacks and the runtime take on every tile. With 0, sizes compare with those of Poplar's model.
    reserved_bytes_per_tile: usize = 4404, within 0..=LARGE;
}

impl IpuModel {
    /// One of the real chips: `"ipu1"`, `"ipu2"`, `"ipu21"` or `"bow"`.
    pub fn preset(chip: &str) -> Result<IpuModel> {
        let ipu2 = IpuModel::default();
        Ok(match chip.to_lowercase().as_str() {
            "ipu1" => IpuModel {
                ipu_version: IpuVersion::Ipu1,
                tiles_per_ipu: 1216,
                memory_bytes_per_tile: 262_144,
                tile_clock_frequency: 1.6e9,
                interleaved_memory_element_index: 8,
                fp32_conv_unit_max_pipeline_depth: 8,
                fp32_conv_unit_input_load_elems_per_cycle: 1,
                fp16_in_fp16_out_conv_units_per_tile: 8,
                fp32_in_fp32_out_conv_units_per_tile: 8,
                host_bytes_per_second: 6e9,
                ..ipu2
            },
            "ipu2" => ipu2,
            "ipu21" => IpuModel {
                ipu_version: IpuVersion::Ipu21,
                tile_clock_frequency: 1.5e9,
                fp8_conv_unit_max_pipeline_depth: 4,
                fp8_conv_unit_input_load_elems_per_cycle: 8,
                fp8_in_fp16_out_conv_units_per_tile: 16,
                host_bytes_per_second: 12e9,
                ..ipu2
            },
            "bow" => IpuModel { tile_clock_frequency: 1.85e9, ..ipu2 },
            _ => fail!(
                Value,
                "there is no chip {chip:?}; the chips are \"ipu1\", \"ipu2\", \"ipu21\" and \"bow\""
            ),
        })
    }

    pub(super) fn validate_each(&self) -> Result<()> {
        self.check_ranges()?;
        for constraint in &self.global_exchange_constraints {
            check_range("the bandwidth in global_exchange_constraints", constraint.bandwidth, 1.0..=1e21)?;
        }
        Ok(())
    }

    pub(super) fn validate(&self) -> Result<()> {
        self.validate_each()?;
        let tiles = self.num_ipus * self.tiles_per_ipu;
        ensure!(
            tiles <= MAX_TILES,
            Value,
            "num_ipus times tiles_per_ipu is {} tiles; the limit is {}",
            grouped(tiles),
            grouped(MAX_TILES)
        );
        for &(from, to) in self.global_exchange_constraints.iter().flat_map(|constraint| &constraint.flows) {
            ensure!(
                from.max(to) < self.num_ipus,
                Value,
                "global_exchange_constraints has a flow from IPU {from} to IPU {to}, but num_ipus is {}",
                self.num_ipus
            );
        }
        Ok(())
    }
}
