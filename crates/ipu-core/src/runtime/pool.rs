//! Sharing a step's tasks among threads, when that pays.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::compile::Group;
use crate::support::error::{Error, Result};
use crate::support::observer::Watch;
use crate::support::ranges::even_cut;
use crate::support::threads::lock;

/// Work that takes less than this runs on the calling thread, since waking another takes about as long.
const WORTH_SHARING: Duration = Duration::from_micros(50);
/// A thread claims about this much work at a time.
const CLAIM: Duration = Duration::from_micros(10);
/// Inline work is timed once in this many executions, in case it has grown.
const RETIME_EVERY: u32 = 64;
/// Reading the clock takes as long as a small vertex, so tasks that have proved quick share one reading.
const QUICK_TASKS_PER_CHECK: usize = 8;
/// How long the calling thread polls for its helpers before it sleeps.
const SPIN: Duration = Duration::from_micros(200);
/// As much as a main thread has, so that a vertex that works there works on a helper.
const STACK_BYTES: usize = 8 << 20;
/// For a first guess at the time of a copy.
const COPIED_BYTES_PER_NANOSECOND: usize = 10;

/// What is known of how long a step's tasks take. Results never depend on it.
#[derive(Clone, Copy, Default)]
pub(super) struct Pace {
    work: Option<Duration>,
    executions: u32,
}

impl Pace {
    pub fn of_copying(bytes: usize) -> Pace {
        Pace { work: Some(Duration::from_nanos((bytes / COPIED_BYTES_PER_NANOSECOND) as u64)), executions: 1 }
    }
}

/// The calling thread, and helpers that start when they are first needed.
pub(super) struct Pool {
    threads: usize,
    /// With the process that started them: a forked child has none of its parent's threads.
    helpers: Option<(u32, ThreadPool)>,
}

impl Pool {
    pub fn new(threads: usize) -> Pool {
        Pool { threads, helpers: None }
    }

    fn forget_inherited(&mut self) {
        // Dropping it would take locks that the parent's threads may have held.
        std::mem::forget(self.helpers.take_if(|(process, _)| *process != std::process::id()));
    }

    /// Calls `task(index, thread)` for each index. If several fail, the error is that of the first index.
    #[inline(always)]
    pub fn run(
        &mut self,
        count: usize,
        pace: &mut Pace,
        watch: &Watch,
        task: impl Fn(usize, usize) -> Result<()> + Sync,
    ) -> Result<()> {
        let alone = self.threads == 1 || count < 2;
        if !alone && pace.work.is_none_or(|work| work >= WORTH_SHARING) {
            return self.share(count, pace, watch, &task);
        }
        let began = (!alone && pace.executions.is_multiple_of(RETIME_EVERY)).then(Instant::now);
        pace.executions = pace.executions.wrapping_add(1);
        for index in 0..count {
            if alone || index % QUICK_TASKS_PER_CHECK == 0 {
                watch.check()?;
            }
            task(index, 0)?;
        }
        if let Some(began) = began {
            pace.work = Some(began.elapsed());
        }
        Ok(())
    }

    /// Like [`Pool::run`], for tasks that call a group's vertices.
    #[inline(never)]
    pub fn run_group(
        &mut self,
        group: &Group,
        count: usize,
        pace: &mut Pace,
        watch: &Watch,
        task: impl Fn(usize, usize) -> Result<()> + Sync,
    ) -> Result<()> {
        if !group.entry.is_serial() {
            return self.run(count, pace, watch, task);
        }
        let mut outcome = Ok(());
        group.entry.session(&mut || {
            outcome = (0..count).try_for_each(|index| watch.check().and_then(|()| task(index, 0)))
        });
        outcome
    }

    #[inline(never)]
    fn share(
        &mut self,
        count: usize,
        pace: &mut Pace,
        watch: &Watch,
        task: &(impl Fn(usize, usize) -> Result<()> + Sync),
    ) -> Result<()> {
        self.forget_inherited();
        if self.helpers.is_none() {
            // If the host has no threads to give, the calling one does it all.
            let built = ThreadPoolBuilder::new()
                .num_threads(self.threads - 1)
                .stack_size(STACK_BYTES)
                .thread_name(|i| format!("ipu-{}", i + 1))
                .build();
            self.helpers = built.ok().map(|helpers| (std::process::id(), helpers));
        }
        let threads = if self.helpers.is_some() { self.threads.min(count) } else { 1 };
        let claim =
            pace.work.map_or(1, |work| (count as u128 * CLAIM.as_nanos() / work.as_nanos().max(1)) as usize);
        let job = Job {
            shares: (0..threads)
                .map(|i| {
                    (CachePadded::new(even_cut(count, threads, i).into()), even_cut(count, threads, i + 1))
                })
                .collect(),
            claim: claim.clamp(1, count.div_ceil(threads)),
            stop_at: AtomicUsize::new(count),
            failure: Mutex::new(None),
            helping: AtomicUsize::new(threads - 1),
        };
        let mut lead = || {
            let began = Instant::now();
            let done = job.work(0, task, || watch.check());
            pace.work = Some(began.elapsed().mul_f64(count as f64 / done.max(1) as f64))
                .filter(|_| done > 0)
                .or(pace.work);
            let idle = Instant::now();
            while job.helping.load(Relaxed) > 0 && idle.elapsed() < SPIN {
                std::hint::spin_loop();
            }
            // Helpers with much left to do still have to hear of an interruption.
            while job.helping.load(Relaxed) > 0 && job.claim > 1 {
                watch.check().unwrap_or_else(|error| job.fail(0, error));
                std::thread::sleep(SPIN / 4);
            }
        };
        match &self.helpers {
            Some((_, helpers)) => helpers.in_place_scope(|scope| {
                for thread in 1..threads {
                    let job = &job;
                    scope.spawn(move |_| {
                        job.work(thread, task, || Ok(()));
                        job.helping.fetch_sub(1, Relaxed);
                    });
                }
                lead();
            }),
            None => lead(),
        }
        pace.executions = 0;
        lock(&job.failure).take().map_or(Ok(()), |(_, error)| Err(error))
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.forget_inherited();
    }
}

struct Job {
    /// Each thread's next index and last. It starts on its own share, which its cache may still hold.
    shares: Vec<(CachePadded<AtomicUsize>, usize)>,
    claim: usize,
    stop_at: AtomicUsize,
    failure: Mutex<Option<(usize, Error)>>,
    helping: AtomicUsize,
}

impl Job {
    /// Returns how many tasks this thread did.
    fn work(
        &self,
        thread: usize,
        task: &impl Fn(usize, usize) -> Result<()>,
        check: impl Fn() -> Result<()>,
    ) -> usize {
        let mut done = 0;
        for (next, end) in self.shares[thread..].iter().chain(&self.shares[..thread]) {
            loop {
                let first = next.fetch_add(self.claim, Relaxed);
                if first >= self.stop_at.load(Relaxed).min(*end) {
                    break;
                }
                for index in (first..(first + self.claim).min(*end))
                    .take_while(|&index| index < self.stop_at.load(Relaxed))
                {
                    match check() {
                        Ok(()) => task(index, thread).unwrap_or_else(|error| self.fail(index, error)),
                        Err(error) => self.fail(0, error),
                    }
                    done += 1;
                }
            }
        }
        done
    }

    #[cold]
    fn fail(&self, index: usize, error: Error) {
        self.stop_at.fetch_min(index, Relaxed);
        let mut failure = lock(&self.failure);
        if failure.as_ref().is_none_or(|(first, _)| index < *first) {
            *failure = Some((index, error));
        }
    }
}
