//! What the calls of all the libraries take.

use ipu_core::dynamic::OperationCall;
use ipu_core::ops::{Number, Scalar};
use ipu_core::{ComputeSet, Graph, Type};

use crate::abi::{ErrorClass, Handle, Handles, Options, Origin, Owned, Result, TypeCode, refuse};

/// The graph and the Sequence that an operation adds to, and the name of its steps.
#[repr(C)]
pub struct LibraryCall<'a> {
    graph: Handle<'a>,
    program: &'a mut Owned,
    origin: Origin,
}

impl LibraryCall<'_> {
    /// Runs the body of an entry point that adds one operation.
    pub(super) fn add<T: Default>(self, body: impl FnOnce(OperationCall) -> Result<T>) -> T {
        self.add_several(|graph, program, name| body(OperationCall::new(graph, program, name)))
    }

    /// Runs the body of an entry point, which gets the graph, the Sequence and the name.
    pub(super) fn add_several<T: Default>(
        self,
        body: impl FnOnce(&Graph, &mut ipu_core::Sequence, &str) -> Result<T>,
    ) -> T {
        let LibraryCall { graph, program, origin } = self;
        origin.guard(ErrorClass::Library, |name| body(graph.graph()?, program.sequence()?, name))
    }
}

/// One number of the host's. A float is in `real`. Anything else is in `integer`, with its sign extended.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct HostNumber {
    /// The type that it has on the device if it meets no other.
    type_code: TypeCode,
    integer: u64,
    real: f64,
}

impl HostNumber {
    pub(super) fn element_type(self) -> Result<Type> {
        self.type_code.get()
    }

    pub(super) fn get(self) -> Result<Number> {
        Ok(match self.element_type()? {
            Type::Bool => Number::Bool(self.integer != 0),
            Type::Half | Type::Float => Number::Real(self.real),
            Type::UnsignedLongLong => Number::Integer(self.integer.into()),
            _ => Number::Integer((self.integer as i64).into()),
        })
    }
}

/// A tensor of one element, or else a number. It is absent if it has neither a tensor nor a type of number.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ScalarOperand<'a> {
    pub(super) tensor: Handle<'a>,
    number: HostNumber,
}

impl ScalarOperand<'_> {
    pub(super) fn get(self) -> Result<Scalar> {
        match self.number.type_code.optional()? {
            Some(_) => self.number.get().map(Scalar::Number),
            None => self.tensor.tensor().cloned().map(Scalar::Tensor),
        }
    }

    pub(super) fn optional(self) -> Result<Option<Scalar>> {
        let is_given = self.number.type_code.optional()?.is_some()
            || self.tensor.optional::<ipu_core::Tensor>()?.is_some();
        is_given.then(|| self.get()).transpose()
    }
}

/// Makes the steps of built-in operations part of a compute set.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_add_to_compute_set(graph: Handle, compute_set: Handle, steps: Handle) {
    ErrorClass::Library
        .guard(|| Ok(graph.graph()?.add_to_compute_set(compute_set.get()?, steps.program()?)?))
}

/// Adds each stage of `steps` to a compute set of its own. Returns the given compute sets, and any that it has added.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_add_to_compute_sets(
    graph: Handle,
    compute_sets: Handles,
    steps: Handle,
    origin: Origin,
) -> Owned {
    origin.guard(ErrorClass::Library, |name| {
        let mut sets =
            compute_sets.iter().map(|set| set.get().cloned()).collect::<Result<Vec<ComputeSet>>>()?;
        graph.graph()?.add_to_compute_sets(&mut sets, steps.program()?, name)?;
        Ok(Owned::list(sets))
    })
}

/// The member of an enum of ours that has this place in one of PopLibs'.
pub(super) fn chosen<T: Copy>(members: &[T], place: u32, what: &str) -> Result<T> {
    match members.get(place as usize) {
        Some(&member) => Ok(member),
        None => refuse!(Library, "there is no {what} with the value {place}"),
    }
}

/// Dimensions in the form that an `OperationCall` takes.
pub(super) fn signed(dims: &[usize]) -> Vec<i64> {
    dims.iter().map(|&dim| dim.try_into().unwrap_or(i64::MAX)).collect()
}

/// The value of an option that names a type of partial sums.
pub(super) fn partials_type(flags: &mut Options, key: &'static str) -> Result<Option<Type>> {
    match flags.take::<String>(key)?.as_deref() {
        None => Ok(None),
        Some("half") => Ok(Some(Type::Half)),
        Some("float") => Ok(Some(Type::Float)),
        Some(other) => refuse!(InvalidOption, "option {key:?} is {other:?}, but must be half or float"),
    }
}
