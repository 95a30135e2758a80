//! Sharing out the combining of partial results among the tiles that hold them.
//!
//! The terms of a total are always combined one after another, in the order in which they are stored. So the host can
//! cut a stage into a few wide strips, and gets the same bits as the tiles do from their many narrow ones.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::{Range, RangeInclusive};

use rustc_hash::FxHashMap;
use smallvec::smallvec;

use crate::graph::Graph;
use crate::ops::host_blocks::block_len;
use crate::support::alloc::Grow;
use crate::support::error::Result;
use crate::support::ids::{TileId, VarId};
use crate::support::ranges::{chunks, even_piece, unite};
use crate::tensor::{Axis, Nest, Start};

/// With more partial results than this for one result, a middle stage pays, as in PopLibs.
pub(crate) const MOST_TERMS_IN_A_STAGE: usize = 64;
/// Receiving and adding fewer elements than this takes too little time to be worth another tile.
const ELEMENTS_WORTH_A_TILE: usize = 128;
/// Idle tiles help out if the terms that each tile would receive, as floats, take more than this share of its memory.
const MOST_MEMORY_FOR_TERMS: f64 = 0.25;
/// The host combines this many totals side by side: enough for long runs, and few enough for its first-level cache.
const HOST_STRIP: RangeInclusive<usize> = 512..=4096;

/// One tile's partial results for some consecutive results.
#[derive(Clone)]
pub(super) struct Partials {
    pub tile: TileId,
    pub results: Range<usize>,
    /// Where the first of them is stored.
    pub start: Start,
}

impl Partials {
    /// Its turn among the terms of a total.
    fn turn(&self) -> (VarId, usize, usize) {
        (self.start.var, self.start.offset, self.results.start)
    }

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

/// Visits stretches of results from the lowest up, each with the partial results that reach into it.
struct Sweep<'a> {
    coming: std::iter::Peekable<std::slice::Iter<'a, Partials>>,
    holders: Vec<&'a Partials>,
}

impl<'a> Sweep<'a> {
    /// `partials` are in order of their first results.
    fn new(partials: &'a [Partials]) -> Self {
        Sweep { coming: partials.iter().peekable(), holders: Vec::new() }
    }

    fn holders_of(&mut self, results: &Range<usize>) -> &[&'a Partials] {
        self.holders.retain(|partials| partials.results.end > results.start);
        self.holders
            .extend(std::iter::from_fn(|| self.coming.next_if(|next| next.results.start < results.end)));
        &self.holders
    }
}

/// Adds the terms that some partial results have for a stretch of results, each in its turn.
fn append_terms(holders: &[&Partials], results: &Range<usize>, nests: &mut Vec<Nest>) -> Result<()> {
    let mut in_turn = holders.to_vec();
    in_turn.retain(|partials| partials.results.start < results.end && results.start < partials.results.end);
    in_turn.sort_unstable_by_key(|partials| partials.turn());
    in_turn.into_iter().try_for_each(|partials| partials.nest(results).append_to(nests))
}

/// A stage that combines partial results.
///
/// Each group has totals of its own, and the groups' totals lie one after another. So if there is only one group, the
/// totals are the results.
pub(super) struct Combining {
    /// Its nests are over terms and totals.
    pub work: TileWork,
    /// Runs of totals, as the first total of each and the results that it stands for.
    runs: Vec<(usize, Range<usize>)>,
    /// Their `results` are numbers of totals.
    terms: Vec<Partials>,
}

impl Combining {
    pub fn num_totals(&self) -> usize {
        self.runs.last().map_or(0, |(first, results)| first + results.len())
    }

    /// Some of the totals as partial results for the next stage, once `tile` has stored them in `var`.
    pub fn partials(&self, tile: TileId, var: VarId, totals: Range<usize>) -> impl Iterator<Item = Partials> {
        let skipped = self.runs.partition_point(|(first, results)| first + results.len() <= totals.start);
        self.runs[skipped..].iter().take_while(move |(first, _)| *first < totals.end).map(
            move |(first, results)| {
                let own = totals.start.max(*first)..totals.end.min(first + results.len());
                let lowest = results.start + (own.start - first);
                Partials {
                    tile,
                    results: lowest..lowest + own.len(),
                    start: Start { var, offset: own.start },
                }
            },
        )
    }

    /// The same work in strips of totals that suit the host, each with nests over its terms and its own totals.
    pub fn host_strips(&self) -> Result<Vec<(Range<usize>, Vec<Nest>)>> {
        let mut terms = self.terms.clone();
        terms.sort_unstable_by_key(Partials::turn);
        terms.dedup_by(|next, kept| {
            let end = Start { offset: kept.start.offset + kept.results.len(), ..kept.start };
            let continues = (next.start, next.results.start) == (end, kept.results.end);
            if continues {
                kept.results.end = next.results.end;
            }
            continues
        });
        terms.sort_unstable_by_key(|partials| partials.results.start);
        let num_terms: usize = terms.iter().map(|partials| partials.results.len()).sum();
        let depth = num_terms.div_ceil(self.num_totals());
        let width = (block_len(num_terms) / depth).clamp(*HOST_STRIP.start(), *HOST_STRIP.end());
        let (mut strips, mut sweep) = (Vec::new(), Sweep::new(&terms));
        for totals in chunks(0..self.num_totals(), width.max(self.num_totals() / self.work.len())) {
            let mut nests = Vec::new();
            append_terms(sweep.holders_of(&totals), &totals, &mut nests)?;
            nests.iter_mut().for_each(|nest| nest.starts[1].offset -= totals.start);
            strips.try_push((totals, nests))?;
        }
        Ok(strips)
    }
}

/// Gives each group totals of its own, and puts their numbers in place of its results. Returns the runs of totals.
fn number_totals(groups: &mut [Vec<Partials>]) -> Result<Vec<(usize, Range<usize>)>> {
    let (mut runs, mut used) = (Vec::new(), 0);
    for group in groups {
        let mut covered: Vec<_> = group.iter().map(|partials| partials.results.clone()).collect();
        unite(&mut covered);
        let mut members = group.iter_mut().peekable();
        for results in covered {
            while let Some(partials) = members.next_if(|next| next.results.start < results.end) {
                let first = used + (partials.results.start - results.start);
                partials.results = first..first + partials.results.len();
            }
            runs.try_push((used, results.clone()))?;
            used += results.len();
        }
    }
    Ok(runs)
}

/// For each tile that holds terms, some tiles of its IPU that hold none, and take a part of its work.
type Helpers = FxHashMap<TileId, Vec<TileId>>;

/// `holders` are in order. They get no help unless they are short of memory, since more tiles take more exchange code.
fn helpers(graph: &Graph, holders: &[TileId], fair_share: usize) -> Helpers {
    // Tiles have the whole replica's numbers, so a virtual graph's own target would put them on the wrong IPUs.
    let (replica, mut helpers) = (&graph.root().replica, Helpers::default());
    if (fair_share * size_of::<f32>()) as f64 <= MOST_MEMORY_FOR_TERMS * replica.bytes_per_tile() as f64 {
        return helpers;
    }
    let own_tiles = graph.first_tile()..graph.first_tile() + graph.target().num_tiles();
    for on_ipu in holders.chunk_by(|a, b| replica.ipu_of(*a) == replica.ipu_of(*b)) {
        let is_idle = |tile: &TileId| {
            replica.ipu_of(*tile) == replica.ipu_of(on_ipu[0]) && on_ipu.binary_search(tile).is_err()
        };
        let idle: Vec<TileId> = own_tiles.clone().map(TileId::from).filter(is_idle).collect();
        if let each @ 1.. = idle.len() / on_ipu.len() {
            helpers.extend(on_ipu.iter().copied().zip(idle.chunks(each).map(<[_]>::to_vec)));
        }
    }
    helpers
}

pub(super) fn next_stage(graph: &Graph, partials: Vec<Partials>) -> Result<Combining> {
    let target = graph.target();
    let mut tiles: Vec<TileId> = partials.iter().map(|partials| partials.tile).collect();
    tiles.sort_unstable();
    tiles.dedup();
    // With most tiles busy anyway, PopLibs takes a somewhat wider fan-in before it adds a stage.
    let most_terms = match 2 * tiles.len() > target.num_tiles() {
        true => MOST_TERMS_IN_A_STAGE.max(2 * target.num_tiles().isqrt()),
        false => MOST_TERMS_IN_A_STAGE,
    };
    let terms: usize = partials.iter().map(|partials| partials.results.len()).sum();
    let fair_share = terms.div_ceil(tiles.len());
    let mut groups = groups(partials, most_terms);
    let runs = number_totals(&mut groups)?;
    let work = share_out(&groups, fair_share, &helpers(graph, &tiles, fair_share))?;
    // PopLibs gives a middle stage to consecutive tiles, wherever its terms are. It draws the first of them at random,
    // for which the middle IPU stands here.
    let ipus: Vec<&[TileId]> = tiles.chunk_by(|a, b| target.ipu_of(*a) == target.ipu_of(*b)).collect();
    let hosts = ipus[(ipus.len() - 1) / 2];
    let work = match groups.len() > 1 && ipus.len() > 1 && work.len() <= hosts.len() {
        true => hosts.iter().zip(work).map(|(&host, (_, nests))| (host, nests)).collect(),
        false => work,
    };
    Ok(Combining { work, runs, terms: groups.concat() })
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
/// That tile shares it evenly with its helpers.
fn share_out(groups: &[Vec<Partials>], fair_share: usize, helpers: &Helpers) -> Result<TileWork> {
    let mut tiles: FxHashMap<TileId, (usize, Vec<Nest>)> =
        groups.iter().flatten().map(|partials| (partials.tile, Default::default())).collect();
    for group in groups {
        let mut sweep = Sweep::new(group);
        for piece in pieces(group, fair_share) {
            let holders = sweep.holders_of(&piece);
            let held = |partials: &Partials| {
                partials.results.end.min(piece.end) - partials.results.start.max(piece.start)
            };
            let merit = |partials: &&&Partials| {
                (tiles[&partials.tile].0 / fair_share, Reverse(held(partials)), tiles[&partials.tile].0)
            };
            let Some(chosen) = holders.iter().min_by_key(merit) else { continue };
            let chosen = chosen.tile;
            tiles.entry(chosen).or_default().0 +=
                holders.iter().map(|partials| held(partials)).sum::<usize>();
            let others = helpers.get(&chosen).map_or(&[][..], Vec::as_slice);
            let parts = chunks(piece.clone(), piece.len().div_ceil(1 + others.len()));
            for (&tile, part) in std::iter::once(&chosen).chain(others).zip(parts) {
                append_terms(holders, &part, &mut tiles.entry(tile).or_default().1)?;
            }
        }
    }
    let mut work: Vec<_> = tiles.into_iter().map(|(tile, (_, nests))| (tile, nests)).collect();
    work.retain(|(_, nests)| !nests.is_empty());
    work.sort_unstable_by_key(|(tile, _)| *tile);
    Ok(work)
}
