//! The one interface behind every kind of vertex, whatever its language.
//!
//! The compiler writes a record of 64-bit words for each vertex, with its fields in order:
//!
//! ```text
//!   tensor of rank r:  | address | r lengths | r strides, in bytes |
//!   plain state:       | the value's bytes, in the low end of the word |
//!   list of n tensors: | n | n times: address, length, stride |
//!   n regions:         | n | n times: rank r, address, r lengths, r strides |
//!   plain vector:      | n | the n values' bytes, in whole words |
//! ```
//!
//! An address is relative to a table of bases, so one record serves every load and every replica.

use std::any::Any;
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;

use crate::numeric::Type;
use crate::numeric::mix;
use crate::support::error::Cause;
use crate::support::ids::{TileId, VarId};

/// What a vertex does with a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    Input,
    Output,
    InOut,
    State,
}

impl Role {
    pub fn reads(self) -> bool {
        matches!(self, Role::Input | Role::InOut)
    }

    pub fn writes(self) -> bool {
        matches!(self, Role::Output | Role::InOut)
    }
}

/// How regular an array is in host memory, from the most regular to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Layout {
    Contiguous,
    /// The last dimension is contiguous.
    Rows,
    Strided,
}

/// How much a field holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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
pub const MAX_ALIGNMENT: usize = 64;

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Field {
    pub structure: Structure,
    /// Of its data, in bytes, on the tile and on the host.
    pub alignment: usize,
    pub name: String,
    pub role: Role,
    pub element_type: Type,
    /// The rank that a tensor must have, unless any will do.
    pub rank: Option<usize>,
    /// The least regular layout that the kernel takes. Anything worse is gathered for it.
    pub layout: Layout,
}

/// All that the compiler needs to know of a built-in vertex's field: its role, structure, layout and element size.
pub(crate) type FieldFormat = (Role, Structure, Layout, usize);

impl Field {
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

#[derive(Clone)]
#[non_exhaustive]
pub struct Declaration {
    pub name: String,
    pub fields: Vec<Field>,
    pub all_workers: bool,
    pub kernel: Arc<dyn Kernel>,
}

impl Declaration {
    pub fn new(name: impl Into<String>, fields: Vec<Field>, kernel: Arc<dyn Kernel>) -> Declaration {
        Declaration { name: name.into(), fields, all_workers: false, kernel }
    }
}

/// What one field looks like in every record of a group of vertices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    Array { rank: usize, layout: Layout },
    State,
    List,
    Vector,
    Regions,
}

/// What a kernel is prepared for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mode {
    Fast,
    /// Indices are to be checked, and fields do not outlive the call.
    Checked,
}

pub trait Kernel: Send + Sync {
    /// Makes code for vertices whose fields have these forms.
    fn prepare(self: Arc<Self>, forms: &[Form], mode: Mode) -> Result<Arc<dyn Entry>, Cause>;

    /// Makes code that reports its turns to [`Locals::turns`], if this kernel can.
    fn prepare_counting(self: Arc<Self>, _: Mode) -> Option<Result<Arc<dyn Entry>, Cause>> {
        None
    }
}

/// Code that is the same for every form and mode is its own kernel.
impl<E: Entry + 'static> Kernel for E {
    fn prepare(self: Arc<Self>, _: &[Form], _: Mode) -> Result<Arc<dyn Entry>, Cause> {
        Ok(self)
    }
}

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

/// A byte of storage: a slot in the table of bases, and an offset from that base.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address(pub(crate) u64);

impl Address {
    /// The slot lies above these bits.
    pub const OFFSET_BITS: u32 = 40;
    const OFFSET_MASK: u64 = (1 << Self::OFFSET_BITS) - 1;

    pub(crate) fn new(slot: usize, offset: usize) -> Address {
        // A variable too large for the offset is refused when it is loaded.
        Address((slot as u64) << Self::OFFSET_BITS | offset as u64 & Self::OFFSET_MASK)
    }

    /// Slot 0 is for memory that is no variable's: scratch, or the host's array.
    pub(crate) fn in_buffer(offset: usize) -> Address {
        Address::new(0, offset)
    }

    pub(crate) fn in_variable(var: VarId, offset: usize) -> Address {
        Address::new(var.index() + 1, offset)
    }

    pub(crate) fn slot(self) -> usize {
        (self.0 >> Self::OFFSET_BITS) as usize
    }

    pub(crate) fn offset(self) -> usize {
        (self.0 & Self::OFFSET_MASK) as usize
    }

    #[inline]
    pub(crate) fn resolve(self, bases: &[usize]) -> *mut u8 {
        (bases[self.slot()] + self.offset()) as *mut u8
    }
}

/// The bytes of a library's writable sections, each with its address.
pub type Sections = Vec<(usize, Vec<u8>)>;

/// What kernels keep for one load of one Engine.
#[derive(Default)]
pub struct Locals {
    /// By library, replica and tile.
    pub statics: Mutex<FxHashMap<(usize, usize, TileId), Sections>>,
    /// What each counting vertex of the current step has taken, by replica and number.
    pub turns: Mutex<FxHashMap<(usize, u32), u64>>,
}

/// One execution of one vertex.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Call<'a> {
    /// Begins with this vertex's record.
    pub record: &'a [u64],
    pub bases: &'a [usize],
    pub forms: &'a [Form],
    pub tile: TileId,
    pub replica: usize,
    /// How far each variable lies from the same of the next replica, for a shortcut that spans them.
    pub replica_bytes: usize,
    pub seed: u64,
    /// The vertex's number within its compute set.
    pub number: u32,
    pub locals: &'a Locals,
    /// How often this compute set has run on this replica since the load.
    pub execution: u64,
    /// Keeps the fields' memory alive, unless they are valid for this call only.
    pub owner: Option<&'a Arc<dyn Any + Send + Sync>>,
}

impl<'a> Call<'a> {
    /// Differs with the seed, the replica, the execution and `parts`.
    pub(crate) fn random_key<const N: usize>(&self, parts: [u64; N]) -> u64 {
        [self.replica as u64, self.execution]
            .into_iter()
            .chain(parts)
            .fold(mix(self.seed), |key, part| mix(key ^ part))
    }

    #[inline]
    pub fn arguments(&self) -> Arguments<'a> {
        Arguments { record: self.record, bases: self.bases, forms: self.forms.iter() }
    }
}

/// Reads a record, one field after another.
#[derive(Clone)]
pub struct Arguments<'a> {
    record: &'a [u64],
    bases: &'a [usize],
    forms: std::slice::Iter<'a, Form>,
}

impl<'a> Arguments<'a> {
    #[inline]
    fn take(&mut self, words: usize) -> &'a [u64] {
        let (taken, rest) = self.record.split_at(words);
        self.record = rest;
        taken
    }

    /// The next field, which is a tensor.
    #[inline]
    pub fn array(&mut self) -> RawArray<'a> {
        let Some(&Form::Array { rank, .. }) = self.forms.next() else {
            unreachable!("the field is a tensor")
        };
        self.array_of_rank(rank)
    }

    /// The next field, which is a list.
    pub fn list(&mut self) -> impl Iterator<Item = RawArray<'a>> {
        self.forms.next();
        (0..self.take(1)[0]).map(|_| self.array_of_rank(1))
    }

    /// The next field, which is a list of regions.
    #[inline]
    pub(crate) fn regions(&mut self) -> Regions<'a> {
        self.forms.next();
        let count = self.take(1)[0] as usize;
        let words = (0..count).fold(0, |words, _| words + 2 + 2 * self.record[words] as usize);
        Regions(Arguments { record: self.take(words), bases: self.bases, forms: [].iter() })
    }

    /// The next field, which is a plain vector: its length, and its bytes.
    pub fn vector(&mut self, element_size: usize) -> (usize, &'a [u64]) {
        self.forms.next();
        let len = self.take(1)[0] as usize;
        (len, self.take((len * element_size).div_ceil(size_of::<u64>())))
    }

    #[inline]
    fn array_of_rank(&mut self, rank: usize) -> RawArray<'a> {
        let data = Address(self.take(1)[0]).resolve(self.bases);
        RawArray {
            data,
            shape: bytemuck::cast_slice(self.take(rank)),
            strides: bytemuck::cast_slice(self.take(rank)),
        }
    }

    /// The next field, which is plain state.
    #[inline]
    pub fn state<T: bytemuck::Pod>(&mut self) -> T {
        self.forms.next();
        bytemuck::pod_read_unaligned(&self.take(1)[0].to_le_bytes()[..size_of::<T>()])
    }
}

/// The tensors of a field that is a list of regions.
#[derive(Clone)]
pub(crate) struct Regions<'a>(Arguments<'a>);

impl<'a> Iterator for Regions<'a> {
    type Item = RawArray<'a>;

    #[inline]
    fn next(&mut self) -> Option<RawArray<'a>> {
        let rank = *self.0.record.split_off_first()? as usize;
        Some(self.0.array_of_rank(rank))
    }
}

/// A tensor field in host memory.
#[derive(Clone, Copy)]
pub struct RawArray<'a> {
    pub data: *mut u8,
    pub shape: &'a [usize],
    /// In bytes.
    pub strides: &'a [isize],
}

impl<'a> RawArray<'a> {
    #[inline]
    pub fn count(&self) -> usize {
        self.shape.iter().product()
    }

    /// The number of rows: of elements in all dimensions but the last.
    #[inline]
    pub fn rows(&self) -> usize {
        self.shape.iter().rev().skip(1).product()
    }

    #[inline]
    pub fn columns(&self) -> usize {
        self.shape.last().copied().unwrap_or(1)
    }

    /// Where a row begins.
    #[inline]
    pub fn row(&self, mut row: usize) -> *mut u8 {
        let mut offset = 0;
        for dim in (1..self.shape.len().saturating_sub(1)).rev() {
            offset += (row % self.shape[dim]) as isize * self.strides[dim];
            row /= self.shape[dim];
        }
        self.data.wrapping_offset(offset + row as isize * self.strides.first().copied().unwrap_or(0))
    }

    /// # Safety
    /// The array must be a contiguous field of `T`, within [`Entry::call`].
    #[inline]
    pub unsafe fn as_slice<T>(&self) -> &'a [T] {
        // SAFETY: the contract of `Entry::call` makes the field valid, and free of other writers.
        unsafe { std::slice::from_raw_parts(self.data.cast(), self.count()) }
    }

    /// # Safety
    /// As for [`RawArray::as_slice`]; also, the field is one that the vertex writes, and is borrowed once.
    #[inline]
    pub unsafe fn as_mut_slice<T>(&self) -> &'a mut [T] {
        // SAFETY: the contract of `Entry::call` gives this vertex sole access to a field that it writes.
        unsafe { std::slice::from_raw_parts_mut(self.data.cast(), self.count()) }
    }
}
