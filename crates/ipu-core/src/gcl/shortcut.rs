//! An all-reduce across replicas in one pass over the host's memory.
//!
//! Each vertex combines part of one piece from all members of each group, in the ring's order and with its roundings,
//! and writes the result to all of them.

use bytemuck::{cast_slice, cast_slice_mut};

use super::CollectiveOperator;
use super::cross_replica::Groups;
use super::ring::{Chain, Part};
use crate::graph::{Argument, Shortcut};
use crate::numeric::Type;
use crate::ops::builder::Builder;
use crate::ops::vm::{Formula, Routine, Writing};
use crate::ops::{BinaryOp, Expr};
use crate::support::bytes::{LINE_BYTES, Line, WORTH_STREAMING, copy_slice, streaming};
use crate::support::error::{Cause, Result};
use crate::support::ranges::chunks;
use crate::tensor::{Region, Tensor};
use crate::vertex::builtin::{Fields, HostKernel, builtin};
use crate::vertex::kernel::{Field, Layout, Role};
use crate::vertex::view::{Run, RunMut};
use crate::vertex::walk::SourceRun;

/// Each member is read for this long at a time, and the running results stay in the second-level cache.
const BLOCK_BYTES: usize = 32 << 10;
/// The most that one vertex takes, so that threads can share the work evenly.
const VERTEX_BYTES: usize = 256 << 10;
/// But no share has more vertices than this for its length alone.
const MOST_VERTICES: usize = 1024;
/// A view whose runs are shorter than this on average is gathered faster by the ring's own steps.
const SHORT_RUN: usize = 64;

/// Its fields are an input, an output, the rank that owns them, and whether they are in a piece's second half.
struct AllReduce {
    groups: Groups,
    chains: Vec<Chain>,
    element_type: Type,
    /// From an element to a running result.
    begin: Routine,
    /// Takes an element into a running result.
    hop: Routine,
    /// Combines two running results.
    meet: Routine,
    finish: Option<Routine>,
    streams: bool,
}

impl AllReduce {
    /// Leaves in the first buffer the result for the elements that `member` finds at each distance from their owner.
    fn combine<'m>(
        &self,
        member: impl Fn(isize) -> &'m [u8],
        part: Part,
        [total, second, spare]: &mut [Vec<Line>; 3],
    ) -> Result<(), Cause> {
        let bytes = member(0).len();
        // Each result goes to the spare buffer, which then changes places with the running one.
        let mut apply = |routine: &Routine, running: &mut Vec<Line>, other: &[u8]| {
            let inputs = [other, &cast_slice(running)[..bytes]]
                .map(|elements| SourceRun::Elements(Run::of_bytes(self.element_type, elements)));
            let result = RunMut::of_bytes(self.element_type, &mut cast_slice_mut(spare)[..bytes]);
            let outcome = routine.evaluator_for_nearest().evaluate_run(&inputs, result, Writing::Cached);
            std::mem::swap(running, spare);
            outcome
        };
        let chains =
            self.chains.iter().filter(|chain| chain.hops > 0 && [part, Part::Whole].contains(&chain.part));
        for (nth, &Chain { direction, hops, .. }) in chains.enumerate() {
            // The owner's element joins the first chain to arrive.
            let (running, nearest) = if nth == 0 { (&mut *total, 0) } else { (&mut *second, 1) };
            apply(&self.begin, running, member(-direction * hops as isize))?;
            for distance in (nearest..hops).rev() {
                apply(&self.hop, running, member(-direction * distance as isize))?;
            }
            if nth > 0 {
                apply(&self.meet, total, &cast_slice(second)[..bytes])?;
            }
        }
        self.finish.as_ref().map_or(Ok(()), |finish| apply(finish, total, member(0)))
    }
}

impl HostKernel for AllReduce {
    fn run(&self, mut fields: Fields) -> Result<(), Cause> {
        let (inputs, mut unwritten) = (fields.input_of_each_replica(), fields.output_of_each_replica());
        let rank = fields.state::<u32>() as usize;
        let part = if fields.state::<u32>() == 0 { Part::FirstHalf } else { Part::SecondHalf };
        let (groups, bytes) = (self.groups, inputs[0].len());
        let mut buffers = [(); 3].map(|()| vec![Line([0; 64]); bytes.min(BLOCK_BYTES).div_ceil(LINE_BYTES)]);
        streaming(|streamer| {
            for owner in (0..groups.replicas).filter(|&replica| groups.rank(replica) == rank) {
                let member = |distance: isize| groups.member(owner, rank + groups.row(distance));
                for block in chunks(0..bytes, BLOCK_BYTES) {
                    self.combine(|distance| &inputs[member(distance)][block.clone()], part, &mut buffers)?;
                    let total = &cast_slice(&buffers[0])[..block.len()];
                    for replica in (0..groups.size as isize).map(member) {
                        let to;
                        (to, unwritten[replica]) =
                            std::mem::take(&mut unwritten[replica]).split_at_mut(block.len());
                        if self.streams { streamer.copy(total, to) } else { copy_slice(total, to) }
                    }
                }
            }
            Ok(())
        })
    }
}

/// Where a share has to be cut for each part to be contiguous, in one half of one piece, and not too long.
fn cuts(regions: [Region; 2], piece: usize, longest: usize) -> Result<Vec<usize>> {
    let len = regions[0].len();
    let mut cuts: Vec<usize> = (0..len).step_by(longest).collect();
    cuts.extend((0..len).step_by(piece).flat_map(|start| [start, len.min(start + piece / 2)]));
    for region in regions {
        let mut end = 0;
        region.for_each_run(|_, run| {
            end += run.len();
            cuts.push(end);
            Ok(())
        })?;
    }
    cuts.sort_unstable();
    cuts.dedup();
    Ok(cuts)
}

impl Builder<'_> {
    /// A shortcut for an all-reduce by these chains, unless it would not be quicker.
    ///
    /// The inputs and the outputs are each IPU's share, flat.
    pub(super) fn all_reduce_shortcut(
        &self,
        [inputs, outputs]: [&[Tensor]; 2],
        groups: Groups,
        op: CollectiveOperator,
        hop: BinaryOp,
        chains: Vec<Chain>,
    ) -> Result<Option<Shortcut>> {
        let element_type = inputs[0].element_type();
        let (mut vertices, mut bytes) = (Vec::new(), 0usize);
        for (input, output) in inputs.iter().zip(outputs).filter(|(input, _)| input.num_elements() > 0) {
            let len = input.num_elements();
            let regions = [input.region()?, output.region()?];
            if regions.iter().any(|region| region.num_runs() > SHORT_RUN + len / SHORT_RUN) {
                return Ok(None);
            }
            bytes = bytes.saturating_add(len * element_type.size());
            let piece = len.div_ceil(groups.size);
            let longest = (VERTEX_BYTES / element_type.size()).max(len / MOST_VERTICES);
            for ends in cuts(regions, piece, longest)?.windows(2) {
                vertices.push([
                    Argument::Tensor(input.slice(ends[0]..ends[1], 0)?),
                    Argument::Tensor(output.slice(ends[0]..ends[1], 0)?),
                    Argument::value((ends[0] / piece) as u32),
                    Argument::value(u32::from(ends[0] % piece >= piece / 2)),
                ]);
            }
        }

        // In the order in which `AllReduce::combine` passes them.
        let operands = [(); 2].map(|()| Tensor::placeholder(element_type));
        let [other, running] = operands.each_ref().map(Expr::from);
        let code = |expr: Expr| Formula::of_operands(&expr, &operands, self.target().accurate_half());
        let term = op.before_hops(&other);
        let entry = AllReduce {
            groups,
            chains,
            element_type,
            hop: code(Expr::binary(hop, &running, term.as_ref().unwrap_or(&other)))?,
            // The ring only copies the first element, so an infinity stays one.
            begin: match term {
                Some(term) => code(term)?,
                None => Formula::of_operands(&other, &operands, false)?,
            },
            meet: code(Expr::binary(hop, &running, &other))?,
            finish: op.after_hops(&running, groups.size).map(code).transpose()?,
            streams: bytes.saturating_mul(groups.replicas) >= WORTH_STREAMING,
        };
        let fields = [
            ("in", Role::Input, element_type),
            ("out", Role::Output, element_type),
            ("owner", Role::State, Type::UnsignedInt),
            ("is_second_half", Role::State, Type::UnsignedInt),
        ];
        let fields =
            fields.map(|(name, role, element_type)| Field::new(name, role, element_type, Layout::Contiguous));
        let kind = builtin("gcl::AllReduce".to_owned(), fields.into(), entry);
        Ok(Some(Shortcut { spans_replicas: true, ..Shortcut::new(&self.name, kind, &vertices) }))
    }
}

#[cfg(test)]
mod tests {
    use crate::compile::{Options, compile};
    use crate::gcl::{CollectiveOperator, all_reduce_cross_replica};
    use crate::support::observer::{Unobserved, Watch};
    use crate::vertex::kernel::Mode;
    use crate::{Graph, IpuModel, Result, Sequence, Type, ops};

    /// Tests that compare the two modes would prove nothing if both took the same way.
    #[test]
    fn only_the_fast_machine_has_shortcuts() -> Result<()> {
        let device = IpuModel { num_ipus: 2, tiles_per_ipu: 4, ..IpuModel::default() }.create_device()?;
        let graph = Graph::replicated(device.target(), 2)?;
        let mut program = Sequence::new();
        let t = graph.add_variable(Type::Float, &[100, 100], "t")?;
        graph.map_linearly(&t, &Default::default())?;
        let product = ops::matmul(&graph, &t, &t, &Default::default(), &mut program, "")?;
        all_reduce_cross_replica(
            &graph,
            &product,
            CollectiveOperator::Add,
            &mut program,
            &Default::default(),
        )?;
        for (mode, shortcuts) in [(Mode::Fast, 2), (Mode::Checked, 0)] {
            let executable = compile(
                &graph,
                &program.clone().into(),
                Options { mode, ..Options::ESTIMATING },
                &Watch::new(&Unobserved, ""),
            )?;
            assert_eq!(executable.shortcuts.list.len(), shortcuts);
        }
        Ok(())
    }
}
