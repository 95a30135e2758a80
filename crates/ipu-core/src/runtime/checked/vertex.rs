//! Running one vertex on private copies of its fields, and finding out what it did to them.

use std::ops::Range;

use bytemuck::Pod;

use super::tile::{Hole, Tile, Why};
use super::undefined_read;
use crate::compile::{Dispatch, Executable, Group, Place, Placed, Task};
use crate::numeric::Type;
use crate::support::alloc::Grow;
use crate::support::bytes::{LINE_BYTES, Line};
use crate::support::error::{Error, Result};
use crate::support::threads::lock;
use crate::vertex::kernel::{Call, Role};

/// What an Output holds beforehand. For floats it is a NaN, which survives widening and any arithmetic.
///
/// The element is repeated to fill a word. If it were made of bytes, the compiler would store them one by one.
fn poison(element_type: Type, attempt: u8) -> u64 {
    let low = u64::from(0xA5 ^ (attempt * 0x3C));
    match element_type {
        Type::Half => (0x7F00 | low) * 0x0001_0001_0001_0001,
        Type::Float => (0x7FD5_5A00 | low) * 0x0000_0001_0000_0001,
        _ => low * 0x0101_0101_0101_0101,
    }
}

/// The indices of the elements that still hold their poison.
fn poisoned(bytes: &[u8], element_type: Type, attempt: u8) -> Vec<usize> {
    fn find<T: Pod + PartialEq>(bytes: &[u8], poison: u64) -> Vec<usize> {
        let elements: &[T] = bytemuck::cast_slice(bytes);
        let poison: T = bytemuck::pod_read_unaligned(&poison.to_ne_bytes()[..size_of::<T>()]);
        // A search that does not stop early can use vectors, and it nearly always settles the matter.
        if !elements.iter().fold(false, |any, &element| any | (element == poison)) {
            return Vec::new();
        }
        (0..elements.len()).filter(|&index| elements[index] == poison).collect()
    }
    let poison = poison(element_type, attempt);
    match element_type.size() {
        _ if bytes.is_empty() => Vec::new(),
        1 => find::<u8>(bytes, poison),
        2 => find::<u16>(bytes, poison),
        4 => find::<u32>(bytes, poison),
        _ => find::<u64>(bytes, poison),
    }
}

/// Each stretch of the tile that a field lies in, with the range of its bytes within the field.
fn pieces(placed: &Placed) -> impl Iterator<Item = (Place, Range<usize>)> {
    placed.pieces.iter().scan(0, |end, &(place, len)| {
        *end += len;
        Some((place, *end - len..*end))
    })
}

pub(super) struct Vertex<'a> {
    pub executable: &'a Executable,
    pub dispatch: &'a Dispatch,
    pub group: &'a Group,
    pub task: &'a Task,
}

impl Vertex<'_> {
    fn field(&self, placed: &Placed) -> (&str, Role, Type) {
        let field = &self.group.kind.fields()[placed.field];
        (&field.name, field.role, field.element_type)
    }

    fn describe(&self, placed: &Placed) -> String {
        format!("field {:?} of {}", self.field(placed).0, self.dispatch.describe(self.group, self.task))
    }

    pub fn run(&self, tile: &mut Tile, call: Call) -> Result<()> {
        let fields = self.group.table.placed(self.task);
        for placed in fields.iter().filter(|placed| self.field(placed).1.reads()) {
            for (place, bytes) in pieces(placed) {
                if let Some((offset, hole)) = tile.holes(place, bytes.len()).first() {
                    let element = self.executable.describe_element(&placed.region, bytes.start + offset);
                    return Err(undefined_read(self.executable, &self.describe(placed), element, hole));
                }
            }
        }

        let copies = self.attempt(tile, call, 0)?;
        let mut unwritten = vec![Vec::new(); fields.len()];
        let mut second: Option<Vec<Vec<Line>>> = None;
        for (index, placed) in fields.iter().enumerate() {
            let (_, role, element_type) = self.field(placed);
            let now = &bytemuck::cast_slice(&copies[index])[..placed.bytes];
            let is_changed = |(place, bytes): &(Place, Range<usize>)| {
                now[bytes.clone()] != *tile.bytes(*place, bytes.len())
            };
            if role == Role::Input
                && let Some((place, bytes)) = pieces(placed).find(is_changed)
            {
                let pairs = now[bytes.clone()].iter().zip(tile.bytes(place, bytes.len()));
                let changed = bytes.start + pairs.take_while(|(now, before)| now == before).count();
                let element = self.executable.describe_element(&placed.region, changed);
                return Err(Error::Vertex {
                    message: format!("{} is an Input, but the vertex wrote {element}", self.describe(placed)),
                    cause: None,
                });
            }
            if role == Role::Output {
                unwritten[index] = poisoned(now, element_type, 0);
                // A value can equal the poison by chance, but not two different poisons. No arithmetic gives that of a float.
                if !unwritten[index].is_empty() && !matches!(element_type, Type::Bool | Type::Float) {
                    let again = second.take().map_or_else(|| self.second_attempt(tile, call), Ok)?;
                    let later = &bytemuck::cast_slice(&second.insert(again)[index])[..placed.bytes];
                    let still = poisoned(later, element_type, 1);
                    unwritten[index].retain(|element| still.binary_search(element).is_ok());
                }
            }
        }
        for (index, placed) in fields.iter().enumerate().filter(|(_, placed)| self.field(placed).1.writes()) {
            let (size, mut why) = (self.field(placed).2.size(), None);
            for (place, bytes) in pieces(placed) {
                let before = |byte: usize| unwritten[index].partition_point(|element| element * size < byte);
                let hole = |run: &[usize]| {
                    let why =
                        why.get_or_insert_with(|| Why::LeftUnwritten(self.describe(placed).into())).clone();
                    let offset = run[0] * size - bytes.start;
                    (offset, Hole { len: run.len() * size, why, origin: place.after(offset) })
                };
                let runs =
                    unwritten[index][before(bytes.start)..before(bytes.end)].chunk_by(|a, b| a + 1 == *b);
                let holes = runs.map(hole).collect();
                tile.store(place, &bytemuck::cast_slice(&copies[index])[bytes], holes);
            }
        }
        Ok(())
    }

    /// Leaves what the tile's vertices keep as the first attempt left it.
    fn second_attempt(&self, tile: &Tile, call: Call) -> Result<Vec<Vec<Line>>> {
        let place = (call.replica, call.tile);
        let state = lock(&call.locals.tiles).get(&place).cloned();
        let copies = self.attempt(tile, call, 1);
        lock(&call.locals.tiles).insert(place, state.unwrap_or_default());
        copies
    }

    /// Calls the vertex, and returns what its copies hold afterwards.
    fn attempt(&self, tile: &Tile, call: Call, attempt: u8) -> Result<Vec<Vec<Line>>> {
        let fields = self.group.table.placed(self.task);
        let copy = |placed: &Placed| {
            let (_, role, element_type) = self.field(placed);
            let line = bytemuck::cast([poison(element_type, attempt); 8]);
            let mut given = pieces(placed).filter(|_| role.reads());
            // Nearly every field is one piece, and copying that in whole lines saves poisoning them first.
            let first = given.next().map_or(&[][..], |(place, bytes)| tile.bytes(place, bytes.len()));
            let (whole, rest) = first.as_chunks();
            let mut lines = Vec::new();
            lines.make_room(placed.bytes.div_ceil(LINE_BYTES))?;
            lines.extend(whole.iter().copied().map(Line));
            lines.resize(placed.bytes.div_ceil(LINE_BYTES), line);
            bytemuck::cast_slice_mut(&mut lines[whole.len()..])[..rest.len()].copy_from_slice(rest);
            for (place, bytes) in given {
                bytemuck::cast_slice_mut(&mut lines)[bytes.clone()]
                    .copy_from_slice(tile.bytes(place, bytes.len()));
            }
            Ok(lines)
        };
        let mut copies = fields.iter().map(copy).collect::<Result<Vec<_>>>()?;
        let bases: Vec<usize> = copies.iter_mut().map(|lines| lines.as_mut_ptr() as usize).collect();
        // A buffer is taken to be aligned for anything, since its place is the compiler's choice and not the user's.
        let offset = |placed: &Placed| match placed.pieces.first() {
            Some((place, _)) if place.area.variable().is_some() => place.offset,
            _ => 0,
        };
        let tile_offsets: Vec<usize> = fields.iter().map(offset).collect();
        // SAFETY: in checked mode the record gives the nth tensor slot n, densely, and these copies are private.
        unsafe { self.group.entry.call(&Call { bases: &bases, tile_offsets: &tile_offsets, ..call }) }
            .map_err(|cause| {
                let list = |placed: &Placed| {
                    format!("{:?} is {}", self.field(placed).0, placed.description(self.executable))
                };
                let fields: Vec<String> = fields.iter().map(list).collect();
                let message = format!(
                    "{} failed: {cause}. Its fields: {}",
                    self.dispatch.describe(self.group, self.task),
                    fields.join("; ")
                );
                Error::Vertex { message, cause: Some(cause) }
            })?;
        Ok(copies)
    }
}
