//! Element types.

use std::fmt;

/// The type of a tensor's elements.
///
/// ```
/// use ipu_core::{Type, equivalent_device_type};
///
/// assert_eq!(equivalent_device_type::<u32>(), Type::UnsignedInt);
/// assert_eq!(Type::UnsignedInt.to_string(), "unsigned int");
/// assert_eq!(Type::Half.size(), 2);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Type {
    /// `bool`, one byte.
    Bool,
    /// `char`, which is signed on the IPU.
    Char,
    /// `signed char`.
    SignedChar,
    /// `unsigned char`.
    UnsignedChar,
    /// `short`, 16 bits.
    Short,
    /// `unsigned short`, 16 bits.
    UnsignedShort,
    /// `int`, 32 bits.
    Int,
    /// `unsigned int`, 32 bits.
    UnsignedInt,
    /// `long`, 64 bits. Only CPU targets have it.
    Long,
    /// `unsigned long`, 64 bits. Only CPU targets have it.
    UnsignedLong,
    /// `long long`, 64 bits.
    LongLong,
    /// `unsigned long long`, 64 bits.
    UnsignedLongLong,
    /// `half`, IEEE binary16.
    Half,
    /// `float`, IEEE binary32.
    Float,
    /// `quarter`, a float of 8 bits. A tensor's [`Metadata`](crate::Metadata) says what its quarters stand for.
    Quarter,
}

impl Type {
    /// Another name for [`Type::Short`].
    pub const SIGNED_SHORT: Type = Type::Short;
    /// Another name for [`Type::Int`].
    pub const SIGNED_INT: Type = Type::Int;
    /// Another name for [`Type::Int`].
    pub const SIGNED: Type = Type::Int;
    /// Another name for [`Type::UnsignedInt`].
    pub const UNSIGNED: Type = Type::UnsignedInt;

    /// Every type, in order.
    pub const ALL: &[Type] = &[
        Type::Bool,
        Type::Char,
        Type::SignedChar,
        Type::UnsignedChar,
        Type::Short,
        Type::UnsignedShort,
        Type::Int,
        Type::UnsignedInt,
        Type::Long,
        Type::UnsignedLong,
        Type::LongLong,
        Type::UnsignedLongLong,
        Type::Half,
        Type::Float,
        Type::Quarter,
    ];

    /// The size of one element in bytes.
    pub const fn size(self) -> usize {
        match self {
            Type::Bool | Type::Char | Type::SignedChar | Type::UnsignedChar | Type::Quarter => 1,
            Type::Short | Type::UnsignedShort | Type::Half => 2,
            Type::Int | Type::UnsignedInt | Type::Float => 4,
            Type::Long | Type::UnsignedLong | Type::LongLong | Type::UnsignedLongLong => 8,
        }
    }

    /// The C spelling, such as `"unsigned int"`.
    pub const fn name(self) -> &'static str {
        match self {
            Type::Bool => "bool",
            Type::Char => "char",
            Type::SignedChar => "signed char",
            Type::UnsignedChar => "unsigned char",
            Type::Short => "short",
            Type::UnsignedShort => "unsigned short",
            Type::Int => "int",
            Type::UnsignedInt => "unsigned int",
            Type::Long => "long",
            Type::UnsignedLong => "unsigned long",
            Type::LongLong => "long long",
            Type::UnsignedLongLong => "unsigned long long",
            Type::Half => "half",
            Type::Float => "float",
            Type::Quarter => "quarter",
        }
    }

    /// Whether this is `half` or `float`.
    pub const fn is_float(self) -> bool {
        matches!(self, Type::Half | Type::Float)
    }

    /// Whether this is neither a float of any size nor `bool`.
    pub const fn is_integer(self) -> bool {
        !self.is_float() && !matches!(self, Type::Bool | Type::Quarter)
    }

    /// Makes each of some elements of this type 0 or 1, if it is `bool`, since a tile can hold any byte there.
    pub(crate) fn normalise(self, bytes: &mut [u8]) {
        if self == Type::Bool {
            bytes.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
        }
    }

    /// The type that stands for all those which the host holds in the same way.
    pub const fn canonical(self) -> Type {
        match self {
            Type::Char => Type::SignedChar,
            Type::Long => Type::LongLong,
            Type::UnsignedLong => Type::UnsignedLongLong,
            other => other,
        }
    }

    /// The value of one element of a boolean or integer type.
    pub(crate) fn decode_integer(self, element: &[u8]) -> i128 {
        use bytemuck::pod_read_unaligned as read;
        match self {
            Type::Bool => i128::from(element[0] != 0),
            Type::Char | Type::SignedChar => read::<i8>(element).into(),
            Type::UnsignedChar | Type::Quarter => element[0].into(),
            Type::Short => read::<i16>(element).into(),
            Type::UnsignedShort | Type::Half => read::<u16>(element).into(),
            Type::Int => read::<i32>(element).into(),
            Type::UnsignedInt | Type::Float => read::<u32>(element).into(),
            Type::Long | Type::LongLong => read::<i64>(element).into(),
            Type::UnsignedLong | Type::UnsignedLongLong => read::<u64>(element).into(),
        }
    }

    /// The least and greatest value of a boolean or integer type.
    pub(crate) fn integer_range(self) -> std::ops::RangeInclusive<i128> {
        let bits = 8 * self.size();
        match self.canonical() {
            Type::Bool => 0..=1,
            Type::SignedChar | Type::Short | Type::Int | Type::LongLong => {
                -(1 << (bits - 1))..=(1 << (bits - 1)) - 1
            }
            _ => 0..=(1 << bits) - 1,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
