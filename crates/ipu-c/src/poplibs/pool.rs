//! `popnn::pooling`.

use ipu_core::ops::{self, BinaryOp, Expr, Pool, PoolOp, ReduceOp};
use ipu_core::{Graph, Sequence, Tensor, Type, stack};

use super::call::{LibraryCall, chosen};
use super::field::{FIELD, check_shape, padded, padded_with_zeros, trimmed, zeros};
use crate::abi::{ErrorClass, Handle, Options, Owned, Result, Sizes, Slice, Texts, TypeCode, refuse};

/// These choose among PopLibs' layouts and vertices.
const PLANNER_OPTIONS: [&str; 3] =
    ["optimizeForSpeed", "poolUseIntrospectiveMapping", "useFloatPartialsWhereBeneficial"];

/// `PoolParams`, and the options of a call. Negative padding truncates the input.
#[repr(C)]
pub struct PoolLayer {
    kind: u32,
    element_type: TypeCode,
    batch: usize,
    channels: usize,
    field: Sizes,
    window: Sizes,
    stride: Slice<u32>,
    before: Slice<i32>,
    after: Slice<i32>,
    flags: Texts,
}

impl PoolLayer {
    fn padding(&self) -> Vec<[i64; 2]> {
        self.before.iter().zip(&*self.after).map(|(&before, &after)| [before.into(), after.into()]).collect()
    }

    fn truncation(&self) -> Vec<[usize; 2]> {
        self.padding().into_iter().map(|sides| sides.map(|side| (-side).max(0) as usize)).collect()
    }

    fn input_shape(&self) -> Vec<usize> {
        [&[self.batch, self.channels], &*self.field].concat()
    }

    /// The pooling of the truncated input.
    fn get(&self) -> Result<Pool> {
        Options::new(&self.flags).finish("a pooling", &PLANNER_OPTIONS)?;
        let (rank, others) =
            (self.field.len(), [self.window.len(), self.stride.len(), self.before.len(), self.after.len()]);
        if others != [rank; 4] {
            refuse!(
                Library,
                "a pooling has a field of {rank} axes, but its kernel, stride and paddings have {others:?}"
            );
        }
        let op = chosen(&[PoolOp::Max, PoolOp::Average, PoolOp::Sum], self.kind, "popnn::PoolingType")?;
        let mut pool = Pool::new(op, &self.window);
        pool.slide.stride = self.stride.iter().map(|&stride| stride as usize).collect();
        pool.slide.padding =
            self.padding().iter().map(|sides| sides.map(|side| side.max(0) as usize).into()).collect();
        Ok(pool)
    }

    fn truncated(&self, input: &Tensor) -> Result<Tensor> {
        check_shape("the input of this pooling", input, self.element_type.get()?, &self.input_shape())?;
        Ok(trimmed(input, &self.padding())?.0)
    }
}

/// Divides the gradient of each window by the number of its elements that equal its maximum.
fn shared_among_ties(
    graph: &Graph,
    [input, pooled, gradient]: [&Tensor; 3],
    pool: &Pool,
    program: &mut Sequence,
    name: &str,
) -> Result<Tensor> {
    let shape = pool.result_shape(input.shape())?;
    check_shape("the result of this pooling", pooled, input.element_type(), &shape)?;
    check_shape("the gradient of this pooling", gradient, input.element_type(), &shape)?;
    // A NaN equals nothing, so the padding is never counted.
    let padding: Vec<[usize; 2]> = pool.slide.padding.iter().map(|&sides| sides.into()).collect();
    let mut taps = vec![padded(graph, input, &padding, f64::NAN)?];
    for (dim, (&window, &stride)) in (FIELD..).zip(pool.window.iter().zip(&pool.slide.stride)) {
        let mut finer = Vec::new();
        for view in &taps {
            for tap in 0..window {
                finer.push(view.slice(tap..=tap + (shape[dim] - 1) * stride, dim)?.step_by(stride, dim)?);
            }
        }
        taps = finer;
    }
    let is_tie = Expr::binary(BinaryOp::Eq, stack(&taps)?, pooled).cast(input.element_type());
    let is_tie = ops::map(graph, &is_tie, program, name)?;
    let ties = ops::reduce(graph, &is_tie, &[0], ReduceOp::Add, Some(Type::Float), program, name)?;
    let share = Expr::from(gradient).cast(Type::Float) / Expr::binary(BinaryOp::Max, ties, 1.0);
    Ok(ops::map(graph, &share.cast(input.element_type()), program, name)?)
}

/// The lengths of the field of a pooling's result.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_popnn_pool_field(layer: PoolLayer) -> Owned {
    ErrorClass::Library.guard(|| {
        let (pool, mut shape) = (layer.get()?, layer.input_shape());
        for (len, [before, after]) in shape[FIELD..].iter_mut().zip(layer.truncation()) {
            *len = len.saturating_sub(before + after);
        }
        Ok(Owned::new(pool.result_shape(&shape)?.split_off(FIELD)))
    })
}

/// Pools.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_popnn_pool(call: LibraryCall, input: Handle, layer: PoolLayer) -> Owned {
    call.add(|call| {
        let pool = layer.get()?;
        Ok(Owned::new(call.pool(&layer.truncated(input.tensor()?)?, &pool, None)?))
    })
}

/// The gradient at the input, which may be null except for a maximum. Ties share their gradient if `pooled` is given.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_popnn_pool_gradient(
    call: LibraryCall,
    input: Handle,
    pooled: Handle,
    gradient: Handle,
    layer: PoolLayer,
) -> Owned {
    call.add_several(|graph, program, name| {
        let (pool, mut gradient) = (layer.get()?, gradient.tensor()?.clone());
        let input = match input.optional::<Tensor>()? {
            Some(input) => layer.truncated(input)?,
            None if pool.op == PoolOp::Max => {
                refuse!(Library, "the gradient of a max pooling needs its input")
            }
            None => layer.truncated(&zeros(
                graph,
                layer.element_type.get()?,
                &layer.input_shape(),
                program,
                name,
            )?)?,
        };
        if let (PoolOp::Max, Some(pooled)) = (pool.op, pooled.optional()?) {
            gradient = shared_among_ties(graph, [&input, pooled, &gradient], &pool, program, name)?;
        }
        let found = ops::pool_grad(graph, &gradient, &input, &pool, program, name)?;
        padded_with_zeros(graph, &found, &layer.truncation(), program, name).map(Owned::new)
    })
}
