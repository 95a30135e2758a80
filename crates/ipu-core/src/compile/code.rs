//! The intermediate form that all passes share.
//!
//! ```text
//!   Sequence(a, Repeat(9, Sequence(b, a)))
//!
//!   steps      0: a   1: b            each distinct leaf, once
//!   sites      0: a   1: b   2: a     each appearance of one, in the order of the text
//!   segments   0: 0..1   1: 1..3      sites that always run one after another
//!   nodes      Sequence(Straight(0), Repeat(9, Straight(1)))
//! ```

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use super::blocks::BlockPath;
use super::programs::ProgramRef;
use super::transfers::Transfers;
use crate::graph::{CopyMethod, DataStream, LibrarySet, Shortcut, Variable};
use crate::support::error::{Result, ensure, fail};
use crate::support::ids::TileId;
use crate::support::text::{counted, suggestion};
use crate::tensor::{Nest, Region, Tensor};

/// A tensor that the host, or the control program, reads or writes as a whole.
pub(crate) struct Access {
    pub tensor: Tensor,
    /// For messages.
    pub user: String,
    /// In no particular order.
    pub elements: Region,
    /// From the tensor to a dense buffer.
    pub transfers: Transfers,
}

impl Access {
    /// The tile of a predicate or a counter.
    pub fn first_tile(&self, variables: &[Variable]) -> TileId {
        let first = &self.elements.blocks()[0];
        variables[first.var.index()].map.piece_from(first.offset, &mut 0).tile
    }
}

/// A Copy from one tensor to another.
pub(crate) struct TensorCopy {
    /// The names of the source and the destination.
    pub names: [String; 2],
    pub element_size: usize,
    /// Over the source and the destination, in the order of the destination.
    pub nests: Vec<Nest>,
    pub read: Region,
    pub written: Region,
    /// Whether it writes some of what it reads.
    pub overlaps: bool,
    pub method: CopyMethod,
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
    /// Over the source and the destination, in the order of the destination.
    pub nests: Vec<Nest>,
    pub transfers: Transfers,
    /// Sender and receiver, in order.
    pub pairs: Vec<(usize, usize)>,
}

/// What a step does.
pub(crate) enum Operation {
    /// One of the graph's compute sets, by its index.
    Vertices(usize),
    Library(Arc<LibrarySet>),
    /// None of them touches an element that another writes.
    Copies(Vec<Arc<TensorCopy>>),
    HostCopy(Box<HostCopy>),
    CrossReplica {
        copies: Vec<CrossCopy>,
        overlaps: bool,
    },
    Sync,
    Discard(Region),
    Print {
        title: String,
        tensor: Box<Access>,
        format: Option<crate::graph::PrintFormat>,
    },
    Abort {
        predicate: Option<Box<Access>>,
        message: String,
    },
    /// Reads the value that a branch or a loop goes by.
    Test(Box<Access>),
    StoreCycles(Box<Access>),
}

/// A leaf of a program. It is compiled once, however often it appears.
pub(crate) struct Step {
    pub name: String,
    pub operation: Operation,
    /// The lines of the user's code that added it. Only merged Copies have more than one.
    pub source_lines: Vec<Arc<str>>,
}

/// An appearance of a step.
#[derive(Clone)]
pub(crate) struct Site {
    pub step: usize,
    /// The Blocks around it, within its program or function.
    pub prefix: BlockPath,
}

/// An appearance of a Call.
pub(crate) struct CallSite {
    /// The function that makes the call, or `None` if a program does.
    pub caller: Option<usize>,
    pub function: usize,
    /// The Blocks around it, within the caller.
    pub prefix: BlockPath,
}

/// The index of a range of sites that always run one after another. An IPU's tiles are aligned at both ends.
#[derive(Clone, Copy, Debug, Hash)]
pub(crate) struct SegmentId(pub usize);

/// Control flow. A `test` or a `store` is a segment of one site, whose step appears nowhere else.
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
    Call {
        function: usize,
        /// An index into [`Code::call_sites`].
        call_site: usize,
    },
    Timed {
        body: Box<Node>,
        store: SegmentId,
    },
}

/// A segment or a call, which is what control flow comes down to.
#[derive(Clone, Copy)]
pub(crate) enum Leaf {
    Segment(SegmentId),
    Call(usize),
}

impl Node {
    /// Visits the segments and the calls in the order of the text.
    pub fn for_each_leaf(&self, visit: &mut impl FnMut(Leaf)) {
        match self {
            Node::Straight(segment) => visit(Leaf::Segment(*segment)),
            Node::Sequence(nodes) => nodes.iter().for_each(|node| node.for_each_leaf(visit)),
            Node::Repeat { body, .. } => body.for_each_leaf(visit),
            Node::While { condition, test, body, .. } => {
                condition.for_each_leaf(visit);
                visit(Leaf::Segment(*test));
                body.for_each_leaf(visit);
            }
            Node::Switch { test, branches, .. } => {
                visit(Leaf::Segment(*test));
                branches.iter().for_each(|branch| branch.for_each_leaf(visit));
            }
            Node::Call { function, .. } => visit(Leaf::Call(*function)),
            Node::Timed { body, store } => {
                body.for_each_leaf(visit);
                visit(Leaf::Segment(*store));
            }
        }
    }
}

/// A program or a function.
pub(crate) struct Body {
    pub node: Node,
    /// The functions that it calls itself.
    pub calls: Vec<usize>,
    /// A function's place in [`Code::callers_first`].
    pub rank: usize,
    pub sites: Range<usize>,
}

/// A library's offer of a quicker way for the host to get the results of some sites of one segment.
pub(crate) struct Offer {
    pub shortcut: Arc<Shortcut>,
    pub sites: Range<usize>,
}

#[derive(Default)]
pub(crate) struct Code {
    pub steps: Vec<Step>,
    /// Those of the programs come first, and then those of the functions.
    pub sites: Vec<Site>,
    pub segments: Vec<Range<usize>>,
    pub programs: Vec<Body>,
    /// The index of each program that has a name.
    pub program_names: BTreeMap<String, usize>,
    pub functions: Vec<Body>,
    /// The functions, with each before all those that it calls.
    pub callers_first: Vec<usize>,
    pub call_sites: Vec<CallSite>,
    pub offers: Vec<Offer>,
    pub host_writes: BTreeMap<String, Access>,
    pub host_reads: BTreeMap<String, Access>,
}

impl Code {
    pub fn step_at(&self, site: usize) -> &Step {
        &self.steps[self.sites[site].step]
    }

    pub fn sites_of(&self, segment: SegmentId) -> Range<usize> {
        self.segments[segment.0].clone()
    }

    /// The index of the step of a test or a store.
    pub fn lone_step(&self, segment: SegmentId) -> usize {
        self.sites[self.segments[segment.0].start].step
    }

    /// The tensor of a test or a store.
    pub fn lone_access(&self, segment: SegmentId) -> &Access {
        match &self.steps[self.lone_step(segment)].operation {
            Operation::Test(access) | Operation::StoreCycles(access) => access,
            _ => unreachable!("the lowering makes these segments of one such step"),
        }
    }

    /// The segments that a program can reach, in the order of its text. A function's come at its first call.
    pub fn segments_of(&self, program: usize) -> Vec<SegmentId> {
        let (mut segments, mut seen) = (Vec::new(), BTreeSet::new());
        let leaves_backwards = |body: &Body| {
            let mut leaves = Vec::new();
            body.node.for_each_leaf(&mut |leaf| leaves.push(leaf));
            leaves.into_iter().rev()
        };
        let mut pending: Vec<Leaf> = leaves_backwards(&self.programs[program]).collect();
        while let Some(leaf) = pending.pop() {
            match leaf {
                Leaf::Segment(segment) => segments.push(segment),
                Leaf::Call(function) if seen.insert(function) => {
                    pending.extend(leaves_backwards(&self.functions[function]))
                }
                Leaf::Call(_) => {}
            }
        }
        segments
    }

    /// The FIFOs that a program can reach.
    pub fn streams_of(&self, program: usize) -> Vec<usize> {
        let fifo = |site: usize| match &self.step_at(site).operation {
            Operation::HostCopy(copy) if copy.stream.remote_buffer().is_none() => Some(copy.stream.index()),
            _ => None,
        };
        let sites = self.segments_of(program).into_iter().flat_map(|segment| self.sites_of(segment));
        sites.filter_map(fifo).collect::<BTreeSet<_>>().into_iter().collect()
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
            ProgramRef::Name(name) => match self.program_names.get(name) {
                Some(&index) => Ok(index),
                None => {
                    fail!(
                        Key,
                        "there is no program named {name:?}{}",
                        suggestion(name, self.program_names.keys())
                    )
                }
            },
        }
    }

    /// In a debug build, checks what later passes rely on.
    pub(super) fn verified(self) -> Code {
        if cfg!(debug_assertions) {
            self.verify();
        }
        self
    }

    fn verify(&self) {
        let mut next_site = 0;
        for body in self.programs.iter().chain(&self.functions) {
            assert_eq!(body.sites.start, next_site, "the bodies' sites follow each other");
            body.node.for_each_leaf(&mut |leaf| match leaf {
                Leaf::Segment(segment) => {
                    let sites = self.sites_of(segment);
                    assert!(
                        sites.start == next_site && !sites.is_empty(),
                        "sites are in the order of the text"
                    );
                    next_site = sites.end;
                }
                Leaf::Call(function) => assert!(body.calls.contains(&function), "a body lists its calls"),
            });
            assert_eq!(body.sites.end, next_site, "a body's segments cover its sites");
        }
        assert_eq!(next_site, self.sites.len(), "every site belongs to a body");
        let used: BTreeSet<usize> = self.sites.iter().map(|site| site.step).collect();
        assert!(used.into_iter().eq(0..self.steps.len()), "every step appears somewhere");
        for Offer { sites, .. } in &self.offers {
            let segment = &self.segments[self.segments.partition_point(|segment| segment.end <= sites.start)];
            assert!(
                !sites.is_empty() && sites.end <= segment.end,
                "a shortcut stands for a straight run of steps"
            );
        }
        for step in &self.steps {
            if let Operation::Library(set) = &step.operation {
                let tiles: BTreeSet<_> = set.schedule.vertices.iter().map(|vertex| vertex.tile).collect();
                assert_eq!(
                    tiles.len(),
                    set.schedule.vertices.len(),
                    "a built-in step has one vertex on a tile"
                );
            }
        }
    }
}
