//! The machine that a graph is built for.

mod attribute;
mod floorplan;
mod model;

use std::ops::{Deref, Range};
use std::sync::Arc;

pub use attribute::AttributeValue;
use attribute::check_range;
pub(crate) use floorplan::Floorplan;
pub use model::{GlobalExchangeConstraint, IpuModel, IpuVersion, RelativeSyncDelayType};

use crate::numeric::Type;
use crate::support::error::{Result, ensure};
use crate::support::ids::TileId;
use crate::support::limits::{MAX_IPUS, MAX_TILES};

/// The size of a memory bank. Documented for Mk1, and Mk2 has the same address map.
const BANK_BYTES: usize = 16 * 1024;

/// What kind of device a target describes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TargetType {
    /// Chips from a device manager.
    Ipu,
    /// A private model of some chips.
    IpuModel,
    /// The host alone: one tile an IPU, with no memory limit.
    Cpu,
}

/// A validated, unchanging description of a machine. It has every attribute of its [`IpuModel`].
#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    model: Arc<IpuModel>,
    target_type: TargetType,
    num_tiles: usize,
    accurate_half: bool,
}

impl Deref for Target {
    type Target = IpuModel;

    fn deref(&self) -> &IpuModel {
        &self.model
    }
}

impl Target {
    pub(crate) fn new(model: IpuModel, target_type: TargetType, accurate_half: bool) -> Result<Target> {
        model.validate()?;
        let num_tiles = model.num_ipus * model.tiles_per_ipu;
        Ok(Target { model: Arc::new(model), target_type, num_tiles, accurate_half })
    }

    /// Rebuilds any target, even a replica's or a virtual graph's, from what its methods report.
    ///
    /// ```
    /// use ipu_core::{Graph, IpuModel, Target};
    ///
    /// let graph = Graph::new(IpuModel::default().create_device()?.target()).create_virtual_graph(3..8)?;
    /// let (target, model) = (graph.target(), IpuModel::clone(graph.target()));
    /// let rebuilt = Target::from_parts(model, target.target_type(), target.num_tiles(), target.accurate_half())?;
    /// assert_eq!(&rebuilt, target);
    /// # Ok::<(), ipu_core::Error>(())
    /// ```
    pub fn from_parts(
        model: IpuModel,
        target_type: TargetType,
        num_tiles: usize,
        accurate_half: bool,
    ) -> Result<Target> {
        // A part of a machine keeps the constraints of the whole, whose flows may name IPUs that it lacks.
        model.validate_each()?;
        let all_tiles = model.num_ipus * model.tiles_per_ipu;
        check_range("num_ipus times tiles_per_ipu", all_tiles, 1..=MAX_TILES)?;
        check_range("num_tiles", num_tiles, all_tiles - model.tiles_per_ipu + 1..=all_tiles)?;
        for &(from, to) in model.global_exchange_constraints.iter().flat_map(|constraint| &constraint.flows) {
            check_range("an IPU in global_exchange_constraints", from.max(to), 0..=MAX_IPUS - 1)?;
        }
        Ok(Target { model: Arc::new(model), target_type, num_tiles, accurate_half })
    }

    /// What kind of device this describes.
    pub fn target_type(&self) -> TargetType {
        self.target_type
    }

    /// The number of tiles on all of the IPUs.
    pub fn num_tiles(&self) -> usize {
        self.num_tiles
    }

    /// The size of a tile's memory.
    pub fn bytes_per_tile(&self) -> usize {
        self.memory_bytes_per_tile
    }

    /// Whether built-in operations saturate `half` results at ±65504, as the chip does.
    pub fn accurate_half(&self) -> bool {
        self.accurate_half
    }

    /// Where each memory element begins: single banks, then interleaved pairs of banks.
    pub fn memory_element_offsets(&self) -> Vec<usize> {
        let interleaved = self.executable_bytes();
        (0..interleaved)
            .step_by(BANK_BYTES)
            .chain((interleaved..self.bytes_per_tile()).step_by(2 * BANK_BYTES))
            .collect()
    }

    /// The memory below the interleaved region, which is the only place for code.
    pub(crate) fn executable_bytes(&self) -> usize {
        self.interleaved_memory_element_index.saturating_mul(BANK_BYTES).min(self.bytes_per_tile())
    }

    /// How many elements of a type pass through the data path at once.
    pub fn vector_width(&self, element_type: Type) -> usize {
        (self.data_path_width / 8 / element_type.size()).max(1)
    }

    pub(crate) fn ipu_of(&self, tile: TileId) -> usize {
        tile.index() / self.tiles_per_ipu
    }

    /// The same machine with another number of IPUs, or of tiles on each.
    pub(crate) fn resized(&self, num_ipus: usize, tiles_per_ipu: usize) -> Target {
        let model = IpuModel { num_ipus, tiles_per_ipu, ..IpuModel::clone(self) };
        Target { model: Arc::new(model), num_tiles: num_ipus * tiles_per_ipu, ..*self }
    }

    /// What a virtual graph on some of the tiles sees.
    pub(crate) fn restricted(&self, tiles: Range<usize>) -> Target {
        let tiles_per_ipu = self.tiles_per_ipu.min(tiles.len());
        Target { num_tiles: tiles.len(), ..self.resized(tiles.len().div_ceil(tiles_per_ipu), tiles_per_ipu) }
    }

    pub(crate) fn check_supports(&self, element_type: Type) -> Result<()> {
        ensure!(
            self.target_type == TargetType::Cpu || !matches!(element_type, Type::Long | Type::UnsignedLong),
            Type,
            "the IPU has no type \"{element_type}\"; use \"{}\", which has 64 bits too",
            element_type.canonical()
        );
        Ok(())
    }
}
