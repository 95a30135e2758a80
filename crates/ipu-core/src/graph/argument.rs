//! What the fields of vertices are given, with element types as values.

use std::borrow::Cow;

use crate::numeric::{EquivalentDeviceType, Type, Values};
use crate::support::error::{Result, ensure};
use crate::tensor::Tensor;

/// What one vertex has for one field.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Argument {
    /// Nothing yet.
    Missing,
    /// A tensor or, for a list field, its rows.
    Tensor(Tensor),
    /// Plain state: its type, and its bytes in the low end of a word.
    Scalar(Type, u64),
    /// The tensors of a list field.
    List(Vec<Tensor>),
    /// Plain state of any length: its type, and its bytes.
    Vector(Type, Vec<u8>),
}

impl Argument {
    /// Plain state, from exactly one element.
    pub fn scalar(value: Values) -> Result<Argument> {
        let Values { element_type, bytes } = value;
        ensure!(
            bytes.len() == element_type.size(),
            Value,
            "{} bytes are not one {element_type}",
            bytes.len()
        );
        let mut word = [0; 8];
        word[..bytes.len()].copy_from_slice(bytes);
        Ok(Argument::Scalar(element_type, u64::from_le_bytes(word)))
    }

    pub(crate) fn tensors(&self) -> &[Tensor] {
        match self {
            Argument::Tensor(tensor) => std::slice::from_ref(tensor),
            Argument::List(tensors) => tensors,
            _ => &[],
        }
    }

    /// Plain state, from a value of the host's.
    pub fn value<T: EquivalentDeviceType>(value: T) -> Argument {
        let mut word = [0; 8];
        word[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&value));
        Argument::Scalar(T::TYPE, u64::from_le_bytes(word))
    }
}

/// What many vertices have for one field.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Column {
    /// All have this.
    Same(Argument),
    /// Each has its own.
    Each(Vec<Argument>),
    /// Vertex `i` has `tensor[i]`.
    Rows(Tensor),
    /// Plain state: its type, and the bytes of one value after another.
    Scalars(Type, Vec<u8>),
}

impl Column {
    #[inline]
    pub(crate) fn get(&self, vertex: usize) -> Result<Cow<'_, Argument>> {
        Ok(match self {
            Column::Same(argument) => Cow::Borrowed(argument),
            Column::Each(arguments) => Cow::Borrowed(&arguments[vertex]),
            Column::Rows(tensor) => Cow::Owned(Argument::Tensor(tensor.index(vertex)?)),
            &Column::Scalars(element_type, ref all) => {
                let bytes = &all[vertex * element_type.size()..][..element_type.size()];
                Cow::Owned(Argument::scalar(Values { element_type, bytes })?)
            }
        })
    }

    /// Plain state, with one of `values` for each vertex.
    pub fn scalars(values: Values) -> Column {
        Column::Scalars(values.element_type, values.bytes.to_vec())
    }
}
