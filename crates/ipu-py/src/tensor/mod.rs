//! `Tensor`, and the functions that join tensors.

mod indexing;

use ipu_core::limits::MAX_RUNS;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::arguments::{AnyType, Integer, Integers, python_type};
use crate::error::{Result, fail, raised};
use crate::host;
use crate::lengths::{check_ends, collect_at_most};

/// A view of some of a graph's elements. It holds no data, and is cheap to make whatever its size.
///
/// It takes NumPy's basic indexing, and one array of integers.
#[pyclass(module = "ipupy", frozen, eq, hash)]
#[derive(PartialEq, Hash)]
pub struct Tensor(pub ipu_core::Tensor);

/// A dimension of `tensor`, which may count from the end.
pub fn dimension(tensor: &ipu_core::Tensor, dim: Integer) -> PyResult<usize> {
    ipu_core::dynamic::dimension(tensor, dim.dim()?).map_err(crate::error::raised)
}

pub fn dimensions(tensor: &ipu_core::Tensor, dims: &Integers) -> PyResult<Vec<usize>> {
    ipu_core::dynamic::dimensions(tensor, &dims.dims()?).map_err(crate::error::raised)
}

fn bound(tensor: &ipu_core::Tensor, bound: Integer) -> PyResult<usize> {
    match bound.0.try_into() {
        Ok(bound) => Ok(bound),
        Err(_) => fail!(Index, "the bound {} is not within {tensor:?}", bound.0),
    }
}

/// A shape or an order, given as one argument or as several.
fn spread(arguments: &Bound<PyTuple>) -> PyResult<Integers> {
    if arguments.len() == 1 { arguments.get_item(0)?.extract() } else { arguments.extract() }
}

pub fn tensors(iterable: &Bound<PyAny>) -> PyResult<Vec<ipu_core::Tensor>> {
    collect_at_most(iterable, MAX_RUNS, "a list of tensors", |item| {
        Ok(item.cast::<Tensor>()?.get().0.clone())
    })
}

#[pymethods]
impl Tensor {
    /// The length of each dimension.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.0.shape())
    }

    /// The number of dimensions.
    #[getter]
    fn rank(&self) -> usize {
        self.0.rank()
    }

    /// The number of elements.
    #[getter]
    fn num_elements(&self) -> usize {
        self.0.num_elements()
    }

    /// The type of the elements.
    #[getter]
    fn element_type<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        python_type(py, self.0.element_type())
    }

    /// How NumPy holds its elements.
    #[getter]
    fn dtype<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.element_type(py)?.getattr("dtype")
    }

    /// The number of elements.
    #[getter]
    fn size(&self) -> usize {
        self.0.num_elements()
    }

    /// The number of dimensions.
    #[getter]
    fn ndim(&self) -> usize {
        self.0.rank()
    }

    /// What its quarters stand for: a QuarterMetadata, or a tensor of one byte. It is None for any other type.
    #[getter]
    fn metadata(&self, py: Python) -> PyResult<Py<PyAny>> {
        Ok(match self.0.metadata() {
            Some(ipu_core::Metadata::Tensor(byte)) => Py::new(py, Tensor(byte))?.into_any(),
            Some(ipu_core::Metadata::Fixed(fixed)) => {
                let arguments = (format!("{:?}", fixed.format()), fixed.scale());
                py.import("ipupy")?.call_method1("QuarterMetadata", arguments)?.unbind()
            }
            _ => py.None(),
        })
    }

    /// A view of the same bits, read as quarters with the format and scale that `metadata` gives.
    fn with_metadata(&self, metadata: &Bound<PyAny>) -> Result<Tensor> {
        Ok(Tensor(self.0.with_metadata(&crate::layers::metadata(metadata)?)?))
    }

    /// The name of the variable that this is a view of, or of the first if there are several.
    #[getter]
    fn name(&self) -> &str {
        self.0.name()
    }

    /// Whether the elements are consecutive ones of one variable, in order.
    #[getter]
    fn is_contiguous(&self) -> bool {
        self.0.is_contiguous()
    }

    /// Whether no element is a constant, and none appears twice.
    #[getter]
    fn is_parallel_writeable(&self) -> bool {
        self.0.is_parallel_writeable()
    }

    /// The dimensions in reverse order.
    #[getter(T)]
    fn transposed(&self) -> Tensor {
        self.transpose()
    }

    /// The dimensions in reverse order.
    fn transpose(&self) -> Tensor {
        Tensor(self.0.transpose())
    }

    /// The range [begin, end) of a dimension. Unlike `t[begin:end]`, it is never clipped.
    #[pyo3(signature = (begin, end, dim = Integer(0)))]
    #[pyo3(text_signature = "($self, begin, end, dim=0)")]
    fn slice(&self, begin: Integer, end: Integer, dim: Integer) -> Result<Tensor> {
        Ok(Tensor(self.0.slice(bound(&self.0, begin)?..bound(&self.0, end)?, dimension(&self.0, dim)?)?))
    }

    /// The same elements in another shape. One length may be -1, for whatever is left.
    #[pyo3(signature = (*shape))]
    fn reshape(&self, shape: &Bound<PyTuple>) -> Result<Tensor> {
        let mut shape = spread(shape)?;
        if let Some(unknown) = shape.0.iter().position(|len| len.0 == -1) {
            shape.0[unknown] = Integer(1);
            let known =
                shape.counts("a length besides the one -1")?.into_iter().fold(1, usize::saturating_mul);
            if known == 0 || !self.0.num_elements().is_multiple_of(known) {
                fail!(
                    Value,
                    "cannot reshape {:?}: the lengths besides -1 make {known}, which does not divide it",
                    self.0
                );
            }
            shape.0[unknown] = Integer((self.0.num_elements() / known) as i128);
        }
        Ok(Tensor(self.0.reshape(&shape.counts("a length")?)?))
    }

    /// The same elements in one dimension.
    fn flatten(&self) -> Result<Tensor> {
        Ok(Tensor(self.0.flatten()?))
    }

    /// Dimension i of the result is dimension `order[i]` of this.
    fn dim_shuffle(&self, order: Integers) -> Result<Tensor> {
        Ok(Tensor(self.0.dim_shuffle(&dimensions(&self.0, &order)?)?))
    }

    /// Inserts a dimension of length 1 before each of `dims`. The numbers refer to this tensor, and not to the
    /// result: `t.expand([0, 2])` turns the shape (3, 4) into (1, 3, 4, 1).
    fn expand(&self, dims: Integers) -> Result<Tensor> {
        let place = |dim| ipu_core::dynamic::new_dimension(&self.0, dim);
        Ok(Tensor(
            self.0.expand(&dims.dims()?.into_iter().map(place).collect::<ipu_core::Result<Vec<_>>>()?)?,
        ))
    }

    /// Drops `dims`, each of which has length 1.
    fn squeeze(&self, dims: Integers) -> Result<Tensor> {
        Ok(Tensor(self.0.squeeze(&dimensions(&self.0, &dims)?)?))
    }

    /// Repeats the whole of `dim` `n` times, as if `n` copies were concatenated: `t.broadcast(2, 0)` turns the
    /// shape (3, 4) into (6, 4).
    fn broadcast(&self, n: Integer, dim: Integer) -> Result<Tensor> {
        Ok(Tensor(self.0.broadcast(n.count("n")?, dimension(&self.0, dim)?)?))
    }

    /// Stretches dimensions of length 1, and adds leading ones, as NumPy does.
    fn broadcast_to(&self, shape: Integers) -> Result<Tensor> {
        Ok(Tensor(self.0.broadcast_to(&shape.counts("a length")?)?))
    }

    /// A view with the elements along `dim` in reverse order.
    fn reverse(&self, dim: Integer) -> Result<Tensor> {
        Ok(Tensor(self.0.reverse(dimension(&self.0, dim)?)?))
    }

    /// The same bits as another type of the same size.
    fn reinterpret(&self, r#type: AnyType) -> Result<Tensor> {
        Ok(Tensor(self.0.reinterpret(r#type.0)?))
    }

    /// The parts of `dim` at `indices`, which are known on the host, as `numpy.take` gives them.
    #[pyo3(signature = (indices, dim = Integer(0)))]
    #[pyo3(text_signature = "($self, indices, dim=0)")]
    fn take(&self, indices: &Bound<PyAny>, dim: Integer) -> Result<Tensor> {
        indexing::take(&self.0, indices, dimension(&self.0, dim)?).map(Tensor)
    }

    /// A list of the slices between consecutive `bounds`, which include the first and the last: `t.split([0, 1,
    /// 3])` gives `t[0:1]` and `t[1:3]`.
    #[pyo3(signature = (bounds, dim = Integer(0)))]
    #[pyo3(text_signature = "($self, bounds, dim=0)")]
    fn split(&self, bounds: &Bound<PyAny>, dim: Integer) -> Result<Vec<Tensor>> {
        let dim = dimension(&self.0, dim)?;
        check_ends(bounds, |each| {
            let end = bound(&self.0, each)?;
            self.0.slice(end..end, dim).map_err(raised)
        })?;
        let (bounds, shape) = host::integers(bounds, "a list of bounds", |each| bound(&self.0, each))?;
        if shape.len() != 1 {
            fail!(Value, "the bounds that split {:?} are a list, not an array of shape {shape:?}", self.0);
        }
        Ok(self.0.split(&bounds, dim)?.into_iter().map(Tensor).collect())
    }

    /// Stacks slices of length `size`, which may overlap, along a new first axis. One begins at each multiple of
    /// `step`, as long as it fits: `t.windows(3, 2)` of 5 elements holds `t[0:3]` and `t[2:5]`.
    #[pyo3(signature = (size, step = Integer(1), dim = Integer(0)))]
    #[pyo3(text_signature = "($self, size, step=1, dim=0)")]
    fn windows(&self, size: Integer, step: Integer, dim: Integer) -> Result<Tensor> {
        Ok(Tensor(self.0.windows(size.count("size")?, step.count("step")?, dimension(&self.0, dim)?)?))
    }

    fn __getitem__(&self, key: &Bound<PyAny>) -> Result<Tensor> {
        indexing::get(&self.0, key).map(Tensor)
    }

    fn __len__(&self) -> PyResult<usize> {
        self.0
            .shape()
            .first()
            .copied()
            .ok_or_else(|| PyTypeError::new_err(format!("{:?} is a scalar, and has no length", self.0)))
    }

    fn __iter__<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        let builtins = this.py().import("builtins")?;
        builtins.call_method1(
            "map",
            (this.getattr("__getitem__")?, builtins.call_method1("range", (this.get().__len__()?,))?),
        )
    }

    /// Stops NumPy from taking a tensor for a nested list, and walking all of it.
    #[pyo3(signature = (*_args, **_kwargs))]
    fn __array__(&self, _args: &Bound<PyAny>, _kwargs: Option<&Bound<PyAny>>) -> Result<()> {
        fail!(Type, "{:?} is a view and holds no data; use create_host_read and read_tensor", self.0)
    }

    fn __copy__(&self) -> Tensor {
        Tensor(self.0.clone())
    }

    fn __deepcopy__(&self, _memo: &Bound<PyAny>) -> Tensor {
        self.__copy__()
    }

    fn __repr__(&self) -> String {
        format!("{:?}", self.0)
    }
}

/// Joins tensors along `dim`. They must agree in type, and in every other dimension.
#[pyfunction]
#[pyo3(signature = (tensors, dim = Integer(0)))]
#[pyo3(text_signature = "(tensors, dim=0)")]
pub fn concat(tensors: &Bound<PyAny>, dim: Integer) -> Result<Tensor> {
    let tensors = self::tensors(tensors)?;
    let dim = tensors.first().map_or(Ok(0), |first| dimension(first, dim))?;
    Ok(Tensor(ipu_core::concat(&tensors, dim)?))
}

/// Joins tensors of one type and shape along a new first dimension.
#[pyfunction]
pub fn stack(tensors: &Bound<PyAny>) -> Result<Tensor> {
    Ok(Tensor(ipu_core::stack(&self::tensors(tensors)?)?))
}
