//! Built-in operations, after PopLibs.
//!
//! Each adds real vertices to the graph, where its data is, and appends their steps to a [`Sequence`]. So
//! exchange, cycles and memory come from the same machinery as for a user's vertices. `name` labels the steps.
//! An operation that fails leaves the graph and the sequence as they were.
//!
//! ```
//! use ipu_core::ops::{self, Expr, ReduceOp};
//! use ipu_core::{Engine, Graph, IpuModel, Sequence};
//!
//! let device = IpuModel::default().create_device()?;
//! let (graph, mut program) = (Graph::new(device.target()), Sequence::new());
//! let x = graph.add_constant(&[3], &[1.0f32, 2.0, 3.0], "x")?;
//! graph.map_rows(&x, 0..3)?;
//! let y = ops::map(&graph, &(Expr::from(&x) * 2.0 + &x), &mut program, "triple")?;
//! graph.create_host_read("sum", &ops::reduce(&graph, &y, &[0], ReduceOp::Add, None, &mut program, "sum")?)?;
//!
//! let mut engine = Engine::new(&graph, program)?;
//! engine.load(&device)?;
//! engine.run(0)?;
//! assert_eq!(engine.read_tensor::<f32>("sum")?, [18.0]);
//! # Ok::<(), ipu_core::Error>(())
//! ```
//!
//! Numerics are PopLibs', not NumPy's: shapes broadcast, but types never promote; integers wrap, and their
//! division truncates.

mod activation;
pub(crate) mod builder;
mod control;
mod conv;
pub(crate) mod draft;
mod elementwise;
mod expr;
mod extreme;
pub(crate) mod host_blocks;
mod loss;
mod matmul;
mod nn;
mod norm;
pub(crate) mod operators;
mod out;
mod pad;
pub(crate) mod partition;
mod pool;
mod product;
mod random;
mod rearrange;
pub(crate) mod reduce;
mod scalar;
mod scaled_add;
mod scan;
mod slicing;
pub(crate) mod sort;
pub(crate) mod vm;

pub use activation::{Activation, activation, activation_grad};
pub use control::set_floating_point_behaviour;
pub use conv::{ConvOptions, Slide, conv, conv_input_grad, conv_shape, conv_weight_grad, create_conv_inputs};
pub use elementwise::{cast, cast_to_quarter, fill, iota, map, map_into, zero};
pub use expr::Expr;
pub use extreme::{arg_max, arg_min};
pub use loss::{Loss, LossScales, count_correct, loss};
pub use matmul::{
    MatMulOptions, MatMulPart, create_matmul_inputs, create_matmul_tensor, describe_matmul_plan, matmul,
    matmul_acc,
};
pub use nn::{log_softmax, one_hot, softmax, softmax_cross_entropy};
pub use norm::{Norm, NormGradients, NormKind, normalise, normalise_grad};
pub use operators::{BinaryOp, UnaryOp};
pub use pad::{Padding, PaddingTiles, pad};
pub use pool::{Pool, PoolOp, pool, pool_grad};
pub use random::{
    Distribution, DropoutOptions, RandomOptions, Seed, bernoulli, draw, dropout, normal, set_seed, uniform,
};
pub use reduce::{ReduceOp, ReduceOptions, reduce};
pub use scalar::Scalar;
pub use scaled_add::Scales;
pub use scan::cumsum;
pub use slicing::{
    Update, Windows, create_embedding_table, create_sliceable_tensor, dynamic_slice, dynamic_update,
    multi_slice, multi_update, multi_update_add, slice_windows, update_windows,
};
pub use sort::{SortOrder, TopKOptions, sort, sort_key_value, top_k};

#[cfg(doc)]
use crate::graph::Sequence;
pub use crate::numeric::Number;
