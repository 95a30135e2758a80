//! Element types, numbers, limits and errors.

use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Mul, Sub};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::PathBuf;
use std::sync::Arc;

use bytemuck::{NoUninit, Pod, Zeroable};
use ipu_core::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

const _: usize = limits::MAX_RANK;
const _: usize = limits::MAX_ELEMENTS;
const _: usize = limits::MAX_NESTING;
const _: usize = limits::MAX_PROGRAM_SIZE;
const _: usize = limits::MAX_VARIABLES;
const _: usize = limits::MAX_VERTICES;
const _: usize = limits::MAX_RUNS;
const _: usize = limits::MAX_IPUS;
const _: usize = limits::MAX_TILES;
const _: usize = limits::MAX_STREAM_BYTES;
const _: usize = limits::MAX_THREADS;

// Error
implements!(Error: Debug + std::error::Error + Display);
implements!(Error: Send + Sync + Unpin);
const _: fn(String) -> Error = Error::Type;
const _: fn(String) -> Error = Error::Value;
const _: fn(String) -> Error = Error::Index;
const _: fn(String) -> Error = Error::Key;
const _: fn(String) -> Error = Error::TileMapping;
const _: fn(String) -> Error = Error::VertexConnection;
const _: fn(String) -> Error = Error::DataRace;
variant_fields! { Error, Error::TileMemory: tile: TileId, needed: u64, available: u64, memory: Arc<MemoryReport> }
const _: fn(String) -> Error = Error::HostMemory;
const _: fn(String) -> Error = Error::Stream;
const _: fn(String) -> Error = Error::StreamSize;
variant_fields! { Error, Error::Callback: message: String, cause: Cause }
const _: fn(String) -> Error = Error::Timeout;
const _: fn(String) -> Error = Error::Device;
variant_fields! { Error, Error::Vertex: message: String, cause: Option<Cause> }
const _: fn(String) -> Error = Error::Codelet;
variant_fields! { Error, Error::Io: path: PathBuf, source: std::io::Error }
const _: fn(String) -> Error = Error::Program;
variant_fields! { Error, Error::Transport: cause: Cause }
const _: fn(Cause) -> Error = Error::Interrupted;

const _: fn(ipu_core::f16) -> half::f16 = |value| value;

// Cycles
implements!(Cycles: Clone + Copy + Debug + Default + PartialEq + Eq + PartialOrd + Ord + Hash + Serialize);
implements!(Cycles: DeserializeOwned + Add<Output = Cycles> + AddAssign + Sub<Output = Cycles>);
implements!(Cycles: Mul<u64, Output = Cycles> + Sum + Display);
implements!(Cycles: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);
fields! { Cycles: 0: u64 }
const _: fn(u64) -> Cycles = Cycles;

// TileId
implements!(TileId: Clone + Copy + Debug + Default + PartialEq + Eq + PartialOrd + Ord + Hash + Serialize);
implements!(TileId: DeserializeOwned + From<usize> + Display);
implements!(TileId: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);

const fn tile_id_index(this: TileId) -> usize {
    TileId::index(this)
}

// Bool
implements!(Bool: Clone + Copy + Debug + Default + Pod + Zeroable + From<bool> + PartialEq + Eq);
implements!(Bool: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);
implements!(bool: From<Bool>);

// Element
implements!([T: Element] T: EquivalentDeviceType + Pod);
implements!(Bool: Element);
implements!(i8: Element);
implements!(u8: Element);
implements!(i16: Element);
implements!(u16: Element);
implements!(i32: Element);
implements!(u32: Element);
implements!(i64: Element);
implements!(u64: Element);
implements!(f16: Element);
implements!(f32: Element);

// EquivalentDeviceType
implements!([T: EquivalentDeviceType] T: NoUninit + Send + Sync);
const _: Type = <f32 as EquivalentDeviceType>::TYPE;
implements!(bool: EquivalentDeviceType);
implements!(Bool: EquivalentDeviceType);
implements!(i8: EquivalentDeviceType);
implements!(u8: EquivalentDeviceType);
implements!(i16: EquivalentDeviceType);
implements!(u16: EquivalentDeviceType);
implements!(i32: EquivalentDeviceType);
implements!(u32: EquivalentDeviceType);
implements!(i64: EquivalentDeviceType);
implements!(u64: EquivalentDeviceType);
implements!(f16: EquivalentDeviceType);
implements!(f32: EquivalentDeviceType);

// Type
implements!(Type: Clone + Copy + Debug + PartialEq + Eq + PartialOrd + Ord + Hash + Display);
implements!(Type: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);
variants! { Type:
    Bool = 0,
    Char = 1,
    SignedChar = 2,
    UnsignedChar = 3,
    Short = 4,
    UnsignedShort = 5,
    Int = 6,
    UnsignedInt = 7,
    Long = 8,
    UnsignedLong = 9,
    LongLong = 10,
    UnsignedLongLong = 11,
    Half = 12,
    Float = 13,
}
const _: Type = Type::SIGNED_SHORT;
const _: Type = Type::SIGNED_INT;
const _: Type = Type::SIGNED;
const _: Type = Type::UNSIGNED;
const _: &[Type] = Type::ALL;

const fn type_size(this: Type) -> usize {
    Type::size(this)
}

const fn type_name(this: Type) -> &'static str {
    Type::name(this)
}

const fn type_is_float(this: Type) -> bool {
    Type::is_float(this)
}

const fn type_is_integer(this: Type) -> bool {
    Type::is_integer(this)
}

const fn equivalent_device_type<T: EquivalentDeviceType>() -> Type {
    ipu_core::equivalent_device_type::<T>()
}

// The type aliases
const _: fn(Cause) -> Box<dyn std::error::Error + Send + Sync> = |cause| cause;
const _: fn(ipu_core::Result<u8>) -> std::result::Result<u8, Error> = |result| result;
const _: fn(ipu_core::Result<u8, i8>) -> std::result::Result<u8, i8> = |result| result;
