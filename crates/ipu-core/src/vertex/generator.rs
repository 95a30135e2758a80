//! The state from which a replica's vertices draw their random numbers.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::numeric::mix;

/// One replica's seed. Only a step of its own changes it, so the barrier between steps orders every access.
pub(crate) struct Generator {
    key: AtomicU64,
    /// How often the program has set the seed.
    epoch: AtomicU64,
}

impl Generator {
    /// A different generator for each replica, from the Engine's seed.
    pub fn for_replicas(seed: u64, replicas: Range<usize>) -> Vec<Generator> {
        let key = |replica: usize| mix(mix(seed) ^ replica as u64);
        replicas.map(|replica| Generator { key: key(replica).into(), epoch: 0.into() }).collect()
    }

    pub fn key(&self) -> u64 {
        self.key.load(Relaxed)
    }

    /// Starts again from `key`, as if no step had run yet.
    pub fn restart(&self, key: u64) {
        self.key.store(key, Relaxed);
        self.epoch.fetch_add(1, Relaxed);
    }
}

/// How often one step has run on one replica since the seed was last set.
#[derive(Clone, Copy, Default)]
pub(crate) struct Executions {
    epoch: u64,
    count: u64,
}

impl Executions {
    #[inline]
    pub fn count(self, generator: &Generator) -> u64 {
        if self.epoch == generator.epoch.load(Relaxed) { self.count } else { 0 }
    }

    #[inline]
    pub fn add_one(&mut self, generator: &Generator) {
        *self = Executions { count: self.count(generator) + 1, epoch: generator.epoch.load(Relaxed) };
    }
}
