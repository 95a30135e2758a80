//! One tile's part of an element-wise operation, on the host.

use smallvec::SmallVec;

use crate::ops::vm::{Routine, Walk, Writing};
use crate::support::error::Cause;
use crate::vertex::kernel::{Call, Entry, RawArray, Regions};

/// Where a vertex finds one of the expression's inputs.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum InputSource {
    Field,
    /// It is the output, which is then an InOut.
    Output,
    /// Its field has, for each region, the first position and then the strides.
    Position,
}

pub(super) struct Elementwise {
    pub code: Routine,
    pub sources: Vec<InputSource>,
    pub writing: Writing,
}

/// One input's part of each region that is still to come.
enum Cursor<'a> {
    Field(Regions<'a>),
    Output,
    Position(&'a [u64]),
}

impl<'a> Cursor<'a> {
    #[inline]
    fn next(&mut self, output: RawArray<'a>) -> RawArray<'a> {
        match self {
            Cursor::Field(regions) => regions.next().expect("each field has the same number of regions"),
            Cursor::Output => output,
            Cursor::Position(words) => {
                let (own, rest) = words.split_at(1 + output.shape.len());
                *words = rest;
                let first = std::ptr::without_provenance_mut(own[0] as usize);
                RawArray { data: first, shape: output.shape, strides: bytemuck::cast_slice(&own[1..]) }
            }
        }
    }
}

impl Entry for Elementwise {
    unsafe fn call(&self, call: &Call) -> Result<(), Cause> {
        let mut arguments = call.arguments();
        let outputs = arguments.regions();
        let cursor = |source: &InputSource| match source {
            InputSource::Field => Cursor::Field(arguments.regions()),
            InputSource::Output => Cursor::Output,
            InputSource::Position => Cursor::Position(arguments.vector(size_of::<u64>()).1),
        };
        let mut inputs: SmallVec<[Cursor; 4]> = self.sources.iter().map(cursor).collect();
        for output in outputs {
            let arrays: SmallVec<[RawArray; 4]> =
                inputs.iter_mut().map(|input| input.next(output)).chain([output]).collect();
            let walk = Walk::new(output.shape, &arrays);
            self.code.with_evaluator(walk.run_length(), call.random_key([]), |evaluator| {
                // SAFETY: the walk stays within the fields, which have the types that the code was assembled for.
                walk.for_each_run(|lanes| unsafe {
                    evaluator.evaluate_run(lanes, walk.run_length(), self.writing)
                })
            })?;
        }
        Ok(())
    }
}
