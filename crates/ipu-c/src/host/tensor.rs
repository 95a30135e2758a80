//! `poplar::Tensor`.

use ipu_core::{Tensor, concat};

use crate::abi::{ErrorClass, Handle, Handles, Owned, Result, Sizes, Slice, Text, TypeCode, guard, refuse};

fn view<E>(tensor: Handle, make: impl FnOnce(&Tensor) -> Result<Tensor, E>) -> Owned
where
    crate::abi::Failure: From<E>,
{
    ErrorClass::TensorCreation.guard(|| Ok(Owned::new(make(tensor.tensor()?)?)))
}

/// The length of each dimension.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_tensor_shape(tensor: Handle) -> Sizes {
    guard(|| Ok(Slice::lend(tensor.tensor()?.shape())))
}

/// The length of one dimension.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_tensor_dim(tensor: Handle, dim: usize) -> usize {
    guard(|| match tensor.tensor()?.shape().get(dim) {
        Some(&len) => Ok(len),
        None => refuse!(Index, "{:?} has no dimension {dim}", tensor.tensor()?),
    })
}

/// The type of the elements.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_tensor_type(tensor: Handle) -> TypeCode {
    guard(|| Ok(TypeCode::of(tensor.tensor()?.element_type())))
}

/// The name of the first variable that it views.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_tensor_name(tensor: Handle) -> Text {
    guard(|| Ok(Text::of(tensor.tensor()?.name())))
}

/// A question about a tensor.
#[repr(u8)]
#[allow(dead_code, missing_docs, reason = "C makes these, and each is the method of that name")]
pub enum TensorQuery {
    IsContiguous,
    IsParallelWriteable,
    ContainsAliases,
    ContainsConstant,
}

/// Answers a question about a tensor.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_tensor_query(tensor: Handle, query: TensorQuery) -> bool {
    guard(|| {
        let tensor = tensor.tensor()?;
        Ok(match query {
            TensorQuery::IsContiguous => tensor.is_contiguous(),
            TensorQuery::IsParallelWriteable => tensor.is_parallel_writeable(),
            TensorQuery::ContainsAliases => tensor.contains_aliases()?,
            TensorQuery::ContainsConstant => tensor.contains_constant()?,
        })
    })
}

/// Whether two tensors have an element in common.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_tensor_intersects(a: Handle, b: Handle) -> bool {
    guard(|| Ok(a.tensor()?.intersects_with(b.tensor()?)?))
}

/// Whether two tensors have the same type, shape and elements.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_tensor_equals(a: Handle, b: Handle) -> bool {
    guard(|| match (a.optional::<Tensor>()?, b.optional::<Tensor>()?) {
        (Some(a), Some(b)) if a != b && (a.shape(), a.element_type()) == (b.shape(), b.element_type()) => {
            Ok(a.variable_runs()? == b.variable_runs()?)
        }
        (a, b) => Ok(a == b),
    })
}

/// Three numbers for each run of consecutive elements, in order: its variable, and its start and end there.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_tensor_variable_runs(tensor: Handle) -> Owned {
    guard(|| {
        let runs = tensor.tensor()?.variable_runs()?.into_iter();
        Ok(Owned::new(
            runs.flat_map(|(variable, run)| [variable, run.start, run.end]).collect::<Vec<usize>>(),
        ))
    })
}

/// `t[i][j]...`, for each of `indices`.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_tensor_index(tensor: Handle, indices: Sizes) -> Owned {
    view(tensor, |tensor| match *indices {
        [index] => tensor.index(index),
        _ => indices.iter().try_fold(tensor.clone(), |tensor, &index| tensor.index(index)),
    })
}

/// A range of one dimension.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_tensor_slice(tensor: Handle, begin: usize, end: usize, dim: usize) -> Owned {
    view(tensor, |tensor| tensor.slice(begin..end, dim))
}

/// A range of each of the leading dimensions.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_tensor_slice_box(tensor: Handle, begins: Sizes, ends: Sizes) -> Owned {
    view(tensor, |tensor| {
        if begins.len() != ends.len() {
            refuse!(Index, "a slice cannot begin at {:?} and end at {:?}", &*begins, &*ends);
        }
        let mut part = tensor.clone();
        for (dim, (&begin, &end)) in begins.iter().zip(&*ends).enumerate() {
            part = part.slice(begin..end, dim)?;
        }
        Ok(part)
    })
}

/// Gives dimensions `begin..end` the lengths in `shape`.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_tensor_reshape(tensor: Handle, begin: usize, end: usize, shape: Sizes) -> Owned {
    view(tensor, |tensor| {
        let old = tensor.shape();
        if begin > end || end > old.len() {
            refuse!(Index, "{tensor:?} has no dimensions from {begin} to {end}");
        }
        Ok(tensor.reshape(&[&old[..begin], &shape, &old[end..]].concat())?)
    })
}

/// Reorders the dimensions.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_tensor_dim_shuffle(tensor: Handle, order: Sizes) -> Owned {
    view(tensor, |tensor| tensor.dim_shuffle(&order))
}

/// Moves each of `sources` to its place in `destinations`. The other dimensions keep their order.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_tensor_move_dims(tensor: Handle, sources: Sizes, destinations: Sizes) -> Owned {
    view(tensor, |tensor| {
        let rank = tensor.rank();
        let mut others = (0..rank).filter(|dim| !sources.contains(dim));
        let source_of =
            |place| destinations.iter().zip(&*sources).find(|pair| *pair.0 == place).map(|pair| *pair.1);
        let order: Option<Vec<usize>> =
            (0..rank).map(|place| source_of(place).or_else(|| others.next())).collect();
        match order {
            Some(order)
                if sources.len() == destinations.len() && destinations.iter().all(|&dim| dim < rank) =>
            {
                Ok(tensor.dim_shuffle(&order)?)
            }
            _ => {
                refuse!(Index, "cannot move dimensions {:?} of {tensor:?} to {:?}", &*sources, &*destinations)
            }
        }
    })
}

/// Inserts dimensions of length 1.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_tensor_expand(tensor: Handle, dims: Sizes) -> Owned {
    view(tensor, |tensor| tensor.expand(&dims))
}

/// Removes dimensions of length 1.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_tensor_squeeze(tensor: Handle, dims: Sizes) -> Owned {
    view(tensor, |tensor| tensor.squeeze(&dims))
}

/// Every `step`-th part of a dimension.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_tensor_step_by(tensor: Handle, step: usize, dim: usize) -> Owned {
    view(tensor, |tensor| tensor.step_by(step, dim))
}

/// A whole dimension, `times` over.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_tensor_broadcast(tensor: Handle, times: usize, dim: usize) -> Owned {
    view(tensor, |tensor| tensor.broadcast(times, dim))
}

/// A dimension, backwards.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_tensor_reverse(tensor: Handle, dim: usize) -> Owned {
    view(tensor, |tensor| tensor.reverse(dim))
}

/// The same bytes, as another type.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_tensor_reinterpret(tensor: Handle, element_type: TypeCode) -> Owned {
    view(tensor, |tensor| -> Result<Tensor> { Ok(tensor.reinterpret(element_type.get()?)?) })
}

/// Joins tensors along a dimension.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_tensor_concat(tensors: Handles, dim: usize) -> Owned {
    ErrorClass::TensorCreation.guard(|| Ok(Owned::new(concat(&tensors.tensors()?, dim)?)))
}
