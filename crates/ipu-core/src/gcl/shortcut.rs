//! An all-reduce across replicas in one pass over the host's memory.
//!
//! The replica that owns a piece combines it from all members, in the ring's order and with its roundings, and writes
//! the result to all of them.

use super::CollectiveOperator;
use super::cross_replica::Groups;
use super::ring::{Chain, Part};
use crate::graph::{Argument, Shortcut};
use crate::numeric::Type;
use crate::ops::builder::Builder;
use crate::ops::draft::builtin;
use crate::ops::vm::{Formula, Lane, Routine, Writing};
use crate::ops::{BinaryOp, Expr};
use crate::support::bytes::{LINE_BYTES, Line, Streamer, WORTH_STREAMING, copy_bytes};
use crate::support::error::{Cause, Result};
use crate::support::ranges::chunks;
use crate::tensor::{Region, Tensor};
use crate::vertex::kernel::{Call, Entry, Field, Layout, Role};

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
    /// Returns the buffer with the result for `len` elements, which `member` finds at a distance from their owner.
    ///
    /// # Safety
    /// All of those addresses, and the buffers, must have room for so many elements, apart from each other.
    unsafe fn combine(
        &self,
        member: impl Fn(isize) -> *mut u8,
        part: Part,
        len: usize,
        [mut total, mut second, mut spare]: [*mut u8; 3],
    ) -> Result<*mut u8, Cause> {
        let lane = |data| Lane { data, stride: self.element_type.size() as isize };
        // Each result goes to the spare buffer, which then changes places with the running one.
        let mut apply = |code: &Routine, running: &mut *mut u8, other: *mut u8| {
            let lanes = [lane(other), lane(*running), lane(spare)];
            std::mem::swap(running, &mut spare);
            // SAFETY: passed on from the caller.
            code.with_evaluator(len, 0, |evaluator| unsafe {
                evaluator.evaluate_run(&lanes, len, Writing::Apart)
            })
        };
        let chains =
            self.chains.iter().filter(|chain| chain.hops > 0 && [part, Part::Whole].contains(&chain.part));
        for (nth, &Chain { direction, hops, .. }) in chains.enumerate() {
            // The owner's element joins the first chain to arrive.
            let (running, nearest) = if nth == 0 { (&mut total, 0) } else { (&mut second, 1) };
            apply(&self.begin, running, member(-direction * hops as isize))?;
            for distance in (nearest..hops).rev() {
                apply(&self.hop, running, member(-direction * distance as isize))?;
            }
            if nth > 0 {
                apply(&self.meet, &mut total, second)?;
            }
        }
        if let Some(finish) = &self.finish {
            apply(finish, &mut total, second)?;
        }
        Ok(total)
    }
}

impl Entry for AllReduce {
    unsafe fn call(&self, call: &Call) -> Result<(), Cause> {
        let mut arguments = call.arguments();
        let (input, output) = (arguments.array(), arguments.array());
        let owner = arguments.state::<u32>() as usize;
        let is_second_half = arguments.state::<u32>() != 0;
        if self.groups.rank(call.replica) != owner {
            return Ok(());
        }
        let part = if is_second_half { Part::SecondHalf } else { Part::FirstHalf };
        let at = |field: *mut u8, distance: isize| {
            let member = self.groups.member(call.replica, owner + self.groups.row(distance));
            field.wrapping_offset((member as isize - call.replica as isize) * call.replica_bytes as isize)
        };
        let size = self.element_type.size();
        let mut buffers = [const { std::mem::MaybeUninit::<[Line; BLOCK_BYTES / LINE_BYTES]>::uninit() }; 3];
        let buffers = buffers.each_mut().map(|buffer| buffer.as_mut_ptr().cast::<u8>());
        let mut streamer = Streamer::default();
        for block in chunks(0..input.count() * size, BLOCK_BYTES) {
            let from = input.data.wrapping_add(block.start);
            let to = output.data.wrapping_add(block.start);
            // SAFETY: a shortcut that spans replicas runs only with all of them in this process, laid out alike. No
            // vertex writes the input, and of each group only the owner comes here to write the output.
            unsafe {
                let total = self.combine(|distance| at(from, distance), part, block.len() / size, buffers)?;
                for to in (0..self.groups.size).map(|distance| at(to, distance as isize)) {
                    match self.streams {
                        true => streamer.copy(total, to, block.len()),
                        false => copy_bytes(total, to, block.len()),
                    }
                }
            }
        }
        Ok(())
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
