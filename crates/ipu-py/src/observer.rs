//! Ctrl-C and printing, for work that runs without the GIL.

use ipu_core::{Cause, Observer, Progress};
use pyo3::prelude::*;

pub struct Interpreter;

impl Observer for Interpreter {
    fn poll(&self, _: Progress) -> Result<(), Cause> {
        Ok(Python::attach(|py| py.check_signals())?)
    }

    fn print(&self, text: &str) -> Result<(), Cause> {
        let write = |py: Python| match py.import("sys")?.getattr("stderr")? {
            stderr if stderr.is_none() => Ok(()),
            stderr => stderr.call_method1("write", (format!("{text}\n"),)).map(drop),
        };
        Ok(Python::attach(write)?)
    }
}
