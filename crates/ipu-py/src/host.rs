//! NumPy arrays as the core's bytes. `ipupy._host` decides what converts to what.

use ipu_core::dynamic::{Argument, Values};
use ipu_core::{TileId, Type};
use numpy::{PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt};

use crate::arguments::{Integer, python_type};
use crate::error::raised;

/// A dense, aligned array of a known type.
pub struct HostArray<'py> {
    pub array: Bound<'py, PyUntypedArray>,
    pub element_type: Type,
}

impl<'py> HostArray<'py> {
    /// `what` names the destination in errors.
    pub fn new(data: &Bound<'py, PyAny>, element_type: Type, what: &str) -> PyResult<Self> {
        crate::lengths::check_at_most(data, ipu_core::limits::MAX_ELEMENTS, what)?;
        let py = data.py();
        let array = py
            .import("ipupy._host")?
            .call_method1("convert", (data, python_type(py, element_type)?, what))?;
        Ok(HostArray { array: array.cast_into()?, element_type })
    }

    /// For a tensor that has any one of `shapes`.
    pub fn for_shapes(
        data: &Bound<'py, PyAny>,
        element_type: Type,
        what: &str,
        shapes: &[Vec<usize>],
    ) -> PyResult<Self> {
        crate::lengths::check_fills_one_of(data, shapes, what)?;
        let array = HostArray::new(data, element_type, what)?;
        ipu_core::dynamic::check_shape(what, array.shape(), shapes).map_err(crate::error::raised)?;
        Ok(array)
    }

    pub fn empty(py: Python<'py>, element_type: Type, shape: &[usize]) -> PyResult<Self> {
        let array = py
            .import("numpy")?
            .call_method1("empty", (shape, python_type(py, element_type)?.getattr("dtype")?))?;
        Ok(HostArray { array: array.cast_into()?, element_type })
    }

    pub fn shape(&self) -> &[usize] {
        self.array.shape()
    }

    pub fn raw_bytes(&self) -> *mut [u8] {
        // SAFETY: the object is a live NumPy array.
        let data = unsafe { (*numpy::npyffi::_PyArray_GET_ITEM_DATA(self.array.as_array_ptr())).data };
        std::ptr::slice_from_raw_parts_mut(data.cast(), self.array.len() * self.array.dtype().itemsize())
    }

    pub fn values(&self) -> Values<'_> {
        // SAFETY: the array is dense, and lives as long as `self`. Like NumPy itself, we trust other threads
        // not to write it meanwhile.
        Values { element_type: self.element_type, bytes: unsafe { &*self.raw_bytes() } }
    }

    /// # Safety
    /// The array must come from [`HostArray::empty`], and be known to no one else yet.
    pub unsafe fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: the array is dense, and this is the only reference to it.
        unsafe { &mut *self.raw_bytes() }
    }
}

/// An array of integers, converted one by one, and its shape.
pub fn integers<T>(
    data: &Bound<PyAny>,
    what: &str,
    convert: impl Fn(Integer) -> PyResult<T>,
) -> PyResult<(Vec<T>, Vec<usize>)> {
    crate::lengths::check_ends(data, &convert)?;
    let array = HostArray::new(data, Type::LongLong, what)?;
    let (words, _) = array.values().bytes.as_chunks();
    let mut converted = Vec::new();
    converted
        .try_reserve(words.len())
        .map_err(|_| pyo3::exceptions::PyMemoryError::new_err(format!("{what} is too large")))?;
    for word in words {
        converted.push(convert(Integer(i64::from_ne_bytes(*word).into()))?);
    }
    Ok((converted, array.shape().to_vec()))
}

pub fn tiles(data: &Bound<PyAny>) -> PyResult<(Vec<TileId>, Vec<usize>)> {
    integers(data, "a list of tiles", Integer::tile)
}

/// One value of plain state.
pub fn scalar(value: &Bound<PyAny>, element_type: Type, what: impl FnOnce() -> String) -> PyResult<Argument> {
    // The usual two need no call into Python.
    if let (Type::Float, Ok(float)) = (element_type, value.cast_exact::<PyFloat>()) {
        return Ok(Argument::value(float.value() as f32));
    }
    if let (Type::Int, true) = (element_type, value.is_exact_instance_of::<PyInt>())
        && let Ok(integer) = value.extract::<i32>()
    {
        return Ok(Argument::value(integer));
    }
    Argument::scalar(HostArray::for_shapes(value, element_type, &what(), &[Vec::new()])?.values())
        .map_err(raised)
}
