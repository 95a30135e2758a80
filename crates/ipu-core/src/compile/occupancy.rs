//! The pass that finds how much memory each tile needs. That is all that is always live, plus the most that is live of
//! the rest at any one step.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Context;
use super::code::{Code, Operation, Site};
use super::link::CodeMemory;
use super::liveness::Lifetime;
use super::plan::Plan;
use super::timing::Costs;
use super::uses::Uses;
use crate::cost::code;
use crate::graph::{Argument, Column, LibrarySet, VertexSet};
use crate::support::alloc::{Grow, filled};
use crate::support::error::{Error, Result, ensure};
use crate::support::ids::TileId;
use crate::support::memory_report::{
    Chip, Footprint, MemoryCategory as Category, MemoryReport, Moment, Resident,
};
use crate::target::TargetType;
use crate::vertex::kernel::{Field, Role, Structure};

/// A graph with less data than this is planned in no time, so it gets the full report even if it cannot fit.
const QUICKLY_PLANNED_BYTES: u128 = 1 << 20;
/// More than this could overflow the sums of a report.
const MOST_BYTES: u128 = 1 << 62;

/// Bytes on each tile, for each category.
type Categories = Vec<Vec<u64>>;

/// Refuses a graph whose variables alone overflow a tile, before any work that grows with their size.
pub(super) fn refuse_oversized_variables(
    context: &Context,
    code: &Code,
    uses: &[Uses],
    lifetimes: &[Lifetime],
) -> Result<()> {
    let used = context
        .contents
        .variables
        .iter()
        .zip(lifetimes)
        .filter(|(_, lifetime)| **lifetime != Lifetime::Unused);
    let bytes: u128 =
        used.map(|(variable, _)| (variable.map.mapped() * variable.element_type.size()) as u128).sum();
    ensure!(bytes <= MOST_BYTES, Value, "the graph's variables have more than 2^62 bytes, too many to count");
    if context.options.allow_out_of_memory || bytes <= QUICKLY_PLANNED_BYTES {
        return Ok(());
    }
    let nothing = Footprint::new();
    let report = add_data(context, code, uses, lifetimes, empty_categories(context)?, |_| &nothing)?;
    check_fits(context, &Arc::new(MemoryReport { counts_only_variables: true, ..report }))
}

pub(super) fn report(
    context: &Context,
    code: &Code,
    uses: &[Uses],
    lifetimes: &[Lifetime],
    plans: &[Arc<Plan>],
    costs: &Costs,
    code_memory: Vec<CodeMemory>,
) -> Result<MemoryReport> {
    let mut categories = empty_categories(context)?;
    categories[Category::Reserved as usize].fill(context.target.reserved_bytes_per_tile as u64);
    add_control_code(context, code, costs, &mut categories[Category::ControlCode as usize]);
    add_exchange_code(context, plans, &mut categories[Category::ExchangeCode as usize]);
    add_vertices(context, code, plans, &mut categories)?;
    for CodeMemory { category, footprint, .. } in &code_memory {
        footprint.iter().for_each(|&(tile, bytes)| categories[*category as usize][tile.index()] += bytes);
    }
    let mut report = add_data(context, code, uses, lifetimes, categories, |step| &plans[step].buffers)?;
    for CodeMemory { name, footprint, category } in code_memory {
        report.residents.push(Resident {
            name,
            footprint: report.footprints.len(),
            live: None,
            category: Some(category),
            source_line: None,
        });
        report.footprints.push(footprint);
    }
    Ok(report)
}

pub(super) fn check_fits(context: &Context, memory: &Arc<MemoryReport>) -> Result<()> {
    let Some(capacity) = memory.bytes_per_tile().filter(|_| !context.options.allow_out_of_memory) else {
        return Ok(());
    };
    let fullest = memory.fullest_tile();
    let tiles = (0..context.target.num_tiles()).map(TileId::from);
    let most_code = tiles.max_by_key(|&tile| memory.code_bytes(tile)).unwrap_or(fullest);
    let needs = [
        (fullest, memory.peak_bytes()[fullest.index()], capacity),
        (most_code, memory.code_bytes(most_code), context.target.executable_bytes() as u64),
    ];
    match needs.into_iter().find(|(_, needed, available)| needed > available) {
        Some((tile, needed, available)) => {
            Err(Error::TileMemory { tile, needed, available, memory: memory.clone() })
        }
        None => Ok(()),
    }
}

fn empty_categories(context: &Context) -> Result<Categories> {
    Ok(vec![filled(0, context.target.num_tiles())?; Category::ALL.len()])
}

/// Each distinct thing that some `Arc`s point to, with the sum of their weights.
fn tallied<'a, T: ?Sized + 'a>(
    items: impl Iterator<Item = (&'a Arc<T>, u64)>,
) -> impl Iterator<Item = (&'a Arc<T>, u64)> {
    let mut totals = FxHashMap::default();
    items.for_each(|(item, weight)| totals.entry(Arc::as_ptr(item)).or_insert((item, 0)).1 += weight);
    totals.into_values()
}

fn add_control_code(context: &Context, code: &Code, costs: &Costs, bytes: &mut [u64]) {
    let target = context.target;
    let mut barriers = vec![0; target.num_ipus];
    for (phases, appearances) in tallied(code.sites.iter().map(|site| (&costs.phases[site.step], 1))) {
        let added = code::instructions(target, appearances);
        for phase in phases.iter() {
            phase.ipus.iter().filter(|_| phase.barrier.is_some()).for_each(|ipu| barriers[ipu] += added);
            phase.tiles.iter().for_each(|time| bytes[time.tile.index()] += added);
        }
    }
    for (on_ipu, added) in bytes.chunks_mut(target.tiles_per_ipu).zip(barriers) {
        on_ipu.iter_mut().for_each(|bytes| *bytes += added);
    }
}

/// Steps that share a plan still have their own code, since the addresses in it differ.
fn add_exchange_code(context: &Context, plans: &[Arc<Plan>], bytes: &mut [u64]) {
    let rounds = plans.iter().flat_map(|plan| [(&plan.inbound.loads, 1), (&plan.outbound.loads, 1)]);
    let within = tallied(rounds).map(|(loads, steps)| (&loads.instructions, steps));
    let outside = plans.iter().flat_map(|plan| &plan.outside).map(|outside| (&outside.instructions, 1));
    for (instructions, steps) in within.chain(outside) {
        for &(tile, count) in instructions {
            bytes[tile.index()] += code::instructions(context.target, count * steps);
        }
    }
}

fn add_vertices(
    context: &Context,
    code: &Code,
    plans: &[Arc<Plan>],
    categories: &mut Categories,
) -> Result<()> {
    // Each kind of vertex has its code on a tile once. Kinds with one name count as one.
    let mut holders = FxHashMap::<&str, FxHashSet<TileId>>::default();
    let mut libraries = FxHashMap::<_, (&LibrarySet, &Plan, u64)>::default();
    let state = &mut categories[Category::VertexState as usize];
    for (step, plan) in code.steps.iter().zip(plans) {
        context.watch.check()?;
        match &step.operation {
            Operation::Vertices(set) => {
                let set = &context.contents.compute_sets[*set];
                add_user_state(set, state);
                for batch in &set.batches {
                    let tiles = batch.tiles.chunk_by(|a, b| a == b).map(|same| same[0]);
                    let holders = holders.entry(batch.kind.name()).or_default();
                    if holders.len() < context.target.num_tiles() {
                        holders.extend(tiles);
                    }
                }
            }
            Operation::Library(set) => {
                libraries.entry((Arc::as_ptr(plan), set.kind.name())).or_insert((set, plan, 0)).2 += 1
            }
            _ => {}
        }
    }
    for (set, plan, steps) in libraries.into_values() {
        let fields = set.kind.fields();
        let tensors = fields.iter().filter(|field| field.role != Role::State).count() as u64;
        let plain = (fields.len() as u64 - tensors) * code::plain_state(size_of::<u32>());
        for (vertex, &regions) in set.schedule.vertices.iter().zip(&plan.regions) {
            state[vertex.tile.index()] +=
                steps * (plain + tensors * u64::from(regions) * code::tensor_state(1));
        }
        holders
            .entry(set.kind.name())
            .or_default()
            .extend(set.schedule.vertices.iter().map(|vertex| vertex.tile));
    }
    for tile in holders.values().flatten() {
        categories[Category::VertexCode as usize][tile.index()] += code::vertex_code(context.target);
    }
    Ok(())
}

fn state_of_tensor(field: &Field, shape: &[usize]) -> u64 {
    match field.structure {
        Structure::List => code::tensor_state(1) * (1 + shape[0] as u64),
        _ => code::tensor_state(shape.len()),
    }
}

fn state_of_argument(field: &Field, argument: &Argument) -> u64 {
    match argument {
        Argument::Missing => 0,
        Argument::Scalar(element_type, _) => code::plain_state(element_type.size()),
        Argument::Vector(_, bytes) => code::tensor_state(1) + code::plain_state(bytes.len()),
        Argument::Tensor(tensor) => state_of_tensor(field, tensor.shape()),
        Argument::List(tensors) => state_of_tensor(field, &[tensors.len()]),
    }
}

fn add_user_state(set: &VertexSet, state: &mut [u64]) {
    for batch in &set.batches {
        let mut common = 0;
        for (column, field) in batch.columns.iter().zip(batch.kind.fields()) {
            match column {
                Column::Same(argument) => common += state_of_argument(field, argument),
                Column::Rows(tensor) => common += state_of_tensor(field, &tensor.shape()[1..]),
                Column::Scalars(element_type, _) => common += code::plain_state(element_type.size()),
                Column::Each(arguments) => {
                    for (tile, argument) in batch.tiles.iter().zip(arguments) {
                        state[tile.index()] += state_of_argument(field, argument);
                    }
                }
            }
        }
        batch.tiles.iter().for_each(|tile| state[tile.index()] += common);
    }
}

/// The footprints that come before a site, and those that go after it.
#[derive(Clone, Default)]
struct Changes {
    arriving: Vec<usize>,
    leaving: Vec<usize>,
}

/// A tile's temporaries and buffers at its fullest moment so far.
#[derive(Clone, Copy, Default)]
struct Peak {
    temporaries: u64,
    buffers: u64,
    site: Option<u32>,
}

/// For each variable, the source line of the first step that uses it and has one.
fn lines_of_first_uses(code: &Code, uses: &[Uses], num_variables: usize) -> Vec<Option<Arc<str>>> {
    let mut lines = vec![None; num_variables];
    for (step, uses) in code.steps.iter().zip(uses) {
        let Some(line) = step.source_lines.first() else { continue };
        for var in uses.touched() {
            lines[var.index()].get_or_insert_with(|| line.clone());
        }
    }
    lines
}

/// Completes a report with the variables, and with the buffers of each step.
fn add_data<'a>(
    context: &Context,
    code: &Code,
    uses: &[Uses],
    lifetimes: &[Lifetime],
    mut categories: Categories,
    buffers_of: impl Fn(usize) -> &'a Footprint,
) -> Result<MemoryReport> {
    let target = context.target;
    let (mut residents, mut footprints) = (Vec::new(), Vec::<Footprint>::new());
    let mut changes = filled(Changes::default(), code.sites.len())?;
    let mut known = FxHashMap::default();
    let source_lines = lines_of_first_uses(code, uses, lifetimes.len());
    for ((variable, lifetime), source_line) in
        context.contents.variables.iter().zip(lifetimes).zip(source_lines)
    {
        let live = match lifetime {
            Lifetime::Unused => continue,
            Lifetime::Always => None,
            Lifetime::During(ranges) => Some(ranges.clone()),
        };
        let size = variable.element_type.size();
        let footprint = *known.entry((&variable.map, size)).or_insert_with(|| {
            let padded = |&(tile, count): &(TileId, usize)| (tile, code::padded(target, count * size));
            footprints.push(variable.map.shares().iter().map(padded).collect());
            footprints.len() - 1
        });
        for range in live.iter().flatten() {
            changes[*range.start()].arriving.push(footprint);
            changes[*range.end()].leaving.push(footprint);
        }
        let category = if variable.constant { Category::Constants } else { Category::Variables };
        if live.is_none() {
            footprints[footprint]
                .iter()
                .for_each(|&(tile, bytes)| categories[category as usize][tile.index()] += bytes);
        }
        residents.push(Resident {
            name: variable.name.to_string(),
            footprint,
            live,
            category: Some(category),
            source_line,
        });
    }
    let always_live: Vec<u64> =
        (0..target.num_tiles()).map(|tile| categories.iter().map(|bytes| bytes[tile]).sum()).collect();

    let (peaks, moments) = find_peaks(context, code, &changes, &footprints, &buffers_of)?;
    for (tile, peak) in peaks.iter().enumerate() {
        categories[Category::Variables as usize][tile] += peak.temporaries;
        categories[Category::MessageBuffers as usize][tile] += peak.buffers;
    }
    let mut sites_of_steps = vec![Vec::new(); code.steps.len()];
    for (number, site) in code.sites.iter().enumerate().filter(|(_, site)| !buffers_of(site.step).is_empty())
    {
        sites_of_steps[site.step].push(number..=number);
    }
    let mut known = FxHashMap::default();
    for (step, sites) in sites_of_steps.into_iter().enumerate().filter(|(_, sites)| !sites.is_empty()) {
        let footprint = *known.entry(buffers_of(step).as_ptr()).or_insert_with(|| {
            footprints.push(buffers_of(step).clone());
            footprints.len() - 1
        });
        let name = format!("{} (message buffers)", code.steps[step].name);
        let source_line = code.steps[step].source_lines.first().cloned();
        residents.push(Resident {
            name,
            footprint,
            live: Some(sites),
            category: Some(Category::MessageBuffers),
            source_line,
        });
    }

    Ok(MemoryReport {
        capacity: (target.target_type() != TargetType::Cpu).then_some(target.bytes_per_tile() as u64),
        peak: always_live
            .iter()
            .zip(&peaks)
            .map(|(always, peak)| always + peak.temporaries + peak.buffers)
            .collect(),
        always_live,
        categories,
        peak_moment: peaks.iter().map(|peak| peak.site).collect(),
        moments,
        residents,
        footprints,
        counts_only_variables: false,
        chip: Some(Chip {
            version: target.ipu_version.to_string(),
            num_ipus: target.num_ipus,
            code_capacity: target.executable_bytes() as u64,
        }),
    })
}

/// Goes through the sites, and returns each tile's peak and what all tiles hold at each site.
fn find_peaks<'a>(
    context: &Context,
    code: &Code,
    changes: &[Changes],
    footprints: &[Footprint],
    buffers_of: impl Fn(usize) -> &'a Footprint,
) -> Result<(Vec<Peak>, Vec<Moment>)> {
    let mut held = vec![0u64; context.target.num_tiles()];
    let mut peaks = vec![Peak::default(); held.len()];
    let (mut moments, mut total) = (Vec::new(), 0);
    let mut names = FxHashMap::default();
    for (number, (Site { step, prefix }, Changes { arriving, leaving })) in
        code.sites.iter().zip(changes).enumerate()
    {
        context.watch.check()?;
        for &(tile, bytes) in arriving.iter().flat_map(|&footprint| &footprints[footprint]) {
            held[tile.index()] += bytes;
            total += bytes;
        }
        // Only a tile that gains something here can reach a new peak.
        let mut try_peak = |tile: TileId, buffers: u64| {
            let (temporaries, peak) = (held[tile.index()], &mut peaks[tile.index()]);
            if temporaries + buffers > peak.temporaries + peak.buffers {
                *peak = Peak { temporaries, buffers, site: Some(number as u32) };
            }
        };
        arriving
            .iter()
            .flat_map(|&footprint| &footprints[footprint])
            .for_each(|&(tile, _)| try_peak(tile, 0));
        buffers_of(*step).iter().for_each(|&(tile, bytes)| try_peak(tile, bytes));
        let live_bytes = total + buffers_of(*step).iter().map(|(_, bytes)| bytes).sum::<u64>();
        let name = names
            .entry((prefix, step))
            .or_insert_with(|| Arc::<str>::from(format!("{prefix}{}", code.steps[*step].name)));
        moments.try_push(Moment { name: name.clone(), live_bytes })?;
        for &(tile, bytes) in leaving.iter().flat_map(|&footprint| &footprints[footprint]) {
            held[tile.index()] -= bytes;
            total -= bytes;
        }
    }
    Ok((peaks, moments))
}
