//! The report of what each tile's memory holds.

use std::cmp::Reverse;
use std::fmt;
use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;

use crate::support::finding::{FindingKind, numbered};
use crate::support::ids::TileId;
use crate::support::per_tile::value_on;
use crate::support::text::{counted, grouped, printable};

const ONLY_VARIABLES: &str =
    "This counts only the variables; with allow_out_of_memory, the report adds code, buffers and stacks.";

/// What bytes on a tile are for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum MemoryCategory {
    /// The user's variables, and the libraries' temporaries.
    Variables,
    /// Constants.
    Constants,
    /// Where messages land, and where fields are assembled.
    MessageBuffers,
    /// Each vertex's pointers, sizes and plain state.
    VertexState,
    /// The code of the vertices.
    VertexCode,
    /// The program that steers the tile.
    ControlCode,
    /// The instructions that send and receive.
    ExchangeCode,
    /// Stacks and the runtime: `reserved_bytes_per_tile`.
    Reserved,
}

impl MemoryCategory {
    /// Every category, in order.
    pub const ALL: &[MemoryCategory] = &[
        Self::Variables,
        Self::Constants,
        Self::MessageBuffers,
        Self::VertexState,
        Self::VertexCode,
        Self::ControlCode,
        Self::ExchangeCode,
        Self::Reserved,
    ];

    /// Whether it holds tensors' elements, as opposed to code, state and stacks.
    pub(crate) fn is_data(self) -> bool {
        matches!(self, Self::Variables | Self::Constants | Self::MessageBuffers)
    }

    /// The name, in snake case.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Variables => "variables",
            Self::Constants => "constants",
            Self::MessageBuffers => "message_buffers",
            Self::VertexState => "vertex_state",
            Self::VertexCode => "vertex_code",
            Self::ControlCode => "control_code",
            Self::ExchangeCode => "exchange_code",
            Self::Reserved => "reserved",
        }
    }
}

/// Bytes on each tile that has any, in order of tile.
pub(crate) type Footprint = Vec<(TileId, u64)>;

/// A variable or a step's buffers: what it occupies, and when.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Resident {
    pub name: String,
    /// An index into the report's footprints, which clones share.
    pub footprint: usize,
    /// The moments at which it is live; `None` for always.
    pub live: Option<Vec<RangeInclusive<usize>>>,
    /// A file of format version 1 does not say.
    pub category: Option<MemoryCategory>,
    /// That of the first step that uses it.
    pub source_line: Option<std::sync::Arc<str>>,
}

/// What a memory report says about the machine.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Chip {
    pub version: String,
    pub num_ipus: usize,
    /// The bytes of a tile that can hold code.
    pub code_capacity: u64,
}

/// How the name of a variable that was given none begins. Its number follows.
pub(crate) const AUTOMATIC_NAME_PREFIX: &str = "variable ";

fn is_automatic(name: &str) -> bool {
    name.strip_prefix(AUTOMATIC_NAME_PREFIX).is_some_and(|number| number.parse::<u32>().is_ok())
}

/// All that has one name on a tile, or all that was given none.
pub(super) struct Namesakes<'a> {
    pub first: &'a Resident,
    pub count: usize,
    pub bytes: u128,
    pub bytes_on_all_tiles: u128,
}

impl fmt::Display for Namesakes<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, count, bytes) = (&self.first.name, grouped(self.count), grouped(self.bytes));
        match self.count {
            1 => write!(f, "{name:?} {bytes} B"),
            _ if is_automatic(name) => write!(f, "{count} x unnamed (such as {name:?}) {bytes} B in all"),
            _ => write!(f, "{count} x {name:?} {bytes} B in all"),
        }
    }
}

/// A step of the program, as far as memory goes.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Moment {
    pub name: std::sync::Arc<str>,
    /// Summed over the tiles, beyond what is always live.
    pub live_bytes: u64,
}

/// How much memory each tile of one replica needs, and for what.
///
/// To keep one, use [`MemoryReport::save`]. Its bare serde form has no version.
#[derive(Clone, PartialEq)]
pub struct MemoryReport {
    pub(crate) capacity: Option<u64>,
    pub(crate) peak: Vec<u64>,
    pub(crate) always_live: Vec<u64>,
    /// For each category, the bytes on each tile at that tile's peak.
    pub(crate) categories: Vec<Vec<u64>>,
    /// For each tile, the moment of its peak, unless it holds the same throughout.
    pub(crate) peak_moment: Vec<Option<u32>>,
    pub(crate) moments: Vec<Moment>,
    pub(crate) residents: Vec<Resident>,
    pub(crate) footprints: Vec<Footprint>,
    pub(crate) counts_only_variables: bool,
    /// A file of format version 1 does not say.
    pub(crate) chip: Option<Chip>,
}

impl MemoryReport {
    /// The size of a tile's memory. A CPU target has no limit.
    pub fn bytes_per_tile(&self) -> Option<u64> {
        self.capacity
    }

    /// Whether it leaves out code, buffers and stacks, because the variables alone were refused as too large.
    pub fn counts_only_variables(&self) -> bool {
        self.counts_only_variables
    }

    /// For each tile, the most that it holds at once.
    pub fn peak_bytes(&self) -> &[u64] {
        &self.peak
    }

    /// For each tile, what it holds throughout: code, state, stacks and the variables that are kept.
    pub fn always_live_bytes(&self) -> &[u64] {
        &self.always_live
    }

    /// For each tile, the bytes of one category at that tile's peak. The categories add up to the peak.
    pub fn by_category(&self, category: MemoryCategory) -> &[u64] {
        &self.categories[category as usize]
    }

    /// The first of the tiles with the highest peak.
    pub fn fullest_tile(&self) -> TileId {
        (0..self.peak.len()).rev().max_by_key(|&tile| self.peak[tile]).unwrap_or(0).into()
    }

    /// The name of the step at which `tile` is fullest, unless it holds the same throughout.
    pub fn peak_step(&self, tile: impl Into<TileId>) -> Option<&str> {
        let moment = (*self.peak_moment.get(tile.into().index())?)?;
        Some(&self.moments[moment as usize].name)
    }

    /// The `n` largest variables and buffers on `tile` at its peak, with their bytes there.
    pub fn largest(&self, tile: impl Into<TileId>, n: usize) -> Vec<(&str, u64)> {
        let mut sizes: Vec<(&str, u64)> =
            self.live_at_peak(tile.into()).map(|(resident, bytes)| (resident.name.as_str(), bytes)).collect();
        sizes.sort_by_key(|&(_, bytes)| Reverse(bytes));
        sizes.truncate(n);
        sizes
    }

    fn live_at_peak(&self, tile: TileId) -> impl Iterator<Item = (&Resident, u64)> {
        let moment = self.peak_moment.get(tile.index()).copied().flatten();
        let is_live = move |resident: &&Resident| match (&resident.live, moment) {
            (None, _) => true,
            (Some(ranges), Some(moment)) => ranges.iter().any(|range| range.contains(&(moment as usize))),
            (Some(_), None) => false,
        };
        (self.residents.iter().filter(is_live))
            .map(move |resident| (resident, value_on(&self.footprints[resident.footprint], tile)))
            .filter(|&(_, bytes)| bytes > 0)
    }

    /// What a tile holds at its peak, added up by name, the largest first.
    pub(super) fn namesakes(&self, tile: TileId) -> Vec<Namesakes<'_>> {
        let (mut groups, mut places) = (Vec::new(), FxHashMap::default());
        let size = |footprint: &Footprint| footprint.iter().map(|&(_, bytes)| u128::from(bytes)).sum();
        let sizes: Vec<u128> = self.footprints.iter().map(size).collect();
        for (resident, bytes) in self.live_at_peak(tile) {
            let key = Some(resident.name.as_str()).filter(|name| !is_automatic(name));
            let place = *places.entry(key).or_insert_with(|| {
                groups.push(Namesakes { first: resident, count: 0, bytes: 0, bytes_on_all_tiles: 0 });
                groups.len() - 1
            });
            groups[place].bytes_on_all_tiles += sizes[resident.footprint];
            groups[place].count += 1;
            groups[place].bytes += u128::from(bytes);
        }
        groups.sort_by_key(|group| Reverse(group.bytes));
        groups
    }

    fn list_largest(&self, tile: TileId) -> String {
        const LISTED: usize = 5;
        let groups = self.namesakes(tile);
        let (listed, rest) = groups.split_at(LISTED.min(groups.len()));
        let mut entries: Vec<String> = listed.iter().map(Namesakes::to_string).collect();
        if !rest.is_empty() {
            let count = counted(rest.iter().map(|group| group.count).sum(), "other");
            entries.push(format!(
                "and {count} with {} B",
                grouped(rest.iter().map(|group| group.bytes).sum::<u128>())
            ));
        }
        entries.join(", ")
    }

    /// The categories that have any bytes on a tile, with their names as words.
    fn categories_on(&self, tile: TileId) -> impl Iterator<Item = (String, u64)> {
        let entry = move |&category: &MemoryCategory| {
            (category.name().replace('_', " "), self.by_category(category)[tile.index()])
        };
        MemoryCategory::ALL.iter().map(entry).filter(|&(_, bytes)| bytes > 0)
    }

    fn list_categories(&self, tile: TileId) -> String {
        let mut categories: Vec<_> = self.categories_on(tile).collect();
        categories.sort_by_key(|&(_, bytes)| Reverse(bytes));
        categories
            .iter()
            .map(|(name, bytes)| format!("{name} {} B", grouped(bytes)))
            .collect::<Vec<_>>()
            .join(", ")
    }

    pub(crate) fn code_bytes(&self, tile: TileId) -> u64 {
        use MemoryCategory::{ControlCode, ExchangeCode, VertexCode};
        [ControlCode, ExchangeCode, VertexCode]
            .into_iter()
            .map(|category| self.by_category(category)[tile.index()])
            .sum()
    }

    pub(crate) fn explain_overflow(&self, tile: TileId, available: u64) -> String {
        if self.capacity != Some(available) {
            let (code, room) = (grouped(self.code_bytes(tile)), grouped(available));
            return format!(
                "{tile} needs {code} bytes of code, but only its {room} below the interleaved region can hold code. {}",
                FindingKind::LargeCode.cure()
            );
        }
        let needed = self.peak[tile.index()];
        let capacity = self.capacity.unwrap_or(0);
        let when = match self.peak_step(tile) {
            Some(step) => format!("at step {step:?}"),
            None if self.moments.len() == 1 => format!("at step {:?}", self.moments[0].name),
            None => "at every step".to_owned(),
        };
        let overflowing = self.peak.iter().filter(|&&peak| peak > capacity).count();
        let total: u128 = self.peak.iter().map(|&peak| u128::from(peak)).sum();
        let room = u128::from(capacity) * self.peak.len() as u128;
        let advice = if total <= room {
            let share = 100.0 * total as f64 / room as f64;
            format!(
                "The total would fit ({share:.1}% of all tiles' memory), but the mapping is uneven: spread it out"
            )
        } else {
            let (total, room) = (grouped(total), grouped(room));
            format!(
                "All tiles need {total} bytes and have {room}: use more IPUs, or keep less on them at once"
            )
        };
        format!(
            "{tile} needs {} bytes {when}, which is {} more than its {} ({} of {} over the limit). \
             The largest live there: {}. By category: {}. {advice}.{}{}",
            grouped(needed),
            grouped(needed.saturating_sub(capacity)),
            grouped(capacity),
            grouped(overflowing),
            counted(self.peak.len(), "tile"),
            self.list_largest(tile),
            self.list_categories(tile),
            if self.counts_only_variables { format!(" {ONLY_VARIABLES}") } else { String::new() },
            numbered(&self.findings()),
        )
    }
}

impl fmt::Display for MemoryReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_fullest_tile(f)?;
        f.write_str(&numbered(&self.findings()))
    }
}

impl MemoryReport {
    /// The summary without the findings, which a profile lists with its own.
    pub(crate) fn write_fullest_tile(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tile = self.fullest_tile();
        let peak = self.peak[tile.index()];
        write!(f, "Fullest tile: {tile} holds {} B", grouped(peak))?;
        if let Some(capacity) = self.capacity {
            write!(f, " of {} ({:.1}%)", grouped(capacity), 100.0 * peak as f64 / capacity as f64)?;
        }
        if let Some(step) = self.peak_step(tile) {
            write!(f, " at {}", printable(step))?;
        }
        let mean = self.peak.iter().map(|&peak| peak as f64).sum::<f64>() / self.peak.len() as f64;
        write!(f, "; the mean is {} B", grouped(mean.round()))?;
        for (category, bytes) in self.categories_on(tile) {
            write!(f, "\n  {category:<16}{:>12} B", grouped(bytes))?;
        }
        let largest = self.list_largest(tile);
        if !largest.is_empty() {
            write!(f, "\n  largest: {largest}")?;
        }
        if self.counts_only_variables {
            write!(f, "\n{ONLY_VARIABLES}")?;
        }
        Ok(())
    }
}

impl fmt::Debug for MemoryReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tile = self.fullest_tile();
        write!(f, "MemoryReport({tile} is fullest, with {} bytes)", self.peak[tile.index()])
    }
}
