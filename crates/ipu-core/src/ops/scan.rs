//! Running sums. A long line is cut into stretches, and each stretch is summed by itself. The total of all the earlier
//! stretches is then added to each.

use bytemuck::{cast_slice, cast_slice_mut};

use super::Expr;
use super::builder::{Builder, build};
use super::draft::{Draft, FieldValue};
use super::product::cut;
use super::vm::loops::{for_class, load};
use super::vm::simd::vectorised;
use super::vm::{CHUNK, Class, Formula, Routine, Writing};
use crate::graph::{Graph, Port, Sequence};
use crate::numeric::{Element, EquivalentDeviceType, Type};
use crate::support::error::{Cause, Result, ensure};
use crate::support::ranges::chunks;
use crate::tensor::{Tensor, concat};
use crate::vertex::builtin::{Fields, HostKernel, builtin};
use crate::vertex::kernel::{Field, Layout, Role};
use crate::vertex::view::Run;
use crate::vertex::walk::SourceRun;
use crate::vertex::work::{Arithmetic, Rate, Work};

/// A stretch of a line is worth a tile, and two further passes, from this length on.
const LEAST_STRETCH: usize = 256;
/// A block has at least this many lines side by side, so that its rows travel in whole words.
const LEAST_WIDTH: usize = 16;

/// The running sums along `dim`. Those of `half` accumulate in `float`, and integers wrap.
pub fn cumsum(
    graph: &Graph,
    tensor: &Tensor,
    dim: usize,
    program: &mut Sequence,
    name: &str,
) -> Result<Tensor> {
    build(graph, program, name, "cumsum", |builder| {
        builder.check_inputs([tensor])?;
        let (len, given) = (tensor.dim(dim)?, tensor.element_type());
        ensure!(
            given.is_float() || given.is_integer(),
            Type,
            "cumsum makes no sense for {}",
            tensor.describe()
        );
        if tensor.num_elements() == 0 {
            return builder.linear_variable(given, tensor.shape());
        }
        // It works in the order in which the tensor is stored, and so does its result lie.
        let order = tensor.dims_by_distance()?;
        let (stored, mut back) = (tensor.dim_shuffle(&order)?, vec![0; order.len()]);
        order.iter().enumerate().for_each(|(place, &dim)| back[dim] = place);
        let outer: usize = stored.shape()[..back[dim]].iter().product();
        let lines = stored.reshape(&[outer, len, tensor.num_elements() / (outer * len)])?;
        builder.scan(&lines, given)?.reshape(stored.shape())?.dim_shuffle(&back)
    })
}

impl Builder<'_> {
    /// Along the middle one of three dimensions.
    fn scan(&mut self, lines: &Tensor, out_type: Type) -> Result<Tensor> {
        let ([outer, len, inner], tiles) =
            ([0, 1, 2].map(|dim| lines.shape()[dim]), self.target().num_tiles());
        let across = inner.div_ceil(LEAST_WIDTH).min(tiles.div_ceil(outer));
        let stretches = (tiles / (outer * across)).min(len / LEAST_STRETCH);
        if stretches < 2 {
            return self.scan_on_tiles(lines, out_type);
        }
        let stretch = len.div_ceil(stretches);
        let count = len.div_ceil(stretch);
        // What fills up the last stretch comes after every result that is kept.
        let filled = concat(&[lines.clone(), lines.slice(..count * stretch - len, 1)?], 1)?;
        let wide = if out_type.is_float() { Type::Float } else { out_type };
        let own = self.part("stretches", |builder| {
            builder.scan_on_tiles(&filled.reshape(&[outer * count, stretch, inner])?, wide)
        })?;
        let own = own.reshape(&[outer, count, stretch, inner])?;
        let totals = self
            .part("totals", |builder| builder.scan(&own.index_along(stretch - 1, 2)?, wide))?
            .expand(&[2])?;
        let later = own.slice(1.., 1)?;
        self.part("carry", |builder| {
            builder.map_into(&(Expr::from(&later) + totals.slice(..count - 1, 1)?), &later)
        })?;
        let all = if wide == out_type { own } else { self.map(&Expr::from(own).cast(out_type))? };
        all.reshape(&[outer, count * stretch, inner])?.slice(..len, 1)
    }

    fn scan_on_tiles(&mut self, lines: &Tensor, out_type: Type) -> Result<Tensor> {
        let ([outer, len, inner], tiles) =
            ([0, 1, 2].map(|dim| lines.shape()[dim]), self.target().num_tiles());
        let (given, out) = (lines.element_type(), self.variable(out_type, lines.shape())?);
        let sum = Tensor::placeholder(for_class!(Class::of(given), T => <T as EquivalentDeviceType>::TYPE));
        let after =
            Formula::of_operands(&Expr::from(&sum).cast(out_type), &[sum], self.target().accurate_half())?;
        let fields = vec![
            Field::new("in", Role::Input, given, Layout::Strided),
            Field::new("out", Role::Output, out_type, Layout::Strided),
        ];
        let kind = builtin(
            format!("ops::Scan<{given},{out_type}>"),
            fields,
            Scan { class: Class::of(given), after },
        );
        // Each sum waits for the one before it, so only lines that lie side by side share a turn.
        let rate = if inner > 1 { Rate::Vector } else { Rate::TurnsPerElement(2) };
        let arithmetic = std::sync::Arc::new(Arithmetic {
            streamed: vec![given, out_type],
            operators: vec![(rate, given)],
        });
        let down = outer.min(tiles).min(lines.num_elements().div_ceil(LEAST_STRETCH));
        let (mut draft, mut mapping) = (Draft::new(&kind), Vec::new());
        let blocks = cut(
            [0..outer, 0..inner],
            [1, LEAST_WIDTH],
            [down, inner.div_ceil(LEAST_WIDTH).min(tiles / down)],
        );
        for (number, (_, [rows, columns])) in blocks.enumerate() {
            let port = |tensor: &Tensor| Port::of(&tensor.slice(rows.clone(), 0)?.slice(columns.clone(), 2)?);
            mapping.push(Ok((port(&out)?.region, self.tile(number))));
            let work = Work::Elementwise {
                arithmetic: arithmetic.clone(),
                elements: rows.len() * len * columns.len(),
            };
            draft.add(self.tile(number), work, [port(lines)?, port(&out)?].map(FieldValue::Tensor))?;
        }
        self.graph.map_regions(mapping)?;
        self.execute(&kind, draft).map(|()| out)
    }
}

struct Scan {
    class: Class,
    /// From a sum to an output.
    after: Routine,
}

impl Scan {
    fn scan<T: Element>(&self, mut fields: Fields, add: impl Fn(T, T) -> T) -> Result<(), Cause> {
        let (input, mut out, mut after) =
            (fields.input(), fields.output(), self.after.evaluator(fields.call()));
        let [outer, len, inner] = [0, 1, 2].map(|dim| input.shape()[dim]);
        let (mut terms, mut sums) = ([T::zeroed(); CHUNK], [T::zeroed(); CHUNK]);
        let mut store = |sums: &[T], to: crate::vertex::view::RunMut| {
            after.evaluate_run(&[SourceRun::Elements(Run::of(sums))], to, Writing::Cached)
        };
        for index in 0..outer {
            let (input, mut out) = (input.index(index), out.index(index));
            if inner == 1 {
                let (line, mut results, mut sum) = (input.first_column(), out.first_column(), T::zeroed());
                for part in chunks(0..len, CHUNK) {
                    load(line.slice(part.clone()), cast_slice_mut(&mut terms));
                    for term in &mut terms[..part.len()] {
                        sum = add(sum, *term);
                        *term = sum;
                    }
                    store(cast_slice(&terms[..part.len()]), results.slice(part))?;
                }
                continue;
            }
            for part in chunks(0..inner, CHUNK) {
                let sums = &mut sums[..part.len()];
                sums.fill(T::zeroed());
                for row in 0..len {
                    load(input.index(row).run().slice(part.clone()), cast_slice_mut(&mut terms));
                    vectorised(|| {
                        sums.iter_mut().zip(&terms).for_each(|(sum, &term)| *sum = add(*sum, term))
                    });
                    store(sums, out.index(row).run().slice(part.clone()))?;
                }
            }
        }
        Ok(())
    }
}

impl HostKernel for Scan {
    fn run(&self, fields: Fields) -> Result<(), Cause> {
        for_class!(self.class, T => self.scan(fields, |a: T, b| a + b), self.scan(fields, T::wrapping_add))
    }
}
