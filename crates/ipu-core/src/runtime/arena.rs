//! Zeroed host memory that many threads work on through raw pointers.

use memmap2::{MmapOptions, MmapRaw};

use crate::support::alloc::host_is_full;
use crate::support::error::{Result, ensure};
use crate::support::text::grouped;
use crate::vertex::record::OFFSET_BITS;

/// From this size on, huge pages save more in address translation than they waste.
const HUGE_PAGE_THRESHOLD: usize = 4 << 20;

pub(super) struct Arena(MmapRaw);

impl Arena {
    pub fn new(bytes: usize) -> Result<Arena> {
        check_host_holds(bytes)?;
        let map = MmapOptions::new().len(bytes.max(1)).map_anon().map_err(|_| host_is_full(bytes))?;
        #[cfg(target_os = "linux")]
        if bytes >= HUGE_PAGE_THRESHOLD {
            // Only a hint: a kernel without huge pages refuses it, and nothing is lost.
            let _ = map.advise(memmap2::Advice::HugePage);
        }
        Ok(Arena(map.into()))
    }

    pub fn address(&self) -> usize {
        self.0.as_mut_ptr() as usize
    }
}

/// The kernel lends more than it has, and kills the process when it comes to be used. So ask first.
pub(super) fn check_host_holds(bytes: usize) -> Result<()> {
    // SAFETY: `sysconf` only reads a setting.
    let (pages, page) = unsafe { (libc::sysconf(libc::_SC_PHYS_PAGES), libc::sysconf(libc::_SC_PAGESIZE)) };
    let physical = usize::try_from(pages.saturating_mul(page)).unwrap_or(usize::MAX);
    let limit = physical.min(1 << OFFSET_BITS);
    ensure!(
        bytes <= limit,
        HostMemory,
        "the graph needs {} bytes of host memory, and can have {}; estimate() needs none",
        grouped(bytes),
        grouped(limit)
    );
    Ok(())
}
