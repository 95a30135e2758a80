//! A value for each of some ranges of numbers, which can be changed a range at a time.

use std::collections::BTreeMap;
use std::ops::Range;

/// The ranges never overlap, and neighbours with equal values are kept as one.
#[derive(Clone)]
pub(crate) struct IntervalMap<T> {
    /// The end and the value of each range, by its start.
    ranges: BTreeMap<usize, (usize, T)>,
}

impl<T> Default for IntervalMap<T> {
    fn default() -> Self {
        IntervalMap { ranges: BTreeMap::new() }
    }
}

impl<T: Copy + PartialEq> IntervalMap<T> {
    pub fn len(&self) -> usize {
        self.ranges.len()
    }

    /// The parts of `range` that have a value, from the last to the first.
    pub fn within(&self, range: Range<usize>) -> impl Iterator<Item = (Range<usize>, T)> {
        (self.ranges.range(..range.end).rev())
            .take_while(move |(_, (end, _))| *end > range.start)
            .map(move |(&start, &(end, value))| (start.max(range.start)..end.min(range.end), value))
    }

    /// Gives all of `range` a value, whatever it had before.
    pub fn paint(&mut self, range: Range<usize>, value: T) {
        let mut painted = range.clone();
        let mut remnants = [None; 2];
        // This also meets the neighbours that only touch the range, so that equal ones are absorbed.
        while let Some((&start, &(end, old))) =
            self.ranges.range(..=range.end).next_back().filter(|(_, (end, _))| *end >= range.start)
        {
            self.ranges.remove(&start);
            if old == value {
                painted = painted.start.min(start)..painted.end.max(end);
                continue;
            }
            if start < range.start {
                remnants[0] = Some((start, (range.start, old)));
            }
            if end > range.end {
                remnants[1] = Some((range.end, (end, old)));
            }
        }
        self.ranges.extend(remnants.into_iter().flatten());
        self.ranges.insert(painted.start, (painted.end, value));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::mix;

    #[test]
    fn it_agrees_with_an_array() {
        let (mut map, mut array) = (IntervalMap::default(), [None; 40]);
        for turn in 0..2000 {
            let draw = |salt: u64, bound: u64| (mix(3 * turn + salt) % bound) as usize;
            let start = draw(0, 39);
            let range = start..(start + 1 + draw(1, 6)).min(40);
            map.paint(range.clone(), draw(2, 3));
            array[range].fill(Some(draw(2, 3)));
            let mut read = [None; 40];
            map.within(0..40).for_each(|(range, value)| read[range].fill(Some(value)));
            assert_eq!(read, array);
            assert_eq!(map.len(), array.chunk_by(|a, b| a == b).filter(|run| run[0].is_some()).count());
        }
    }
}
