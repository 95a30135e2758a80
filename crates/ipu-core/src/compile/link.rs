//! The pass that links the vertices whose code is native, and finds the memory that their code takes.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Context;
use super::code::{Code, Operation};
use super::vertices::describe_vertex;
use crate::cost::code::{RESERVED_STACK_BYTES, padded};
use crate::graph::VertexSet;
use crate::support::error::{Error, Result};
use crate::support::ids::TileId;
use crate::support::memory_report::{Footprint, MemoryCategory};
use crate::support::text::grouped;
use crate::vertex::kernel::Mode;
use crate::vertex::native::{Demands, StaticData};

/// Memory that some code always holds.
pub(super) struct CodeMemory {
    pub name: String,
    pub category: MemoryCategory,
    pub footprint: Footprint,
}

/// A kind of vertex that the program runs.
struct Used<'a> {
    name: &'a str,
    demands: Demands,
    tiles: FxHashSet<TileId>,
}

#[derive(Default)]
struct Linker<'a> {
    used: Vec<Used<'a>>,
    /// The place in `used` of each kind, by its address.
    places: FxHashMap<usize, usize>,
    /// For each tile, the most stack that one compute set needs there, and the kind that needs most of that.
    stacks: BTreeMap<TileId, (u64, &'a str)>,
}

pub(super) fn link(context: &Context, code: &Code) -> Result<Vec<CodeMemory>> {
    let mut linker = Linker::default();
    for step in &code.steps {
        if let Operation::Vertices(set) = step.operation {
            linker.add(context, &context.contents.compute_sets[set])?;
        }
    }
    linker.warn(context)?;
    Ok(linker.stack_memory().chain(linker.static_memory(context)).collect())
}

impl<'a> Linker<'a> {
    fn add(&mut self, context: &Context, set: &'a VertexSet) -> Result<()> {
        let workers = context.target.num_worker_contexts;
        let mut stacks = FxHashMap::<TileId, Vec<(u64, &str)>>::default();
        let mut first = 0;
        for batch in &set.batches {
            first += batch.tiles.len();
            let (Some(native), Some(&tile)) = (&batch.kind.declaration().native, batch.tiles.first()) else {
                continue;
            };
            let name = batch.kind.name();
            let place = *self.places.entry(batch.kind.address()).or_insert(self.used.len());
            if place == self.used.len() {
                context.watch.check()?;
                self.used.push(Used { name, demands: native.demands(name)?, tiles: FxHashSet::default() });
            }
            let Used { demands, tiles, .. } = &mut self.used[place];
            let vertex = || describe_vertex(name, (first - batch.tiles.len()) as u32, &set.name, tile);
            refuse_impossible_stack(context, demands, vertex)?;
            tiles.extend(batch.tiles.iter().filter(|_| !demands.data.is_empty()));
            // Nearly all vertices stay within their share of the reserved stacks, and then cost no more work here.
            if demands.stack_bytes * workers as u64 > RESERVED_STACK_BYTES {
                for &tile in &batch.tiles {
                    let largest = stacks.entry(tile).or_default();
                    largest.extend(std::iter::repeat_n((demands.stack_bytes, name), demands.stacks));
                    largest.sort_unstable_by(|a, b| b.cmp(a));
                    largest.truncate(workers);
                }
            }
        }
        for (tile, largest) in stacks {
            let needed = (largest.iter().map(|(bytes, _)| bytes).sum(), largest[0].1);
            let most = self.stacks.entry(tile).or_default();
            *most = needed.max(*most);
        }
        Ok(())
    }

    fn warn(&self, context: &Context) -> Result<()> {
        let warn = |is_concerned: &dyn Fn(&Demands) -> bool, text: &str| {
            let names = self.used.iter().filter(|used| is_concerned(&used.demands));
            let names: Vec<String> = names.map(|used| format!("{:?}", used.name)).collect();
            match names[..] {
                [] => Ok(()),
                _ => context.watch.observer.warn(&format!("in vertex {}, {text}", names.join(", "))),
            }
        };
        let outcome = warn(
            &|demands| demands.stands_in_for_assembly,
            "the C++ runs where the chip would run assembly (isExternalCodelet), so the results and the cycles may differ",
        );
        let outcome = outcome.and_then(|()| {
            warn(
                &|demands| demands.reads_cycle_counter && !context.options.count_instructions,
                "the tile's cycle counter is read, but it stands still unless the Engine has count_instructions",
            )
        });
        outcome.map_err(Error::Interrupted)
    }

    fn stack_memory(&self) -> impl Iterator<Item = CodeMemory> {
        let mut by_kind = BTreeMap::<&str, Footprint>::new();
        for (&tile, &(bytes, name)) in
            self.stacks.iter().filter(|(_, (bytes, _))| *bytes > RESERVED_STACK_BYTES)
        {
            by_kind.entry(name).or_default().push((tile, bytes - RESERVED_STACK_BYTES));
        }
        let memory = |(name, footprint)| CodeMemory {
            name: format!("stack of {name}"),
            category: MemoryCategory::Reserved,
            footprint,
        };
        by_kind.into_iter().map(memory)
    }

    /// A tile has each static once, however many of its vertices use it.
    fn static_memory(&self, context: &Context) -> Vec<CodeMemory> {
        let (mut memory, mut places) = (Vec::new(), FxHashMap::<&StaticData, usize>::default());
        for Used { name, demands, tiles } in &self.used {
            for datum in &demands.data {
                let place = *places.entry(datum).or_insert_with(|| {
                    let name = format!("{} (static of {name})", datum.symbol);
                    memory.push(CodeMemory {
                        name,
                        category: MemoryCategory::Variables,
                        footprint: Footprint::new(),
                    });
                    memory.len() - 1
                });
                let bytes = padded(context.target, datum.bytes as usize);
                memory[place].footprint.extend(tiles.iter().map(|&tile| (tile, bytes)));
            }
        }
        for CodeMemory { footprint, .. } in &mut memory {
            footprint.sort_unstable();
            footprint.dedup();
        }
        memory
    }
}

/// In checked mode this is the vertex's fault. In any mode, the check of the tile's memory would refuse it too.
fn refuse_impossible_stack(context: &Context, demands: &Demands, vertex: impl Fn() -> String) -> Result<()> {
    let capacity = context.target.bytes_per_tile() as u64;
    let is_limited = context.target.target_type() != crate::target::TargetType::Cpu
        && !context.options.allow_out_of_memory;
    if context.options.mode == Mode::Checked && is_limited && demands.stack_bytes > capacity {
        let (needed, capacity) = (grouped(demands.stack_bytes), grouped(capacity));
        let message =
            format!("{} needs a stack of {needed} bytes, and a whole tile has only {capacity}", vertex());
        return Err(Error::Vertex { message, cause: None });
    }
    Ok(())
}
