//! Built-in kernels, which are safe code: each takes its fields as views, and only as it has declared them.

use std::sync::Arc;

use super::VertexKind;
use super::kernel::{Call, Declaration, Entry, Field, Layout, Role, Structure};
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

    #[inline]
    pub fn state<T: bytemuck::Pod>(&mut self) -> T {
        self.next(Structure::Single, |role| role == Role::State);
        self.arguments.state()
    }

    /// Where a contiguous field lies in each of the replicas that this call is for.
    fn in_each_replica(&mut self, suits: fn(Role) -> bool) -> impl Iterator<Item = *mut [u8]> + use<> {
        let field = self.next(Structure::Single, suits);
        assert_eq!(field.layout, Layout::Contiguous, "only a contiguous field is a slice");
        let array @ RawArray { data, .. } = self.arguments.array();
        let (bytes, span) = (array.count() * field.element_type.size(), self.call.span);
        (0..span.replicas).map(move |replica| {
            std::ptr::slice_from_raw_parts_mut(data.wrapping_add(replica * span.bytes_apart), bytes)
        })
    }

    /// For a shortcut that spans the replicas: the bytes of a contiguous input in each of them.
    pub fn input_of_each_replica(&mut self) -> Vec<&'a [u8]> {
        // SAFETY: the call is for all of these replicas, whose variables are laid out alike.
        self.in_each_replica(Role::reads).map(|bytes| unsafe { &*bytes }).collect()
    }

    /// The same for an output.
    pub fn output_of_each_replica(&mut self) -> Vec<&'a mut [u8]> {
        // SAFETY: as for an input. No other vertex has these elements, in any replica.
        self.in_each_replica(Role::writes).map(|bytes| unsafe { &mut *bytes }).collect()
    }
}
