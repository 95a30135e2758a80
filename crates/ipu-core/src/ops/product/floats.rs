//! Moving a field to and from a dense buffer of floats, in which the host's kernels work.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::{FIELD, RANK, Sliding};
use crate::numeric::{QuarterMetadata, Type};
use crate::ops::vm::loops::{load, store};
use crate::ops::vm::rounding::Rounder;
use crate::ops::vm::simd::widen;
use crate::support::alloc::{Grow, host_is_full};
use crate::support::bytes::Line;
use crate::support::error::Cause;
use crate::support::ranges::chunks;
use crate::vertex::grid::{Grid, GridMut};
use crate::vertex::plane::{Plane, PlaneMut};
use crate::vertex::view::Run;

/// Elements that are not dense in a buffer pass through a line of this many.
const LINE: usize = 32;
/// A field whose runs are shorter than this is not transposed plane by plane.
const WORTH_A_PLANE: usize = 8;
/// A field that is both converted and transposed passes through a band of this many pieces.
const BAND: usize = 16;
/// A field that has to be converted is read in pieces of this many elements.
pub(super) const PIECE: usize = 256;

/// Floats that begin at a cache line. A thread keeps them from one call to the next.
#[derive(Default)]
pub(in crate::ops) struct Buffer(Vec<Line>);

impl Buffer {
    /// They hold whatever they held before.
    pub fn resized(&mut self, len: usize) -> Result<&mut [f32], Cause> {
        let lines = len.div_ceil(size_of::<Line>() / size_of::<f32>());
        self.0.make_room(lines.saturating_sub(self.0.len()))?;
        self.0.resize(self.0.len().max(lines), bytemuck::Zeroable::zeroed());
        Ok(&mut cast_slice_mut(&mut self.0)[..len])
    }
}

/// The strides of a dense buffer whose axes lie in `order`, and its length.
pub(in crate::ops) fn dense(
    shape: [usize; RANK],
    order: [usize; RANK],
) -> Result<([usize; RANK], usize), Cause> {
    let (mut strides, mut len) = ([0; RANK], 1usize);
    for axis in order.into_iter().rev() {
        strides[axis] = len;
        len = len.checked_mul(shape[axis]).ok_or_else(|| host_is_full(usize::MAX))?;
    }
    Ok((strides, len))
}

/// A field that is read as floats.
#[derive(Clone, Copy)]
pub(in crate::ops) struct Operand<'a> {
    pub grid: Grid<'a>,
    /// What each byte stands for, if the field holds quarters.
    pub quarters: Option<&'a [f32; 256]>,
}

/// The value of each quarter, unless the type is another.
pub(in crate::ops) fn quarter_table(element_type: Type, metadata: u8) -> Option<[f32; 256]> {
    let metadata = QuarterMetadata::from_byte(metadata);
    (element_type == Type::Quarter).then(|| std::array::from_fn(|bits| metadata.decode(bits as u8)))
}

impl Operand<'_> {
    pub fn slice(self, axis: usize, range: Range<usize>) -> Self {
        Operand { grid: self.grid.slice(axis, range), ..self }
    }

    #[inline]
    pub fn load(&self, run: Run, to: &mut [f32]) {
        match self.quarters {
            Some(values) => {
                to.iter_mut().zip(run.iter::<u8>()).for_each(|(to, bits)| *to = values[usize::from(bits)])
            }
            None => load(run, cast_slice_mut(&mut to[..run.len()])),
        }
    }

    /// A run of at most [`PIECE`] elements as floats: where they lie, or else converted into `spare`.
    #[inline(always)]
    pub(super) fn floats<'r>(&self, run: Run<'r>, spare: &'r mut [f32; PIECE]) -> &'r [f32] {
        let spare = &mut spare[..run.len()];
        match (run.element_type(), run.as_slice::<u8>()) {
            (Type::Float, Some(bytes)) => return cast_slice(bytes),
            // Runs are often short, and then finding their conversion would take longer than doing it.
            (Type::Half, Some(bytes)) => widen(cast_slice(bytes), spare),
            _ => self.load(run, spare),
        }
        spare
    }

    /// See [`Rounder::are_finite`].
    pub fn is_finite(&self, rounder: &Rounder) -> bool {
        let (mut is_finite, mut spare) = (true, [0.0; PIECE]);
        self.grid.for_each_run([0; RANK], |run, _, _| {
            for part in chunks(0..run.len(), PIECE) {
                is_finite &= rounder.are_finite(self.floats(run.slice(part), &mut spare));
            }
        });
        is_finite
    }

    fn copy_runs(&self, buffer: &mut [f32], strides: [usize; RANK]) {
        self.grid.for_each_run(strides, |run, place, step| {
            if step == 1 {
                return self.load(run, &mut buffer[place..]);
            }
            let mut line = [0.0; LINE];
            for part in chunks(0..run.len(), LINE) {
                self.load(run.slice(part.clone()), &mut line);
                part.zip(line).for_each(|(index, value)| buffer[place + index * step] = value);
            }
        });
    }

    /// Copies the field to a buffer that has these strides.
    pub fn copy_to(&self, buffer: &mut [f32], strides: [usize; RANK]) {
        let shape = self.grid.shape();
        let Some([across, along]) = transposed_axes(self.grid, strides) else {
            return self.copy_runs(buffer, strides);
        };
        // The field and the buffer are dense along different axes, so each plane of those two is transposed.
        let band = &mut None;
        for_each_plane(shape, [across, along], |index| {
            let first: usize = (0..RANK).map(|axis| index[axis] * strides[axis]).sum();
            let from = self.grid.plane([across, along], index);
            self.copy_plane(
                from,
                PlaneMut::within(&mut buffer[first..], from.shape(), [1, strides[along]]),
                band,
            );
        });
    }

    /// Copies a plane of the field to floats. A conversion that is also a transposition passes through `band`.
    pub fn copy_plane(&self, mut from: Plane, mut to: PlaneMut, band: &mut Band) {
        if from.element_type() == Type::Float {
            return to.copy_from(from);
        }
        if from.is_transposed() {
            (from, to) = (from.transposed(), to.transposed());
        }
        if to.rows_of_floats().is_some() {
            for row in 0..from.shape()[0] {
                to.row(row).as_mut_slice().into_iter().for_each(|floats| self.load(from.row(row), floats));
            }
            return;
        }
        let band = band.get_or_insert([[0.0; PIECE]; BAND]);
        for [rows, columns] in bands(from.shape()) {
            for (row, floats) in rows.clone().zip(&mut *band) {
                self.load(from.row(row).slice(columns.clone()), floats);
            }
            let floats = Plane::within(Run::of(band.as_flattened()), [rows.len(), columns.len()], [PIECE, 1]);
            to.block(rows, columns).copy_from(floats);
        }
    }
}

/// If a field and a buffer are dense along different axes: that of the buffer, and the field's finest long one.
fn transposed_axes(field: Grid, strides: [usize; RANK]) -> Option<[usize; 2]> {
    let across = (0..RANK).find(|&axis| strides[axis] == 1 && field.shape()[axis] > 1)?;
    let along = field.finest_of(|axis| axis != across && field.shape()[axis] >= WORTH_A_PLANE)?;
    (field.finest_axis() != Some(across)).then_some([across, along])
}

/// It is only zeroed if it is needed.
pub(in crate::ops) type Band = Option<[[f32; PIECE]; BAND]>;

/// The rows and columns of each part of a plane that fills a band.
fn bands([rows, columns]: [usize; 2]) -> impl Iterator<Item = [Range<usize>; 2]> {
    chunks(0..rows, BAND)
        .flat_map(move |rows| chunks(0..columns, PIECE).map(move |columns| [rows.clone(), columns]))
}

/// Visits each index of all axes but two, which stay at 0.
pub(super) fn for_each_plane(
    mut shape: [usize; RANK],
    plane: [usize; 2],
    mut visit: impl FnMut([usize; RANK]),
) {
    plane.into_iter().for_each(|axis| shape[axis] = 1);
    for mut number in 0..shape.iter().product() {
        let mut index = [0; RANK];
        for axis in (0..RANK).rev().filter(|&axis| shape[axis] > 1) {
            (index[axis], number) = (number % shape[axis], number / shape[axis]);
        }
        visit(index);
    }
}

/// Fills a field from a buffer that has these strides.
pub(in crate::ops) fn copy_from(
    buffer: &[f32],
    strides: [usize; RANK],
    field: &mut GridMut,
    saturates: bool,
) {
    let shape = field.shape();
    let Some([across, along]) = transposed_axes(field.as_grid(), strides) else {
        return copy_runs_from(buffer, strides, field, saturates);
    };
    let mut band = None;
    for_each_plane(shape, [across, along], |index| {
        let first: usize = (0..RANK).map(|axis| index[axis] * strides[axis]).sum();
        let mut to = field.plane([across, along], index);
        let from = Plane::within(Run::of(&buffer[first..]), to.as_plane().shape(), [1, strides[along]]);
        if to.as_plane().element_type() == Type::Float {
            return to.copy_from(from);
        }
        let band = band.get_or_insert([[0.0f32; PIECE]; BAND]);
        for [rows, columns] in bands(from.shape()) {
            PlaneMut::within(band.as_flattened_mut(), [rows.len(), columns.len()], [PIECE, 1])
                .copy_from(from.rows(rows.clone()).columns(columns.clone()));
            for (row, floats) in rows.zip(&*band) {
                store(cast_slice(floats), to.row(row).slice(columns.clone()), saturates);
            }
        }
    });
}

fn copy_runs_from(buffer: &[f32], strides: [usize; RANK], field: &mut GridMut, saturates: bool) {
    field.for_each_run(strides, |mut run, place, step| {
        let len = run.as_run().len();
        if step == 1 {
            return store(cast_slice(&buffer[place..place + len]), run, saturates);
        }
        let mut line = [0.0; LINE];
        for part in chunks(0..len, LINE) {
            part.clone().zip(&mut line).for_each(|(index, value)| *value = buffer[place + index * step]);
            store(cast_slice(&line), run.slice(part), saturates);
        }
    });
}

/// A block of an input with the padding around it, so that every tap of every window has a value.
pub(in crate::ops) struct Padded<'a> {
    pub values: &'a mut [f32],
    pub strides: [usize; RANK],
}

/// The windows of one vertex.
#[derive(Clone, Copy)]
pub(in crate::ops) struct Windows {
    pub sliding: [Sliding; 3],
    pub counts: [usize; 3],
    pub taps: [usize; 3],
    /// The padding before the first element that the vertex has.
    pub lead: [usize; 3],
}

impl Windows {
    /// A buffer that is filled with `padding`, for a field of `shape`. Its axes lie in `order`.
    pub fn buffer<'a>(
        &self,
        shape: [usize; RANK],
        order: [usize; RANK],
        padding: Option<f32>,
        buffer: &'a mut Buffer,
    ) -> Result<Padded<'a>, Cause> {
        let mut spans = shape;
        for (index, axis) in FIELD.into_iter().enumerate() {
            spans[axis] = self.sliding[index].span(self.counts[index], self.taps[index]);
        }
        let (strides, len) = dense(spans, order)?;
        let values = buffer.resized(len)?;
        padding.into_iter().for_each(|padding| values.fill(padding));
        Ok(Padded { values, strides })
    }

    pub fn pad<'a>(
        &self,
        input: Operand,
        order: [usize; RANK],
        padding: f32,
        buffer: &'a mut Buffer,
    ) -> Result<Padded<'a>, Cause> {
        let shape = input.grid.shape();
        let is_whole = |index: usize| {
            shape[FIELD[index]] == self.sliding[index].span(self.counts[index], self.taps[index])
        };
        let padded = self.buffer(shape, order, (!(0..3).all(is_whole)).then_some(padding), buffer)?;
        if !shape.contains(&0) {
            let (first, strides) = self.place_of_elements(padded.strides);
            input.copy_to(&mut padded.values[first..], strides);
        }
        Ok(padded)
    }

    /// Where the input's own elements begin in a padded buffer, and their strides.
    pub fn place_of_elements(&self, mut strides: [usize; RANK]) -> (usize, [usize; RANK]) {
        let first = (0..3).map(|index| self.lead[index] * strides[FIELD[index]]).sum();
        (0..3).for_each(|index| strides[FIELD[index]] *= self.sliding[index].spacing);
        (first, strides)
    }

    /// Where each window of each of a batch begins in a padded buffer, in row-major order.
    pub fn origins(&self, batch: usize, strides: [usize; RANK]) -> Vec<usize> {
        let steps =
            |index: usize| (0..self.counts[index], self.sliding[index].stride * strides[FIELD[index]]);
        offsets([(0..batch, strides[super::OUTER]), steps(0), steps(1), steps(2)])
    }

    /// Where some taps lie from the origin of their window, in row-major order.
    pub fn tap_offsets(&self, taps: [Range<usize>; 3], strides: [usize; RANK]) -> Vec<usize> {
        offsets::<3>(std::array::from_fn(|index| {
            (taps[index].clone(), self.sliding[index].dilation * strides[FIELD[index]])
        }))
    }
}

/// The dot product of each index in some ranges with their strides, in row-major order.
pub(in crate::ops) fn offsets<const N: usize>(axes: [(Range<usize>, usize); N]) -> Vec<usize> {
    axes.into_iter().filter(|(range, _)| *range != (0..1)).fold(vec![0], |outer, (range, stride)| {
        outer.into_iter().flat_map(|first| range.clone().map(move |index| first + index * stride)).collect()
    })
}
