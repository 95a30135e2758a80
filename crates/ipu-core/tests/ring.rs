//! The ring, on real threads.

use std::time::Duration;

use ipu_core::ring::{MAX_CAPACITY, RingError, channel};

/// Every byte depends on the record's number, so a lost, repeated or torn record shows.
fn record(number: usize) -> Vec<u8> {
    (0..1 + number * 7 % 200).map(|i| ((number * 0x9E37_79B9) >> (i % 24)) as u8).collect()
}

#[test]
fn every_record_arrives_once_whole_and_in_order() {
    const RECORDS: usize = 100_000;
    for capacity in [211, 4096] {
        let (mut producer, mut consumer) = channel(capacity).unwrap();
        // Both ends use each record's own length, so one of them can always go on.
        let sender = std::thread::spawn(move || {
            (0..RECORDS).try_for_each(|n| producer.push_timeout(&record(n), Duration::from_secs(30)))
        });
        for expected in (0..RECORDS).map(record) {
            let data = consumer.peek_timeout(expected.len(), Duration::from_secs(30)).unwrap();
            assert_eq!(data.as_slices().concat(), expected);
            data.commit();
        }
        assert_eq!((sender.join().unwrap(), consumer.pop(&mut [0])), (Ok(()), Err(RingError::Closed)));
    }
}

#[test]
fn a_call_moves_everything_or_nothing() {
    let (mut producer, mut consumer) = channel(4).unwrap();
    assert_eq!(producer.push(&[0; 5]), Err(RingError::TooLarge));
    drop(producer.reserve(4).unwrap());
    let mut room = producer.try_reserve(4).unwrap();
    room.as_mut_slices()[0].copy_from_slice(&[1, 2, 3, 4]);
    room.commit_first(3);
    assert_eq!(producer.try_push(&[0; 2]), Err(RingError::WouldBlock));
    assert_eq!(consumer.pop_timeout(&mut [0; 4], Duration::from_millis(1)), Err(RingError::TimedOut));
    consumer.try_peek(3).unwrap().commit_first(1);
    consumer.close();
    assert_eq!(producer.try_push(&[0]), Err(RingError::Closed));
    let mut rest = [0; 2];
    assert_eq!((consumer.available(), consumer.try_pop(&mut rest), rest), (2, Ok(()), [2, 3]));
}

#[test]
fn the_capacity_is_capped() {
    assert_eq!(channel(1 << 27).unwrap().0.capacity(), MAX_CAPACITY);
    assert_eq!([0, (1 << 27) + 1].map(|capacity| channel(capacity).unwrap_err()), [RingError::Capacity; 2]);
}

#[test]
fn a_waiting_end_burns_no_core() {
    let cpu_time = || {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: `time` is valid for the write.
        unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
    };
    let (_producer, mut consumer) = channel(1).unwrap();
    let before = cpu_time();
    assert_eq!(consumer.pop_timeout(&mut [0], Duration::from_millis(500)), Err(RingError::TimedOut));
    assert!(cpu_time() - before < Duration::from_millis(50));
}
