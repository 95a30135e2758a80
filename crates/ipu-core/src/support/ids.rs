//! Separate types for kinds of number that must not be mixed up, such as tile numbers and cycles.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Mul, Sub};
use std::sync::atomic::{AtomicU64, Ordering};

/// A tile's number within a graph, counted across its IPUs.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize,
)]
pub struct TileId(pub(crate) u32);

impl TileId {
    /// Stands in where nothing has been mapped yet.
    pub(crate) const NONE: TileId = TileId(u32::MAX);

    /// The number, for indexing tables that have an entry for each tile.
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

impl From<usize> for TileId {
    fn from(index: usize) -> TileId {
        // Saturating keeps a huge number out of range instead of wrapping it onto a real tile.
        TileId(u32::try_from(index).unwrap_or(u32::MAX))
    }
}

impl fmt::Display for TileId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "tile {}", self.0)
    }
}

/// A number of tile clock cycles. Its arithmetic saturates.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize,
)]
pub struct Cycles(pub u64);

impl Add for Cycles {
    type Output = Cycles;
    fn add(self, other: Cycles) -> Cycles {
        Cycles(self.0.saturating_add(other.0))
    }
}

impl AddAssign for Cycles {
    fn add_assign(&mut self, other: Cycles) {
        *self = *self + other;
    }
}

impl Sub for Cycles {
    type Output = Cycles;
    fn sub(self, other: Cycles) -> Cycles {
        Cycles(self.0.saturating_sub(other.0))
    }
}

impl Mul<u64> for Cycles {
    type Output = Cycles;
    fn mul(self, count: u64) -> Cycles {
        Cycles(self.0.saturating_mul(count))
    }
}

impl Sum for Cycles {
    fn sum<I: Iterator<Item = Cycles>>(iter: I) -> Cycles {
        iter.fold(Cycles(0), Add::add)
    }
}

impl fmt::Display for Cycles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&crate::support::text::grouped(self.0))
    }
}

/// A variable's number within its graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct VarId(pub u32);

impl VarId {
    /// Stands in where there is no variable.
    pub const NONE: VarId = VarId(u32::MAX);

    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

/// Tells a graph or an Engine from every other in the process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Identity(u64);

impl Identity {
    pub fn new() -> Identity {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Identity(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}
