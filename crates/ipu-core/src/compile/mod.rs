//! From a graph and its programs to an [`Executable`], which is valid by construction.
//!
//! The compiler is a list of passes over one intermediate form, [`Code`]. [`compile`] runs them in order, and each
//! has a file or a folder of its own. The first passes rewrite the code, and each later one adds a table to it.

mod blocks;
mod code;
mod describe;
mod dispatch;
mod executable;
mod fingerprint;
mod link;
mod liveness;
mod lower;
mod merge_copies;
mod occupancy;
mod operands;
mod plan;
mod programs;
mod races;
mod shortcuts;
mod storage;
#[cfg(test)]
pub(crate) mod testing;
mod timing;
mod transfers;
mod uses;
mod vertices;

use std::sync::Arc;

pub(crate) use blocks::BlockPath;
pub(crate) use code::{Access, Code, CrossCopy, HostCopy, Node, Operation, SegmentId};
pub(crate) use dispatch::{Action, Dispatch, Group, Placed, Task};
pub(crate) use executable::Executable;
pub(crate) use liveness::Lifetime;
pub(crate) use plan::{Area, Loads, Move, Moved, Place, Round};
pub use programs::{ProgramRef, Programs};
pub(crate) use shortcuts::PlannedShortcut;
pub(crate) use transfers::{PairedDim, Transfer, Transfers};

use self::storage::StoragePlan;
use crate::graph::{Contents, Graph, Root};
use crate::support::error::Result;
use crate::support::observer::Watch;
use crate::target::{Floorplan, Target};
use crate::vertex::kernel::Mode;

/// The options of an Engine that change what is compiled.
#[derive(Clone, Copy)]
pub(crate) struct Options {
    pub mode: Mode,
    /// Whether vertices that can count their instructions do.
    pub count_instructions: bool,
    pub allow_out_of_memory: bool,
}

impl Options {
    /// For a program that is only costed.
    pub const ESTIMATING: Options =
        Options { mode: Mode::Fast, count_instructions: false, allow_out_of_memory: true };
}

/// What every pass may read.
struct Context<'a> {
    root: &'a Root,
    /// The IPUs of one replica.
    target: &'a Target,
    contents: Contents,
    floorplan: Floorplan,
    options: Options,
    watch: &'a Watch<'a>,
}

impl<'a> Context<'a> {
    fn new(graph: &'a Graph, options: Options, watch: &'a Watch<'a>) -> Result<Context<'a>> {
        let (root, contents) = (graph.root(), graph.snapshot()?);
        Ok(Context {
            root,
            target: &root.replica,
            contents,
            floorplan: Floorplan::new(&root.replica),
            options,
            watch,
        })
    }
}

pub(crate) fn compile(
    graph: &Graph,
    programs: &Programs,
    options: Options,
    watch: &Watch,
) -> Result<Executable> {
    let context = Context::new(graph, options, watch)?;

    let code = lower::lower(&context, programs)?.verified();
    let code = merge_copies::merge_copies(&context, code)?.verified();
    let uses = uses::find_uses(&context, &code)?;
    let lifetimes = liveness::find_lifetimes(&context, &code, &uses)?;
    occupancy::refuse_oversized_variables(&context, &code, &uses, &lifetimes)?;
    races::check_races(&context, &code, &uses)?;
    let code_memory = link::link(&context, &code)?;
    let mut plans = plan::plan_exchanges(&context, &code, &uses)?;
    let costs = timing::find_costs(&context, &code, &plans)?;
    let memory =
        Arc::new(occupancy::report(&context, &code, &uses, &lifetimes, &plans, &costs, code_memory)?);
    occupancy::check_fits(&context, &memory)?;
    let operands = operands::find_operands(&code, &uses, &plans);
    let actions = dispatch::dispatch(&context, &code, &uses, &plans)?;
    let shortcuts = shortcuts::plan_shortcuts(&context, &code)?;

    if options.mode == Mode::Fast {
        // The fast machine skips every move that cannot change a value, so it has no use for the plans.
        plans = Vec::new();
    }
    let Context { root, contents, floorplan, .. } = context;
    Ok(Executable {
        system: root.system.clone(),
        target: root.replica.clone(),
        replication_factor: root.replication_factor,
        floorplan,
        options,
        has_reported_times: options.count_instructions || actions.iter().any(Action::has_reported_times),
        storage: StoragePlan::new(&contents.variables, &lifetimes, &shortcuts.list),
        variables: contents.variables,
        streams: contents.streams,
        code,
        lifetimes,
        plans,
        operands,
        costs,
        memory,
        actions,
        shortcuts,
    })
}
