//! Checks the ring that ships in every interleaving that loom can find, by giving it loom's primitives.

#[allow(dead_code, reason = "the models use a part of the interface")]
#[path = "../src/ring/queue.rs"]
mod queue;

mod sync {
    use std::ops::Range;

    use loom::cell::UnsafeCell;
    pub use loom::sync::Arc;
    pub use loom::sync::atomic::{AtomicBool, AtomicUsize};
    use loom::sync::atomic::{Ordering::SeqCst, fence};

    pub const POLLS: u32 = 1;

    pub fn pause() {}

    /// Real bytes, each with a cell through which loom learns of every access.
    pub struct Bytes(memmap2::MmapRaw, Vec<UnsafeCell<()>>);

    // SAFETY: that the accesses never race is what the models check.
    unsafe impl Sync for Bytes {}

    impl Bytes {
        pub fn new(len: usize) -> Option<Bytes> {
            Some(Bytes(
                memmap2::MmapMut::map_anon(len).ok()?.into(),
                (0..len).map(|_| UnsafeCell::new(())).collect(),
            ))
        }

        fn slice(&self, range: Range<usize>) -> *mut [u8] {
            std::ptr::slice_from_raw_parts_mut(self.0.as_mut_ptr().wrapping_add(range.start), range.len())
        }

        pub fn for_writing(&self, range: Range<usize>) -> *mut [u8] {
            self.1[range.clone()].iter().for_each(|cell| cell.with_mut(|_| ()));
            self.slice(range)
        }

        pub fn for_reading(&self, range: Range<usize>) -> *const [u8] {
            self.1[range.clone()].iter().for_each(|cell| cell.with(|_| ()));
            self.slice(range)
        }
    }

    #[derive(Clone, Copy)]
    pub struct Fences;

    impl Fences {
        pub fn new() -> Fences {
            Fences
        }

        pub fn light(self) {
            fence(SeqCst);
        }

        pub fn heavy(self) {
            fence(SeqCst);
        }
    }

    #[derive(Clone)]
    pub struct Parker(std::sync::Arc<(loom::sync::Mutex<bool>, loom::sync::Condvar)>);
    pub type Unparker = Parker;

    impl Parker {
        pub fn new() -> Parker {
            Parker(std::sync::Arc::default())
        }

        pub fn unparker(&self) -> &Unparker {
            self
        }

        pub fn park(&self) {
            let mut token = self.0.0.lock().unwrap();
            while !std::mem::take(&mut *token) {
                token = self.0.1.wait(token).unwrap();
            }
        }

        pub fn park_deadline(&self, _: std::time::Instant) {
            self.park();
        }

        pub fn unpark(&self) {
            *self.0.0.lock().unwrap() = true;
            self.0.1.notify_one();
        }
    }
}

use queue::{RingError, channel};

fn model(check: impl Fn() + Sync + Send + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(3);
    builder.check(check);
}

#[test]
fn records_wrap_round_and_no_wake_up_is_lost() {
    model(|| {
        let (mut producer, mut consumer) = channel(3).unwrap();
        // The producer outlives the reads, since closing would wake the consumer anyway.
        let sender = loom::thread::spawn(move || {
            [[1, 2], [3, 4]].iter().try_for_each(|record| producer.push(record)).map(|()| producer)
        });
        let mut record = [0; 2];
        for expected in [[1, 2], [3, 4]] {
            consumer.pop(&mut record).unwrap();
            assert_eq!(record, expected);
        }
        sender.join().unwrap().unwrap();
    });
}

#[test]
fn what_was_sent_before_a_close_arrives() {
    model(|| {
        let (mut producer, mut consumer) = channel(2).unwrap();
        let sender = loom::thread::spawn(move || producer.push(&[7]));
        let mut record = [0];
        assert_eq!((consumer.pop(&mut record), record), (Ok(()), [7]));
        assert_eq!(consumer.pop(&mut record), Err(RingError::Closed));
        sender.join().unwrap().unwrap();
    });
}

#[test]
fn a_close_or_a_waker_ends_a_wait() {
    for expected in [RingError::Closed, RingError::Woken] {
        model(move || {
            let (mut producer, mut consumer) = channel(1).unwrap();
            producer.push(&[1]).unwrap();
            let waker = producer.waker();
            let sender = loom::thread::spawn(move || producer.push(&[2]));
            if expected == RingError::Closed {
                consumer.close()
            } else {
                waker.wake()
            }
            assert_eq!(sender.join().unwrap(), Err(expected));
        });
    }
}
