//! Pooling. Each tile computes a block of the result, from the block of the input that its windows span.

mod kernel;

use self::kernel::Pooling;
use super::builder::{Builder, build};
use super::conv::{Geometry, Slide, activations_by_group, channels_last, spread};
use super::draft::{Draft, FieldValue};
use super::product::{FIELD, GROUP, RANK, Ranges, Sliding, Stored, cut, lead_argument};
use crate::graph::{Argument, Graph, Port, Sequence, Shortcut};
use crate::support::error::{Result, ensure};
use crate::tensor::Tensor;
use crate::vertex::work::Work;

/// The most channels in one of the host's blocks, the longest row if the lanes are part of the field, and the results.
const HOST_LANES: usize = 64;
const HOST_ROW: usize = 512;
const HOST_RESULTS: usize = 16 << 10;
/// An axis that is shorter than this would leave the host's vectors mostly empty, as would a greater stride.
const LEAST_LANES: usize = 12;
const MOST_LANE_STRIDE: usize = 3;
/// A block of fewer results is not worth a tile.
const LEAST_RESULTS: usize = 32;
/// The bytes of channels that go together, so that they travel in stretches that are worth a message.
const CHANNEL_GRAIN_BYTES: usize = 16;

/// How the elements of a window are combined. Padding takes no part.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PoolOp {
    /// The greatest, ignoring NaN. Its gradient goes to every element that equals it, as in PopLibs.
    Max,
    /// The sum, divided by the number of elements that are not padding.
    Average,
    /// The sum.
    Sum,
}

/// What [`pool`] does.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Pool {
    /// How a window's elements are combined.
    pub op: PoolOp,
    /// The length of a window: one for all axes of the field, or one for each.
    pub window: Vec<usize>,
    /// The stride, the padding and the dilation.
    pub slide: Slide,
}

impl Pool {
    /// With a stride of 1 and no padding.
    pub fn new(op: PoolOp, window: &[usize]) -> Pool {
        Pool { op, window: window.to_vec(), slide: Slide::default() }
    }

    /// The shape of the result for an input of this shape.
    pub fn result_shape(&self, input: &[usize]) -> Result<Vec<usize>> {
        let geometry = Geometry::new("pool", input, &self.window, &self.slide)?;
        Ok(geometry.shape([input[0], input[1]], geometry.windows))
    }
}

/// Combines each window of each channel of `[batch, channels, *field]`.
pub fn pool(
    graph: &Graph,
    input: &Tensor,
    pool: &Pool,
    program: &mut Sequence,
    name: &str,
) -> Result<Tensor> {
    build(graph, program, name, "pool", |builder| builder.pool(input, None, pool))
}

/// The gradient at the input of a [`pool`], from that at its result.
pub fn pool_grad(
    graph: &Graph,
    gradient: &Tensor,
    input: &Tensor,
    pool: &Pool,
    program: &mut Sequence,
    name: &str,
) -> Result<Tensor> {
    let shape = pool.result_shape(input.shape())?;
    ensure!(
        gradient.shape() == shape,
        Value,
        "pool_grad needs a gradient of shape {shape:?}, unlike {}",
        gradient.describe()
    );
    ensure!(
        gradient.element_type() == input.element_type(),
        Type,
        "pool_grad cannot take {} and {}: their types differ",
        gradient.describe(),
        input.describe()
    );
    build(graph, program, name, "pool_grad", |builder| builder.pool(input, Some(gradient), pool))
}

/// The windows that span any of some elements, among `count`.
fn windows_over(
    sliding: &Sliding,
    taps: usize,
    count: usize,
    elements: &std::ops::Range<usize>,
) -> std::ops::Range<usize> {
    let padded = |element: usize| element + sliding.before as usize;
    let end = padded(elements.end).div_ceil(sliding.stride).min(count);
    (padded(elements.start) + 1).saturating_sub(sliding.span(1, taps)).div_ceil(sliding.stride).min(end)..end
}

/// The counts of pieces that leave each tile the least to fetch and to do.
fn tile_counts(shape: [usize; RANK], grains: [usize; RANK], halo: [usize; 3], tiles: usize) -> [usize; RANK] {
    let burden = |counts: &[usize; RANK]| -> usize {
        let extra = |axis: usize| FIELD.iter().position(|&own| own == axis).map_or(0, |index| halo[index]);
        (0..RANK)
            .map(|axis| shape[axis].div_ceil(grains[axis]).div_ceil(counts[axis]) + extra(axis))
            .product()
    };
    let mut all = vec![[1; RANK]];
    for axis in 0..RANK {
        let units = shape[axis].div_ceil(grains[axis]);
        let mut useful: Vec<usize> = (1..=units.min(tiles)).collect();
        useful.dedup_by_key(|count| units.div_ceil(*count));
        let cut = |counts: [usize; RANK]| {
            let fitting =
                useful.iter().take_while(move |&count| count * counts.iter().product::<usize>() <= tiles);
            fitting
                .map(move |&count| std::array::from_fn(|own| if own == axis { count } else { counts[own] }))
        };
        all = all.into_iter().flat_map(cut).collect();
    }
    all.into_iter().min_by_key(burden).unwrap_or([1; RANK])
}

/// The axis that fills the host's vectors best. The one along which the input is stored needs no transposition.
fn lane_axis(order: &[usize], geometry: &Geometry, channels: usize) -> usize {
    let suits = |index: &usize| {
        geometry.windows[*index] >= LEAST_LANES && geometry.sliding[*index].stride <= MOST_LANE_STRIDE
    };
    let mut finest_first =
        order.iter().rev().filter_map(|&axis| match FIELD.iter().position(|&own| own == axis) {
            Some(index) => Some(index).filter(suits).map(|_| axis),
            None => Some(axis).filter(|_| axis == GROUP && channels >= LEAST_LANES),
        });
    finest_first.next().unwrap_or(GROUP)
}

/// The counts of pieces that give the host blocks of whole vectors, and then runs that are as long as they can be.
fn host_counts(shape: [usize; RANK], order: &[usize], lane_axis: usize) -> [usize; RANK] {
    let (mut counts, mut room) = ([1; RANK], HOST_RESULTS);
    let others = order.iter().rev().filter(|&&axis| axis != lane_axis).map(|&axis| (axis, usize::MAX));
    let most_lanes = if lane_axis == GROUP { HOST_LANES } else { HOST_ROW };
    for (axis, most) in std::iter::once((lane_axis, most_lanes)).chain(others) {
        counts[axis] = shape[axis].div_ceil(room.min(most));
        room = (room / shape[axis].div_ceil(counts[axis])).max(1);
    }
    counts
}

struct Operands {
    geometry: Geometry,
    input: Stored,
    gradient: Option<Stored>,
    out: Stored,
}

impl Operands {
    /// For a block of the result: the tensors of the vertex's fields in order, its words, and its number of windows.
    fn fields(&self, results: &Ranges) -> Result<(Vec<Tensor>, Vec<usize>, usize)> {
        let Geometry { field, taps, windows: counts, sliding, .. } = self.geometry;
        let (mut windows, mut input, mut words) = (results.clone(), results.clone(), vec![0; 9]);
        for (index, axis) in FIELD.into_iter().enumerate() {
            if self.gradient.is_some() {
                windows[axis] = windows_over(&sliding[index], taps[index], counts[index], &results[axis]);
                let starts = [
                    results[axis].start + sliding[index].before as usize,
                    windows[axis].start * sliding[index].stride,
                ];
                [words[3 + index], words[6 + index]] = starts.map(|start| start - starts[0].min(starts[1]));
            }
            (input[axis], words[index]) = match windows[axis].is_empty() {
                true => (0..0, 0),
                false => sliding[index].reach(field[index], &windows[axis], &(0..taps[index])),
            };
        }
        words.truncate(if self.gradient.is_some() { 9 } else { 3 });
        let mut tensors = vec![self.input.block(&input)?, self.out.block(results)?];
        tensors.extend(self.gradient.as_ref().map(|gradient| gradient.block(&windows)).transpose()?);
        Ok((tensors, words, windows[1..].iter().map(|range| range.len()).product()))
    }
}

impl Builder<'_> {
    fn pool(&mut self, input: &Tensor, gradient: Option<&Tensor>, pool: &Pool) -> Result<Tensor> {
        self.check_inputs(gradient.into_iter().chain([input]))?;
        let (geometry, element_type) =
            (Geometry::new("pool", input.shape(), &pool.window, &pool.slide)?, input.element_type());
        ensure!(element_type.is_float(), Type, "pooling needs half or float, unlike {}", input.describe());
        let (channels, field) =
            (input.shape()[1], if gradient.is_some() { geometry.field } else { geometry.windows });
        let shape = geometry.shape([input.shape()[0], channels], field);
        let is_channels_last = input.dims_by_distance()?.last() == Some(&1);
        let result = if is_channels_last {
            channels_last(self.graph, element_type, &shape, &self.name)
        } else {
            self.variable(element_type, &shape)
        }?;
        spread(self.graph, &result, None)?;
        if result.num_elements() == 0 {
            return Ok(result);
        }

        let input = Stored::new(activations_by_group(input, channels, geometry.field)?)?;
        let like_input = |tensor: &Tensor, field| {
            Ok(Stored { tensor: activations_by_group(tensor, channels, field)?, order: input.order.clone() })
        };
        let (out, gradient): (Result<_>, _) = (
            like_input(&result, field),
            gradient.map(|gradient| like_input(gradient, geometry.windows)).transpose()?,
        );
        let Geometry { sliding, taps, .. } = geometry;
        let (order, saturates, is_gradient) =
            (input.order.clone(), self.target().accurate_half(), gradient.is_some());
        let lane_axis = lane_axis(&order, &geometry, channels);
        let kind =
            Pooling { op: pool.op, element_type, order, sliding, taps, saturates, is_gradient, lane_axis }
                .into_kind();
        let operands = Operands { geometry, input, gradient, out: out? };

        let shape: [usize; RANK] = std::array::from_fn(|axis| operands.out.tensor.shape()[axis]);
        let mut grains = [1; RANK];
        match is_channels_last {
            true => grains[GROUP] = CHANNEL_GRAIN_BYTES / element_type.size(),
            false => grains[FIELD[2]] = CHANNEL_GRAIN_BYTES / element_type.size(),
        }
        let halo = std::array::from_fn(|axis| {
            (sliding[axis].span(1, taps[axis]) - 1) / sliding[axis].stride / grains[FIELD[axis]]
        });
        let tiles = self.target().num_tiles().min(result.num_elements().div_ceil(LEAST_RESULTS));
        self.with_shortcut(|builder| {
            let mut draft = Draft::new(&kind);
            for (number, (_, results)) in
                cut(shape.map(|len| 0..len), grains, tile_counts(shape, grains, halo, tiles)).enumerate()
            {
                let (tensors, words, windows) = operands.fields(&results)?;
                let mut values = tensors
                    .iter()
                    .map(|tensor| Port::of(tensor).map(FieldValue::Tensor))
                    .collect::<Result<Vec<_>>>()?;
                values.insert(2, FieldValue::Words(words.into_iter().map(|word| word as u64).collect()));
                let work = Work::Pooling {
                    element_type,
                    windows,
                    taps: taps.iter().product(),
                    lanes: results[GROUP].len(),
                };
                draft.add(builder.tile(number), work, values)?;
            }
            builder.execute(&kind, draft)?;

            let counts = host_counts(shape, &operands.input.order, lane_axis);
            let mut vertices = Vec::new();
            for (_, results) in
                cut(shape.map(|len| 0..len), [if lane_axis == GROUP { 16 } else { 1 }, 1, 1, 1, 1, 1], counts)
            {
                let (tensors, words, _) = operands.fields(&results)?;
                let mut arguments: Vec<_> = tensors.into_iter().map(Argument::Tensor).collect();
                arguments.insert(2, lead_argument(&words));
                vertices.push(arguments);
            }
            Ok(Some(Shortcut::new(&builder.name, kind.clone(), &vertices)))
        })?;
        Ok(result)
    }
}
