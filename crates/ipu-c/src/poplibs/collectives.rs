//! The collectives of `gcl`.

use ipu_core::gcl::{Chunk, Chunks, CollectiveOperator, CollectiveOptions, CommGroup, CommGroupType, Method};

use super::call::{LibraryCall, chosen};
use crate::abi::{Handle, Handles, Options, Owned, Result, Sizes, Texts, refuse};

/// These choose among GCL's ways of generating code, and bound its buffers.
const ACCEPTED_OPTIONS: [&str; 7] = [
    "maxBytesPerTile",
    "syncful.maxBroadcastSize",
    "syncful.useForwardingToSupportStridedGroups",
    "syncful.useOptimisedLayout",
    "topology",
    "useReplicatedImplementation",
    "useSynclessCollectives",
];

/// What a collective is told besides its tensors.
#[repr(C)]
pub struct Collective {
    /// The places in `gcl::CollectiveOperator` and `gcl::CommGroupType`.
    operation: u32,
    group_type: u32,
    group_size: u32,
    group_stride: u32,
    flags: Texts,
}

impl Collective {
    fn operator(&self) -> Result<CollectiveOperator> {
        use CollectiveOperator::{Add, Local, LogicalAnd, LogicalOr, Max, Mean, Min, Mul, SquareAdd};
        chosen(
            &[Add, Mean, Mul, Min, Max, LogicalAnd, LogicalOr, SquareAdd, Local],
            self.operation,
            "gcl::CollectiveOperator",
        )
    }

    fn options(&self) -> Result<CollectiveOptions> {
        use CommGroupType::{All, Consecutive, Orthogonal};
        let (mut flags, mut options) = (Options::new(&self.flags), CollectiveOptions::default());
        let group_type = chosen(&[All, Consecutive, Orthogonal], self.group_type, "gcl::CommGroupType")?;
        options.group = CommGroup::new(group_type, self.group_size as usize, self.group_stride as usize);
        options.method = match flags.take::<String>("method")?.as_deref() {
            None | Some("auto") => Method::Auto,
            Some("clockwise_ring") => Method::ClockwiseRing,
            Some("anticlockwise_ring") => Method::AnticlockwiseRing,
            Some("bidirectional_ring_pair") => Method::BidirectionalRingPair,
            Some("meet_in_middle_ring") => Method::MeetInMiddleRing,
            Some(other) => {
                refuse!(InvalidOption, "ipupy's collectives have no method {other:?}; use \"auto\"")
            }
        };
        flags.finish("a collective", &ACCEPTED_OPTIONS)?;
        Ok(options)
    }
}

/// The collectives that take one tensor and give one.
#[repr(u8)]
#[allow(dead_code, missing_docs, reason = "C makes these")]
pub enum CollectiveKind {
    AllReduce,
    ReduceScatter,
    AllGather,
    AllToAll,
    Broadcast,
    AllReduceWithinReplica,
}

/// Runs a collective, into `out` or into a new tensor if that is null. Only a broadcast has a `root`.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_gcl_collective(
    call: LibraryCall,
    kind: CollectiveKind,
    tensor: Handle,
    out: Handle,
    root: usize,
    collective: Collective,
) -> Owned {
    call.add(|call| {
        let (tensor, out, op, options) =
            (tensor.tensor()?, out.optional()?, collective.operator()?, &collective.options()?);
        Ok(Owned::new(match kind {
            CollectiveKind::AllReduce => call.all_reduce_cross_replica(tensor, op, options, out),
            CollectiveKind::ReduceScatter => call.reduce_scatter_cross_replica(tensor, op, options, out),
            CollectiveKind::AllGather => call.all_gather_cross_replica(tensor, options, out),
            CollectiveKind::AllToAll => call.all_to_all_cross_replica(tensor, options, out),
            CollectiveKind::Broadcast => call.broadcast_cross_replica(tensor, root, options, out),
            CollectiveKind::AllReduceWithinReplica => {
                call.all_reduce_within_replica(tensor, op, options, out)
            }
        }?))
    })
}

/// Gives a list of two lists: the chunks' tensors, and the index and the offset of each in turn.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_gcl_scatter_chunks(
    call: LibraryCall,
    tensor: Handle,
    collective: Collective,
) -> Owned {
    call.add(|call| {
        let chunks = call
            .reduce_scatter_within_replica(
                tensor.tensor()?,
                collective.operator()?,
                &collective.options()?,
                None,
            )?
            .chunks;
        let places: Vec<usize> = chunks.iter().flat_map(|chunk| [chunk.index, chunk.offset]).collect();
        Ok(Owned::new(vec![Owned::list(chunks.into_iter().map(|chunk| chunk.tensor)), Owned::new(places)]))
    })
}

/// Gathers chunks that are given in the same form.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_gcl_gather_chunks(
    call: LibraryCall,
    tensors: Handles,
    places: Sizes,
    original: Handle,
    collective: Collective,
) -> Owned {
    call.add(|call| {
        let chunks = tensors
            .tensors()?
            .into_iter()
            .zip(places.chunks_exact(2))
            .map(|(tensor, place)| Chunk::new(tensor, place[0], place[1]));
        let chunks = Chunks::new(chunks.collect(), original.tensor()?.clone());
        Ok(Owned::new(call.all_gather_within_replica(&chunks, &collective.options()?, None)?))
    })
}
