//! `IPUPY_REPORT`: saving the latest profile of a program that does not do so itself.
//!
//! A run only leaves its tally here. The profile is made and saved when its Engine is dropped or the process exits.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Once};

use super::{Profile, Tally};
use crate::compile::Executable;
use crate::support::error::Result;
use crate::support::files::io_error;
use crate::support::fork::generation;
use crate::support::memory_report::MemoryReport;
use crate::support::threads::lock;

pub(super) const PROFILE_FILE: &str = "profile.json";
pub(super) const MEMORY_FILE: &str = "memory.json";

/// The latest run or estimate, while it is not saved.
struct Pending {
    folder: PathBuf,
    executable: Arc<Executable>,
    tally: Tally,
    /// A forked child leaves its parent's profile to the parent.
    generation: u32,
}

static PENDING: Mutex<Option<Pending>> = Mutex::new(None);
/// Has been called if there has ever been anything to save.
static EXIT_HANDLER: Once = Once::new();

fn folder() -> Option<PathBuf> {
    std::env::var_os("IPUPY_REPORT").filter(|folder| !folder.is_empty()).map(PathBuf::from)
}

/// A report that cannot be saved must not hide how the program itself ended, so that is only printed.
fn save_in(folder: &Path, save: impl FnOnce() -> Result<()>) {
    if let Err(error) = std::fs::create_dir_all(folder).map_err(io_error(folder)).and_then(|()| save()) {
        let _ = writeln!(std::io::stderr(), "ipupy: IPUPY_REPORT: {error}");
    }
}

fn save_pending_if(is_wanted: impl FnOnce(&mut Pending) -> bool) {
    if !EXIT_HANDLER.is_completed() {
        return;
    }
    let pending = lock(&PENDING).take_if(is_wanted);
    if let Some(Pending { folder, executable, tally, .. }) =
        pending.filter(|it| it.generation == generation())
    {
        save_in(&folder, || Profile::new(&executable, &tally)?.save(folder.join(PROFILE_FILE)));
    }
}

/// Saves at once the profile that `IPUPY_REPORT` asks for, if there is one that is not saved yet.
///
/// That happens anyway when its Engine is dropped or the process exits. Call this before dying of a signal.
pub fn save_pending_report() {
    save_pending_if(|_| true);
}

/// Makes a run or an estimate the latest. Without `IPUPY_REPORT`, it is saved only if there is an `own_folder`.
pub(crate) fn remember(executable: &Arc<Executable>, tally: &Tally, own_folder: Option<&Path>) {
    extern "C" fn at_exit() {
        save_pending_report();
    }
    let Some(folder) = folder().or(own_folder.map(PathBuf::from)) else { return };
    // SAFETY: the handler takes no arguments, and uses only statics, which outlive it.
    EXIT_HANDLER.call_once(|| _ = unsafe { libc::atexit(at_exit) });
    let pending =
        Pending { folder, executable: executable.clone(), tally: tally.clone(), generation: generation() };
    let _earlier = lock(&PENDING).replace(pending);
}

/// Saves the latest profile if it is this executable's, which is about to be freed.
pub(crate) fn save_profile_of(executable: &Arc<Executable>) {
    save_pending_if(|pending| Arc::ptr_eq(&pending.executable, executable));
}

/// Saves the memory report of a graph that does not fit.
pub(crate) fn save_overflow(memory: &MemoryReport) {
    let Some(folder) = folder() else { return };
    // The later file in the folder is the one that is shown.
    save_pending_report();
    save_in(&folder, || memory.save(folder.join(MEMORY_FILE)));
}
