//! `IPUModel` and `Target`.

use std::sync::Mutex;

use ipu_core::dynamic::{AttributeValue, lock};
use ipu_core::limits::MAX_IPUS;
use ipu_core::{DeviceOptions, Error, GlobalExchangeConstraint, RelativeSyncDelayType, TargetType};
use pyo3::exceptions::PyAttributeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple, PyType};

use crate::arguments::{AnyType, Choice, Integer, choice, types};
use crate::device::Device;
use crate::error::{Failure, Result, fail};
use crate::lengths::collect_at_most;

choice!(TargetType { IPU = Ipu, IPU_MODEL = IpuModel, CPU = Cpu });
choice!(RelativeSyncDelayType { AUTO = Auto, NO_DELAY = NoDelay });

/// No constraint needs more flows than this, and no model more constraints.
const PAIRS_OF_IPUS: usize = MAX_IPUS * MAX_IPUS;

fn flow(pair: &Bound<PyAny>) -> PyResult<(usize, usize)> {
    let ipus: Vec<_> = pair.try_iter().into_iter().flatten().take(3).collect::<PyResult<_>>()?;
    let number = |ipu: &Bound<PyAny>| ipu.extract::<Integer>()?.count("an IPU in a flow");
    match &ipus[..] {
        [from, to] => Ok((number(from)?, number(to)?)),
        _ => fail!(Value, "a flow is a pair: (source IPU, destination IPU)"),
    }
}

fn constraint(object: &Bound<PyAny>) -> PyResult<GlobalExchangeConstraint> {
    let [bandwidth, flows]: [Bound<PyAny>; 2] = object.extract()?;
    let flows = collect_at_most(&flows, PAIRS_OF_IPUS, "a constraint's list of flows", flow)?;
    Ok(GlobalExchangeConstraint::new(bandwidth.extract()?, flows))
}

fn from_python(name: &str, value: &Bound<PyAny>) -> Result<AttributeValue> {
    Ok(if name == "global_exchange_constraints" {
        AttributeValue::Constraints(collect_at_most(value, PAIRS_OF_IPUS, name, constraint)?)
    } else if name == "relative_sync_delay" {
        AttributeValue::Name(
            RelativeSyncDelayType::parse(value)?.to_python(value.py())?.getattr("name")?.extract()?,
        )
    } else if let Ok(text) = value.cast::<PyString>() {
        AttributeValue::Name(text.extract()?)
    } else if let Ok(flag) = value.extract() {
        AttributeValue::Flag(flag)
    } else if let Ok(Integer(integer)) = value.extract() {
        AttributeValue::Integer(integer)
    } else if let Ok(real) = value.extract() {
        AttributeValue::Real(real)
    } else {
        fail!(Type, "{name} cannot be {}", value.repr()?)
    })
}

fn get<'py>(py: Python<'py>, model: &ipu_core::IpuModel, name: &str) -> PyResult<Bound<'py, PyAny>> {
    use pyo3::IntoPyObjectExt;
    match model.attribute(name).map_err(|unknown| PyAttributeError::new_err(unknown.to_string()))? {
        _ if name == "relative_sync_delay" => model.relative_sync_delay.to_python(py),
        AttributeValue::Flag(flag) => flag.into_bound_py_any(py),
        AttributeValue::Integer(integer) => integer.into_bound_py_any(py),
        AttributeValue::Real(real) => real.into_bound_py_any(py),
        AttributeValue::Name(text) => text.into_bound_py_any(py),
        AttributeValue::Constraints(constraints) => {
            let convert = |each: GlobalExchangeConstraint| {
                types(py)?.call_method1("GlobalExchangeConstraint", (each.bandwidth, each.flows))
            };
            PyTuple::new(py, constraints.into_iter().map(convert).collect::<PyResult<Vec<_>>>()?)
                .map(Bound::into_any)
        }
        other => other.to_string().into_bound_py_any(py),
    }
}

fn get_all<'py>(py: Python<'py>, model: &ipu_core::IpuModel) -> PyResult<Bound<'py, PyDict>> {
    let attributes = PyDict::new(py);
    for name in ipu_core::IpuModel::ATTRIBUTES {
        attributes.set_item(name, get(py, model, name)?)?;
    }
    Ok(attributes)
}

/// An unknown name is a TypeError, as for any keyword.
fn set_all(model: &mut ipu_core::IpuModel, attributes: Option<&Bound<PyDict>>) -> Result<()> {
    for (name, value) in attributes.into_iter().flatten() {
        let name: String = name.extract()?;
        model.attribute(&name).map_err(|unknown| Error::Type(unknown.to_string()))?;
        model.set_attribute(&name, from_python(&name, &value)?)?;
    }
    Ok(())
}

fn listing(object: &Bound<PyAny>) -> PyResult<Vec<String>> {
    let mut names: Vec<String> = object.get_type().dir()?.extract()?;
    names.extend(ipu_core::IpuModel::ATTRIBUTES.iter().map(|&name| name.to_owned()));
    Ok(names)
}

/// A description of some IPUs, any attribute of which can be read and changed.
///
/// `version` is "ipu1", "ipu2", "ipu21" or "bow"; keywords override its attributes.
#[pyclass(name = "IPUModel", module = "ipupy", frozen)]
pub struct IpuModel(Mutex<ipu_core::IpuModel>);

impl IpuModel {
    pub fn current(&self) -> ipu_core::IpuModel {
        lock(&self.0).clone()
    }
}

#[pymethods]
impl IpuModel {
    #[new]
    #[pyo3(signature = (version = "ipu2", **attributes))]
    fn new(version: &str, attributes: Option<&Bound<PyDict>>) -> Result<Self> {
        let mut model = ipu_core::IpuModel::preset(version)?;
        set_all(&mut model, attributes)?;
        Ok(IpuModel(Mutex::new(model)))
    }

    /// Makes a private device. `options` overrides attributes for this device alone.
    ///
    /// With `accurate_half`, built-in operations saturate at +-65504 as the chip does.
    #[pyo3(signature = (options = None, accurate_half = false, device_manager_id = None))]
    fn create_device(
        &self,
        options: Option<&Bound<PyDict>>,
        accurate_half: bool,
        device_manager_id: Option<Integer>,
    ) -> Result<Device> {
        let (mut model, mut device) = (self.current(), DeviceOptions::default());
        set_all(&mut model, options)?;
        device.accurate_half = accurate_half;
        if let Some(Integer(id)) = device_manager_id {
            let Ok(id) = id.try_into() else {
                fail!(Value, "device_manager_id is {id}, but must be from 0 to 2**32 - 1")
            };
            device.device_manager_id = Some(id);
        }
        Ok(model.create_device_with(&device)?.into())
    }

    fn __getattr__<'py>(&self, py: Python<'py>, name: &str) -> PyResult<Bound<'py, PyAny>> {
        get(py, &self.current(), name)
    }

    fn __setattr__(&self, name: &str, value: &Bound<PyAny>) -> Result<()> {
        self.__getattr__(value.py(), name)?;
        let value = from_python(name, value)?;
        lock(&self.0).set_attribute(name, value).map_err(Failure::from)
    }

    fn __dir__(this: &Bound<Self>) -> PyResult<Vec<String>> {
        listing(this)
    }

    fn __getnewargs_ex__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyTuple>, Bound<'py, PyDict>)> {
        Ok((PyTuple::empty(py), get_all(py, &self.current())?))
    }

    fn __eq__(&self, other: &Self) -> bool {
        self.current() == other.current()
    }

    fn __repr__(&self, py: Python) -> Result<String> {
        let model = self.current();
        let preset = ipu_core::IpuModel::preset(&model.ipu_version.to_string())?;
        let mut text = format!("IPUModel('{}'", model.ipu_version);
        for name in ipu_core::IpuModel::ATTRIBUTES {
            if model.attribute(name)? != preset.attribute(name)? {
                text += &format!(", {name}={}", get(py, &model, name)?.repr()?);
            }
        }
        Ok(text + ")")
    }
}

/// The machine that a graph is built for. It has every attribute of an `IPUModel`, read-only.
#[pyclass(module = "ipupy", frozen, eq)]
#[derive(PartialEq)]
pub struct Target(pub ipu_core::Target);

#[pymethods]
impl Target {
    /// What kind of device this describes.
    #[getter]
    fn target_type<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.0.target_type().to_python(py)
    }

    /// The number of tiles on all of the IPUs.
    #[getter]
    fn num_tiles(&self) -> usize {
        self.0.num_tiles()
    }

    /// The size of a tile's memory.
    #[getter]
    fn bytes_per_tile(&self) -> usize {
        self.0.bytes_per_tile()
    }

    /// Whether built-in operations saturate HALF results, as the chip does.
    #[getter]
    fn accurate_half(&self) -> bool {
        self.0.accurate_half()
    }

    /// Where each memory element begins: single banks, then interleaved pairs of banks.
    #[getter]
    fn memory_element_offsets(&self) -> Vec<usize> {
        self.0.memory_element_offsets()
    }

    /// How many elements of a type pass through the data path at once.
    fn vector_width(&self, r#type: AnyType) -> usize {
        self.0.vector_width(r#type.0)
    }

    fn __getattr__<'py>(&self, py: Python<'py>, name: &str) -> PyResult<Bound<'py, PyAny>> {
        get(py, &self.0, name)
    }

    fn __dir__(this: &Bound<Self>) -> PyResult<Vec<String>> {
        listing(this)
    }

    fn __setattr__(&self, name: &str, _value: &Bound<PyAny>) -> PyResult<()> {
        Err(PyAttributeError::new_err(format!(
            "a Target is read-only; set {name} on the IPUModel, and create a device from that"
        )))
    }

    /// What a pickle calls.
    #[classmethod]
    fn _from_parts(
        _class: &Bound<PyType>,
        attributes: &Bound<PyDict>,
        target_type: &Bound<PyAny>,
        num_tiles: usize,
        accurate_half: bool,
    ) -> Result<Target> {
        let mut model = ipu_core::IpuModel::default();
        set_all(&mut model, Some(attributes))?;
        Ok(Target(ipu_core::Target::from_parts(
            model,
            Choice::parse(target_type)?,
            num_tiles,
            accurate_half,
        )?))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyAny>, Bound<'py, PyTuple>)> {
        let parts = (get_all(py, &self.0)?, self.target_type(py)?, self.num_tiles(), self.accurate_half());
        Ok((py.get_type::<Target>().getattr("_from_parts")?, parts.into_pyobject(py)?))
    }

    fn __hash__(&self) -> usize {
        self.0.num_tiles()
    }

    fn __repr__(&self) -> String {
        format!(
            "Target({:?}, {}, num_ipus={}, num_tiles={})",
            self.0.target_type(),
            self.0.ipu_version,
            self.0.num_ipus,
            self.0.num_tiles()
        )
    }
}
