//! The ring between two threads, beside `rtrb` and one `memcpy`. Each side copies every record once.

use std::hint::{black_box, spin_loop};
use std::time::{Duration, Instant};

use criterion::{Criterion, Throughput};

/// Times `count` records from one thread to another.
fn stream(
    count: u64,
    size: usize,
    mut push: impl FnMut(&[u8]) + Send,
    mut pop: impl FnMut(&mut [u8]),
) -> Duration {
    let (source, mut destination) = (vec![1; size], vec![2; size]);
    let began = Instant::now();
    std::thread::scope(|scope| {
        scope.spawn(move || (0..count).for_each(|_| push(black_box(&source))));
        (0..count).for_each(|_| pop(black_box(&mut destination)));
    });
    began.elapsed()
}

fn ours(count: u64, size: usize, capacity: usize) -> Duration {
    let (mut producer, mut consumer) = ipu_core::ring::channel(capacity).unwrap();
    stream(
        count,
        size,
        move |record| producer.push(record).unwrap(),
        move |record| consumer.pop(record).unwrap(),
    )
}

fn peer(count: u64, size: usize, capacity: usize) -> Duration {
    let (mut producer, mut consumer) = rtrb::RingBuffer::<u8>::new(capacity);
    let push = move |record: &[u8]| {
        while producer.push_entire_slice(record).is_err() {
            spin_loop();
        }
    };
    let pop = move |record: &mut [u8]| {
        while consumer.pop_entire_slice(record).is_err() {
            spin_loop();
        }
    };
    stream(count, size, push, pop)
}

/// One thread fills the same amount of memory with the same records.
fn memcpy(count: u64, size: usize, capacity: usize) -> Duration {
    let (source, mut memory) = (vec![1u8; size], vec![2u8; capacity]);
    let began = Instant::now();
    for offset in (0..capacity).step_by(size).cycle().take(count as usize) {
        black_box(&mut memory[offset..offset + size]).copy_from_slice(black_box(&source));
    }
    began.elapsed()
}

fn main() {
    let mut criterion = Criterion::default().sample_size(20).configure_from_args();
    for (name, size, capacity) in
        [("64b", 64, 64 << 10), ("4kib", 4 << 10, 256 << 10), ("1mib", 1 << 20, 8 << 20)]
    {
        let mut group = criterion.benchmark_group(format!("ring_{name}"));
        group.throughput(Throughput::Bytes(size as u64));
        for (name, time) in [("ours", ours as fn(_, _, _) -> _), ("rtrb", peer), ("memcpy", memcpy)] {
            group.bench_function(name, |bencher| bencher.iter_custom(|count| time(count, size, capacity)));
        }
    }
    criterion.final_summary();
}
