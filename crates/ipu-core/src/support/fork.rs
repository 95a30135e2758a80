//! Detecting that this process is a forked child, which has its parent's memory but none of its other threads.

use std::sync::Once;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};

/// A number that is larger in a forked child than in its parent. Unlike a process's id, it takes no system call.
pub(crate) fn generation() -> u32 {
    static GENERATION: AtomicU32 = AtomicU32::new(0);
    static REGISTERED: Once = Once::new();
    extern "C" fn count_fork() {
        GENERATION.fetch_add(1, SeqCst);
    }
    // SAFETY: the handler only adds to an atomic, which is allowed straight after a fork.
    REGISTERED.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(count_fork)) });
    GENERATION.load(SeqCst)
}

/// Counts those who are using something. The upper half of the word is the generation of their process.
#[derive(Default)]
pub(crate) struct UserCount(AtomicU64);

impl UserCount {
    pub fn enter(&self) {
        let first = u64::from(generation()) << 32 | 1;
        let _ =
            self.0.fetch_update(SeqCst, SeqCst, |word| Some(if word as u32 == 0 { first } else { word + 1 }));
    }

    pub fn leave(&self) {
        self.0.fetch_sub(1, SeqCst);
    }

    pub fn is_zero(&self) -> bool {
        self.0.load(SeqCst) as u32 == 0
    }

    /// Whether this process was forked during a use. That use will never end, and any lock that it held stays locked.
    pub fn is_stranded(&self) -> bool {
        let word = self.0.load(SeqCst);
        word as u32 != 0 && (word >> 32) as u32 != generation()
    }
}
