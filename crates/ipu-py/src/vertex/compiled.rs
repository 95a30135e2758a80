//! Vertices that numba compiles. They run on any thread, without the GIL.

use std::sync::Arc;

use ipu_core::binding::{Call, Entry, Field, Form, Kernel, Mode, Widened};
use ipu_core::{Cause, Type};
use pyo3::prelude::*;

/// An `ipupy._jit.Compiler`.
pub struct Compiler {
    pub compiler: Py<PyAny>,
    pub fields: Vec<Field>,
}

/// Takes a record and the table of bases. Returns 0, or what `Compiler.raise_failure` takes.
type Code = unsafe extern "C" fn(*const u64, *const usize) -> u64;

struct Compiled {
    code: Code,
    /// It owns the code.
    compiler: Arc<Compiler>,
}

impl Kernel for Compiler {
    fn prepare(self: Arc<Self>, forms: &[Form], mode: Mode) -> Result<Arc<dyn Entry>, Cause> {
        let describe = |form: &Form| {
            if let Form::Array { rank, layout } = form { Some((*rank, format!("{layout:?}"))) } else { None }
        };
        let forms: Vec<_> = forms.iter().map(describe).collect();
        let address: usize =
            Python::attach(|py| self.compiler.call1(py, (forms, mode == Mode::Checked))?.extract(py))?;
        // SAFETY: the compiler returns the address of a C function of this type.
        let code = unsafe { std::mem::transmute::<usize, Code>(address) };
        let entry = Arc::new(Compiled { code, compiler: self.clone() });
        if self.fields.iter().any(|field| field.element_type == Type::Half) {
            return Ok(Arc::new(Widened { fields: self.fields.clone(), inner: entry }));
        }
        Ok(entry)
    }
}

impl Entry for Compiled {
    unsafe fn call(&self, call: &Call) -> Result<(), Cause> {
        // SAFETY: the code was compiled for the forms of this record.
        match unsafe { (self.code)(call.record.as_ptr(), call.bases.as_ptr()) } {
            0 => Ok(()),
            failure => Ok(Python::attach(|py| {
                self.compiler.compiler.call_method1(py, "raise_failure", (failure,)).map(drop)
            })?),
        }
    }
}
