//! The types through which a Rust vertex sees its fields.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use super::kernel::{Field, Layout, Role};
use super::record::{Arguments, RawArray};
use crate::numeric::{Bool, Element, Type};

/// A type that a parameter of a vertex function can have.
pub trait Parameter {
    /// This type, with the lifetime of one call.
    type Item<'a>;

    fn field(name: &str) -> Field;

    /// # Safety
    /// The next argument must be the field that [`Parameter::field`] declares, within `Entry::call`.
    unsafe fn take<'a>(arguments: &mut Arguments<'a>) -> Self::Item<'a>;
}

/// Plain state.
impl<T: Element> Parameter for T {
    type Item<'a> = T;

    fn field(name: &str) -> Field {
        Field::new(name, Role::State, T::TYPE, Layout::Contiguous)
    }

    unsafe fn take<'a>(arguments: &mut Arguments<'a>) -> Self::Item<'a> {
        arguments.state()
    }
}

/// A field as rows along its last dimension: `Rows<Input<T>>`, `Rows<Output<T>>` or `Rows<InOut<T>>`.
///
/// A block of a larger grid reaches the vertex where it lies, whereas a single slice would take the host a copy.
/// The simulated cycles are the same.
pub struct Rows<'a, F> {
    array: RawArray<'a>,
    field: PhantomData<F>,
}

impl<F> fmt::Debug for Rows<'_, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rows").field("shape", &self.shape()).finish_non_exhaustive()
    }
}

impl<F> Rows<'_, F> {
    /// The shape of the connected tensor.
    pub fn shape(&self) -> &[usize] {
        self.array.shape
    }

    /// The number of rows.
    pub fn num_rows(&self) -> usize {
        self.array.rows()
    }

    #[inline]
    fn row_pointer<T>(&self, row: usize) -> *mut [T] {
        assert!(row < self.num_rows(), "row {row} is out of range for a field of shape {:?}", self.shape());
        std::ptr::slice_from_raw_parts_mut(self.array.row(row).cast(), self.array.columns())
    }
}

macro_rules! tensor_field {
    ($(#[$doc:meta])* $name:ident, $slice:ty, $borrow:ident) => {
        $(#[$doc])*
        #[derive(Debug)]
        pub struct $name<'a, T> {
            elements: $slice,
            shape: &'a [usize],
        }

        impl<T> $name<'_, T> {
            /// The shape of the connected tensor, whose elements are here in row-major order.
            pub fn shape(&self) -> &[usize] {
                self.shape
            }
        }

        impl<T> Deref for $name<'_, T> {
            type Target = [T];

            fn deref(&self) -> &[T] {
                self.elements
            }
        }

        impl<T: Element> Parameter for $name<'_, T> {
            type Item<'a> = $name<'a, T>;

            fn field(name: &str) -> Field {
                Field::new(name, Role::$name, T::TYPE, Layout::Contiguous)
            }

            #[inline]
            unsafe fn take<'a>(arguments: &mut Arguments<'a>) -> Self::Item<'a> {
                let array = arguments.array();
                // SAFETY: the field is declared contiguous, with this type and role, and is taken once.
                $name { elements: unsafe { array.$borrow() }, shape: array.shape }
            }
        }

        impl<T: Element> Parameter for Rows<'_, $name<'_, T>> {
            type Item<'a> = Rows<'a, $name<'a, T>>;

            fn field(name: &str) -> Field {
                Field::new(name, Role::$name, T::TYPE, Layout::Rows)
            }

            #[inline]
            unsafe fn take<'a>(arguments: &mut Arguments<'a>) -> Self::Item<'a> {
                Rows { array: arguments.array(), field: PhantomData }
            }
        }

        impl<T> Rows<'_, $name<'_, T>> {
            /// One row. Like indexing a slice, it panics if there is no such row, which fails the vertex.
            #[inline]
            pub fn row(&self, row: usize) -> &[T] {
                // SAFETY: the field's rows are contiguous, and the race check lets no other vertex write them.
                unsafe { &*self.row_pointer(row) }
            }
        }
    };
}

macro_rules! writable_field {
    ($(#[$doc:meta])* $name:ident) => {
        tensor_field!($(#[$doc])* $name, &'a mut [T], as_mut_slice);

        impl<T> DerefMut for $name<'_, T> {
            fn deref_mut(&mut self) -> &mut [T] {
                self.elements
            }
        }

        impl<T> Rows<'_, $name<'_, T>> {
            /// One row, to write. It panics if there is no such row, which fails the vertex.
            #[inline]
            pub fn row_mut(&mut self, row: usize) -> &mut [T] {
                // SAFETY: the race check gives these elements to this field alone, and `self` is borrowed mutably.
                unsafe { &mut *self.row_pointer(row) }
            }
        }
    };
}

tensor_field! {
    /// A field that the vertex reads, as a slice.
    Input, &'a [T], as_slice
}
writable_field! {
    /// A field that the vertex writes, as a slice. Elements that it leaves unwritten are undefined.
    Output
}
writable_field! {
    /// A field that the vertex reads and writes, as a slice.
    InOut
}

impl Parameter for bool {
    type Item<'a> = bool;

    fn field(name: &str) -> Field {
        Field::new(name, Role::State, Type::Bool, Layout::Contiguous)
    }

    unsafe fn take<'a>(arguments: &mut Arguments<'a>) -> Self::Item<'a> {
        arguments.state::<Bool>().into()
    }
}
