//! Sorting and searching, in `popops` and `popnn`. A call with two results gives a list of them.

use ipu_core::ops::{SortOrder, TopKOptions};

use super::call::{LibraryCall, chosen};
use crate::abi::{Handle, Owned};

/// Sorts keys, and any values with them, into ascending order: where they lie, or into new tensors.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_popops_sort(
    call: LibraryCall,
    keys: Handle,
    values: Handle,
    dim: u32,
    is_in_place: bool,
) -> Owned {
    call.add(|call| {
        let (keys, dim, order) = (keys.tensor()?, dim.into(), SortOrder::Ascending);
        let out = |tensor| is_in_place.then_some(tensor);
        Ok(match values.optional()? {
            Some(values) => Owned::list(<[_; 2]>::from(call.sort_key_value(
                keys,
                values,
                dim,
                order,
                [out(keys), out(values)],
            )?)),
            None => Owned::list([call.sort(keys, dim, order, out(keys))?]),
        })
    })
}

/// `popops::TopKParams`.
#[repr(C)]
pub struct TopKParams {
    k: u32,
    largest: bool,
    order: u32,
}

/// The `k` extreme keys of each row. With `has_second`, also their values or, if those are null, their indices.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_popops_top_k(
    call: LibraryCall,
    keys: Handle,
    values: Handle,
    has_second: bool,
    params: TopKParams,
) -> Owned {
    call.add(|call| {
        let (keys, k, mut options) = (keys.tensor()?, params.k as usize, TopKOptions::default());
        options.largest = params.largest;
        options.order = chosen(
            &[None, Some(SortOrder::Ascending), Some(SortOrder::Descending)],
            params.order,
            "popops::SortOrder",
        )?;
        Ok(match has_second {
            true => Owned::list(<[_; 2]>::from(call.top_k(
                keys,
                values.optional()?,
                k,
                -1,
                &options,
                [None; 2],
            )?)),
            false => Owned::list([call.top_k_keys(keys, k, -1, &options)?]),
        })
    })
}

/// The greatest or the least element of each row, and its index.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_popnn_extremes(call: LibraryCall, tensor: Handle, is_max: bool) -> Owned {
    call.add(|call| {
        let tensor = tensor.tensor()?;
        Ok(Owned::list(<[_; 2]>::from(if is_max {
            call.max_and_arg_max(tensor, -1)?
        } else {
            call.min_and_arg_min(tensor, -1)?
        })))
    })
}
