//! Laying out a vertex's object, with pointers to its fields.
//!
//! For checked code, each field is copied to a place of its own, far from any other, so that no stray access can land
//! in one:
//!
//! ```text
//! | margin | field | gap | field | gap | ... | object | margin |
//! ```
//!
//! Otherwise the fields stay where they are. The object is then the last thing before a page that cannot be touched.

use std::cell::Cell;
use std::ops::Range;

use memmap2::{MmapMut, MmapOptions};
use smallvec::SmallVec;

use crate::codelets::classes::Class;
use crate::support::bytes::LINE_BYTES;
use crate::support::error::Cause;
use crate::vertex::kernel::{Call, Role, Structure};

/// No host has larger pages.
const GUARD_BYTES: usize = 64 << 10;
/// It is address space only, since nothing is ever let touch it.
const MARGIN_BYTES: usize = 256 << 20;
/// More than a tile holds. After the first so many zones, which only long lists have, the gaps are narrow.
const WIDE_GAP_BYTES: usize = 1 << 20;
const WIDE_GAPS: usize = 64;
const NARROW_GAP_BYTES: usize = 1 << 10;
/// Nothing on the tile needs more alignment.
pub(super) const TILE_ALIGNMENT: usize = 8;

/// What every field that is not plain state looks like: a pointer and a count.
pub(super) type Span = [usize; 2];

thread_local! {
    /// The memory of this thread's latest object, and of its latest checked one.
    static SPARE_MEMORY: [Cell<Option<MmapMut>>; 2] = const { [Cell::new(None), Cell::new(None)] };
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Contents {
    /// The elements of a field, or of one row of it.
    Elements {
        field: usize,
        row: Option<usize>,
    },
    /// The spans of a field that is a list.
    Rows {
        field: usize,
    },
    Object,
}

/// A stretch of memory that the vertex may use.
pub(super) struct Zone {
    pub bytes: Range<usize>,
    pub contents: Contents,
    /// Where the elements of a copied tensor came from.
    origin: *mut u8,
}

pub(in crate::codelets) struct VertexObject<'a> {
    class: &'a Class,
    memory: Option<MmapMut>,
    pub(super) address: usize,
    /// For checked code, in order of address. Other code has none.
    pub(super) zones: Vec<Zone>,
    /// The plain vectors, which are part of the state.
    vectors: SmallVec<[Range<usize>; 2]>,
}

/// Hands out places in the memory, from low to high. Without the memory, it only adds up their sizes.
struct Allocator {
    next: usize,
    is_checked: bool,
    is_real: bool,
    zones: Vec<Zone>,
    count: usize,
}

impl Allocator {
    /// The place is `skew` bytes past a line.
    fn take(&mut self, len: usize, skew: usize, contents: Contents, origin: *mut u8) -> usize {
        let start = self.next.next_multiple_of(LINE_BYTES) + skew;
        self.next = start + len;
        if self.is_checked {
            self.next += if self.count < WIDE_GAPS { WIDE_GAP_BYTES } else { NARROW_GAP_BYTES };
            self.count += 1;
            self.zones.extend(self.is_real.then_some(Zone { bytes: start..start + len, contents, origin }));
        }
        start
    }

    /// # Safety
    /// If the memory is real, `address` has to be in a place that it has handed out, with room for `bytes`.
    unsafe fn write(&self, address: usize, bytes: &[u8]) {
        if self.is_real {
            // SAFETY: passed on from the caller.
            unsafe { std::ptr::copy_nonoverlapping(bytes.as_ptr(), address as *mut u8, bytes.len()) };
        }
    }
}

/// At least `len` bytes, followed by a guard.
fn guarded_memory(len: usize, is_checked: bool) -> std::io::Result<MmapMut> {
    let spare = SPARE_MEMORY.with(|spare| spare[usize::from(is_checked)].take());
    if let Some(memory) = spare.filter(|memory| memory.len() >= len + GUARD_BYTES) {
        return Ok(memory);
    }
    let len = len.next_multiple_of(if is_checked { MARGIN_BYTES } else { GUARD_BYTES });
    let mut memory = MmapOptions::new().len(len + GUARD_BYTES).no_reserve_swap().map_anon()?;
    // SAFETY: those are whole pages of this mapping, and nothing of ours uses them.
    match unsafe { libc::mprotect(memory[len..].as_mut_ptr().cast(), GUARD_BYTES, libc::PROT_NONE) } {
        0 => Ok(memory),
        _ => Err(std::io::Error::last_os_error()),
    }
}

impl<'a> VertexObject<'a> {
    /// # Safety
    /// As for `Entry::call`, with a record for the fields of `class`.
    pub unsafe fn new(class: &'a Class, call: &Call, is_checked: bool) -> Result<VertexObject<'a>, Cause> {
        let mut object =
            VertexObject { class, memory: None, address: 0, zones: Vec::new(), vectors: SmallVec::new() };
        let mut allocator = Allocator { next: 0, is_checked, is_real: false, zones: Vec::new(), count: 0 };
        if is_checked || class.fields.iter().any(|(field, _)| field.structure != Structure::Single) {
            // SAFETY: without real memory, nothing is written.
            unsafe { object.place_fields(call, &mut allocator) };
        }
        let (margin, size) =
            (if is_checked { MARGIN_BYTES } else { 0 }, class.size.next_multiple_of(LINE_BYTES));
        let mut memory = guarded_memory(2 * margin + allocator.next + LINE_BYTES + size, is_checked)?;
        let start = memory.as_mut_ptr() as usize;
        object.address = start + memory.len() - GUARD_BYTES - margin - size;
        object.memory = Some(memory);
        allocator = Allocator { next: start + margin, is_real: true, count: 0, ..allocator };
        // SAFETY: the memory has room for the object, and for all that the first pass has added up.
        unsafe {
            // Many codelets declare a constructor and never define it, so the object begins as zeroed bytes.
            std::ptr::write_bytes(object.address as *mut u8, 0, size);
            object.place_fields(call, &mut allocator);
        }
        object.zones = allocator.zones;
        let bytes = object.address..object.address + class.size;
        object.zones.extend(is_checked.then_some(Zone {
            bytes,
            contents: Contents::Object,
            origin: std::ptr::null_mut(),
        }));
        Ok(object)
    }

    /// # Safety
    /// As for [`VertexObject::new`]. Real memory must have room for the object and all the allocations.
    unsafe fn place_fields(&mut self, call: &Call, allocator: &mut Allocator) {
        let (mut arguments, mut tile_offsets) = (call.arguments(), call.tile_offsets.iter());
        let none = std::ptr::null_mut();
        self.vectors.clear();
        for (index, (field, offset)) in self.class.fields.iter().enumerate() {
            let size = field.element_type.size();
            let mut span_of =
                |allocator: &mut Allocator, data: *mut u8, count: usize, row: Option<usize>| -> Span {
                    if !allocator.is_checked {
                        return [data as usize, count];
                    }
                    // The copy is aligned as the field is on its tile.
                    let skew = tile_offsets.next().map_or(0, |offset| offset % TILE_ALIGNMENT);
                    let copy =
                        allocator.take(count * size, skew, Contents::Elements { field: index, row }, data);
                    // SAFETY: the field is dense and valid, and the copy has just been given its size.
                    unsafe { allocator.write(copy, std::slice::from_raw_parts(data, count * size)) };
                    [copy, count]
                };
            let (state, span): ([u8; 8], Span);
            let member = match (field.structure, field.role) {
                (Structure::Single, Role::State) => {
                    state = arguments.state::<u64>().to_le_bytes();
                    &state[..size]
                }
                (Structure::Single, _) => {
                    let array = arguments.array();
                    span = span_of(allocator, array.data, array.count(), None);
                    bytemuck::bytes_of(&span)
                }
                (Structure::Vector, _) => {
                    let (count, words) = arguments.vector(size);
                    let copy =
                        allocator.take(count * size, 0, Contents::Elements { field: index, row: None }, none);
                    // SAFETY: the copy has just been given this size.
                    unsafe { allocator.write(copy, &bytemuck::cast_slice(words)[..count * size]) };
                    self.vectors.push(copy..copy + count * size);
                    span = [copy, count];
                    bytemuck::bytes_of(&span)
                }
                (Structure::List | Structure::Regions, _) => {
                    let rows = arguments.list().enumerate();
                    let rows: SmallVec<[Span; 8]> = rows
                        .map(|(row, array)| span_of(allocator, array.data, array.count(), Some(row)))
                        .collect();
                    let table =
                        allocator.take(size_of_val(&rows[..]), 0, Contents::Rows { field: index }, none);
                    // SAFETY: the table has just been given this size.
                    unsafe { allocator.write(table, bytemuck::cast_slice(&rows)) };
                    span = [table, rows.len()];
                    bytemuck::bytes_of(&span)
                }
            };
            // SAFETY: the compiler has put a member of this size at this offset.
            unsafe { allocator.write(self.address + offset, member) };
        }
    }

    /// The addresses that only this vertex may use, whether or not it has anything there.
    pub(super) fn extent(&self) -> Range<usize> {
        let range = self.memory.as_deref().unwrap_or_default().as_ptr_range();
        range.start as usize..range.end as usize
    }

    fn state_ranges(&self) -> impl Iterator<Item = Range<usize>> {
        let members = self
            .class
            .plain_members
            .iter()
            .map(|member| self.address + member.start..self.address + member.end);
        members.chain(self.vectors.iter().cloned())
    }

    /// The bytes of the plain members and plain vectors.
    pub fn state(&self) -> impl Iterator<Item = &[u8]> {
        // SAFETY: these lie in the object's own memory.
        self.state_ranges()
            .map(|bytes| unsafe { std::slice::from_raw_parts(bytes.start as *const u8, bytes.len()) })
    }

    pub fn has_state(&self, mut state: &[u8]) -> bool {
        self.state().all(|piece| state.split_off(..piece.len()) == Some(piece))
    }

    pub fn set_state(&mut self, mut state: &[u8]) {
        for bytes in self.state_ranges() {
            let piece = state.split_off(..bytes.len()).unwrap_or_default();
            // SAFETY: the range lies in the object's own memory, and the piece is no longer.
            unsafe { std::ptr::copy_nonoverlapping(piece.as_ptr(), bytes.start as *mut u8, piece.len()) };
        }
    }

    /// Returns the copies of tensors to where they came from. Checked mode compares even an Input's.
    ///
    /// # Safety
    /// The call that this was made for must still be under way.
    pub unsafe fn write_back(&self) {
        for zone in self.zones.iter().filter(|zone| !zone.origin.is_null()) {
            // SAFETY: checked mode gives a vertex private copies, which it may write whatever their role.
            unsafe {
                std::ptr::copy_nonoverlapping(zone.bytes.start as *const u8, zone.origin, zone.bytes.len())
            };
        }
    }
}

impl Drop for VertexObject<'_> {
    fn drop(&mut self) {
        SPARE_MEMORY.with(|spare| spare[usize::from(!self.zones.is_empty())].set(self.memory.take()));
    }
}
