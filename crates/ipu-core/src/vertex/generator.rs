//! Each replica's random-number state and rounding settings, which its vertices read.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use crate::numeric::{FloatingPointBehaviour, mix};

/// One replica's seed. Only a step of its own changes it, so the barrier between steps orders every access.
pub(crate) struct Generator {
    key: AtomicU64,
    /// How often the program has set the seed.
    epoch: AtomicU64,
    behaviour: AtomicU32,
}

/// What every replica's [`Generator`] begins with after a load.
#[derive(Clone, Copy)]
pub(crate) struct InitialState {
    pub seed: u64,
    pub behaviour: FloatingPointBehaviour,
}

impl Generator {
    /// A different generator for each replica, from the Engine's seed.
    pub fn for_replicas(
        InitialState { seed, behaviour }: InitialState,
        replicas: Range<usize>,
    ) -> Vec<Generator> {
        let key = |replica: usize| mix(mix(seed) ^ replica as u64);
        replicas
            .map(|replica| Generator {
                key: key(replica).into(),
                epoch: 0.into(),
                behaviour: behaviour.to_bits().into(),
            })
            .collect()
    }

    pub fn key(&self) -> u64 {
        self.key.load(Relaxed)
    }

    #[inline]
    pub fn behaviour(&self) -> FloatingPointBehaviour {
        FloatingPointBehaviour::from_bits(self.behaviour.load(Relaxed))
    }

    pub fn change_behaviour(&self, changes: FloatingPointBehaviour) {
        self.behaviour.store(self.behaviour().changed_by(changes).to_bits(), Relaxed);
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
