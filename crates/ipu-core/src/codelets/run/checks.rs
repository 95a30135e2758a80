//! Checked mode's tests of memory accesses. A checked build of a codelet reports each of its loads and stores here.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::object::{Contents, Span, TILE_ALIGNMENT, VertexObject, Zone};
use crate::codelets::classes::Class;
use crate::support::text::counted;
use crate::vertex::kernel::{Role, Structure};

/// The chip's narrowest store.
const WORD_BYTES: usize = 4;
/// Once every worker has polled so often, and nothing has changed, they are taken to wait for ever.
const MOST_FRUITLESS_POLLS: u32 = 1 << 21;
/// A loop that only waits touches fewer places than this.
const MOST_PLACES_OF_A_WAIT: usize = 256;

#[derive(Clone, Copy)]
pub(super) struct Access {
    pub address: usize,
    pub len: usize,
    pub writes: bool,
    /// It is volatile or atomic, as is any read that waits for another worker.
    pub is_shared: bool,
}

/// Tells waiting from work. Work reaches new places, or finds new values in those that it polls.
#[derive(Default)]
struct Waiting {
    /// Each place that has been touched lately, with the value that was last polled there.
    places: FxHashMap<usize, u64>,
    /// For each worker, until it ends.
    fruitless_polls: Vec<Option<u32>>,
    has_polled: bool,
}

pub(super) struct Checks<'a> {
    class: &'a Class,
    zones: &'a [Zone],
    extent: Range<usize>,
    /// The worker that has written part of each word.
    partial_words: FxHashMap<usize, usize>,
    /// Two workers that have written parts of one word, and the address of the second's part.
    pub shared_word: Option<(usize, usize, usize)>,
    waiting: Waiting,
}

impl<'a> Checks<'a> {
    /// So many workers run at the same time.
    pub fn new(class: &'a Class, object: &'a VertexObject, at_once: usize) -> Checks<'a> {
        Checks {
            class,
            zones: &object.zones,
            extent: object.extent(),
            partial_words: FxHashMap::default(),
            shared_word: None,
            waiting: Waiting { fruitless_polls: vec![Some(0); at_once], ..Waiting::default() },
        }
    }

    /// The zone that has an address, or else is nearest to it.
    fn nearest(&self, address: usize) -> &'a Zone {
        let after = self.zones.partition_point(|zone| zone.bytes.start <= address);
        let around = &self.zones[after.saturating_sub(1)..(after + 1).min(self.zones.len())];
        let distance =
            |zone: &&Zone| zone.bytes.start.saturating_sub(address) + address.saturating_sub(zone.bytes.end);
        around.iter().min_by_key(distance).expect("the object itself is a zone")
    }

    /// `stack` is the worker's own, which no other can wait on.
    pub fn access(&mut self, access: Access, worker: usize, stack: Range<usize>) -> Result<(), String> {
        let Access { address, len, writes, .. } = access;
        if self.extent.contains(&address) {
            let zone = self.nearest(address);
            if address < zone.bytes.start || len > zone.bytes.end.saturating_sub(address) {
                return Err(self.out_of_bounds(zone, access));
            }
            if writes {
                self.write(zone, access, worker)?;
            }
        } else if stack.contains(&address) {
            return Ok(());
        } else if let Some(wrapped) = self.wrapped(address) {
            let index = self.describe(wrapped);
            return Err(format!(
                "{index} is reached through an unsigned index that has wrapped below 0; pointers have 64 bits here, so give the index a signed type"
            ));
        }
        self.note_for_waiting(access, worker)
    }

    /// Where the chip's 32-bit pointers would have led, if that is at or near a field.
    fn wrapped(&self, address: usize) -> Option<usize> {
        let on_chip = [1usize, 2, 4, 8].map(|size| address.wrapping_sub(size << 32));
        on_chip.into_iter().find(|&address| {
            self.extent.contains(&address) && self.nearest(address).bytes.start.abs_diff(address) < 1 << 20
        })
    }

    fn write(
        &mut self,
        zone: &Zone,
        Access { address, len, .. }: Access,
        worker: usize,
    ) -> Result<(), String> {
        let clobbered = match zone.contents {
            Contents::Elements { .. } => None,
            Contents::Rows { field } => Some(field),
            Contents::Object => self.class.fields.iter().position(|(field, offset)| {
                let start = zone.bytes.start + offset;
                let is_pointer = (field.role, field.structure) != (Role::State, Structure::Single);
                is_pointer && address < start + size_of::<Span>() && start < address + len
            }),
        };
        if let Some(field) = clobbered {
            let name = &self.class.fields[field].0.name;
            return Err(format!(
                "in field {name:?}, it wrote over the field object itself, and not the elements; their address is \
                 &{name}[0], not &{name}"
            ));
        }
        let ragged_ends = [(address, address), (address + len - 1, address + len)];
        for (byte, _) in ragged_ends.into_iter().filter(|(_, edge)| !edge.is_multiple_of(WORD_BYTES)) {
            let first = *self.partial_words.entry(byte / WORD_BYTES).or_insert(worker);
            if first != worker && zone.contents != Contents::Object {
                self.shared_word.get_or_insert((first, worker, byte));
            }
        }
        Ok(())
    }

    fn note_for_waiting(&mut self, access: Access, worker: usize) -> Result<(), String> {
        let is_poll = access.is_shared && !access.writes;
        let waiting = &mut self.waiting;
        waiting.has_polled |= is_poll;
        if !waiting.has_polled {
            return Ok(());
        }
        let mut value = [0; 8];
        if is_poll {
            // SAFETY: the vertex is about to read the same, and a fault here is taken for its own.
            unsafe {
                std::ptr::copy_nonoverlapping(
                    access.address as *const u8,
                    value.as_mut_ptr(),
                    access.len.min(8),
                )
            };
        }
        let value = u64::from_ne_bytes(value);
        let is_familiar =
            waiting.places.get(&access.address).is_some_and(|&known| !is_poll || known == value);
        if !is_familiar {
            if waiting.places.len() == MOST_PLACES_OF_A_WAIT {
                waiting.places.clear();
            }
            waiting.places.insert(access.address, value);
            waiting.fruitless_polls.iter_mut().flatten().for_each(|polls| *polls = 0);
        } else if is_poll {
            let slot = worker % waiting.fruitless_polls.len();
            let polls = waiting.fruitless_polls[slot].get_or_insert(0);
            *polls = polls.saturating_add(1);
            if waiting.fruitless_polls.iter().flatten().all(|&polls| polls > MOST_FRUITLESS_POLLS) {
                return Err(self.deadlock(access.address));
            }
        }
        Ok(())
    }

    pub fn worker_has_ended(&mut self, worker: usize) {
        self.waiting.fruitless_polls[worker] = None;
    }

    fn deadlock(&self, address: usize) -> String {
        let place =
            if self.extent.contains(&address) { self.describe(address) } else { "a static".to_owned() };
        let waiters = self.waiting.fruitless_polls.iter().enumerate().filter(|(_, polls)| polls.is_some());
        let waiters: Vec<String> = waiters.map(|(worker, _)| worker.to_string()).collect();
        match self.waiting.fruitless_polls.len() {
            1 => format!(
                "it waits for ever, at {place}. The vertices of a compute set run one after another here, so only the \
                 workers of one MultiVertex can wait for each other"
            ),
            _ => format!(
                "its workers are in a deadlock: those that have not ended ({}) wait for ever, the last at {place}",
                waiters.join(", ")
            ),
        }
    }

    /// Only a field's address is the same here as on the tile. `type_name` is as the compiler spells it.
    pub fn misaligned(&self, address: usize, alignment: usize, type_name: &str) -> Result<(), String> {
        // clang writes an alias as `'float2' (aka 'what it stands for')`.
        let name = type_name.split('\'').find(|part| !part.is_empty()).unwrap_or_default();
        let name = name.trim_start_matches("const ").trim_start_matches("struct ");
        // Pointers, longs and what holds them need more alignment on the host than on the tile.
        let is_vector = name.ends_with(['2', '4', '8'])
            || ["Lanes", "vector", "ChooseVector", "<unknown>"].iter().any(|sign| type_name.contains(sign));
        let needed = alignment.min(if is_vector { TILE_ALIGNMENT } else { WORD_BYTES });
        if address.is_multiple_of(needed) || !self.extent.contains(&address) {
            return Ok(());
        }
        Err(format!(
            "{} is used as {name}, which has to be aligned to {needed} bytes on the tile, but lies {} past that. Declare \
             the field's alignment, as in Vector<T, VectorLayout::SPAN, {needed}>, and begin at a whole vector",
            self.describe(address),
            counted(address % needed, "byte")
        ))
    }

    /// The name of a zone, and the size of its entries.
    fn name_and_size(&self, zone: &Zone) -> (String, usize) {
        let (field, row) = match zone.contents {
            Contents::Elements { field, row } => (&self.class.fields[field].0, row),
            Contents::Rows { field } => {
                return (format!("field {:?}", self.class.fields[field].0.name), size_of::<Span>());
            }
            Contents::Object => return ("the vertex object".to_owned(), 1),
        };
        let row = row.map(|row| format!("row {row} of ")).unwrap_or_default();
        (format!("{row}field {:?}", field.name), field.element_type.size())
    }

    fn index(zone: &Zone, address: usize, size: usize) -> isize {
        (address.wrapping_sub(zone.bytes.start) as isize).div_euclid(size as isize)
    }

    /// Such as `element 3 of field "x"`.
    pub fn describe(&self, address: usize) -> String {
        let zone = self.nearest(address);
        let (name, size) = self.name_and_size(zone);
        let unit = if zone.contents == Contents::Object { "byte" } else { "element" };
        format!("{unit} {} of {name}", Checks::index(zone, address, size))
    }

    /// The field whose wrapper lies at an address in the table of a list.
    pub fn list_at(&self, address: usize) -> Option<String> {
        let zone = self.nearest(address);
        let (name, size) = self.name_and_size(zone);
        zone.bytes.contains(&address).then(|| format!("row {} of {name}", Checks::index(zone, address, size)))
    }

    fn out_of_bounds(&self, zone: &Zone, Access { address, len, writes, .. }: Access) -> String {
        let (name, size) = self.name_and_size(zone);
        let what = format!("a {} of {}", if writes { "write" } else { "read" }, counted(len, "byte"));
        let index = Checks::index(
            zone,
            if address < zone.bytes.start { address } else { address.max(zone.bytes.end) },
            size,
        );
        match zone.contents {
            Contents::Object => format!(
                "{what} reaches byte {index} of the vertex object, which has {}; the address of a field's elements is \
                 &field[0], not &field",
                zone.bytes.len()
            ),
            _ => format!(
                "in {name}, index {index} is out of bounds for a field of size {} ({what})",
                zone.bytes.len() / size
            ),
        }
    }
}
