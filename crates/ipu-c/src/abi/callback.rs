//! Functions of the user's that the library calls.

use std::ffi::c_void;

use ipu_core::Cause;

/// A C++ function object, which the library owns from the moment that it is passed.
///
/// `call` gets pointers whose meaning depends on the use. It returns false if the function threw, and may be called
/// from any thread, but not from two at once.
#[repr(C)]
pub struct Callback {
    context: *mut c_void,
    call: extern "C" fn(context: *mut c_void, arguments: *const *mut c_void) -> bool,
    destroy: extern "C" fn(context: *mut c_void),
}

// SAFETY: as in Poplar, a callback has to be ready for any thread.
unsafe impl Send for Callback {}

impl Callback {
    pub(crate) fn call(&mut self, arguments: &[*mut c_void]) -> Result<(), Cause> {
        if (self.call)(self.context, arguments.as_ptr()) {
            Ok(())
        } else {
            Err("it threw an exception".into())
        }
    }
}

impl Drop for Callback {
    fn drop(&mut self) {
        (self.destroy)(self.context);
    }
}
