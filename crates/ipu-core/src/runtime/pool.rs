//! Sharing a step's tasks among threads, when that pays.

use std::cell::Cell;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::compile::Group;
use crate::support::error::{Error, Result};
use crate::support::observer::Watch;
use crate::support::ranges::even_cut;
use crate::support::threads::lock;
use crate::vertex::kernel::Stopped;

/// Work that takes less than this runs on the calling thread, since waking another takes about as long.
const WORTH_SHARING: Duration = Duration::from_micros(50);
/// A thread claims about this much work at a time.
const CLAIM: Duration = Duration::from_micros(10);
/// Inline work is timed once in this many executions, in case it has grown.
const RETIME_EVERY: u32 = 64;
/// Reading the clock takes as long as a small vertex, so tasks that have proved quick share one reading.
/// It is a power of two.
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

/// The thread that a task runs on.
#[derive(Clone, Copy)]
pub(super) struct Thread<'a> {
    pub number: usize,
    /// Whether the task should give up, because the run is interrupted or an earlier task has failed.
    pub is_stopped: &'a dyn Fn() -> bool,
}

/// The error that ends a step. If an interruption has stopped a vertex half-way, the user is told which.
#[cold]
fn ending(interruption: Option<Error>, failure: Option<Error>, watch: &Watch) -> Result<()> {
    if let (Some(_), Some(Error::Vertex { message, cause: Some(cause) })) = (&interruption, &failure)
        && cause.is::<Stopped>()
    {
        // The interruption matters more than a message that cannot be printed.
        let _ = watch.observer.print(&format!("ipupy: {message}"));
    }
    interruption.or(failure).map_or(Ok(()), Err)
}

/// Calls each task on this thread. It looks for an interruption before every `between_checks` of them.
#[inline(always)]
fn run_here(
    count: usize,
    between_checks: usize,
    watch: &Watch,
    task: impl Fn(usize, Thread) -> Result<()>,
) -> Result<()> {
    let interruption = Cell::new(None);
    let is_stopped = || watch.check().map_err(|error| interruption.set(Some(error))).is_err();
    for index in 0..count {
        if index & (between_checks - 1) == 0 {
            watch.check()?;
        }
        if let Err(failure) = task(index, Thread { number: 0, is_stopped: &is_stopped }) {
            return ending(interruption.take(), Some(failure), watch);
        }
    }
    Ok(())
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
        task: impl Fn(usize, Thread) -> Result<()> + Sync,
    ) -> Result<()> {
        let alone = self.threads == 1 || count < 2;
        if !alone && pace.work.is_none_or(|work| work >= WORTH_SHARING) {
            return self.share(count, pace, watch, &task);
        }
        let began = (!alone && pace.executions.is_multiple_of(RETIME_EVERY)).then(Instant::now);
        pace.executions = pace.executions.wrapping_add(1);
        run_here(count, if alone { 1 } else { QUICK_TASKS_PER_CHECK }, watch, task)?;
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
        task: impl Fn(usize, Thread) -> Result<()> + Sync,
    ) -> Result<()> {
        if !group.entry.is_serial() {
            return self.run(count, pace, watch, task);
        }
        let mut outcome = Ok(());
        group.entry.session(&mut || outcome = run_here(count, 1, watch, &task));
        outcome
    }

    #[inline(never)]
    fn share(
        &mut self,
        count: usize,
        pace: &mut Pace,
        watch: &Watch,
        task: &(impl Fn(usize, Thread) -> Result<()> + Sync),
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
            is_interrupted: false.into(),
            helping: AtomicUsize::new(threads - 1),
        };
        let (interruption, leader) = (Cell::new(None), &std::thread::current());
        let check = || {
            if !job.is_interrupted.load(Relaxed)
                && let Err(error) = watch.check()
            {
                interruption.set(Some(error));
                job.is_interrupted.store(true, Relaxed);
            }
        };
        let mut lead = || {
            let began = Instant::now();
            let done = job.work(0, task, check);
            pace.work = Some(began.elapsed().mul_f64(count as f64 / done.max(1) as f64))
                .filter(|_| done > 0)
                .or(pace.work);
            let idle = Instant::now();
            while job.helping.load(Relaxed) > 0 && idle.elapsed() < SPIN {
                std::hint::spin_loop();
            }
            // Helpers with much left to do still have to hear of an interruption.
            while job.helping.load(Relaxed) > 0 {
                check();
                std::thread::park_timeout(Watch::INTERVAL);
            }
        };
        match &self.helpers {
            Some((_, helpers)) => helpers.in_place_scope(|scope| {
                for thread in 1..threads {
                    let job = &job;
                    scope.spawn(move |_| {
                        // The leader must not wait for a helper that has panicked.
                        let _helping = Helping { count: &job.helping, leader };
                        job.work(thread, task, || ());
                    });
                }
                lead();
            }),
            None => lead(),
        }
        pace.executions = 0;
        ending(interruption.take(), lock(&job.failure).take().map(|(_, error)| error), watch)
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.forget_inherited();
    }
}

/// Tells the leader when a helper has ended.
struct Helping<'a> {
    count: &'a AtomicUsize,
    leader: &'a std::thread::Thread,
}

impl Drop for Helping<'_> {
    fn drop(&mut self) {
        self.count.fetch_sub(1, Relaxed);
        self.leader.unpark();
    }
}

struct Job {
    /// Each thread's next index and last. It starts on its own share, which its cache may still hold.
    shares: Vec<(CachePadded<AtomicUsize>, usize)>,
    claim: usize,
    stop_at: AtomicUsize,
    failure: Mutex<Option<(usize, Error)>>,
    is_interrupted: AtomicBool,
    helping: AtomicUsize,
}

impl Job {
    /// Returns how many tasks this thread did.
    fn work(&self, thread: usize, task: &impl Fn(usize, Thread) -> Result<()>, check: impl Fn()) -> usize {
        let mut done = 0;
        for (next, end) in self.shares[thread..].iter().chain(&self.shares[..thread]) {
            loop {
                let first = next.fetch_add(self.claim, Relaxed);
                if first >= self.stop_at.load(Relaxed).min(*end) || self.is_interrupted.load(Relaxed) {
                    break;
                }
                for index in first..(first + self.claim).min(*end) {
                    let is_stopped = || {
                        check();
                        self.is_interrupted.load(Relaxed) || index >= self.stop_at.load(Relaxed)
                    };
                    if is_stopped() {
                        break;
                    }
                    let outcome = task(index, Thread { number: thread, is_stopped: &is_stopped });
                    outcome.unwrap_or_else(|error| self.fail(index, error));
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
