//! Sorting, searching and indexed updates as front ends offer them.

use super::axes::dimension;
use super::ops::OperationCall;
use crate::ops::sort::Carried;
use crate::ops::{self, ReduceOp, SortOrder, TopKOptions, Update, Windows};
use crate::support::error::Result;
use crate::tensor::Tensor;

impl OperationCall<'_> {
    /// [`ops::sort`], with `out`.
    pub fn sort(self, tensor: &Tensor, dim: i64, order: SortOrder, out: Option<&Tensor>) -> Result<Tensor> {
        let dim = dimension(tensor, dim)?;
        self.copied_to(out, "sort", |builder| {
            ops::sort(builder.graph, tensor, dim, order, &mut builder.steps, &builder.name)
        })
    }

    /// [`ops::sort_key_value`], with an `out` for the keys and one for the values.
    pub fn sort_key_value(
        self,
        keys: &Tensor,
        values: &Tensor,
        dim: i64,
        order: SortOrder,
        out: [Option<&Tensor>; 2],
    ) -> Result<(Tensor, Tensor)> {
        let dim = dimension(keys, dim)?;
        self.both_copied_to(out, "sort", |builder| {
            ops::sort_key_value(builder.graph, keys, values, dim, order, &mut builder.steps, &builder.name)
        })
    }

    /// [`ops::top_k`], with an `out` for each result. With `values`, it gives those in place of the indices.
    pub fn top_k(
        self,
        keys: &Tensor,
        values: Option<&Tensor>,
        k: usize,
        dim: i64,
        options: &TopKOptions,
        out: [Option<&Tensor>; 2],
    ) -> Result<(Tensor, Tensor)> {
        let (dim, carried) = (dimension(keys, dim)?, values.map_or(Carried::Positions, Carried::Values));
        self.both_copied_to(out, "top_k", |builder| builder.top_k(keys, carried, k, dim, options))
    }

    /// The first result of [`ops::top_k`], without the cost of the indices.
    pub fn top_k_keys(self, keys: &Tensor, k: usize, dim: i64, options: &TopKOptions) -> Result<Tensor> {
        let dim = dimension(keys, dim)?;
        self.writing(&[], "top_k", |builder| Ok(builder.top_k(keys, Carried::Nothing, k, dim, options)?.0))
    }

    /// [`ops::arg_min`], with `out`.
    pub fn arg_min(self, tensor: &Tensor, dim: i64, out: Option<&Tensor>) -> Result<Tensor> {
        let dim = dimension(tensor, dim)?;
        self.copied_to(out, "arg_min", |builder| {
            ops::arg_min(builder.graph, tensor, dim, &mut builder.steps, &builder.name)
        })
    }

    /// The greatest elements along `dim`, and the result of [`ops::arg_max`].
    pub fn max_and_arg_max(self, tensor: &Tensor, dim: i64) -> Result<(Tensor, Tensor)> {
        let dim = dimension(tensor, dim)?;
        self.writing(&[], "arg_max", |builder| builder.extreme(tensor, dim, ReduceOp::Max))
    }

    /// The least elements along `dim`, and the result of [`ops::arg_min`].
    pub fn min_and_arg_min(self, tensor: &Tensor, dim: i64) -> Result<(Tensor, Tensor)> {
        let dim = dimension(tensor, dim)?;
        self.writing(&[], "arg_min", |builder| builder.extreme(tensor, dim, ReduceOp::Min))
    }

    /// [`ops::multi_update`].
    pub fn multi_update(self, table: &Tensor, updates: &Tensor, rows: &Tensor, how: Update) -> Result<()> {
        self.writing(&[], "multi_update", |builder| {
            ops::multi_update(builder.graph, table, updates, rows, how, &mut builder.steps, &builder.name)
        })
    }

    /// [`ops::slice_windows`], with `out`.
    pub fn slice_windows(self, tensor: &Tensor, windows: &Windows, out: Option<&Tensor>) -> Result<Tensor> {
        self.copied_to(out, "multi_slice", |builder| {
            ops::slice_windows(builder.graph, tensor, windows, &mut builder.steps, &builder.name)
        })
    }

    /// [`ops::update_windows`].
    pub fn update_windows(
        self,
        tensor: &Tensor,
        updates: &Tensor,
        scale: Option<&Tensor>,
        windows: &Windows,
        how: Update,
    ) -> Result<()> {
        self.writing(&[], "multi_update", |builder| {
            ops::update_windows(
                builder.graph,
                tensor,
                (updates, scale),
                windows,
                how,
                &mut builder.steps,
                &builder.name,
            )
        })
    }
}
