//! Element types, and the host's values, which convert to them as they would in C.

use std::ffi::c_void;

use bytemuck::pod_read_unaligned as read;
use ipu_core::{Type, f16};

use super::{Result, Text, guard, refuse};

/// An element type. `types.hpp` lists the codes.
#[repr(transparent)]
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct TypeCode(u8);

/// The types, in the order of their codes, from 1.
const TYPES: [Type; 15] = [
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

impl TypeCode {
    const QUARTER: TypeCode = TypeCode(15);
    /// Only the host has this type.
    const DOUBLE: TypeCode = TypeCode(16);

    pub(crate) fn of(element_type: Type) -> TypeCode {
        TypeCode(TYPES.iter().position(|&known| known == element_type).map_or(0, |place| place as u8 + 1))
    }

    pub(crate) fn get(self) -> Result<Type> {
        match (TYPES.get(usize::from(self.0).wrapping_sub(1)), self) {
            (Some(&element_type), _) => Ok(element_type),
            (_, TypeCode::DOUBLE) => refuse!(Type, "the IPU has no double; use FLOAT"),
            _ => refuse!(Type, "this Type is empty: it was default-constructed"),
        }
    }

    /// The type, unless it was default-constructed.
    pub(crate) fn optional(self) -> Result<Option<Type>> {
        (self.0 != 0).then(|| self.get()).transpose()
    }

    fn host_size(self) -> Result<usize> {
        Ok(if self == TypeCode::DOUBLE { size_of::<f64>() } else { self.get()?.size() })
    }
}

/// An array of `count` values in the host's memory, which the caller keeps alive for the call.
#[repr(C)]
pub struct HostValues {
    type_code: TypeCode,
    data: *const c_void,
    count: usize,
}

/// Any value of the host's, exactly.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum HostValue {
    Integer(i128),
    Real(f64),
}

impl HostValue {
    fn read(code: TypeCode, bytes: &[u8]) -> HostValue {
        let Ok(element_type) = code.get() else { return HostValue::Real(read(bytes)) };
        let mut word = [0; 16];
        word[..bytes.len()].copy_from_slice(bytes);
        let (unsigned, unused_bits) = (i128::from_le_bytes(word), 128 - 8 * bytes.len());
        match element_type {
            Type::Float => HostValue::Real(read::<f32>(bytes).into()),
            Type::Half => HostValue::Real(read::<f16>(bytes).into()),
            Type::Char | Type::SignedChar | Type::Short | Type::Int | Type::Long | Type::LongLong => {
                HostValue::Integer(unsigned << unused_bits >> unused_bits)
            }
            _ => HostValue::Integer(unsigned),
        }
    }

    pub(crate) fn real(self) -> f64 {
        match self {
            HostValue::Integer(integer) => integer as f64,
            HostValue::Real(real) => real,
        }
    }

    fn append_as(self, code: TypeCode, bytes: &mut Vec<u8>) {
        match (code.get(), self) {
            (Err(_), _) => bytes.extend(self.real().to_le_bytes()),
            (Ok(Type::Float), _) => bytes.extend((self.real() as f32).to_le_bytes()),
            (Ok(Type::Half), _) => bytes.extend(f16::from_f64(self.real()).to_le_bytes()),
            (Ok(Type::Bool), _) => bytes.push(u8::from(self.real() != 0.0)),
            (Ok(to), HostValue::Integer(integer)) => bytes.extend(&integer.to_le_bytes()[..to.size()]),
            (Ok(to), HostValue::Real(real)) => bytes.extend(&(real as i128).to_le_bytes()[..to.size()]),
        }
    }
}

impl HostValues {
    pub(crate) fn count(&self) -> usize {
        self.count
    }

    fn bytes(&self) -> Result<&[u8]> {
        let size = self.type_code.host_size()?;
        if self.count == 0 {
            return Ok(&[]);
        }
        if self.data.is_null() {
            refuse!(General, "the pointer to the values is null");
        }
        // SAFETY: the caller keeps `count` values of this type alive.
        Ok(unsafe { std::slice::from_raw_parts(self.data.cast(), self.count * size) })
    }

    pub(crate) fn each(&self) -> Result<impl Iterator<Item = HostValue>> {
        let elements = self.bytes()?.chunks_exact(self.type_code.host_size()?);
        Ok(elements.map(|element| HostValue::read(self.type_code, element)))
    }

    /// The bytes of the values, once each has been cast to `element_type`.
    pub(crate) fn cast(&self, element_type: Type) -> Result<Vec<u8>> {
        self.cast_to_code(TypeCode::of(element_type))
    }

    fn cast_to_code(&self, to: TypeCode) -> Result<Vec<u8>> {
        if to == self.type_code {
            return Ok(self.bytes()?.to_vec());
        }
        // What a quarter stands for depends on metadata that may change at run time. Only a zero is always the same.
        let are_bytes =
            matches!(self.type_code.get(), Ok(Type::Char | Type::SignedChar | Type::UnsignedChar));
        if to == TypeCode::QUARTER && !are_bytes && self.each()?.any(|value| value.real() != 0.0) {
            refuse!(
                Type,
                "numbers need metadata to become quarters; give convertToDeviceType some, and use its bytes"
            );
        }
        if self.type_code == TypeCode::QUARTER {
            refuse!(Type, "quarters need metadata to become numbers; give convertFromDeviceType some");
        }
        let mut bytes = Vec::with_capacity(self.count * to.host_size()?);
        self.each()?.for_each(|value| value.append_as(to, &mut bytes));
        Ok(bytes)
    }

    /// Casts elements that the library holds, and stores them where the caller has room for all.
    pub(crate) fn store(from: Type, bytes: &[u8], to: TypeCode, destination: *mut c_void) -> Result<()> {
        let (data, count) = (bytes.as_ptr().cast(), bytes.len() / from.size());
        HostValues { type_code: TypeCode::of(from), data, count }.store_as(to, destination)
    }

    fn store_as(&self, to: TypeCode, destination: *mut c_void) -> Result<()> {
        let bytes = self.cast_to_code(to)?;
        if !bytes.is_empty() {
            // SAFETY: the caller has room for as many values of type `to`, and `bytes` is a copy of our own.
            unsafe { std::ptr::copy_nonoverlapping(bytes.as_ptr(), destination.cast(), bytes.len()) };
        }
        Ok(())
    }
}

/// Casts values to the type `to`, and stores them at `destination`, which has room for all.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_values_cast(values: HostValues, to: TypeCode, destination: *mut c_void) {
    guard(|| values.store_as(to, destination))
}

/// The name of a type in a codelet, such as `unsigned int`.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_type_name(code: TypeCode) -> Text {
    Text::of(match code {
        TypeCode::DOUBLE => "double",
        _ => code.get().map_or("", Type::name),
    })
}

/// The bytes of one element.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_type_size(code: TypeCode) -> usize {
    guard(|| code.host_size())
}
