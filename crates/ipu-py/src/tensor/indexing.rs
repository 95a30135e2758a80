//! NumPy's indexing, in terms of the core's views.

use ipu_core::Tensor;
use ipu_core::limits::MAX_ELEMENTS;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyEllipsis, PyInt, PySlice, PyTuple};

use crate::arguments::Integer;
use crate::error::{Result, fail};
use crate::host;
use crate::lengths::{check_at_most, check_ends};

enum Key<'py> {
    Index(Integer),
    Slice(Bound<'py, PySlice>),
    Array(Bound<'py, PyAny>),
    NewAxis,
    Ellipsis,
}

impl<'py> Key<'py> {
    fn parse(key: Bound<'py, PyAny>) -> Result<Self> {
        Ok(if let Ok(slice) = key.cast::<PySlice>() {
            Key::Slice(slice.clone())
        } else if key.is_none() {
            Key::NewAxis
        } else if key.is_instance_of::<PyEllipsis>() {
            Key::Ellipsis
        } else if key.is_instance_of::<PyBool>() {
            fail!(Type, "a tensor cannot be indexed by a bool")
        } else {
            key.extract().map_or(Key::Array(key), Key::Index)
        })
    }
}

#[inline]
fn position(tensor: &Tensor, index: Integer, dim: usize) -> PyResult<usize> {
    match tensor.shape().get(dim).and_then(|&len| index.position(len)) {
        Some(position) => Ok(position),
        None => fail!(Index, "index {} is out of range for dimension {dim} of {tensor:?}", index.0),
    }
}

fn slice(tensor: &Tensor, slice: &Bound<PySlice>, dim: usize) -> Result<Tensor> {
    let range = slice.indices(tensor.shape()[dim] as isize)?;
    let (start, stop) = (range.start, range.stop);
    Ok(match range.step {
        _ if range.slicelength == 0 => tensor.slice(0..0, dim)?,
        1 => tensor.slice(start as usize..stop as usize, dim)?,
        step if step > 0 => tensor.slice(start as usize..stop as usize, dim)?.step_by(step as usize, dim)?,
        step => tensor
            .slice((stop + 1) as usize..=start as usize, dim)?
            .reverse(dim)?
            .step_by(step.unsigned_abs(), dim)?,
    })
}

pub fn take(tensor: &Tensor, indices: &Bound<PyAny>, dim: usize) -> Result<Tensor> {
    check_ends(indices, |index| position(tensor, index, dim))?;
    let elements_per_index = tensor.num_elements() / tensor.shape()[dim].max(1);
    check_at_most(indices, MAX_ELEMENTS / elements_per_index.max(1), "an index")?;
    let array = indices.py().import("numpy")?.call_method1("asarray", (indices,))?;
    if array.getattr("dtype")?.getattr("kind")?.eq("b")? {
        fail!(Type, "{tensor:?} cannot be indexed by a mask; use numpy.flatnonzero(mask)");
    }
    let (indices, shape) = host::integers(&array, "an index", |index| position(tensor, index, dim))?;
    Ok(tensor
        .take(&indices, dim)?
        .reshape(&[&tensor.shape()[..dim], &shape, &tensor.shape()[dim + 1..]].concat())?)
}

#[inline]
pub fn get(tensor: &Tensor, key: &Bound<PyAny>) -> Result<Tensor> {
    if key.is_exact_instance_of::<PyInt>() {
        return Ok(tensor.index(position(tensor, key.extract()?, 0)?)?);
    }
    match (key.cast::<PySlice>(), key.cast::<PyTuple>()) {
        (Ok(range), _) if tensor.rank() > 0 => slice(tensor, range, 0),
        (_, Ok(keys)) => get_all(tensor, &keys.iter().map(Key::parse).collect::<Result<Vec<_>>>()?),
        _ => get_all(tensor, &[Key::parse(key.clone())?]),
    }
}

fn get_all(tensor: &Tensor, keys: &[Key]) -> Result<Tensor> {
    let count = |wanted: fn(&Key) -> bool| keys.iter().filter(|key| wanted(key)).count();
    let used = count(|key| !matches!(key, Key::NewAxis | Key::Ellipsis));
    if used > tensor.rank() || count(|key| matches!(key, Key::Ellipsis)) > 1 {
        fail!(Index, "too many indices for {tensor:?}");
    }
    // Beyond these cases NumPy moves dimensions about, which is rarely what was meant.
    let picks = |key: &Key| matches!(key, Key::Index(_) | Key::Array(_));
    let arrays = count(|key| matches!(key, Key::Array(_)));
    if arrays > 1 || arrays == 1 && keys.split(|key| !picks(key)).filter(|run| !run.is_empty()).count() > 1 {
        fail!(
            Index,
            "an index of {tensor:?} can have one array, with any integers next to it; index in two steps"
        );
    }
    let (mut view, mut dim) = (tensor.clone(), 0);
    for key in keys {
        let rank = view.rank();
        view = match key {
            Key::Index(index) => view.index_along(position(&view, *index, dim)?, dim)?,
            Key::Slice(range) => slice(&view, range, dim)?,
            Key::Array(indices) => take(&view, indices, dim)?,
            Key::NewAxis => view.expand(&[dim])?,
            Key::Ellipsis => view,
        };
        dim += match key {
            Key::Ellipsis => tensor.rank() - used,
            Key::NewAxis => 1,
            _ => view.rank() + 1 - rank,
        };
    }
    Ok(view)
}
