//! Refusing an argument that is too long, before it is read through.
//!
//! A range, a broadcast array or a generator costs nothing to make, however long it is. Converting one could take
//! hours or all of the host's memory, only for the core to refuse it.

use ipu_core::DataStream;
use numpy::{PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::PyOverflowError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyFloat, PyInt, PyRange, PySequence, PyString};

use crate::arguments::Integer;
use crate::error::fail;

/// Up to this many elements are read in no time, and are left to the later checks, whose messages say more.
const QUICKLY_READ: usize = 1 << 16;
/// NumPy refuses deeper nesting.
const NUMPY_MAX_RANK: usize = 64;

/// The length of an object, if it tells it. One beyond Python's own limit saturates.
fn length(object: &Bound<PyAny>) -> Option<usize> {
    match object.len() {
        Ok(len) => Some(len),
        Err(error) => error.is_instance_of::<PyOverflowError>(object.py()).then_some(usize::MAX),
    }
}

/// Converts the items of an iterable, and reads at most one more than `most`. `what` names it in errors.
pub fn collect_at_most<'py, T>(
    iterable: &Bound<'py, PyAny>,
    most: usize,
    what: &str,
    mut convert: impl FnMut(&Bound<'py, PyAny>) -> PyResult<T>,
) -> PyResult<Vec<T>> {
    let mut converted = Vec::new();
    for item in iterable.try_iter()? {
        let item = convert(&item?)?;
        let is_too_long = converted.len() == most
            || converted.len() == QUICKLY_READ && length(iterable).is_some_and(|len| len > most);
        if is_too_long {
            fail!(Value, "{what} has more than {most} entries, which is the most that it can have");
        }
        if converted.try_reserve(1).is_err() {
            fail!(HostMemory, "{what} is too long for the host's memory");
        }
        converted.push(item);
        if converted.len().is_multiple_of(QUICKLY_READ) {
            iterable.py().check_signals()?;
        }
    }
    Ok(converted)
}

/// The size that host data has if it is regular, unless it is small. Only the first entry of each level is read.
pub fn size_if_large(data: &Bound<PyAny>) -> Option<usize> {
    let (mut size, mut level) = (1usize, data.clone());
    for _ in 0..NUMPY_MAX_RANK {
        if let Ok(array) = level.cast::<PyUntypedArray>() {
            size = size.saturating_mul(array.len());
            break;
        }
        if !is_sequence(&level) {
            break;
        }
        size = size.saturating_mul(length(&level)?);
        level = level.get_item(0).ok()?;
    }
    (size > QUICKLY_READ).then_some(size)
}

fn is_sequence(object: &Bound<PyAny>) -> bool {
    let is_text = object.is_instance_of::<PyString>() || object.is_instance_of::<PyBytes>();
    // Plain numbers are common, and asking whether one is a sequence is slow.
    let is_number = object.is_instance_of::<PyInt>() || object.is_instance_of::<PyFloat>();
    !is_text && !is_number && object.cast::<PySequence>().is_ok()
}

/// Refuses large host data that has more than `most` elements.
pub fn check_at_most(data: &Bound<PyAny>, most: usize, what: &str) -> PyResult<()> {
    match size_if_large(data) {
        Some(size) if size > most => fail!(Value, "{what} takes at most {most} elements, not {size}"),
        _ => Ok(()),
    }
}

/// Refuses large host data that has the size of none of `shapes`.
pub fn check_fills_one_of(data: &Bound<PyAny>, shapes: &[Vec<usize>], what: &str) -> PyResult<()> {
    let sizes = || shapes.iter().map(|shape| shape.iter().product::<usize>());
    match size_if_large(data) {
        Some(size) if !sizes().any(|fitting| fitting == size) => {
            let expected: Vec<String> = sizes().map(|fitting| fitting.to_string()).collect();
            fail!(Value, "{what} takes {} elements, not {size}", expected.join(" or "))
        }
        _ => Ok(()),
    }
}

/// Refuses large host data that is no transfer of `stream`, for one replica or for several.
pub fn check_transfer(data: &Bound<PyAny>, stream: &DataStream) -> PyResult<()> {
    let each = stream.num_elements();
    match size_if_large(data) {
        Some(size) if !size.is_multiple_of(each) || size / each > stream.replication_factor() => {
            fail!(
                Stream,
                "a transfer of {} has {each} elements for each replica, not {size}",
                stream.describe()
            )
        }
        _ => Ok(()),
    }
}

/// Refuses large host data that does not divide into transfers of `stream`.
pub fn check_whole_transfers(data: &Bound<PyAny>, stream: &DataStream) -> PyResult<()> {
    let each = stream.num_elements();
    match size_if_large(data) {
        Some(size) if !size.is_multiple_of(each) => fail!(
            Stream,
            "the buffer of {} has {size} elements, which is not a whole number of transfers of {each}",
            stream.describe()
        ),
        _ => Ok(()),
    }
}

/// Checks the first and the last of many integers. Those are the extremes of a range, or of one value repeated.
pub fn check_ends<T>(data: &Bound<PyAny>, check: impl Fn(Integer) -> PyResult<T>) -> PyResult<()> {
    if size_if_large(data).is_none() {
        return Ok(());
    }
    let flat = match data.cast::<PyUntypedArray>() {
        Ok(array) => array.getattr("flat")?,
        Err(_) if data.is_instance_of::<PyRange>() => data.clone(),
        Err(_) => return Ok(()),
    };
    for end in [0, -1] {
        // Whatever is no integer is refused when the data is converted.
        if let Ok(integer) = flat.get_item(end)?.extract() {
            check(integer)?;
        }
    }
    Ok(())
}
