//! Quarters and the floating-point control.
//!
//! Poplar's programs copy to and from the metadata of any tensor of quarters, so here it is always a tensor.

use std::ffi::c_void;

use ipu_core::{FloatingPointBehaviour, Graph, Metadata, QuarterFormat, QuarterMetadata, Tensor, Type};

use super::call::LibraryCall;
use crate::abi::{Handle, HostValues, Owned, Result, Slice, TypeCode, guard, refuse};

/// Gives a new variable of quarters a byte of metadata of its own. Any other tensor is returned as it is.
pub(crate) fn with_own_metadata(graph: &Graph, variable: Tensor, name: &str) -> Result<Tensor> {
    if variable.element_type() != Type::Quarter {
        return Ok(variable);
    }
    let byte = graph.add_variable(Type::UnsignedChar, &[], &format!("{name}/metadata"))?;
    graph.set_tile_mapping(&byte, 0)?;
    graph.set_initial_value(&byte, &[QuarterMetadata::default().to_byte()])?;
    Ok(variable.with_metadata(&Metadata::Tensor(byte))?)
}

/// Gives a new variable the metadata that a program has passed, or its own if that is null.
pub(crate) fn with_metadata(graph: &Graph, variable: Tensor, metadata: Handle, name: &str) -> Result<Tensor> {
    match metadata.optional::<Tensor>()? {
        Some(byte) => Ok(variable.with_metadata(&Metadata::Tensor(byte.clone()))?),
        None => with_own_metadata(graph, variable, name),
    }
}

/// The metadata of a tensor of quarters. It is null for any other tensor.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_tensor_metadata(tensor: Handle) -> Owned {
    guard(|| match tensor.tensor()?.metadata() {
        None => Ok(Owned::default()),
        Some(Metadata::Tensor(byte)) => Ok(Owned::new(byte)),
        Some(_) => refuse!(
            Type,
            "these quarters were made without a tensor of metadata, and are F143 with a scale of 0; give the cast one"
        ),
    })
}

/// The byte that stands for a format and a scale.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_metadata_byte(is_f143: bool, scale: i64) -> u8 {
    let format = if is_f143 { QuarterFormat::F143 } else { QuarterFormat::F152 };
    guard(|| Ok(QuarterMetadata::new(format, scale)?.to_byte()))
}

/// Whether a byte of metadata has the format F143.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_metadata_is_f143(byte: u8) -> bool {
    QuarterMetadata::from_byte(byte).format() == QuarterFormat::F143
}

/// The scale in a byte of metadata.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_metadata_scale(byte: u8) -> i8 {
    QuarterMetadata::from_byte(byte).scale()
}

/// Rounds values to quarters, and stores them at `destination`, which has room for all.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_quarters_encode(
    values: HostValues,
    metadata: u8,
    nan_on_overflow: bool,
    destination: *mut c_void,
) {
    guard(|| {
        let metadata = QuarterMetadata::from_byte(metadata);
        let bits: Vec<u8> =
            values.each()?.map(|value| metadata.encode(value.real() as f32, nan_on_overflow)).collect();
        HostValues::store(Type::Quarter, &bits, TypeCode::of(Type::Quarter), destination)
    })
}

/// Stores the numbers that quarters stand for at `destination`, which has room for all in the type `to`.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_quarters_decode(
    bits: Slice<u8>,
    metadata: u8,
    to: TypeCode,
    destination: *mut c_void,
) {
    guard(|| {
        let metadata = QuarterMetadata::from_byte(metadata);
        let numbers: Vec<f32> = bits.iter().map(|&bits| metadata.decode(bits)).collect();
        HostValues::store(Type::Float, bytemuck::cast_slice(&numbers), to, destination)
    })
}

/// `poplar::FloatingPointBehaviour`.
#[repr(C)]
pub struct FloatingPointControl {
    invalid: bool,
    divide_by_zero: bool,
    overflow: bool,
    stochastic_rounding: bool,
    nan_on_overflow: bool,
}

/// Adds a step that changes every setting of the floating-point control.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_set_floating_point_behaviour(call: LibraryCall, control: FloatingPointControl) {
    let mut behaviour = FloatingPointBehaviour::default();
    behaviour.invalid = Some(control.invalid);
    behaviour.divide_by_zero = Some(control.divide_by_zero);
    behaviour.overflow = Some(control.overflow);
    behaviour.stochastic_rounding = Some(control.stochastic_rounding);
    behaviour.nan_on_overflow = Some(control.nan_on_overflow);
    call.add(|call| Ok(call.set_floating_point_behaviour(behaviour)?))
}

/// Adds a step that changes only the rounding.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_set_stochastic_rounding(call: LibraryCall, is_on: bool) {
    let mut behaviour = FloatingPointBehaviour::default();
    behaviour.stochastic_rounding = Some(is_on);
    call.add(|call| Ok(call.set_floating_point_behaviour(behaviour)?))
}
