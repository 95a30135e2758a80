//! Collectives between replicas.
//!
//! All replicas run the same program, but at each step of the ring each of them has to send a different piece. So each
//! replica first rotates its pieces by its own rank. After that, all of them send the same row at each step. Those rows
//! are the slots that `ring.rs` describes.

use super::ring::{Hop, Part, Pass, Ring, on_ipu, ranges_by_ipu, select, spread, twin_in};
use super::shortcut::Receivers;
use super::{CollectiveOperator, CollectiveOptions, Method};
use crate::graph::{Graph, Leg, Port, Program, Sequence};
use crate::numeric::Values;
use crate::ops::builder::{Builder, build};
use crate::ops::draft::{Draft, FieldValue};
use crate::ops::partition::{Cuboid, partition};
use crate::support::bytes::copy_slice;
use crate::support::error::{Cause, Result, ensure};
use crate::tensor::{Tensor, concat};
use crate::vertex::builtin::{Fields, HostKernel, builtin};
use crate::vertex::kernel::{Field, Layout, Role};
use crate::vertex::work::Work;

/// The groups of a collective.
#[derive(Clone, Copy)]
pub(super) struct Groups {
    pub replicas: usize,
    pub size: usize,
    stride: usize,
}

impl Groups {
    fn of(graph: &Graph, options: &CollectiveOptions) -> Result<Groups> {
        let (size, stride) = options.group.resolve(graph.replication_factor())?;
        Ok(Groups { replicas: graph.replication_factor(), size, stride })
    }

    /// For a collective that is a single exchange.
    fn without_ring(graph: &Graph, options: &CollectiveOptions) -> Result<Groups> {
        ensure!(
            options.method == Method::Auto,
            Value,
            "only a collective that goes round a ring takes a method"
        );
        Groups::of(graph, options)
    }

    pub fn rank(self, replica: usize) -> usize {
        replica / self.stride % self.size
    }

    /// The member of a replica's group that has a rank.
    pub fn member(self, replica: usize, rank: usize) -> usize {
        replica - self.rank(replica) * self.stride + rank % self.size * self.stride
    }

    pub fn row(self, slot: isize) -> usize {
        slot.rem_euclid(self.size as isize) as usize
    }

    /// From every replica to the member `by` further on.
    fn leg(self, source: Tensor, destination: Tensor, by: isize) -> Leg {
        Leg {
            source,
            destination,
            pairs: (0..self.replicas)
                .map(|from| (from, self.member(from, self.rank(from) + self.row(by))))
                .collect(),
        }
    }
}

/// Copies the rows of its first field to its second: the pieces in their own order to the slots, or back.
struct Rotate {
    groups: Groups,
    into_slots: bool,
}

impl HostKernel for Rotate {
    fn run(&self, mut fields: Fields) -> Result<(), Cause> {
        let (size, rank) = (self.groups.size, self.groups.rank(fields.call().replica));
        for (from, mut to) in fields.inputs().zip(fields.outputs()) {
            for slot in 0..size {
                let piece = (slot + rank) % size;
                let (read, written) = if self.into_slots { (piece, slot) } else { (slot, piece) };
                let (from, mut to) = (from.index(read).run(), to.index(written).run());
                let (from, to) =
                    from.as_slice().zip(to.as_mut_slice()).expect("the fields have contiguous rows");
                copy_slice(from, to);
            }
        }
        Ok(())
    }
}

/// A row for each slot, in one variable for each IPU.
struct Slots {
    groups: Groups,
    rows: Vec<Tensor>,
}

impl Slots {
    /// Slots whose every row is mapped like `like`.
    fn like(builder: &Builder, groups: Groups, like: &Tensor) -> Result<Slots> {
        let rows = like.flatten()?.broadcast_to(&[groups.size, like.num_elements()])?;
        // The rotation copies whole rows, so they are stored in order however `like` is.
        let map = builder.graph.tile_map_of(&rows)?;
        Ok(Slots {
            groups,
            rows: vec![builder.graph.add_mapped_variable(
                like.element_type(),
                rows.shape(),
                map,
                &builder.name,
            )?],
        })
    }

    /// Slots with room for each IPU's share, in whole pieces.
    fn for_shares(builder: &Builder, groups: Groups, shares: &[Tensor]) -> Result<Slots> {
        let on_its_ipu = |(ipu, share): (usize, &Tensor)| {
            let tiles = on_ipu(builder.graph, ipu)?;
            let shape = [groups.size, share.num_elements().div_ceil(groups.size)];
            let rows = builder.variable(share.element_type(), &shape)?;
            (0..groups.size).try_for_each(|row| spread(&tiles, &rows.index(row)?, groups.size))?;
            Ok(rows)
        };
        Ok(Slots { groups, rows: shares.iter().enumerate().map(on_its_ipu).collect::<Result<_>>()? })
    }

    /// Like [`Slots::rotate`], for shares that have to be padded to whole pieces. What goes in is padded with zeros.
    ///
    /// Returns the padded shares, with a row for each piece.
    fn rotate_shares(
        &self,
        builder: &mut Builder,
        shares: &[Tensor],
        into_slots: bool,
    ) -> Result<Vec<Tensor>> {
        let mut pieces = Vec::new();
        for (ipu, (share, rows)) in shares.iter().zip(&self.rows).enumerate() {
            let element_type = share.element_type();
            let padding = builder.variable(element_type, &[rows.num_elements() - share.num_elements()])?;
            on_ipu(builder.graph, ipu)?.set_tile_mapping(&padding, 0)?;
            if into_slots {
                let zeros = vec![0; padding.num_elements() * element_type.size()];
                builder.graph.set_initial_values(&padding, Values { element_type, bytes: &zeros })?;
            }
            pieces.push(concat(&[share.clone(), padding], 0)?.reshape(rows.shape())?);
        }
        self.rotate(builder, &pieces, into_slots).map(|()| pieces)
    }

    /// Copies between the slots and `pieces`, which has a tensor of their shape for each IPU.
    fn rotate(&self, builder: &mut Builder, pieces: &[Tensor], into_slots: bool) -> Result<()> {
        let element_type = self.rows[0].element_type();
        let field = |name, role| Field { layout: Layout::Rows, ..Field::regions(name, role, element_type) };
        let fields = vec![field("from", Role::Input), field("to", Role::Output)];
        let kind = builtin("gcl::Rotate".to_owned(), fields, Rotate { groups: self.groups, into_slots });
        let mut draft = Draft::new(&kind);
        for (slots, pieces) in self.rows.iter().zip(pieces) {
            for on_tile in
                partition(builder.graph, &slots.index(0)?, &builder.name)?.chunk_by(|a, b| a.0 == b.0)
            {
                let regions = |rows: &Tensor| {
                    let port = |(_, columns): &(_, Cuboid)| Port::of(&rows.slice(columns.0[0].clone(), 1)?);
                    on_tile.iter().map(port).collect::<Result<_>>().map(FieldValue::Regions)
                };
                let elements =
                    self.groups.size * on_tile.iter().map(|(_, columns)| columns.len()).sum::<usize>();
                let work =
                    Work::Indexing { element_type, indices: self.groups.size, elements, is_update: false };
                let (from, to) = if into_slots { (pieces, slots) } else { (slots, pieces) };
                draft.add(on_tile[0].0, work, [regions(from)?, regions(to)?])?;
            }
        }
        builder.part("rotate", |builder| builder.execute(&kind, draft))
    }
}

impl Ring for Slots {
    fn copied_to(&self, scratch: &Graph, graph: &Graph) -> Result<Box<dyn Ring>> {
        let rows = self.rows.iter().map(|rows| twin_in(scratch, graph, rows)).collect::<Result<_>>()?;
        Ok(Box::new(Slots { groups: self.groups, rows }))
    }

    fn members(&self) -> usize {
        self.groups.size
    }

    fn slot(&self, slot: isize, part: Part) -> Result<Tensor> {
        concat(
            &self
                .rows
                .iter()
                .map(|rows| part.of(&rows.index(self.groups.row(slot))?))
                .collect::<Result<Vec<_>>>()?,
            0,
        )
    }

    fn exchange(&self, name: &str, hops: Vec<Hop>) -> Result<Program> {
        let leg = |hop: Hop| Ok(self.groups.leg(self.slot(hop.from, hop.part)?, hop.into, hop.direction));
        Ok(Program::between_replicas(name, hops.into_iter().map(leg).collect::<Result<_>>()?))
    }
}

/// The elements of a tensor that lie on each IPU, flat. Each of these shares goes round a ring of its own.
fn shares_of(graph: &Graph, tensor: &Tensor) -> Result<Vec<Tensor>> {
    ranges_by_ipu(graph, tensor)?.iter().map(|ranges| select(tensor, ranges)).collect()
}

/// Combines the tensor over each group, and gives every member the result, mapped like `tensor`.
pub fn all_reduce_cross_replica(
    graph: &Graph,
    tensor: &Tensor,
    op: CollectiveOperator,
    program: &mut Sequence,
    options: &CollectiveOptions,
) -> Result<Tensor> {
    build(graph, program, &options.name, "all_reduce", |builder| {
        let hop = op.hop(tensor)?;
        let groups = Groups::of(graph, options)?;
        let out = graph.clone_tensor(tensor, &builder.name)?;
        let (inputs, outputs) = (shares_of(graph, tensor)?, shares_of(graph, &out)?);
        let slots = Slots::for_shares(builder, groups, &inputs)?;
        builder.with_shortcut(|builder| {
            let inputs = slots.rotate_shares(builder, &inputs, true)?;
            let chains = builder.reduce_round(&slots, &concat(&slots.rows, 1)?, op, hop, true, options)?;
            let outputs = slots.rotate_shares(builder, &outputs, false)?;
            let Some(hop) = hop.filter(|_| !chains.is_empty()) else { return Ok(None) };
            builder
                .reducing_shortcut([&inputs, &outputs], groups, (op, hop), chains, Receivers::All)
                .map(Some)
        })?;
        Ok(out)
    })
}

/// Combines the tensor over each group of `K`, and gives member `j` piece `j` of the result.
///
/// `L` elements are padded with zeros to `K` pieces of `ceil(L / K)`. If a replica has several IPUs, the elements
/// on each are divided like that, and the result has their pieces in order of IPU.
pub fn reduce_scatter_cross_replica(
    graph: &Graph,
    tensor: &Tensor,
    op: CollectiveOperator,
    program: &mut Sequence,
    options: &CollectiveOptions,
) -> Result<Tensor> {
    build(graph, program, &options.name, "reduce_scatter", |builder| {
        let hop = op.hop(tensor)?;
        let groups = Groups::of(graph, options)?;
        let shares = shares_of(graph, tensor)?;
        let slots = Slots::for_shares(builder, groups, &shares)?;
        builder.with_shortcut(|builder| {
            let inputs = slots.rotate_shares(builder, &shares, true)?;
            let chains = builder.reduce_round(&slots, &concat(&slots.rows, 1)?, op, hop, false, options)?;
            let Some(hop) = hop.filter(|_| !chains.is_empty()) else { return Ok(None) };
            let outputs = slots.rows.iter().map(|rows| rows.slice(0..1, 0)).collect::<Result<Vec<_>>>()?;
            builder
                .reducing_shortcut([&inputs, &outputs], groups, (op, hop), chains, Receivers::Owner)
                .map(Some)
        })?;
        let own = slots.slot(0, Part::Whole)?;
        let out = graph.clone_tensor(&own, &builder.name)?;
        builder.copy(&own, &out).map(|()| out)
    })
}

/// Gives every member the tensors of its whole group, along a new first dimension.
pub fn all_gather_cross_replica(
    graph: &Graph,
    tensor: &Tensor,
    program: &mut Sequence,
    options: &CollectiveOptions,
) -> Result<Tensor> {
    build(graph, program, &options.name, "all_gather", |builder| {
        let slots = Slots::like(builder, Groups::of(graph, options)?, tensor)?;
        ranges_by_ipu(graph, tensor)?;
        builder.steps.add(Program::write_undef(&slots.rows[0]))?;
        builder.copy(tensor, &slots.slot(0, Part::Whole)?)?;
        let out = graph.clone_tensor(&slots.rows[0], &builder.name)?;
        builder.with_shortcut(|builder| {
            builder.go_round(&slots, &[Pass::AllGather], options.method)?;
            slots.rotate(builder, std::slice::from_ref(&out), false)?;
            builder.dealing_shortcut(&slots.rows[0].slice(0..1, 0)?, &out, slots.groups).map(Some)
        })?;
        out.reshape(&[&[slots.groups.size], tensor.shape()].concat())
    })
}

/// Sends part `j` of the first dimension to member `j`, whose part `i` then comes from member `i`.
pub fn all_to_all_cross_replica(
    graph: &Graph,
    tensor: &Tensor,
    program: &mut Sequence,
    options: &CollectiveOptions,
) -> Result<Tensor> {
    build(graph, program, &options.name, "all_to_all", |builder| {
        let groups = Groups::without_ring(graph, options)?;
        ensure!(
            tensor.dim(0)? == groups.size,
            Value,
            "{} needs a row for each of the group's {} replicas",
            tensor.describe(),
            groups.size
        );
        let out = graph.clone_tensor(tensor, &builder.name)?;
        let first = tensor.index(0)?;
        let row = builder.linear_variable(tensor.element_type(), first.shape())?;
        let sent = Slots::like(builder, groups, &row)?;
        let received = Slots::like(builder, groups, &row)?;
        let shape = [groups.size, row.num_elements()];
        let leg =
            |by: isize| Ok(groups.leg(sent.slot(by, Part::Whole)?, received.slot(-by, Part::Whole)?, by));
        builder.with_shortcut(|builder| {
            sent.rotate(builder, &[tensor.reshape(&shape)?], true)?;
            builder.steps.add(Program::between_replicas(
                &builder.name,
                (0..groups.size as isize).map(leg).collect::<Result<_>>()?,
            ))?;
            received.rotate(builder, &[out.reshape(&shape)?], false)?;
            builder.dealing_shortcut(tensor, &out, groups).map(Some)
        })?;
        Ok(out)
    })
}

/// Gives every member the tensor of the member whose rank is `root`.
pub fn broadcast_cross_replica(
    graph: &Graph,
    tensor: &Tensor,
    root: usize,
    program: &mut Sequence,
    options: &CollectiveOptions,
) -> Result<Tensor> {
    build(graph, program, &options.name, "broadcast", |builder| {
        let groups = Groups::without_ring(graph, options)?;
        ensure!(root < groups.size, Value, "root is {root}, but a group has ranks 0 to {}", groups.size - 1);
        let (out, mut pairs): (_, Vec<_>) = (
            graph.clone_tensor(tensor, &builder.name)?,
            (0..groups.replicas).map(|to| (groups.member(to, root), to)).collect(),
        );
        pairs.sort_unstable();
        builder.steps.add(Program::between_replicas(
            &builder.name,
            vec![Leg { source: tensor.clone(), destination: out.clone(), pairs }],
        ))?;
        Ok(out)
    })
}
