//! Vertices that numba compiles. They run on any thread, without the GIL.

use std::sync::Arc;

use ipu_core::dynamic::{Bare, Entry, Field, Form, Kernel, Mode, Widened};
use ipu_core::{Cause, Type};
use pyo3::prelude::*;

/// An `ipupy._jit.Compiler`.
pub struct Compiler {
    pub compiler: Arc<Py<PyAny>>,
    pub fields: Vec<Field>,
}

impl Compiler {
    fn explain(&self, failure: u64) -> Cause {
        let raised = Python::attach(|py| self.compiler.call_method1(py, "raise_failure", (failure,)).err());
        raised.map_or_else(|| "the compiled code failed".into(), Cause::from)
    }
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
        let code = unsafe { std::mem::transmute::<usize, unsafe extern "C" fn(_, _) -> _>(address) };
        let compiler = self.clone();
        let entry = Arc::new(Bare { code, explain: Arc::new(move |failure| compiler.explain(failure)) });
        if self.fields.iter().any(|field| field.element_type == Type::Half) {
            return Ok(Arc::new(Widened::new(self.fields.clone(), entry)));
        }
        Ok(entry)
    }
}
