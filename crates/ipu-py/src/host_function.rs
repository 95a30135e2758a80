//! Functions of the host's that a program calls.

use ipu_core::{Cause, HostArgument, Program, Type};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::arguments::{AnyType, Integer, credited};
use crate::error::{Result, fail, raised};
use crate::host::HostArray;
use crate::kept::Kept;
use crate::program::Function;
use crate::streams::transfer_array;
use crate::tensor::Tensor;

/// A function that runs on the host, once `Engine.connect_host_function` has given it a body.
#[pyclass(module = "ipupy", frozen)]
pub struct HostFunction(pub ipu_core::HostFunction);

#[pymethods]
impl HostFunction {
    /// The name that an Engine knows it by.
    #[getter]
    fn handle(&self) -> &str {
        self.0.handle()
    }

    fn __repr__(&self) -> String {
        format!("HostFunction({:?})", self.0.handle())
    }
}

pub fn formats(arguments: Vec<(AnyType, Integer)>) -> PyResult<Vec<(Type, usize)>> {
    arguments.into_iter().map(|(of, len)| Ok((of.0, len.size("a number of elements")?))).collect()
}

/// The program that calls a function of either kind.
pub fn call(
    function: &Bound<PyAny>,
    inputs: Option<Vec<PyRef<Tensor>>>,
    outputs: Option<Vec<PyRef<Tensor>>>,
) -> Result<Program> {
    let [inputs, outputs] = [inputs, outputs]
        .map(|tensors| tensors.iter().flatten().map(|tensor| tensor.0.clone()).collect::<Vec<_>>());
    if let Ok(on_host) = function.cast::<HostFunction>() {
        return Ok(credited(|| Program::call_host_function(&on_host.get().0, &inputs, &outputs))??);
    }
    if inputs.len() + outputs.len() > 0 {
        fail!(Type, "only a host function takes inputs and outputs");
    }
    Ok(Program::call(&function.cast::<Function>().map_err(PyErr::from)?.get().0)?)
}

/// Calls `function` with an array for each input. It returns its one output, or a tuple of them.
pub fn body(
    function: Kept,
) -> impl FnMut(&[HostArgument], &mut [HostArgument]) -> std::result::Result<(), Cause> {
    move |inputs, outputs| {
        Python::attach(|py| {
            let array_of = |input: &HostArgument| {
                let mut array = HostArray::empty(py, input.values().element_type, &input.format().shape())?;
                // SAFETY: the array is new.
                unsafe { array.bytes_mut() }.copy_from_slice(input.values().bytes);
                Ok(array.array)
            };
            let arrays = inputs.iter().map(array_of).collect::<PyResult<Vec<_>>>()?;
            let returned = function.get(py)?.call1(PyTuple::new(py, arrays)?)?;
            let results = match outputs.len() {
                0 => Vec::new(),
                1 => vec![returned],
                _ => returned.extract()?,
            };
            if results.len() != outputs.len() {
                return Err(
                    format!("it returned {} outputs instead of {}", results.len(), outputs.len()).into()
                );
            }
            for (result, output) in results.iter().zip(outputs) {
                let array = transfer_array(result, output.format().stream())?;
                output.format().check(array.values(), array.shape()).map_err(raised)?;
                output.bytes_mut().copy_from_slice(array.values().bytes);
            }
            Ok(())
        })
    }
}
