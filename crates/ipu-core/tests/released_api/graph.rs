//! Graphs and programs.

use std::fmt::Debug;
use std::hash::Hash;
use std::ops::Range;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::Path;

use ipu_core::*;

// ComputeSet
implements!(ComputeSet: Clone + Debug + PartialEq + Eq + Hash);
implements!(ComputeSet: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);
const _: fn(&ComputeSet) -> &str = ComputeSet::name;

// DataStream
implements!(DataStream: Clone + PartialEq + Eq + Hash + Debug);
implements!(DataStream: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);
const _: fn(&DataStream) -> &str = DataStream::handle;
const _: fn(&DataStream) -> usize = DataStream::num_elements;
const _: fn(&DataStream) -> Type = DataStream::element_type;
const _: fn(&DataStream) -> usize = DataStream::replication_factor;
const _: fn(&DataStream) -> ReplicatedStreamMode = DataStream::replicated_mode;
const _: fn(&DataStream) -> DataStreamType = DataStream::stream_type;
const _: fn(&DataStream) -> bool = DataStream::is_input;
const _: fn(&DataStream) -> Option<RemoteBuffer> = DataStream::remote_buffer;

// DataStreamType
implements!(DataStreamType: Clone + Copy + Debug + PartialEq + Eq + Hash);
implements!(DataStreamType: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);
variants! { DataStreamType:
    HostToDeviceFifo = 0,
    DeviceToHostFifo = 1,
    HostToDeviceBuffer = 2,
    DeviceToHostBuffer = 3,
}

// FieldRef
implements!(FieldRef: Clone + Debug + PartialEq + Eq + Hash);
implements!(FieldRef: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);
const _: fn(&FieldRef) -> &str = FieldRef::name;

// Function
implements!(Function: Clone + Debug + PartialEq + Eq + Hash);
implements!(Function: Send + Sync + Unpin);

// Graph
implements!(Graph: Clone + Debug);
implements!(Graph: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);
#[cfg(feature = "codelets")]
const _: fn(&Graph, &str) -> Result<VertexKind> = Graph::codelet;
const _: fn(&Graph, &str) -> ComputeSet = Graph::add_compute_set;
const _: fn(&Graph, &ComputeSet, &VertexKind) -> Result<VertexRef> = Graph::add_vertex;
const _: fn(&Graph, &FieldRef, &Tensor) -> Result<()> = Graph::connect;
const _: fn(&Graph, &FieldRef, &[Tensor]) -> Result<()> = Graph::connect_list;
const _: fn(&Graph, &VertexRef, u64) -> Result<()> = Graph::set_perf_estimate;
const _: fn(&Graph, &Tensor, &LinearMapping) -> Result<()> = Graph::map_linearly;
const _: fn(&Graph, &Tensor, &[usize], Option<&[TileId]>) -> Result<Vec<Vec<usize>>> = Graph::map_blocks;
const _: fn(&Graph, &Tensor) -> Result<Vec<Vec<Range<usize>>>> = Graph::get_tile_mapping;
const _: fn(&Graph, &str, Type, usize, &StreamOptions) -> Result<DataStream> = Graph::add_host_to_device_fifo;
const _: fn(&Graph, &str, Type, usize, &StreamOptions) -> Result<DataStream> = Graph::add_device_to_host_fifo;
const _: fn(&Graph, &str, Type, usize, usize, &RemoteBufferOptions) -> Result<RemoteBuffer> =
    Graph::add_remote_buffer;
const _: fn(&Graph, Type, &[usize], &str) -> Result<Tensor> = Graph::add_variable;
const _: fn(&Graph) -> Result<Tensor> = Graph::add_replication_index_constant;
const _: fn(&Graph, &Tensor, &str) -> Result<Tensor> = Graph::clone_tensor;
const _: fn(&Graph, &Tensor, Type, &str) -> Result<Tensor> = Graph::clone_tensor_as;
const _: fn(&Graph, &ComputeSet, Vertices) -> Result<()> = Graph::add_vertices;
const _: fn(&Target) -> Graph = Graph::new;
const _: fn(&Target, usize) -> Result<Graph> = Graph::replicated;
const _: fn(&Graph) -> &Target = Graph::target;
const _: fn(&Graph) -> usize = Graph::replication_factor;
const _: fn(&Graph, Range<usize>) -> Result<Graph> = Graph::create_virtual_graph;
const _: fn(&Graph, &str, &Tensor) -> Result<()> = Graph::create_host_write;
const _: fn(&Graph, &str, &Tensor) -> Result<()> = Graph::create_host_read;

#[cfg(feature = "codelets")]
fn graph_add_codelets(
    this: &Graph,
    path: impl AsRef<Path>,
    options: &codelets::CodeletOptions,
) -> Result<()> {
    Graph::add_codelets(this, path, options)
}

fn graph_set_field_values<T: EquivalentDeviceType>(
    this: &Graph,
    field: &FieldRef,
    values: &[T],
) -> Result<()> {
    Graph::set_field_values::<T>(this, field, values)
}

fn graph_set_field_value<T: EquivalentDeviceType>(this: &Graph, field: &FieldRef, value: T) -> Result<()> {
    Graph::set_field_value::<T>(this, field, value)
}

fn graph_set_vertex_tile(this: &Graph, vertex: &VertexRef, tile: impl Into<TileId>) -> Result<()> {
    Graph::set_vertex_tile(this, vertex, tile)
}

fn graph_set_tile_mapping(this: &Graph, tensor: &Tensor, tile: impl Into<TileId>) -> Result<()> {
    Graph::set_tile_mapping(this, tensor, tile)
}

fn graph_map_rows(
    this: &Graph,
    tensor: &Tensor,
    tiles: impl IntoIterator<Item = impl Into<TileId>>,
) -> Result<()> {
    Graph::map_rows(this, tensor, tiles)
}

fn graph_add_function(this: &Graph, body: impl Into<Program>) -> Function {
    Graph::add_function(this, body)
}

fn graph_add_constant<T: EquivalentDeviceType>(
    this: &Graph,
    shape: &[usize],
    values: &[T],
    name: &str,
) -> Result<Tensor> {
    Graph::add_constant::<T>(this, shape, values, name)
}

fn graph_set_initial_value<T: EquivalentDeviceType>(
    this: &Graph,
    tensor: &Tensor,
    values: &[T],
) -> Result<()> {
    Graph::set_initial_value::<T>(this, tensor, values)
}

// LinearMapping
implements!(LinearMapping: Clone + Debug + Default);
implements!(LinearMapping: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);
fields! { LinearMapping: min_elements_per_tile: Option<usize>, grain_size: Option<usize>, offset: usize }

// Program
implements!(Program: Clone + Default + PartialEq + Eq + Hash + Debug + From<Sequence>);
implements!(Program: Send + Sync + Unpin);
implements!(['a] Program: From<&'a Program> + From<&'a Sequence>);
const _: fn(&ComputeSet) -> Program = Program::execute;
const _: fn(&Tensor, &Tensor) -> Result<Program> = Program::copy;
const _: fn(&Function) -> Result<Program> = Program::call;
const _: fn() -> Program = Program::sync;
const _: fn(&Tensor) -> Program = Program::write_undef;
const _: fn(&str, &Tensor) -> Program = Program::print_tensor;
const _: fn(&str) -> Program = Program::abort;
const _: fn(&Tensor, &str) -> Result<Program> = Program::abort_on_condition;
const _: fn(&DataStream, &Tensor) -> Result<Program> = Program::copy_from_stream;
const _: fn(&Tensor, &DataStream) -> Result<Program> = Program::copy_to_stream;
const _: fn(&RemoteBuffer, &Tensor, Option<&Tensor>) -> Result<Program> = Program::copy_from_remote_buffer;
const _: fn(&Tensor, &RemoteBuffer, Option<&Tensor>) -> Result<Program> = Program::copy_to_remote_buffer;

fn program_sequence(programs: impl IntoIterator<Item = impl Into<Program>>) -> Result<Program> {
    Program::sequence(programs)
}

fn program_cross_replica_copy(
    source: &Tensor,
    destination: &Tensor,
    pairs: impl IntoIterator<Item = (usize, usize)>,
) -> Result<Program> {
    Program::cross_replica_copy(source, destination, pairs)
}

fn program_repeat(count: u64, body: impl Into<Program>) -> Result<Program> {
    Program::repeat(count, body)
}

fn program_repeat_while_true(
    condition: impl Into<Program>,
    predicate: &Tensor,
    body: impl Into<Program>,
) -> Result<Program> {
    Program::repeat_while_true(condition, predicate, body)
}

fn program_repeat_while_false(
    condition: impl Into<Program>,
    predicate: &Tensor,
    body: impl Into<Program>,
) -> Result<Program> {
    Program::repeat_while_false(condition, predicate, body)
}

fn program_if_else(
    predicate: &Tensor,
    then: impl Into<Program>,
    otherwise: impl Into<Program>,
) -> Result<Program> {
    Program::if_else(predicate, then, otherwise)
}

fn program_switch(
    control: &Tensor,
    cases: impl IntoIterator<Item = (impl Into<i128>, impl Into<Program>)>,
    default: impl Into<Program>,
) -> Result<Program> {
    Program::switch(control, cases, default)
}

fn program_block(body: impl Into<Program>, name: &str) -> Result<Program> {
    Program::block(body, name)
}

// RemoteBuffer
implements!(RemoteBuffer: Clone + PartialEq + Eq + Hash + Debug);
implements!(RemoteBuffer: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);
const _: fn(&RemoteBuffer) -> &str = RemoteBuffer::handle;
const _: fn(&RemoteBuffer) -> usize = RemoteBuffer::num_elements;
const _: fn(&RemoteBuffer) -> usize = RemoteBuffer::repeats;
const _: fn(&RemoteBuffer) -> Type = RemoteBuffer::element_type;
const _: fn(&RemoteBuffer) -> bool = RemoteBuffer::is_rearrange_on_host;
const _: fn(&RemoteBuffer) -> bool = RemoteBuffer::is_optimised_for_memory;
const _: fn(&RemoteBuffer) -> DataStream = RemoteBuffer::ipu_to_host_stream;
const _: fn(&RemoteBuffer) -> DataStream = RemoteBuffer::host_to_ipu_stream;

// RemoteBufferOptions
implements!(RemoteBufferOptions: Clone + Debug + Default + PartialEq + Eq + Hash);
implements!(RemoteBufferOptions: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);
fields! { RemoteBufferOptions: rearrange_on_host: bool, optimise_memory: bool }

// ReplicatedStreamMode
implements!(ReplicatedStreamMode: Clone + Copy + Debug + Default + PartialEq + Eq + Hash);
implements!(ReplicatedStreamMode: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);
variants! { ReplicatedStreamMode: Replicate = 0, Broadcast = 1 }

// Sequence
implements!(Sequence: Clone + Debug + Default);
implements!(Sequence: Send + Sync + Unpin);
const _: fn() -> Sequence = Sequence::new;
const _: fn(&Sequence) -> usize = Sequence::len;
const _: fn(&Sequence) -> bool = Sequence::is_empty;

fn sequence_add(this: &mut Sequence, program: impl Into<Program>) -> Result<()> {
    Sequence::add(this, program)
}

// StreamOptions
implements!(StreamOptions: Clone + Debug + Default);
implements!(StreamOptions: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);
fields! { StreamOptions: replicated_mode: ReplicatedStreamMode, buffering_depth: usize }

// VertexRef
implements!(VertexRef: Clone + Copy + Debug + PartialEq + Eq + Hash);
implements!(VertexRef: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);
const _: fn(&VertexRef, &str) -> FieldRef = VertexRef::field;

// Vertices
implements!(Vertices: Debug);
implements!(Vertices: Send + Sync + Unpin);
const _: fn(Vertices, &str, &Tensor) -> Vertices = Vertices::connect;
const _: fn(Vertices, u64) -> Vertices = Vertices::perf_estimate;

fn vertices_new(kind: &VertexKind, tiles: impl IntoIterator<Item = impl Into<TileId>>) -> Vertices {
    Vertices::new(kind, tiles)
}

fn vertices_connect_each(this: Vertices, field: &str, tensors: impl IntoIterator<Item = Tensor>) -> Vertices {
    Vertices::connect_each(this, field, tensors)
}

fn vertices_set<T: EquivalentDeviceType>(this: Vertices, field: &str, value: T) -> Vertices {
    Vertices::set::<T>(this, field, value)
}

fn vertices_set_each<T: EquivalentDeviceType>(this: Vertices, field: &str, values: &[T]) -> Vertices {
    Vertices::set_each::<T>(this, field, values)
}

fn vertices_perf_estimates(this: Vertices, cycles: impl IntoIterator<Item = u64>) -> Vertices {
    Vertices::perf_estimates(this, cycles)
}

fn cycle_count(graph: &Graph, sequence: &mut Sequence, tile: impl Into<TileId>) -> Result<Tensor> {
    ipu_core::cycle_count(graph, sequence, tile)
}
