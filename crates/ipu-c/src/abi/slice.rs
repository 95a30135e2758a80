//! Borrowed arrays and text.

use std::borrow::Cow;
use std::ffi::{OsStr, c_char};
use std::ops::Deref;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::Handle;

/// Elements that whoever passes them keeps alive and unchanged. `data` may be null if there are none.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Slice<T> {
    data: *const T,
    len: usize,
}

/// Shapes, indices and the like.
pub type Sizes = Slice<usize>;
/// Objects that the caller keeps.
pub type Handles<'a> = Slice<Handle<'a>>;
/// Text with no terminating zero.
pub type Text = Slice<c_char>;
/// A list of texts. For options, keys and values alternate.
pub type Texts = Slice<Text>;

impl<T> Slice<T> {
    /// Lends elements to C. They have to lie in an object that the caller holds, or be static.
    pub(crate) fn lend(elements: &[T]) -> Slice<T> {
        Slice { data: elements.as_ptr(), len: elements.len() }
    }
}

impl<T> Default for Slice<T> {
    fn default() -> Slice<T> {
        Slice::lend(&[])
    }
}

impl<T> Deref for Slice<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        if self.len == 0 {
            return &[];
        }
        // SAFETY: only slices that came from C are read, and their sender keeps `len` elements alive for the call.
        unsafe { std::slice::from_raw_parts(self.data, self.len) }
    }
}

impl Text {
    pub(crate) fn of(text: &str) -> Text {
        Slice::lend(bytemuck::cast_slice(text.as_bytes()))
    }

    pub(crate) fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(bytemuck::cast_slice(self))
    }

    pub(crate) fn path(&self) -> &Path {
        Path::new(OsStr::from_bytes(bytemuck::cast_slice(self)))
    }
}
