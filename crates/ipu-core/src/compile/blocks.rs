//! The Blocks around a step or a call.

use std::fmt;
use std::sync::Arc;

/// The names of nested Blocks, from the outermost in. `Display` gives each of them followed by a slash.
///
/// A name can contain slashes itself, so the list cannot be recovered from that text.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct BlockPath(Arc<[Arc<str>]>);

impl BlockPath {
    pub fn names(&self) -> &[Arc<str>] {
        &self.0
    }

    /// This path, and then some Blocks inside it.
    pub fn join(&self, inner: &[Arc<str>]) -> BlockPath {
        if inner.is_empty() { self.clone() } else { BlockPath([self.names(), inner].concat().into()) }
    }

    /// At most the `depth` outermost Blocks.
    pub fn truncated(&self, depth: usize) -> BlockPath {
        if depth >= self.0.len() { self.clone() } else { BlockPath(self.0[..depth].into()) }
    }

    /// The Blocks that hold both paths.
    pub fn shared_with(&self, other: &BlockPath) -> BlockPath {
        self.truncated(self.0.iter().zip(other.names()).take_while(|(a, b)| a == b).count())
    }
}

impl fmt::Display for BlockPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|name| write!(f, "{name}/"))
    }
}
