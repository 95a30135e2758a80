//! The module `gcl`.

use std::fmt::Debug;
use std::hash::Hash;
use std::panic::{RefUnwindSafe, UnwindSafe};

use ipu_core::*;

const _: fn(&Graph, &Tensor, &mut Sequence, &gcl::CollectiveOptions) -> Result<Tensor> =
    gcl::all_gather_cross_replica;
const _: fn(
    &Graph,
    &Tensor,
    gcl::CollectiveOperator,
    &mut Sequence,
    &gcl::CollectiveOptions,
) -> Result<Tensor> = gcl::all_reduce_cross_replica;
const _: fn(&Graph, &Tensor, &mut Sequence, &gcl::CollectiveOptions) -> Result<Tensor> =
    gcl::all_to_all_cross_replica;
const _: fn(&Graph, &Tensor, usize, &mut Sequence, &gcl::CollectiveOptions) -> Result<Tensor> =
    gcl::broadcast_cross_replica;
const _: fn(
    &Graph,
    &Tensor,
    gcl::CollectiveOperator,
    &mut Sequence,
    &gcl::CollectiveOptions,
) -> Result<Tensor> = gcl::reduce_scatter_cross_replica;
const _: fn(&Graph, &gcl::Chunks, &mut Sequence, &gcl::CollectiveOptions) -> Result<Tensor> =
    gcl::all_gather_within_replica;
const _: fn(
    &Graph,
    &Tensor,
    gcl::CollectiveOperator,
    &mut Sequence,
    &gcl::CollectiveOptions,
) -> Result<Tensor> = gcl::all_reduce_within_replica;
const _: fn(
    &Graph,
    &Tensor,
    gcl::CollectiveOperator,
    &mut Sequence,
    &gcl::CollectiveOptions,
) -> Result<gcl::Chunks> = gcl::reduce_scatter_within_replica;

// gcl::CollectiveOperator
implements!(gcl::CollectiveOperator: Clone + Copy + Debug + PartialEq + Eq + Hash);
implements!(gcl::CollectiveOperator: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);
variants! { gcl::CollectiveOperator:
    Add = 0,
    Mean = 1,
    Mul = 2,
    Min = 3,
    Max = 4,
    LogicalAnd = 5,
    LogicalOr = 6,
    SquareAdd = 7,
    Local = 8,
}

// gcl::Method
implements!(gcl::Method: Clone + Copy + Debug + Default + PartialEq + Eq + Hash);
implements!(gcl::Method: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);
variants! { gcl::Method:
    Auto = 0,
    ClockwiseRing = 1,
    AnticlockwiseRing = 2,
    BidirectionalRingPair = 3,
    MeetInMiddleRing = 4,
}

// gcl::CommGroupType
implements!(gcl::CommGroupType: Clone + Copy + Debug + Default + PartialEq + Eq + Hash);
implements!(gcl::CommGroupType: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);
variants! { gcl::CommGroupType: All = 0, Consecutive = 1, Orthogonal = 2 }

// gcl::CommGroup
implements!(gcl::CommGroup: Clone + Copy + Debug + PartialEq + Eq + Hash + Default);
implements!(gcl::CommGroup: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);
fields! { gcl::CommGroup: group_type: gcl::CommGroupType, size: usize, stride: usize }
const _: fn(gcl::CommGroupType, usize, usize) -> gcl::CommGroup = gcl::CommGroup::new;

// gcl::CollectiveOptions
implements!(gcl::CollectiveOptions: Clone + Debug + Default);
implements!(gcl::CollectiveOptions: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);
fields! { gcl::CollectiveOptions: group: gcl::CommGroup, method: gcl::Method, name: String }

// gcl::Chunk
implements!(gcl::Chunk: Clone + Debug + PartialEq + Eq);
implements!(gcl::Chunk: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);
fields! { gcl::Chunk: tensor: Tensor, index: usize, offset: usize }
const _: fn(Tensor, usize, usize) -> gcl::Chunk = gcl::Chunk::new;

// gcl::Chunks
implements!(gcl::Chunks: Clone + Debug + PartialEq + Eq);
implements!(gcl::Chunks: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);
fields! { gcl::Chunks: chunks: Vec<gcl::Chunk>, original_input: Tensor }
const _: fn(Vec<gcl::Chunk>, Tensor) -> gcl::Chunks = gcl::Chunks::new;
