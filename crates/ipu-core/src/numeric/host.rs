//! How the host's types correspond to element types.

use bytemuck::{NoUninit, Pod, Zeroable};
use half::f16;

use super::Type;
use crate::support::error::{Result, ensure};
use crate::support::text::{counted, grouped};

/// A `bool` as a tile holds it: one byte, true unless it is zero.
///
/// A reinterpreted tensor can hold any byte, which a Rust `bool` cannot.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(transparent)]
pub struct Bool(u8);

impl From<bool> for Bool {
    fn from(value: bool) -> Bool {
        Bool(value.into())
    }
}

impl From<Bool> for bool {
    fn from(value: Bool) -> bool {
        value.0 != 0
    }
}

impl PartialEq for Bool {
    fn eq(&self, other: &Bool) -> bool {
        bool::from(*self) == bool::from(*other)
    }
}

impl Eq for Bool {}

mod sealed {
    pub trait Sealed {}
}

/// A host type that has a device type. The IPU has no `double`, so `f64` is not one.
pub trait EquivalentDeviceType: NoUninit + Send + Sync + sealed::Sealed {
    /// The device type. `i8` also serves for `char`, and the 64-bit integers for the `long` types.
    const TYPE: Type;
}

/// A host type that can hold whatever a tile holds: all but `bool`, for which there is [`Bool`].
pub trait Element: EquivalentDeviceType + Pod {}

/// The device type of the host type `T`.
pub const fn equivalent_device_type<T: EquivalentDeviceType>() -> Type {
    T::TYPE
}

impl sealed::Sealed for bool {}

impl EquivalentDeviceType for bool {
    const TYPE: Type = Type::Bool;
}

macro_rules! equivalent_types {
    ($($host:ty => $device:ident),*) => {$(
        impl sealed::Sealed for $host {}
        impl Element for $host {}
        impl EquivalentDeviceType for $host {
            const TYPE: Type = Type::$device;
        }
    )*};
}

equivalent_types!(
    Bool => Bool, i8 => SignedChar, u8 => UnsignedChar, i16 => Short, u16 => UnsignedShort,
    i32 => Int, u32 => UnsignedInt, i64 => LongLong, u64 => UnsignedLongLong, f16 => Half, f32 => Float
);

/// Host elements whose type is known only at run time.
#[derive(Clone, Copy, Debug)]
pub struct Values<'a> {
    /// The type of each element.
    pub element_type: Type,
    /// The elements, one after another, at any alignment.
    pub bytes: &'a [u8],
}

impl<'a> Values<'a> {
    /// Borrows a typed slice.
    pub fn of<T: EquivalentDeviceType>(values: &'a [T]) -> Self {
        Values { element_type: T::TYPE, bytes: bytemuck::cast_slice(values) }
    }

    /// The number of elements.
    pub fn count(&self) -> usize {
        self.bytes.len() / self.element_type.size()
    }

    /// Fails unless these are `count` elements of `element_type`, as `user` needs.
    pub(crate) fn check(&self, element_type: Type, count: usize, user: impl Fn() -> String) -> Result<()> {
        let given = self.element_type;
        ensure!(
            given.canonical() == element_type.canonical()
                || (given, element_type) == (Type::UnsignedChar, Type::Quarter),
            Type,
            "{} holds {element_type}, not {given}",
            user()
        );
        let bytes = self.bytes.len();
        ensure!(
            bytes.is_multiple_of(given.size()),
            Value,
            "{} cannot take {bytes} bytes, which end within a {given}",
            user()
        );
        ensure!(
            self.count() == count,
            Value,
            "{} needs {}, not {}",
            user(),
            counted(count, "element"),
            grouped(self.count())
        );
        Ok(())
    }
}
