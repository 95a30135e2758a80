//! Each tile's memory: what is always live, plus the peak of the rest.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::executable::{Code, Site};
use super::liveness::Lifetime;
use super::planner::Planner;
use crate::alloc::{Grow, filled};
use crate::cost::code;
use crate::error::Result;
use crate::memory::{Footprint, MemoryCategory as Category, MemoryReport, Moment, Resident};
use crate::target::TargetType;

pub(super) fn report(planner: &Planner, program: &Code, lifetimes: &[Lifetime]) -> Result<MemoryReport> {
    let num_tiles = planner.target.num_tiles();
    let mut categories = code_and_state(planner, program)?;
    let mut residents = Vec::new();
    let mut footprints = Vec::<Footprint>::new();

    // At each site, the footprints that come before it and those that go after it.
    let mut changes = filled((Vec::new(), Vec::new()), program.sites.len())?;
    let mut shared = FxHashMap::default();
    for (variable, lifetime) in planner.contents.variables.iter().zip(lifetimes) {
        if matches!(lifetime, Lifetime::Unused) {
            continue;
        }
        let size = variable.element_type.size();
        let footprint = *shared.entry((Arc::as_ptr(&variable.map), size)).or_insert_with(|| {
            footprints.push(
                variable
                    .map
                    .shares()
                    .iter()
                    .map(|&(tile, count)| (tile, code::padded(planner.target, count * size)))
                    .collect(),
            );
            footprints.len() - 1
        });
        let live = if let Lifetime::During(ranges) = lifetime { Some(ranges.clone()) } else { None };
        for range in live.iter().flatten() {
            changes[*range.start()].0.push(footprint);
            changes[*range.end()].1.push(footprint);
        }
        if live.is_none() {
            let category = if variable.constant { Category::Constants } else { Category::Variables };
            footprints[footprint]
                .iter()
                .for_each(|&(tile, bytes)| categories[category as usize][tile.index()] += bytes);
        }
        residents.push(Resident { name: variable.name.to_string(), footprint, live });
    }
    let always_live: Vec<u64> =
        (0..num_tiles).map(|tile| categories.iter().map(|bytes| bytes[tile]).sum()).collect();

    // Each tile's temporaries now, and its temporaries and buffers at its peak so far.
    let mut current = vec![0u64; num_tiles];
    let mut highest = vec![(0u64, 0u64); num_tiles];
    let mut peak_moment = vec![None; num_tiles];
    let mut moments = Vec::new();
    let mut total = 0;
    let mut names = FxHashMap::default();
    let mut buffer_sites = vec![Vec::new(); program.steps.len()];
    for (site, (arriving, leaving)) in changes.iter().enumerate() {
        planner.watch.check()?;
        let step = program.step_at(site);
        let entries =
            |list: &'_ Vec<usize>| list.clone().into_iter().flat_map(|footprint| &footprints[footprint]);
        for &(tile, bytes) in entries(arriving) {
            current[tile.index()] += bytes;
            total += bytes;
        }
        for (tile, buffers) in
            entries(arriving).map(|&(tile, _)| (tile, 0)).chain(step.buffers.iter().copied())
        {
            let (now, peak) = (current[tile.index()], &mut highest[tile.index()]);
            if now + buffers > peak.0 + peak.1 {
                (*peak, peak_moment[tile.index()]) = ((now, buffers), Some(site as u32));
            }
        }
        let live_bytes = total + step.buffers.iter().map(|(_, bytes)| bytes).sum::<u64>();
        let Site { prefix, step: index, .. } = &program.sites[site];
        let name = names
            .entry((prefix, index))
            .or_insert_with(|| Arc::<str>::from(format!("{prefix}{}", step.name)));
        moments.try_push(Moment { name: name.clone(), live_bytes })?;
        if !step.buffers.is_empty() {
            buffer_sites[program.sites[site].step].push(site..=site);
        }
        for &(tile, bytes) in entries(leaving) {
            current[tile.index()] -= bytes;
            total -= bytes;
        }
    }
    let mut shared_buffers = FxHashMap::default();
    for (step, sites) in program.steps.iter().zip(buffer_sites).filter(|(_, sites)| !sites.is_empty()) {
        let footprint = *shared_buffers.entry(step.buffers.as_ptr()).or_insert_with(|| {
            footprints.push(step.buffers.to_vec());
            footprints.len() - 1
        });
        residents.push(Resident {
            name: format!("{} (message buffers)", step.name),
            footprint,
            live: Some(sites),
        });
    }
    for (tile, (temporaries, buffers)) in highest.iter().enumerate() {
        categories[Category::Variables as usize][tile] += temporaries;
        categories[Category::MessageBuffers as usize][tile] += buffers;
    }

    Ok(MemoryReport {
        capacity: (planner.target.target_type() != TargetType::Cpu)
            .then_some(planner.target.bytes_per_tile() as u64),
        peak: always_live
            .iter()
            .zip(&highest)
            .map(|(always, (temporaries, buffers))| always + temporaries + buffers)
            .collect(),
        always_live,
        categories,
        peak_moment,
        moments,
        residents,
        footprints,
    })
}

/// Bytes on each tile by category, for all that is not data.
fn code_and_state(planner: &Planner, program: &Code) -> Result<Vec<Vec<u64>>> {
    let (target, num_tiles) = (planner.target, planner.target.num_tiles());
    let mut appearances = vec![0; program.steps.len()];
    program.sites.iter().for_each(|site| appearances[site.step] += 1);
    let (mut control, mut barriers) = (filled(0, num_tiles)?, 0);
    for (phase, count) in program
        .steps
        .iter()
        .zip(appearances)
        .flat_map(|(step, count)| step.phases.iter().map(move |phase| (phase, count)))
    {
        barriers += if phase.barrier.is_some() { count } else { 0 };
        phase.tiles.iter().for_each(|time| control[time.tile.index()] += count);
    }
    let mut vertex_code = filled(0, num_tiles)?;
    planner
        .vertex_code
        .values()
        .flatten()
        .for_each(|tile| vertex_code[tile.index()] += code::vertex_code(target));

    let mut categories = vec![filled(0, num_tiles)?; Category::ALL.len()];
    let exchange_code = planner.inbound.code_bytes.iter().zip(&planner.outbound.code_bytes);
    categories[Category::ExchangeCode as usize] =
        exchange_code.map(|(inbound, outbound)| inbound + outbound).collect();
    categories[Category::ControlCode as usize] =
        control.into_iter().map(|count| code::instructions(target, count + barriers)).collect();
    categories[Category::VertexCode as usize] = vertex_code;
    categories[Category::VertexState as usize].clone_from(&planner.vertex_state);
    categories[Category::Reserved as usize].fill(target.reserved_bytes_per_tile as u64);
    Ok(categories)
}
