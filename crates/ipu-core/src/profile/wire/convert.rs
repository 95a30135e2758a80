//! Conversions between the live types and the latest saved ones, and the serde traits that go through them.
//!
//! Each live struct is taken apart without `..`, and each enum is matched without `_`. So a new field or variant
//! does not compile until it is saved too, which keeps a saved profile equal to the original.

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{INCONSISTENT, latest};
use crate::cost::{Activity, EstimateSource, StepKind};
use crate::profile::executions::Executions;
use crate::profile::movement::{MovementCause, SlowMovement};
use crate::profile::step_tiles::StepTiles;
use crate::profile::timeline::Span;
use crate::profile::{MachineSummary, Profile, StepProfile};
use crate::support::ids::{Cycles, TileId};
use crate::support::memory_report::{Chip, MemoryCategory, MemoryReport, Moment, Resident};

// The rows of these two tables are saved as they are, so a new row needs a new version of the format.
const _: () = assert!(Activity::ALL.len() == latest::NUM_ACTIVITIES);
const _: () = assert!(MemoryCategory::ALL.len() == latest::NUM_CATEGORIES);

/// Gives public types the serde form of their saved types, so that their private fields need none.
macro_rules! serde_as_saved {
    ($($type:ident),*) => {$(
        impl Serialize for $type {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                latest::$type::from(self).serialize(serializer)
            }
        }

        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<$type, D::Error> {
                let saved = latest::$type::deserialize(deserializer)?;
                if !saved.is_consistent() {
                    return Err(de::Error::custom(format!("the {} is damaged: {INCONSISTENT}", stringify!($type))));
                }
                Ok(saved.into())
            }
        }
    )*};
}

serde_as_saved!(Profile, StepProfile, MemoryReport);

/// Converts both ways between a live enum and the saved one that has the same name and variants.
macro_rules! same_variants {
    ($type:ident { $($variant:ident),* }) => {
        impl From<$type> for latest::$type {
            fn from(live: $type) -> Self {
                match live { $($type::$variant => Self::$variant),* }
            }
        }

        impl From<latest::$type> for $type {
            fn from(saved: latest::$type) -> Self {
                match saved { $(latest::$type::$variant => Self::$variant),* }
            }
        }
    };
}

same_variants!(StepKind { Compute, Copy, Exchange, GlobalExchange, HostExchange, Sync });
same_variants!(EstimateSource { Modelled, Given, Counted, Guessed });

fn convert_each<T>(items: impl IntoIterator<Item: Into<T>>) -> Vec<T> {
    items.into_iter().map(Into::into).collect()
}

impl From<&Profile> for latest::Profile {
    fn from(live: &Profile) -> Self {
        let Profile {
            total_cycles,
            steps,
            memory,
            machine,
            tile_cycles,
            timeline,
            executions,
            step_tiles,
            tile_patterns,
            slow_movements,
            traffic_bins,
            tile_traffic,
            ipu_traffic,
        } = live;
        Self {
            total_cycles: total_cycles.0,
            steps: convert_each(steps),
            memory: memory.as_ref().into(),
            machine: machine.into(),
            tile_cycles: tile_cycles.clone(),
            timeline: convert_each(timeline),
            executions: executions.as_ref().map(|Executions { spans, is_cut_short }| latest::Executions {
                spans: convert_each(spans),
                is_cut_short: *is_cut_short,
            }),
            step_tiles: step_tiles.iter().map(|&StepTiles { pattern, times }| (pattern, times)).collect(),
            tile_patterns: tile_patterns.clone(),
            slow_movements: convert_each(slow_movements),
            traffic_bins: *traffic_bins,
            tile_traffic: tile_traffic.clone(),
            ipu_traffic: ipu_traffic.clone(),
        }
    }
}

impl From<latest::Profile> for Profile {
    fn from(saved: latest::Profile) -> Self {
        Self {
            total_cycles: Cycles(saved.total_cycles),
            steps: convert_each(saved.steps),
            memory: Arc::new(saved.memory.into()),
            machine: saved.machine.into(),
            tile_cycles: saved.tile_cycles,
            timeline: convert_each(saved.timeline),
            executions: saved.executions.map(|latest::Executions { spans, is_cut_short }| Executions {
                spans: convert_each(spans),
                is_cut_short,
            }),
            step_tiles: saved
                .step_tiles
                .into_iter()
                .map(|(pattern, times)| StepTiles { pattern, times })
                .collect(),
            tile_patterns: saved.tile_patterns,
            slow_movements: convert_each(saved.slow_movements),
            traffic_bins: saved.traffic_bins,
            tile_traffic: saved.tile_traffic,
            ipu_traffic: saved.ipu_traffic,
        }
    }
}

impl From<&StepProfile> for latest::StepProfile {
    fn from(live: &StepProfile) -> Self {
        // The first of the source lines is saved with the rest.
        let StepProfile {
            name,
            kind,
            count,
            cycles,
            bytes,
            balance,
            estimate_source,
            source_line: _,
            source_lines,
            count_by_blocks,
        } = live.clone();
        Self {
            name,
            kind: kind.into(),
            count,
            cycles: cycles.0,
            bytes,
            balance,
            estimate_source: estimate_source.into(),
            source_lines,
            count_by_blocks,
        }
    }
}

impl From<latest::StepProfile> for StepProfile {
    fn from(saved: latest::StepProfile) -> Self {
        Self {
            name: saved.name,
            kind: saved.kind.into(),
            count: saved.count,
            cycles: Cycles(saved.cycles),
            bytes: saved.bytes,
            balance: saved.balance,
            estimate_source: saved.estimate_source.into(),
            source_line: saved.source_lines.first().cloned(),
            source_lines: saved.source_lines,
            count_by_blocks: saved.count_by_blocks,
        }
    }
}

impl From<&MachineSummary> for latest::Machine {
    fn from(live: &MachineSummary) -> Self {
        let MachineSummary { version, num_ipus, replicas, clock_frequency } = live.clone();
        Self { version, num_ipus, replicas, clock_frequency }
    }
}

impl From<latest::Machine> for MachineSummary {
    fn from(latest::Machine { version, num_ipus, replicas, clock_frequency }: latest::Machine) -> Self {
        Self { version, num_ipus, replicas, clock_frequency }
    }
}

impl From<&Span> for latest::Span {
    fn from(&Span { step, count, first_ipu, num_ipus, start, cycles, sync }: &Span) -> Self {
        Self { step, count, first_ipu, num_ipus, start, cycles, sync }
    }
}

impl From<latest::Span> for Span {
    fn from(latest::Span { step, count, first_ipu, num_ipus, start, cycles, sync }: latest::Span) -> Self {
        Self { step, count, first_ipu, num_ipus, start, cycles, sync }
    }
}

impl From<&SlowMovement> for latest::SlowMovement {
    fn from(live: &SlowMovement) -> Self {
        let SlowMovement { step, cause, variable, cycles } = live.clone();
        let cause = match cause {
            MovementCause::Sender(tile) => latest::MovementCause::Sender(tile.0),
            MovementCause::Receiver(tile) => latest::MovementCause::Receiver(tile.0),
            MovementCause::Layout => latest::MovementCause::Layout,
        };
        Self { step, cause, variable, cycles }
    }
}

impl From<latest::SlowMovement> for SlowMovement {
    fn from(latest::SlowMovement { step, cause, variable, cycles }: latest::SlowMovement) -> Self {
        let cause = match cause {
            latest::MovementCause::Sender(tile) => MovementCause::Sender(TileId(tile)),
            latest::MovementCause::Receiver(tile) => MovementCause::Receiver(TileId(tile)),
            latest::MovementCause::Layout => MovementCause::Layout,
        };
        Self { step, cause, variable, cycles }
    }
}

impl From<&MemoryReport> for latest::MemoryReport {
    fn from(live: &MemoryReport) -> Self {
        let MemoryReport {
            capacity,
            peak,
            always_live,
            categories,
            peak_moment,
            moments,
            residents,
            footprints,
            counts_only_variables,
            chip,
        } = live;
        Self {
            capacity: *capacity,
            counts_only_variables: *counts_only_variables,
            chip: chip.clone().map(|Chip { version, num_ipus, code_capacity }| latest::Chip {
                version,
                num_ipus,
                code_capacity,
            }),
            peak: peak.clone(),
            always_live: always_live.clone(),
            categories: categories.clone(),
            peak_moment: peak_moment.clone(),
            moments: convert_each(moments),
            residents: convert_each(residents),
            footprints: (footprints.iter())
                .map(|footprint| footprint.iter().map(|&(tile, bytes)| (tile.0, bytes)).collect())
                .collect(),
        }
    }
}

impl From<latest::MemoryReport> for MemoryReport {
    fn from(saved: latest::MemoryReport) -> Self {
        Self {
            capacity: saved.capacity,
            counts_only_variables: saved.counts_only_variables,
            chip: saved.chip.map(|latest::Chip { version, num_ipus, code_capacity }| Chip {
                version,
                num_ipus,
                code_capacity,
            }),
            peak: saved.peak,
            always_live: saved.always_live,
            categories: saved.categories,
            peak_moment: saved.peak_moment,
            moments: convert_each(saved.moments),
            residents: convert_each(saved.residents),
            footprints: (saved.footprints.into_iter())
                .map(|footprint| footprint.into_iter().map(|(tile, bytes)| (TileId(tile), bytes)).collect())
                .collect(),
        }
    }
}

impl From<&Moment> for latest::Moment {
    fn from(Moment { name, live_bytes }: &Moment) -> Self {
        Self { name: name.clone(), live_bytes: *live_bytes }
    }
}

impl From<latest::Moment> for Moment {
    fn from(latest::Moment { name, live_bytes }: latest::Moment) -> Self {
        Self { name, live_bytes }
    }
}

impl From<&Resident> for latest::Resident {
    fn from(Resident { name, footprint, live, category, source_line }: &Resident) -> Self {
        let live = live.as_ref().map(|ranges| {
            ranges
                .iter()
                .map(|range| latest::MomentRange { start: *range.start(), end: *range.end() })
                .collect()
        });
        Self {
            name: name.clone(),
            footprint: *footprint,
            live,
            category: category.map(|category| category as usize),
            source_line: source_line.clone(),
        }
    }
}

impl From<latest::Resident> for Resident {
    fn from(latest::Resident { name, footprint, live, category, source_line }: latest::Resident) -> Self {
        let live = live.map(|ranges| ranges.into_iter().map(|range| range.start..=range.end).collect());
        Self { name, footprint, live, category: category.map(|row| MemoryCategory::ALL[row]), source_line }
    }
}
