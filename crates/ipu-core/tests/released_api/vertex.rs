//! Vertices from Rust functions.

use std::fmt::Debug;
use std::ops::{Deref, DerefMut};
use std::panic::{RefUnwindSafe, UnwindSafe};

use ipu_core::*;

// InOut
implements!(['a, T: Send] InOut<'a, T>: Send);
implements!(['a, T: Sync] InOut<'a, T>: Sync);
implements!(['a, T] InOut<'a, T>: Deref<Target = [T]> + DerefMut);
implements!(['a, T] InOut<'a, T>: Unpin);
implements!(['a, T: RefUnwindSafe] InOut<'a, T>: RefUnwindSafe);
implements!(['a, T: Debug] InOut<'a, T>: Debug);

fn in_out_shape<'s, T>(this: &'s InOut<'_, T>) -> &'s [usize] {
    <InOut<'_, T>>::shape(this)
}

// Input
implements!(['a, T: Sync] Input<'a, T>: Send + Sync);
implements!(['a, T] Input<'a, T>: Deref<Target = [T]>);
implements!(['a, T] Input<'a, T>: Unpin);
implements!(['a, T: RefUnwindSafe] Input<'a, T>: UnwindSafe + RefUnwindSafe);
implements!(['a, T: Debug] Input<'a, T>: Debug);

fn input_shape<'s, T>(this: &'s Input<'_, T>) -> &'s [usize] {
    <Input<'_, T>>::shape(this)
}

// Output
implements!(['a, T: Send] Output<'a, T>: Send);
implements!(['a, T: Sync] Output<'a, T>: Sync);
implements!(['a, T] Output<'a, T>: Deref<Target = [T]> + DerefMut);
implements!(['a, T] Output<'a, T>: Unpin);
implements!(['a, T: RefUnwindSafe] Output<'a, T>: RefUnwindSafe);
implements!(['a, T: Debug] Output<'a, T>: Debug);

fn output_shape<'s, T>(this: &'s Output<'_, T>) -> &'s [usize] {
    <Output<'_, T>>::shape(this)
}

// Rows
implements!(['a, F: Unpin] Rows<'a, F>: Unpin);
implements!(['a, F: UnwindSafe] Rows<'a, F>: UnwindSafe);
implements!(['a, F: RefUnwindSafe] Rows<'a, F>: RefUnwindSafe);
implements!(['a, F] Rows<'a, F>: Debug);

fn rows_shape<'s, F>(this: &'s Rows<'_, F>) -> &'s [usize] {
    <Rows<'_, F>>::shape(this)
}

fn rows_num_rows<F>(this: &Rows<'_, F>) -> usize {
    <Rows<'_, F>>::num_rows(this)
}

fn rows_input_row<'s, T>(this: &'s Rows<'_, Input<'_, T>>, row: usize) -> &'s [T] {
    <Rows<'_, Input<'_, T>>>::row(this, row)
}

fn rows_output_row<'s, T>(this: &'s Rows<'_, Output<'_, T>>, row: usize) -> &'s [T] {
    <Rows<'_, Output<'_, T>>>::row(this, row)
}

fn rows_output_row_mut<'s, T>(this: &'s mut Rows<'_, Output<'_, T>>, row: usize) -> &'s mut [T] {
    <Rows<'_, Output<'_, T>>>::row_mut(this, row)
}

fn rows_in_out_row<'s, T>(this: &'s Rows<'_, InOut<'_, T>>, row: usize) -> &'s [T] {
    <Rows<'_, InOut<'_, T>>>::row(this, row)
}

fn rows_in_out_row_mut<'s, T>(this: &'s mut Rows<'_, InOut<'_, T>>, row: usize) -> &'s mut [T] {
    <Rows<'_, InOut<'_, T>>>::row_mut(this, row)
}

// VertexFn
fn vertex_functions_are_shareable<P, const N: usize>(
    function: impl VertexFn<P, N>,
) -> impl Send + Sync + 'static {
    function
}

fn accepts<P, const N: usize>(_: impl VertexFn<P, N>) {}

fn vertex_functions_take_fields<T: Element>() {
    accepts(|_: Input<T>, _: Output<T>, _: InOut<T>| {});
    accepts(|_: Rows<Input<T>>, _: Rows<Output<T>>, _: Rows<InOut<T>>| {});
}

fn vertex_functions_take_plain_state<T: Element>() {
    accepts(|_: T, _: bool| {});
}

fn vertex_functions_can_fail<E: Into<Cause> + 'static>() {
    accepts(|_: u8| Ok::<(), E>(()));
}

fn vertex_functions_have_up_to_twelve_parameters() {
    accepts(|_: u8| {});
    accepts(|_: u8, _: u8| {});
    accepts(|_: u8, _: u8, _: u8| {});
    accepts(|_: u8, _: u8, _: u8, _: u8| {});
    accepts(|_: u8, _: u8, _: u8, _: u8, _: u8| {});
    accepts(|_: u8, _: u8, _: u8, _: u8, _: u8, _: u8| {});
    accepts(|_: u8, _: u8, _: u8, _: u8, _: u8, _: u8, _: u8| {});
    accepts(|_: u8, _: u8, _: u8, _: u8, _: u8, _: u8, _: u8, _: u8| {});
    accepts(|_: u8, _: u8, _: u8, _: u8, _: u8, _: u8, _: u8, _: u8, _: u8| {});
    accepts(|_: u8, _: u8, _: u8, _: u8, _: u8, _: u8, _: u8, _: u8, _: u8, _: u8| {});
    accepts(|_: u8, _: u8, _: u8, _: u8, _: u8, _: u8, _: u8, _: u8, _: u8, _: u8, _: u8| {});
    accepts(|_: u8, _: u8, _: u8, _: u8, _: u8, _: u8, _: u8, _: u8, _: u8, _: u8, _: u8, _: u8| {});
}

// VertexKind
implements!(VertexKind: Clone + PartialEq + Eq + Debug);
implements!(VertexKind: Send + Sync + Unpin);
const _: fn(&VertexKind) -> &str = VertexKind::name;
const _: fn(VertexKind) -> VertexKind = VertexKind::all_workers;

fn vertex_kind_new<P: 'static, const N: usize>(
    name: &str,
    fields: [&str; N],
    function: impl VertexFn<P, N>,
) -> VertexKind {
    VertexKind::new::<P, N>(name, fields, function)
}
