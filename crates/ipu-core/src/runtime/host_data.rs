//! Which shapes of host data are accepted, by every route to and from the device.

use crate::graph::DataStream;
use crate::numeric::Values;
use crate::support::error::{Result, ensure, fail};
use crate::support::text::{counted, grouped};

/// A shape as NumPy writes it: `(2, 3)`, or `(2,)`.
fn spelt(shape: &[usize]) -> String {
    let lengths: Vec<String> = shape.iter().map(usize::to_string).collect();
    format!("({}{})", lengths.join(", "), if shape.len() == 1 { "," } else { "" })
}

pub(super) fn num_elements(shape: &[usize]) -> usize {
    shape.iter().fold(1, |product, &length| product.saturating_mul(length))
}

/// Fails unless `values` has exactly the bytes of `shape`.
pub(super) fn check_bytes(what: impl Fn() -> String, values: Values, shape: &[usize]) -> Result<()> {
    ensure!(
        num_elements(shape).checked_mul(values.element_type.size()) == Some(values.bytes.len()),
        Value,
        "{} was given {}, which is not the size of {} data of shape {}",
        what(),
        counted(values.bytes.len(), "byte"),
        values.element_type,
        spelt(shape)
    );
    Ok(())
}

/// Fails unless host data of shape `given` can fill a tensor that has one of the `accepted` shapes.
///
/// The numbers of elements have to agree. So do the shapes, unless either has fewer than two axes. Errors call
/// the tensor `what`.
pub fn check_shape(what: &str, given: &[usize], accepted: &[Vec<usize>]) -> Result<()> {
    let fits = |shape: &Vec<usize>| {
        num_elements(shape) == num_elements(given) && (given.len() < 2 || shape.len() < 2 || shape == given)
    };
    if accepted.iter().any(fits) {
        return Ok(());
    }
    let describe = |shape: &[usize]| format!("shape {} ({} elements)", spelt(shape), num_elements(shape));
    let expected: Vec<String> = accepted.iter().map(|shape| describe(shape)).collect();
    fail!(Value, "{what} takes {}, not {}", expected.join(" or "), describe(given))
}

/// Whether the axes of `shape` can be read as `[transfer][replica][element]`.
///
/// Each of the three may be split over several axes, or be merged with a neighbour. But no row may hold parts of
/// two replicas' data, and an axis that is as long as there are replicas is taken to be theirs, unless it lies
/// wholly among the elements or the transfers. With 2 replicas of 6 elements:
///
/// ```text
/// accepted:  (12,)   (2, 6)   (2, 3, 2)   (4, 3)   (5, 2, 6)   (10, 6)   (5, 12)
/// refused:   (6, 2)  (3, 4)   (5, 6, 2)   (2, 5, 6)   (2, 30)
/// ```
fn has_replicas_in_place(shape: &[usize], replicas: usize, elements: usize) -> bool {
    if replicas == 1 || num_elements(shape) == 0 {
        return true;
    }
    // For each axis, and for the end of the shape, the number of elements from there on.
    let tails: Vec<usize> = (0..=shape.len()).map(|axis| num_elements(&shape[axis..])).collect();
    let replicas_begin = tails.iter().position(|&tail| tail == replicas * elements);
    let elements_begin = tails.iter().position(|&tail| tail == elements);
    if replicas_begin.is_some() && elements_begin.is_some() {
        return true;
    }
    let merged_axes = &shape[replicas_begin.unwrap_or(0)..elements_begin.unwrap_or(shape.len())];
    !merged_axes.contains(&replicas)
        && tails.iter().all(|&tail| tail.is_multiple_of(elements) || elements.is_multiple_of(tail))
}

/// Fails if the axes of `shape` put the replicas in the wrong place.
pub(super) fn check_replica_axis(
    what: impl Fn() -> String,
    shape: &[usize],
    replicas: usize,
    elements: usize,
) -> Result<()> {
    ensure!(
        has_replicas_in_place(shape, replicas, elements),
        Value,
        "{} has {replicas} replicas of {}, but shape {} puts the replicas in the wrong place; their axis goes \
         after any axis of transfers and before the elements, as in {}. Transpose the data, or flatten it if its \
         order is right",
        what(),
        counted(elements, "element"),
        spelt(shape),
        spelt(&[replicas, elements])
    );
    Ok(())
}

/// What one transfer of a stream looks like to the host, for the replicas that a callback or an open end serves.
#[derive(Clone, Debug)]
pub struct TransferFormat {
    pub(super) stream: DataStream,
    /// The length of the first axis, if there is one for the replicas.
    pub(super) replica_axis: Option<usize>,
}

impl TransferFormat {
    /// The stream, which knows the type of the elements.
    pub fn stream(&self) -> &DataStream {
        &self.stream
    }

    /// `[replicas, elements]` if it serves all replicas of a replicated graph, and otherwise `[elements]`.
    pub fn shape(&self) -> Vec<usize> {
        self.replica_axis.into_iter().chain([self.stream.num_elements()]).collect()
    }

    /// The number of elements, over the replicas that it serves.
    pub fn num_elements(&self) -> usize {
        self.replicas() * self.stream.num_elements()
    }

    /// Fails unless `values`, which have `shape`, are one transfer with the replicas in the right place.
    pub fn check(&self, values: Values, shape: &[usize]) -> Result<()> {
        let what = || self.stream.describe();
        values.check(self.stream.element_type(), values.count(), what)?;
        check_bytes(what, values, shape)?;
        ensure!(
            values.count() == self.num_elements(),
            Stream,
            "a transfer of {} has {}, not {}",
            what(),
            counted(self.num_elements(), "element"),
            grouped(values.count())
        );
        check_replica_axis(what, shape, self.replicas(), self.stream.num_elements())
    }

    /// Fails unless a buffer has the size of one transfer.
    pub(super) fn check_buffer(&self, bytes: &[u8]) -> Result<()> {
        let needed = self.replicas() * self.stream.transfer_bytes();
        ensure!(
            bytes.len() == needed,
            Value,
            "a transfer of {} has {}, but the buffer has {}",
            self.stream.describe(),
            counted(needed, "byte"),
            grouped(bytes.len())
        );
        Ok(())
    }

    fn replicas(&self) -> usize {
        self.replica_axis.unwrap_or(1)
    }
}
