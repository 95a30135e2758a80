//! Ctrl-C, the interpreter's exit, the progress bar and printing, for work that runs without the GIL.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::time::Duration;

use ipu_core::{Cause, Observer, Progress};
use pyo3::prelude::*;

/// 1 once the main thread has ended, and 2 once all others that the interpreter waits for have too.
static EXIT_STAGE: AtomicU8 = AtomicU8::new(0);

/// After the main thread has ended, a wait for a stream that lasts this long is taken to be in vain.
const GRACE: Duration = Duration::from_secs(1);

/// Tells all waits, and at stage 2 all runs, that the interpreter is exiting. Stage 0 withdraws that.
#[pyfunction]
pub fn begin_exit(stage: u8) {
    EXIT_STAGE.store(stage, Relaxed);
    // After Ctrl-C the interpreter ends by a signal, which skips the core's own exit handler.
    if stage == 1 {
        ipu_core::dynamic::save_pending_report();
    }
}

pub struct PythonObserver {
    /// An `ipupy._progress.Bar`.
    bar: Option<Py<PyAny>>,
}

impl PythonObserver {
    pub fn new(py: Python, progress: Option<bool>) -> PyResult<PythonObserver> {
        let bar =
            || py.import("ipupy._progress")?.call_method1("Bar", (progress.is_some(),)).map(Bound::unbind);
        Ok(PythonObserver { bar: (progress != Some(false)).then(bar).transpose()? })
    }

    fn attend(&self, py: Python, progress: Progress) -> PyResult<()> {
        py.check_signals()?;
        match self.bar.as_ref().filter(|_| progress.activity != "waiting") {
            Some(bar) => bar
                .call_method1(
                    py,
                    "show",
                    (progress.activity, progress.elapsed.as_secs_f64(), progress.fraction),
                )
                .map(drop),
            None => Ok(()),
        }
    }
}

impl Observer for PythonObserver {
    fn poll(&self, progress: Progress) -> Result<(), Cause> {
        let stage = EXIT_STAGE.load(Relaxed);
        let in_vain = stage == 2 || stage == 1 && progress.activity == "waiting" && progress.elapsed > GRACE;
        let exit = || pyo3::exceptions::PySystemExit::new_err(());
        Ok(Python::try_attach(|py| if in_vain { Err(exit()) } else { self.attend(py, progress) })
            .unwrap_or_else(|| Err(exit()))?)
    }

    fn finished(&self) {
        // The work's own outcome matters more than a bar that cannot be cleared.
        self.bar.as_ref().map(|bar| Python::try_attach(|py| bar.call_method0(py, "clear").is_ok()));
    }

    fn warn(&self, text: &str) -> Result<(), Cause> {
        let warn = |py: Python| {
            py.import("warnings")?
                .call_method1("warn", (text, py.import("ipupy.errors")?.getattr("IpuWarning")?))
                .map(drop)
        };
        Ok(Python::attach(warn)?)
    }

    fn print(&self, text: &str) -> Result<(), Cause> {
        self.finished();
        let write = |py: Python| match py.import("sys")?.getattr("stderr")? {
            stderr if stderr.is_none() => Ok(()),
            stderr => stderr.call_method1("write", (format!("{text}\n"),)).map(drop),
        };
        Ok(Python::attach(write)?)
    }
}
