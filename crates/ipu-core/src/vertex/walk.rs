//! Going through several strided arrays at once, in runs that are as long as their strides allow.

use std::marker::PhantomData;

use smallvec::SmallVec;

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

    #[inline]
    fn first_run(&self, len: usize, stride: isize) -> SourceRun<'a> {
        match *self {
            Source::Array(View { array, element_type }) => {
                assert!(!array.shape.contains(&0), "an empty array has no run");
                SourceRun::Elements(Run { data: array.data, len, stride, element_type, borrow: PhantomData })
            }
            Source::Output => SourceRun::Output,
            Source::Counter { first, .. } => SourceRun::Counter { first, step: stride },
        }
    }
}

/// Visits the runs of `shape` in row-major order, each with its length.
#[inline]
pub(crate) fn walk<'a>(
    shape: &[usize],
    sources: &[Source<'a>],
    mut visit: impl FnMut(&[SourceRun<'a>], usize) -> Result<(), Cause>,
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
    let (len, strides) = loops.pop().unwrap_or_else(|| (1, SmallVec::from_elem(0, sources.len())));
    let mut current: SmallVec<[SourceRun; 5]> =
        sources.iter().zip(strides).map(|(source, stride)| source.first_run(len, stride)).collect();
    let mut indices = SmallVec::<[usize; 3]>::from_elem(0, loops.len());
    'runs: loop {
        visit(&current, len)?;
        for (index, (len, strides)) in indices.iter_mut().zip(&loops).rev() {
            *index = if *index + 1 == *len { 0 } else { *index + 1 };
            let turns = if *index > 0 { 1 } else { 1 - *len as isize };
            for (run, stride) in current.iter_mut().zip(strides) {
                match run {
                    SourceRun::Elements(run) => run.data = run.data.wrapping_offset(stride * turns),
                    SourceRun::Counter { first, .. } => {
                        *first = first.wrapping_add_signed((stride * turns) as i64)
                    }
                    SourceRun::Output => {}
                }
            }
            if *index > 0 {
                continue 'runs;
            }
        }
        return Ok(());
    }
}

impl<'a> View<'a> {
    /// The elements in row-major order: where they lie if they lie so, and otherwise gathered into `buffer`.
    pub fn in_order<'b>(self, buffer: &'b mut Vec<Line>) -> Result<&'b [u8], Cause>
    where
        'a: 'b,
    {
        let (bytes, size) = (self.num_bytes(), self.element_type.size());
        let (mut in_place, mut done) = (None, 0);
        walk(self.shape(), &[Source::Array(self)], |runs, len| {
            let [SourceRun::Elements(run)] = *runs else { unreachable!("the only source is an array") };
            in_place = run.as_slice::<u8>().filter(|dense| dense.len() == bytes);
            if in_place.is_none() {
                if size_of_val(&buffer[..]) < bytes {
                    buffer.make_room(bytes.div_ceil(LINE_BYTES))?;
                    buffer.resize(bytes.div_ceil(LINE_BYTES), bytemuck::Zeroable::zeroed());
                }
                RunMut::of_bytes(
                    self.element_type,
                    &mut bytemuck::cast_slice_mut(buffer)[done..][..len * size],
                )
                .copy_from(run);
                done += len * size;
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
            self.walk([], |_, mut run| {
                let own;
                (own, bytes) = bytes.split_at(run.as_run().len() * element_type.size());
                match run.as_mut_slice::<u8>().filter(|to| streams && to.len() >= 4 * LINE_BYTES) {
                    // SAFETY: this view stays borrowed until the streaming has ended, and no other run has these bytes.
                    Some(to) => streamer.copy(own, unsafe { &mut *std::ptr::from_mut(to) }),
                    None => run.copy_from(Run::of_bytes(element_type, own)),
                }
                Ok(())
            })
        })
    }

    /// Visits this array's runs in row-major order, each with the corresponding runs of `sources`.
    #[inline]
    pub fn walk<'s>(
        &mut self,
        sources: impl IntoIterator<Item = Source<'s>>,
        mut visit: impl FnMut(&[SourceRun], RunMut) -> Result<(), Cause>,
    ) -> Result<(), Cause> {
        let mut all = SmallVec::<[Source; 5]>::new();
        sources.into_iter().for_each(|source| all.push(source));
        all.push(Source::Array(self.0));
        walk(self.shape(), &all, |runs, _| match runs {
            [inputs @ .., SourceRun::Elements(output)] => visit(inputs, RunMut(*output)),
            _ => unreachable!("the output is the last source"),
        })
    }
}
