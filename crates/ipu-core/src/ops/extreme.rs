//! The greatest or least element along a dimension, and its index.
//!
//! The tiles find the extreme, mark where it occurs, and take the least mark. The host's shortcut needs only one pass.

use bytemuck::Pod;

use super::builder::{Builder, build};
use super::host_blocks::block_len;
use super::product::cut;
use super::vm::loops::loaded;
use super::vm::simd::vectorised;
use super::vm::{CHUNK, Class};
use super::{Expr, ReduceOp};
use crate::graph::{Argument, Graph, Sequence, Shortcut};
use crate::numeric::Type;
use crate::support::error::{Cause, Result, ensure};
use crate::support::ranges::chunks;
use crate::tensor::Tensor;
use crate::vertex::builtin::{Fields, HostKernel, builtin};
use crate::vertex::kernel::{Field, Layout, Role};
use crate::vertex::view::{Run, View};

/// So many lines side by side fill the host's vectors.
const LEAST_WIDTH: usize = 16;

/// The first index of the greatest element along `dim`, which it drops, as an `unsigned int`. It ignores NaN.
pub fn arg_max(
    graph: &Graph,
    tensor: &Tensor,
    dim: usize,
    program: &mut Sequence,
    name: &str,
) -> Result<Tensor> {
    build(graph, program, name, "arg_max", |builder| builder.arg_extreme(tensor, dim, ReduceOp::Max))
}

/// The first index of the least element along `dim`, which it drops, as an `unsigned int`. It ignores NaN.
pub fn arg_min(
    graph: &Graph,
    tensor: &Tensor,
    dim: usize,
    program: &mut Sequence,
    name: &str,
) -> Result<Tensor> {
    build(graph, program, name, "arg_min", |builder| builder.arg_extreme(tensor, dim, ReduceOp::Min))
}

impl Builder<'_> {
    /// The greatest or the least element along a dimension, which it drops, and the first index of that.
    pub(crate) fn extreme(&mut self, tensor: &Tensor, dim: usize, op: ReduceOp) -> Result<(Tensor, Tensor)> {
        let (part, which) = if op == ReduceOp::Max { ("max", "greatest") } else { ("min", "least") };
        ensure!(
            tensor.dim(dim)? > 0,
            Value,
            "dimension {dim} of {} has no {which} element",
            tensor.describe()
        );
        let extreme = self.along(part, tensor, dim, op, tensor.element_type())?;
        // The extreme differs from itself only if all are NaN.
        let is_extreme = Expr::from(tensor).eq(&extreme).logical_or(Expr::from(&extreme).neq(&extreme));
        let indices = Expr::index_along(tensor.shape(), dim).cast(Type::UnsignedInt);
        let candidates = self.map(&indices.select(u32::MAX, is_extreme))?;
        let first = self
            .part("first", |builder| builder.reduce(&candidates, &[dim], ReduceOp::Min, Type::UnsignedInt))?;
        Ok((extreme.squeeze(&[dim])?, first))
    }

    /// Only the index of [`Builder::extreme`].
    pub(super) fn arg_extreme(&mut self, tensor: &Tensor, dim: usize, op: ReduceOp) -> Result<Tensor> {
        self.with_shortcut_to(
            |builder| Ok(builder.extreme(tensor, dim, op)?.1),
            |name, indices| in_one_pass(name, tensor, dim, op, indices),
        )
    }
}

fn in_one_pass(
    name: &str,
    tensor: &Tensor,
    dim: usize,
    op: ReduceOp,
    indices: &Tensor,
) -> Result<Option<Shortcut>> {
    let (total, len, given) = (tensor.num_elements(), tensor.shape()[dim], tensor.element_type());
    if total == 0 || given.size() > size_of::<i32>() || len > u32::MAX as usize {
        return Ok(None);
    }
    // The lines go along the middle one of three dimensions, which are in the order in which the tensor is stored.
    let order = tensor.dims_by_distance()?;
    let outer: usize =
        order.iter().take_while(|&&other| other != dim).map(|&other| tensor.shape()[other]).product();
    let inner = total / (outer * len);
    let lines = tensor.dim_shuffle(&order)?.reshape(&[outer, len, inner])?;
    let indices = indices.expand(&[dim])?.dim_shuffle(&order)?.reshape(&[outer, inner])?;
    let blocks = total.div_ceil(block_len(total));
    let counts = [blocks.min(outer), blocks.div_ceil(outer).min(inner.div_ceil(CHUNK))];
    let mut vertices = Vec::new();
    for (_, [rows, columns]) in cut([0..outer, 0..inner], [1, LEAST_WIDTH], counts) {
        let own = lines.slice(rows.clone(), 0)?.slice(columns.clone(), 2)?;
        vertices.push([own, indices.slice(rows, 0)?.slice(columns, 1)?].map(Argument::Tensor));
    }
    let fields = vec![
        Field::new("in", Role::Input, given, Layout::Strided),
        Field::new("out", Role::Output, Type::UnsignedInt, Layout::Strided),
    ];
    let kernel = Search { class: Class::of(given), flip: if op == ReduceOp::Max { 0 } else { -1 } };
    Ok(Some(Shortcut::new(name, builtin(format!("ops::ArgExtreme<{given}>"), fields, kernel), &vertices)))
}

/// Gives each element a merit, which is an integer, and finds the first with the greatest merit in each line.
struct Search {
    class: Class,
    /// All of its bits are set to reverse the order.
    flip: i32,
}

#[inline(always)]
fn search_line<T: Pod>(line: Run, buffer: &mut [T; CHUNK], merit: impl Fn(T) -> i32) -> u32 {
    let (mut best, mut index) = (i32::MIN, 0);
    for part in chunks(0..line.len(), CHUNK) {
        let values = loaded(line.slice(part.clone()), buffer);
        let mut greatest = i32::MIN;
        for &value in values {
            greatest = greatest.max(merit(value));
        }
        if greatest > best {
            // A loop that does not stop early can use vectors.
            let mut first = u32::MAX;
            for (place, &value) in values.iter().enumerate() {
                first = first.min(if merit(value) == greatest { place as u32 } else { u32::MAX });
            }
            (best, index) = (greatest, part.start as u32 + first);
        }
    }
    index
}

/// Fills `indices` for as many columns of a matrix, from `first` on.
#[inline(always)]
fn search_columns<T: Pod>(
    matrix: View,
    first: usize,
    indices: &mut [u32],
    buffer: &mut [T; CHUNK],
    merit: impl Fn(T) -> i32,
) {
    let (mut best, columns) = ([i32::MIN; CHUNK], first..first + indices.len());
    indices.fill(0);
    for row in 0..matrix.shape()[0] {
        let values = loaded(matrix.index(row).run().slice(columns.clone()), buffer);
        for ((best, index), &value) in best.iter_mut().zip(&mut *indices).zip(values) {
            *index = if merit(value) > *best { row as u32 } else { *index };
            *best = merit(value).max(*best);
        }
    }
}

fn search<T: Pod>(mut fields: Fields, merit: impl Fn(T) -> i32 + Copy) {
    let (input, mut out) = (fields.input(), fields.output());
    let [outer, _, inner] = [0, 1, 2].map(|dim| input.shape()[dim]);
    let (mut buffer, mut indices) = ([T::zeroed(); CHUNK], [0; CHUNK]);
    vectorised(
        #[inline(always)]
        || {
            for index in 0..outer {
                let (matrix, mut results) = (input.index(index), out.index(index).run());
                for part in chunks(0..inner, CHUNK) {
                    let indices = &mut indices[..part.len()];
                    if inner < LEAST_WIDTH / 2 {
                        for (column, found) in indices.iter_mut().enumerate() {
                            *found = search_line(matrix.column(column), &mut buffer, merit);
                        }
                    } else {
                        search_columns(matrix, part.start, indices, &mut buffer, merit);
                    }
                    results.slice(part).write(indices.iter().copied());
                }
            }
        },
    );
}

impl HostKernel for Search {
    fn run(&self, fields: Fields) -> Result<(), Cause> {
        let flip = self.flip;
        match self.class {
            // The two zeros have one merit, and a NaN has less than any number.
            Class::F32 => search(fields, move |x: f32| {
                let size = x.abs().to_bits() as i32;
                let signed = if x.is_sign_negative() { -size } else { size };
                if x.is_nan() { i32::MIN } else { signed ^ flip }
            }),
            class => {
                let flip = if class == Class::U32 { flip ^ i32::MIN } else { flip };
                search(fields, move |x: i32| x ^ flip)
            }
        }
        Ok(())
    }
}
