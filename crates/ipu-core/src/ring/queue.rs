//! The ring's two ends.
//!
//! Each end counts the bytes that it has ever moved, and caches the other's count, so that it touches the
//! other's cache line only when it seems to have run out.
//!
//! ```text
//!   |....########....|      consumer's count <= producer's count <= consumer's count + capacity
//!        ^       ^
//!    consumer  producer
//! ```

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;

use super::sync::{Arc, AtomicBool, AtomicUsize, Bytes, Fences, POLLS, Parker, Unparker, pause};

/// The largest capacity, which is Poplar's limit for a stream's buffer: 128 MiB.
pub const MAX_CAPACITY: usize = 1 << 27;

/// Why a call on a ring did nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RingError {
    /// The capacity is zero, or beyond [`MAX_CAPACITY`].
    #[error("a ring's capacity must be from 1 to {MAX_CAPACITY} bytes")]
    Capacity,
    /// The host has no memory for the ring.
    #[error("the host has no memory for the ring")]
    OutOfMemory,
    /// The call asks for more bytes than the ring can ever hold.
    #[error("the record is larger than the ring")]
    TooLarge,
    /// A `try_` call found too little room, or too little data.
    #[error("the ring is not ready")]
    WouldBlock,
    /// The time ran out.
    #[error("timed out waiting for the ring")]
    TimedOut,
    /// A [`Waker`] ended the wait.
    #[error("woken while waiting for the ring")]
    Woken,
    /// Either end has closed the ring. The consumer sees this only once too little is left.
    #[error("the ring is closed")]
    Closed,
}

/// What one end shows to the other.
struct Post {
    count: CachePadded<AtomicUsize>,
    parked: AtomicBool,
    woken: AtomicBool,
    unparker: Unparker,
}

struct Shared {
    /// The producer's, then the consumer's.
    posts: [Post; 2],
    closed: AtomicBool,
    bytes: Bytes,
}

#[derive(Clone, Copy)]
enum Patience {
    None,
    For(Duration),
}

/// What the two ends have in common. `SIDE` is the index of its own post.
#[repr(align(128))]
struct End<const SIDE: usize> {
    shared: Arc<Shared>,
    capacity: usize,
    count: usize,
    /// `count`, wrapped round the capacity.
    offset: usize,
    /// The room or the data that there was at the last look.
    ready: usize,
    fences: Fences,
    parker: Parker,
}

impl<const SIDE: usize> End<SIDE> {
    const IS_PRODUCER: bool = SIDE == 0;

    #[inline]
    fn refresh(&mut self) -> usize {
        // Acquires the Release in the other end's `advance`: its bytes are written, or it has done reading them.
        let lead = self.shared.posts[1 - SIDE].count.load(Acquire).wrapping_sub(self.count);
        self.ready = if Self::IS_PRODUCER { lead.wrapping_add(self.capacity) } else { lead };
        self.ready
    }

    #[inline]
    fn claim(&mut self, len: usize, patience: Patience) -> Result<(), RingError> {
        if Self::IS_PRODUCER && self.shared.closed.load(Relaxed) {
            return Err(RingError::Closed);
        }
        if self.ready >= len { Ok(()) } else { self.wait(len, patience) }
    }

    fn look(&mut self, len: usize) -> Option<Result<(), RingError>> {
        // Acquires the Release in `close`, so that the count read next includes the last commit.
        let closed = self.shared.closed.load(Acquire);
        if self.refresh() >= len && !(closed && Self::IS_PRODUCER) {
            Some(Ok(()))
        } else {
            closed.then_some(Err(RingError::Closed))
        }
    }

    #[inline(never)]
    fn wait(&mut self, len: usize, patience: Patience) -> Result<(), RingError> {
        if len > self.capacity {
            return Err(RingError::TooLarge);
        }
        if let Some(outcome) = self.look(len) {
            return outcome;
        }
        let Patience::For(timeout) = patience else { return Err(RingError::WouldBlock) };
        for _ in 0..POLLS {
            pause();
            if let Some(outcome) = self.look(len) {
                return outcome;
            }
        }
        let outcome = self.park_until(len, Instant::now().checked_add(timeout));
        self.shared.posts[SIDE].parked.store(false, Relaxed);
        outcome
    }

    fn park_until(&mut self, len: usize, deadline: Option<Instant>) -> Result<(), RingError> {
        loop {
            // With the fence in `advance`: either this look sees the new count, or the other end sees `parked`.
            self.shared.posts[SIDE].parked.swap(true, Relaxed);
            self.fences.heavy();
            if let Some(outcome) = self.look(len) {
                return outcome;
            }
            // Acquires the Release in `Waker::wake`.
            if self.shared.posts[SIDE].woken.swap(false, Acquire) {
                return Err(RingError::Woken);
            }
            match deadline {
                Some(deadline) if Instant::now() >= deadline => return Err(RingError::TimedOut),
                Some(deadline) => self.parker.park_deadline(deadline),
                None => self.parker.park(),
            }
        }
    }

    /// The next `len` bytes: up to the end of the memory, and from its beginning.
    #[inline]
    fn ranges(&self, len: usize) -> [Range<usize>; 2] {
        let first = len.min(self.capacity - self.offset);
        [self.offset..self.offset + first, 0..len - first]
    }

    #[inline]
    fn advance(&mut self, len: usize) {
        (self.count, self.ready, self.offset) =
            (self.count.wrapping_add(len), self.ready - len, self.offset + len);
        if self.offset >= self.capacity {
            self.offset -= self.capacity;
        }
        self.shared.posts[SIDE].count.store(self.count, Release);
        self.fences.light();
        let other = &self.shared.posts[1 - SIDE];
        if other.parked.load(Relaxed) && other.parked.swap(false, Relaxed) {
            other.unparker.unpark();
        }
    }

    fn close(&self) {
        self.shared.closed.store(true, Release);
        self.shared.posts[1 - SIDE].unparker.unpark();
    }
}

impl<const SIDE: usize> Drop for End<SIDE> {
    fn drop(&mut self) {
        self.close();
    }
}

/// Makes a ring of `capacity` bytes. Dropping either end closes it.
pub fn channel(capacity: usize) -> Result<(Producer, Consumer), RingError> {
    if !(1..=MAX_CAPACITY).contains(&capacity) {
        return Err(RingError::Capacity);
    }
    let writing = Parker::new();
    let reading = Parker::new();
    let fences = Fences::new();
    let posts = [&writing, &reading].map(|parker| Post {
        count: AtomicUsize::new(0).into(),
        parked: AtomicBool::new(false),
        woken: AtomicBool::new(false),
        unparker: parker.unparker().clone(),
    });
    let shared = Arc::new(Shared {
        posts,
        closed: AtomicBool::new(false),
        bytes: Bytes::new(capacity).ok_or(RingError::OutOfMemory)?,
    });
    let producer = End {
        shared: shared.clone(),
        capacity,
        count: 0,
        offset: 0,
        ready: capacity,
        fences,
        parker: writing,
    };
    Ok((
        Producer(producer),
        Consumer(End { shared, capacity, count: 0, offset: 0, ready: 0, fences, parker: reading }),
    ))
}

/// The end that writes.
pub struct Producer(End<0>);

/// The end that reads.
pub struct Consumer(End<1>);

/// Ends one end's wait from another thread.
#[derive(Clone)]
pub struct Waker {
    shared: Arc<Shared>,
    side: usize,
}

impl std::fmt::Debug for Waker {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Waker").finish_non_exhaustive()
    }
}

impl Waker {
    /// Makes the current wait, or else the next, fail with [`RingError::Woken`].
    pub fn wake(&self) {
        self.shared.posts[self.side].woken.swap(true, Release);
        self.shared.posts[self.side].unparker.unpark();
    }
}

macro_rules! common_methods {
    ($end:ident, $side:literal) => {
        impl $end {
            /// The most bytes that the ring holds.
            pub fn capacity(&self) -> usize {
                self.0.capacity
            }

            /// How many bytes this end could move now.
            pub fn available(&mut self) -> usize {
                self.0.refresh()
            }

            /// Closes the ring, and wakes the other end. What is in the ring can still be read.
            pub fn close(&mut self) {
                self.0.close();
            }

            /// Whether either end has closed the ring.
            pub fn is_closed(&self) -> bool {
                self.0.shared.closed.load(Acquire)
            }

            /// A handle with which other threads can end this end's waits.
            pub fn waker(&self) -> Waker {
                Waker { shared: self.0.shared.clone(), side: $side }
            }
        }

        impl std::fmt::Debug for $end {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($end))
                    .field("capacity", &self.capacity())
                    .field("closed", &self.is_closed())
                    .finish()
            }
        }
    };
}

common_methods!(Producer, 0);
common_methods!(Consumer, 1);

impl Producer {
    /// Reserves `len` bytes to fill in place, if there is room now.
    #[inline]
    pub fn try_reserve(&mut self, len: usize) -> Result<Writable<'_>, RingError> {
        self.0.claim(len, Patience::None).map(|()| Writable { end: &mut self.0, len })
    }

    /// Reserves `len` bytes to fill in place, waiting for room for up to `timeout`.
    #[inline]
    pub fn reserve_timeout(&mut self, len: usize, timeout: Duration) -> Result<Writable<'_>, RingError> {
        self.0.claim(len, Patience::For(timeout)).map(|()| Writable { end: &mut self.0, len })
    }

    /// Reserves `len` bytes to fill in place, waiting for room.
    #[inline]
    pub fn reserve(&mut self, len: usize) -> Result<Writable<'_>, RingError> {
        self.reserve_timeout(len, Duration::MAX)
    }

    /// Appends `record`, if there is room now.
    #[inline]
    pub fn try_push(&mut self, record: &[u8]) -> Result<(), RingError> {
        self.try_reserve(record.len()).map(|room| room.commit_copy(record))
    }

    /// Appends `record`, waiting for room for up to `timeout`.
    #[inline]
    pub fn push_timeout(&mut self, record: &[u8], timeout: Duration) -> Result<(), RingError> {
        self.reserve_timeout(record.len(), timeout).map(|room| room.commit_copy(record))
    }

    /// Appends `record`, waiting for room.
    #[inline]
    pub fn push(&mut self, record: &[u8]) -> Result<(), RingError> {
        self.push_timeout(record, Duration::MAX)
    }
}

impl Consumer {
    /// The next `len` bytes, in place, if they are there now.
    #[inline]
    pub fn try_peek(&mut self, len: usize) -> Result<Readable<'_>, RingError> {
        self.0.claim(len, Patience::None).map(|()| Readable { end: &mut self.0, len })
    }

    /// The next `len` bytes, in place, waiting for them for up to `timeout`.
    #[inline]
    pub fn peek_timeout(&mut self, len: usize, timeout: Duration) -> Result<Readable<'_>, RingError> {
        self.0.claim(len, Patience::For(timeout)).map(|()| Readable { end: &mut self.0, len })
    }

    /// The next `len` bytes, in place, waiting for them.
    #[inline]
    pub fn peek(&mut self, len: usize) -> Result<Readable<'_>, RingError> {
        self.peek_timeout(len, Duration::MAX)
    }

    /// Fills `record`, if that much is there now.
    #[inline]
    pub fn try_pop(&mut self, record: &mut [u8]) -> Result<(), RingError> {
        self.try_peek(record.len()).map(|data| data.commit_copy(record))
    }

    /// Fills `record`, waiting for data for up to `timeout`.
    #[inline]
    pub fn pop_timeout(&mut self, record: &mut [u8], timeout: Duration) -> Result<(), RingError> {
        self.peek_timeout(record.len(), timeout).map(|data| data.commit_copy(record))
    }

    /// Fills `record`, waiting for data.
    #[inline]
    pub fn pop(&mut self, record: &mut [u8]) -> Result<(), RingError> {
        self.pop_timeout(record, Duration::MAX)
    }
}

/// Room in the ring. Dropping it without a commit sends nothing.
#[must_use = "nothing is sent without a commit"]
pub struct Writable<'a> {
    end: &'a mut End<0>,
    len: usize,
}

impl std::fmt::Debug for Writable<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Writable").field("len", &self.len).finish_non_exhaustive()
    }
}

impl Writable<'_> {
    /// The room, in two parts. The second is empty unless the room wraps round, which it never does if all
    /// records have one size that divides the capacity.
    #[inline]
    pub fn as_mut_slices(&mut self) -> [&mut [u8]; 2] {
        // SAFETY: `claim` saw the consumer finish with these bytes, and it cannot see them again before a commit.
        self.end.ranges(self.len).map(|range| unsafe { &mut *self.end.shared.bytes.for_writing(range) })
    }

    /// Sends all of the bytes. The consumer can see them when this returns.
    #[inline]
    pub fn commit(self) {
        self.end.advance(self.len);
    }

    /// Sends the first `len` bytes, or all if there are fewer.
    #[inline]
    pub fn commit_first(self, len: usize) {
        self.end.advance(len.min(self.len));
    }

    #[inline]
    fn commit_copy(mut self, record: &[u8]) {
        match self.as_mut_slices() {
            [whole, []] => whole.copy_from_slice(record),
            [first, second] => {
                first.copy_from_slice(&record[..first.len()]);
                second.copy_from_slice(&record[first.len()..]);
            }
        }
        self.commit();
    }
}

/// Data in the ring. Dropping it without a commit leaves the data there.
#[must_use = "the data stays in the ring without a commit"]
pub struct Readable<'a> {
    end: &'a mut End<1>,
    len: usize,
}

impl std::fmt::Debug for Readable<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Readable").field("len", &self.len).finish_non_exhaustive()
    }
}

impl Readable<'_> {
    /// The data, in two parts, as for [`Writable::as_mut_slices`].
    #[inline]
    pub fn as_slices(&self) -> [&[u8]; 2] {
        // SAFETY: `claim` saw the producer commit these bytes, and it cannot reuse them before our own commit.
        self.end.ranges(self.len).map(|range| unsafe { &*self.end.shared.bytes.for_reading(range) })
    }

    /// Takes all of the bytes out of the ring.
    #[inline]
    pub fn commit(self) {
        self.end.advance(self.len);
    }

    /// Takes the first `len` bytes out of the ring, or all if there are fewer.
    #[inline]
    pub fn commit_first(self, len: usize) {
        self.end.advance(len.min(self.len));
    }

    #[inline]
    fn commit_copy(self, record: &mut [u8]) {
        match self.as_slices() {
            [whole, []] => record.copy_from_slice(whole),
            [first, second] => {
                record[..first.len()].copy_from_slice(first);
                record[first.len()..].copy_from_slice(second);
            }
        }
        self.commit();
    }
}
