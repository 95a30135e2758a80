//! All that the ring takes from the platform. The loom test swaps this module, and checks the rest as it ships.

use std::ops::Range;
pub use std::sync::Arc;
pub use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::atomic::{Ordering::SeqCst, compiler_fence, fence};

pub use crossbeam_utils::sync::{Parker, Unparker};
use memmap2::{MmapMut, MmapRaw};

/// How often a waiting end looks again before it parks: for about as long as parking and waking take.
pub const POLLS: u32 = 100;

/// Lets the other end get well ahead, since each look at its index takes that cache line from it.
pub fn pause() {
    (0..16).for_each(|_| std::hint::spin_loop());
}

/// The ring's memory.
pub struct Bytes(MmapRaw);

impl Bytes {
    pub fn new(len: usize) -> Option<Bytes> {
        let map = MmapMut::map_anon(len).ok()?;
        // Only a hint, which a kernel without huge pages refuses.
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        Some(Bytes(map.into()))
    }

    #[inline]
    pub fn for_writing(&self, range: Range<usize>) -> *mut [u8] {
        std::ptr::slice_from_raw_parts_mut(
            self.0.as_mut_ptr().wrapping_add(range.start),
            range.end - range.start,
        )
    }

    #[inline]
    pub fn for_reading(&self, range: Range<usize>) -> *const [u8] {
        self.for_writing(range)
    }
}

/// A pair of fences that order like two `SeqCst` ones, with nearly all of the cost on the rarely used side.
///
/// A real fence after each commit would halve the rate of small records. On Linux the end that is about to park
/// has the kernel put one into every running thread instead.
#[derive(Clone, Copy)]
pub struct Fences {
    by_kernel: bool,
}

impl Fences {
    pub fn new() -> Fences {
        Fences { by_kernel: membarrier(Command::Register) }
    }

    #[inline]
    pub fn light(self) {
        if self.by_kernel { compiler_fence(SeqCst) } else { fence(SeqCst) }
    }

    pub fn heavy(self) {
        if !(self.by_kernel && membarrier(Command::Fence)) {
            fence(SeqCst);
        }
    }
}

/// The kernel's numbers for the private, expedited commands.
enum Command {
    Fence = 1 << 3,
    Register = 1 << 4,
}

#[cfg(target_os = "linux")]
fn membarrier(command: Command) -> bool {
    // SAFETY: the call takes no pointers.
    unsafe { libc::syscall(libc::SYS_membarrier, command as libc::c_int, 0, 0) == 0 }
}

#[cfg(not(target_os = "linux"))]
fn membarrier(_: Command) -> bool {
    false
}
