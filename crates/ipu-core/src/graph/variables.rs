//! Variables, constants and their initial values.

use std::sync::Arc;

use super::Graph;
use super::tile_map::{Assignment, TileMap};
use crate::numeric::{EquivalentDeviceType, Type, Values};
use crate::support::alloc::{Grow, copied};
use crate::support::error::{Result, ensure};
use crate::support::ids::{TileId, VarId};
use crate::support::interval_map::IntervalMap;
use crate::support::limits::MAX_VARIABLES;
use crate::support::memory_report::AUTOMATIC_NAME_PREFIX;
use crate::support::text::grouped;
use crate::tensor::{Array, Block, Region, Shape, Tensor, count_elements, nests_of};

/// What a load puts into some elements.
#[derive(Clone)]
pub(crate) enum Initial {
    /// The block's elements are those of `bytes` from `start` on.
    Values {
        block: Block,
        bytes: Arc<Vec<u8>>,
        start: usize,
    },
    ReplicaIndex,
}

#[derive(Clone)]
pub(crate) struct Variable {
    pub name: Arc<str>,
    pub element_type: Type,
    pub shape: Shape,
    pub constant: bool,
    pub initial: Vec<Initial>,
    /// Out of date until [`Variable::settle`], so that many small mappings cost one sort in all.
    pub map: Arc<TileMap>,
    /// Changes to `map` that have been sorted, because part of the variable was used since it was settled.
    overlay: IntervalMap<TileId>,
    /// The changes since then, in the order in which they were made.
    pub(super) assignments: Vec<Assignment>,
}

impl Variable {
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    fn is_settled(&self) -> bool {
        self.assignments.is_empty() && self.overlay.len() == 0
    }

    pub(super) fn settle(&mut self) -> Result<()> {
        if !self.is_settled() {
            let overlay =
                self.overlay.within(0..self.len()).map(|(elements, tile)| Assignment { elements, tile });
            self.assignments.make_room(self.overlay.len())?;
            self.assignments.splice(..0, overlay);
            self.overlay = IntervalMap::default();
            self.map = Arc::new(self.map.with(&self.assignments)?);
            self.assignments = Vec::new();
        }
        Ok(())
    }

    /// A map that is right for the elements of `blocks`, and may leave the others unmapped.
    ///
    /// Settling takes time in proportion to the whole map. A user who maps one row and uses it, again and again,
    /// would pay that for every row, so a small question is answered from the changes instead.
    pub(super) fn map_covering(&mut self, blocks: &[&Block]) -> Result<Arc<TileMap>> {
        /// Settling is worth it if the question or the changes come to this fraction of the map.
        const WORTH_SETTLING: usize = 4;
        let known = self.map.num_intervals() + self.overlay.len();
        let is_large = || {
            let total =
                |measure: fn(&Block) -> usize| blocks.iter().map(|block| measure(block)).sum::<usize>();
            total(Block::num_spans) + self.assignments.len() >= known / WORTH_SETTLING
                || total(Block::len) >= self.len() / WORTH_SETTLING
        };
        if self.is_settled() || is_large() {
            self.settle()?;
            return Ok(self.map.clone());
        }
        for Assignment { elements, tile } in self.assignments.drain(..) {
            self.overlay.paint(elements, tile);
        }
        let (mut assignments, mut hint) = (Vec::new(), 0);
        for block in blocks {
            block.for_each_span(&mut |span| {
                let settled =
                    self.map.pieces(span.clone(), &mut hint).map(|piece| (piece.elements, piece.tile));
                (settled.chain(self.overlay.within(span)))
                    .try_for_each(|(elements, tile)| assignments.try_push(Assignment { elements, tile }))
            })?;
        }
        Ok(Arc::new(TileMap::unmapped(self.len()).with(&assignments)?))
    }

    /// The element that has byte `offset` of a tile's share.
    pub fn element_at(&self, tile: TileId, offset: usize) -> Option<usize> {
        let local = offset / self.element_type.size();
        let piece = self
            .map
            .pieces(0..self.len(), &mut 0)
            .find(|piece| piece.tile == tile && local < piece.local + piece.elements.len())?;
        Some(piece.elements.start + local - piece.local)
    }

    /// For messages: `element [1, 2] of variable "x"`.
    pub fn describe_element(&self, element: usize) -> String {
        let mut rest = element;
        let mut index = self.shape.to_vec();
        for coordinate in index.iter_mut().rev() {
            (*coordinate, rest) = (rest % *coordinate, rest / *coordinate);
        }
        let noun = if self.constant { "constant" } else { "variable" };
        if index.is_empty() {
            format!("{noun} {:?}", self.name)
        } else {
            format!("element {index:?} of {noun} {:?}", self.name)
        }
    }
}

impl Graph {
    /// Adds a variable, which is undefined until it is written. If anything uses it, it has to be mapped.
    pub fn add_variable(&self, element_type: Type, shape: &[usize], name: &str) -> Result<Tensor> {
        self.add(element_type, shape, name, false, |_, _| ())
    }

    /// Adds a constant with `values` in row-major order. If anything uses it, it has to be mapped.
    pub fn add_constant<T: EquivalentDeviceType>(
        &self,
        shape: &[usize],
        values: &[T],
        name: &str,
    ) -> Result<Tensor> {
        self.add_constant_values(shape, Values::of(values), name)
    }

    /// Like [`Graph::add_constant`], for values of any type.
    pub fn add_constant_values(&self, shape: &[usize], values: Values, name: &str) -> Result<Tensor> {
        let len = count_elements(shape)?;
        values.check(values.element_type, len, || format!("constant {name:?} of shape {shape:?}"))?;
        let bytes = Arc::new(copied(values.bytes)?);
        self.add(values.element_type, shape, name, true, |id, constant| {
            let whole = Region::range(id, 0..len);
            constant.initial.extend(whole.blocks().first().map(|block| Initial::Values {
                block: block.clone(),
                bytes,
                start: 0,
            }));
        })
    }

    /// Adds a scalar `unsigned int` constant that holds each replica's own number. It has to be mapped.
    pub fn add_replication_index_constant(&self) -> Result<Tensor> {
        self.add(Type::UnsignedInt, &[], "replication_index", true, |_, constant| {
            constant.initial.push(Initial::ReplicaIndex)
        })
    }

    /// Adds a variable with the type, shape and tiles of `tensor`.
    ///
    /// As in Poplar, it is stored in the same order too: the clone of a transposed view is a transposed view.
    pub fn clone_tensor(&self, tensor: &Tensor, name: &str) -> Result<Tensor> {
        self.clone_tensor_as(tensor, tensor.element_type(), name)
    }

    /// Adds a variable of `element_type` with the shape and tiles of `tensor`.
    pub fn clone_tensor_as(&self, tensor: &Tensor, element_type: Type, name: &str) -> Result<Tensor> {
        self.check_owns(tensor)?;
        tensor.elements()?;
        self.transaction(|| {
            let clone = self.add_variable_arranged_like(tensor, element_type, name)?;
            let nests = nests_of(tensor.shape(), &[Array::Tensor(tensor), Array::Tensor(&clone)])?;
            if let Some(var) = nests.first().map(|nest| nest.starts[1].var) {
                let map = self.mirror_mapping(nests, tensor.num_elements())?;
                self.contents().variables[var.index()].map = map;
            }
            Ok(clone)
        })
    }

    /// Adds an unmapped variable, and returns a view of it that has the shape and the storage order of `model`.
    pub(crate) fn add_variable_arranged_like(
        &self,
        model: &Tensor,
        element_type: Type,
        name: &str,
    ) -> Result<Tensor> {
        let view = |variable: Tensor| variable.flatten()?.arranged_like(model);
        // Messages name an element by its indices in the variable, so that has the model's shape if it can.
        let is_row_major = view(Tensor::placeholder_of_shape(element_type, model.shape()))?.is_contiguous();
        let variable = match is_row_major {
            true => self.add_variable(element_type, model.shape(), name),
            false => view(self.add_variable(element_type, &[model.num_elements()], name)?),
        };
        Ok(variable?.with_metadata_of(model))
    }

    /// Adds a row-major variable whose elements lie as `map` says.
    pub(crate) fn add_mapped_variable(
        &self,
        element_type: Type,
        shape: &[usize],
        map: Arc<TileMap>,
        name: &str,
    ) -> Result<Tensor> {
        self.add(element_type, shape, name, false, |_, variable| variable.map = map)
    }

    fn add(
        &self,
        element_type: Type,
        shape: &[usize],
        name: &str,
        constant: bool,
        finish: impl FnOnce(VarId, &mut Variable),
    ) -> Result<Tensor> {
        self.target.check_supports(element_type)?;
        let map = Arc::new(TileMap::unmapped(count_elements(shape)?));
        let variables = &mut self.contents().variables;
        ensure!(
            variables.len() < MAX_VARIABLES,
            Value,
            "a graph has at most {} variables",
            grouped(MAX_VARIABLES)
        );
        let id = VarId(variables.len() as u32);
        let name: Arc<str> =
            if name.is_empty() { format!("{AUTOMATIC_NAME_PREFIX}{}", id.0).into() } else { name.into() };
        let (initial, assignments) = (Vec::new(), Vec::new());
        let mut variable = Variable {
            name: name.clone(),
            element_type,
            shape: shape.into(),
            constant,
            initial,
            map,
            overlay: IntervalMap::default(),
            assignments,
        };
        finish(id, &mut variable);
        variables.try_push(variable)?;
        Ok(Tensor::of_variable(self.root.identity, id, name, constant, element_type, shape))
    }

    /// Gives the elements of `tensor` the values that they have after a load.
    pub fn set_initial_value<T: EquivalentDeviceType>(&self, tensor: &Tensor, values: &[T]) -> Result<()> {
        self.set_initial_values(tensor, Values::of(values))
    }

    /// Like [`Graph::set_initial_value`], for values of any type.
    pub fn set_initial_values(&self, tensor: &Tensor, values: Values) -> Result<()> {
        self.check_owns(tensor)?;
        values.check(tensor.element_type(), tensor.num_elements(), || tensor.describe())?;
        tensor.check_writeable("set_initial_value")?;
        let region = tensor.region()?;
        let bytes = Arc::new(copied(values.bytes)?);
        let (mut contents, mut start) = (self.contents(), 0);
        for block in region.blocks() {
            let initial = Initial::Values { block: block.clone(), bytes: bytes.clone(), start };
            contents.variables[block.var.index()].initial.push(initial);
            start += block.len() * tensor.element_type().size();
        }
        Ok(())
    }
}
