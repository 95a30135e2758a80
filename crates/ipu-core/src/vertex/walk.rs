//! Going through several strided arrays at once, in runs that are as long as their strides allow.

use std::marker::PhantomData;

use smallvec::SmallVec;

use super::plane::{Plane, PlaneMut};
use super::record::RawArray;
use super::view::{Run, RunMut, View, ViewMut};
use crate::support::alloc::Grow;
use crate::support::bytes::{LINE_BYTES, Line, streaming};
use crate::support::error::Cause;

/// Something that has a value at each index of a walk.
#[derive(Clone, Copy)]
pub(crate) enum Source<'a> {
    /// It has the rank of the walk, and broadcasts wherever its length is 1.
    Array(View<'a>),
    /// What the walk's output holds.
    Output,
    /// A number that moves by a stride along each dimension.
    Counter { first: u64, strides: &'a [isize] },
}

/// The part of a [`Source`] that lies along one run.
#[derive(Clone, Copy)]
pub(crate) enum SourceRun<'a> {
    Elements(Run<'a>),
    Output,
    Counter { first: u64, step: isize },
}

/// The part of a [`Source`] that lies along the two innermost loops.
#[derive(Clone, Copy)]
pub(crate) enum SourcePlane<'a> {
    Elements(Plane<'a>),
    Output,
    Counter { first: u64, down: isize, across: isize },
}

impl<'a> SourcePlane<'a> {
    #[inline]
    pub fn row(&self, row: usize) -> SourceRun<'a> {
        match *self {
            SourcePlane::Elements(plane) => SourceRun::Elements(plane.row(row)),
            SourcePlane::Output => SourceRun::Output,
            SourcePlane::Counter { first, down, across } => SourceRun::Counter {
                first: first.wrapping_add_signed((row as isize * down) as i64),
                step: across,
            },
        }
    }
}

/// A length, and each source's stride.
type Loop = (usize, SmallVec<[isize; 5]>);

impl<'a> Source<'a> {
    #[inline]
    fn stride(&self, shape: &[usize], dim: usize) -> isize {
        match *self {
            Source::Array(View { array: RawArray { shape: own, strides, .. }, .. }) => {
                assert!(own.len() == shape.len() && [1, shape[dim]].contains(&own[dim]), "the shapes differ");
                if own[dim] == 1 { 0 } else { strides[dim] }
            }
            Source::Output => 0,
            Source::Counter { strides, .. } => strides[dim],
        }
    }

    /// The plane that begins `offset` on from the source's first element.
    #[inline]
    fn plane(&self, offset: isize, [rows, len]: [usize; 2], [down, across]: [isize; 2]) -> SourcePlane<'a> {
        match *self {
            Source::Array(View { array, element_type }) => {
                assert!(!array.shape.contains(&0), "an empty array has no plane");
                let data = array.data.wrapping_offset(offset);
                let first = Run { data, len, stride: across, element_type, borrow: PhantomData };
                SourcePlane::Elements(Plane::of_rows(first, rows, down))
            }
            Source::Output => SourcePlane::Output,
            Source::Counter { first, .. } => {
                SourcePlane::Counter { first: first.wrapping_add_signed(offset as i64), down, across }
            }
        }
    }
}

/// Visits the planes of `shape` in row-major order, each with its own shape.
#[inline]
pub(crate) fn walk_planes<'a>(
    shape: &[usize],
    sources: &[Source<'a>],
    mut visit: impl FnMut(&[SourcePlane<'a>], [usize; 2]) -> Result<(), Cause>,
) -> Result<(), Cause> {
    if shape.contains(&0) {
        return Ok(());
    }
    let mut loops = SmallVec::<[Loop; 3]>::new();
    for (dim, &len) in shape.iter().enumerate().filter(|(_, len)| **len != 1) {
        let strides: SmallVec<_> = sources.iter().map(|source| source.stride(shape, dim)).collect();
        let continues = |outer: &&mut Loop| {
            outer.1.iter().zip(&strides).all(|(outer, inner)| *outer == inner * len as isize)
        };
        match loops.last_mut().filter(continues) {
            Some(outer) => *outer = (outer.0 * len, strides),
            None => loops.push((len, strides)),
        }
    }
    let mut innermost = || loops.pop().unwrap_or_else(|| (1, SmallVec::from_elem(0, sources.len())));
    let ((len, across), (rows, down)) = (innermost(), innermost());
    let mut offsets = SmallVec::<[isize; 5]>::from_elem(0, sources.len());
    let mut indices = SmallVec::<[usize; 3]>::from_elem(0, loops.len());
    let mut planes = SmallVec::<[SourcePlane; 5]>::new();
    'planes: loop {
        planes.clear();
        for (number, source) in sources.iter().enumerate() {
            planes.push(source.plane(offsets[number], [rows, len], [down[number], across[number]]));
        }
        visit(&planes, [rows, len])?;
        for (index, (len, strides)) in indices.iter_mut().zip(&loops).rev() {
            *index = if *index + 1 == *len { 0 } else { *index + 1 };
            let turns = if *index > 0 { 1 } else { 1 - *len as isize };
            offsets.iter_mut().zip(strides).for_each(|(offset, stride)| *offset += stride * turns);
            if *index > 0 {
                continue 'planes;
            }
        }
        return Ok(());
    }
}

/// Makes a buffer hold at least so many bytes, and returns those.
pub(super) fn grown(buffer: &mut Vec<Line>, bytes: usize) -> Result<&mut [u8], Cause> {
    let lines = bytes.div_ceil(LINE_BYTES);
    if buffer.len() < lines {
        buffer.make_room(lines - buffer.len())?;
        buffer.resize(lines, bytemuck::Zeroable::zeroed());
    }
    Ok(&mut bytemuck::cast_slice_mut(buffer)[..bytes])
}

impl<'a> View<'a> {
    /// Visits the planes in row-major order.
    #[inline]
    pub fn for_each_plane(self, mut visit: impl FnMut(Plane<'a>) -> Result<(), Cause>) -> Result<(), Cause> {
        walk_planes(self.shape(), &[Source::Array(self)], |planes, _| match *planes {
            [SourcePlane::Elements(plane)] => visit(plane),
            _ => unreachable!("the only source is an array"),
        })
    }

    /// The elements in row-major order: where they lie if they lie so, and otherwise gathered into `buffer`.
    pub fn in_order<'b>(self, buffer: &'b mut Vec<Line>) -> Result<&'b [u8], Cause>
    where
        'a: 'b,
    {
        let (bytes, size) = (self.num_bytes(), self.element_type.size());
        let (mut in_place, mut done) = (None, 0);
        self.for_each_plane(|plane| {
            in_place = plane.joined().and_then(Run::as_slice::<u8>).filter(|dense| dense.len() == bytes);
            if in_place.is_none() {
                let rest = RunMut::of_bytes(self.element_type, &mut grown(buffer, bytes)?[done..]);
                PlaneMut::dense(rest, plane.shape()).copy_from(plane);
                done += plane.shape()[0] * plane.shape()[1] * size;
            }
            Ok(())
        })?;
        Ok(in_place.unwrap_or(&bytemuck::cast_slice(buffer)[..done]))
    }
}

impl ViewMut<'_> {
    /// Sets the elements from bytes in row-major order. If it `streams`, its longer runs go past the host's caches.
    pub fn write_in_order(&mut self, mut bytes: &[u8], streams: bool) -> Result<(), Cause> {
        let element_type = self.0.element_type;
        streaming(|streamer| {
            self.walk_planes([], |_, mut plane| {
                let [rows, len] = plane.as_plane().shape();
                let (own, row_bytes);
                row_bytes = len * element_type.size();
                (own, bytes) = bytes.split_at(rows * row_bytes);
                if !streams || row_bytes < 4 * LINE_BYTES || plane.row(0).as_mut_slice::<u8>().is_none() {
                    plane.copy_from(Plane::within(Run::of_bytes(element_type, own), [rows, len], [len, 1]));
                    return Ok(());
                }
                for (row, from) in own.chunks(row_bytes).enumerate() {
                    if let Some(to) = plane.row(row).as_mut_slice::<u8>() {
                        // SAFETY: this view stays borrowed until the streaming has ended, and no other row has these bytes.
                        streamer.copy(from, unsafe { &mut *std::ptr::from_mut(to) });
                    }
                }
                Ok(())
            })
        })
    }

    /// Visits this array's planes in row-major order, each with the corresponding planes of `sources`.
    #[inline]
    pub fn walk_planes<'s>(
        &mut self,
        sources: impl IntoIterator<Item = Source<'s>>,
        mut visit: impl FnMut(&[SourcePlane], PlaneMut) -> Result<(), Cause>,
    ) -> Result<(), Cause> {
        let mut all = SmallVec::<[Source; 5]>::new();
        sources.into_iter().for_each(|source| all.push(source));
        all.push(Source::Array(self.0));
        walk_planes(self.shape(), &all, |planes, _| match planes {
            [inputs @ .., SourcePlane::Elements(output)] => visit(inputs, PlaneMut(*output)),
            _ => unreachable!("the output is the last source"),
        })
    }

    /// Visits this array's runs in row-major order, each with the corresponding runs of `sources`.
    #[inline]
    pub fn walk<'s>(
        &mut self,
        sources: impl IntoIterator<Item = Source<'s>>,
        mut visit: impl FnMut(&[SourceRun], RunMut) -> Result<(), Cause>,
    ) -> Result<(), Cause> {
        self.walk_planes(sources, |inputs, output| walk_rows(inputs, output, &mut visit))
    }
}

/// Visits the rows of a plane, each with the corresponding rows of `inputs`.
#[inline]
pub(super) fn walk_rows(
    inputs: &[SourcePlane],
    mut output: PlaneMut,
    mut visit: impl FnMut(&[SourceRun], RunMut) -> Result<(), Cause>,
) -> Result<(), Cause> {
    let mut runs = SmallVec::<[SourceRun; 4]>::from_elem(SourceRun::Output, inputs.len());
    for row in 0..output.as_plane().shape()[0] {
        runs.iter_mut().zip(inputs).for_each(|(run, input)| *run = input.row(row));
        visit(&runs, output.row(row))?;
    }
    Ok(())
}
