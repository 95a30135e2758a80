//! Python's many spellings of the small things that the core takes.

use ipu_core::dynamic::suggestion;
use ipu_core::limits::{MAX_PROGRAM_SIZE, MAX_RANK};
use ipu_core::{TileId, Type};
use pyo3::exceptions::PyOverflowError;
use pyo3::prelude::*;
use pyo3::types::{PyMapping, PyString};

use crate::error::{Result, fail};
use crate::lengths::collect_at_most;

/// Implements `FromPyObject` with a function of a borrowed object.
macro_rules! extract_with {
    ($type:ty, |$object:ident| $body:expr) => {
        impl<'py> FromPyObject<'_, 'py> for $type {
            type Error = PyErr;

            fn extract($object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
                $body
            }
        }
    };
}

pub(crate) use extract_with;

/// Any integer. Python's are unbounded, so a huge one saturates, for the range checks to refuse.
#[derive(Clone, Copy)]
pub struct Integer(pub i128);

extract_with!(Integer, |object| match object.extract::<i64>() {
    Ok(integer) => Ok(Integer(integer.into())),
    Err(error) if error.is_instance_of::<PyOverflowError>(object.py()) => {
        Ok(Integer(object.extract().unwrap_or(if object.lt(0)? { i128::MIN } else { i128::MAX })))
    }
    Err(error) => Err(error),
});

impl Integer {
    pub fn count(self, name: &str) -> PyResult<usize> {
        match usize::try_from(self.0) {
            Ok(count) => Ok(count),
            Err(_) if self.0 < 0 => fail!(Value, "{name} is {}, but cannot be negative", self.0),
            Err(_) => fail!(Value, "{name} is too large: it must be below 2**64"),
        }
    }

    /// Like `count`, but leaves it to the core's own limit to refuse a huge one.
    pub fn size(self, name: &str) -> PyResult<usize> {
        Integer(self.0.min(usize::MAX as i128)).count(name)
    }

    pub fn index(self, noun: &str) -> PyResult<usize> {
        match self.0.try_into() {
            Ok(index) => Ok(index),
            Err(_) => fail!(Index, "there is no {noun} {}", self.0),
        }
    }

    /// A dimension, which the core counts from the end if it is negative.
    pub fn dim(self) -> PyResult<i64> {
        match self.0.try_into() {
            Ok(dim) => Ok(dim),
            Err(_) => fail!(Index, "a tensor has no dimension {}", self.0),
        }
    }

    /// A place among `len`, counted from the end if it is negative.
    #[inline]
    pub fn position(self, len: usize) -> Option<usize> {
        usize::try_from(if self.0 < 0 { self.0 + len as i128 } else { self.0 })
            .ok()
            .filter(|&position| position < len)
    }

    #[inline]
    pub fn tile(self) -> PyResult<TileId> {
        match u32::try_from(self.0) {
            Ok(tile) => Ok((tile as usize).into()),
            Err(_) => fail!(TileMapping, "there is no tile {} on any target", self.0),
        }
    }
}

pub fn optional_count(integer: Option<Integer>, name: &str) -> PyResult<Option<usize>> {
    integer.map(|integer| integer.count(name)).transpose()
}

/// An integer, or at most one for each dimension that a tensor can have: a shape, or some dimensions.
pub struct Integers(pub Vec<Integer>);

extract_with!(Integers, |object| match object.try_iter() {
    Ok(items) => {
        collect_at_most(&items, MAX_RANK, "a shape or a list of dimensions", |item| item.extract())
            .map(Integers)
    }
    Err(_) => Ok(Integers(vec![object.extract()?])),
});

impl Integers {
    pub fn dims(&self) -> PyResult<Vec<i64>> {
        self.0.iter().map(|integer| integer.dim()).collect()
    }

    pub fn counts(&self, name: &str) -> PyResult<Vec<usize>> {
        self.0.iter().map(|integer| integer.count(name)).collect()
    }
}

/// The items of a dict, or of any other mapping, that describes parts of a program.
pub fn items<'py, K: FromPyObjectOwned<'py>, V: FromPyObjectOwned<'py>>(
    mapping: &Bound<'py, PyMapping>,
) -> PyResult<Vec<(K, V)>> {
    collect_at_most(&mapping.call_method0("items")?, MAX_PROGRAM_SIZE, "a mapping", |item| item.extract())
}

/// A `Type`, or anything that `equivalent_device_type` takes.
#[derive(Clone, Copy)]
pub struct AnyType(pub Type);

extract_with!(AnyType, |object| {
    let spelling = types(object.py())?.call_method1("equivalent_device_type", (object,))?.str()?;
    match Type::ALL.iter().find(|known| spelling == known.name()) {
        Some(&known) => Ok(AnyType(known)),
        None => fail!(Type, "there is no type {spelling}"),
    }
});

/// The module of types and enums, which are written in Python.
pub fn types(py: Python<'_>) -> PyResult<&Bound<'_, PyModule>> {
    static MODULE: pyo3::sync::PyOnceLock<Py<PyModule>> = pyo3::sync::PyOnceLock::new();
    Ok(MODULE.get_or_try_init(py, || py.import("ipupy._types").map(Bound::unbind))?.bind(py))
}

/// Credits what `add` adds to the line of the user's code that is running.
pub fn credited<T>(add: impl FnOnce() -> T) -> PyResult<T> {
    let line: Option<String> =
        Python::attach(|py| py.import("ipupy._source_line")?.call_method0("users_line")?.extract())?;
    Ok(ipu_core::dynamic::with_source_line(line.as_deref(), add))
}

pub fn python_type(py: Python<'_>, element_type: Type) -> PyResult<Bound<'_, PyAny>> {
    types(py)?.call_method1("Type", (element_type.name(),))
}

/// An enum of the core that has a twin in Python.
pub trait Choice: Copy + PartialEq + 'static {
    const CLASS: &str;
    const MEMBERS: &[(&str, Self)];

    /// From a member of the twin, or its name in any case.
    fn parse(object: &Bound<PyAny>) -> Result<Self> {
        let name: String = match object.cast::<PyString>() {
            Ok(name) => name.extract()?,
            Err(_) if object.get_type().name()? == Self::CLASS => object.getattr("name")?.extract()?,
            Err(_) => fail!(Type, "expected a {} or its name, not {}", Self::CLASS, object.repr()?),
        };
        match Self::MEMBERS.iter().find(|(known, _)| known.eq_ignore_ascii_case(&name)) {
            Some(&(_, member)) => Ok(member),
            None => fail!(
                Value,
                "{name:?} is no {}{}",
                Self::CLASS,
                suggestion(&name, Self::MEMBERS.iter().map(|member| member.0))
            ),
        }
    }

    fn to_python(self, py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
        let name = Self::MEMBERS.iter().find(|(_, member)| *member == self).map(|(name, _)| *name);
        types(py)?.getattr(Self::CLASS)?.get_item(name)
    }
}

/// Pairs an enum of the core with the Python class of the same name.
macro_rules! choice {
    ($class:ident { $($name:ident = $variant:ident),* $(,)? }) => {
        impl $crate::arguments::Choice for $class {
            const CLASS: &str = stringify!($class);
            const MEMBERS: &[(&str, Self)] = &[$((stringify!($name), $class::$variant)),*];
        }
    };
}

pub(crate) use choice;
