//! The collectives as front ends offer them, with `out`.

use super::ops::OperationCall;
use crate::gcl::{self, Chunks, CollectiveOperator, CollectiveOptions};
use crate::ops::builder::Builder;
use crate::support::error::{Result, ensure, fail};
use crate::support::text::counted;
use crate::tensor::Tensor;

/// The options, with the call's name unless they have their own.
fn named(options: &CollectiveOptions, builder: &Builder) -> CollectiveOptions {
    let name = if options.name.is_empty() { &builder.name } else { &options.name };
    CollectiveOptions { name: name.clone(), ..options.clone() }
}

impl OperationCall<'_> {
    /// [`gcl::all_reduce_cross_replica`], with `out`.
    pub fn all_reduce_cross_replica(
        self,
        tensor: &Tensor,
        op: CollectiveOperator,
        options: &CollectiveOptions,
        out: Option<&Tensor>,
    ) -> Result<Tensor> {
        self.copied_to(out, "all_reduce", |builder| {
            let options = named(options, builder);
            gcl::all_reduce_cross_replica(builder.graph, tensor, op, &mut builder.steps, &options)
        })
    }

    /// [`gcl::reduce_scatter_cross_replica`], with `out`.
    pub fn reduce_scatter_cross_replica(
        self,
        tensor: &Tensor,
        op: CollectiveOperator,
        options: &CollectiveOptions,
        out: Option<&Tensor>,
    ) -> Result<Tensor> {
        self.copied_to(out, "reduce_scatter", |builder| {
            let options = named(options, builder);
            gcl::reduce_scatter_cross_replica(builder.graph, tensor, op, &mut builder.steps, &options)
        })
    }

    /// [`gcl::all_gather_cross_replica`], with `out`.
    pub fn all_gather_cross_replica(
        self,
        tensor: &Tensor,
        options: &CollectiveOptions,
        out: Option<&Tensor>,
    ) -> Result<Tensor> {
        self.copied_to(out, "all_gather", |builder| {
            let options = named(options, builder);
            gcl::all_gather_cross_replica(builder.graph, tensor, &mut builder.steps, &options)
        })
    }

    /// [`gcl::all_to_all_cross_replica`], with `out`.
    pub fn all_to_all_cross_replica(
        self,
        tensor: &Tensor,
        options: &CollectiveOptions,
        out: Option<&Tensor>,
    ) -> Result<Tensor> {
        self.copied_to(out, "all_to_all", |builder| {
            let options = named(options, builder);
            gcl::all_to_all_cross_replica(builder.graph, tensor, &mut builder.steps, &options)
        })
    }

    /// [`gcl::broadcast_cross_replica`], with `out`.
    pub fn broadcast_cross_replica(
        self,
        tensor: &Tensor,
        root: usize,
        options: &CollectiveOptions,
        out: Option<&Tensor>,
    ) -> Result<Tensor> {
        self.copied_to(out, "broadcast", |builder| {
            let options = named(options, builder);
            gcl::broadcast_cross_replica(builder.graph, tensor, root, &mut builder.steps, &options)
        })
    }

    /// [`gcl::all_reduce_within_replica`], with `out`.
    pub fn all_reduce_within_replica(
        self,
        tensor: &Tensor,
        op: CollectiveOperator,
        options: &CollectiveOptions,
        out: Option<&Tensor>,
    ) -> Result<Tensor> {
        self.copied_to(out, "all_reduce", |builder| {
            let options = named(options, builder);
            gcl::all_reduce_within_replica(builder.graph, tensor, op, &mut builder.steps, &options)
        })
    }

    /// [`gcl::all_gather_within_replica`], with `out`.
    pub fn all_gather_within_replica(
        self,
        chunks: &Chunks,
        options: &CollectiveOptions,
        out: Option<&Tensor>,
    ) -> Result<Tensor> {
        self.copied_to(out, "all_gather", |builder| {
            let options = named(options, builder);
            gcl::all_gather_within_replica(builder.graph, chunks, &mut builder.steps, &options)
        })
    }

    /// [`gcl::reduce_scatter_within_replica`]. Each chunk goes to the one of `out` that has its index and offset.
    pub fn reduce_scatter_within_replica(
        self,
        tensor: &Tensor,
        op: CollectiveOperator,
        options: &CollectiveOptions,
        out: Option<&Chunks>,
    ) -> Result<Chunks> {
        let outs: Vec<&Tensor> = out.iter().flat_map(|out| &out.chunks).map(|chunk| &chunk.tensor).collect();
        self.writing(&outs, "reduce_scatter", |builder| {
            let options = named(options, builder);
            let mut result =
                gcl::reduce_scatter_within_replica(builder.graph, tensor, op, &mut builder.steps, &options)?;
            let Some(out) = out else { return Ok(result) };
            let given = counted(result.chunks.len(), "chunk");
            ensure!(
                outs.len() == result.chunks.len(),
                Value,
                "{:?} gives {given}, but out has {}",
                builder.name,
                outs.len()
            );
            for chunk in &mut result.chunks {
                let (index, offset) = (chunk.index, chunk.offset);
                let Some(own) = out.chunks.iter().find(|own| (own.index, own.offset) == (index, offset))
                else {
                    fail!(Value, "no chunk of out has index {index} and offset {offset}")
                };
                chunk.tensor = builder.deliver(chunk.tensor.clone(), Some(&own.tensor))?;
            }
            Ok(result)
        })
    }
}
