//! What the elements of a tensor of quarters stand for.

use std::sync::Arc;

use super::Tensor;
use crate::numeric::{QuarterMetadata, Type};
use crate::support::error::{Result, ensure};

/// The format and the scale of a tensor of quarters. Its views and its clones have the same.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Metadata {
    /// They are known when the graph is built.
    Fixed(QuarterMetadata),
    /// They are read at each use from a tensor of one byte. See [`QuarterMetadata::from_byte`].
    Tensor(Tensor),
}

impl Default for Metadata {
    fn default() -> Metadata {
        Metadata::Fixed(QuarterMetadata::default())
    }
}

impl Metadata {
    /// The same, with any tensor as a scalar `unsigned char`.
    pub(crate) fn checked(&self) -> Result<Metadata> {
        let Metadata::Tensor(byte) = self else { return Ok(self.clone()) };
        ensure!(
            byte.num_elements() == 1 && byte.element_type().size() == 1 && byte.element_type().is_integer(),
            Type,
            "the metadata of quarters is one byte, unlike {}",
            byte.describe()
        );
        Ok(Metadata::Tensor(byte.reshape(&[])?.reinterpret(Type::UnsignedChar)?))
    }
}

impl Tensor {
    /// What its elements stand for, if they are quarters. Unless it was given other, that is F143 with a scale of 0.
    pub fn metadata(&self) -> Option<Metadata> {
        (self.element_type == Type::Quarter).then(|| self.metadata.as_deref().cloned().unwrap_or_default())
    }

    /// A view of the same quarters, in which their bits stand for what `metadata` says.
    pub fn with_metadata(&self, metadata: &Metadata) -> Result<Tensor> {
        ensure!(
            self.element_type == Type::Quarter,
            Type,
            "only quarters have metadata, unlike {}",
            self.describe()
        );
        if let Metadata::Tensor(byte) = metadata {
            ensure!(
                byte.graph() == self.graph(),
                Value,
                "the metadata of {} belongs to another graph",
                self.describe()
            );
        }
        Ok(Tensor { metadata: Some(Arc::new(metadata.checked()?)), ..self.clone() })
    }

    pub(crate) fn with_metadata_of(self, other: &Tensor) -> Tensor {
        Tensor { metadata: other.metadata.clone(), ..self }
    }
}
