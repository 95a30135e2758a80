//! `Profile` and `MemoryReport`.

mod parts;

use std::path::PathBuf;
use std::sync::Arc;

use ipu_core::dynamic::Report;
use ipu_core::{Activity, MemoryCategory};
use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict};

pub use self::parts::{Finding, StepGroup, StepProfile};
use crate::arguments::Integer;
use crate::error::{Result, fail};
use crate::graph::Graph;

/// Signed, so that differences behave.
fn array<'py>(py: Python<'py>, values: &[u64]) -> Bound<'py, PyArray1<i64>> {
    PyArray1::from_iter(py, values.iter().map(|&value| value as i64))
}

/// A saved Profile or MemoryReport, and its file. `path` may be a folder of IPUPY_REPORT.
#[pyfunction]
pub fn load_report(py: Python, path: PathBuf) -> Result<(Py<PyAny>, PathBuf)> {
    let file = Report::file(path);
    let report = match Report::load(&file)? {
        Report::Profile(profile) => Py::new(py, Profile(profile.into()))?.into_any(),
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

/// A figure's name, its values in A and in B, whether it is that of steps, and their source line.
type ComparisonRow = (String, f64, f64, bool, Option<String>);

/// The rows of the table of `compare_reports`.
#[pyfunction]
pub fn comparison_rows(a: PathBuf, b: PathBuf) -> Result<Vec<ComparisonRow>> {
    let comparison = Report::load(a)?.compare(&Report::load(b)?);
    let rows = comparison.rows().iter().cloned();
    Ok(rows.map(|row| (row.name, row.before, row.after, row.is_step, row.source_line)).collect())
}

/// Where each tile of one IPU lies on a picture of the die, as (x, y).
#[pyfunction]
pub fn die_positions(chip: &str, tiles_per_ipu: usize) -> Result<Vec<(usize, usize)>> {
    if tiles_per_ipu > ipu_core::limits::MAX_TILES {
        fail!(Value, "no IPU has {tiles_per_ipu} tiles");
    }
    let mut model = ipu_core::IpuModel::preset(chip)?;
    model.tiles_per_ipu = tiles_per_ipu;
    Ok(model.die_positions())
}

/// The variables, compute sets and streams of a graph, as JSON.
#[pyfunction]
pub fn describe_graph(graph: &Graph) -> Result<String> {
    Ok(graph.0.to_json()?)
}

/// Writes a page, so that a failure leaves no half of it behind.
#[pyfunction]
pub fn write_atomically(path: PathBuf, text: &str) -> Result<()> {
    Ok(ipu_core::dynamic::write_atomically(&path, text)?)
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

            /// Writes a report as one file that works offline.
            fn to_html(this: &Bound<Self>, path: PathBuf) -> Result<()> {
                let page: String = this.py().import("ipupy._report.pages")?.call_method1("report_page", (this,))?.extract()?;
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

            /// Why it does not fit, if it does not, and why a program is slow. The largest cause comes first.
            #[getter]
            fn findings(&self) -> Vec<Finding> {
                self.0.findings().into_iter().map(Finding).collect()
            }

            fn _repr_html_<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
                this.py().import("ipupy._report.notebook")?.call_method1("report_html", (this,))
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
pub struct Profile(pub Arc<ipu_core::Profile>);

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
        (0..self.0.steps().len()).map(|index| StepProfile::new(self.0.clone(), index)).collect()
    }

    /// A dict for each step, with its numbers and names. `pandas.DataFrame` takes the list.
    fn to_records<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyDict>>> {
        self.steps().iter().map(|step| step.record(py)).collect()
    }

    /// The steps added up by "name", "source_line", "block" (the whole path of Blocks) or "node" (the outermost
    /// Block, which is the node of an ONNX model). The costliest group comes first.
    #[pyo3(signature = (by = "name"))]
    fn grouped(&self, by: &str) -> Result<Vec<StepGroup>> {
        Ok(self.0.grouped(by.parse()?).into_iter().map(StepGroup::from).collect())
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
