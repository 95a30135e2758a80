//! The state of an Engine's runs, which its open streams consult to decide whether to go on waiting.

use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex, Weak};

use super::rings::Rings;
use super::states::Obstacle;
use crate::support::error::Result;
use crate::support::fork::{UserCount, generation};
use crate::support::threads::lock;

#[derive(Default)]
pub(crate) struct Runs {
    under_way: UserCount,
    ended: AtomicU64,
    /// How many have failed, and the error of the latest run if that is one of them.
    failures: Mutex<(u64, Option<Arc<str>>)>,
    /// The generation of the process in which the latest began.
    began_in: AtomicU32,
    is_engine_gone: AtomicBool,
    rings: Mutex<Vec<Weak<Rings>>>,
}

/// How far the runs had come when an end was opened. It takes no notice of earlier ones.
pub(super) struct Bookmark {
    ended: u64,
    failed: u64,
    generation: u32,
}

/// While this lives, the streams take a run to be under way.
pub(crate) struct RunUnderWay(Arc<Runs>);

impl Runs {
    pub fn expect_run(self: &Arc<Self>) -> RunUnderWay {
        self.under_way.enter();
        RunUnderWay(self.clone())
    }

    /// Fails all waiting on the Engine's streams, from now on.
    pub fn abandon(&self) {
        self.is_engine_gone.store(true, SeqCst);
        if !self.is_stranded() {
            self.for_each_stream(Rings::wake_all);
        }
    }

    /// Whether this process was forked during a run.
    pub fn is_stranded(&self) -> bool {
        self.under_way.is_stranded()
    }

    pub(super) fn is_idle(&self) -> bool {
        self.under_way.is_zero()
    }

    pub(super) fn is_engine_gone(&self) -> bool {
        self.is_engine_gone.load(SeqCst)
    }

    pub(super) fn add(&self, rings: &Arc<Rings>) {
        lock(&self.rings).push(Arc::downgrade(rings));
    }

    pub(super) fn bookmark(&self) -> Bookmark {
        Bookmark { ended: self.ended.load(SeqCst), failed: lock(&self.failures).0, generation: generation() }
    }

    /// Whether a run has ended since `opened`, and none is under way.
    pub(super) fn are_over(&self, opened: &Bookmark) -> bool {
        self.ended.load(SeqCst) > opened.ended && self.under_way.is_zero()
    }

    /// Why an end should not count on another run.
    pub(super) fn doubt(&self, opened: &Bookmark) -> Option<Obstacle> {
        if !self.under_way.is_zero() {
            return None;
        }
        if let (failed, Some(error)) = &*lock(&self.failures)
            && *failed > opened.failed
        {
            return Some(Obstacle::RunFailed(error.clone()));
        }
        let here = generation();
        (opened.generation != here && self.began_in.load(SeqCst) != here).then_some(Obstacle::UnusedSinceFork)
    }

    fn for_each_stream(&self, visit: fn(&Rings)) {
        for rings in lock(&self.rings).iter().filter_map(Weak::upgrade) {
            if let Some(_visit) = rings.visit() {
                visit(&rings);
            }
        }
    }
}

impl RunUnderWay {
    /// Records how a run that really began has ended.
    pub fn end(self, outcome: &Result<()>) {
        match outcome {
            Ok(()) => lock(&self.0.failures).1 = None,
            Err(error) => self.fail(&error.to_string()),
        }
        self.0.began_in.store(generation(), SeqCst);
        self.0.ended.fetch_add(1, SeqCst);
    }

    /// Records that what the streams were waiting for will not come.
    pub fn fail(&self, error: &str) {
        let mut failures = lock(&self.0.failures);
        *failures = (failures.0 + 1, Some(error.into()));
    }
}

impl Drop for RunUnderWay {
    fn drop(&mut self) {
        self.0.under_way.leave();
        if self.0.under_way.is_zero() {
            self.0.for_each_stream(Rings::wake_pipes);
        }
    }
}
