//! What a profile lists: steps, groups of them, and findings.

use std::sync::Arc;

use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::types::PyDict;

/// All executions of one step.
#[pyclass(module = "ipupy", frozen, eq)]
pub struct StepProfile {
    profile: Arc<ipu_core::Profile>,
    index: usize,
}

impl PartialEq for StepProfile {
    fn eq(&self, other: &StepProfile) -> bool {
        self.step() == other.step()
    }
}

impl StepProfile {
    pub(super) fn new(profile: Arc<ipu_core::Profile>, index: usize) -> StepProfile {
        StepProfile { profile, index }
    }

    fn step(&self) -> &ipu_core::StepProfile {
        &self.profile.steps()[self.index]
    }

    /// Its row of a table, in which every value is a number, a string or None.
    pub(super) fn record<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (record, blocks) = (PyDict::new(py), self.step().blocks());
        record.set_item("name", self.name())?;
        record.set_item("kind", self.kind())?;
        record.set_item("count", self.count())?;
        record.set_item("cycles", self.cycles())?;
        record.set_item("bytes", self.bytes())?;
        record.set_item("balance", self.balance())?;
        record.set_item("estimate_source", self.estimate_source())?;
        record.set_item("source_line", self.source_line())?;
        record.set_item("block", (!blocks.is_empty()).then(|| blocks.join("/")))?;
        record.set_item("node", blocks.first())?;
        Ok(record)
    }
}

#[pymethods]
impl StepProfile {
    /// From the user's names: "block/compute set", "compute set (inputs)", "copy a -> b".
    #[getter]
    fn name(&self) -> &str {
        &self.step().name
    }

    /// "compute", "copy" (within tiles), "exchange", "global_exchange", "host_exchange" or "sync".
    #[getter]
    fn kind(&self) -> &'static str {
        self.step().kind.name()
    }

    /// How often it ran.
    #[getter]
    fn count(&self) -> u64 {
        self.step().count
    }

    /// The time of its slowest tile, with the sync before it, over all executions.
    #[getter]
    fn cycles(&self) -> u64 {
        self.step().cycles.0
    }

    /// The data that it delivered, over all executions.
    #[getter]
    fn bytes(&self) -> u64 {
        self.step().bytes
    }

    /// The mean over all tiles of the time that they work, as a share of the busiest one's.
    #[getter]
    fn balance(&self) -> f64 {
        self.step().balance
    }

    /// Where its cycles come from: "given", "modelled", "counted" or "guessed".
    #[getter]
    fn estimate_source(&self) -> &'static str {
        self.step().estimate_source.name()
    }

    /// The file and line that added it, if known.
    #[getter]
    fn source_line(&self) -> Option<&str> {
        self.step().source_line.as_deref()
    }

    /// All the lines that added it, beginning with `source_line`. Merged Copies can have several.
    #[getter]
    fn source_lines(&self) -> Vec<String> {
        self.step().source_lines.clone()
    }

    /// The names of the Blocks that hold all of its executions, from the outermost in. Those around a Call count too.
    #[getter]
    fn blocks(&self) -> Vec<String> {
        self.step().blocks().to_vec()
    }

    /// How long each tile works in it, over all executions. It is None in a profile from a file of format version 1.
    #[getter]
    fn tile_cycles<'py>(&self, py: Python<'py>) -> Option<Bound<'py, PyArray1<i64>>> {
        self.profile.step_tile_cycles(self.index).map(|cycles| super::array(py, &cycles))
    }

    fn __repr__(&self) -> String {
        format!(
            "StepProfile({:?}, kind={:?}, count={}, cycles={}, bytes={})",
            self.name(),
            self.kind(),
            self.count(),
            self.cycles(),
            self.bytes()
        )
    }
}

/// Some steps of a profile, added up.
#[pyclass(module = "ipupy", frozen, eq, get_all)]
#[derive(Debug, PartialEq)]
pub struct StepGroup {
    /// What the steps have in common, or "(none)" for those that lack it. Nested Blocks are joined by slashes.
    name: String,
    /// The executions of all of its steps.
    count: u64,
    /// The sum of its steps' cycles.
    cycles: u64,
    /// The data that its steps delivered.
    bytes: u64,
    /// The index of each of its steps in `Profile.steps`, with how many of that step's executions belong here.
    steps: Vec<(usize, u64)>,
}

#[pymethods]
impl StepGroup {
    fn __repr__(&self) -> String {
        format!(
            "StepGroup({:?}, count={}, cycles={}, bytes={})",
            self.name, self.count, self.cycles, self.bytes
        )
    }
}

impl From<ipu_core::StepGroup> for StepGroup {
    fn from(ipu_core::StepGroup { name, count, cycles, bytes, steps, .. }: ipu_core::StepGroup) -> StepGroup {
        StepGroup { name, count, cycles: cycles.0, bytes, steps }
    }
}

/// One reason why a program is slow or does not fit. `str` gives the problem, its source line and its cure.
#[pyclass(module = "ipupy", frozen, eq)]
#[derive(PartialEq)]
pub struct Finding(pub(super) ipu_core::Finding);

#[pymethods]
impl Finding {
    /// The cause, such as "overloaded_tile" or "uneven_variable".
    #[getter]
    fn kind(&self) -> &'static str {
        self.0.kind.name()
    }

    /// What is wrong and what it costs, in a sentence or two.
    #[getter]
    fn problem(&self) -> &str {
        &self.0.problem
    }

    /// What usually helps.
    #[getter]
    fn cure(&self) -> &'static str {
        self.0.kind.cure()
    }

    /// The cycles at stake or, in a finding about memory, the bytes on its tile.
    #[getter]
    fn cost(&self) -> u64 {
        self.0.cost
    }

    /// The index in `Profile.steps` of the step that is most to blame, if any.
    #[getter]
    fn step(&self) -> Option<usize> {
        self.0.step
    }

    /// The name of the variable that is most to blame, if any.
    #[getter]
    fn variable(&self) -> Option<&str> {
        self.0.variable.as_deref()
    }

    /// The tile that is most to blame, if any.
    #[getter]
    fn tile(&self) -> Option<usize> {
        self.0.tile.map(ipu_core::TileId::index)
    }

    /// The line that added the step. For a variable, it is the line of the first step that uses it.
    #[getter]
    fn source_line(&self) -> Option<&str> {
        self.0.source_line.as_deref()
    }

    fn __str__(&self) -> String {
        self.0.to_string()
    }

    fn __repr__(&self) -> String {
        format!("Finding({:?}, {:?})", self.kind(), self.0.problem)
    }
}
