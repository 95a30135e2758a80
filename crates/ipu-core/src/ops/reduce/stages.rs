//! Sharing out the combining of partial results among the tiles that hold them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::smallvec;

use crate::support::alloc::Grow;
use crate::support::error::Result;
use crate::support::ids::{TileId, VarId};
use crate::support::ranges::even_piece;
use crate::target::Target;
use crate::tensor::{Axis, Nest, Start};

/// With more partial results than this for one result, a middle stage pays, as in PopLibs.
const MOST_TERMS_IN_A_STAGE: usize = 64;
/// Receiving and adding fewer elements than this takes too little time to be worth another tile.
const ELEMENTS_WORTH_A_TILE: usize = 128;

/// One tile's partial results for some consecutive results.
#[derive(Clone)]
pub(super) struct Partials {
    pub tile: TileId,
    pub results: Range<usize>,
    /// Where the first of them is stored.
    pub start: Start,
}

impl Partials {
    /// A nest over those of them that go to some results, and over those results.
    fn nest(&self, wanted: &Range<usize>) -> Nest {
        let results = self.results.start.max(wanted.start)..self.results.end.min(wanted.end);
        let first = Start { offset: self.start.offset + (results.start - self.results.start), ..self.start };
        Nest {
            starts: smallvec![first, Start { var: VarId::NONE, offset: results.start }],
            axes: smallvec![Axis { len: results.len(), strides: smallvec![1, 1] }],
        }
    }
}

/// What each tile combines in a stage, as nests over terms and results, in order of tile.
pub(super) type TileWork = Vec<(TileId, Vec<Nest>)>;

/// The terms that the tiles hold, if each nest is one run of terms for a run of results.
pub(super) fn as_partials(held: &TileWork) -> Option<Vec<Partials>> {
    let convert = |tile, nest: &Nest| {
        let mut axes = nest.axes.iter().filter(|axis| axis.len > 1);
        let is_run = axes.next().is_none_or(|axis| axis.strides[..] == [1, 1]) && axes.next().is_none();
        let first = nest.starts[1].offset;
        is_run.then(|| Partials { tile, results: first..first + nest.len(), start: nest.starts[0] })
    };
    held.iter().flat_map(|(tile, nests)| nests.iter().map(|nest| convert(*tile, nest))).collect()
}

pub(super) fn next_stage(target: &Target, partials: Vec<Partials>) -> Result<TileWork> {
    let mut tiles: Vec<TileId> = partials.iter().map(|partials| partials.tile).collect();
    tiles.sort_unstable();
    tiles.dedup();
    // With most tiles busy anyway, PopLibs takes a somewhat wider fan-in before it adds a stage.
    let most_terms = match 2 * tiles.len() > target.num_tiles() {
        true => MOST_TERMS_IN_A_STAGE.max(2 * target.num_tiles().isqrt()),
        false => MOST_TERMS_IN_A_STAGE,
    };
    let groups = groups(partials, most_terms);
    let work = share_out(&groups)?;
    // PopLibs gives a middle stage to consecutive tiles, wherever its terms are. It draws the first of them at random,
    // for which the middle IPU stands here.
    let ipus: Vec<&[TileId]> = tiles.chunk_by(|a, b| target.ipu_of(*a) == target.ipu_of(*b)).collect();
    let hosts = ipus[(ipus.len() - 1) / 2];
    Ok(match groups.len() > 1 && ipus.len() > 1 && work.len() <= hosts.len() {
        true => hosts.iter().zip(work).map(|(&host, (_, nests))| (host, nests)).collect(),
        false => work,
    })
}

/// Sorts partial results into groups that are combined apart. If there is only one, the stage is the last.
///
/// The partial results are stacked in layers, in none of which two overlap. A group is some of those layers.
fn groups(mut all: Vec<Partials>, most_terms: usize) -> Vec<Vec<Partials>> {
    all.sort_by_key(|partials| partials.results.start);
    let mut free_from = BinaryHeap::<Reverse<(usize, usize)>>::new();
    let mut layers = Vec::new();
    for Partials { results, .. } in &all {
        let layer = match free_from.peek() {
            Some(&Reverse((end, layer))) if end <= results.start => free_from.pop().map_or(layer, |_| layer),
            _ => free_from.len(),
        };
        free_from.push(Reverse((results.end, layer)));
        layers.push(layer);
    }
    let depth = free_from.len();
    let layers_in_a_group = if depth > most_terms { depth.isqrt() } else { depth };
    let mut groups = vec![Vec::new(); depth.div_ceil(layers_in_a_group)];
    all.into_iter()
        .zip(layers)
        .for_each(|(partials, layer)| groups[layer / layers_in_a_group].push(partials));
    groups
}

/// Cuts the results of a group into pieces of about `fair_share` terms, where its partial results begin or end if it can.
fn pieces(group: &[Partials], fair_share: usize) -> Vec<Range<usize>> {
    let mut edges: Vec<(usize, isize)> =
        group.iter().flat_map(|partials| [(partials.results.start, 1), (partials.results.end, -1)]).collect();
    edges.sort_unstable();
    let mut pieces = Vec::<Range<usize>>::new();
    let (mut depth, mut terms_in_last) = (0, 0);
    for pair in edges.windows(2) {
        depth += pair[0].1;
        let results = pair[0].0..pair[1].0;
        let terms = results.len() * depth as usize;
        match pieces.last_mut() {
            _ if terms == 0 => {}
            Some(last)
                if last.end == results.start && terms_in_last + terms <= fair_share + fair_share / 4 =>
            {
                last.end = results.end;
                terms_in_last += terms;
            }
            _ => {
                let count = terms
                    .div_ceil(fair_share.max(ELEMENTS_WORTH_A_TILE))
                    .min(depth as usize)
                    .min(results.len());
                let cuts = (0..count).map(|piece| even_piece(results.len(), 1, count, piece));
                pieces.extend(cuts.map(|cut| results.start + cut.start..results.start + cut.end));
                terms_in_last = terms / count;
            }
        }
    }
    pieces
}

/// Each piece goes to one of the tiles that hold its terms: the least busy, or else the one that holds the most.
fn share_out(groups: &[Vec<Partials>]) -> Result<TileWork> {
    let mut tiles: FxHashMap<TileId, (usize, Vec<Nest>)> =
        groups.iter().flatten().map(|partials| (partials.tile, Default::default())).collect();
    let terms: usize = groups.iter().flatten().map(|partials| partials.results.len()).sum();
    let fair_share = terms.div_ceil(tiles.len());
    for group in groups {
        let (mut coming, mut holders) = (group.iter().peekable(), Vec::<&Partials>::new());
        for piece in pieces(group, fair_share) {
            holders.retain(|partials| partials.results.end > piece.start);
            holders.extend(std::iter::from_fn(|| coming.next_if(|next| next.results.start < piece.end)));
            let held = |partials: &Partials| {
                partials.results.end.min(piece.end) - partials.results.start.max(piece.start)
            };
            let merit = |partials: &&&Partials| {
                (tiles[&partials.tile].0 / fair_share, Reverse(held(partials)), tiles[&partials.tile].0)
            };
            let Some(chosen) = holders.iter().min_by_key(merit) else { continue };
            let (load, nests) = tiles.entry(chosen.tile).or_default();
            nests.make_room(holders.len())?;
            for partials in &holders {
                *load += held(partials);
                partials.nest(&piece).join_onto(nests)?;
            }
        }
    }
    let mut work: Vec<_> = tiles.into_iter().map(|(tile, (_, nests))| (tile, nests)).collect();
    work.retain(|(_, nests)| !nests.is_empty());
    work.sort_unstable_by_key(|(tile, _)| *tile);
    Ok(work)
}
