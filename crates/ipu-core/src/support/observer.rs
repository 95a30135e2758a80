//! How long work reports its progress, and is told to stop.

use std::cell::Cell;
use std::time::Duration;

use crate::support::error::{Cause, Error, Result};

/// How far a compilation or a run has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// `"compiling"`, `"running"`, or `"waiting"` for a stream.
    pub activity: &'static str,
    /// The time since the work began.
    pub elapsed: Duration,
    /// The share that is done, from 0 to 1, if the whole is known.
    pub fraction: Option<f64>,
}

/// Watches an Engine's work. It is called on the thread that asked for the work.
pub trait Observer: Send + Sync {
    /// Called about twenty times a second. An error stops the work with [`Error::Interrupted`].
    fn poll(&self, progress: Progress) -> Result<(), Cause> {
        let _ = progress;
        Ok(())
    }

    /// Called when work that has been polled ends, for whatever reason.
    fn finished(&self) {}

    /// Receives a warning, such as those of checked mode. An error stops the work.
    fn warn(&self, text: &str) -> Result<(), Cause> {
        self.print(&format!("warning: {text}"))
    }

    /// Receives the text of a `PrintTensor`. An error stops the run.
    fn print(&self, text: &str) -> Result<(), Cause> {
        use std::io::Write;
        Ok(writeln!(std::io::stderr(), "{text}")?)
    }
}

/// Never interrupts, and prints to standard error.
pub(crate) struct Unobserved;

impl Observer for Unobserved {}

/// Polls an [`Observer`] when it is due; cheap enough to ask between any two vertices.
pub(crate) struct Watch<'a> {
    pub observer: &'a dyn Observer,
    /// Also asked at each poll.
    pub guard: Option<&'a dyn Fn() -> Result<()>>,
    activity: &'static str,
    began: Duration,
    due: Cell<Duration>,
    total: Cell<Option<u64>>,
    done: Cell<u64>,
    asked: Cell<u8>,
}

impl<'a> Watch<'a> {
    pub const INTERVAL: Duration = Duration::from_millis(50);

    pub fn new(observer: &'a dyn Observer, activity: &'static str) -> Self {
        let began = coarse_now();
        let due = Cell::new(began + Self::INTERVAL);
        Watch {
            observer,
            guard: None,
            activity,
            began,
            due,
            total: Cell::new(None),
            done: Cell::new(0),
            asked: Cell::new(0),
        }
    }

    /// States how much work there is, in the units of [`Watch::advance`].
    pub fn expect(&self, total: Option<u64>) {
        self.total.set(total);
    }

    pub fn advance(&self, work: u64) {
        self.done.set(self.done.get().saturating_add(work));
    }

    #[inline]
    pub fn check(&self) -> Result<()> {
        let now = coarse_now();
        if now < self.due.get() { Ok(()) } else { self.poll(now) }
    }

    /// For loops whose every turn is known to be short.
    #[inline]
    pub fn check_now_and_then(&self) -> Result<()> {
        self.asked.set(self.asked.get().wrapping_add(1));
        if self.asked.get() == 0 { self.check() } else { Ok(()) }
    }

    #[cold]
    fn poll(&self, now: Duration) -> Result<()> {
        let fraction = self.total.get().map(|total| (self.done.get() as f64 / total.max(1) as f64).min(1.0));
        let progress = Progress { activity: self.activity, elapsed: now - self.began, fraction };
        let verdict = self.observer.poll(progress);
        self.due.set(coarse_now() + Self::INTERVAL);
        verdict.map_err(Error::Interrupted).and_then(|()| self.guard.map_or(Ok(()), |guard| guard()))
    }
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        if self.due.get() != self.began + Self::INTERVAL {
            self.observer.finished();
        }
    }
}

/// A clock that is right to a few milliseconds, and takes a fifth of the time of `Instant::now`.
#[cfg(target_os = "linux")]
#[inline]
fn coarse_now() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid for the write, and Linux always has this clock.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC_COARSE, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

#[cfg(not(target_os = "linux"))]
fn coarse_now() -> Duration {
    static EPOCH: std::sync::LazyLock<std::time::Instant> = std::sync::LazyLock::new(std::time::Instant::now);
    EPOCH.elapsed()
}
