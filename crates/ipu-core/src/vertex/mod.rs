//! Kinds of vertex: their fields, and the code that computes them.

pub(crate) mod bands;
pub(crate) mod builtin;
mod closure;
pub(crate) mod generator;
pub(crate) mod grid;
pub(crate) mod kernel;
pub(crate) mod native;
mod parameters;
pub(crate) mod plane;
pub(crate) mod record;
pub(crate) mod view;
pub(crate) mod walk;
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
    /// Makes a kind of vertex from a kernel in any language. For one in Rust, use [`VertexKind::new`].
    ///
    /// # Safety
    /// Every entry that the kernel prepares must take the declared fields, in order. It may reach nothing but their
    /// elements, and may write only those of a field whose role writes.
    ///
    /// ```compile_fail,E0133
    /// # use ipu_core::{VertexKind, dynamic::Declaration};
    /// fn in_safe_code(declaration: Declaration) -> VertexKind {
    ///     VertexKind::declare(declaration)
    /// }
    /// ```
    pub unsafe fn declare(declaration: Declaration) -> VertexKind {
        VertexKind(Arc::new(declaration))
    }

    pub(crate) fn declaration(&self) -> &Declaration {
        &self.0
    }

    /// The name that errors and profiles use.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Costs each vertex as using all of its tile's workers. It is still called once, and its estimate is
    /// in tile cycles instead of worker turns.
    pub fn all_workers(self) -> VertexKind {
        VertexKind(Arc::new(Declaration { all_workers: true, ..Declaration::clone(&self.0) }))
    }

    /// Its fields, in order.
    pub fn fields(&self) -> &[Field] {
        &self.0.fields
    }

    pub(crate) fn formats(&self) -> Vec<FieldFormat> {
        self.fields()
            .iter()
            .map(|field| (field.role, field.structure, field.layout, field.element_type.size()))
            .collect()
    }

    /// The place in [`VertexKind::fields`] of the field with a name.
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
