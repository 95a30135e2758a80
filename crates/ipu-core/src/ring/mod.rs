//! A lock-free ring of bytes, from one thread to one other. It carries every open stream, and works alone too.
//!
//! ```
//! let (mut producer, mut consumer) = ipu_core::ring::channel(4096)?;
//! let sender = std::thread::spawn(move || (0..1000u32).try_for_each(|n| producer.push(&n.to_le_bytes())));
//!
//! let (mut record, mut sum) = ([0; 4], 0);
//! // Dropping the producer closes the ring, which ends this loop once the ring is empty.
//! while consumer.pop(&mut record).is_ok() {
//!     sum += u32::from_le_bytes(record);
//! }
//! assert_eq!((sum, sender.join().unwrap()), (499_500, Ok(())));
//! # Ok::<(), ipu_core::ring::RingError>(())
//! ```
//!
//! The ring keeps no boundaries between records: a call moves all the bytes that it asks for, or none. Small
//! records go several times faster if many are reserved and committed at once.

mod queue;
mod sync;

pub use queue::{Consumer, MAX_CAPACITY, Producer, Readable, RingError, Waker, Writable, channel};
