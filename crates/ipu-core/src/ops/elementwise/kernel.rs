//! One tile's part of an element-wise operation, on the host.

use smallvec::SmallVec;

use crate::ops::vm::{Routine, Writing};
use crate::support::error::Cause;
use crate::vertex::bands::Destination;
use crate::vertex::builtin::{Fields, HostKernel};
use crate::vertex::view::View;
use crate::vertex::walk::Source;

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
enum Cursor<'a, Regions> {
    Field(Regions),
    Output,
    Position(&'a [u64]),
}

impl<'a, Regions: Iterator<Item = View<'a>>> Cursor<'a, Regions> {
    #[inline]
    fn next(&mut self, rank: usize) -> Source<'a> {
        match self {
            Cursor::Field(regions) => {
                Source::Array(regions.next().expect("each field has the same number of regions"))
            }
            Cursor::Output => Source::Output,
            Cursor::Position(words) => {
                let (own, rest) = words.split_at(1 + rank);
                *words = rest;
                Source::Counter { first: own[0], strides: bytemuck::cast_slice(&own[1..]) }
            }
        }
    }
}

impl HostKernel for Elementwise {
    fn run(&self, mut fields: Fields) -> Result<(), Cause> {
        let mut evaluator = self.code.evaluator(fields.call());
        let outputs = fields.outputs();
        let cursor = |source: &InputSource| match source {
            InputSource::Field => Cursor::Field(fields.inputs()),
            InputSource::Output => Cursor::Output,
            InputSource::Position => Cursor::Position(fields.words()),
        };
        let mut cursors: SmallVec<[_; 4]> = self.sources.iter().map(cursor).collect();
        for mut output in outputs {
            let rank = output.shape().len();
            let sources = cursors.iter_mut().map(|cursor| cursor.next(rank));
            output.walk_in_bands(sources, |inputs, run, destination| {
                let writing = if destination == Destination::Field { self.writing } else { Writing::Cached };
                evaluator.evaluate_run(inputs, run, writing)
            })?;
        }
        Ok(())
    }
}
