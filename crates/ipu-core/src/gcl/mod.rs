//! Collectives, after the Graphcore Communication Library: between the IPUs of a replica, and between replicas.
//!
//! They are real steps of exchange and of built-in vertices. So the profile shows each step, memory includes the
//! buffers, and each hop rounds to the element type, as on the chip.

mod cross_replica;
mod ring;
mod shortcut;
mod within_replica;

pub use cross_replica::{
    all_gather_cross_replica, all_reduce_cross_replica, all_to_all_cross_replica, broadcast_cross_replica,
    reduce_scatter_cross_replica,
};
pub use within_replica::{
    all_gather_within_replica, all_reduce_within_replica, reduce_scatter_within_replica,
};

use crate::numeric::Type;
use crate::ops::{BinaryOp, Expr};
use crate::support::error::{Result, ensure};
use crate::tensor::Tensor;

/// How a collective combines elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CollectiveOperator {
    /// The sum.
    Add,
    /// The sum, divided by the number of terms. It takes floats only.
    Mean,
    /// The product.
    Mul,
    /// The least.
    Min,
    /// The greatest.
    Max,
    /// Whether all are true.
    LogicalAnd,
    /// Whether any is true.
    LogicalOr,
    /// The sum of the squares.
    SquareAdd,
    /// Nothing is combined: each keeps its own.
    Local,
}

impl CollectiveOperator {
    /// What a hop does, if this suits the tensor.
    fn hop(self, tensor: &Tensor) -> Result<Option<BinaryOp>> {
        let is_bool = tensor.element_type() == Type::Bool;
        let is_float = tensor.element_type().is_float();
        let (hop, suits) = match self {
            Self::Add | Self::SquareAdd => (Some(BinaryOp::Add), !is_bool),
            Self::Mean => (Some(BinaryOp::Add), is_float),
            Self::Mul => (Some(BinaryOp::Mul), !is_bool),
            Self::Min => (Some(BinaryOp::Min), true),
            Self::Max => (Some(BinaryOp::Max), true),
            Self::LogicalAnd => (Some(BinaryOp::LogicalAnd), is_bool),
            Self::LogicalOr => (Some(BinaryOp::LogicalOr), is_bool),
            Self::Local => (None, true),
        };
        ensure!(suits, Type, "the collective operator {self:?} does not suit {}", tensor.describe());
        Ok(hop)
    }

    /// What each element becomes first, if it changes.
    fn before_hops(self, element: impl Into<Expr>) -> Option<Expr> {
        (self == Self::SquareAdd).then(|| element.into().square())
    }

    /// What the combination of so many members becomes last, if it changes.
    fn after_hops(self, combined: impl Into<Expr>, members: usize) -> Option<Expr> {
        (self == Self::Mean).then(|| combined.into() / members as f64)
    }
}

/// The way that pieces go round a ring.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Method {
    /// Whichever of the others the cost model finds cheapest.
    #[default]
    Auto,
    /// Piece `j` is combined in ring order `j + 1, j + 2, ..., j`.
    ClockwiseRing,
    /// Piece `j` is combined in ring order `j - 1, j - 2, ..., j`.
    AnticlockwiseRing,
    /// The first half of each piece goes clockwise, and the rest anticlockwise.
    BidirectionalRingPair,
    /// Each piece comes from both sides, in half as many steps.
    MeetInMiddleRing,
}

/// How replicas are divided into groups.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CommGroupType {
    /// One group of all.
    #[default]
    All,
    /// Groups of neighbours, `stride` apart: of 8 replicas, size 4 is {0 1 2 3} {4 5 6 7}.
    Consecutive,
    /// Groups that are as spread out as can be: of 8 replicas, size 2 is {0 4} {1 5} and so on.
    Orthogonal,
}

/// The groups within which a cross-replica collective works. The default is one group of all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct CommGroup {
    /// How the replicas are divided.
    pub group_type: CommGroupType,
    /// The replicas in each group; 0 for all.
    pub size: usize,
    /// The distance between the members of a consecutive group.
    pub stride: usize,
}

impl Default for CommGroup {
    fn default() -> CommGroup {
        CommGroup::new(CommGroupType::All, 0, 1)
    }
}

impl CommGroup {
    /// Groups of `size`.
    pub fn new(group_type: CommGroupType, size: usize, stride: usize) -> CommGroup {
        CommGroup { group_type, size, stride }
    }

    /// The members of each group, and the distance between them.
    fn resolve(self, replicas: usize) -> Result<(usize, usize)> {
        let size = if self.size == 0 && self.group_type == CommGroupType::All { replicas } else { self.size };
        let divides =
            size.checked_mul(self.stride).is_some_and(|span| span > 0 && replicas.is_multiple_of(span));
        let (kind, stride) = (self.group_type, self.stride);
        ensure!(
            divides,
            Value,
            "a {kind:?} group of size {size} and stride {stride} does not divide {replicas} replicas"
        );
        ensure!(
            kind == CommGroupType::Consecutive || stride == 1,
            Value,
            "only a consecutive group takes a stride"
        );
        ensure!(
            kind != CommGroupType::All || size == replicas,
            Value,
            "a group of all {replicas} replicas cannot have size {size}"
        );
        Ok((size, if kind == CommGroupType::Orthogonal { replicas / size } else { stride }))
    }
}

/// The options of a collective.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CollectiveOptions {
    /// For a cross-replica collective.
    pub group: CommGroup,
    /// For a collective that goes round a ring: all but broadcast and all-to-all.
    pub method: Method,
    /// Labels the steps.
    pub name: String,
}

/// A section of a tensor, mapped to an IPU.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Chunk {
    /// The mapped tensor.
    pub tensor: Tensor,
    /// Its rank's position in the ring, which runs up the even ranks and down the odd.
    pub index: usize,
    /// Its IPU's place within its rank.
    pub offset: usize,
}

impl Chunk {
    /// A chunk built by hand.
    pub fn new(tensor: Tensor, index: usize, offset: usize) -> Chunk {
        Chunk { tensor, index, offset }
    }
}

/// A tensor that is scattered over the IPUs of a replica.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Chunks {
    /// In order of IPU.
    pub chunks: Vec<Chunk>,
    /// What was scattered. Gathering gives its shape and its mapping.
    pub original_input: Tensor,
}

impl Chunks {
    /// Chunks built by hand.
    pub fn new(chunks: Vec<Chunk>, original_input: Tensor) -> Chunks {
        Chunks { chunks, original_input }
    }
}
