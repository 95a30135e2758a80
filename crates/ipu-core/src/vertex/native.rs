//! What the compiler has to know of a vertex whose code is linked, as a C++ codelet's is.

use crate::support::error::Result;

/// A variable or a table of the code's own.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct StaticData {
    /// Tells apart those of one name in different files.
    pub file: usize,
    pub symbol: String,
    pub bytes: u64,
}

/// What a kind of vertex asks of each tile that runs it.
pub(crate) struct Demands {
    /// For one worker.
    pub stack_bytes: u64,
    /// How many workers one vertex takes.
    pub stacks: usize,
    pub data: Vec<StaticData>,
    pub reads_cycle_counter: bool,
    /// Whether the chip would run assembly instead.
    pub stands_in_for_assembly: bool,
}

pub(crate) trait Native: Send + Sync {
    /// Links the code of the kind with this name. It fails if something that the code needs is missing.
    fn demands(&self, name: &str) -> Result<Demands>;
}
