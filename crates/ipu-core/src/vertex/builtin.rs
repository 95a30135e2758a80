//! Built-in kernels, which are safe code: each takes its fields as views, and only as it has declared them.

use std::sync::Arc;

use super::VertexKind;
use super::kernel::{Call, Declaration, Entry, Field, Layout, ReplicaSpan, Role, Structure};
use super::record::{Arguments, RawArray};
use super::view::{View, ViewMut};
use crate::numeric::Type;
use crate::support::error::Cause;

/// What the host computes for one vertex of a built-in operation.
pub(crate) trait HostKernel: Send + Sync + 'static {
    fn run(&self, fields: Fields) -> Result<(), Cause>;
}

/// A built-in kind of vertex. It uses all of its tile's workers.
pub(crate) fn builtin(name: String, fields: Vec<Field>, kernel: impl HostKernel) -> VertexKind {
    let entry = Arc::new(Builtin { fields: fields.clone(), kernel });
    // SAFETY: the kernel reaches its fields only through `Fields`, which goes by this same list.
    unsafe { VertexKind::declare(Declaration { all_workers: true, ..Declaration::new(name, fields, entry) }) }
}

impl Field {
    /// A list of regions, each of which may have any strides.
    pub(crate) fn regions(name: impl Into<String>, role: Role, element_type: Type) -> Field {
        Field { structure: Structure::Regions, ..Field::new(name, role, element_type, Layout::Strided) }
    }

    /// Numbers that tell the host's kernel about the regions.
    pub(crate) fn words(name: impl Into<String>) -> Field {
        let plain = Field::new(name, Role::State, Type::UnsignedLongLong, Layout::Contiguous);
        Field { structure: Structure::Vector, ..plain }
    }
}

struct Builtin<K> {
    fields: Vec<Field>,
    kernel: K,
}

impl<K: HostKernel> Entry for Builtin<K> {
    unsafe fn call(&self, call: &Call) -> Result<(), Cause> {
        // The caller's promise about the fields is what makes their views valid.
        self.kernel.run(Fields { call, arguments: call.arguments(), declared: self.fields.iter() })
    }
}

/// The fields of one call, which the kernel takes in order. Taking one as what it is not is a bug, and panics.
pub(crate) struct Fields<'a> {
    call: &'a Call<'a>,
    arguments: Arguments<'a>,
    declared: std::slice::Iter<'a, Field>,
}

impl<'a> Fields<'a> {
    pub fn call(&self) -> &'a Call<'a> {
        self.call
    }

    #[inline]
    fn next(&mut self, structure: Structure, suits: fn(Role) -> bool) -> &'a Field {
        let field = self.declared.next().filter(|field| field.structure == structure && suits(field.role));
        field.expect("a kernel takes its fields as it has declared them")
    }

    #[inline]
    pub fn input(&mut self) -> View<'a> {
        let element_type = self.next(Structure::Single, Role::reads).element_type;
        View { array: self.arguments.array(), element_type }
    }

    #[inline]
    pub fn output(&mut self) -> ViewMut<'a> {
        let element_type = self.next(Structure::Single, Role::writes).element_type;
        ViewMut(View { array: self.arguments.array(), element_type })
    }

    #[inline]
    pub fn inputs(&mut self) -> impl Iterator<Item = View<'a>> + use<'a> {
        let element_type = self.next(Structure::Regions, Role::reads).element_type;
        self.arguments.regions().map(move |array| View { array, element_type })
    }

    /// No two of the regions share an element.
    #[inline]
    pub fn outputs(&mut self) -> impl Iterator<Item = ViewMut<'a>> + use<'a> {
        let element_type = self.next(Structure::Regions, Role::writes).element_type;
        self.arguments.regions().map(move |array| ViewMut(View { array, element_type }))
    }

    #[inline]
    pub fn words(&mut self) -> &'a [u64] {
        let size = self.next(Structure::Vector, |_| true).element_type.size();
        self.arguments.vector(size).1
    }

    /// For a shortcut that spans the replicas: the regions of an input in all of them.
    pub fn replicated_inputs(&mut self) -> Vec<Replicated<View<'a>>> {
        self.inputs().map(|first| Replicated { first, span: self.call.span }).collect()
    }

    /// The same for an output.
    pub fn replicated_outputs(&mut self) -> Vec<Replicated<ViewMut<'a>>> {
        self.outputs().map(|first| Replicated { first, span: self.call.span }).collect()
    }
}

/// One region in each of the replicas that a call is for. Their variables are laid out alike.
pub(crate) struct Replicated<V> {
    first: V,
    span: ReplicaSpan,
}

fn in_replica(first: View, span: ReplicaSpan, replica: usize) -> View {
    assert!(replica < span.replicas, "the call is not for replica {replica}");
    let data = first.array.data.wrapping_add(replica * span.bytes_apart);
    View { array: RawArray { data, ..first.array }, ..first }
}

impl<'a> Replicated<View<'a>> {
    pub fn of(&self, replica: usize) -> View<'a> {
        in_replica(self.first, self.span, replica)
    }
}

impl Replicated<ViewMut<'_>> {
    /// Two vertices may have the same region, as long as they ask for it in different replicas.
    pub fn of(&mut self, replica: usize) -> ViewMut<'_> {
        ViewMut(in_replica(self.first.0, self.span, replica))
    }
}
