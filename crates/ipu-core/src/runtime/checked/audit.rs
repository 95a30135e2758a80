//! Checking the compiler's plan for a step, the first time that it is carried out.
//!
//! The checks do not rely on the planner's own figures. We count the words as they are moved, and compare the counts
//! with the sums from which the cycles were predicted. We also compare the data that has arrived with what the program
//! asked for.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::replica::{Replica, for_each_place};
use crate::compile::{Area, Dispatch, Executable, Loads, Place};
use crate::cost::exchange::WORD_BYTES;
use crate::support::alloc::Grow;
use crate::support::error::{Error, Result};
use crate::support::ids::TileId;
use crate::target::Target;
use crate::tensor::Region;
use crate::vertex::kernel::Role;

/// What the literal machine has really moved and held since it was loaded, to compare with a profile.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Audit {
    /// The bytes that the first replica has moved.
    pub moved_bytes: u64,
    /// For each tile, the most that it has held at once.
    pub peak_bytes: Vec<u64>,
}

pub(super) fn planner_fault(step: &str, fault: &str) -> Error {
    Error::Program(format!(
        "checked mode has found a fault in ipupy's own plan for step {step:?}: {fault}. Please report it"
    ))
}

/// The bytes that one tile handles in a round.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct TileCount {
    sent_on_chip: usize,
    received_on_chip: usize,
    sent_on_links: usize,
    received_on_links: usize,
    copied: usize,
}

/// Counts the bytes of one round as they are moved.
#[derive(Default)]
pub(super) struct WordCount {
    tiles: BTreeMap<TileId, TileCount>,
    /// Which words of an area a tile has sent to an IPU. A word that goes to several tiles there is sent once.
    sent: FxHashMap<(TileId, Area, usize), Vec<bool>>,
    has_part_words: bool,
}

impl WordCount {
    pub fn copied(&mut self, tile: TileId, bytes: usize) {
        self.tiles.entry(tile).or_default().copied += bytes;
    }

    pub fn sent(&mut self, target: &Target, from: Place, to: Place, bytes: usize) {
        self.has_part_words |= !(from.offset | to.offset | bytes).is_multiple_of(WORD_BYTES);
        let words = from.offset / WORD_BYTES..(from.offset + bytes) / WORD_BYTES;
        let sent = self.sent.entry((from.tile, from.area, target.ipu_of(to.tile))).or_default();
        sent.resize(sent.len().max(words.end), false);
        let fresh = WORD_BYTES * sent[words.clone()].iter().filter(|was_sent| !**was_sent).count();
        sent[words].fill(true);
        if target.ipu_of(from.tile) == target.ipu_of(to.tile) {
            self.tiles.entry(from.tile).or_default().sent_on_chip += fresh;
            self.tiles.entry(to.tile).or_default().received_on_chip += bytes;
        } else {
            self.tiles.entry(from.tile).or_default().sent_on_links += fresh;
            self.tiles.entry(to.tile).or_default().received_on_links += bytes;
        }
    }

    /// Says how the count differs from what was costed, if it does.
    pub fn disagreement(&self, loads: &Loads) -> Option<String> {
        if self.has_part_words {
            return Some("a message is not whole words".to_owned());
        }
        let mut costed = BTreeMap::<TileId, TileCount>::new();
        for (tile, copies) in loads.packing.iter().chain(&loads.copies) {
            costed.entry(*tile).or_default().copied += copies.bytes;
        }
        for (tile, load) in &loads.on_chip {
            let count = costed.entry(*tile).or_default();
            count.sent_on_chip = load.words_out as usize * WORD_BYTES;
            count.received_on_chip = load.words_in as usize * WORD_BYTES;
        }
        for (tile, load) in &loads.on_links {
            let count = costed.entry(*tile).or_default();
            count.sent_on_links = load.delivered as usize;
            count.received_on_links = load.received as usize;
        }
        let on = |counts: &BTreeMap<TileId, TileCount>, tile| counts.get(tile).copied().unwrap_or_default();
        let tile =
            costed.keys().chain(self.tiles.keys()).find(|tile| on(&costed, tile) != on(&self.tiles, tile))?;
        Some(format!(
            "{tile} was charged for {:?}, but it handled {:?}",
            on(&costed, tile),
            on(&self.tiles, tile)
        ))
    }
}

/// Bytes, of which the undefined ones are `None`.
pub(super) type Contents = Vec<Option<u8>>;

fn home_pieces(executable: &Executable, region: &Region) -> Result<Vec<(Place, usize)>> {
    let mut pieces = Vec::<(Place, usize)>::new();
    for_each_place(executable, region, |place, bytes| match pieces.last_mut() {
        Some((last, len)) if last.after(*len) == place => {
            *len += bytes.len();
            Ok(())
        }
        _ => pieces.try_push((place, bytes.len())),
    })?;
    Ok(pieces)
}

impl Replica {
    fn contents(&self, pieces: &[(Place, usize)]) -> Result<Contents> {
        let mut contents = Contents::new();
        for &(place, len) in pieces {
            let (tile, start) = (self.tile(place.tile), contents.len());
            contents.make_room(len)?;
            contents.extend(tile.bytes(place, len).iter().copied().map(Some));
            for (offset, hole) in tile.holes(place, len) {
                contents[start + offset..][..hole.len].fill(None);
            }
        }
        Ok(contents)
    }

    /// What some elements hold, on the tiles that they are mapped to.
    pub(super) fn contents_at_home(&self, executable: &Executable, region: &Region) -> Result<Contents> {
        self.contents(&home_pieces(executable, region)?)
    }

    /// Finds a field with a chosen role which is not on its vertex's tile, or differs there from its own elements.
    pub(super) fn find_stray_field(
        &self,
        executable: &Executable,
        dispatch: &Dispatch,
        is_chosen: fn(Role) -> bool,
    ) -> Result<Option<String>> {
        for group in &dispatch.groups {
            for task in &group.table.tasks {
                for placed in group.table.placed(task) {
                    let field = &group.kind.fields()[placed.field];
                    if !is_chosen(field.role) {
                        continue;
                    }
                    let home = home_pieces(executable, &placed.region)?;
                    let is_on_tile = placed.pieces.iter().all(|(place, _)| place.tile == task.tile);
                    if !is_on_tile
                        || home != placed.pieces && self.contents(&home)? != self.contents(&placed.pieces)?
                    {
                        let vertex = dispatch.describe(group, task);
                        return Ok(Some(format!(
                            "field {:?} of {vertex} does not match its tensor",
                            field.name
                        )));
                    }
                }
            }
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::super::CheckedMachine;
    use crate::compile::testing::Bench;
    use crate::compile::{Loads, Round};
    use crate::runtime::Machine;
    use crate::support::observer::{Unobserved, Watch};
    use crate::vertex::generator::InitialState;
    use crate::vertex::kernel::Mode;
    use crate::{FloatingPointBehaviour, Program, Result, Type};

    /// Runs a Copy of three rows between tiles, after `spoil` has had its way with the plan.
    fn run_spoilt(spoil: impl FnOnce(&mut Round)) -> Result<()> {
        let bench = Bench::new(1, 4)?;
        let (from, to) = (bench.rows(3, 8)?, bench.on_tile(Type::Float, &[3, 8], 3)?);
        bench.graph.set_initial_value(&from, &(0..24u8).map(f32::from).collect::<Vec<_>>())?;
        let mut executable = bench.compile(Program::copy(&from, &to)?, Mode::Checked)?;
        spoil(&mut Arc::make_mut(&mut executable.plans[0]).inbound);
        let initial = InitialState { seed: 0, behaviour: FloatingPointBehaviour::default() };
        CheckedMachine::new(&executable, 0..1, 1, initial)?.step(
            &executable,
            0,
            &[0],
            &Watch::new(&Unobserved, ""),
        )
    }

    fn fault(spoil: impl FnOnce(&mut Round)) -> String {
        run_spoilt(spoil).expect_err("the plan is spoilt").to_string()
    }

    #[test]
    fn a_sound_plan_passes() -> Result<()> {
        run_spoilt(|_| ())
    }

    #[test]
    fn a_lost_message_is_caught() {
        assert!(fault(|round| _ = round.moves.messages.pop()).contains("tile 2 was charged for"));
    }

    #[test]
    fn a_word_that_is_not_charged_is_caught() {
        let undercharge =
            |round: &mut Round| Arc::<Loads>::make_mut(&mut round.loads).on_chip[3].1.words_in -= 1;
        assert!(fault(undercharge).contains("received_on_chip: 92"));
    }

    #[test]
    fn messages_that_land_in_each_others_places_are_caught() {
        let swap = |round: &mut Round| {
            let messages = &mut round.moves.messages;
            (messages[0].to, messages[1].to) = (messages[1].to, messages[0].to);
        };
        assert!(fault(swap).contains("does not leave what it read"));
    }
}
