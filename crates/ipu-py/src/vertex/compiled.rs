//! Vertices that numba compiles. They run on any thread, without the GIL.

use std::sync::{Arc, Mutex};

use ipu_core::dynamic::{
    Bare, Call, Entry, Field, Form, Kernel, LLVM_COUNTER, Mode, Widened, count_llvm_code, lock,
};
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

/// Code that adds its turns to a counter of its own.
struct Counting {
    code: Bare,
    counter: usize,
}

/// Other threads, and other Engines, may run the same code.
static COUNTER_IN_USE: Mutex<()> = Mutex::new(());

impl Entry for Counting {
    unsafe fn call(&self, call: &Call) -> Result<(), Cause> {
        let _in_use = lock(&COUNTER_IN_USE);
        let counter = self.counter as *mut u64;
        // SAFETY: the counter lives as long as the code, and only the holder of the lock runs code that adds to it.
        unsafe {
            counter.write(0);
            self.code.call(call)?;
            call.report_time(counter.read());
        }
        Ok(())
    }
}

fn describe(forms: &[Form]) -> Vec<Option<(usize, String)>> {
    let describe = |form: &Form| {
        if let Form::Array { rank, layout } = form { Some((*rank, format!("{layout:?}"))) } else { None }
    };
    forms.iter().map(describe).collect()
}

impl Compiler {
    fn code_at(self: &Arc<Self>, address: usize) -> Bare {
        // SAFETY: the compiler returns the address of a C function of this type.
        let code = unsafe { std::mem::transmute::<usize, unsafe extern "C" fn(_, _) -> _>(address) };
        let compiler = self.clone();
        Bare { code, explain: Arc::new(move |failure| compiler.explain(failure)) }
    }

    fn with_halves_widened(&self, entry: Arc<dyn Entry>) -> Arc<dyn Entry> {
        match self.fields.iter().any(|field| field.element_type == Type::Half) {
            true => Arc::new(Widened::new(self.fields.clone(), entry)),
            false => entry,
        }
    }
}

impl Kernel for Compiler {
    fn prepare(self: Arc<Self>, forms: &[Form], mode: Mode) -> Result<Arc<dyn Entry>, Cause> {
        let arguments = (describe(forms), mode == Mode::Checked);
        let address = Python::attach(|py| self.compiler.call1(py, arguments)?.extract(py))?;
        Ok(self.with_halves_widened(Arc::new(self.code_at(address))))
    }

    fn prepare_counting(
        self: Arc<Self>,
        forms: &[Form],
        mode: Mode,
    ) -> Option<Result<Arc<dyn Entry>, Cause>> {
        let addresses = Python::attach(|py| {
            let edit = wrap_pyfunction!(count_llvm, py)?;
            let arguments = (describe(forms), mode == Mode::Checked, edit, LLVM_COUNTER);
            self.compiler.call_method1(py, "counting", arguments)?.extract(py)
        });
        Some(addresses.map_err(Cause::from).map(|(address, counter)| {
            let entry = Counting { code: self.code_at(address), counter };
            self.with_halves_widened(Arc::new(entry))
        }))
    }
}

#[pyfunction]
fn count_llvm(module: &str) -> String {
    count_llvm_code(module)
}
