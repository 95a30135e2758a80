//! The user's objects that an Engine needs: callbacks, arrays, the iterators of feeds and their exceptions.
//!
//! Any of them can refer back to the Engine. So the Engine's Python object holds them where the garbage collector
//! can see them, and the core and the threads of feeds have only weak references.

use std::collections::HashMap;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};

use ipu_core::dynamic::lock;
use ipu_core::{Cause, Error};
use pyo3::prelude::*;

#[derive(Default)]
pub struct Keeper {
    objects: Mutex<HashMap<u64, Arc<Py<PyAny>>>>,
    next_number: AtomicU64,
    /// The numbers of the objects that are no longer needed, so that nobody has to search among all for them.
    unused: Arc<Mutex<Vec<u64>>>,
}

/// An object that its [`Keeper`] holds for as long as this exists.
#[derive(Debug)]
pub struct Kept {
    object: Weak<Py<PyAny>>,
    number: u64,
    unused: Arc<Mutex<Vec<u64>>>,
}

impl Drop for Kept {
    fn drop(&mut self) {
        lock(&self.unused).push(self.number);
    }
}

impl Keeper {
    pub fn keep(&self, object: &Bound<PyAny>) -> Kept {
        let (object, number) =
            (Arc::new(object.clone().unbind()), self.next_number.fetch_add(1, Ordering::Relaxed));
        let kept = Kept { object: Arc::downgrade(&object), number, unused: self.unused.clone() };
        lock(&self.objects).insert(number, object);
        kept
    }

    /// An exception as the cause of a stream's failure. [`restore_cause`] turns it back.
    pub fn keep_cause(&self, exception: &Bound<PyAny>) -> Cause {
        let text = PyErr::from_value(exception.clone()).to_string();
        Box::new(KeptException { exception: self.keep(exception), text })
    }

    pub fn drop_unused(&self) {
        let numbers = std::mem::take(&mut *lock(&self.unused));
        // Dropping one can run any Python code, so that waits until the lock is free.
        let _unused: Vec<_> =
            numbers.iter().filter_map(|number| lock(&self.objects).remove(number)).collect();
    }

    pub fn traverse(&self, visit: &pyo3::PyVisit) -> Result<(), pyo3::PyTraverseError> {
        self.objects
            .try_lock()
            .map_or(Ok(()), |objects| objects.values().try_for_each(|object| visit.call(&**object)))
    }

    pub fn clear(&self) {
        let _objects = std::mem::take(&mut *lock(&self.objects));
    }
}

impl Kept {
    /// A reference of the caller's own, which keeps the object from being collected while it is in use.
    pub fn get<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let gone = || crate::error::raised(Error::Stream("its Engine is gone".to_owned()));
        self.object.upgrade().map(|object| object.bind(py).clone()).ok_or_else(gone)
    }
}

#[derive(Debug)]
struct KeptException {
    exception: Kept,
    text: String,
}

impl fmt::Display for KeptException {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl std::error::Error for KeptException {}

/// If a run's error has a kept exception as its cause, puts the exception itself there.
pub fn restore_cause(py: Python, mut error: Error) -> Error {
    if let Error::Callback { cause, .. } = &mut error
        && let Some(Ok(exception)) = cause.downcast_ref().map(|kept: &KeptException| kept.exception.get(py))
    {
        *cause = PyErr::from_value(exception).into();
    }
    error
}
