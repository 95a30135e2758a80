//! Why a graph does not fit: what takes the room on a tile that overflows.

use std::cmp::Reverse;

use super::finding::{Finding, FindingKind};
use super::ids::TileId;
use super::memory_report::{MemoryCategory, MemoryReport, Namesakes};
use super::text::{counted, grouped};

const MOST_FINDINGS: usize = 3;
/// After the largest, a finding has to explain one part in this many of the tile's bytes.
const SMALLEST_PART: u64 = 10;
/// A variable is uneven if the tile holds this many times as much of it as the mean tile does.
const UNEVEN_FACTOR: u128 = 2;

impl MemoryReport {
    /// Why the graph does not fit, with the largest cause first. There are none if it fits.
    pub fn findings(&self) -> Vec<Finding> {
        let Some(capacity) = self.capacity else { return Vec::new() };
        let tile = self.fullest_tile();
        let peak = self.peak[tile.index()];
        if peak <= capacity {
            return self.code_overflow().into_iter().collect();
        }
        let is_data = |group: &&Namesakes| group.first.category.is_none_or(MemoryCategory::is_data);
        let namesakes = self.namesakes(tile);
        let largest = namesakes.iter().filter(is_data).take(MOST_FINDINGS);
        let mut findings: Vec<Finding> =
            largest.map(|group| self.data_finding(tile, group, capacity)).collect();
        let overheads = MemoryCategory::ALL.iter().filter(|category| !category.is_data());
        let bytes: u64 = overheads.map(|&category| self.by_category(category)[tile.index()]).sum();
        let problem = format!("Code, vertex state and stacks take {}.", room(bytes, tile, capacity));
        findings.push(Finding { tile: Some(tile), ..Finding::new(FindingKind::LargeCode, bytes, problem) });
        findings.sort_by_key(|finding| Reverse(finding.cost));
        let notable = findings.partition_point(|finding| finding.cost >= peak / SMALLEST_PART);
        findings.truncate(notable.clamp(1, MOST_FINDINGS));
        findings
    }

    fn data_finding(&self, tile: TileId, group: &Namesakes, capacity: u64) -> Finding {
        let (name, bytes) = (&group.first.name, u64::try_from(group.bytes).unwrap_or(u64::MAX));
        let subject = match group.count {
            1 => format!("{name:?} takes"),
            count => format!("{name:?} and {} like it take", counted(count - 1, "other")),
        };
        let mut problem = format!("{subject} {}.", room(bytes, tile, capacity));
        let mean = group.bytes_on_all_tiles / self.peak.len() as u128;
        let kind = if group.first.category == Some(MemoryCategory::MessageBuffers) {
            FindingKind::LargeBuffers
        } else if group.bytes >= UNEVEN_FACTOR * mean {
            problem += &format!(" Spread evenly, that would be {} bytes on each tile.", grouped(mean));
            FindingKind::UnevenVariable
        } else {
            FindingKind::LargeVariable
        };
        Finding {
            variable: Some(name.clone()),
            tile: Some(tile),
            source_line: group.first.source_line.as_deref().map(str::to_owned),
            ..Finding::new(kind, bytes, problem)
        }
    }

    /// Only part of a tile's memory can hold code, so code can overflow on a tile that has room.
    fn code_overflow(&self) -> Option<Finding> {
        let available = self.chip.as_ref()?.code_capacity;
        let tile = (0..self.peak.len()).map(TileId::from).max_by_key(|&tile| self.code_bytes(tile))?;
        let bytes = Some(self.code_bytes(tile)).filter(|&bytes| bytes > available)?;
        let problem = format!(
            "Code takes {} bytes on {tile}, but only {} bytes of a tile can hold code.",
            grouped(bytes),
            grouped(available)
        );
        Some(Finding { tile: Some(tile), ..Finding::new(FindingKind::LargeCode, bytes, problem) })
    }
}

fn room(bytes: u64, tile: TileId, capacity: u64) -> String {
    let share = 100.0 * bytes as f64 / capacity.max(1) as f64;
    format!("{} bytes on {tile}, which is {share:.0}% of its memory", grouped(bytes))
}
