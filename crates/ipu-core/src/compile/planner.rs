//! What the planning of every kind of step shares.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::executable::{Access, Uses};
use super::traffic::{Area, Place, Traffic};
use super::transfers::Transfers;
use crate::cost::code;
use crate::error::{Error, Result, ensure};
use crate::graph::{Contents, Root, Variable};
use crate::ids::{TileId, VarId};
use crate::observer::Watch;
use crate::target::{Floorplan, Target};
use crate::tensor::{Region, Tensor};
use crate::util::PerTile;
use crate::vertex::kernel::Mode;

/// Finds elements on their tiles.
pub(super) struct Locator<'a> {
    variables: &'a [Variable],
    /// Where the latest look-ups ended, by the low bits of the variable's number.
    hints: [usize; 16],
    watch: &'a Watch<'a>,
}

impl<'a> Locator<'a> {
    pub fn new(variables: &'a [Variable], watch: &'a Watch<'a>) -> Self {
        Locator { variables, hints: [0; 16], watch }
    }

    /// Another, for walking two regions at once.
    pub fn fork(&self) -> Self {
        Locator::new(self.variables, self.watch)
    }

    /// Visits the places of some elements in order, each with its bytes. `user` is blamed for one with no tile.
    #[inline]
    pub fn locate(
        &mut self,
        var: VarId,
        elements: Range<usize>,
        user: &dyn Fn() -> String,
        mut visit: impl FnMut(Place, usize) -> Result<()>,
    ) -> Result<()> {
        let variable = &self.variables[var.index()];
        let size = variable.element_type.size();
        self.watch.check_now_and_then()?;
        variable.map.pieces(elements, &mut self.hints[var.index() % 16]).try_for_each(|piece| {
            if piece.tile == TileId::NONE {
                return Err(unmapped(variable, piece.elements.start, user()));
            }
            visit(
                Place { tile: piece.tile, area: Area::Variable(var), offset: piece.local * size },
                piece.elements.len() * size,
            )
        })
    }
}

#[cold]
fn unmapped(variable: &Variable, element: usize, user: String) -> Error {
    Error::TileMapping(format!(
        "{} has no tile, but {user} uses it; map it with set_tile_mapping",
        variable.describe_element(element)
    ))
}

/// Collects the [`Uses`] of a step.
#[derive(Default)]
pub(super) struct Usage(FxHashMap<VarId, Use>);

#[derive(Default)]
struct Use {
    read: bool,
    written: usize,
}

impl Usage {
    #[inline]
    pub fn read(&mut self, region: &Region) {
        region.blocks().iter().for_each(|block| self.0.entry(block.var).or_default().read = true);
    }

    /// No element may be written twice.
    #[inline]
    pub fn write(&mut self, region: &Region) {
        region.blocks().iter().for_each(|block| self.0.entry(block.var).or_default().written += block.len());
    }

    pub fn finish(self, variables: &[Variable]) -> Uses {
        let mut uses = Uses::default();
        for (var, Use { read, written }) in self.0 {
            uses.reads.extend(read.then_some(var));
            uses.writes.extend((written > 0).then_some(var));
            uses.kills.extend((written == variables[var.index()].map.mapped()).then_some(var));
        }
        uses
    }
}

pub(super) struct Planner<'a> {
    pub root: &'a Root,
    pub target: &'a Target,
    pub contents: &'a Contents,
    pub floorplan: &'a Floorplan,
    pub mode: Mode,
    pub counts: bool,
    pub watch: &'a Watch<'a>,
    pub locator: Locator<'a>,
    /// The moves before a step's compute, and those after it.
    pub inbound: Traffic<'a>,
    pub outbound: Traffic<'a>,
    pub buffers: Buffers<'a>,
    /// Bytes on each tile.
    pub vertex_state: Vec<u64>,
    /// Which tiles hold the code of which kinds of vertex, by name.
    pub vertex_code: FxHashMap<&'a str, FxHashSet<TileId>>,
}

/// Hands out room for the current step's messages and assembled fields.
pub(super) struct Buffers<'a> {
    target: &'a Target,
    used: PerTile<usize>,
}

impl Buffers<'_> {
    /// Room that shares no word with the rest.
    pub fn allocate(&mut self, tile: TileId, bytes: usize) -> Place {
        self.allocate_aligned(tile, bytes, 1)
    }

    pub fn allocate_aligned(&mut self, tile: TileId, bytes: usize, alignment: usize) -> Place {
        let used = self.used.at(tile);
        *used = used.next_multiple_of(alignment);
        self.extend(tile, code::padded(self.target, bytes) as usize)
    }

    /// Room right after the last.
    pub fn extend(&mut self, tile: TileId, bytes: usize) -> Place {
        let used = self.used.at(tile);
        Place { tile, area: Area::Buffers, offset: std::mem::replace(used, *used + bytes) }
    }

    pub fn finish(&mut self) -> Arc<[(TileId, u64)]> {
        self.used.take().into_iter().map(|(tile, bytes)| (tile, code::padded(self.target, bytes))).collect()
    }
}

impl<'a> Planner<'a> {
    pub fn new(
        root: &'a Root,
        contents: &'a Contents,
        floorplan: &'a Floorplan,
        mode: Mode,
        watch: &'a Watch<'a>,
    ) -> Self {
        let target = &root.replica;
        Planner {
            root,
            target,
            contents,
            floorplan,
            mode,
            counts: false,
            watch,
            locator: Locator::new(&contents.variables, watch),

            inbound: Traffic::new(target, &root.system, floorplan, mode == Mode::Checked),
            outbound: Traffic::new(target, &root.system, floorplan, mode == Mode::Checked),
            buffers: Buffers { target, used: PerTile::new(target.num_tiles()) },
            vertex_state: vec![0; target.num_tiles()],
            vertex_code: FxHashMap::default(),
        }
    }

    /// The elements of a tensor that a program names.
    pub fn region(&self, tensor: &Tensor) -> Result<Region> {
        ensure!(
            tensor.graph() == self.root.identity,
            Program,
            "the program uses {}, which belongs to another graph",
            tensor.describe()
        );
        tensor.region()
    }

    pub fn access(&mut self, tensor: &Tensor, user: &str) -> Result<Access> {
        let region = self.region(tensor)?;
        let is_whole = |var: VarId| {
            self.contents.variables[var.index()].map.mapped() == self.contents.variables[var.index()].len()
        };
        if !region.blocks().iter().all(|block| is_whole(block.var)) {
            region.for_each_span(|var, span| {
                self.locator.locate(var, span, &|| user.to_owned(), |_, _| Ok(()))
            })?;
        }
        let transfers = Transfers::to_buffer(&region, tensor.element_type().size())?;
        Ok(Access { tensor: tensor.clone(), user: user.to_owned(), region, transfers })
    }

    pub fn uses(&self, read: Option<&Region>, written: Option<&Region>) -> Uses {
        let mut usage = Usage::default();
        read.inspect(|region| usage.read(region));
        written.inspect(|region| usage.write(region));
        usage.finish(&self.contents.variables)
    }

    /// The variables all of whose mapped elements are in `region`.
    pub fn covered_by(&self, region: &Region) -> Result<Vec<VarId>> {
        let spans = region.sorted_spans()?;
        let covers = |spans: &&[(VarId, usize, usize)]| {
            let map = &self.contents.variables[spans[0].0.index()].map;
            let mut reached = 0;
            let mut mapped = 0;
            let mut hint = 0;
            for &(_, start, end) in *spans {
                let fresh = map.pieces(start.max(reached)..end, &mut hint);
                mapped += fresh
                    .filter(|piece| piece.tile != TileId::NONE)
                    .map(|piece| piece.elements.len())
                    .sum::<usize>();
                reached = reached.max(end);
            }
            mapped == map.mapped()
        };
        Ok(spans.chunk_by(|a, b| a.0 == b.0).filter(covers).map(|spans| spans[0].0).collect())
    }
}
