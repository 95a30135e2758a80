//! The pass that lets neighbouring Copies share an exchange.
//!
//! The Copies of a run are sorted into rounds. Each goes into the first round after all the earlier Copies that it
//! depends on: those that write what it reads or writes, and those that read what it writes.
//!
//! ```text
//!   a[0] -> t[0]    round 0
//!   t[0] -> b[0]    round 1, since it reads what the first wrote
//!   a[1] -> t[1]    round 0
//!   t[1] -> b[1]    round 1
//! ```

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Context;
use super::blocks::BlockPath;
use super::code::{Code, Operation, Site, Step, TensorCopy};
use crate::support::alloc::Grow;
use crate::support::error::Result;
use crate::support::ids::VarId;
use crate::support::interval_map::IntervalMap;
use crate::tensor::{Block, Region};

/// Up to this many blocks of one variable are compared with each other, which takes no time for a long stride.
const FEW_BLOCKS: usize = 32;
/// The name of a merged step lists at most this many pairs of variables.
const PAIRS_NAMED: usize = 3;

/// The blocks of one variable that the Copies so far have read, or have written, each with its round.
enum History {
    Blocks(Vec<(Region, usize)>),
    /// The latest round for each element.
    Elements(IntervalMap<usize>),
}

impl History {
    /// The first round that comes after every one that has touched `block`.
    fn first_round_after(&self, block: &Block) -> Result<usize> {
        let mut first = 0;
        match self {
            History::Blocks(earlier) => {
                let region = Region::of(block.clone());
                for (touched, round) in earlier {
                    if *round >= first && touched.overlaps(&region)? {
                        first = round + 1;
                    }
                }
            }
            History::Elements(rounds) => block.for_each_span(&mut |span| {
                first = rounds.within(span).map(|(_, round)| round + 1).fold(first, usize::max);
                Ok(())
            })?,
        }
        Ok(first)
    }

    fn record(&mut self, block: &Block, round: usize) -> Result<()> {
        match self {
            History::Blocks(earlier) => earlier.try_push((Region::of(block.clone()), round)),
            History::Elements(rounds) => block.for_each_span(&mut |span| {
                let later: Vec<_> = rounds.within(span.clone()).filter(|(_, other)| *other > round).collect();
                rounds.paint(span, round);
                later.into_iter().for_each(|(elements, other)| rounds.paint(elements, other));
                Ok(())
            }),
        }
    }
}

/// A variable that one Copy of the run writes and another touches.
struct Contested {
    reads: History,
    writes: History,
}

fn contested_variables(copies: &[&TensorCopy]) -> FxHashMap<VarId, Contested> {
    let mut blocks = FxHashMap::<VarId, usize>::default();
    let mut written = FxHashSet::default();
    for copy in copies {
        written.extend(copy.written.blocks().iter().map(|block| block.var));
        for block in copy.read.blocks().iter().chain(copy.written.blocks()) {
            *blocks.entry(block.var).or_default() += 1;
        }
    }
    let history = |count: usize| match count {
        ..=FEW_BLOCKS => History::Blocks(Vec::new()),
        _ => History::Elements(IntervalMap::default()),
    };
    (blocks.into_iter().filter(|(var, count)| *count > 1 && written.contains(var)))
        .map(|(var, count)| (var, Contested { reads: history(count), writes: history(count) }))
        .collect()
}

/// The round of each Copy.
fn rounds(context: &Context, copies: &[&TensorCopy]) -> Result<Vec<usize>> {
    let mut contested = contested_variables(copies);
    let mut rounds = Vec::new();
    for TensorCopy { read, written, .. } in copies {
        context.watch.check()?;
        let mut round = 0;
        for block in read.blocks() {
            if let Some(Contested { writes, .. }) = contested.get(&block.var) {
                round = round.max(writes.first_round_after(block)?);
            }
        }
        for block in written.blocks() {
            if let Some(Contested { reads, writes }) = contested.get(&block.var) {
                round = round.max(reads.first_round_after(block)?).max(writes.first_round_after(block)?);
            }
        }
        for block in read.blocks() {
            contested.get_mut(&block.var).map_or(Ok(()), |variable| variable.reads.record(block, round))?;
        }
        for block in written.blocks() {
            contested.get_mut(&block.var).map_or(Ok(()), |variable| variable.writes.record(block, round))?;
        }
        rounds.try_push(round)?;
    }
    Ok(rounds)
}

fn copies_of(step: &Step) -> &[Arc<TensorCopy>] {
    if let Operation::Copies(copies) = &step.operation { copies } else { &[] }
}

/// Keeps the first of each group of equal items.
fn distinct<T: Eq + std::hash::Hash + Clone>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut seen = FxHashSet::default();
    items.filter(|item| seen.insert(item.clone())).collect()
}

fn merged_step(parts: &[&Step]) -> Step {
    let copies: Vec<_> = parts.iter().flat_map(|step| copies_of(step)).cloned().collect();
    let pairs = distinct(copies.iter().map(|copy| &copy.names));
    let named: Vec<String> =
        pairs.iter().take(PAIRS_NAMED).map(|[from, to]| format!("{from} -> {to}")).collect();
    let more = match pairs.len() - named.len() {
        0 => String::new(),
        rest => format!(" and {rest} more"),
    };
    Step {
        name: format!("copy {}{more}", named.join(", ")),
        source_lines: distinct(parts.iter().flat_map(|step| step.source_lines.iter().cloned())),
        operation: Operation::Copies(copies),
    }
}

/// The names of the blocks that hold all of `sites`.
fn common_prefix(sites: &[&Site]) -> BlockPath {
    sites.iter().fold(sites[0].prefix.clone(), |common, site| common.shared_with(&site.prefix))
}

struct Merger<'a> {
    context: &'a Context<'a>,
    code: &'a Code,
    sites: Vec<Site>,
    /// They are numbered on from the code's own steps.
    merged_steps: Vec<Step>,
    /// The number of each merged step, by the steps that it is made of.
    known: FxHashMap<Vec<usize>, usize>,
}

impl Merger<'_> {
    /// Appends a site for each round of a run of Copies.
    fn merge(&mut self, run: &[Site]) -> Result<()> {
        let steps = &self.code.steps;
        let copies: Vec<&TensorCopy> = run.iter().map(|site| &*copies_of(&steps[site.step])[0]).collect();
        let mut by_round: Vec<(usize, &Site)> = rounds(self.context, &copies)?.into_iter().zip(run).collect();
        by_round.sort_by_key(|(round, _)| *round);
        for round in by_round.chunk_by(|a, b| a.0 == b.0) {
            let sites: Vec<&Site> = round.iter().map(|(_, site)| *site).collect();
            let step = match sites[..] {
                [only] => only.step,
                _ => *self.known.entry(sites.iter().map(|site| site.step).collect()).or_insert_with(|| {
                    let parts: Vec<&Step> = sites.iter().map(|site| &steps[site.step]).collect();
                    self.merged_steps.push(merged_step(&parts));
                    steps.len() + self.merged_steps.len() - 1
                }),
            };
            self.sites.try_push(Site { step, prefix: common_prefix(&sites) })?;
        }
        Ok(())
    }
}

pub(super) fn merge_copies(context: &Context, mut code: Code) -> Result<Code> {
    // No run crosses the edge of a segment, nor that of the steps which a shortcut stands for.
    let spans = code.segments.iter().chain(code.offers.iter().map(|offer| &offer.sites));
    let edges: BTreeSet<usize> = spans.flat_map(|sites| [sites.start, sites.end]).collect();
    let is_copy = |site: &Site| !copies_of(&code.steps[site.step]).is_empty();
    let (sites, merged_steps, known) = Default::default();
    let mut merger = Merger { context, code: &code, sites, merged_steps, known };
    let mut new_edges = FxHashMap::from_iter([(0, 0)]);
    for (&start, &end) in edges.iter().zip(edges.iter().skip(1)) {
        for run in code.sites[start..end].chunk_by(|a, b| is_copy(a) && is_copy(b)) {
            match run {
                [only] => merger.sites.try_push(only.clone())?,
                _ => merger.merge(run)?,
            }
        }
        new_edges.insert(end, merger.sites.len());
    }

    let Merger { sites, merged_steps, .. } = merger;
    let bodies = code.programs.iter_mut().chain(&mut code.functions).map(|body| &mut body.sites);
    for sites in bodies.chain(&mut code.segments).chain(code.offers.iter_mut().map(|offer| &mut offer.sites))
    {
        *sites = new_edges[&sites.start]..new_edges[&sites.end];
    }
    code.sites = sites;
    code.steps.extend(merged_steps);
    drop_unused_steps(&mut code);
    Ok(code)
}

/// Also numbers the steps in the order of their first sites, so that errors are found in the order of the text.
fn drop_unused_steps(code: &mut Code) {
    let mut old: Vec<Option<Step>> = code.steps.drain(..).map(Some).collect();
    let mut numbers = vec![0; old.len()];
    for site in &mut code.sites {
        if let Some(step) = old[site.step].take() {
            numbers[site.step] = code.steps.len();
            code.steps.push(step);
        }
        site.step = numbers[site.step];
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::{Bench, with_context};
    use super::*;
    use crate::Program;

    /// How many Copies each exchange has, given the rows of one matrix that each Copy reads and writes.
    fn sizes_of_rounds(copies: impl IntoIterator<Item = (usize, usize)>) -> Result<Vec<usize>> {
        let bench = Bench::new(1, 4)?;
        let rows = bench.rows(200, 3)?;
        let copy = |(from, to)| Program::copy(&rows.index(from)?, &rows.index(to)?);
        let program = Program::sequence(copies.into_iter().map(copy).collect::<Result<Vec<_>>>()?)?;
        with_context(&bench.graph, program, |context, code| {
            let code = merge_copies(context, code)?.verified();
            Ok((0..code.sites.len()).map(|site| copies_of(code.step_at(site)).len()).collect())
        })
    }

    #[test]
    fn each_kind_of_dependence_begins_a_round() -> Result<()> {
        assert_eq!(sizes_of_rounds([(0, 1), (0, 2), (3, 4)])?, [3]);
        assert_eq!(sizes_of_rounds([(0, 1), (1, 2)])?, [1, 1]);
        assert_eq!(sizes_of_rounds([(0, 1), (2, 1)])?, [1, 1]);
        assert_eq!(sizes_of_rounds([(0, 1), (2, 0)])?, [1, 1]);
        Ok(())
    }

    #[test]
    fn interleaved_chains_share_their_rounds() -> Result<()> {
        let chains = (0..50).flat_map(|i| [(i, 50 + i), (50 + i, 100 + i)]);
        assert_eq!(sizes_of_rounds(chains)?, [50, 50]);
        Ok(())
    }
}
