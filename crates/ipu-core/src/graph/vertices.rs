//! Adding many vertices at once.

use super::Graph;
use super::argument::{Argument, Column};
use super::compute_set::{Batch, ComputeSet, Estimates};
use super::mapping::collect_tiles;
use crate::numeric::{EquivalentDeviceType, Values};
use crate::support::alloc::Grow;
use crate::support::error::{Result, ensure, fail};
use crate::support::ids::TileId;
use crate::support::text::counted;
use crate::tensor::Tensor;
use crate::vertex::VertexKind;

/// Vertices of one kind, described for [`Graph::add_vertices`], which reports any mistake.
#[must_use]
pub struct Vertices {
    kind: VertexKind,
    tiles: Result<Vec<TileId>>,
    columns: Vec<(String, Column)>,
    estimates: Estimates,
}

impl std::fmt::Debug for Vertices {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Vertices").field("kind", &self.kind).finish_non_exhaustive()
    }
}

impl Vertices {
    /// One vertex for each of `tiles`, which may repeat.
    pub fn new(kind: &VertexKind, tiles: impl IntoIterator<Item = impl Into<TileId>>) -> Vertices {
        Vertices {
            kind: kind.clone(),
            tiles: collect_tiles(tiles),
            columns: Vec::new(),
            estimates: Estimates::Same(None),
        }
    }

    /// Gives `field` of the vertices arguments of any kind.
    pub fn column(mut self, field: &str, column: Column) -> Vertices {
        self.columns.push((field.to_owned(), column));
        self
    }

    /// Connects `field` of vertex `i` to `tensor[i]`.
    pub fn connect(self, field: &str, tensor: &Tensor) -> Vertices {
        self.column(field, Column::Rows(tensor.clone()))
    }

    /// Connects `field` of each vertex to its own one of `tensors`, whose shapes may differ.
    pub fn connect_each(self, field: &str, tensors: impl IntoIterator<Item = Tensor>) -> Vertices {
        self.column(field, Column::Each(tensors.into_iter().map(Argument::Tensor).collect()))
    }

    /// Gives every vertex the same plain state.
    pub fn set<T: EquivalentDeviceType>(self, field: &str, value: T) -> Vertices {
        self.column(field, Column::Same(Argument::value(value)))
    }

    /// Gives each vertex its own plain state.
    pub fn set_each<T: EquivalentDeviceType>(self, field: &str, values: &[T]) -> Vertices {
        self.column(field, Column::scalars(Values::of(values)))
    }

    /// Gives every vertex the same estimate. See [`Graph::set_perf_estimate`].
    pub fn perf_estimate(self, cycles: u64) -> Vertices {
        Vertices { estimates: Estimates::Same(Some(cycles)), ..self }
    }

    /// Gives each vertex its own estimate.
    pub fn perf_estimates(self, cycles: impl IntoIterator<Item = u64>) -> Vertices {
        Vertices { estimates: Estimates::Each(cycles.into_iter().map(Some).collect()), ..self }
    }
}

impl Graph {
    /// Adds many vertices, with all of their fields.
    pub fn add_vertices(&self, compute_set: &ComputeSet, vertices: Vertices) -> Result<()> {
        let Vertices { kind, tiles, columns: named, estimates } = vertices;
        let mut tiles = tiles?;
        for tile in &mut tiles {
            *tile = self.vertex_tile(&kind, *tile)?;
        }
        let (count, name) = (tiles.len(), kind.name());
        if let Estimates::Each(each) = &estimates {
            ensure!(
                each.len() == count,
                Value,
                "{count} vertices {name:?} cannot take {}",
                counted(each.len(), "perf estimate")
            );
        }

        let mut columns = vec![None; kind.fields().len()];
        for (field, column) in named {
            let index = kind.field_index(&field)?;
            self.check_column(&kind, index, &column, count)?;
            columns[index] = Some(column);
        }
        if let Some((field, _)) = kind.fields().iter().zip(&columns).find(|(_, column)| column.is_none()) {
            fail!(
                VertexConnection,
                "field {:?} of vertex {name:?} is not connected; add_vertices needs every field",
                field.name
            );
        }
        let columns = columns.into_iter().flatten().collect();
        self.with_vertex_set(compute_set, |set| {
            set.check_room(count)?;
            set.batches.try_push(Batch { kind, tiles, estimates, columns })?;
            set.len += count;
            Ok(())
        })
    }

    fn check_column(&self, kind: &VertexKind, field: usize, column: &Column, count: usize) -> Result<()> {
        let field = &kind.fields()[field];
        let (len, given) = match column {
            Column::Same(_) => (Some(count), String::new()),
            Column::Each(arguments) => (Some(arguments.len()), format!("a list of {}", arguments.len())),
            Column::Rows(tensor) => (tensor.shape().first().copied(), tensor.describe()),
            Column::Scalars(element_type, bytes) => {
                let len = bytes.len() / element_type.size();
                (Some(len), counted(len, "value"))
            }
        };
        ensure!(
            len == Some(count),
            VertexConnection,
            "field {:?} of vertex {:?} has {given}, but needs one part for each of {}; to share a tensor, broadcast it",
            field.name,
            kind.name(),
            counted(count, "tile")
        );
        // Only a list's entries can differ from each other.
        let distinct = if matches!(column, Column::Each(_)) { count } else { count.min(1) };
        (0..distinct).try_for_each(|vertex| self.check_argument(kind, field, &*column.get(vertex)?))
    }
}
