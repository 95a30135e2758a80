//! Vertices from Rust closures.

use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use super::VertexKind;
use super::kernel::{Call, Declaration, Entry, Field};
use super::parameters::Parameter;
use super::record::Arguments;
use crate::support::error::Cause;

impl VertexKind {
    /// Makes a kind of vertex from a function, whose parameters are the `fields`.
    ///
    /// A parameter is an [`Input`](super::Input), an [`Output`](super::Output), an [`InOut`](super::InOut),
    /// [`Rows`](super::Rows) of one of those, or a number or `bool` for plain state. The function returns
    /// nothing or a `Result`; an `Err` or a panic ends the run with [`Error::Vertex`](crate::Error::Vertex).
    ///
    /// ```
    /// use ipu_core::{Input, Output, VertexKind};
    ///
    /// let sum = VertexKind::new("sum", ["terms", "total"], |terms: Input<f32>, mut total: Output<f32>| {
    ///     total[0] = terms.iter().sum();
    /// });
    /// assert_eq!(sum.name(), "sum");
    /// ```
    pub fn new<P: 'static, const N: usize>(
        name: &str,
        fields: [&str; N],
        function: impl VertexFn<P, N>,
    ) -> VertexKind {
        let fields = function.fields(fields);
        let entry = Arc::new(Closure { function, parameters: PhantomData });
        // SAFETY: each parameter's type declares its own field, and takes it in the same order.
        unsafe { VertexKind::declare(Declaration::new(name, fields, entry)) }
    }
}

/// A function of up to twelve fields that can be a vertex. See [`VertexKind::new`].
///
/// It is implemented for functions and closures, and is not for other crates to implement.
pub trait VertexFn<P, const N: usize>: Apply<P, N> + Send + Sync + 'static {}

impl<F: Apply<P, N> + Send + Sync + 'static, P, const N: usize> VertexFn<P, N> for F {}

/// Other crates cannot name this trait, so every implementation is one of those below.
pub trait Apply<P, const N: usize> {
    fn fields(&self, names: [&str; N]) -> Vec<Field>;

    /// # Safety
    /// The arguments must be those fields, within `Entry::call`.
    unsafe fn apply(&self, arguments: Arguments) -> Result<(), Cause>;
}

/// What a vertex function can return.
pub trait Outcome {
    fn into_result(self) -> Result<(), Cause>;
}

impl Outcome for () {
    fn into_result(self) -> Result<(), Cause> {
        Ok(())
    }
}

impl<E: Into<Cause>> Outcome for Result<(), E> {
    fn into_result(self) -> Result<(), Cause> {
        self.map_err(Into::into)
    }
}

macro_rules! vertex_fn {
    ($count:expr;) => {};
    ($count:expr; $First:ident $first:ident $($Rest:ident $rest:ident)*) => {
        vertex_fn!(@impl $count; $First $first $($Rest $rest)*);
        vertex_fn!($count - 1; $($Rest $rest)*);
    };
    (@impl $count:expr; $($P:ident $p:ident)*) => {
        // The first bound infers the parameter types. The second keeps a field from outliving its call.
        impl<Function, R: Outcome, $($P: Parameter),*> Apply<fn($($P),*) -> R, { $count }> for Function
        where
            for<'f> &'f Function: Fn($($P),*) -> R + Fn($($P::Item<'_>),*) -> R,
        {
            fn fields(&self, [$($p),*]: [&str; $count]) -> Vec<Field> {
                vec![$($P::field($p)),*]
            }

            #[inline]
            unsafe fn apply(&self, mut arguments: Arguments) -> Result<(), Cause> {
                // A call with known argument types picks the second bound.
                fn invoke<R, $($P),*>(function: impl Fn($($P),*) -> R, ($($p,)*): ($($P,)*)) -> R {
                    function($($p),*)
                }
                // SAFETY: each parameter takes the field that it declared, in order.
                let taken = unsafe { ($($P::take(&mut arguments),)*) };
                invoke(self, taken).into_result()
            }
        }
    };
}

vertex_fn!(12; A a B b C c D d E e F f G g H h I i J j K k L l);

struct Closure<F, P, const N: usize> {
    function: F,
    parameters: PhantomData<fn() -> P>,
}

impl<F: VertexFn<P, N>, P, const N: usize> Entry for Closure<F, P, N> {
    unsafe fn call(&self, call: &Call) -> Result<(), Cause> {
        // SAFETY: the caller passes the fields that `VertexKind::new` declared for this function.
        let apply = || unsafe { self.function.apply(call.arguments()) };
        catch_unwind(AssertUnwindSafe(apply)).unwrap_or_else(|panic| {
            let message =
                panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            Err(format!("panicked: {}", message.unwrap_or("no message")).into())
        })
    }
}
