//! The reducing vertex, as the stages of a reduction and the sums of a matmul add it.

use super::ReduceOp;
use super::fold::Order;
use super::kernel::Reduce;
use crate::graph::{Port, Shortcut};
use crate::numeric::Type;
use crate::ops::Expr;
use crate::ops::builder::Builder;
use crate::ops::draft::{Draft, FieldValue};
use crate::ops::vm::{Class, Formula};
use crate::support::error::Result;
use crate::support::ids::TileId;
use crate::tensor::{Nest, Region, Tensor};
use crate::vertex::VertexKind;
use crate::vertex::builtin::builtin;
use crate::vertex::kernel::{Field, Role};
use crate::vertex::work::{Reduction, Work};

/// What a step combines.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Terms {
    /// The elements that a tile holds of a reduction's input.
    Own,
    /// What other tiles have for the same results.
    PartialResults,
    /// The same for a product, which has a vertex of its own for them on the chip.
    PartialProducts,
}

/// One step of reducing vertices.
pub(crate) struct Reducer {
    kind: VertexKind,
    draft: Draft,
    /// The vertices of a shortcut, if it is to have one.
    on_host: Option<Draft>,
    input_type: Type,
    op: ReduceOp,
    terms: Terms,
}

impl Reducer {
    /// Terms of type `from` are combined in `accumulator`, of four bytes or more, and stored as `to`.
    pub fn new(
        builder: &Builder,
        op: ReduceOp,
        [from, accumulator, to]: [Type; 3],
        terms: Terms,
    ) -> Result<Reducer> {
        let code = |from: Type, formula: &dyn Fn(Expr) -> Expr| {
            let input = Tensor::placeholder(from);
            Formula::of_operands(&formula(Expr::from(&input)), &[input], builder.target().accurate_half())
        };
        let term = |x: Expr| {
            if op == ReduceOp::SquareAdd { x.cast(accumulator).square() } else { x.cast(accumulator) }
        };
        let entry = Reduce {
            op,
            input_type: from,
            order: if terms == Terms::Own { Order::Fastest } else { Order::Sequential },
            before: code(from, &term)?,
            loads_terms: from != Type::Quarter && Class::of(from) == Class::of(accumulator),
            after: code(accumulator, &|total| total.cast(to))?,
        };
        let fields = vec![
            Field::regions("in", Role::Input, from),
            Field::regions("out", Role::Output, to),
            Field::words("loops"),
        ];
        let kind = builtin(format!("ops::Reduce<{op:?},{from},{to}>"), fields, entry);
        Ok(Reducer { draft: Draft::new(&kind), on_host: None, kind, input_type: from, op, terms })
    }

    /// Adds a tile's vertex. The nests are over its inputs and its totals, which go to `outputs` one after another.
    pub fn add(&mut self, tile: TileId, nests: &[Nest], outputs: Vec<Port>) -> Result<()> {
        let results: usize = outputs.iter().map(|port| port.region.len()).sum();
        let is_along_rows = |nest: &Nest| nest.axes.last().is_none_or(|inner| inner.strides[1] == 0);
        let (element_type, inputs) = (self.input_type, nests.iter().map(Nest::len).sum());
        let is_along_rows = nests.iter().max_by_key(|nest| nest.len()).is_some_and(is_along_rows);
        let is_log_add = self.op == ReduceOp::LogAdd;
        let work = match self.terms {
            Terms::Own | Terms::PartialResults => {
                Work::Reduction(Reduction { element_type, inputs, results, is_along_rows, is_log_add })
            }
            Terms::PartialProducts => Work::PartialSums { element_type, inputs, results },
        };
        self.draft.add(tile, work, field_values(nests, outputs))
    }

    /// Like [`Reducer::add`], for a vertex of the shortcut. Each total has to get its terms in the same order there.
    pub fn add_on_host(&mut self, nests: &[Nest], outputs: Vec<Port>) -> Result<()> {
        self.on_host.get_or_insert_with(|| Draft::new(&self.kind)).add_on_host(field_values(nests, outputs))
    }

    /// The shortcut alone, for steps that have been added in another way.
    pub fn into_shortcut(self, builder: &Builder) -> Result<Option<Shortcut>> {
        self.on_host.map(|draft| builder.shortcut(&self.kind, draft)).transpose()
    }

    /// Appends the step.
    pub fn finish(self, builder: &mut Builder) -> Result<()> {
        builder.with_shortcut(|builder| {
            builder.execute(&self.kind, self.draft)?;
            self.on_host.map(|draft| builder.shortcut(&self.kind, draft)).transpose()
        })
    }
}

fn field_values(nests: &[Nest], outputs: Vec<Port>) -> [FieldValue; 3] {
    let input = |nest: &Nest| Port::new(Region::of(nest.block_without_broadcasts(0)), nest.shape_of(0));
    let mut loops = Vec::new();
    for nest in nests {
        loops.push(nest.starts[1].offset as u64);
        loops.extend(nest.axes.iter().map(|axis| axis.len as u64));
        loops.extend(nest.axes.iter().map(|axis| axis.strides[1] as u64));
    }
    [
        FieldValue::Regions(nests.iter().map(input).collect()),
        FieldValue::Regions(outputs),
        FieldValue::Words(loops),
    ]
}
