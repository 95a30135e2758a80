//! Collectives between the ranks of one replica. Row `r` of a tensor lies on rank `r`: one IPU, or several.

use std::ops::Range;

use super::ring::{Hop, Part, Pass, Ring, on_ipu, ranges_by_ipu, select, spread, twin_in};
use super::{Chunk, Chunks, CollectiveOperator, CollectiveOptions, CommGroup};
use crate::graph::{Graph, Program, Sequence};
use crate::ops::builder::{Builder, build};
use crate::support::error::{Result, ensure, fail};
use crate::support::ranges::even_cut;
use crate::support::text::counted;
use crate::tensor::{Tensor, concat};

/// The IPUs with one offset in their ranks make a ring of their own, and all of those rings turn together.
struct Ranks {
    /// For each offset, the elements of a row that it holds, and where their pieces begin.
    shares: Vec<(Vec<Range<usize>>, Vec<usize>)>,
    ranks: usize,
    /// A copy of the rows: for each ring position, for each offset.
    work: Vec<Vec<Tensor>>,
}

/// The ring runs up the even ranks and down the odd, so each hop is one link of the ladder.
fn position_of(rank: usize, ranks: usize) -> usize {
    if rank.is_multiple_of(2) { rank / 2 } else { ranks - 1 - rank / 2 }
}

impl Ranks {
    fn of(graph: &Graph, tensor: &Tensor, options: &CollectiveOptions) -> Result<Ranks> {
        ensure!(options.group == CommGroup::default(), Value, "a collective within a replica takes no group");
        let (ranks, ipus) = (tensor.dim(0)?, graph.target().num_ipus);
        ensure!(
            ranks > 0 && ipus.is_multiple_of(ranks),
            Value,
            "the rows of {} do not divide the graph's {}",
            tensor.describe(),
            counted(ipus, "IPU")
        );
        let (width, mut shares) = (ipus / ranks, Vec::new());
        for rank in 0..ranks {
            let by_ipu = ranges_by_ipu(graph, &tensor.index(rank)?)?;
            let own = rank * width..(rank + 1) * width;
            if let Some(stray) = (0..ipus).find(|ipu| !own.contains(ipu) && !by_ipu[*ipu].is_empty()) {
                fail!(
                    TileMapping,
                    "row {rank} of {} is partly on IPU {stray}, but its rank has IPUs {} to {}",
                    tensor.describe(),
                    own.start,
                    own.end - 1
                );
            }
            for ranges in by_ipu.into_iter().take(if rank == 0 { width } else { 0 }) {
                let len = ranges.iter().map(Range::len).sum();
                shares.push((ranges, (0..=ranks).map(|piece| even_cut(len, ranks, piece)).collect()));
            }
        }
        Ok(Ranks { shares, ranks, work: vec![Vec::new(); ranks] })
    }

    /// Each IPU's rank's position and its offset, in order of IPU.
    fn ipus(&self) -> impl Iterator<Item = (usize, usize)> + use<> {
        let (ranks, width) = (self.ranks, self.shares.len());
        (0..ranks * width).map(move |ipu| (position_of(ipu / width, ranks), ipu % width))
    }

    fn allocate(&mut self, builder: &mut Builder, like: &Tensor) -> Result<()> {
        for (ipu, (position, offset)) in self.ipus().enumerate() {
            self.work[position]
                .push(builder.variable(like.element_type(), &[self.shares[offset].1[self.ranks]])?);
            let graph = on_ipu(builder.graph, ipu)?;
            (0..self.ranks)
                .try_for_each(|piece| spread(&graph, &self.piece(position, offset, piece)?, self.ranks))?;
        }
        builder.steps.add(Program::write_undef(&self.all_work()?))
    }

    fn piece(&self, position: usize, offset: usize, piece: usize) -> Result<Tensor> {
        let bounds = &self.shares[offset].1;
        self.work[position][offset].slice(bounds[piece]..bounds[piece + 1], 0)
    }

    fn all_work(&self) -> Result<Tensor> {
        concat(
            &self.ipus().map(|(position, offset)| self.work[position][offset].clone()).collect::<Vec<_>>(),
            0,
        )
    }

    /// A tensor like the input, in the order of [`Ranks::all_work`].
    fn in_work_order(&self, tensor: &Tensor) -> Result<Tensor> {
        let part = |ipu: usize| {
            select(&tensor.index(ipu / self.shares.len())?, &self.shares[ipu % self.shares.len()].0)
        };
        concat(&(0..self.ranks * self.shares.len()).map(part).collect::<Result<Vec<_>>>()?, 0)
    }

    /// For each IPU, the piece `slot` on from its own, as the member `shift` further on holds it.
    fn view(&self, slot: isize, shift: isize, part: Part) -> Result<Tensor> {
        let round =
            |position: usize, by: isize| (position as isize + by).rem_euclid(self.ranks as isize) as usize;
        let piece = |(position, offset)| {
            part.of(&self.piece(round(position, shift), offset, round(position, slot))?)
        };
        concat(&self.ipus().map(piece).collect::<Result<Vec<_>>>()?, 0)
    }

    fn reduce(
        &mut self,
        builder: &mut Builder,
        tensor: &Tensor,
        op: CollectiveOperator,
        gathers: bool,
        options: &CollectiveOptions,
    ) -> Result<()> {
        let hop = op.hop(tensor)?;
        self.allocate(builder, tensor)?;
        builder.copy(&self.in_work_order(tensor)?, &self.all_work()?)?;
        builder.reduce_round(self, &self.all_work()?, op, hop, gathers, options).map(drop)
    }

    fn gathered(&self, builder: &mut Builder, like: &Tensor) -> Result<Tensor> {
        let out = builder.graph.clone_tensor(like, &builder.name)?;
        builder.copy(&self.all_work()?, &self.in_work_order(&out)?).map(|()| out)
    }
}

impl Ring for Ranks {
    fn copied_to(&self, scratch: &Graph, graph: &Graph) -> Result<Box<dyn Ring>> {
        let twins = |rows: &Vec<Tensor>| rows.iter().map(|row| twin_in(scratch, graph, row)).collect();
        let work = self.work.iter().map(twins).collect::<Result<_>>()?;
        Ok(Box::new(Ranks { shares: self.shares.clone(), ranks: self.ranks, work }))
    }

    fn members(&self) -> usize {
        self.ranks
    }

    fn slot(&self, slot: isize, part: Part) -> Result<Tensor> {
        self.view(slot, 0, part)
    }

    fn exchange(&self, name: &str, hops: Vec<Hop>) -> Result<Program> {
        let sources = hops
            .iter()
            .map(|hop| self.view(hop.from - hop.direction, -hop.direction, hop.part))
            .collect::<Result<Vec<_>>>()?;
        let destinations: Vec<Tensor> = hops.into_iter().map(|hop| hop.into).collect();
        Program::block(Program::copy(&concat(&sources, 0)?, &concat(&destinations, 0)?)?, name)
    }
}

/// Combines the rows, and leaves a piece of the result on each IPU.
///
/// Of the `L` elements that the IPUs with one offset hold of each row, piece `j` of `n` is from `L j / n` up to
/// `L (j + 1) / n`, and goes to the rank at position `j` of the ring.
pub fn reduce_scatter_within_replica(
    graph: &Graph,
    tensor: &Tensor,
    op: CollectiveOperator,
    program: &mut Sequence,
    options: &CollectiveOptions,
) -> Result<Chunks> {
    build(graph, program, &options.name, "reduce_scatter", |builder| {
        let mut ranks = Ranks::of(graph, tensor, options)?;
        ranks.reduce(builder, tensor, op, false, options)?;
        let chunk = |(position, offset)| {
            Ok(Chunk::new(
                graph.clone_tensor(&ranks.piece(position, offset, position)?, &builder.name)?,
                position,
                offset,
            ))
        };
        let chunks: Vec<Chunk> = ranks.ipus().map(chunk).collect::<Result<_>>()?;
        builder.copy(
            &ranks.slot(0, Part::Whole)?,
            &concat(&chunks.iter().map(|chunk| chunk.tensor.clone()).collect::<Vec<_>>(), 0)?,
        )?;
        Ok(Chunks::new(chunks, tensor.clone()))
    })
}

/// Gives every rank all of the chunks, in order of index, with the shape and mapping of the original input.
pub fn all_gather_within_replica(
    graph: &Graph,
    chunks: &Chunks,
    program: &mut Sequence,
    options: &CollectiveOptions,
) -> Result<Tensor> {
    build(graph, program, &options.name, "all_gather", |builder| {
        let like = &chunks.original_input;
        builder.check_inputs(chunks.chunks.iter().map(|chunk| &chunk.tensor).chain([like]))?;
        let mut ranks = Ranks::of(graph, &chunks.original_input, options)?;
        let ipus = ranks.ipus().count();
        ensure!(
            chunks.chunks.len() == ipus,
            Value,
            "{} needs a chunk for each of {}, not {}",
            like.describe(),
            counted(ipus, "IPU"),
            chunks.chunks.len()
        );
        let find = |(index, offset)| match chunks
            .chunks
            .iter()
            .find(|chunk| (chunk.index, chunk.offset) == (index, offset))
        {
            Some(chunk) => chunk.tensor.flatten(),
            None => fail!(Value, "no chunk of {} has index {index} and offset {offset}", like.describe()),
        };
        for (offset, (_, bounds)) in ranks.shares.iter_mut().enumerate() {
            let expected = bounds[ranks.ranks];
            for index in 0..ranks.ranks {
                bounds[index + 1] = bounds[index] + find((index, offset))?.num_elements();
            }
            let found = bounds[ranks.ranks];
            ensure!(
                found == expected,
                Value,
                "the chunks at offset {offset} have {found} elements, but a row of {} has {expected} there",
                like.describe()
            );
        }
        ranks.allocate(builder, like)?;
        builder.copy(
            &concat(&ranks.ipus().map(find).collect::<Result<Vec<_>>>()?, 0)?,
            &ranks.slot(0, Part::Whole)?,
        )?;
        builder.go_round(&ranks, &[Pass::AllGather], options.method)?;
        ranks.gathered(builder, like)
    })
}

/// Combines the rows, and gives every rank the result, with the shape and mapping of `tensor`.
pub fn all_reduce_within_replica(
    graph: &Graph,
    tensor: &Tensor,
    op: CollectiveOperator,
    program: &mut Sequence,
    options: &CollectiveOptions,
) -> Result<Tensor> {
    build(graph, program, &options.name, "all_reduce", |builder| {
        let mut ranks = Ranks::of(graph, tensor, options)?;
        ranks.reduce(builder, tensor, op, true, options)?;
        ranks.gathered(builder, tensor)
    })
}
