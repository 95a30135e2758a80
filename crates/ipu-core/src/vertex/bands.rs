//! Walking arrays whose rows are short or transposed, a band of rows at a time.
//!
//! Starting an expression takes as long as computing a few hundred elements, and reading a transposed row takes a cache
//! line for each element. So such an array is first copied into a buffer, in which a band of its rows is one dense run:
//!
//! ```text
//!   a a a       b c d               a a a e e e
//!   e e e   +   b c d     --->    + b c d b c d
//! ```

use std::cell::RefCell;
use std::ops::Range;

use smallvec::SmallVec;

use super::plane::{Plane, PlaneMut};
use super::view::{Run, RunMut, ViewMut};
use super::walk::{Source, SourcePlane, SourceRun, grown, walk_rows};
use crate::numeric::Type;
use crate::support::bytes::Line;
use crate::support::error::Cause;
use crate::support::ranges::chunks;

/// Rows of up to this many elements are joined, if those of the output already are.
const SHORT_ROW: usize = 384;
/// Joining the output's rows takes one more copy, so it pays only for rows of up to this many.
const SHORT_ROW_OF_A_BLOCK: usize = 64;
/// The elements in a band of short rows. A few such bands stay in the first-level cache.
const BAND: usize = 2 << 10;
/// A band of a transposed array is deep, so that it is read in long runs, but stays in the second-level cache.
const TRANSPOSED_BAND: usize = 64 << 10;

thread_local! {
    /// One for each input, and one for the output.
    static BUFFERS: RefCell<Vec<Vec<Line>>> = const { RefCell::new(Vec::new()) };
}

/// Where a run of results lies.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Destination {
    Field,
    /// It is copied to the field as soon as it has been visited.
    Buffer,
}

impl<'a> SourcePlane<'a> {
    fn rows(self, rows: Range<usize>) -> SourcePlane<'a> {
        match (self, self.row(rows.start)) {
            (SourcePlane::Elements(plane), _) => SourcePlane::Elements(plane.rows(rows)),
            (SourcePlane::Counter { down, across, .. }, SourceRun::Counter { first, .. }) => {
                SourcePlane::Counter { first, down, across }
            }
            _ => self,
        }
    }

    fn is_transposed(&self) -> bool {
        matches!(self, SourcePlane::Elements(plane) if plane.is_transposed())
    }

    /// All of its rows, which have `len` elements, as one run.
    fn joined(self, len: usize) -> Option<SourceRun<'a>> {
        match self {
            SourcePlane::Elements(plane) => plane.joined().map(SourceRun::Elements),
            SourcePlane::Counter { down, across, .. } if down != across * len as isize => None,
            _ => Some(self.row(0)),
        }
    }

    /// A dense copy of it. If it only repeats a row, and the buffer `has_earlier_band`, that is the copy already.
    fn gathered(
        self,
        shape: [usize; 2],
        buffer: &mut Vec<Line>,
        has_earlier_band: bool,
    ) -> Result<SourcePlane<'_>, Cause> {
        let (element_type, repeats_a_row) = match self {
            SourcePlane::Elements(plane) => (plane.element_type(), plane.repeats_a_row()),
            SourcePlane::Counter { down, .. } => (Type::UnsignedLongLong, down == 0),
            SourcePlane::Output => return Ok(SourcePlane::Output),
        };
        let bytes = grown(buffer, shape[0] * shape[1] * element_type.size())?;
        match self {
            _ if repeats_a_row && has_earlier_band => {}
            SourcePlane::Counter { first, down, across } => {
                for (row, positions) in
                    bytemuck::cast_slice_mut::<_, u64>(bytes).chunks_mut(shape[1]).enumerate()
                {
                    let mut next = first.wrapping_add_signed((row as isize * down) as i64);
                    for position in positions {
                        *position = next;
                        next = next.wrapping_add_signed(across as i64);
                    }
                }
            }
            SourcePlane::Elements(plane) => {
                PlaneMut::dense(RunMut::of_bytes(element_type, bytes), shape).copy_from(plane)
            }
            SourcePlane::Output => {}
        }
        Ok(SourcePlane::Elements(Plane::within(Run::of_bytes(element_type, bytes), shape, [shape[1], 1])))
    }
}

impl ViewMut<'_> {
    /// Like [`ViewMut::walk`], and in the same order, but it may copy arrays to make their runs longer or dense.
    #[inline]
    pub fn walk_in_bands<'s>(
        &mut self,
        sources: impl IntoIterator<Item = Source<'s>>,
        mut visit: impl FnMut(&[SourceRun], RunMut, Destination) -> Result<(), Cause>,
    ) -> Result<(), Cause> {
        self.walk_planes(sources, |inputs, output| {
            let [rows, len] = output.as_plane().shape();
            let is_short =
                len <= if output.as_plane().joined().is_some() { SHORT_ROW } else { SHORT_ROW_OF_A_BLOCK };
            let band_rows = match inputs.iter().any(SourcePlane::is_transposed) {
                true => TRANSPOSED_BAND / len,
                false if is_short => BAND / len,
                false => 1,
            };
            if rows.min(band_rows) < 2 {
                return walk_rows(inputs, output, |runs, run| visit(runs, run, Destination::Field));
            }
            BUFFERS.with_borrow_mut(|buffers| {
                Bands { inputs, band_rows, is_short }.walk(output, buffers, &mut visit)
            })
        })
    }
}

struct Bands<'a> {
    inputs: &'a [SourcePlane<'a>],
    band_rows: usize,
    /// Whether the rows of a band are visited as one run.
    is_short: bool,
}

type Visit<'a> = dyn FnMut(&[SourceRun], RunMut, Destination) -> Result<(), Cause> + 'a;

impl Bands<'_> {
    #[inline(never)]
    fn walk(
        &self,
        mut output: PlaneMut,
        buffers: &mut Vec<Vec<Line>>,
        visit: &mut Visit,
    ) -> Result<(), Cause> {
        let ([rows, len], element_type) = (output.as_plane().shape(), output.as_plane().element_type());
        buffers.resize_with(buffers.len().max(self.inputs.len() + 1), Vec::new);
        let (for_inputs, for_output) = buffers.split_at_mut(self.inputs.len());
        for band in chunks(0..rows, self.band_rows) {
            let (shape, mut results) = ([band.len(), len], output.block(band.clone(), 0..len));
            let mut planes = SmallVec::<[SourcePlane; 4]>::new();
            for (input, buffer) in self.inputs.iter().zip(&mut *for_inputs) {
                let own = input.rows(band.clone());
                let is_copied = own.is_transposed() || self.is_short && own.joined(len).is_none();
                planes.push(if is_copied { own.gathered(shape, buffer, band.start > 0)? } else { own });
            }
            if !self.is_short {
                walk_rows(&planes, results, |runs, run| visit(runs, run, Destination::Field))?;
                continue;
            }
            let runs: SmallVec<[SourceRun; 4]> =
                planes.iter().filter_map(|plane| plane.joined(len)).collect();
            if let Some(run) = results.joined() {
                visit(&runs, run, Destination::Field)?;
                continue;
            }
            let bytes = grown(&mut for_output[0], band.len() * len * element_type.size())?;
            if runs.iter().any(|run| matches!(run, SourceRun::Output)) {
                PlaneMut::dense(RunMut::of_bytes(element_type, bytes), shape).copy_from(results.as_plane());
            }
            visit(&runs, RunMut::of_bytes(element_type, bytes), Destination::Buffer)?;
            results.copy_from(Plane::within(Run::of_bytes(element_type, bytes), shape, [len, 1]));
        }
        Ok(())
    }
}
