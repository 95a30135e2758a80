//! Everything that C holds is one kind of reference-counted object, whose Rust type is checked at each use.

use std::any::{Any, type_name};
use std::ffi::c_char;
use std::sync::Arc;

use ipu_core::{Program, Sequence, Tensor};

use super::{Failure, Handles, Result, Sizes, Slice, Text, guard, refuse};

/// A tensor, a graph, a string or anything else that the library has made.
pub struct Object(Box<dyn Any + Send + Sync>);

/// An object that the caller keeps alive for the call. It is null for a default-constructed C++ value.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Handle<'a>(Option<&'a Object>);

/// One reference to an object, or null. Whoever receives it has to release it.
#[repr(transparent)]
pub struct Owned(*const Object);

// SAFETY: this is an `Arc<Object>`, and an Object is `Send` and `Sync`.
unsafe impl Send for Owned {}
// SAFETY: as for `Send`.
unsafe impl Sync for Owned {}

impl<'a> Handle<'a> {
    pub(crate) fn get<T: Any>(self) -> Result<&'a T> {
        match self.0.and_then(|object| object.0.downcast_ref()) {
            Some(value) => Ok(value),
            None => {
                let name = type_name::<T>().rsplit("::").next().unwrap_or_default();
                refuse!(General, "this {name} is empty: it was default-constructed, or has been moved from")
            }
        }
    }

    pub(crate) fn optional<T: Any>(self) -> Result<Option<&'a T>> {
        self.0.map(|_| self.get()).transpose()
    }

    pub(crate) fn tensor(self) -> Result<&'a Tensor> {
        self.get()
    }

    /// Every C++ program is held as a Sequence, and an empty one may be null.
    pub(crate) fn program(self) -> Result<Program> {
        Ok(self.optional::<Sequence>()?.map(Program::from).unwrap_or_default())
    }
}

impl Handles<'_> {
    pub(crate) fn tensors(&self) -> Result<Vec<Tensor>> {
        self.iter().map(|handle| handle.tensor().cloned()).collect()
    }
}

impl Owned {
    pub(crate) fn new(value: impl Any + Send + Sync) -> Owned {
        Owned(Arc::into_raw(Arc::new(Object(Box::new(value)))))
    }

    /// A list, which C reads with `ipupy_objects`.
    pub(crate) fn list<T: Any + Send + Sync>(values: impl IntoIterator<Item = T>) -> Owned {
        Owned::new(values.into_iter().map(Owned::new).collect::<Vec<Owned>>())
    }

    pub(crate) fn program(program: Program) -> Result<Owned> {
        let mut sequence = Sequence::new();
        sequence.add(program)?;
        Ok(Owned::new(sequence))
    }

    /// The program that this holds, to add steps to. Programs are values, so one that is shared is copied first.
    pub(crate) fn sequence(&mut self) -> Result<&mut Sequence> {
        if self.unique::<Sequence>().is_none() {
            *self = Owned::new(self.handle().optional::<Sequence>()?.cloned().unwrap_or_default());
        }
        Ok(self.unique().expect("a new object is not shared"))
    }

    fn unique<T: Any>(&mut self) -> Option<&mut T> {
        self.handle().0?;
        // SAFETY: the pointer came from `Arc::into_raw`, and this copy of the Arc is never dropped.
        let mut shared = std::mem::ManuallyDrop::new(unsafe { Arc::from_raw(self.0) });
        Arc::get_mut(&mut shared)?;
        // SAFETY: there is no other reference to the object, and the result borrows this one.
        unsafe { &mut *self.0.cast_mut() }.0.downcast_mut()
    }

    pub(crate) fn handle(&self) -> Handle<'_> {
        // SAFETY: the pointer is null, or this reference keeps its object alive.
        Handle(unsafe { self.0.as_ref() })
    }
}

impl Default for Owned {
    fn default() -> Owned {
        Owned(std::ptr::null())
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        if !self.0.is_null() {
            // SAFETY: the pointer came from `Arc::into_raw`, and stands for one reference.
            drop(unsafe { Arc::from_raw(self.0) });
        }
    }
}

/// Adds a reference to the object that `held` points to.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_retain(held: &Owned) {
    if !held.0.is_null() {
        // SAFETY: the pointer came from `Arc::into_raw`, and `held` keeps it alive.
        unsafe { Arc::increment_strong_count(held.0) };
    }
}

/// Gives a reference up. Destructors call this, so it reports no failure.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_release(object: Owned) {
    _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| drop(object)));
}

/// The characters of an object that is a string, or the message of one that is a failure.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_text(object: Handle) -> Text {
    guard(|| {
        let text =
            object.get::<Failure>().map(|failure| &failure.message).or_else(|_| object.get::<String>())?;
        Ok(Slice::<c_char>::of(text))
    })
}

/// The numbers of an object that is a list of them.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_sizes(object: Handle) -> Sizes {
    guard(|| Ok(Slice::lend(object.get::<Vec<usize>>()?)))
}

/// The members of an object that is a list of objects.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_objects(object: Handle) -> Slice<Owned> {
    guard(|| Ok(Slice::lend(object.get::<Vec<Owned>>()?)))
}
