//! `Graph`, and the handles that it gives out.

use std::borrow::Cow;

use ipu_core::dynamic::{Argument, Column, Placement};
use ipu_core::{LinearMapping, RemoteBufferOptions, Vertices};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};
use smallvec::SmallVec;

use crate::arguments::{AnyType, Integer, Integers, optional_count};
use crate::codelets;
use crate::device::Device;
use crate::error::{Result, fail};
use crate::host::{self, HostArray};
use crate::host_function::{HostFunction, formats};
use crate::lengths;
use crate::program::{AnyProgram, Function};
use crate::streams::{DataStream, RemoteBuffer, fifo_options};
use crate::target::Target;
use crate::tensor::Tensor;
use crate::vertex::{self, VertexKind};

/// Declares the Python class of one of the core's handles, which are cheap to copy, comparable and hashable.
macro_rules! handle {
    ($(#[$doc:meta])* $name:ident { $($methods:tt)* }) => {
        $(#[$doc])*
        #[pyclass(module = "ipupy", frozen, eq, hash)]
        #[derive(PartialEq, Hash)]
        pub struct $name(pub ipu_core::$name);

        #[pymethods]
        impl $name {
            fn __copy__(this: Py<Self>) -> Py<Self> {
                this
            }

            fn __deepcopy__(this: Py<Self>, _memo: &Bound<PyAny>) -> Py<Self> {
                this
            }

            $($methods)*
        }
    };
}

pub(crate) use handle;

handle! {
    /// A set of vertices that run at the same time.
    ComputeSet {
        /// The name that errors and profiles use.
        #[getter]
        fn name(&self) -> &str {
            self.0.name()
        }

        fn __repr__(&self) -> String {
            format!("ComputeSet({:?})", self.0.name())
        }
    }
}

handle! {
    /// A vertex that was added on its own. `v["x"]` is one of its fields.
    VertexRef {
        fn __getitem__(&self, field: &str) -> FieldRef {
            FieldRef(self.0.field(field))
        }

        fn __repr__(&self) -> String {
            format!("{:?}", self.0)
        }
    }
}

handle! {
    /// A field of a vertex.
    FieldRef {
        fn __repr__(&self) -> String {
            format!("FieldRef({:?})", self.0.name())
        }
    }
}

/// The variables and vertices of one replica of a program.
#[pyclass(module = "ipupy", frozen)]
pub struct Graph(
    pub ipu_core::Graph,
    /// The kinds of its vertices, which own their functions as far as the garbage collector knows.
    pub Py<pyo3::types::PySet>,
);

fn estimate(cycles: Integer) -> PyResult<u64> {
    cycles.count("a perf estimate").map(|cycles| cycles as u64)
}

/// What `add` gives, with any metadata. That is checked first, so that a mistake adds nothing.
fn with_metadata(
    element_type: ipu_core::Type,
    given: Given,
    add: impl FnOnce() -> Result<ipu_core::Tensor>,
) -> Result<Tensor> {
    let Some(given) = given else { return add().map(Tensor) };
    if element_type != ipu_core::Type::Quarter {
        fail!(Type, "only quarters have metadata, unlike {element_type}");
    }
    let metadata = crate::layers::metadata(given)?;
    Ok(Tensor(add()?.with_metadata(&metadata)?))
}

type Given<'a, 'py> = Option<&'a Bound<'py, PyAny>>;

/// Where the estimate is a function, returns a kind that calls it, and no other estimate.
fn with_estimate<'a, 'py>(
    kind: &Bound<'py, PyAny>,
    estimate: Given<'a, 'py>,
) -> Result<(Bound<'py, PyAny>, Given<'a, 'py>)> {
    match estimate.filter(|estimate| estimate.is_callable()) {
        None => Ok((kind.clone(), estimate)),
        Some(function) if kind.hasattr("_timed_by")? => {
            Ok((kind.call_method1("_timed_by", (function,))?, None))
        }
        Some(_) => fail!(
            Type,
            "only a plain Python vertex takes a function as its perf_estimate; use count_instructions"
        ),
    }
}

impl Graph {
    fn kind_of<'a>(&self, kind: &'a Bound<PyAny>) -> Result<Cow<'a, VertexKind>> {
        match (kind.cast::<VertexKind>(), kind.cast::<PyString>()) {
            (Ok(kind), _) => {
                self.1.bind(kind.py()).add(kind)?;
                Ok(Cow::Borrowed(kind.get()))
            }
            (_, Ok(name)) => {
                let kind = self.0.codelet(name.to_str()?)?;
                Ok(Cow::Owned(VertexKind {
                    defaults: vec![Argument::Missing; kind.fields().len()],
                    kind,
                    code: None,
                }))
            }
            _ => fail!(
                Type,
                "{} is no kind of vertex; decorate a function with @ipupy.vertex, or name a codelet",
                kind.repr()?
            ),
        }
    }

    /// An array of at most `most` tiles, and its shape.
    fn tiles(&self, tiles: &Bound<PyAny>, most: usize) -> PyResult<(Vec<ipu_core::TileId>, Vec<usize>)> {
        let num_tiles = self.0.target().num_tiles();
        lengths::check_at_most(tiles, most, "the list of tiles")?;
        lengths::check_ends(tiles, |tile| match tile.position(num_tiles) {
            Some(_) => Ok(()),
            None => {
                fail!(TileMapping, "there is no tile {}: the graph has tiles 0 to {}", tile.0, num_tiles - 1)
            }
        })?;
        host::tiles(tiles)
    }

    /// One tile, or an array of them, for a tensor of `shape`.
    fn placement(&self, shape: &[usize], tiles: &Bound<PyAny>) -> PyResult<Placement> {
        if let Ok(tile) = tiles.extract::<Integer>() {
            return Ok(Placement::new(vec![tile.tile()?], Vec::new()));
        }
        let most =
            shape.iter().take_while(|&&len| len > 0).fold(1, |rows: usize, &len| rows.saturating_mul(len));
        let (tiles, leading) = self.tiles(tiles, most)?;
        Ok(Placement::new(tiles, leading))
    }

    fn set_field(&self, field: &FieldRef, value: &Bound<PyAny>) -> Result<()> {
        let kind = self.0.kind_of(&field.0)?;
        Ok(self
            .0
            .set_argument(&field.0, vertex::argument(&kind, kind.field_index(field.0.name())?, value)?)?)
    }
}

#[pymethods]
impl Graph {
    #[new]
    #[pyo3(signature = (target_or_device, replication_factor = None))]
    fn new(target_or_device: &Bound<PyAny>, replication_factor: Option<Integer>) -> Result<Graph> {
        let target = if target_or_device.is_instance_of::<Device>() {
            target_or_device.getattr("target")?
        } else {
            target_or_device.clone()
        };
        let Ok(target) = target.cast::<Target>() else {
            fail!(
                Type,
                "a Graph needs a Target or a Device, not {}; see IPUModel.create_device",
                target.repr()?
            )
        };
        let graph = match optional_count(replication_factor, "replication_factor")? {
            Some(replicas) => ipu_core::Graph::replicated(&target.get().0, replicas)?,
            None => ipu_core::Graph::new(&target.get().0),
        };
        Ok(Graph(graph, pyo3::types::PySet::empty(target.py())?.unbind()))
    }

    fn __traverse__(&self, visit: pyo3::PyVisit) -> std::result::Result<(), pyo3::PyTraverseError> {
        visit.call(&self.1)
    }

    /// The tiles that this graph can use: one replica's, or a virtual graph's.
    #[getter]
    fn target(&self) -> Target {
        Target(self.0.target().clone())
    }

    /// The number of replicas.
    #[getter]
    fn replication_factor(&self) -> usize {
        self.0.replication_factor()
    }

    /// Adds a variable, which is undefined until it is written. `tiles` maps it at once.
    ///
    /// `metadata` says what quarters stand for.
    #[pyo3(signature = (r#type, shape, name = "", *, tiles = None, metadata = None))]
    fn add_variable(
        &self,
        r#type: AnyType,
        shape: Integers,
        name: &str,
        tiles: Option<&Bound<PyAny>>,
        metadata: Option<&Bound<PyAny>>,
    ) -> Result<Tensor> {
        let shape = shape.counts("a length")?;
        with_metadata(r#type.0, metadata, || {
            Ok(match tiles {
                Some(tiles) => {
                    self.placement(&shape, tiles)?.add_variable(&self.0, r#type.0, &shape, name)?
                }
                None => self.0.add_variable(r#type.0, &shape, name)?,
            })
        })
    }

    /// Adds a constant in the shape of `values`. `tiles` maps it at once. Quarters are given as their bits.
    #[pyo3(signature = (r#type, values, name = "", *, tiles = None, metadata = None))]
    fn add_constant(
        &self,
        r#type: AnyType,
        values: &Bound<PyAny>,
        name: &str,
        tiles: Option<&Bound<PyAny>>,
        metadata: Option<&Bound<PyAny>>,
    ) -> Result<Tensor> {
        let values = HostArray::new(values, r#type.0, &format!("constant {name:?}"))?;
        with_metadata(r#type.0, metadata, || {
            Ok(match tiles {
                Some(tiles) => self.placement(values.shape(), tiles)?.add_constant(
                    &self.0,
                    values.shape(),
                    values.values(),
                    name,
                )?,
                None => self.0.add_constant_values(values.shape(), values.values(), name)?,
            })
        })
    }

    /// The tile of each element of `t`, as an array in its shape. It is -1 where there is none.
    fn tiles_of<'py>(&self, py: Python<'py>, t: &Tensor) -> Result<Bound<'py, PyAny>> {
        let mapping = self.0.get_tile_mapping(&t.0)?;
        let tiles = py.import("numpy")?.call_method1("full", (t.0.num_elements(), -1, "int64"))?;
        let mut array = tiles.extract::<numpy::PyReadwriteArray1<i64>>()?;
        let elements = array.as_slice_mut().map_err(PyErr::from)?;
        for (tile, ranges) in mapping.into_iter().enumerate() {
            ranges.into_iter().for_each(|range| elements[range].fill(tile as i64));
        }
        Ok(tiles.call_method1("reshape", (t.0.shape(),))?)
    }

    /// Adds a scalar UNSIGNED_INT constant that holds each replica's own number. It has to be mapped.
    fn add_replication_index_constant(&self) -> Result<Tensor> {
        Ok(Tensor(self.0.add_replication_index_constant()?))
    }

    /// Adds a variable with the shape and tiles of `t`, and its type unless `type` is given.
    #[pyo3(name = "clone", signature = (t, name = "", *, r#type = None))]
    fn clone_tensor(&self, t: &Tensor, name: &str, r#type: Option<AnyType>) -> Result<Tensor> {
        Ok(Tensor(self.0.clone_tensor_as(&t.0, r#type.map_or(t.0.element_type(), |given| given.0), name)?))
    }

    /// Gives a tensor the values that it has after a load, or a field of plain state its value.
    fn set_initial_value(&self, t_or_field: &Bound<PyAny>, values: &Bound<PyAny>) -> Result<()> {
        if let Ok(field) = t_or_field.cast::<FieldRef>() {
            return self.set_field(field.get(), values);
        }
        let tensor = &t_or_field.cast::<Tensor>()?.get().0;
        let values = HostArray::for_shapes(
            values,
            tensor.element_type(),
            &format!("tensor {:?}", tensor.name()),
            &[tensor.shape().to_vec()],
        )?;
        Ok(self.0.set_initial_values(tensor, values.values())?)
    }

    /// Puts a tensor or a vertex on a tile. For a tensor, `tile` may be an array in the shape of its leading axes.
    fn set_tile_mapping(&self, t_or_vertex: &Bound<PyAny>, tile: &Bound<PyAny>) -> Result<()> {
        match t_or_vertex.cast::<VertexRef>() {
            Ok(vertex) => Ok(self.0.set_vertex_tile(&vertex.get().0, tile.extract::<Integer>()?.tile()?)?),
            Err(_) => {
                let tensor = &t_or_vertex.cast::<Tensor>()?.get().0;
                Ok(self.placement(tensor.shape(), tile)?.map(&self.0, tensor)?)
            }
        }
    }

    /// For each tile, the (begin, end) ranges of the flattened tensor that it holds.
    fn get_tile_mapping(&self, t: &Tensor) -> Result<Vec<Vec<(usize, usize)>>> {
        let pairs = |ranges: Vec<std::ops::Range<usize>>| {
            ranges.into_iter().map(|range| (range.start, range.end)).collect()
        };
        Ok(self.0.get_tile_mapping(&t.0)?.into_iter().map(pairs).collect())
    }

    /// Spreads the flattened tensor evenly over the tiles, exactly as PopLibs' `mapTensorLinearly` does.
    #[pyo3(signature = (t, min_elements_per_tile = None, grain_size = None, offset = Integer(0)))]
    #[pyo3(text_signature = "($self, t, min_elements_per_tile=None, grain_size=None, offset=0)")]
    fn map_linearly(
        &self,
        t: &Tensor,
        min_elements_per_tile: Option<Integer>,
        grain_size: Option<Integer>,
        offset: Integer,
    ) -> Result<()> {
        let mut options = LinearMapping::default();
        options.min_elements_per_tile = optional_count(min_elements_per_tile, "min_elements_per_tile")?;
        options.grain_size = optional_count(grain_size, "grain_size")?;
        options.offset = offset.count("offset")?;
        Ok(self.0.map_linearly(&t.0, &options)?)
    }

    /// Cuts `t` into a grid of blocks, and puts each block on a tile, in row-major order.
    ///
    /// Dimension d is cut evenly into `grid[d]` pieces, so `grid=(2, 2)` puts a matrix on four tiles. Returns the
    /// bounds of each dimension's pieces.
    #[pyo3(signature = (t, grid, tiles = None))]
    fn map_blocks(
        &self,
        t: &Tensor,
        grid: Integers,
        tiles: Option<&Bound<PyAny>>,
    ) -> Result<Vec<Vec<usize>>> {
        let grid = grid.counts("a count in the grid")?;
        let blocks = grid.iter().fold(1, |blocks: usize, &pieces| blocks.saturating_mul(pieces));
        let tiles = tiles.map(|tiles| self.tiles(tiles, blocks)).transpose()?;
        Ok(self.0.map_blocks(&t.0, &grid, tiles.as_ref().map(|(tiles, _)| &tiles[..]))?)
    }

    /// Compiles C++ codelets with the host's compiler, or takes them from the cache. They are then known by name.
    ///
    /// A codelet is native code, and runs with your rights.
    #[pyo3(signature = (paths, *, flags = None, include_dirs = None))]
    fn add_codelets(
        &self,
        paths: &Bound<PyAny>,
        flags: Option<&Bound<PyAny>>,
        include_dirs: Option<&Bound<PyAny>>,
    ) -> Result<()> {
        codelets::add(&self.0, paths, flags, include_dirs)
    }

    /// Adds an empty compute set.
    #[pyo3(signature = (name = ""))]
    fn add_compute_set(&self, name: &str) -> PyResult<ComputeSet> {
        crate::arguments::credited(|| ComputeSet(self.0.add_compute_set(name)))
    }

    /// Makes the steps of built-in operations part of a compute set. They run after its own vertices.
    fn add_to_compute_set(&self, cs: &ComputeSet, steps: AnyProgram) -> Result<()> {
        Ok(self.0.add_to_compute_set(&cs.0, steps.0)?)
    }

    /// Adds one vertex. Whatever is left out here can be set later.
    ///
    /// `perf_estimate` is in worker turns or, for a vertex that uses all workers, in tile cycles. For a plain Python
    /// vertex it may be a function, which gets the vertex's arguments before each call.
    #[pyo3(signature = (cs, kind, fields = None, *, tile = None, perf_estimate = None))]
    fn add_vertex<'py>(
        &self,
        cs: &ComputeSet,
        kind: &Bound<'py, PyAny>,
        fields: Option<&Bound<PyDict>>,
        tile: Option<Integer>,
        perf_estimate: Option<&Bound<'py, PyAny>>,
    ) -> Result<VertexRef> {
        let (kind, perf_estimate) = with_estimate(kind, perf_estimate)?;
        let given = self.kind_of(&kind)?;
        let VertexKind { kind, defaults, .. } = &*given;
        let mut arguments: SmallVec<[Argument; 6]> = defaults.iter().cloned().collect();
        for (name, value) in fields.into_iter().flatten() {
            let index = kind.field_index(name.cast::<PyString>()?.to_str()?)?;
            arguments[index] = vertex::argument(kind, index, &value)?;
        }
        let tile = tile.map(Integer::tile).transpose()?;
        let perf_estimate = perf_estimate.map(|cycles| estimate(cycles.extract()?)).transpose()?;
        Ok(VertexRef(self.0.add_connected_vertex(&cs.0, kind, &mut arguments, tile, perf_estimate)?))
    }

    /// Adds one vertex for each entry of `tiles`.
    ///
    /// `fields` maps each field's name to a tensor, a list of tensors or a plain value. Vertex i gets `t[i]` of
    /// each tensor or list `t`. A plain value or a `perf_estimate` is either one number for all the vertices, or an
    /// array with one for each.
    #[pyo3(signature = (cs, kind, fields, *, tiles, perf_estimate = None))]
    fn add_vertices<'py>(
        &self,
        cs: &ComputeSet,
        kind: &Bound<'py, PyAny>,
        fields: &Bound<PyDict>,
        tiles: &Bound<PyAny>,
        perf_estimate: Option<&Bound<'py, PyAny>>,
    ) -> Result<()> {
        let (kind, perf_estimate) = with_estimate(kind, perf_estimate)?;
        let given = self.kind_of(&kind)?;
        let VertexKind { kind, defaults, .. } = &*given;
        let (tiles, shape) = self.tiles(tiles, ipu_core::limits::MAX_VERTICES)?;
        if shape.len() != 1 {
            fail!(Value, "tiles is a list with one tile for each vertex, not an array of shape {shape:?}");
        }
        let count = tiles.len();
        perf_estimate.map_or(Ok(()), |cycles| lengths::check_at_most(cycles, count, "perf_estimate"))?;
        let mut vertices = Vertices::new(kind, tiles);
        for (field, default) in
            kind.fields().iter().zip(defaults).filter(|(_, default)| !matches!(default, Argument::Missing))
        {
            vertices = vertices.column(&field.name, Column::Same(default.clone()));
        }
        for (name, value) in fields {
            let name = name.cast::<PyString>()?.to_str()?;
            vertices = vertices.column(name, vertex::column(kind, kind.field_index(name)?, &value, count)?);
        }
        if let Some((cycles, shape)) =
            perf_estimate.map(|cycles| host::integers(cycles, "a perf estimate", estimate)).transpose()?
        {
            vertices = if shape.is_empty() {
                vertices.perf_estimate(cycles[0])
            } else {
                vertices.perf_estimates(cycles)
            };
        }
        Ok(self.0.add_vertices(&cs.0, vertices)?)
    }

    /// Connects a field, `v["name"]`, to a tensor, which may be any view, on any tile.
    fn connect(&self, field: &FieldRef, t: &Bound<PyAny>) -> Result<()> {
        self.set_field(field, t)
    }

    /// States how long a vertex takes: in worker turns or, if it uses all workers, in tile cycles.
    fn set_perf_estimate(&self, v: &VertexRef, cycles: Integer) -> Result<()> {
        Ok(self.0.set_perf_estimate(&v.0, estimate(cycles)?)?)
    }

    /// Makes a function of a program, for `Call`.
    fn add_function(&self, program: AnyProgram) -> Function {
        Function(self.0.add_function(program.0))
    }

    /// Declares a function on the host, which a program can `Call`. `inputs` and `outputs` list the type and the
    /// number of elements of each argument and result.
    fn add_host_function(
        &self,
        handle: &str,
        inputs: Vec<(AnyType, Integer)>,
        outputs: Vec<(AnyType, Integer)>,
    ) -> Result<HostFunction> {
        Ok(HostFunction(self.0.add_host_function(handle, &formats(inputs)?, &formats(outputs)?)?))
    }

    /// The same graph, restricted to the tiles [begin, end), which it numbers from 0.
    fn create_virtual_graph(&self, py: Python, begin: Integer, end: Integer) -> Result<Graph> {
        Ok(Graph(
            self.0.create_virtual_graph(begin.tile()?.index()..end.tile()?.index())?,
            self.1.clone_ref(py),
        ))
    }

    /// Adds a stream from the host to the device. Each Copy from it moves `num_elements` elements, and up to
    /// `buffering_depth` such transfers can wait in it.
    #[pyo3(signature = (handle, r#type, num_elements, replicated_mode = None, *, buffering_depth = Integer(1)))]
    #[pyo3(
        text_signature = "($self, handle, type, num_elements, replicated_mode=None, *, buffering_depth=1)"
    )]
    fn add_host_to_device_fifo(
        &self,
        handle: &str,
        r#type: AnyType,
        num_elements: Integer,
        replicated_mode: Option<&Bound<PyAny>>,
        buffering_depth: Integer,
    ) -> Result<DataStream> {
        let options = fifo_options(replicated_mode, buffering_depth)?;
        Ok(DataStream(self.0.add_host_to_device_fifo(
            handle,
            r#type.0,
            num_elements.size("num_elements")?,
            &options,
        )?))
    }

    /// Adds a stream from the device to the host. Each Copy to it moves `num_elements` elements, and up to
    /// `buffering_depth` such transfers can wait in it.
    #[pyo3(signature = (handle, r#type, num_elements, *, buffering_depth = Integer(1)))]
    #[pyo3(text_signature = "($self, handle, type, num_elements, *, buffering_depth=1)")]
    fn add_device_to_host_fifo(
        &self,
        handle: &str,
        r#type: AnyType,
        num_elements: Integer,
        buffering_depth: Integer,
    ) -> Result<DataStream> {
        let options = fifo_options(None, buffering_depth)?;
        Ok(DataStream(self.0.add_device_to_host_fifo(
            handle,
            r#type.0,
            num_elements.size("num_elements")?,
            &options,
        )?))
    }

    /// Adds a table in the host's memory, with `repeats` rows of `num_elements`, which a Copy reads or writes by
    /// row number.
    ///
    /// The two flags save tile memory, and cost cycles instead.
    #[pyo3(signature = (handle, r#type, num_elements, repeats = Integer(1), rearrange_on_host = false, optimise_memory = false))]
    #[pyo3(
        text_signature = "($self, handle, type, num_elements, repeats=1, rearrange_on_host=False, optimise_memory=False)"
    )]
    fn add_remote_buffer(
        &self,
        handle: &str,
        r#type: AnyType,
        num_elements: Integer,
        repeats: Integer,
        rearrange_on_host: bool,
        optimise_memory: bool,
    ) -> Result<RemoteBuffer> {
        let mut options = RemoteBufferOptions::default();
        (options.rearrange_on_host, options.optimise_memory) = (rearrange_on_host, optimise_memory);
        Ok(RemoteBuffer(self.0.add_remote_buffer(
            handle,
            r#type.0,
            num_elements.size("num_elements")?,
            repeats.count("repeats")?,
            &options,
        )?))
    }

    /// Lets the host write `t` between runs.
    fn create_host_write(&self, handle: &str, t: &Tensor) -> Result<()> {
        Ok(self.0.create_host_write(handle, &t.0)?)
    }

    /// Lets the host read `t` between runs. Reads and writes have separate sets of handles.
    fn create_host_read(&self, handle: &str, t: &Tensor) -> Result<()> {
        Ok(self.0.create_host_read(handle, &t.0)?)
    }

    fn __repr__(&self) -> String {
        format!("{:?}", self.0)
    }
}
