//! Vertices in plain Python. They run on the thread that runs the program, on views of the Engine's memory.

use std::any::Any;
use std::cell::RefCell;
use std::ffi::c_int;
use std::ptr::null_mut;
use std::sync::Arc;

use ipu_core::dynamic::{Call, Entry, Field, RawArray, Role};
use ipu_core::{Bool, Cause, Type};
use numpy::npyffi::{NPY_ARRAY_WRITEABLE, NpyTypes, PY_ARRAY_API, get_type_object};
use pyo3::exceptions::{PyRuntimeError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyEllipsis, PyTuple};
use smallvec::SmallVec;

use crate::arguments::python_type;

/// The base of a vertex's arrays, so that one that is kept after the call never dangles.
#[pyclass(module = "ipupy._native", frozen)]
struct Storage(Arc<dyn Any + Send + Sync>);

thread_local! {
    /// The base of the current session's arrays.
    static STORAGE: RefCell<Option<Py<Storage>>> = const { RefCell::new(None) };
}

pub struct Function {
    function: Arc<Py<PyAny>>,
    /// Whether it returns a perf estimate, and then what the vertex returns.
    is_timed: bool,
    /// Each with its dtype.
    fields: Vec<(Field, Py<PyAny>)>,
}

impl Function {
    pub fn new(function: Arc<Py<PyAny>>, fields: &[Field], is_timed: bool) -> PyResult<Function> {
        let with_dtype = |field: &Field| {
            Python::attach(|py| {
                Ok((field.clone(), python_type(py, field.element_type)?.getattr("dtype")?.unbind()))
            })
        };
        Ok(Function { function, is_timed, fields: fields.iter().map(with_dtype).collect::<PyResult<_>>()? })
    }

    /// # Safety
    /// As for [`Entry::call`].
    unsafe fn call_attached(&self, py: Python, call: &Call) -> PyResult<()> {
        let base = call.owner().map(|owner| storage(py, owner)).transpose()?;
        let mut arguments = call.arguments();
        let mut values = SmallVec::<[_; 8]>::new();
        let mut write_backs = Vec::new();
        for (field, dtype) in &self.fields {
            let dtype = dtype.bind(py);
            values.push(match field.role {
                Role::State if field.element_type == Type::Bool => {
                    PyBool::new(py, arguments.state::<Bool>().into()).to_owned().into_any()
                }
                Role::State => scalar(arguments.state(), dtype)?,
                role => {
                    // SAFETY: the field is valid now. Without a base to keep it so, the function gets a copy.
                    let view = unsafe {
                        view(arguments.array(), dtype, role.writes() || base.is_none(), base.as_ref())
                    }?;
                    if base.is_some() {
                        view
                    } else {
                        let copy = view.call_method0("copy")?;
                        copy.call_method1("setflags", (role.writes(),))?;
                        // An Input goes back too, for checked mode to see whether it has changed.
                        write_backs.push((view, copy.clone()));
                        copy
                    }
                }
            });
        }
        let mut returned = self.function.bind(py).call1(PyTuple::new(py, values)?)?;
        if self.is_timed {
            let time;
            (time, returned) = returned.extract()?;
            call.report_time(time);
        }
        check_returned(&returned)?;
        write_backs.into_iter().try_for_each(|(view, copy)| view.set_item(PyEllipsis::get(py), copy))
    }
}

/// A result that is returned instead of written would otherwise be lost without a word.
fn check_returned(returned: &Bound<PyAny>) -> PyResult<()> {
    if returned.is_none() {
        return Ok(());
    }
    match returned.extract() {
        Ok(true) => Ok(()),
        Ok(false) => Err(PyRuntimeError::new_err("it returned False")),
        Err(_) => Err(PyTypeError::new_err(format!(
            "it returned {}, but a vertex returns nothing or a bool; write its results, as in `out[...] = value`",
            returned.get_type().name()?
        ))),
    }
}

fn storage<'py>(py: Python<'py>, owner: &Arc<dyn Any + Send + Sync>) -> PyResult<Bound<'py, Storage>> {
    let known = STORAGE.with_borrow(|known| {
        known.as_ref().filter(|known| Arc::ptr_eq(&known.get().0, owner)).map(|known| known.bind(py).clone())
    });
    known.map_or_else(
        || Bound::new(py, Storage(owner.clone())).inspect(|new| STORAGE.set(Some(new.clone().unbind()))),
        Ok,
    )
}

fn scalar<'py>(mut word: u64, dtype: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let py = dtype.py();
    // SAFETY: the word begins with one element of the dtype, which NumPy copies into a new object.
    unsafe {
        Bound::from_owned_ptr_or_err(
            py,
            PY_ARRAY_API.PyArray_Scalar(py, (&raw mut word).cast(), dtype.as_ptr().cast(), null_mut()),
        )
    }
}

/// # Safety
/// `array` must hold elements of `dtype`, and stay valid for as long as the view or its `base` lives.
unsafe fn view<'py>(
    array: RawArray,
    dtype: &Bound<'py, PyAny>,
    writeable: bool,
    base: Option<&Bound<'py, Storage>>,
) -> PyResult<Bound<'py, PyAny>> {
    let py = dtype.py();
    // SAFETY: NumPy copies the shape and the strides, and takes over the new references to the dtype and the base.
    unsafe {
        let view = PY_ARRAY_API.PyArray_NewFromDescr(
            py,
            get_type_object(py, NpyTypes::PyArray_Type),
            dtype.clone().into_ptr().cast(),
            array.shape.len() as c_int,
            array.shape.as_ptr().cast_mut().cast(),
            array.strides.as_ptr().cast_mut(),
            array.data.cast(),
            if writeable { NPY_ARRAY_WRITEABLE } else { 0 },
            null_mut(),
        );
        let view = Bound::from_owned_ptr_or_err(py, view)?;
        match base
            .map(|base| PY_ARRAY_API.PyArray_SetBaseObject(py, view.as_ptr().cast(), base.clone().into_ptr()))
        {
            Some(-1) => Err(PyErr::fetch(py)),
            _ => Ok(view),
        }
    }
}

impl Entry for Function {
    unsafe fn call(&self, call: &Call) -> Result<(), Cause> {
        // SAFETY: passed on from the caller.
        Ok(Python::attach(|py| unsafe { self.call_attached(py, call) })?)
    }

    fn is_serial(&self) -> bool {
        true
    }

    fn session(&self, calls: &mut dyn FnMut()) {
        Python::attach(|_| {
            calls();
            STORAGE.take();
        });
    }
}
