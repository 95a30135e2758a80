//! The loops that combine a plane of terms into totals.
//!
//! The order in which a total gets its terms depends only on the plane's shape, and on the totals that they go to. It
//! does not depend on how the terms are stored, which differs in checked mode.

use smallvec::SmallVec;

use crate::numeric::{Element, Type};
use crate::ops::vm::loops::{as_register, load};
use crate::ops::vm::simd::vectorised;
use crate::ops::vm::{CHUNK, Evaluator};
use crate::support::alloc::filled;
use crate::support::error::Cause;
use crate::support::ranges::chunks;
use crate::vertex::plane::Plane;
use crate::vertex::view::{Run, RunMut};
use crate::vertex::walk::SourceRun;

/// Independent sums that hide the latency of an addition.
const LANES: usize = 32;
/// Taking this many rows in one pass saves storing the totals after every row.
const ROWS: usize = 4;
/// So many terms need no allocation.
const FEW_TERMS: usize = 128;

/// The order in which the terms of one result are combined.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Order {
    /// Along a row, in lanes that are merged at its end.
    Fastest,
    /// One after another, whatever the shape.
    Sequential,
}

/// Which total each term of a plane goes to.
#[derive(Clone, Copy)]
pub(super) struct Places {
    pub first: usize,
    pub down: isize,
    pub across: isize,
}

impl Places {
    #[inline(always)]
    fn of(self, row: usize, column: usize) -> usize {
        self.first.wrapping_add_signed(row as isize * self.down + column as isize * self.across)
    }

    /// The plane without the terms that only repeat an earlier one of the same total.
    fn without_repeats(self, mut plane: Plane) -> Plane {
        if self.down == 0 && plane.repeats_a_row() {
            plane = plane.rows(0..1);
        }
        if self.across == 0 && plane.transposed().repeats_a_row() { plane.columns(0..1) } else { plane }
    }
}

/// Turns inputs into terms.
pub(super) struct TermSource<'a, T> {
    /// It is needed unless loading gives the terms, and nothing is to be trapped.
    evaluator: Option<Evaluator<'a>>,
    square: Option<fn(&mut [T])>,
    buffer: SmallVec<[T; FEW_TERMS]>,
}

impl<'a, T: Element> TermSource<'a, T> {
    pub fn new(evaluator: Option<Evaluator<'a>>, square: Option<fn(&mut [T])>) -> Self {
        TermSource { evaluator, square, buffer: SmallVec::new() }
    }

    /// The terms of a run, if its inputs already are those.
    #[inline(always)]
    fn in_place<'r>(&self, run: Run<'r>) -> Option<&'r [T]> {
        as_register(run)
            .filter(|_| self.evaluator.is_none() && self.square.is_none())
            .map(bytemuck::cast_slice)
    }

    /// Those of a run of up to a chunk.
    #[inline(never)]
    fn converted<'r>(&'r mut self, run: Run<'r>) -> Result<&'r [T], Cause> {
        if let Some(evaluator) = &mut self.evaluator {
            let terms = evaluator.evaluate(&[SourceRun::Elements(run)], 0..run.len())?;
            return Ok(&bytemuck::cast_slice(terms)[..run.len()]);
        }
        if self.buffer.len() < run.len() {
            self.buffer = SmallVec::from_elem(T::zeroed(), run.len());
        }
        let terms = &mut self.buffer[..run.len()];
        load(run, bytemuck::cast_slice_mut(terms));
        self.square.inspect(|square| square(terms));
        Ok(terms)
    }

    /// Those of the start of a run. There is at least a chunk of them, or else all.
    #[inline(always)]
    fn leading<'r>(&'r mut self, run: Run<'r>) -> Result<&'r [T], Cause> {
        match self.in_place(run) {
            Some(terms) => Ok(terms),
            None => self.converted(run.slice(0..run.len().min(CHUNK))),
        }
    }
}

/// How terms of one class are combined.
#[derive(Clone, Copy)]
pub(super) struct Arithmetic<T, Combine> {
    pub identity: T,
    pub combine: Combine,
    pub order: Order,
    /// Whether a term makes no difference to a total that already has it.
    pub ignores_repeats: bool,
}

impl<T: Element, Combine: Fn(T, T) -> T + Copy> Arithmetic<T, Combine> {
    pub fn fold(
        self,
        source: &mut TermSource<T>,
        plane: Plane,
        places: Places,
        totals: &mut [T],
    ) -> Result<(), Cause> {
        let plane = if self.ignores_repeats { places.without_repeats(plane) } else { plane };
        if self.order == Order::Fastest && places.down == 0 && plane.repeats_a_row() && plane.shape()[0] > 1 {
            return self.fold_repeated(source, plane, places, totals);
        }
        vectorised(
            #[inline(always)]
            || match places.across {
                0 if self.order == Order::Fastest => self.fold_along(source, plane, places, totals),
                1 if places.down == 0 && source.in_place(plane.row(0)).is_some() => {
                    self.fold_down(plane, &mut totals[places.first..][..plane.shape()[1]]);
                    Ok(())
                }
                _ => self.fold_in_turn(source, plane, places, totals),
            },
        )
    }

    /// Each row is combined by itself, and then goes to one total.
    #[inline(always)]
    fn fold_along(
        self,
        source: &mut TermSource<T>,
        plane: Plane,
        places: Places,
        totals: &mut [T],
    ) -> Result<(), Cause> {
        let mut of_row = self.identity;
        for row in 0..plane.shape()[0] {
            if row == 0 || !plane.repeats_a_row() {
                of_row = self.of_row(source, plane.row(row))?;
            }
            let total = &mut totals[places.of(row, 0)];
            *total = (self.combine)(*total, of_row);
        }
        Ok(())
    }

    /// For one row that goes to the same totals many times. Doubling is quicker than adding each, and rounds far less.
    #[inline(never)]
    fn fold_repeated(
        self,
        source: &mut TermSource<T>,
        plane: Plane,
        places: Places,
        totals: &mut [T],
    ) -> Result<(), Cause> {
        let [rows, len] = plane.shape();
        let mut doubled = filled(self.identity, if places.across == 0 { 1 } else { len })?;
        let own = Places { first: 0, down: 0, across: places.across.abs().min(1) };
        self.fold(source, plane.rows(0..1), own, &mut doubled)?;
        for bit in 0..=rows.ilog2() {
            if rows >> bit & 1 == 1 {
                self.take(&doubled, places, totals);
            }
            doubled.iter_mut().for_each(|term| *term = (self.combine)(*term, *term));
        }
        Ok(())
    }

    #[inline(always)]
    fn of_row(self, source: &mut TermSource<T>, run: Run) -> Result<T, Cause> {
        if run.len() < LANES {
            let mut total = self.identity;
            for &term in source.leading(run)? {
                total = (self.combine)(total, term);
            }
            return Ok(total);
        }
        let (mut lanes, mut done) = ([self.identity; LANES], 0);
        while done < run.len() {
            let terms = source.leading(run.slice(done..run.len()))?;
            // Combining each chunk on its own first keeps the rounding error of a long row small.
            for chunk in terms.chunks(CHUNK) {
                let (wholes, rest) = chunk.as_chunks::<LANES>();
                let mut own = [self.identity; LANES];
                for whole in wholes {
                    self.combine_each(&mut own, whole);
                }
                self.combine_each(&mut lanes, &own);
                self.combine_each(&mut lanes, rest);
            }
            done += terms.len();
        }
        // Otherwise the compiler arranges the lanes' own loop to suit the merging, and it is not vectorised.
        let mut lanes = std::hint::black_box(lanes);
        for width in [16, 8, 4, 2, 1] {
            let (low, high) = lanes.split_at_mut(width);
            self.combine_each(low, high);
        }
        Ok(lanes[0])
    }

    /// Each column of dense terms goes to its own total, a row after another.
    #[inline(always)]
    fn fold_down(self, plane: Plane, totals: &mut [T]) {
        let (rows, combine) = (plane.shape()[0], self.combine);
        let terms = |row: usize| plane.row(row).as_slice::<T>().expect("the rows are dense");
        let is_scattered = plane.joined().is_none() && !plane.repeats_a_row();
        for first in (0..rows / ROWS).map(|number| number * ROWS) {
            if is_scattered {
                (first + ROWS..rows.min(first + 2 * ROWS)).for_each(|next| plane.row(next).prefetch());
            }
            let four =
                terms(first).iter().zip(terms(first + 1)).zip(terms(first + 2).iter().zip(terms(first + 3)));
            for (total, ((&a, &b), (&c, &d))) in totals.iter_mut().zip(four) {
                *total = combine(combine(combine(combine(*total, a), b), c), d);
            }
        }
        for row in rows - rows % ROWS..rows {
            self.combine_each(totals, terms(row));
        }
    }

    /// The general case, which takes the terms one after another.
    #[inline(always)]
    fn fold_in_turn(
        self,
        source: &mut TermSource<T>,
        plane: Plane,
        places: Places,
        totals: &mut [T],
    ) -> Result<(), Cause> {
        let [rows, len] = plane.shape();
        if let Some(all) = plane.joined().filter(|_| len <= CHUNK) {
            // Short rows are converted several at a time.
            for band in chunks(0..rows, CHUNK / len) {
                let terms = source.leading(all.slice(band.start * len..band.end * len))?;
                for (row, terms) in band.zip(terms.chunks(len)) {
                    self.take(terms, Places { first: places.of(row, 0), ..places }, totals);
                }
            }
        } else {
            for row in 0..rows {
                if row + ROWS < rows {
                    plane.row(row + ROWS).prefetch();
                }
                for part in chunks(0..len, CHUNK) {
                    let terms = source.leading(plane.row(row).slice(part.clone()))?;
                    self.take(terms, Places { first: places.of(row, part.start), ..places }, totals);
                }
            }
        }
        Ok(())
    }

    /// Combines one row of terms into their totals.
    #[inline(always)]
    fn take(self, terms: &[T], places: Places, totals: &mut [T]) {
        if places.across == 1 {
            return self.combine_each(&mut totals[places.first..], terms);
        }
        for (column, &term) in terms.iter().enumerate() {
            let total = &mut totals[places.of(0, column)];
            *total = (self.combine)(*total, term);
        }
    }

    #[inline(always)]
    fn combine_each(self, totals: &mut [T], terms: &[T]) {
        for (total, &term) in totals.iter_mut().zip(terms) {
            *total = (self.combine)(*total, term);
        }
    }
}

/// Sets the mark of each total that has a `deciding` term among a plane of booleans.
pub(super) fn decide(plane: Plane, places: Places, deciding: bool, marks: &mut [u8]) {
    let plane = places.without_repeats(plane);
    let ([rows, len], mut buffer) = (plane.shape(), [0; CHUNK]);
    let decides = move |term: u8| u8::from((term != 0) == deciding);
    vectorised(
        #[inline(always)]
        || {
            for row in 0..rows {
                for part in chunks(0..len, CHUNK) {
                    let (run, first) = (plane.row(row).slice(part.clone()), places.of(row, part.start));
                    let terms = run.as_slice::<u8>().unwrap_or_else(|| {
                        RunMut::of_bytes(Type::Bool, &mut buffer[..part.len()]).copy_from(run);
                        &buffer[..part.len()]
                    });
                    match places.across {
                        0 if marks[first] != 0 => break,
                        0 => marks[first] = terms.iter().fold(0, |mark, &term| mark | decides(term)),
                        1 => {
                            for (mark, &term) in marks[first..].iter_mut().zip(terms) {
                                *mark |= decides(term);
                            }
                        }
                        _ => part
                            .zip(terms)
                            .for_each(|(column, &term)| marks[places.of(row, column)] |= decides(term)),
                    }
                }
            }
        },
    );
}
