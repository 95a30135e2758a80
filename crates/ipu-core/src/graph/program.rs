//! Control programs. They are values: changing a program does not affect another into which it was put earlier.

use std::collections::BTreeMap;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::{ComputeSet, DataStream, Graph, LibrarySet, PrintFormat, Shortcut};
use crate::numeric::Type;
use crate::support::error::{Result, ensure, fail};
use crate::support::ids::{Identity, TileId};
use crate::support::limits::{MAX_NESTING, MAX_PROGRAM_SIZE};
use crate::support::text::grouped;
use crate::tensor::{Metadata, Tensor};

/// A tensor that some replicas send to others.
pub(crate) struct Leg {
    pub source: Tensor,
    pub destination: Tensor,
    /// Sender and receiver, in order. No replica receives twice.
    pub pairs: Vec<(usize, usize)>,
}

/// How a tile rearranges data in its own memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum CopyMethod {
    /// As for a user's Copy or field, which can be anything: one contiguous piece after another.
    PieceByPiece,
    /// As for the operand of a built-in operation, which has vertices for transposing and for strides.
    Strided,
}

pub(crate) enum Op {
    CrossReplica {
        name: String,
        legs: Vec<Leg>,
    },
    Sequence(Vec<Program>),
    Execute(ComputeSet),
    Library(Arc<LibrarySet>),
    Copy {
        source: Tensor,
        destination: Tensor,
        method: CopyMethod,
    },
    HostCopy {
        stream: DataStream,
        tensor: Tensor,
        rows: Option<Tensor>,
    },
    Repeat {
        count: u64,
        body: Program,
    },
    /// Runs `condition`, then `body` if the predicate's truth is `sense`, and again.
    While {
        condition: Program,
        predicate: Tensor,
        sense: bool,
        body: Program,
    },
    Switch {
        control: Tensor,
        cases: BTreeMap<i128, Program>,
        default: Program,
    },
    Call(Function),
    Block {
        name: String,
        body: Program,
    },
    /// `steps` has no control flow.
    Shortcut {
        steps: Program,
        shortcut: Arc<Shortcut>,
    },
    Timed {
        body: Program,
        counter: Tensor,
    },
    Sync,
    WriteUndef(Tensor),
    Print {
        title: String,
        tensor: Tensor,
        format: Option<PrintFormat>,
    },
    Abort {
        predicate: Option<Tensor>,
        message: String,
    },
}

/// How deep a program nests and how many parts it has. Bounding both bounds every walk over it.
#[derive(Clone, Copy, Debug)]
struct Extent {
    depth: usize,
    size: usize,
}

impl Extent {
    const LEAF: Extent = Extent { depth: 1, size: 1 };

    fn holding(self, part: Extent) -> Result<Extent> {
        let grown = Extent { depth: self.depth.max(part.depth + 1), size: self.size + part.size };
        ensure!(
            grown.depth <= MAX_NESTING,
            Program,
            "programs are nested more than {MAX_NESTING} deep; add the steps to one Sequence"
        );
        ensure!(
            grown.size <= MAX_PROGRAM_SIZE,
            Program,
            "the program has more than {} parts; use Repeat or a function for those that recur",
            grouped(MAX_PROGRAM_SIZE)
        );
        Ok(grown)
    }
}

/// Something that the tiles can run.
#[derive(Clone)]
#[must_use = "a program does nothing until it is given to an Engine"]
pub struct Program {
    op: Arc<Op>,
    pub(crate) source_line: Option<Arc<str>>,
    extent: Extent,
}

impl Program {
    pub(crate) fn leaf(op: Op) -> Program {
        let source_line = if let Op::Execute(compute_set) = &op {
            compute_set.source_line.clone()
        } else {
            super::source_line::current()
        };
        Program { op: Arc::new(op), source_line, extent: Extent::LEAF }
    }

    fn holding(parts: impl IntoIterator<Item = Extent>, op: Op) -> Result<Program> {
        Ok(Program {
            source_line: None,
            extent: parts.into_iter().try_fold(Extent::LEAF, Extent::holding)?,
            op: Arc::new(op),
        })
    }

    pub(crate) fn op(&self) -> &Op {
        &self.op
    }

    /// Greater than that of any program that this holds or calls.
    pub(crate) fn depth(&self) -> usize {
        self.extent.depth
    }

    /// Runs `programs` in order.
    pub fn sequence(programs: impl IntoIterator<Item = impl Into<Program>>) -> Result<Program> {
        let mut sequence = Sequence::new();
        programs.into_iter().try_for_each(|program| sequence.add(program))?;
        Ok(sequence.into())
    }

    /// Runs every vertex of a compute set, with whatever exchange their fields need.
    pub fn execute(compute_set: &ComputeSet) -> Program {
        Program::leaf(Op::Execute(compute_set.clone()))
    }

    /// Copies elements in row-major order. Where the two sides overlap, it reads before it writes.
    ///
    /// Neighbouring Copies that do not depend on each other share one exchange.
    pub fn copy(source: &Tensor, destination: &Tensor) -> Result<Program> {
        Program::copy_by(CopyMethod::PieceByPiece, source, destination)
    }

    pub(crate) fn copy_by(method: CopyMethod, source: &Tensor, destination: &Tensor) -> Result<Program> {
        check_copy(source, destination)?;
        let copy =
            Program::leaf(Op::Copy { source: source.clone(), destination: destination.clone(), method });
        match (source.metadata(), destination.metadata()) {
            (from, to) if from == to => Ok(copy),
            (Some(Metadata::Tensor(from)), Some(Metadata::Tensor(to))) => {
                Program::sequence([copy, Program::copy(&from, &to)?])
            }
            _ => fail!(
                Type,
                "cannot copy {} to {}: their metadata differ, so cast instead",
                source.describe(),
                destination.describe()
            ),
        }
    }

    /// Copies `source` of some replicas to `destination` of others, given as sender and receiver.
    ///
    /// Replicas that receive nothing keep their values. All replicas have to reach it together.
    pub fn cross_replica_copy(
        source: &Tensor,
        destination: &Tensor,
        pairs: impl IntoIterator<Item = (usize, usize)>,
    ) -> Result<Program> {
        check_copy(source, destination)?;
        let (mut pairs, mut receivers): (Vec<_>, _) =
            (pairs.into_iter().collect(), std::collections::BTreeSet::new());
        pairs.sort_unstable();
        let name = format!("copy {} -> {} across replicas", source.name(), destination.name());
        for &(_, to) in &pairs {
            ensure!(receivers.insert(to), DataRace, "replica {to} receives twice in {name:?}");
        }
        Ok(Program::between_replicas(
            &name,
            vec![Leg { source: source.clone(), destination: destination.clone(), pairs }],
        ))
    }

    /// The legs share one exchange.
    pub(crate) fn between_replicas(name: &str, legs: Vec<Leg>) -> Program {
        Program::leaf(Op::CrossReplica { name: name.to_owned(), legs })
    }

    pub(crate) fn with_shortcut(steps: Program, shortcut: Shortcut) -> Result<Program> {
        Program::holding([steps.extent], Op::Shortcut { steps, shortcut: Arc::new(shortcut) })
    }

    /// Runs `body` `count` times.
    pub fn repeat(count: u64, body: impl Into<Program>) -> Result<Program> {
        let body = body.into();
        Program::holding([body.extent], Op::Repeat { count, body })
    }

    /// Runs `condition`, stops unless `predicate` is true, runs `body`, and repeats.
    pub fn repeat_while_true(
        condition: impl Into<Program>,
        predicate: &Tensor,
        body: impl Into<Program>,
    ) -> Result<Program> {
        Program::repeat_while(condition.into(), predicate, true, body.into())
    }

    /// Runs `condition`, stops unless `predicate` is false, runs `body`, and repeats.
    pub fn repeat_while_false(
        condition: impl Into<Program>,
        predicate: &Tensor,
        body: impl Into<Program>,
    ) -> Result<Program> {
        Program::repeat_while(condition.into(), predicate, false, body.into())
    }

    fn repeat_while(condition: Program, predicate: &Tensor, sense: bool, body: Program) -> Result<Program> {
        Program::holding(
            [condition.extent, body.extent],
            Op::While { condition, predicate: checked_predicate(predicate)?, sense, body },
        )
    }

    /// Runs `then` if `predicate`, one `bool` or integer, is not zero, and `otherwise` if it is.
    pub fn if_else(
        predicate: &Tensor,
        then: impl Into<Program>,
        otherwise: impl Into<Program>,
    ) -> Result<Program> {
        Program::switch(predicate, [(0, otherwise)], then)
    }

    /// Runs the case for the value of `control`, one `bool` or integer, or else `default`.
    pub fn switch(
        control: &Tensor,
        cases: impl IntoIterator<Item = (impl Into<i128>, impl Into<Program>)>,
        default: impl Into<Program>,
    ) -> Result<Program> {
        let (control, default) = (checked_predicate(control)?, default.into());
        let mut by_value = BTreeMap::new();
        for (value, case) in cases {
            let value = value.into();
            let possible = control.element_type().integer_range().contains(&value);
            ensure!(possible, Value, "a Switch has a case {value}, which {} cannot hold", control.describe());
            ensure!(by_value.insert(value, case.into()).is_none(), Value, "a Switch has case {value} twice");
        }
        let parts: Vec<Extent> =
            by_value.values().chain([&default]).map(|part: &Program| part.extent).collect();
        Program::holding(parts, Op::Switch { control, cases: by_value, default })
    }

    /// Runs a function, whose code the tiles hold once however many calls there are.
    pub fn call(function: &Function) -> Result<Program> {
        Program::holding([Extent { size: 0, ..function.body.extent }], Op::Call(function.clone()))
    }

    /// Runs `body`, whose steps the profile then lists under `name`. It costs nothing.
    pub fn block(body: impl Into<Program>, name: &str) -> Result<Program> {
        let body = body.into();
        Program::holding([body.extent], Op::Block { name: name.to_owned(), body })
    }

    /// Makes all tiles wait for each other.
    pub fn sync() -> Program {
        Program::leaf(Op::Sync)
    }

    /// Discards the values of `tensor`, so that its memory is free until it is next written.
    pub fn write_undef(tensor: &Tensor) -> Program {
        Program::leaf(Op::WriteUndef(tensor.clone()))
    }

    /// Prints `tensor` to standard error, or to the Engine's [`Observer`](crate::Observer).
    pub fn print_tensor(title: &str, tensor: &Tensor) -> Program {
        Program::leaf(Op::Print { title: title.to_owned(), tensor: tensor.clone(), format: None })
    }

    /// Like [`Program::print_tensor`], in rows and aligned columns, as Poplar prints.
    pub fn print_tensor_with(title: &str, tensor: &Tensor, format: PrintFormat) -> Program {
        Program::leaf(Op::Print { title: title.to_owned(), tensor: tensor.clone(), format: Some(format) })
    }

    /// Ends the run with [`Error::Program`](crate::Error::Program).
    pub fn abort(message: &str) -> Program {
        Program::leaf(Op::Abort { predicate: None, message: message.to_owned() })
    }

    /// Aborts if `predicate`, one `bool` or integer, is not zero.
    pub fn abort_on_condition(predicate: &Tensor, message: &str) -> Result<Program> {
        Ok(Program::leaf(Op::Abort {
            predicate: Some(checked_predicate(predicate)?),
            message: message.to_owned(),
        }))
    }
}

fn check_copy(source: &Tensor, destination: &Tensor) -> Result<()> {
    let what = || format!("cannot copy {} to {}", source.describe(), destination.describe());
    ensure!(source.element_type() == destination.element_type(), Type, "{}: their types differ", what());
    let (from, to) = (source.num_elements(), destination.num_elements());
    ensure!(from == to, Value, "{}: they have {from} and {to} elements", what());
    Ok(())
}

fn checked_predicate(predicate: &Tensor) -> Result<Tensor> {
    ensure!(
        !predicate.element_type().is_float() && predicate.element_type() != Type::Quarter,
        Type,
        "a predicate is a bool or an integer, unlike {}",
        predicate.describe()
    );
    ensure!(
        predicate.num_elements() == 1,
        Value,
        "a predicate has one element, unlike {}",
        predicate.describe()
    );
    Ok(predicate.clone())
}

/// The empty program.
impl Default for Program {
    fn default() -> Program {
        Sequence::new().into()
    }
}

impl From<&Program> for Program {
    fn from(program: &Program) -> Program {
        program.clone()
    }
}

/// Clones of one program are equal.
impl PartialEq for Program {
    fn eq(&self, other: &Program) -> bool {
        Arc::ptr_eq(&self.op, &other.op)
    }
}

impl Eq for Program {}

impl Hash for Program {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.op).hash(state);
    }
}

/// Shows the outermost part only, since programs can be huge.
impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.op() {
            Op::Sequence(programs) => {
                write!(f, "{}", crate::support::text::counted(programs.len(), "program"))
            }
            Op::Execute(compute_set) => write!(f, "{:?}", compute_set.name()),
            Op::Library(set) => write!(f, "{:?}", set.name),
            Op::Copy { source, destination, .. } => {
                write!(f, "{:?} -> {:?}", source.name(), destination.name())
            }
            Op::HostCopy { stream, tensor, .. } if stream.is_input() => {
                write!(f, "{:?} -> {:?}", stream.handle(), tensor.name())
            }
            Op::HostCopy { stream, tensor, .. } => write!(f, "{:?} -> {:?}", tensor.name(), stream.handle()),
            Op::Repeat { count, .. } => write!(f, "{count} times"),
            Op::While { predicate: tensor, .. } | Op::Switch { control: tensor, .. } => {
                write!(f, "on {:?}", tensor.name())
            }
            Op::WriteUndef(tensor) | Op::Timed { counter: tensor, .. } => write!(f, "{:?}", tensor.name()),
            Op::CrossReplica { name: text, .. }
            | Op::Block { name: text, .. }
            | Op::Print { title: text, .. }
            | Op::Abort { message: text, .. } => write!(f, "{text:?}"),
            Op::Shortcut { steps, .. } => steps.fmt(f),
            Op::Call(_) => write!(f, "a function"),
            Op::Sync => write!(f, "all tiles"),
        }
    }
}

/// A list of programs that can grow. It converts into a [`Program`].
#[derive(Clone, Debug)]
pub struct Sequence {
    programs: Vec<Program>,
    extent: Extent,
}

impl Sequence {
    /// An empty sequence.
    pub fn new() -> Sequence {
        Sequence { programs: Vec::new(), extent: Extent::LEAF }
    }

    /// Appends a program.
    pub fn add(&mut self, program: impl Into<Program>) -> Result<()> {
        let program = program.into();
        self.extent = self.extent.holding(program.extent)?;
        self.programs.push(program);
        Ok(())
    }

    /// Appends each program of `other`, so that joining many sequences does not nest them.
    pub fn append(&mut self, other: &Sequence) -> Result<()> {
        self.extent = other.programs.iter().try_fold(self.extent, |all, part| all.holding(part.extent))?;
        self.programs.extend_from_slice(&other.programs);
        Ok(())
    }

    /// The number of programs that have been added.
    pub fn len(&self) -> usize {
        self.programs.len()
    }

    /// Whether nothing has been added.
    pub fn is_empty(&self) -> bool {
        self.programs.is_empty()
    }
}

impl Default for Sequence {
    fn default() -> Sequence {
        Sequence::new()
    }
}

impl From<Sequence> for Program {
    fn from(sequence: Sequence) -> Program {
        Program { op: Arc::new(Op::Sequence(sequence.programs)), source_line: None, extent: sequence.extent }
    }
}

impl From<&Sequence> for Program {
    fn from(sequence: &Sequence) -> Program {
        sequence.clone().into()
    }
}

/// A program that can be called from many places.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Function {
    pub(crate) graph: Identity,
    pub(crate) body: Program,
}

impl Graph {
    /// Makes a function of `body`, for [`Program::call`].
    pub fn add_function(&self, body: impl Into<Program>) -> Function {
        Function { graph: self.root.identity, body: body.into() }
    }
}

/// Times all that `sequence` holds so far. The result, on `tile`, is two `unsigned int`s: `[low, high]`.
pub fn cycle_count(graph: &Graph, sequence: &mut Sequence, tile: impl Into<TileId>) -> Result<Tensor> {
    let tile = tile.into();
    graph.absolute_tile(tile, || "a cycle count".to_owned())?;
    graph.transaction(|| {
        let counter = graph.add_variable(Type::UnsignedInt, &[2], "cycle_count")?;
        graph.set_tile_mapping(&counter, tile)?;
        let mut timed = Sequence::new();
        timed.add(Program::holding(
            [sequence.extent],
            Op::Timed { body: (&*sequence).into(), counter: counter.clone() },
        )?)?;
        *sequence = timed;
        Ok(counter)
    })
}
