//! What the user builds: variables and their tiles, vertices, and programs.

mod argument;
mod attached;
mod compute_set;
mod describe;
mod host_function;
mod library;
mod literals;
mod mapping;
mod memo;
mod placement;
mod print_format;
mod program;
mod shortcut;
mod source_line;
mod split;
mod streams;
mod tile_map;
mod transaction;
mod variables;
mod vertices;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Condvar, Mutex};
use std::thread::ThreadId;

use rustc_hash::FxHashMap;

pub use argument::{Argument, Column};
pub(crate) use compute_set::{Batch, VertexSet};
pub use compute_set::{ComputeSet, FieldRef, VertexRef};
pub use host_function::HostFunction;
pub(crate) use library::{FieldOperand, LibrarySet, Operand, Port, Schedule, SlotUse, TileVertex};
pub use mapping::LinearMapping;
pub(crate) use placement::TileMaps;
pub use print_format::{FloatFormat, PrintFormat};
pub(crate) use program::{CopyMethod, Leg, Op};
pub use program::{Function, Program, Sequence, cycle_count};
pub(crate) use shortcut::{Shortcut, ShortcutVertices};
pub use source_line::with_source_line;
pub use split::{RegionPiece, RegionSplit};
pub use streams::{
    DataStream, DataStreamType, RemoteBuffer, RemoteBufferOptions, ReplicatedStreamMode, StreamOptions,
};
pub(crate) use tile_map::TileMap;
pub(crate) use variables::{Initial, Variable};
pub use vertices::Vertices;

use crate::support::error::{Result, ensure};
use crate::support::ids::{Identity, TileId};
use crate::support::text::counted;
use crate::target::Target;
use crate::tensor::Tensor;

/// Everything that has been added to a graph.
#[derive(Clone, Default)]
pub(crate) struct Contents {
    pub variables: Vec<Variable>,
    pub compute_sets: Vec<Arc<VertexSet>>,
    /// The FIFOs, and the stream that reads each remote buffer.
    pub streams: Vec<DataStream>,
    /// The index of each stream, by its handle.
    pub stream_handles: FxHashMap<String, usize>,
    random_streams: u64,
    /// The thread that has a transaction open.
    transaction_owner: Option<ThreadId>,
    /// Its files of codelets, in a type that only their own module knows.
    #[cfg(feature = "codelets")]
    codelets: Option<Arc<dyn std::any::Any + Send + Sync>>,
    pub host_writes: BTreeMap<String, Tensor>,
    pub host_reads: BTreeMap<String, Tensor>,
}

#[cfg(feature = "codelets")]
impl Graph {
    pub(crate) fn codelets<T: std::any::Any + Default + Send + Sync>(&self) -> Arc<T> {
        let codelets = self.contents().codelets.get_or_insert_with(|| Arc::new(T::default())).clone();
        codelets.downcast().expect("one module asks, always for the same type")
    }
}

/// What a graph shares with its virtual graphs.
pub(crate) struct Root {
    pub identity: Identity,
    /// All of the IPUs, and those of one replica.
    pub system: Target,
    pub replica: Target,
    pub replication_factor: Option<usize>,
    contents: Mutex<Contents>,
    transaction_ended: Condvar,
    memo: Mutex<memo::Memo>,
}

/// The variables and vertices of one replica of a program.
///
/// It is a handle: a clone, like a virtual graph, adds to the same graph.
#[derive(Clone)]
pub struct Graph {
    root: Arc<Root>,
    target: Target,
    first_tile: usize,
}

impl Graph {
    /// An empty graph for all of `target`.
    pub fn new(target: &Target) -> Graph {
        Graph::with_replicas(target, target.clone(), None)
    }

    fn with_replicas(system: &Target, replica: Target, replication_factor: Option<usize>) -> Graph {
        let identity = Identity::new();
        let system = system.clone();
        let contents = Mutex::default();
        let root = Root {
            identity,
            system,
            replica: replica.clone(),
            replication_factor,
            contents,
            transaction_ended: Condvar::new(),
            memo: Mutex::default(),
        };
        Graph { root: Arc::new(root), target: replica, first_tile: 0 }
    }

    /// An empty graph of which `replication_factor` copies run, each on an equal share of the IPUs.
    pub fn replicated(target: &Target, replication_factor: usize) -> Result<Graph> {
        ensure!(
            replication_factor > 0 && target.num_ipus.is_multiple_of(replication_factor),
            Value,
            "replication_factor is {replication_factor}, which does not divide the target's {}",
            counted(target.num_ipus, "IPU")
        );
        let replica = target.resized(target.num_ipus / replication_factor, target.tiles_per_ipu);
        Ok(Graph::with_replicas(target, replica, Some(replication_factor)))
    }

    /// The tiles that this graph can use: one replica's, or a virtual graph's.
    pub fn target(&self) -> &Target {
        &self.target
    }

    /// The number of replicas.
    pub fn replication_factor(&self) -> usize {
        self.root.replication_factor.unwrap_or(1)
    }

    /// The same graph, restricted to some of its tiles, which it numbers from 0.
    pub fn create_virtual_graph(&self, tiles: std::ops::Range<usize>) -> Result<Graph> {
        ensure!(
            !tiles.is_empty() && tiles.end <= self.target.num_tiles(),
            TileMapping,
            "a virtual graph needs some of the graph's {}, not [{}, {})",
            counted(self.target.num_tiles(), "tile"),
            tiles.start,
            tiles.end
        );
        let first_tile = self.first_tile + tiles.start;
        Ok(Graph { root: self.root.clone(), target: self.target.restricted(tiles), first_tile })
    }

    /// Lets the host write `tensor` between runs.
    pub fn create_host_write(&self, handle: &str, tensor: &Tensor) -> Result<()> {
        self.check_owns(tensor)?;
        tensor.check_writeable(&format!("host write {handle:?}"))?;
        add_handle(&mut self.contents().host_writes, "write", handle, tensor)
    }

    /// Lets the host read `tensor` between runs. Reads and writes have separate sets of handles.
    pub fn create_host_read(&self, handle: &str, tensor: &Tensor) -> Result<()> {
        self.check_owns(tensor)?;
        add_handle(&mut self.contents().host_reads, "read", handle, tensor)
    }

    pub(crate) fn root(&self) -> &Root {
        &self.root
    }

    /// The graph that this is a virtual graph of, or else itself.
    pub(crate) fn whole_replica(&self) -> Graph {
        Graph { root: self.root.clone(), target: self.root.replica.clone(), first_tile: 0 }
    }

    /// An empty graph for the same tiles, on which to try something out.
    pub(crate) fn scratch(&self) -> Graph {
        let Root { system, replica, replication_factor, .. } = &*self.root;
        Graph {
            root: Graph::with_replicas(system, replica.clone(), *replication_factor).root,
            ..self.clone()
        }
    }

    pub(crate) fn first_tile(&self) -> usize {
        self.first_tile
    }

    /// A number for each operation that draws random numbers.
    pub(crate) fn next_random_stream(&self) -> u64 {
        let streams = &mut self.contents().random_streams;
        *streams += 1;
        *streams
    }

    /// The graph as it stands, with every mapping settled. Later changes do not reach it.
    pub(crate) fn snapshot(&self) -> Result<Contents> {
        let mut contents = self.contents();
        contents.variables.iter_mut().try_for_each(Variable::settle)?;
        let snapshot = contents.clone();
        drop(contents);
        self.with_literals_as_constants(snapshot)
    }

    pub(crate) fn check_owns(&self, tensor: &Tensor) -> Result<()> {
        ensure!(
            tensor.graph() == self.root.identity,
            Value,
            "{} belongs to another graph",
            tensor.describe()
        );
        Ok(())
    }

    /// A tile of this graph, in the numbering of the whole replica.
    #[inline]
    pub(crate) fn absolute_tile(&self, tile: TileId, user: impl FnOnce() -> String) -> Result<TileId> {
        let num_tiles = self.target.num_tiles();
        ensure!(
            tile.index() < num_tiles,
            TileMapping,
            "cannot map {} to {tile}: the graph has tiles 0 to {}",
            user(),
            num_tiles - 1
        );
        Ok((self.first_tile + tile.index()).into())
    }
}

fn add_handle(
    handles: &mut BTreeMap<String, Tensor>,
    direction: &str,
    handle: &str,
    tensor: &Tensor,
) -> Result<()> {
    ensure!(!handles.contains_key(handle), Value, "there already is a host {direction} {handle:?}");
    handles.insert(handle.to_owned(), tensor.clone());
    Ok(())
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let contents = self.contents();
        let tiles = counted(self.target.num_tiles(), "tile");
        let variables = counted(contents.variables.len(), "variable");
        write!(f, "Graph({tiles}, {variables}, {})", counted(contents.compute_sets.len(), "compute set"))
    }
}
