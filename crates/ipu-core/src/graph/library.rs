//! The compute sets of built-in operations.
//!
//! Such a set has one vertex on each tile that takes part, and a field of that vertex may be a list of regions. A
//! region does not name its variable directly. It names a numbered slot, like a function's parameter, and the set says
//! which variable each slot stands for. So the thousand equal layers of a network can share one [`Schedule`], which the
//! compiler plans, costs and dispatches only once.

use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxBuildHasher;

use crate::support::error::Result;
use crate::support::ids::{Identity, TileId};
use crate::tensor::{Region, Shape, Start, Tensor};
use crate::vertex::VertexKind;
use crate::vertex::work::Work;

/// A tensor in a field of one vertex.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Port {
    pub region: Region,
    pub shape: Shape,
    /// The vertex also writes some of these elements, and has to see their earlier values.
    pub needs_snapshot: bool,
}

impl Port {
    pub fn new(region: Region, shape: Shape) -> Port {
        Port { region, shape, needs_snapshot: false }
    }

    /// A region as a vector.
    pub fn flat(region: Region) -> Port {
        let shape = Shape::from_slice(&[region.len()]);
        Port::new(region, shape)
    }

    #[inline]
    pub fn of(tensor: &Tensor) -> Result<Port> {
        Ok(Port::new(tensor.region()?, Shape::from_slice(tensor.shape())))
    }
}

/// What a vertex has in a field. A list is its length as a word, followed by its tensors.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Operand {
    Tensor(Port),
    Word(u64),
    /// A plain vector of `len` values, packed into words.
    Vector {
        len: usize,
        words: Vec<u64>,
    },
}

impl Operand {
    #[inline]
    pub fn port(&self) -> Option<&Port> {
        if let Operand::Tensor(port) = self { Some(port) } else { None }
    }
}

/// An operand, with the index of its field.
pub(crate) type FieldOperand = (usize, Operand);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct TileVertex {
    pub tile: TileId,
    pub work: Work,
    /// Its part of the schedule's operands.
    pub operands: Range<usize>,
}

/// What all vertices together do to one slot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct SlotUse {
    pub is_read: bool,
    pub elements_written: usize,
}

/// Which tile works on which elements. Each block's variable is the number of a slot.
#[derive(PartialEq, Eq)]
pub(crate) struct Schedule {
    hash: u64,
    pub vertices: Vec<TileVertex>,
    operands: Vec<FieldOperand>,
    pub slots: Vec<SlotUse>,
}

impl Schedule {
    pub fn new(vertices: Vec<TileVertex>, operands: Vec<FieldOperand>, slots: Vec<SlotUse>) -> Schedule {
        Schedule { hash: FxBuildHasher.hash_one((&vertices, &operands)), vertices, operands, slots }
    }

    pub fn operands_of(&self, vertex: &TileVertex) -> &[FieldOperand] {
        &self.operands[vertex.operands.clone()]
    }
}

impl Hash for Schedule {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.hash.hash(state);
    }
}

pub(crate) struct LibrarySet {
    pub graph: Identity,
    pub name: Arc<str>,
    pub kind: VertexKind,
    pub schedule: Arc<Schedule>,
    /// The variable of each slot, and the element at which the slot begins.
    pub bindings: Vec<Start>,
}

impl LibrarySet {
    /// The elements of variables that a region of the schedule stands for.
    #[inline]
    pub fn bind(&self, region: &Region) -> Region {
        region.moved(|slot| self.bindings[slot.index()])
    }
}
