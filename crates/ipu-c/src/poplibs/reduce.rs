//! The reductions of `popops`.

use std::ops::Range;

use ipu_core::dynamic::OperationCall;
use ipu_core::ops::{ReduceOp, ReduceOptions};
use ipu_core::{LinearMapping, Tensor};

use super::call::{LibraryCall, ScalarOperand, chosen, signed};
use crate::abi::{Handle, Options, Owned, Sizes, Texts, TypeCode};

/// In the order of `popops::Operation`.
const OPERATIONS: [ReduceOp; 8] = [
    ReduceOp::Add,
    ReduceOp::Mul,
    ReduceOp::Min,
    ReduceOp::Max,
    ReduceOp::LogicalAnd,
    ReduceOp::LogicalOr,
    ReduceOp::SquareAdd,
    ReduceOp::LogAdd,
];

/// These let PopLibs use less precision. Here floats always accumulate in `float`.
const ACCUMULATOR_OPTIONS: [&str; 2] = ["accumType.inVertex", "accumType.interTile"];

/// `popops::ReduceParams`.
#[repr(C)]
pub struct ReduceParams<'a> {
    operation: u32,
    update: bool,
    scale: ScalarOperand<'a>,
}

/// Reduces into `out`, which it maps if need be, or into a new tensor of `out_type` if that is null.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_popops_reduce(
    call: LibraryCall,
    tensor: Handle,
    dims: Sizes,
    params: ReduceParams,
    out_type: TypeCode,
    out: Handle,
    options: Texts,
) -> Owned {
    call.add_several(|graph, program, name| {
        Options::new(&options).finish("a reduction", &ACCUMULATOR_OPTIONS)?;
        let op = chosen(&OPERATIONS, params.operation, "popops::Operation")?;
        let tensor = tensor.tensor()?;
        // PopLibs counts a repeated dimension once.
        let mut reduced = signed(&dims);
        reduced.sort_unstable();
        reduced.dedup();
        let lengths = tensor.shape().iter().enumerate();
        let kept: Vec<usize> = lengths.filter(|(dim, _)| !dims.contains(dim)).map(|(_, &len)| len).collect();
        let mut out = out.optional::<Tensor>()?.cloned();
        if let Some(out) = &mut out {
            // PopLibs lets the output keep the reduced dimensions, with length 1.
            let long = |shape: &[usize]| shape.iter().copied().filter(|&len| len != 1).collect::<Vec<_>>();
            if long(out.shape()) == long(&kept) {
                *out = out.reshape(&kept)?;
            }
            if graph.get_tile_mapping(out)?.iter().flatten().map(Range::len).sum::<usize>()
                < out.num_elements()
            {
                graph.map_linearly(out, &LinearMapping::default())?;
            }
        }
        let mut options = ReduceOptions::default();
        options.out_type = Some(out_type.get()?);
        options.scale = params.scale.optional()?;
        options.update = params.update;
        let call = OperationCall::new(graph, program, name);
        Ok(Owned::new(call.reduce_with(tensor, &reduced, op, &options, out.as_ref())?))
    })
}
