//! Kinds of vertex: their fields, and the code that computes them.

mod closure;
#[doc(hidden)]
pub(crate) mod kernel;
mod parameters;
#[doc(hidden)]
pub(crate) mod widen;
pub(crate) mod work;

use std::fmt;
use std::sync::Arc;

pub use closure::VertexFn;
use kernel::{Declaration, Field, FieldFormat};
pub use parameters::{InOut, Input, Output, Rows};

use crate::support::error::{Result, fail};
use crate::support::text::suggestion;

/// A kind of vertex, of which a graph can hold any number. Poplar calls it a codelet.
#[derive(Clone)]
pub struct VertexKind(Arc<Declaration>);

impl VertexKind {
    #[doc(hidden)]
    pub fn declare(declaration: Declaration) -> VertexKind {
        VertexKind(Arc::new(declaration))
    }

    #[doc(hidden)]
    pub fn declaration(&self) -> &Declaration {
        &self.0
    }

    /// The name that errors and profiles use.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Costs each vertex as using all of its tile's workers. It is still called once, and its estimate is
    /// in tile cycles instead of worker turns.
    pub fn all_workers(self) -> VertexKind {
        VertexKind::declare(Declaration { all_workers: true, ..Declaration::clone(&self.0) })
    }

    pub(crate) fn fields(&self) -> &[Field] {
        &self.0.fields
    }

    pub(crate) fn formats(&self) -> Vec<FieldFormat> {
        self.fields()
            .iter()
            .map(|field| (field.role, field.structure, field.layout, field.element_type.size()))
            .collect()
    }

    #[doc(hidden)]
    pub fn field_index(&self, name: &str) -> Result<usize> {
        match self.fields().iter().position(|field| field.name == name) {
            Some(index) => Ok(index),
            None => {
                let hint = suggestion(name, self.fields().iter().map(|field| &field.name));
                fail!(VertexConnection, "vertex {:?} has no field {name:?}{hint}", self.name())
            }
        }
    }

    pub(crate) fn address(&self) -> usize {
        Arc::as_ptr(&self.0) as usize
    }
}

impl PartialEq for VertexKind {
    fn eq(&self, other: &VertexKind) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for VertexKind {}

impl fmt::Debug for VertexKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "VertexKind({:?})", self.name())
    }
}
