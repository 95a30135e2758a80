//! The memory that code and vertex state take.

use crate::target::Target;

/// Instructions of one kind of vertex: 140 bytes a tile in [adder-mem-vertex-code].
const VERTEX_INSTRUCTIONS: u64 = 35;
/// A pointer, a length or a scalar in a vertex's state: three make the 12 bytes of [adder-mem-vertex-state].
const STATE_WORD_BYTES: u64 = 4;
/// The part of `reserved_bytes_per_tile` that is the stacks of all seven contexts, as TensorFlow's logging guide shows it.
pub(crate) const RESERVED_STACK_BYTES: u64 = 3168;

/// Of `count` instructions. A message takes one to send, and one for each control event to receive. Control
/// code is assumed to take one for each barrier, and one for each phase that the tile takes part in.
pub(crate) fn instructions(target: &Target, count: u64) -> u64 {
    count * target.instruction_bytes as u64
}

pub(crate) fn vertex_code(target: &Target) -> u64 {
    instructions(target, VERTEX_INSTRUCTIONS)
}

/// Of a tensor field: a pointer, and a length unless it is a scalar.
pub(crate) fn tensor_state(rank: usize) -> u64 {
    STATE_WORD_BYTES * if rank == 0 { 1 } else { 2 }
}

pub(crate) fn plain_state(bytes: usize) -> u64 {
    (bytes as u64).next_multiple_of(STATE_WORD_BYTES)
}

/// What `bytes` of data occupy, since no two variables share the narrowest store.
pub(crate) fn padded(target: &Target, bytes: usize) -> u64 {
    bytes.next_multiple_of(target.atomic_store_granularity) as u64
}
