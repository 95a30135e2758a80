//! What the compiler hands to the runtime and to the profiler.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use super::dispatch::Dispatch;
use super::liveness::Lifetime;
use super::programs::ProgramRef;
use super::storage::StoragePlan;
use super::traffic::Move;
use super::transfers::Transfers;
use crate::cost::{EstimateSource, Phase};
use crate::error::{Result, ensure, fail};
use crate::graph::{DataStream, Initial, Variable};
use crate::ids::{Cycles, TileId, VarId};
use crate::memory::MemoryReport;
use crate::target::{Floorplan, Target};
use crate::tensor::{Region, Tensor};
use crate::text::{counted, suggestion};

/// A tensor that the host, or the control program, reads or writes as a whole.
pub(crate) struct Access {
    pub tensor: Tensor,
    /// For messages.
    pub user: String,
    pub region: Region,
    /// From the tensor to a dense buffer.
    pub transfers: Transfers,
}

/// A Copy to or from a stream or a remote buffer.
pub(crate) struct HostCopy {
    pub stream: DataStream,
    pub tensor: Access,
    pub rows: Option<Access>,
}

/// One tensor of a copy between replicas.
pub(crate) struct CrossCopy {
    pub source: Access,
    pub destination: Access,
    pub transfers: Transfers,
    pub pairs: Vec<(usize, usize)>,
}

/// What the runtime does for a step.
pub(crate) enum Action {
    Nothing,
    Discard(Region),
    Compute(Dispatch),
    Copy(Transfers),
    /// A copy whose two sides overlap.
    CopyThroughBuffer {
        source: Access,
        destination: Access,
    },
    HostCopy(HostCopy),
    CrossReplica {
        copies: Vec<CrossCopy>,
        overlaps: bool,
    },
    Print {
        title: String,
        tensor: Access,
    },
    Abort {
        predicate: Option<Access>,
        message: String,
    },
    /// Reads the value that a branch or a loop goes by.
    Test(Access),
    StoreCycles(Access),
}

/// The variables that a step touches.
#[derive(Default)]
pub(crate) struct Uses {
    pub reads: Vec<VarId>,
    pub writes: Vec<VarId>,
    /// Those whose earlier values are all gone afterwards.
    pub kills: Vec<VarId>,
}

/// A leaf of a program. It is compiled once, however often it appears.
pub(crate) struct Step {
    pub name: String,
    pub action: Action,
    pub source_line: Option<Arc<str>>,
    pub phases: Vec<Phase>,
    pub uses: Uses,
    /// Each tile's bytes of messages and assembled fields, which last for the step.
    pub buffers: Arc<[(TileId, u64)]>,
    /// The planned moves before the action and after it. Only checked mode keeps them.
    pub inbound: Vec<Move>,
    pub outbound: Vec<Move>,
}

impl Step {
    /// The most doubtful source of its vertices' cycles, in a run that has counted some of them.
    pub fn counted_source(&self) -> EstimateSource {
        let Action::Compute(dispatch) = &self.action else { return EstimateSource::Counted };
        dispatch.timings.iter().map(|timing| timing.source).fold(EstimateSource::Counted, Ord::max)
    }

    pub fn new(name: String, action: Action) -> Step {
        Step {
            name,
            action,
            source_line: None,
            phases: Vec::new(),
            uses: Uses::default(),
            buffers: Arc::default(),
            inbound: Vec::new(),
            outbound: Vec::new(),
        }
    }
}

/// An appearance of a step. Sites are numbered in the order of the program's text.
pub(crate) struct Site {
    pub step: usize,
    /// The names of the blocks around it, each followed by a slash.
    pub prefix: Arc<str>,
    /// The one that begins here, if any.
    pub shortcut: Option<u32>,
}

/// What the fast machine may run instead of some sites of one segment.
pub(crate) struct PlannedShortcut {
    pub dispatch: Dispatch,
    pub sites: Range<usize>,
    pub spans_replicas: bool,
    /// It uses them all at once, even where the sites do not.
    pub variables: Vec<VarId>,
}

/// Sites that run one after another, with all tiles aligned at both ends.
pub(crate) struct Segment {
    pub sites: Range<usize>,
    pub cycles: Cycles,
}

#[derive(Clone, Copy, Debug, Hash)]
pub(crate) struct SegmentId(pub usize);

/// Control flow. A `test` or a `store` is a segment of one site.
#[derive(Hash)]
pub(crate) enum Node {
    Straight(SegmentId),
    Sequence(Vec<Node>),
    /// The count is never zero.
    Repeat {
        count: u64,
        body: Box<Node>,
    },
    While {
        condition: Box<Node>,
        test: SegmentId,
        sense: bool,
        body: Box<Node>,
    },
    /// The cases are in order of value, and the last branch is the default.
    Switch {
        test: SegmentId,
        values: Vec<i128>,
        branches: Vec<Node>,
    },
    Call(usize),
    Timed {
        body: Box<Node>,
        store: SegmentId,
    },
}

/// A program or a function.
pub(crate) struct Body {
    pub name: Option<String>,
    pub node: Node,
    /// The functions that it calls itself.
    pub calls: Vec<usize>,
    pub sites: Range<usize>,
}

#[derive(Default)]
pub(crate) struct Code {
    pub steps: Vec<Step>,
    pub sites: Vec<Site>,
    pub segments: Vec<Segment>,
    pub shortcuts: Vec<PlannedShortcut>,
    pub programs: Vec<Body>,
    pub functions: Vec<Body>,
    /// The functions, with each before all those that it calls.
    pub callers_first: Vec<usize>,
}

impl Code {
    pub fn step_at(&self, site: usize) -> &Step {
        &self.steps[self.sites[site].step]
    }

    pub fn sites_of(&self, segment: SegmentId) -> Range<usize> {
        self.segments[segment.0].sites.clone()
    }

    /// Those of the steps and of the shortcuts.
    pub fn dispatches(&self) -> impl Iterator<Item = &Dispatch> {
        let steps = self.steps.iter().filter_map(|step| match &step.action {
            Action::Compute(dispatch) => Some(dispatch),
            _ => None,
        });
        steps.chain(self.shortcuts.iter().map(|shortcut| &shortcut.dispatch))
    }

    /// The FIFOs that a program can reach.
    pub fn streams_of(&self, program: usize) -> Vec<usize> {
        let mut bodies = vec![&self.programs[program]];
        let mut seen = vec![false; self.functions.len()];
        let mut streams = BTreeSet::new();
        while let Some(body) = bodies.pop() {
            for site in body.sites.clone() {
                if let Action::HostCopy(copy) = &self.step_at(site).action
                    && copy.stream.remote_buffer().is_none()
                {
                    streams.insert(copy.stream.index());
                }
            }
            let unseen = body.calls.iter().filter(|&&function| !std::mem::replace(&mut seen[function], true));
            bodies.extend(unseen.map(|&function| &self.functions[function]));
        }
        streams.into_iter().collect()
    }

    pub fn find_program(&self, program: ProgramRef) -> Result<usize> {
        match program {
            ProgramRef::Index(index) => {
                ensure!(
                    index < self.programs.len(),
                    Index,
                    "there is no program {index}: the Engine has {}",
                    counted(self.programs.len(), "program")
                );
                Ok(index)
            }
            ProgramRef::Name(name) => {
                match self.programs.iter().position(|body| body.name.as_deref() == Some(name)) {
                    Some(index) => Ok(index),
                    None => fail!(
                        Key,
                        "there is no program named {name:?}{}",
                        suggestion(name, self.programs.iter().flat_map(|body| &body.name))
                    ),
                }
            }
        }
    }
}

pub(crate) struct Executable {
    pub system: Target,
    /// Of one replica.
    pub target: Target,
    pub replication_factor: Option<usize>,
    pub floorplan: Floorplan,
    /// Whether vertices that can count their instructions do.
    pub counts: bool,
    pub variables: Vec<Variable>,
    pub streams: Vec<DataStream>,
    pub code: Code,
    pub host_writes: BTreeMap<String, Access>,
    pub host_reads: BTreeMap<String, Access>,
    pub lifetimes: Vec<Lifetime>,
    pub storage: StoragePlan,
    pub memory: Arc<MemoryReport>,
}

impl Executable {
    pub fn replicas(&self) -> usize {
        self.replication_factor.unwrap_or(1)
    }

    /// Visits, in order, what a load writes to the variables that are used: elements, their size, their bytes.
    pub fn for_each_initial_value(
        &self,
        replica: usize,
        mut visit: impl FnMut(&Region, usize, &[u8]) -> Result<()>,
    ) -> Result<()> {
        for (var, variable) in
            self.variables.iter().enumerate().filter(|(var, _)| self.storage.offsets[*var].is_some())
        {
            let size = variable.element_type.size();
            for initial in &variable.initial {
                match initial {
                    Initial::Values { block, bytes, start } => {
                        visit(&Region::of(block.clone()), size, &bytes[*start..][..block.len() * size])?
                    }
                    Initial::ReplicaIndex => {
                        visit(&Region::range(VarId(var as u32), 0..1), size, &(replica as u32).to_ne_bytes())?
                    }
                }
            }
        }
        Ok(())
    }
}
