//! The reducing vertex, as the stages of a reduction and the sums of a matmul add it.

use super::ReduceOp;
use super::kernel::{Order, Reduce};
use crate::graph::Port;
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

/// One step of reducing vertices.
pub(crate) struct Reducer {
    kind: VertexKind,
    draft: Draft,
    input_type: Type,
    op: ReduceOp,
    order: Order,
}

impl Reducer {
    /// Terms of type `from` are combined in `accumulator`, of four bytes or more, and stored as `to`.
    pub fn new(
        builder: &Builder,
        op: ReduceOp,
        [from, accumulator, to]: [Type; 3],
        order: Order,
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
            order,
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
        Ok(Reducer { draft: Draft::new(&kind), kind, input_type: from, op, order })
    }

    /// Adds a tile's vertex. The nests are over its inputs and its totals, which go to `outputs` one after another.
    pub fn add(&mut self, tile: TileId, nests: &[Nest], outputs: Vec<Port>) -> Result<()> {
        let input = |nest: &Nest| Port::new(Region::of(nest.block_without_broadcasts(0)), nest.shape_of(0));
        let mut loops = Vec::new();
        for nest in nests {
            loops.push(nest.starts[1].offset as u64);
            loops.extend(nest.axes.iter().map(|axis| axis.len as u64));
            loops.extend(nest.axes.iter().map(|axis| axis.strides[1] as u64));
        }
        let results: usize = outputs.iter().map(|port| port.region.len()).sum();
        let is_along_rows = |nest: &Nest| nest.axes.last().is_none_or(|inner| inner.strides[1] == 0);
        let (element_type, inputs) = (self.input_type, nests.iter().map(Nest::len).sum());
        let is_along_rows = nests.iter().max_by_key(|nest| nest.len()).is_some_and(is_along_rows);
        let is_log_add = self.op == ReduceOp::LogAdd;
        let work = match self.order {
            Order::Fastest => {
                Work::Reduction(Reduction { element_type, inputs, results, is_along_rows, is_log_add })
            }
            // Only a product needs its sums in order.
            Order::Sequential => Work::PartialSums { element_type, inputs, results },
        };
        let inputs = FieldValue::Regions(nests.iter().map(input).collect());
        self.draft.add(tile, work, [inputs, FieldValue::Regions(outputs), FieldValue::Words(loops)])
    }

    /// Appends the step.
    pub fn finish(self, builder: &mut Builder) -> Result<()> {
        builder.execute(&self.kind, self.draft)
    }
}
