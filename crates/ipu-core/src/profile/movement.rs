//! Which movements of data a better tile mapping would shorten.
//!
//! This needs the compiled program, so it is worked out when a profile is made, and is saved with it.

use super::Tally;
use crate::compile::{Executable, Moved, Operation};
use crate::cost::{Phase, StepKind};
use crate::graph::CopyMethod;
use crate::support::ids::{Cycles, TileId, VarId};

/// What makes a movement of data take longer than it needs to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum MovementCause {
    Sender(TileId),
    Receiver(TileId),
    /// The variable lies in another layout than the one in which the step reads it.
    Layout,
}

/// The part of a step that a better mapping would save.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct SlowMovement {
    /// An index into the profile's steps.
    pub step: usize,
    pub cause: MovementCause,
    pub variable: Option<String>,
    /// Over all executions.
    pub cycles: u64,
}

pub(super) struct Movements<'a> {
    executable: &'a Executable,
    /// How often the tiles wrote each variable. The host's writes do not count, since they suit any layout.
    writes: Vec<u64>,
    pub found: Vec<SlowMovement>,
}

impl<'a> Movements<'a> {
    pub fn new(executable: &'a Executable, tally: &Tally) -> Movements<'a> {
        let code = &executable.code;
        let mut writes = vec![0u64; executable.variables.len()];
        for (sites, &count) in code.segments.iter().zip(&tally.counts) {
            for site in
                sites.clone().filter(|&site| !matches!(code.step_at(site).operation, Operation::HostCopy(_)))
            {
                for var in &executable.operands[code.sites[site].step].written {
                    writes[var.index()] = writes[var.index()].saturating_add(count);
                }
            }
        }
        Movements { executable, writes, found: Vec::new() }
    }

    /// Looks at a phase of a site, which ran `count` times for `cycles` in all, and is the profile's step `step`.
    pub fn examine(&mut self, site: usize, phase: &Phase, step: usize, count: u64, cycles: Cycles) {
        let executable = self.executable;
        let name = |var: VarId| executable.variables[var.index()].name.to_string();
        let is_inbound = matches!(phase.suffix, "" | " (inputs)");
        if let Some(bottleneck) = phase.bottleneck {
            let moved = &executable.operands[executable.code.sites[site].step].moved;
            let largest = moved.iter().filter(|_| is_inbound).max_by_key(|(_, moved)| moved.bytes);
            let cause = if bottleneck.is_sender { MovementCause::Sender } else { MovementCause::Receiver };
            let (cause, variable) = (cause(bottleneck.tile), largest.map(|&(var, _)| name(var)));
            self.found.push(SlowMovement { step, cause, variable, cycles: (bottleneck.excess * count).0 });
        } else if (is_inbound || phase.suffix == " (packing)")
            && let Some((var, share)) = self.rearranged(site, phase.kind, count)
        {
            let cycles = (cycles.0 as f64 * share) as u64;
            self.found.push(SlowMovement {
                step,
                cause: MovementCause::Layout,
                variable: Some(name(var)),
                cycles,
            });
        }
    }

    /// The largest operand that could have been laid out once and for all, and its share of the phase.
    fn rearranged(&self, site: usize, kind: StepKind, count: u64) -> Option<(VarId, f64)> {
        let Executable { code, variables, operands, .. } = self.executable;
        let is_users_copy = matches!(&code.step_at(site).operation,
            Operation::Copies(copies) if copies.iter().all(|copy| copy.method != CopyMethod::Strided));
        // One Copy into a better layout is the cure, and a Copy within tiles only saves or restores a value.
        if !matches!(kind, StepKind::Exchange | StepKind::Copy)
            || is_users_copy && (count == 1 || kind == StepKind::Copy)
        {
            return None;
        }
        let operands = &operands[code.sites[site].step];
        let is_rearranged = |&&(var, moved): &&(VarId, Moved)| {
            let variable = &variables[var.index()];
            let size = (variable.map.mapped() * variable.element_type.size()) as u64;
            let own_writes = if operands.written.binary_search(&var).is_ok() { count } else { 0 };
            // A halo moves little of its variable, and no layout avoids sending one piece to several tiles.
            let is_halo = moved.bytes < size / 2;
            let is_broadcast = kind == StepKind::Exchange && moved.bytes > size + size / 2;
            !is_halo && !is_broadcast && self.writes[var.index()].saturating_sub(own_writes) < count
        };
        // An exchange takes time for each byte, but copying is slow where the stretches are many and short.
        let weight = |moved: &Moved| if kind == StepKind::Copy { moved.runs } else { moved.bytes };
        let (var, moved) =
            operands.moved.iter().filter(is_rearranged).max_by_key(|(_, moved)| weight(moved))?;
        let all: f64 = operands.moved.iter().map(|(_, moved)| weight(moved) as f64).sum();
        Some((*var, weight(moved) as f64 / all))
    }
}
