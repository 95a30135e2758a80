//! `Profile` and its parts.

use std::path::PathBuf;
use std::sync::Arc;

use ipu_core::dynamic::Report;
use ipu_core::{Activity, MemoryCategory};
use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict};

use crate::arguments::Integer;
use crate::error::{Result, fail};

/// Signed, so that differences behave.
fn array<'py>(py: Python<'py>, values: &[u64]) -> Bound<'py, PyArray1<i64>> {
    PyArray1::from_iter(py, values.iter().map(|&value| value as i64))
}

/// A saved Profile or MemoryReport, and its file. `path` may be a folder of IPUPY_REPORT.
#[pyfunction]
pub fn load_report(py: Python, path: PathBuf) -> Result<(Py<PyAny>, PathBuf)> {
    let file = Report::file(path);
    let report = match Report::load(&file)? {
        Report::Profile(profile) => Py::new(py, Profile(*profile))?.into_any(),
        Report::Memory(memory) => Py::new(py, MemoryReport(memory))?.into_any(),
        _ => fail!(Value, "{} holds a kind of report that Python cannot show", file.display()),
    };
    Ok((report, file))
}

/// The table that sets two saved reports side by side.
#[pyfunction]
pub fn compare_reports(a: PathBuf, b: PathBuf) -> Result<String> {
    Ok(Report::load(a)?.compare(&Report::load(b)?).to_string())
}

/// Adds what a profile and a memory report both have.
macro_rules! report {
    ($name:ident { $($methods:tt)* }) => {
        #[pymethods]
        impl $name {
            $($methods)*

            /// Writes a JSON file, atomically. Every later release can read it.
            fn save(&self, path: PathBuf) -> Result<()> {
                Ok(self.0.save(path)?)
            }

            /// Reads what `save` has written. A damaged or newer file is a ValueError.
            #[staticmethod]
            fn load(path: PathBuf) -> Result<Self> {
                Ok($name(ipu_core::$name::load(path)?.into()))
            }

            /// Writes a report as one file that works offline. It needs the extra `report`.
            fn to_html(this: &Bound<Self>, path: PathBuf) -> Result<()> {
                let page: String = this.py().import("ipupy._report")?.call_method1("page", (this,))?.extract()?;
                Ok(ipu_core::dynamic::write_atomically(&path, &page)?)
            }

            fn _to_json(&self) -> String {
                self.0.to_json()
            }

            #[staticmethod]
            fn _from_json(json: &str) -> Result<Self> {
                Ok($name(ipu_core::$name::from_json(json.as_bytes(), "the pickle")?.into()))
            }

            fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<(Bound<'py, PyAny>, (String,))> {
                Ok((this.getattr("_from_json")?, (this.get()._to_json(),)))
            }

            fn _repr_html_(this: &Bound<Self>) -> PyResult<String> {
                let escaped = this.py().import("html")?.call_method1("escape", (this.str()?,))?;
                Ok(format!("<pre>{escaped}</pre>"))
            }

            fn __str__(&self) -> String {
                self.0.to_string()
            }
        }
    };
}

/// The predicted cycles and memory of one run. `str` gives its summary.
#[pyclass(module = "ipupy", frozen, eq)]
#[derive(PartialEq)]
pub struct Profile(pub ipu_core::Profile);

report!(Profile {
    /// The length of the run.
    #[getter]
    fn total_cycles(&self) -> u64 {
        self.0.total_cycles().0
    }

    /// The length of the run at the tiles' clock frequency.
    #[getter]
    fn seconds(&self) -> f64 {
        self.0.seconds()
    }

    /// The share of the steps' cycles that rests on guesses, from 0 to 1.
    #[getter]
    fn guessed_share(&self) -> f64 {
        self.0.guessed_share()
    }

    /// For each activity, the cycles of each tile of a replica. On every tile they add up to the total.
    #[getter]
    fn tile_cycles<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        Activity::ALL
            .iter()
            .map(|&activity| (activity.name(), array(py, self.0.tile_cycles(activity))))
            .into_py_dict(py)
    }

    /// The steps that ran, in the order of the program's text.
    #[getter]
    fn steps(&self) -> Vec<StepProfile> {
        let convert = |step: &ipu_core::StepProfile| StepProfile {
            name: step.name.clone(),
            kind: step.kind.name(),
            count: step.count,
            cycles: step.cycles.0,
            bytes: step.bytes,
            balance: step.balance,
            estimate_source: step.estimate_source.name(),
            source_line: step.source_line.clone(),
            source_lines: step.source_lines.clone(),
blocks: step.blocks().to_vec(),
        };
        self.0.steps().iter().map(convert).collect()
    }

    /// The steps added up by "name", "source_line", "block" (the whole path of Blocks) or "node" (the outermost
    /// Block, which is the node of an ONNX model). The costliest group comes first.
    #[pyo3(signature = (by = "name"))]
    fn grouped(&self, by: &str) -> Result<Vec<StepGroup>> {
        let convert = |group: ipu_core::StepGroup| StepGroup {
            name: group.name,
            count: group.count,
            cycles: group.cycles.0,
            bytes: group.bytes,
            steps: group.steps,
        };
        Ok(self.0.grouped(by.parse()?).into_iter().map(convert).collect())
    }

    /// The memory of each tile.
    #[getter]
    fn memory(&self) -> MemoryReport {
        MemoryReport(self.0.memory().clone())
    }

    /// Writes Chrome's trace format, which Perfetto opens.
    fn to_trace(&self, path: PathBuf) -> Result<()> {
        Ok(self.0.to_trace(path)?)
    }

    fn __repr__(&self) -> String {
        format!("Profile(total_cycles={}, steps={})", self.0.total_cycles().0, self.0.steps().len())
    }
});

/// All executions of one step.
#[pyclass(module = "ipupy", frozen, eq, get_all)]
#[derive(Debug, PartialEq)]
pub struct StepProfile {
    /// From the user's names: "block/compute set", "compute set (inputs)", "copy a -> b".
    name: String,
    /// "compute", "copy" (within tiles), "exchange", "global_exchange", "host_exchange" or "sync".
    kind: &'static str,
    /// How often it ran.
    count: u64,
    /// The time of its slowest tile, with the sync before it, over all executions.
    cycles: u64,
    /// The data that it delivered, over all executions.
    bytes: u64,
    /// The mean over all tiles of the time that they work, as a share of the busiest one's.
    balance: f64,
    /// Where its cycles come from: "given", "modelled", "counted" or "guessed".
    estimate_source: &'static str,
    /// The file and line that added it, if known.
    source_line: Option<String>,
    /// All the lines that added it, beginning with `source_line`. Merged Copies can have several.
    source_lines: Vec<String>,
    /// The names of the Blocks that hold all of its executions, from the outermost in. Those around a Call count too.
    blocks: Vec<String>,
}

#[pymethods]
impl StepProfile {
    fn __repr__(&self) -> String {
        format!(
            "StepProfile({:?}, kind={:?}, count={}, cycles={}, bytes={})",
            self.name, self.kind, self.count, self.cycles, self.bytes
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

/// How much memory each tile of one replica needs, and for what.
#[pyclass(module = "ipupy", frozen, eq)]
#[derive(PartialEq)]
pub struct MemoryReport(pub Arc<ipu_core::MemoryReport>);

report!(MemoryReport {
    /// For each tile, the most that it holds at once.
    #[getter]
    fn peak_bytes<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<i64>> {
        array(py, self.0.peak_bytes())
    }

    /// For each tile, what it holds throughout: code, state, stacks and the variables that are kept.
    #[getter]
    fn always_live_bytes<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<i64>> {
        array(py, self.0.always_live_bytes())
    }

    /// For each category, the bytes on each tile at that tile's peak. They add up to `peak_bytes`.
    #[getter]
    fn by_category<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        MemoryCategory::ALL
            .iter()
            .map(|&category| (category.name(), array(py, self.0.by_category(category))))
            .into_py_dict(py)
    }

    /// Whether it leaves out code, buffers and stacks, because the variables alone were refused as too large.
    #[getter]
    fn counts_only_variables(&self) -> bool {
        self.0.counts_only_variables()
    }

    /// The `n` largest variables and buffers on `tile` at its peak, as (name, bytes).
    #[pyo3(signature = (tile, n = Integer(10)))]
    #[pyo3(text_signature = "($self, tile, n=10)")]
    fn largest(&self, tile: Integer, n: Integer) -> Result<Vec<(&str, u64)>> {
        let num_tiles = self.0.peak_bytes().len();
        let Some(tile) = tile.position(num_tiles) else {
            fail!(Index, "there is no tile {} among {num_tiles}", tile.0)
        };
        Ok(self.0.largest(tile, n.count("n")?))
    }

    fn __repr__(&self) -> String {
        format!("{:?}", self.0)
    }
});
