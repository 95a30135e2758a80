//! The control programs.

use std::sync::Mutex;

use ipu_core::dynamic::lock;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyMapping, PyTuple};

use crate::arguments::{Integer, credited, extract_with, items};
use crate::error::{Result, fail};
use crate::graph::{ComputeSet, Graph, handle};
use crate::tensor::Tensor;

/// Something that the tiles can run.
///
/// Programs are values: changing a program does not affect another into which it was put earlier.
#[pyclass(module = "ipupy", frozen, subclass)]
pub struct Program(Option<ipu_core::Program>);

#[pymethods]
impl Program {
    fn __copy__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __deepcopy__<'py>(this: &Bound<'py, Self>, _memo: &Bound<PyAny>) -> PyResult<Bound<'py, PyAny>> {
        this.call_method0("__copy__")
    }

    fn __repr__(this: &Bound<Self>) -> PyResult<String> {
        Ok(format!("{}({:?})", this.get_type().name()?, this.extract::<AnyProgram>()?.0))
    }
}

/// Any program, as it stands now.
pub struct AnyProgram(pub ipu_core::Program);

extract_with!(AnyProgram, |object| match (object.cast::<Program>(), object.cast::<Sequence>()) {
    (_, Ok(sequence)) => Ok(AnyProgram((&*lock(&sequence.get().0)).into())),
    (Ok(program), _) => Ok(AnyProgram(program.get().0.clone().unwrap_or_default())),
    _ if object.is_instance_of::<ComputeSet>() =>
        fail!(Type, "{} is no program; wrap it in Execute", object.repr()?),
    _ => fail!(Type, "expected a program, not {}", object.get_type().name()?),
});

fn or_nothing(program: Option<AnyProgram>) -> ipu_core::Program {
    program.map(|program| program.0).unwrap_or_default()
}

/// Runs programs in order. It takes them as arguments, or as one list.
#[pyclass(module = "ipupy", frozen, extends = Program)]
pub struct Sequence(pub Mutex<ipu_core::Sequence>);

impl Sequence {
    fn holding(sequence: ipu_core::Sequence) -> PyClassInitializer<Sequence> {
        PyClassInitializer::from(Program(None)).add_subclass(Sequence(Mutex::new(sequence)))
    }
}

#[pymethods]
impl Sequence {
    #[new]
    #[pyo3(signature = (*programs))]
    fn new(programs: &Bound<PyTuple>) -> Result<PyClassInitializer<Self>> {
        let is_list = |only: &Bound<PyAny>| {
            programs.len() == 1 && (only.is_instance_of::<PyList>() || only.is_instance_of::<PyTuple>())
        };
        let mut sequence = ipu_core::Sequence::new();
        for program in programs
            .iter()
            .next()
            .filter(is_list)
            .unwrap_or_else(|| programs.clone().into_any())
            .try_iter()?
        {
            sequence.add(program?.extract::<AnyProgram>()?.0)?;
        }
        Ok(Sequence::holding(sequence))
    }

    /// Appends a program.
    fn add(&self, p: AnyProgram) -> Result<()> {
        Ok(lock(&self.0).add(p.0)?)
    }

    fn __copy__(&self, py: Python) -> PyResult<Py<Self>> {
        let copy = lock(&self.0).clone();
        Py::new(py, Sequence::holding(copy))
    }
}

/// Declares subclasses of `Program`, each from its signature and the core's program.
macro_rules! programs {
    ($($(#[$doc:meta])* $name:ident($($argument:ident: $type:ty $(= $default:tt)?),*) => $program:expr;)*) => {$(
        $(#[$doc])*
        #[pyclass(module = "ipupy", frozen, extends = Program)]
        pub struct $name;

        #[pymethods]
        impl $name {
            #[new]
            #[pyo3(signature = ($($argument $(= $default)?),*))]
            fn new($($argument: $type),*) -> Result<PyClassInitializer<Self>> {
                Ok(PyClassInitializer::from(Program(Some($program))).add_subclass($name))
            }
        }
    )*};
}

programs! {
    /// Runs every vertex of a compute set, with whatever exchange their fields need.
    Execute(cs: &ComputeSet) => ipu_core::Program::execute(&cs.0);
    /// Copies elements in row-major order. Where the two sides overlap, it reads before it writes.
    ///
    /// One side may be a stream or a remote buffer. For a buffer, `offset` is a tensor of row numbers.
    Copy(src: &Bound<PyAny>, dst: &Bound<PyAny>, offset: Option<&Tensor> = None) => credited(|| crate::streams::copy(src, dst, offset))??;
    /// Copies `src` of some replicas to `dst` of others, by a dict from sender to receiver.
    CrossReplicaCopy(src: &Tensor, dst: &Tensor, replica_map: &Bound<PyMapping>) => across_replicas(src, dst, replica_map)?;
    /// Runs `body` `n` times.
    Repeat(n: Integer, body: AnyProgram) => ipu_core::Program::repeat(n.count("a Repeat's count")? as u64, body.0)?;
    /// Runs `cond`, stops unless `predicate` is true, runs `body`, and repeats.
    RepeatWhileTrue(cond: AnyProgram, predicate: &Tensor, body: AnyProgram) => ipu_core::Program::repeat_while_true(cond.0, &predicate.0, body.0)?;
    /// Runs `cond`, stops unless `predicate` is false, runs `body`, and repeats.
    RepeatWhileFalse(cond: AnyProgram, predicate: &Tensor, body: AnyProgram) => ipu_core::Program::repeat_while_false(cond.0, &predicate.0, body.0)?;
    /// Runs `then` if `predicate`, one BOOL or integer, is not zero, and `otherwise` if it is.
    If(predicate: &Tensor, then: AnyProgram, otherwise: Option<AnyProgram> = None) => ipu_core::Program::if_else(&predicate.0, then.0, or_nothing(otherwise))?;
    /// Runs the one of `cases`, a dict by value, that `control` selects, or else `default`.
    Switch(control: &Tensor, cases: &Bound<PyMapping>, default: Option<AnyProgram> = None) => ipu_core::Program::switch(&control.0, by_value(cases)?, or_nothing(default))?;
    /// Runs a function, whose code the tiles hold once however many calls there are.
    ///
    /// A host function also takes the tensors that are its `inputs` and `outputs`.
    Call(function: &Bound<PyAny>, inputs: Option<Vec<PyRef<Tensor>>> = None, outputs: Option<Vec<PyRef<Tensor>>> = None) => crate::host_function::call(function, inputs, outputs)?;
    /// Runs `program`, whose steps the profile then lists under `name`. It costs nothing.
    Block(program: AnyProgram, name: &str) => ipu_core::Program::block(program.0, name)?;
    /// Makes all tiles wait for each other.
    Sync() => ipu_core::Program::sync();
    /// Discards the values of `t`, so that its memory is free until it is next written.
    WriteUndef(t: &Tensor) => ipu_core::Program::write_undef(&t.0);
    /// Prints `t` to `sys.stderr`.
    PrintTensor(title: &str, t: &Tensor) => ipu_core::Program::print_tensor(title, &t.0);
    /// Ends the run with a ProgramError.
    Abort(message: &str) => ipu_core::Program::abort(message);
    /// Aborts if `predicate`, one BOOL or integer, is not zero.
    AbortOnCondition(predicate: &Tensor, message: &str) => ipu_core::Program::abort_on_condition(&predicate.0, message)?;
}

fn across_replicas(src: &Tensor, dst: &Tensor, replica_map: &Bound<PyMapping>) -> Result<ipu_core::Program> {
    let pair = |(from, to): (Integer, Integer)| Ok((from.count("a replica")?, to.count("a replica")?));
    let pairs = items(replica_map)?.into_iter().map(pair).collect::<PyResult<Vec<_>>>()?;
    Ok(credited(|| ipu_core::Program::cross_replica_copy(&src.0, &dst.0, pairs))??)
}

fn by_value(cases: &Bound<PyMapping>) -> PyResult<Vec<(i128, ipu_core::Program)>> {
    Ok(items(cases)?.into_iter().map(|(Integer(value), AnyProgram(case))| (value, case)).collect())
}

handle! {
    /// A program that can be called from many places.
    Function {
        fn __repr__(&self) -> String {
            format!("{:?}", self.0)
        }
    }
}

/// Changes `sequence` so that it times all the steps that it holds so far.
///
/// Returns the tensor that receives the cycles. It lies on `tile`, and holds two UNSIGNED_INT words, `[low, high]`.
#[pyfunction]
pub fn cycle_count(graph: &Graph, sequence: &Sequence, tile: Integer) -> Result<Tensor> {
    let tile = tile.tile()?;
    Ok(Tensor(ipu_core::cycle_count(&graph.0, &mut lock(&sequence.0), tile)?))
}
