//! The one interface behind every kind of vertex, whatever its language.

use std::any::Any;
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;

use super::generator::Generator;
use super::native::Native;
use super::record::Arguments;
use crate::numeric::{Type, mix};
use crate::support::error::Cause;
use crate::support::ids::TileId;
use crate::support::threads::lock;

/// What a vertex does with a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// It reads a tensor.
    Input,
    /// It writes a tensor, whose earlier values it may not use.
    Output,
    /// It reads and writes a tensor.
    InOut,
    /// The field is no tensor, and holds values that are fixed when the graph is built.
    State,
}

impl Role {
    /// Whether the field is a tensor that the vertex reads.
    pub fn reads(self) -> bool {
        matches!(self, Role::Input | Role::InOut)
    }

    /// Whether the field is a tensor that the vertex writes.
    pub fn writes(self) -> bool {
        matches!(self, Role::Output | Role::InOut)
    }
}

/// How regular an array is in host memory, from the most regular to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Layout {
    /// It is dense, in row-major order.
    Contiguous,
    /// The last dimension is contiguous.
    Rows,
    /// It has any strides.
    Strided,
}

/// How much a field holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Structure {
    /// One tensor, or one value.
    Single,
    /// Any number of tensors.
    List,
    /// Any number of values.
    Vector,
    /// Any number of tensors, each of any rank. Only built-in vertices have such fields.
    Regions,
}

/// The most that a field can ask for, in bytes: a cache line.
pub(crate) const MAX_ALIGNMENT: usize = 64;

/// One field of a kind of vertex.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Field {
    /// Whether it is one thing or a list.
    pub structure: Structure,
    /// Of its data, on the tile and on the host: a power of two, up to 64 bytes.
    pub alignment: usize,
    /// The name that it is connected by.
    pub name: String,
    /// What the vertex does with it.
    pub role: Role,
    /// The type of its elements.
    pub element_type: Type,
    /// The rank that a tensor must have, unless any will do.
    pub rank: Option<usize>,
    /// The least regular layout that the kernel takes. Anything worse is gathered for it.
    pub layout: Layout,
}

/// All that the compiler needs to know of a built-in vertex's field: its role, structure, layout and element size.
pub(crate) type FieldFormat = (Role, Structure, Layout, usize);

impl Field {
    /// A field of one tensor of any rank, or of one value.
    pub fn new(name: impl Into<String>, role: Role, element_type: Type, layout: Layout) -> Field {
        Field {
            name: name.into(),
            role,
            element_type,
            rank: None,
            layout,
            structure: Structure::Single,
            alignment: 1,
        }
    }
}

/// What [`VertexKind::declare`](super::VertexKind::declare) makes a kind of vertex from.
#[derive(Clone)]
#[non_exhaustive]
pub struct Declaration {
    /// The name that errors and profiles use.
    pub name: String,
    /// In the order in which the kernel takes them.
    pub fields: Vec<Field>,
    /// Whether each vertex is costed as using all of its tile's workers.
    pub all_workers: bool,
    /// Whether each call gives its own perf estimate, by [`Call::report_time`].
    pub reports_time: bool,
    /// What computes the vertices.
    pub kernel: Arc<dyn Kernel>,
    pub(crate) native: Option<Arc<dyn Native>>,
}

impl Declaration {
    /// For a vertex that runs on one worker.
    pub fn new(name: impl Into<String>, fields: Vec<Field>, kernel: Arc<dyn Kernel>) -> Declaration {
        Declaration {
            name: name.into(),
            fields,
            all_workers: false,
            reports_time: false,
            kernel,
            native: None,
        }
    }
}

/// What one field looks like in every record of a group of vertices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Form {
    /// One tensor.
    Array {
        /// Its number of dimensions.
        rank: usize,
        /// The least regular layout that it has in any of the vertices.
        layout: Layout,
    },
    /// One value.
    State,
    /// See [`Structure::List`].
    List,
    /// See [`Structure::Vector`].
    Vector,
    /// See [`Structure::Regions`].
    Regions,
}

/// What a kernel is prepared for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Mode {
    /// A normal run.
    Fast,
    /// Indices are to be checked, and fields do not outlive the call.
    Checked,
}

/// The code of a kind of vertex, before it is known what its fields are connected to.
pub trait Kernel: Send + Sync {
    /// Makes code for vertices whose fields have these forms.
    fn prepare(self: Arc<Self>, forms: &[Form], mode: Mode) -> Result<Arc<dyn Entry>, Cause>;

    /// Makes code that counts its own instructions, if this kernel can.
    fn prepare_counting(self: Arc<Self>, _: &[Form], _: Mode) -> Option<Result<Arc<dyn Entry>, Cause>> {
        None
    }
}

/// Code that is the same for every form and mode is its own kernel.
impl<E: Entry + 'static> Kernel for E {
    fn prepare(self: Arc<Self>, _: &[Form], _: Mode) -> Result<Arc<dyn Entry>, Cause> {
        Ok(self)
    }
}

/// Code that is ready to compute vertices.
pub trait Entry: Send + Sync {
    /// Computes one vertex.
    ///
    /// # Safety
    /// The record must match the fields and forms that this was prepared for, and describe valid, aligned
    /// memory. During the call nothing else may write any field, or read a field that this writes.
    unsafe fn call(&self, call: &Call) -> Result<(), Cause>;

    /// A quicker way to the same as [`Entry::call`], for code that needs nothing but its fields.
    fn bare(&self) -> Option<Bare> {
        None
    }

    /// Whether all calls have to come from the thread that runs the program, within [`Entry::session`].
    fn is_serial(&self) -> bool {
        false
    }

    /// Surrounds a series of serial calls, to take a lock once for all of them.
    fn session(&self, calls: &mut dyn FnMut()) {
        calls();
    }
}

/// A C function of a record and the table of bases. For a small vertex, making a [`Call`] takes as long as it does.
///
/// The record has a word for each value. For each tensor it has an address, then its lengths, and then its strides in
/// bytes. The address is an index into the bases, above an offset of [`OFFSET_BITS`](super::record::OFFSET_BITS).
#[derive(Clone)]
pub struct Bare {
    /// Returns 0, or else a number for `explain`. Calling it is as unsafe as [`Entry::call`].
    pub code: unsafe extern "C" fn(record: *const u64, bases: *const usize) -> u64,
    /// It also keeps the code alive.
    pub explain: Arc<dyn Fn(u64) -> Cause + Send + Sync>,
}

impl Bare {
    /// # Safety
    /// As for [`Entry::call`].
    #[inline(always)]
    pub(crate) unsafe fn call_with(&self, record: &[u64], bases: &[usize]) -> Result<(), Cause> {
        // SAFETY: passed on from the caller.
        match unsafe { (self.code)(record.as_ptr(), bases.as_ptr()) } {
            0 => Ok(()),
            failure => Err((self.explain)(failure)),
        }
    }
}

impl Entry for Bare {
    unsafe fn call(&self, call: &Call) -> Result<(), Cause> {
        // SAFETY: passed on from the caller.
        unsafe { self.call_with(call.record, call.bases) }
    }

    fn bare(&self) -> Option<Bare> {
        Some(self.clone())
    }
}

/// The bytes of a library's writable sections, each with its address.
pub(crate) type Sections = Vec<(usize, Vec<u8>)>;

/// What C++ vertices keep on one tile.
#[derive(Clone, Default)]
#[cfg_attr(not(feature = "codelets"), expect(dead_code, reason = "only codelets keep anything"))]
pub(crate) struct TileState {
    /// By the address of their library.
    pub statics: FxHashMap<usize, Sections>,
    /// The plain members of each vertex that has changed them, by the address of its entry and its number.
    pub vertices: FxHashMap<(usize, u32), Vec<u8>>,
    /// What its cycle counter shows.
    pub cycles: u64,
}

/// The failure of a vertex that has ended because [`Call::is_stopped`] said so.
#[derive(Debug, thiserror::Error)]
#[error("it was stopped before it had ended")]
pub(crate) struct Stopped;

/// What kernels keep for one load of one Engine.
#[derive(Default)]
pub(crate) struct Locals {
    /// By replica and tile.
    pub tiles: Mutex<FxHashMap<(usize, TileId), TileState>>,
    /// What the vertices of the current step have to warn of, in checked mode.
    pub warnings: Mutex<Vec<String>>,
    /// What each counting vertex of the current step has taken, by replica and number.
    pub turns: Mutex<FxHashMap<(usize, u32), u64>>,
}

/// The replicas that one call is for. Only the vertex of a shortcut can be for more than one.
#[derive(Clone, Copy)]
pub(crate) struct ReplicaSpan {
    pub replicas: usize,
    /// How far each variable lies from the same of the next replica.
    pub bytes_apart: usize,
}

impl ReplicaSpan {
    pub const ONE: ReplicaSpan = ReplicaSpan { replicas: 1, bytes_apart: 0 };
}

/// One execution of one vertex.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    /// Begins with this vertex's record.
    pub(crate) record: &'a [u64],
    pub(crate) bases: &'a [usize],
    pub(crate) forms: &'a [Form],
    pub(crate) tile: TileId,
    pub(crate) replica: usize,
    pub(crate) span: ReplicaSpan,
    pub(crate) generator: &'a Generator,
    /// The vertex's number within its compute set.
    pub(crate) number: u32,
    /// The number of its step.
    pub(crate) step: usize,
    pub(crate) locals: &'a Locals,
    /// How often this compute set has run on this replica since the load, or since the seed was set.
    pub(crate) execution: u64,
    pub(crate) owner: Option<&'a Arc<dyn Any + Send + Sync>>,
    /// In checked mode, where each tensor begins in its variable's share of the tile, in bytes.
    #[cfg_attr(
        not(feature = "codelets"),
        expect(dead_code, reason = "only codelets can misalign a pointer")
    )]
    pub(crate) tile_offsets: &'a [usize],
    /// A vertex that runs for long asks this now and then.
    #[cfg_attr(not(feature = "codelets"), expect(dead_code, reason = "only codelets can be paused"))]
    pub(crate) is_stopped: &'a dyn Fn() -> bool,
}

impl<'a> Call<'a> {
    /// Differs with the seed, the replica, the execution and `parts`.
    pub(crate) fn random_key<const N: usize>(&self, parts: [u64; N]) -> u64 {
        std::iter::once(self.execution).chain(parts).fold(self.generator.key(), |key, part| mix(key ^ part))
    }

    /// Says how long this call takes: in worker turns or, if the vertex uses all workers, in tile cycles.
    ///
    /// It is for code from [`Kernel::prepare_counting`], and for vertices that are declared with `reports_time`.
    pub fn report_time(&self, time: u64) {
        lock(&self.locals.turns).insert((self.replica, self.number), time);
    }

    /// The vertex's fields.
    #[inline]
    pub fn arguments(&self) -> Arguments<'a> {
        Arguments::new(self.record, self.bases, self.forms)
    }

    /// What keeps the fields' memory alive, unless they are valid for this call only.
    pub fn owner(&self) -> Option<&'a Arc<dyn Any + Send + Sync>> {
        self.owner
    }
}
