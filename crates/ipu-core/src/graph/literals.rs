//! Plain values that are connected to an Input. Each becomes a constant on its vertex's tile.
//!
//! That happens in the snapshot that is compiled, since a vertex may get its tile after its fields.

use std::sync::{Arc, Mutex};

use super::{Argument, Batch, Column, Contents, Graph, Root, Variable};
use crate::numeric::Values;
use crate::support::error::Result;
use crate::support::ids::TileId;
use crate::tensor::Tensor;
use crate::vertex::kernel::{Field, Role};

fn is_literal(argument: &Argument) -> bool {
    matches!(argument, Argument::Scalar(..) | Argument::Vector(..))
}

fn has_literals((field, column): (&Field, &Column)) -> bool {
    field.role == Role::Input
        && match column {
            Column::Same(argument) => is_literal(argument),
            Column::Each(arguments) => arguments.iter().any(is_literal),
            Column::Rows(_) => false,
            Column::Scalars(..) => true,
        }
}

fn columns(batch: &Batch) -> impl Iterator<Item = (&Field, &Column)> {
    batch.kind.fields().iter().zip(&batch.columns)
}

impl Graph {
    pub(super) fn with_literals_as_constants(&self, mut contents: Contents) -> Result<Contents> {
        if !contents.compute_sets.iter().flat_map(|set| &set.batches).flat_map(columns).any(has_literals) {
            return Ok(contents);
        }
        let mut sets = std::mem::take(&mut contents.compute_sets);
        // A graph of the same identity makes tensors that fit in with those of the user.
        let Root { system, replica, replication_factor, identity, .. } = &*self.root;
        let root = Root {
            identity: *identity,
            system: system.clone(),
            replica: replica.clone(),
            replication_factor: *replication_factor,
            contents: Mutex::new(Contents { transaction_owner: None, ..contents }),
            transaction_ended: Default::default(),
            memo: Mutex::default(),
        };
        let graph = Graph { root: Arc::new(root), target: replica.clone(), first_tile: 0 };
        for set in sets.iter_mut().filter(|set| set.batches.iter().flat_map(columns).any(has_literals)) {
            for Batch { kind, tiles, columns, .. } in &mut Arc::make_mut(set).batches {
                for (field, column) in kind.fields().iter().zip(columns) {
                    if has_literals((field, column)) {
                        *column = graph.as_constants(
                            column,
                            field,
                            tiles,
                            &format!("{}.{}", kind.name(), field.name),
                        )?;
                    }
                }
            }
        }
        let mut contents = std::mem::take(&mut *graph.contents());
        contents.variables.iter_mut().try_for_each(Variable::settle)?;
        Ok(Contents { compute_sets: sets, ..contents })
    }

    /// The numbers of a column share one constant, since a graph can have more vertices than variables.
    fn as_constants(&self, column: &Column, field: &Field, tiles: &[TileId], name: &str) -> Result<Column> {
        let element_type = field.element_type;
        // A vertex that has no tile is refused later, with a better message.
        let home =
            |vertex: usize| if tiles[vertex] == TileId::NONE { TileId::from(0) } else { tiles[vertex] };
        let (mut arguments, mut numbers, mut holders) = (Vec::new(), Vec::new(), Vec::new());
        for vertex in 0..tiles.len() {
            arguments.push(match column.get(vertex)?.into_owned() {
                Argument::Scalar(_, word) => {
                    numbers.extend(&word.to_le_bytes()[..element_type.size()]);
                    holders.push(vertex);
                    Argument::Missing
                }
                Argument::Vector(_, bytes) => {
                    let values = Values { element_type, bytes: &bytes };
                    let constant = self.add_constant_values(&[values.count()], values, name)?;
                    self.set_tile_mapping(&constant, home(vertex))?;
                    Argument::Tensor(constant)
                }
                other => other,
            });
        }
        let shape: Vec<usize> = [holders.len()].into_iter().chain(vec![1; field.rank.unwrap_or(0)]).collect();
        let constant: Tensor =
            self.add_constant_values(&shape, Values { element_type, bytes: &numbers }, name)?;
        self.map_rows(&constant, holders.iter().map(|&vertex| home(vertex)))?;
        if holders.len() == tiles.len() {
            return Ok(Column::Rows(constant));
        }
        for (row, vertex) in holders.into_iter().enumerate() {
            arguments[vertex] = Argument::Tensor(constant.index(row)?);
        }
        Ok(Column::Each(arguments))
    }
}
