//! The steps of one convolution.
//!
//! Each tile fetches a block of the input, with the halo that its windows need, and a block of the weights. Tiles
//! that share results send their partial sums to where those results lie.

use std::ops::Range;

use super::{ConvOptions, shortcut, spread};
use crate::graph::{Graph, Port, Program};
use crate::numeric::Type;
use crate::ops::builder::Builder;
use crate::ops::draft::{Draft, FieldValue};
use crate::ops::product::kernel::{Layer, Product};
use crate::ops::product::plan::{Axes, COLUMNS, GROUPS, INNER, Lengths, Plan, Problem, ROWS, plain, volumes};
use crate::ops::product::{CHANNEL, FIELD, GROUP, OUTER, RANK, Ranges, Sliding, Stored, cut};
use crate::support::error::Result;
use crate::tensor::{Array, Tensor, nests_of};
use crate::vertex::work::Work;

/// A tile takes about this many bytes of partial sums at most, where the results are too few to be spread otherwise.
const PARTIAL_BYTES_FOR_A_TILE: usize = 2048;

/// Three tensors with the six axes of a product.
pub(super) struct Convolution {
    pub input: Tensor,
    pub weights: Tensor,
    pub out: Tensor,
    pub sliding: [Sliding; 3],
}

pub(super) struct Operands {
    pub input: Stored,
    pub weights: Stored,
    pub out: Stored,
    pub sliding: [Sliding; 3],
    pub metadata: Vec<Tensor>,
}

impl Operands {
    /// The blocks of the input and the weights that one layer of some results needs, and the padding before the first.
    pub fn blocks(&self, results: &Ranges, [channels, taps @ ..]: &Layer) -> (Ranges, Ranges, [usize; 3]) {
        let (mut input, mut lead) = (results.clone(), [0; 3]);
        for (index, axis) in FIELD.into_iter().enumerate() {
            (input[axis], lead[index]) =
                self.sliding[index].reach(self.input.tensor.shape()[axis], &results[axis], &taps[index]);
        }
        input[CHANNEL] = channels.clone();
        let [first, second, third] = taps.clone();
        (
            input,
            [results[GROUP].clone(), results[CHANNEL].clone(), first, second, third, channels.clone()],
            lead,
        )
    }
}

pub(super) fn problem(
    graph: &Graph,
    sizes: Axes<Lengths>,
    inputs: Type,
    options: &ConvOptions,
) -> Result<Problem> {
    let types = (inputs, options.partials_type, options.out_type);
    Problem::new("conv", graph.target(), sizes, types, options.available_memory_proportion)
}

/// What a plan has for the groups, the rows and the columns, as something for each axis of the result.
fn for_results(counts: Axes<Lengths>) -> [usize; RANK] {
    let [batch, first, second, third] = counts[ROWS];
    [counts[GROUPS][0], batch, first, second, third, counts[COLUMNS][0]]
}

impl Convolution {
    /// Windows of one tap that have a stride need only every so many elements of the input.
    fn without_unused_elements(mut self) -> Result<Convolution> {
        for (sliding, axis) in self.sliding.iter_mut().zip(FIELD) {
            if self.weights.shape()[axis] == 1 && (sliding.before, sliding.spacing) == (0, 1) {
                self.input = self.input.step_by(std::mem::replace(&mut sliding.stride, 1), axis)?;
            }
        }
        Ok(self)
    }
}

impl Builder<'_> {
    /// `result` is the unmapped variable of which the convolution's `out` is a view.
    pub(super) fn convolve(
        &mut self,
        options: &ConvOptions,
        result: &Tensor,
        convolution: Convolution,
    ) -> Result<()> {
        let Convolution { input, weights, out, sliding } = convolution.without_unused_elements()?;
        let with_field =
            |first: usize, shape: &[usize]| [shape[first], shape[FIELD[0]], shape[FIELD[1]], shape[FIELD[2]]];
        let sizes = [
            plain(out.shape()[GROUP]),
            with_field(OUTER, out.shape()),
            with_field(CHANNEL, weights.shape()),
            plain(out.shape()[CHANNEL]),
        ];
        let mut problem = problem(self.graph, sizes, input.element_type(), options)?;
        problem.sliding = Some(sliding);
        if problem.is_empty() {
            spread(self.graph, result, None)?;
            return self.map_into(&0.into(), result);
        }
        let plan = problem.plan(self.graph)?;
        let layers: Vec<Layer> =
            cut(sizes[INNER].map(|len| 0..len), plain(plan.grains[INNER]), plan.parallel[INNER])
                .map(|(_, layer)| layer)
                .collect();
        let few = PARTIAL_BYTES_FOR_A_TILE / (layers.len() * problem.partials.size());
        spread(self.graph, result, (few * result.element_type().size() < 128).then_some(few))?;

        let metadata = self.metadata_of(&[&input, &weights])?;
        let operands = Operands {
            input: Stored::new(input)?,
            weights: Stored::new(weights)?,
            out: Stored::new(out)?,
            sliding,
            metadata,
        };
        let product = Product {
            inputs: problem.inputs,
            output: problem.output,
            orders: [&operands.input, &operands.weights, &operands.out].map(|stored| stored.order.clone()),
            sliding,
            rounds_every: problem.rounds_every(self.target()),
            saturates: self.target().accurate_half(),
            is_depthwise: sizes[COLUMNS][0] == 1 && sizes[GROUPS][0] > 1,
            layers: Vec::new(),
        };
        self.with_shortcut(|builder| {
            if volumes(plan.serial) != [1; 4] {
                builder.steps.add(Program::write_undef(result))?;
            }
            let grains = for_results(plan.grains.map(plain));
            for (_, step) in cut(for_results(sizes).map(|len| 0..len), grains, for_results(plan.serial)) {
                builder.convolve_on_tiles(&problem, &plan, &operands, &product, step, &layers)?;
            }
            shortcut::in_host_blocks(&builder.name, &problem, &operands, Product { layers, ..product })
        })
    }

    /// One serial step.
    fn convolve_on_tiles(
        &mut self,
        problem: &Problem,
        plan: &Plan,
        operands: &Operands,
        product: &Product,
        step: Ranges,
        layers: &[Layer],
    ) -> Result<()> {
        let is_split = layers.len() > 1;
        let output = if is_split { problem.partials } else { problem.output };
        let kind = Product { output, ..product.clone() }.into_kind("Conv", problem.partials);
        let step_len: usize = step.iter().map(Range::len).product();
        let partials = match is_split {
            true => {
                Some(self.part("partials", |builder| builder.variable(output, &[layers.len() * step_len]))?)
            }
            false => None,
        };
        let (mut draft, mut mapping, mut sums, mut used) = (Draft::new(&kind), Vec::new(), Vec::new(), 0);
        let blocks = cut(step, for_results(plan.grains.map(plain)), for_results(plan.parallel));
        for (number, (_, results)) in blocks.enumerate() {
            let block = operands.out.block(&results)?;
            let layered = [&[layers.len()], block.shape()].concat();
            let len = layers.len() * block.num_elements();
            let terms =
                partials.as_ref().map(|all| all.slice(used..used + len, 0)?.reshape(&layered)).transpose()?;
            used += len;
            for (index, layer) in layers.iter().enumerate() {
                let tile = self.tile(number * layers.len() + index);
                let own = Port::of(&terms.as_ref().map_or(Ok(block.clone()), |terms| terms.index(index))?)?;
                mapping.extend(is_split.then(|| Ok((own.region.clone(), tile))));
                let (input, weights, lead) = operands.blocks(&results, layer);
                let [groups, batch, first, second, third, columns] = results.clone().map(|range| range.len());
                let sizes = [
                    plain(groups),
                    [batch, first, second, third],
                    layer.clone().map(|range| range.len()),
                    plain(columns),
                ];
                let tensors = [operands.input.port(&input)?, operands.weights.port(&weights)?, own]
                    .map(FieldValue::Tensor);
                let metadata = operands.metadata.iter().map(Port::of).collect::<Result<Vec<_>>>()?;
                let values = tensors
                    .into_iter()
                    .chain([Product::padding_value(lead)])
                    .chain(metadata.into_iter().map(FieldValue::Tensor));
                draft.add(tile, Work::Product(problem.work(sizes)), values)?;
            }
            if let Some(terms) = terms {
                sums.extend(nests_of(
                    &layered,
                    &[Array::Tensor(&block.broadcast_to(&layered)?), Array::Tensor(&terms)],
                )?);
            }
        }
        self.graph.map_regions(mapping)?;
        self.execute(&kind, draft)?;
        if is_split {
            self.part("partials", |builder| builder.add_in_order(&sums, output, &operands.out.tensor))?;
        }
        Ok(())
    }
}
