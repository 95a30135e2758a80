//! Which runs an Engine's profile covers.

use std::path::PathBuf;
use std::sync::Arc;

use crate::compile::Executable;
use crate::profile::{KnownSteps, Tally, autosave};
use crate::support::ids::Cycles;

/// Which runs an Engine's profile covers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ProfiledRuns {
    /// Each run replaces the one before.
    #[default]
    Latest,
    /// Each run is added to those before, as in Poplar.
    All,
    /// The profile stays as it is.
    NoMore,
}

#[derive(Default)]
pub(crate) struct Profiling {
    pub runs: ProfiledRuns,
    pub tally: Option<Tally>,
    pub known: KnownSteps,
    /// The length of all runs, profiled or not.
    pub elapsed: Cycles,
    /// Where the profile is saved, unless `IPUPY_REPORT` names another folder.
    pub folder: Option<PathBuf>,
}

impl Profiling {
    pub fn record(&mut self, executable: &Arc<Executable>, run: Tally) {
        self.elapsed += run.cycles();
        self.known.learn_from(executable, &run);
        let tally = match (self.runs, &mut self.tally) {
            (ProfiledRuns::NoMore, _) => return,
            (ProfiledRuns::All, Some(earlier)) => {
                earlier.add(run);
                earlier
            }
            (_, tally) => tally.insert(run),
        };
        autosave::remember(executable, tally, self.folder.as_deref());
    }
}
