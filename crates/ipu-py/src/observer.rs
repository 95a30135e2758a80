//! Ctrl-C, the interpreter's exit and printing, for work that runs without the GIL.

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
}

pub struct Interpreter;

impl Observer for Interpreter {
    fn poll(&self, progress: Progress) -> Result<(), Cause> {
        let stage = EXIT_STAGE.load(Relaxed);
        let in_vain = stage == 2 || stage == 1 && progress.activity == "waiting" && progress.elapsed > GRACE;
        let exit = || pyo3::exceptions::PySystemExit::new_err(());
        Ok(Python::try_attach(|py| if in_vain { Err(exit()) } else { py.check_signals() })
            .unwrap_or_else(|| Err(exit()))?)
    }

    fn print(&self, text: &str) -> Result<(), Cause> {
        let write = |py: Python| match py.import("sys")?.getattr("stderr")? {
            stderr if stderr.is_none() => Ok(()),
            stderr => stderr.call_method1("write", (format!("{text}\n"),)).map(drop),
        };
        Ok(Python::attach(write)?)
    }
}
