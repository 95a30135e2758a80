//! Compute sets, vertices and their fields.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};

use ipu_core::dynamic::{Argument, Field, Role, Structure, Values, lock};
use ipu_core::{ComputeSet, FieldRef, Graph, VertexKind, VertexRef};

use super::graph::HostGraph;
use crate::abi::{
    ErrorClass, Handle, Handles, HostValues, Origin, Owned, Result, Slice, Text, guard, refuse,
};

/// The longest list that `setFieldSize` makes. No tile could hold the pointers of a longer one.
const MAX_LIST_LEN: usize = 1 << 24;

/// A `poplar::VertexRef`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Vertex {
    table: u64,
    index: usize,
}

/// What a field is given: a list of tensors if `is_list`, or else a tensor if there is one, or else values.
#[repr(C)]
pub struct Connection<'a> {
    field: Text,
    tensors: Handles<'a>,
    is_list: bool,
    values: HostValues,
}

/// The vertices that C++ has added to a graph.
pub(super) struct VertexTable {
    identity: u64,
    vertices: Vec<(VertexRef, VertexKind)>,
    /// Fields that are filled one element at a time, by vertex and field. The graph gets them when it is compiled.
    lists: BTreeMap<(usize, usize), Vec<Argument>>,
}

impl Default for VertexTable {
    fn default() -> VertexTable {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        VertexTable {
            identity: NEXT.fetch_add(1, Ordering::Relaxed),
            vertices: Vec::new(),
            lists: BTreeMap::new(),
        }
    }
}

/// One field of one vertex.
struct Place {
    key: (usize, usize),
    reference: FieldRef,
    kind: VertexKind,
}

impl Place {
    fn field(&self) -> &Field {
        &self.kind.fields()[self.key.1]
    }

    fn describe(&self) -> String {
        format!("field {:?} of vertex {:?}", self.field().name, self.kind.name())
    }
}

fn field_index(kind: &VertexKind, name: &Text) -> Result<usize> {
    kind.field_index(&name.text()).or_else(|error| refuse!(UnknownField, "{error}"))
}

impl VertexTable {
    fn find(&self, vertex: Vertex) -> Result<&(VertexRef, VertexKind)> {
        match self.vertices.get(vertex.index) {
            Some(found) if vertex.table == self.identity => Ok(found),
            _ => refuse!(Connection, "this VertexRef was default-constructed, or belongs to another graph"),
        }
    }

    fn place(&self, vertex: Vertex, name: &Text) -> Result<Place> {
        Ok(self.place_at((vertex.index, field_index(&self.find(vertex)?.1, name)?)))
    }

    fn place_at(&self, key: (usize, usize)) -> Place {
        let (vertex, kind) = &self.vertices[key.0];
        Place { key, reference: vertex.field(&kind.fields()[key.1].name), kind: kind.clone() }
    }

    /// Gives the graph the fields that were filled one element at a time.
    pub(super) fn complete(&self, graph: &Graph) -> Result<()> {
        for (&key, elements) in &self.lists {
            let place = self.place_at(key);
            let (element_type, is_plain) = (place.field().element_type, place.field().role == Role::State);
            let (mut tensors, mut bytes) = (Vec::new(), Vec::new());
            for (index, element) in elements.iter().enumerate() {
                match element {
                    Argument::Tensor(tensor) if !is_plain => tensors.push(tensor.clone()),
                    Argument::Scalar(_, word) if is_plain => {
                        bytes.extend(&word.to_le_bytes()[..element_type.size()])
                    }
                    Argument::Missing if is_plain => bytes.resize(bytes.len() + element_type.size(), 0),
                    _ if is_plain => {
                        refuse!(Connection, "element {index} of {} needs a value", place.describe())
                    }
                    _ => refuse!(
                        Connection,
                        "element {index} of {} is not connected to a tensor",
                        place.describe()
                    ),
                }
            }
            let argument =
                if is_plain { Argument::Vector(element_type, bytes) } else { Argument::List(tensors) };
            graph.set_argument(&place.reference, argument)?;
        }
        Ok(())
    }
}

impl Connection<'_> {
    /// `is_element` says that this is for one element of the field.
    fn argument(&self, field: &Field, is_element: bool) -> Result<Argument> {
        if self.is_list {
            return Ok(Argument::List(self.tensors.tensors()?));
        }
        if let [tensor] = *self.tensors {
            return Ok(Argument::Tensor(tensor.tensor()?.clone()));
        }
        let (element_type, bytes) = (field.element_type, self.values.cast(field.element_type)?);
        let takes_many = field.structure == Structure::Vector || field.rank.is_some_and(|rank| rank > 0);
        Ok(match self.values.count() {
            1 if is_element || !takes_many => Argument::scalar(Values { element_type, bytes: &bytes })?,
            _ => Argument::Vector(element_type, bytes),
        })
    }
}

/// As in Poplar, plain state that is never set is zero, or empty.
fn unset(field: &Field) -> Argument {
    match (field.role, field.structure) {
        (Role::State, Structure::Vector) => Argument::Vector(field.element_type, Vec::new()),
        (Role::State, _) => Argument::Scalar(field.element_type, 0),
        _ => Argument::Missing,
    }
}

fn with_table<T: Default>(graph: Handle, change: impl FnOnce(&Graph, &mut VertexTable) -> Result<T>) -> T {
    ErrorClass::Connection.guard(|| {
        let HostGraph { graph, vertices, .. } = graph.host_graph()?;
        change(graph, &mut lock(vertices))
    })
}

/// An empty compute set.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_graph_add_compute_set(graph: Handle, origin: Origin) -> Owned {
    origin.guard(ErrorClass::General, |name| Ok(Owned::new(graph.graph()?.add_compute_set(name))))
}

/// The name of a compute set.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_compute_set_name(compute_set: Handle) -> Text {
    guard(|| Ok(Text::of(compute_set.get::<ComputeSet>()?.name())))
}

/// Adds a vertex of a codelet, with any of its fields.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_graph_add_vertex(
    graph: Handle,
    compute_set: Handle,
    codelet: Text,
    connections: Slice<Connection>,
) -> Vertex {
    with_table(graph, |graph, table| {
        let kind = graph.codelet(&codelet.text()).or_else(|error| refuse!(UnknownVertex, "{error}"))?;
        let mut arguments: Vec<Argument> = kind.fields().iter().map(unset).collect();
        for connection in &*connections {
            let index = field_index(&kind, &connection.field)?;
            arguments[index] = connection.argument(&kind.fields()[index], false)?;
        }
        let vertex = graph.add_connected_vertex(compute_set.get()?, &kind, &mut arguments, None, None)?;
        table.vertices.push((vertex, kind));
        Ok(Vertex { table: table.identity, index: table.vertices.len() - 1 })
    })
}

/// Connects or sets a whole field.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_vertex_connect(graph: Handle, vertex: Vertex, connection: Connection) {
    with_table(graph, |graph, table| {
        let place = table.place(vertex, &connection.field)?;
        graph.set_argument(&place.reference, connection.argument(place.field(), false)?)?;
        table.lists.remove(&place.key);
        Ok(())
    })
}

/// Gives a list, or a plain Vector, a length, so that its elements can be set one at a time.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_vertex_set_field_size(graph: Handle, vertex: Vertex, field: Text, size: usize) {
    with_table(graph, |_, table| {
        let place = table.place(vertex, &field)?;
        if size > MAX_LIST_LEN {
            refuse!(
                Connection,
                "{} cannot have {size} elements; the limit is {MAX_LIST_LEN}",
                place.describe()
            );
        }
        // Any other field takes its size from the tensor that it is connected to.
        if place.field().structure != Structure::Single {
            table.lists.entry(place.key).or_default().resize(size, Argument::Missing);
        }
        Ok(())
    })
}

/// Connects or sets one element of a field.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_vertex_connect_element(
    graph: Handle,
    vertex: Vertex,
    index: usize,
    connection: Connection,
) {
    with_table(graph, |_, table| {
        let place = table.place(vertex, &connection.field)?;
        match table.lists.get_mut(&place.key).and_then(|list| list.get_mut(index)) {
            Some(element) => *element = connection.argument(place.field(), true)?,
            None => refuse!(Index, "{} has no element {index}; call setFieldSize first", place.describe()),
        }
        Ok(())
    })
}

/// The length of a field, followed by that of each of its elements if it is a list.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_vertex_field_sizes(graph: Handle, vertex: Vertex, field: Text) -> Owned {
    with_table(graph, |graph, table| {
        let place = table.place(vertex, &field)?;
        let len_of = |argument: &Argument| match argument {
            Argument::Tensor(tensor) => tensor.num_elements(),
            Argument::Vector(element_type, bytes) => bytes.len() / element_type.size(),
            Argument::Scalar(..) => 1,
            _ => 0,
        };
        let parts: Vec<usize> = match (table.lists.get(&place.key), graph.argument_of(&place.reference)?) {
            (Some(elements), _) => elements.iter().map(len_of).collect(),
            (_, Argument::List(tensors)) => tensors.iter().map(|tensor| tensor.num_elements()).collect(),
            (_, Argument::Tensor(rows)) if place.field().structure == Structure::List => {
                vec![rows.shape()[1..].iter().product(); rows.shape()[0]]
            }
            (_, single) => return Ok(Owned::new(vec![len_of(&single)])),
        };
        Ok(Owned::new([&[parts.len()], &parts[..]].concat()))
    })
}

/// Stores the values of a plain field, cast to the type `to`, where the caller has room for the field's length.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_vertex_field_values(
    graph: Handle,
    vertex: Vertex,
    field: Text,
    to: crate::abi::TypeCode,
    destination: *mut std::ffi::c_void,
) {
    with_table(graph, |graph, table| {
        table.complete(graph)?;
        let place = table.place(vertex, &field)?;
        match graph.argument_of(&place.reference)? {
            Argument::Scalar(from, word) => {
                HostValues::store(from, &word.to_le_bytes()[..from.size()], to, destination)
            }
            Argument::Vector(from, bytes) => HostValues::store(from, &bytes, to, destination),
            _ => refuse!(Connection, "{} has no initial value", place.describe()),
        }
    })
}

/// Puts a vertex on a tile.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_vertex_set_tile(graph: Handle, vertex: Vertex, tile: usize) {
    with_table(graph, |graph, table| Ok(graph.set_vertex_tile(&table.find(vertex)?.0, tile)?))
}

/// States how long a vertex takes.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_vertex_set_estimate(graph: Handle, vertex: Vertex, cycles: u64) {
    with_table(graph, |graph, table| Ok(graph.set_perf_estimate(&table.find(vertex)?.0, cycles)?))
}

/// A list of the table's identity, followed by the index of each vertex of a codelet that has no estimate.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_graph_unestimated_vertices(graph: Handle, codelet: Text) -> Owned {
    with_table(graph, |graph, table| {
        let mut found = vec![table.identity as usize];
        if let Ok(wanted) = graph.codelet(&codelet.text()) {
            for (index, (vertex, kind)) in table.vertices.iter().enumerate() {
                if *kind == wanted && graph.perf_estimate(vertex)?.is_none() {
                    found.push(index);
                }
            }
        }
        Ok(Owned::new(found))
    })
}
