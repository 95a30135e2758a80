//! The module `ring`.

use std::fmt::{Debug, Display};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::time::Duration;

use ipu_core::*;

// ring::Consumer
implements!(ring::Consumer: Debug);
implements!(ring::Consumer: Send + Unpin + UnwindSafe + RefUnwindSafe);
const _: fn(&ring::Consumer) -> usize = ring::Consumer::capacity;
const _: fn(&mut ring::Consumer) -> usize = ring::Consumer::available;
const _: fn(&mut ring::Consumer) = ring::Consumer::close;
const _: fn(&ring::Consumer) -> bool = ring::Consumer::is_closed;
const _: fn(&ring::Consumer) -> ring::Waker = ring::Consumer::waker;
const _: fn(&mut ring::Consumer, usize) -> Result<ring::Readable<'_>, ring::RingError> =
    ring::Consumer::try_peek;
const _: fn(&mut ring::Consumer, usize, Duration) -> Result<ring::Readable<'_>, ring::RingError> =
    ring::Consumer::peek_timeout;
const _: fn(&mut ring::Consumer, usize) -> Result<ring::Readable<'_>, ring::RingError> = ring::Consumer::peek;
const _: fn(&mut ring::Consumer, &mut [u8]) -> Result<(), ring::RingError> = ring::Consumer::try_pop;
const _: fn(&mut ring::Consumer, &mut [u8], Duration) -> Result<(), ring::RingError> =
    ring::Consumer::pop_timeout;
const _: fn(&mut ring::Consumer, &mut [u8]) -> Result<(), ring::RingError> = ring::Consumer::pop;
const _: usize = ring::MAX_CAPACITY;

// ring::Producer
implements!(ring::Producer: Debug);
implements!(ring::Producer: Send + Unpin + UnwindSafe + RefUnwindSafe);
const _: fn(&ring::Producer) -> usize = ring::Producer::capacity;
const _: fn(&mut ring::Producer) -> usize = ring::Producer::available;
const _: fn(&mut ring::Producer) = ring::Producer::close;
const _: fn(&ring::Producer) -> bool = ring::Producer::is_closed;
const _: fn(&ring::Producer) -> ring::Waker = ring::Producer::waker;
const _: fn(&mut ring::Producer, usize) -> Result<ring::Writable<'_>, ring::RingError> =
    ring::Producer::try_reserve;
const _: fn(&mut ring::Producer, usize, Duration) -> Result<ring::Writable<'_>, ring::RingError> =
    ring::Producer::reserve_timeout;
const _: fn(&mut ring::Producer, usize) -> Result<ring::Writable<'_>, ring::RingError> =
    ring::Producer::reserve;
const _: fn(&mut ring::Producer, &[u8]) -> Result<(), ring::RingError> = ring::Producer::try_push;
const _: fn(&mut ring::Producer, &[u8], Duration) -> Result<(), ring::RingError> =
    ring::Producer::push_timeout;
const _: fn(&mut ring::Producer, &[u8]) -> Result<(), ring::RingError> = ring::Producer::push;

// ring::Readable
implements!(['a] ring::Readable<'a>: Debug);
implements!(['a] ring::Readable<'a>: Send + Unpin + RefUnwindSafe);

fn readable_as_slices<'s>(this: &'s ring::Readable<'_>) -> [&'s [u8]; 2] {
    <ring::Readable<'_>>::as_slices(this)
}

fn readable_commit(this: ring::Readable<'_>) {
    <ring::Readable<'_>>::commit(this)
}

fn readable_commit_first(this: ring::Readable<'_>, len: usize) {
    <ring::Readable<'_>>::commit_first(this, len)
}

// ring::RingError
implements!(ring::RingError: Clone + Copy + Debug + PartialEq + Eq + std::error::Error + Display);
implements!(ring::RingError: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);
variants! { ring::RingError:
    Capacity = 0,
    OutOfMemory = 1,
    TooLarge = 2,
    WouldBlock = 3,
    TimedOut = 4,
    Woken = 5,
    Closed = 6,
}

// ring::Waker
implements!(ring::Waker: Clone + Debug);
implements!(ring::Waker: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);
const _: fn(&ring::Waker) = ring::Waker::wake;

// ring::Writable
implements!(['a] ring::Writable<'a>: Debug);
implements!(['a] ring::Writable<'a>: Send + Unpin + RefUnwindSafe);

fn writable_as_mut_slices<'s>(this: &'s mut ring::Writable<'_>) -> [&'s mut [u8]; 2] {
    <ring::Writable<'_>>::as_mut_slices(this)
}

fn writable_commit(this: ring::Writable<'_>) {
    <ring::Writable<'_>>::commit(this)
}

fn writable_commit_first(this: ring::Writable<'_>, len: usize) {
    <ring::Writable<'_>>::commit_first(this, len)
}

const _: fn(usize) -> Result<(ring::Producer, ring::Consumer), ring::RingError> = ring::channel;
