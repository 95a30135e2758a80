//! Tracking which line of the user's code is adding steps, so that the profile can name it.

use std::cell::RefCell;
use std::sync::Arc;

thread_local! {
    static CURRENT: RefCell<Option<Arc<str>>> = const { RefCell::new(None) };
}

/// Credits the compute sets and programs that `add` makes to `line`, such as `model.py:12`.
pub fn with_source_line<T>(line: Option<&str>, add: impl FnOnce() -> T) -> T {
    let outer = CURRENT.replace(line.map(Arc::from));
    let added = add();
    CURRENT.set(outer);
    added
}

pub(super) fn current() -> Option<Arc<str>> {
    CURRENT.with_borrow(Clone::clone)
}
