//! Adding a tensor and mapping it in one call, which adds nothing if the mapping is wrong.

use crate::graph::Graph;
use crate::numeric::{Type, Values};
use crate::support::error::{Result, fail};
use crate::support::ids::TileId;
use crate::tensor::Tensor;

/// An array of tiles in the shape of a tensor's leading axes. Each takes the part of the tensor at its index.
#[derive(Clone, Debug)]
pub struct Placement {
    tiles: Vec<TileId>,
    shape: Vec<usize>,
}

impl Placement {
    /// `tiles` is in row-major order. With an empty `shape`, one tile takes the whole tensor.
    pub fn new(tiles: Vec<TileId>, shape: Vec<usize>) -> Placement {
        Placement { tiles, shape }
    }

    /// Maps `tensor`.
    pub fn map(&self, graph: &Graph, tensor: &Tensor) -> Result<()> {
        let Placement { tiles, shape } = self;
        match (tensor.shape().strip_prefix(&shape[..]), &tiles[..]) {
            (Some(_), &[tile]) if shape.is_empty() => graph.set_tile_mapping(tensor, tile),
            (Some(rest), _) => graph.map_rows(
                &tensor.reshape(&[&[shape.iter().product()], rest].concat())?,
                tiles.iter().copied(),
            ),
            (None, _) => fail!(Value, "tiles of shape {shape:?} do not match the leading axes of {tensor:?}"),
        }
    }

    /// Adds a variable on these tiles.
    pub fn add_variable(
        &self,
        graph: &Graph,
        element_type: Type,
        shape: &[usize],
        name: &str,
    ) -> Result<Tensor> {
        self.add(graph, || graph.add_variable(element_type, shape, name))
    }

    /// Adds a constant on these tiles, with `values` in row-major order.
    pub fn add_constant(&self, graph: &Graph, shape: &[usize], values: Values, name: &str) -> Result<Tensor> {
        self.add(graph, || graph.add_constant_values(shape, values, name))
    }

    fn add(&self, graph: &Graph, add: impl FnOnce() -> Result<Tensor>) -> Result<Tensor> {
        graph.transaction(|| {
            let tensor = add()?;
            self.map(graph, &tensor)?;
            Ok(tensor)
        })
    }
}
