//! Kinds of vertex that Python defines, and the fields that Python gives them.

mod compiled;
mod interpreted;

use std::sync::Arc;

use ipu_core::Type;
use ipu_core::dynamic::{Argument, Column, Declaration, Field, Kernel, Layout, Role, Structure};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};

use crate::arguments::AnyType;
use crate::error::{Result, fail};
use crate::host::{self, HostArray};
use crate::lengths;
use crate::tensor::Tensor;

/// The native base of `Vertex`.
#[pyclass(module = "ipupy._native", frozen, subclass)]
#[derive(Clone)]
pub struct VertexKind {
    pub kind: ipu_core::VertexKind,
    /// What each field has unless it is given.
    pub defaults: Vec<Argument>,
    /// The kernel's own reference to its function or compiler. Only this object shows it to the garbage collector,
    /// so whatever can call the kernel has to keep this object alive.
    pub code: Option<Arc<Py<PyAny>>>,
}

#[pymethods]
impl VertexKind {
    /// `code` is the function or, with `jit`, its compiler. With `timed`, it returns a perf estimate too.
    #[new]
    #[pyo3(signature = (name, fields, code, jit, all_workers, timed = false))]
    fn new(
        name: &str,
        fields: Vec<(String, String, AnyType, Bound<PyAny>)>,
        code: Py<PyAny>,
        jit: bool,
        all_workers: bool,
        timed: bool,
    ) -> Result<Self> {
        let declare = |(name, role, AnyType(element_type), _): &(String, String, _, _)| {
            let roles = [("Input", Role::Input), ("Output", Role::Output), ("InOut", Role::InOut)];
            let role =
                roles.into_iter().find(|(known, _)| known == role).map_or(Role::State, |(_, role)| role);
            let layout =
                if jit && *element_type == Type::Half { Layout::Contiguous } else { Layout::Strided };
            Field::new(name, role, *element_type, layout)
        };
        let declared: Vec<Field> = fields.iter().map(declare).collect();
        let code = Arc::new(code);
        let kernel: Arc<dyn Kernel> = match jit {
            true => Arc::new(compiled::Compiler { compiler: code.clone(), fields: declared.clone() }),
            false => Arc::new(interpreted::Function::new(code.clone(), &declared, timed)?),
        };
        let mut declaration = Declaration::new(name, declared, kernel);
        declaration.all_workers = all_workers;
        declaration.reports_time = timed;
        // SAFETY: both kernels make an array of each declared field in turn, which is read-only for an Input. Like
        // any numba code, a JIT vertex answers for its own indices unless it runs in checked mode.
        let kind = unsafe { ipu_core::VertexKind::declare(declaration) };
        let default = |(index, (.., value)): (usize, &(_, _, _, Bound<PyAny>))| {
            if value.is_none() { Ok(Argument::Missing) } else { argument(&kind, index, value) }
        };
        Ok(VertexKind {
            defaults: fields.iter().enumerate().map(default).collect::<Result<_>>()?,
            kind,
            code: Some(code),
        })
    }

    fn __traverse__(&self, visit: pyo3::PyVisit) -> std::result::Result<(), pyo3::PyTraverseError> {
        visit.call(self.code.as_deref())
    }

    fn __repr__(&self) -> String {
        let fields: Vec<&str> = self.kind.fields().iter().map(|field| field.name.as_str()).collect();
        format!("<vertex {:?}: {}>", self.kind.name(), fields.join(", "))
    }
}

fn describe(kind: &ipu_core::VertexKind, field: usize) -> String {
    format!("field {:?} of vertex {:?}", kind.fields()[field].name, kind.name())
}

/// Whether it is one of Python's numbers or NumPy's, which have no length.
fn is_number(value: &Bound<PyAny>) -> bool {
    value.hasattr("__float__").unwrap_or(false) && !value.hasattr("__len__").unwrap_or(true)
}

/// What one vertex is given for a field.
#[inline]
pub fn argument(kind: &ipu_core::VertexKind, index: usize, value: &Bound<PyAny>) -> Result<Argument> {
    let field = &kind.fields()[index];
    match value.cast::<Tensor>() {
        Ok(tensor) => Ok(Argument::Tensor(tensor.get().0.clone())),
        Err(_) if field.structure == Structure::List => Ok(Argument::List(crate::tensor::tensors(value)?)),
        Err(_) if field.structure == Structure::Vector => Ok(Argument::Vector(
            field.element_type,
            HostArray::new(value, field.element_type, &describe(kind, index))?.values().bytes.to_vec(),
        )),
        Err(_) if field.role == Role::State || field.role == Role::Input && is_number(value) => {
            Ok(host::scalar(value, field.element_type, || describe(kind, index))?)
        }
        Err(_) => fail!(
            VertexConnection,
            "{} takes a tensor, not {}; for host data, add a constant",
            describe(kind, index),
            value.get_type().name()?
        ),
    }
}

/// An Input takes one number for all vertices or, if it is a scalar, one for each.
fn takes_numbers(field: &Field, value: &Bound<PyAny>) -> bool {
    let has_each = || field.rank == Some(0) && value.get_item(0).is_ok_and(|first| is_number(&first));
    field.role == Role::Input && (is_number(value) || has_each())
}

/// What `count` vertices are given for a field.
pub fn column(
    kind: &ipu_core::VertexKind,
    index: usize,
    value: &Bound<PyAny>,
    count: usize,
) -> Result<Column> {
    let field = &kind.fields()[index];
    if let Ok(tensor) = value.cast::<Tensor>() {
        Ok(Column::Rows(tensor.get().0.clone()))
    } else if field.structure == Structure::Vector
        && value.try_iter()?.next().is_none_or(|first| first.is_ok_and(|first| first.try_iter().is_err()))
    {
        argument(kind, index, value).map(Column::Same)
    } else if field.structure == Structure::Single
        && (field.role == Role::State || takes_numbers(field, value))
    {
        if let Some(size) = lengths::size_if_large(value).filter(|&size| size != count) {
            fail!(VertexConnection, "{} has {size} values for {count} vertices", describe(kind, index));
        }
        let values = HostArray::new(value, field.element_type, &describe(kind, index))?;
        match values.shape() {
            [] => Ok(Column::Same(Argument::scalar(values.values())?)),
            [_] => Ok(Column::scalars(values.values())),
            shape => fail!(
                VertexConnection,
                "{} takes one value, or one for each vertex, not shape {shape:?}",
                describe(kind, index)
            ),
        }
    } else if field.role == Role::State
        || value.is_instance_of::<PyList>()
        || value.is_instance_of::<PyTuple>()
    {
        let mut values = value.try_iter()?;
        let arguments =
            values.by_ref().take(count).map(|each| argument(kind, index, &each?)).collect::<Result<_>>()?;
        if values.next().transpose()?.is_some() {
            let given = value.len().map_or_else(|_| format!("more than {count}"), |len| len.to_string());
            fail!(VertexConnection, "{} has {given} entries for {count} vertices", describe(kind, index));
        }
        Ok(Column::Each(arguments))
    } else {
        argument(kind, index, value).map(Column::Same)
    }
}
