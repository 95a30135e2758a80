//! Python's numbers as the core's, with all of the bits that rounding them needs.

use ipu_core::ops::Number;
use numpy::{PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::PyOverflowError;
use pyo3::prelude::*;
use pyo3::types::PyFloat;

use crate::arguments::extract_with;
use crate::error::fail;

/// A bool, an integer or a real number of any precision, from Python or from NumPy.
pub struct AnyNumber(pub Number);

extract_with!(AnyNumber, |object| number(&object).map(AnyNumber));

fn number(object: &Bound<PyAny>) -> PyResult<Number> {
    if let Ok(float) = object.cast::<PyFloat>() {
        return Ok(Number::Real(float.value()));
    }
    if let Ok(truth) = object.extract() {
        return Ok(Number::Bool(truth));
    }
    if let Ok(integer) = object.extract() {
        return Ok(Number::Integer(integer));
    }
    if object.cast::<PyUntypedArray>().is_ok_and(|array| array.ndim() == 0 && array.dtype().kind() != b'O') {
        return number(&object.get_item(())?);
    }
    let nearest: f64 = match object.extract() {
        Ok(nearest) => nearest,
        Err(error) if error.is_instance_of::<PyOverflowError>(object.py()) => {
            fail!(Value, "a number is too large: it must be below 2**1024")
        }
        Err(_) => fail!(
            Type,
            "expected a tensor or a number, not {}; for host data, add a constant",
            object.get_type().name()?
        ),
    };
    if !nearest.is_normal() || !object.hasattr("as_integer_ratio")? {
        return Ok(Number::Real(nearest));
    }
    let (numerator, denominator) = object.call_method0("as_integer_ratio")?.extract()?;
    scaled(&numerator, &denominator)
}

/// The leading bits of a fraction, of which the lowest is set if any further one is.
fn scaled(numerator: &Bound<PyAny>, denominator: &Bound<PyAny>) -> PyResult<Number> {
    const BITS: i64 = 120;
    let bits = |integer: &Bound<PyAny>| integer.call_method0("bit_length")?.extract::<i64>();
    let exponent = bits(numerator)? - bits(denominator)? - BITS;
    let division =
        numerator.abs()?.lshift((-exponent).max(0))?.divmod(denominator.lshift(exponent.max(0))?)?;
    let (quotient, remainder): (i128, Bound<PyAny>) = division.extract()?;
    let magnitude = quotient | i128::from(remainder.is_truthy()?);
    Ok(Number::Scaled(if numerator.lt(0)? { -magnitude } else { magnitude }, exponent as i32))
}

/// For each number, a double that rounds to the same half and the same float as it does.
#[pyfunction]
pub fn doubles_for_rounding(numbers: Vec<AnyNumber>) -> Vec<f64> {
    numbers.into_iter().map(|number| number.0.to_f64_for_rounding()).collect()
}
