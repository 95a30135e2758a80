//! Collectives between replicas, each in one pass over the host's memory.
//!
//! A vertex of a reduction combines part of one piece from all members of each group, in the ring's order and with its
//! roundings, and writes the result to whoever gets it. The other collectives only copy. All go through their views in
//! the order in which those are stored.

use bytemuck::{cast_slice, cast_slice_mut};
use smallvec::smallvec;

use super::CollectiveOperator;
use super::cross_replica::Groups;
use super::ring::{Chain, Part};
use crate::graph::{Port, Shortcut};
use crate::numeric::Type;
use crate::ops::builder::Builder;
use crate::ops::draft::{Draft, FieldValue};
use crate::ops::host_blocks::host_blocks;
use crate::ops::vm::{Formula, Routine, Writing};
use crate::ops::{BinaryOp, Expr};
use crate::support::alloc::filled;
use crate::support::bytes::{LINE_BYTES, Line, WORTH_STREAMING};
use crate::support::error::{Cause, Result};
use crate::tensor::{Array, Axis, Nest, Region, Tensor, nests_of};
use crate::vertex::builtin::{Fields, HostKernel, builtin};
use crate::vertex::kernel::{Field, Role};
use crate::vertex::view::{Run, RunMut, View};
use crate::vertex::walk::SourceRun;

/// Each member is read for this long at a time, and the running results stay in the second-level cache.
const BLOCK_BYTES: usize = 32 << 10;
/// Rows whose elements are interleaved share their cache lines, so a block of all of them has to stay in the cache.
const INTERLEAVED_BLOCK_BYTES: usize = 1 << 10;
/// Blocks grow rather than make many more regions than this, so that compiling takes no longer for more elements.
const MOST_REGIONS: usize = 1 << 14;

/// Who gets the result for a piece.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Receivers {
    Owner,
    All,
}

/// Its fields are regions of input and of output, and two words: the rank that owns them, and whether they are in a
/// piece's second half.
struct Combine {
    receivers: Receivers,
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

impl Combine {
    /// Leaves in the first buffer the result for the elements that `member` finds at each distance from their owner.
    fn combine<'m>(
        &self,
        member: impl Fn(isize) -> View<'m>,
        part: Part,
        [total, second, spare, gathered]: &mut [Vec<Line>; 4],
    ) -> Result<(), Cause> {
        let bytes = member(0).num_bytes();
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
            apply(&self.begin, running, member(-direction * hops as isize).in_order(gathered)?)?;
            for distance in (nearest..hops).rev() {
                apply(&self.hop, running, member(-direction * distance as isize).in_order(gathered)?)?;
            }
            if nth > 0 {
                apply(&self.meet, total, &cast_slice(second)[..bytes])?;
            }
        }
        // The last routine uses only the running result, so any bytes serve as its other operand.
        self.finish.as_ref().map_or(Ok(()), |finish| apply(finish, total, &cast_slice(second)[..bytes]))
    }
}

impl HostKernel for Combine {
    fn run(&self, mut fields: Fields) -> Result<(), Cause> {
        let (inputs, outputs) = (fields.replicated_inputs(), fields.replicated_outputs());
        let (words, groups) = (fields.words(), self.groups);
        let (rank, part) =
            (words[0] as usize, if words[1] == 0 { Part::FirstHalf } else { Part::SecondHalf });
        let most_bytes = inputs.iter().map(|input| input.of(0).num_bytes()).max().unwrap_or(0);
        let buffer = || filled(Line([0; LINE_BYTES]), most_bytes.div_ceil(LINE_BYTES));
        let mut buffers = [buffer()?, buffer()?, buffer()?, Vec::new()];
        let receivers = if self.receivers == Receivers::All { groups.size as isize } else { 1 };
        for (input, mut output) in inputs.iter().zip(outputs) {
            for owner in (0..groups.replicas).filter(|&replica| groups.rank(replica) == rank) {
                let member = |distance: isize| groups.member(owner, rank + groups.row(distance));
                self.combine(|distance| input.of(member(distance)), part, &mut buffers)?;
                let total = &cast_slice(&buffers[0])[..input.of(owner).num_bytes()];
                for replica in (0..receivers).map(member) {
                    output.of(replica).write_in_order(total, self.streams)?;
                }
            }
        }
        Ok(())
    }
}

/// Gives each member of a group a row from every member. For each nest, its fields have a region of each row.
struct Deal {
    groups: Groups,
    /// A member has one row for all the others, or else one for each.
    rows_sent: usize,
    streams: bool,
}

impl HostKernel for Deal {
    fn run(&self, mut fields: Fields) -> Result<(), Cause> {
        let (inputs, mut outputs) = (fields.replicated_inputs(), fields.replicated_outputs());
        let (groups, mut gathered) = (self.groups, Vec::new());
        for (sent, received) in inputs.chunks(self.rows_sent).zip(outputs.chunks_mut(groups.size)) {
            for sender in 0..groups.replicas {
                for rank in 0..groups.size {
                    let row = sent[rank % self.rows_sent].of(sender).in_order(&mut gathered)?;
                    received[groups.rank(sender)]
                        .of(groups.member(sender, rank))
                        .write_in_order(row, self.streams)?;
                }
            }
        }
        Ok(())
    }
}

/// The same for rows whose elements are interleaved. For each nest, its fields have one region with all of the rows.
///
/// It sorts the elements of a whole group in a buffer, so that each cache line is read once and written once.
struct DealInterleaved {
    groups: Groups,
}

impl HostKernel for DealInterleaved {
    fn run(&self, mut fields: Fields) -> Result<(), Cause> {
        let (inputs, outputs, groups) =
            (fields.replicated_inputs(), fields.replicated_outputs(), self.groups);
        let mut gathered = Vec::new();
        for (input, mut output) in inputs.iter().zip(outputs) {
            let bytes = input.of(0).num_bytes();
            let (mut dealt, row_bytes) = (filled(0, groups.size * bytes)?, bytes / groups.size);
            for first in (0..groups.replicas).filter(|&replica| groups.rank(replica) == 0) {
                for sender in 0..groups.size {
                    let rows = input.of(groups.member(first, sender)).in_order(&mut gathered)?;
                    for (row, received) in rows.chunks(row_bytes).zip(dealt.chunks_mut(bytes)) {
                        received[sender * row_bytes..][..row_bytes].copy_from_slice(row);
                    }
                }
                for (receiver, rows) in dealt.chunks(bytes).enumerate() {
                    output.of(groups.member(first, receiver)).write_in_order(rows, false)?;
                }
            }
        }
        Ok(())
    }
}

/// A nest over `rows` input arrays and as many outputs, as one over two arrays that has a further loop for the rows.
fn stacked(nest: &Nest, rows: usize) -> Option<Nest> {
    let gap = |first: usize| nest.starts[first + 1].offset as isize - nest.starts[first].offset as isize;
    let is_regular = |first: usize| {
        (first..first + rows - 1).all(|array| {
            let are_alike = |axis: &Axis| axis.strides[array] == axis.strides[array + 1];
            gap(array) == gap(first)
                && nest.starts[array].var == nest.starts[array + 1].var
                && nest.axes.iter().all(are_alike)
        })
    };
    let own = nest
        .axes
        .iter()
        .map(|axis| Axis { len: axis.len, strides: smallvec![axis.strides[0], axis.strides[rows]] });
    (rows > 1 && nest.starts.len() == 2 * rows && is_regular(0) && is_regular(rows)).then(|| Nest {
        starts: smallvec![nest.starts[0], nest.starts[rows]],
        axes: std::iter::once(Axis { len: rows, strides: smallvec![gap(0), gap(rows)] }).chain(own).collect(),
    })
}

/// Nests over some tensors of one shape, in the order in which the first is stored.
fn in_storage_order(tensors: &[Tensor]) -> Result<Vec<Nest>> {
    if tensors[0].num_elements() == 0 {
        return Ok(Vec::new());
    }
    let mut nests = nests_of(tensors[0].shape(), &tensors.iter().map(Array::Tensor).collect::<Vec<_>>())?;
    nests.iter_mut().for_each(|nest| nest.order_by(0));
    Ok(nests)
}

/// Some arrays of each nest.
fn regions(nests: &[Nest], arrays: std::ops::Range<usize>) -> FieldValue {
    let port = |nest: &Nest, array: usize| Port::new(Region::of(nest.block(array)), nest.shape());
    FieldValue::Regions(
        nests.iter().flat_map(|nest| arrays.clone().map(move |array| port(nest, array))).collect(),
    )
}

fn region_fields(element_type: Type) -> Vec<Field> {
    vec![Field::regions("in", Role::Input, element_type), Field::regions("out", Role::Output, element_type)]
}

fn is_worth_streaming(results: &[Tensor], groups: Groups) -> bool {
    let bytes: usize =
        results.iter().map(|result| result.num_elements() * result.element_type().size()).sum();
    bytes.saturating_mul(groups.replicas) >= WORTH_STREAMING
}

impl Builder<'_> {
    /// A shortcut that sets row `i` of `out` to a row of `rows` at member `i`: the receiver's own, or the only one.
    pub(super) fn dealing_shortcut(&self, rows: &Tensor, out: &Tensor, groups: Groups) -> Result<Shortcut> {
        let (element_type, rows_sent) = (out.element_type(), rows.shape()[0]);
        let each_row =
            (0..rows_sent).map(|row| rows.index(row)).chain((0..groups.size).map(|row| out.index(row)));
        let each_row = each_row.collect::<Result<Vec<_>>>()?;
        let nests = in_storage_order(&each_row)?;
        let is_interleaved =
            nests.iter().any(|nest| nest.axes.last().is_some_and(|inner| inner.strides[0] > 1));
        let block_bytes = if is_interleaved { INTERLEAVED_BLOCK_BYTES } else { BLOCK_BYTES };
        let most = (block_bytes / element_type.size()).max(out.num_elements() / MOST_REGIONS);
        let blocks = host_blocks(&nests, most)?;
        let stack = |block: &Vec<Nest>| block.iter().map(|nest| stacked(nest, groups.size)).collect();
        let stacks: Option<Vec<Vec<Nest>>> =
            if is_interleaved { blocks.iter().map(stack).collect() } else { None };
        let (name, fields) = ("gcl::Deal".to_owned(), region_fields(element_type));
        let streams = is_worth_streaming(std::slice::from_ref(out), groups);
        let (kind, blocks, inputs) = match stacks {
            Some(stacks) => (builtin(name, fields, DealInterleaved { groups }), stacks, 1),
            None => (builtin(name, fields, Deal { groups, rows_sent, streams }), blocks, rows_sent),
        };
        let mut draft = Draft::new(&kind);
        for block in blocks {
            draft
                .add_on_host([regions(&block, 0..inputs), regions(&block, inputs..block[0].starts.len())])?;
        }
        Ok(Shortcut { spans_replicas: true, only_moves: true, ..self.shortcut(&kind, draft)? })
    }

    /// A shortcut for a reduction by these chains.
    ///
    /// Each IPU has a matrix of inputs with a row for each piece, and one of outputs with a row for each piece that a
    /// member receives.
    pub(super) fn reducing_shortcut(
        &self,
        [inputs, outputs]: [&[Tensor]; 2],
        groups: Groups,
        (op, hop): (CollectiveOperator, BinaryOp),
        chains: Vec<Chain>,
        receivers: Receivers,
    ) -> Result<Shortcut> {
        let element_type = inputs[0].element_type();
        // In the order in which `Combine::combine` passes them.
        let operands = [(); 2].map(|()| Tensor::placeholder(element_type));
        let [other, running] = operands.each_ref().map(Expr::from);
        let code = |expr: Expr| Formula::of_operands(&expr, &operands, self.target().accurate_half());
        let term = op.before_hops(&other);
        let entry = Combine {
            receivers,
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
            streams: is_worth_streaming(outputs, groups),
        };
        let mut fields = region_fields(element_type);
        fields.push(Field::words("piece"));
        let kind = builtin("gcl::Combine".to_owned(), fields, entry);

        let elements: usize = inputs.iter().map(Tensor::num_elements).sum();
        let most = (BLOCK_BYTES / element_type.size()).max(elements / MOST_REGIONS);
        let mut draft = Draft::new(&kind);
        for (input, output) in inputs.iter().zip(outputs) {
            for rank in 0..groups.size {
                let piece = [input.index(rank)?, output.index(rank % output.shape()[0])?];
                for (half, part) in [Part::FirstHalf, Part::SecondHalf].into_iter().enumerate() {
                    for block in
                        host_blocks(&in_storage_order(&[part.of(&piece[0])?, part.of(&piece[1])?])?, most)?
                    {
                        let words = FieldValue::Words(vec![rank as u64, half as u64]);
                        draft.add_on_host([regions(&block, 0..1), regions(&block, 1..2), words])?;
                    }
                }
            }
        }
        Ok(Shortcut { spans_replicas: true, ..self.shortcut(&kind, draft)? })
    }
}

#[cfg(test)]
mod tests {
    use crate::compile::{Options, compile};
    use crate::gcl::{CollectiveOperator, all_gather_cross_replica, all_reduce_cross_replica};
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
        all_gather_cross_replica(&graph, &t, &mut program, &Default::default())?;
        ops::map(&graph, &ops::Expr::from(t.slice(0..40, 0)?).abs(), &mut program, "")?;
        ops::sort(&graph, &t, 1, ops::SortOrder::Ascending, &mut program, "")?;
        ops::arg_max(&graph, &t, 1, &mut program, "")?;
        for (mode, has_shortcuts) in [(Mode::Fast, true), (Mode::Checked, false)] {
            let executable = compile(
                &graph,
                &program.clone().into(),
                Options { mode, ..Options::ESTIMATING },
                &Watch::new(&Unobserved, ""),
            )?;
            let list = &executable.shortcuts.list;
            let kinds =
                || list.iter().flat_map(|shortcut| &shortcut.dispatch.groups).map(|group| group.kind.name());
            for name in
                ["ops::MatMul", "ops::Map", "ops::SortRows", "ops::ArgExtreme", "gcl::Combine", "gcl::Deal"]
            {
                assert_eq!(kinds().any(|kind| kind.starts_with(name)), has_shortcuts, "{name}");
            }
            assert_eq!(list.is_empty(), !has_shortcuts);
        }
        Ok(())
    }
}
