//! The operations, operators, dimensions and placements of the module `dynamic`.

use std::fmt::Debug;

use ipu_core::dynamic::{self, OperationCall, Operator, Placement, RegionPiece, RegionSplit, Values};
use ipu_core::gcl::{Chunks, CollectiveOperator, CollectiveOptions};
use ipu_core::ops::{Expr, MatMulOptions, Number, Padding, ReduceOp, ReduceOptions, Scalar, Scales};
use ipu_core::*;

const _: fn(&Tensor, i64) -> Result<usize> = dynamic::dimension;
const _: fn(&Tensor, &[i64]) -> Result<Vec<usize>> = dynamic::dimensions;
const _: fn(&Tensor, i64) -> Result<usize> = dynamic::new_dimension;

// dynamic::Operator
implements!(Operator: Debug + Send + Sync);
fields! { Operator: name: &'static str, operands: &'static [&'static str], doc: &'static str, category: &'static str }
fields! { Operator: cpp_function: Option<&'static str>, cpp_class: Option<&'static str> }
const _: fn(&str) -> Result<&'static Operator> = Operator::find;
const _: fn(&Operator, &[Expr]) -> Result<Expr> = Operator::apply;

fn all_operators() -> impl Iterator<Item = &'static Operator> {
    Operator::all()
}

// dynamic::Placement
implements!(Placement: Clone + Debug + Send + Sync);
const _: fn(Vec<TileId>, Vec<usize>) -> Placement = Placement::new;
const _: fn(&Placement, &Graph, &Tensor) -> Result<()> = Placement::map;
const _: fn(&Placement, &Graph, Type, &[usize], &str) -> Result<Tensor> = Placement::add_variable;
const _: fn(&Placement, &Graph, &[usize], Values, &str) -> Result<Tensor> = Placement::add_constant;

// dynamic::OperationCall
type Call = OperationCall<'static>;
implements!(Call: Debug + Send + Sync);
const _: fn(&'static Graph, &'static mut Sequence, &'static str) -> Call = Call::new;
const _: fn(Call, &Expr, Option<&Tensor>) -> Result<Tensor> = Call::map;
const _: fn(Call, &Tensor, i128) -> Result<()> = Call::iota;
const _: fn(Call, &Tensor, &[i64], ReduceOp, Option<Type>, Option<&Tensor>) -> Result<Tensor> = Call::reduce;
const _: fn(Call, &Tensor, i64, Option<&Tensor>) -> Result<Tensor> = Call::arg_max;
const _: fn(Call, &Tensor, &Tensor, &MatMulOptions, Option<&Tensor>) -> Result<Tensor> = Call::matmul;
const _: fn(Call, &Tensor, &Tensor, &[i64], &[usize], Option<&Tensor>) -> Result<Tensor> =
    Call::dynamic_slice;
const _: fn(Call, &Tensor, &Tensor, &Tensor, &[i64]) -> Result<()> = Call::dynamic_update;
const _: fn(Call, &Tensor, &Tensor, Option<&Tensor>) -> Result<Tensor> = Call::multi_slice;
const _: fn(Call, &Tensor, &Tensor, &Tensor) -> Result<()> = Call::multi_update_add;
const _: fn(Call, &Tensor, usize, Type, Option<&Tensor>) -> Result<Tensor> = Call::one_hot;
const _: fn(Call, &Tensor, i64, Option<&Tensor>) -> Result<Tensor> = Call::softmax;
const _: fn(Call, &Tensor, i64, Option<&Tensor>) -> Result<Tensor> = Call::log_softmax;
const _: fn(Call, &Tensor, &Tensor, [Option<&Tensor>; 2]) -> Result<(Tensor, Tensor)> =
    Call::softmax_cross_entropy;
const _: fn(Call, &Tensor, Number, Number, Option<&Tensor>) -> Result<Tensor> = Call::uniform;
const _: fn(Call, &Tensor, Number, Number, Option<&Tensor>) -> Result<Tensor> = Call::normal;
const _: fn(Call, &Tensor, f64, Option<&Tensor>) -> Result<Tensor> = Call::bernoulli;
const _: fn(Call, &Tensor, CollectiveOperator, &CollectiveOptions, Option<&Tensor>) -> Result<Tensor> =
    Call::all_reduce_cross_replica;
const _: fn(Call, &Tensor, CollectiveOperator, &CollectiveOptions, Option<&Tensor>) -> Result<Tensor> =
    Call::reduce_scatter_cross_replica;
const _: fn(Call, &Tensor, CollectiveOperator, &CollectiveOptions, Option<&Tensor>) -> Result<Tensor> =
    Call::all_reduce_within_replica;
const _: fn(Call, &Tensor, &CollectiveOptions, Option<&Tensor>) -> Result<Tensor> =
    Call::all_gather_cross_replica;
const _: fn(Call, &Tensor, &CollectiveOptions, Option<&Tensor>) -> Result<Tensor> =
    Call::all_to_all_cross_replica;
const _: fn(Call, &Tensor, usize, &CollectiveOptions, Option<&Tensor>) -> Result<Tensor> =
    Call::broadcast_cross_replica;
const _: fn(Call, &Chunks, &CollectiveOptions, Option<&Tensor>) -> Result<Tensor> =
    Call::all_gather_within_replica;
const _: fn(Call, &Tensor, CollectiveOperator, &CollectiveOptions, Option<&Chunks>) -> Result<Chunks> =
    Call::reduce_scatter_within_replica;

// Scaled and updating reductions, scaled additions, padding, and steps in a compute set
const _: fn(Call, &Tensor, &[i64], ReduceOp, &ReduceOptions, Option<&Tensor>) -> Result<Tensor> =
    Call::reduce_with;
const _: fn(Call, &Tensor, &Tensor, &Scales) -> Result<()> = Call::scaled_add;
const _: fn(Scalar) -> Scales = Scales::new;
const _: fn(&Tensor, &[(i64, i64)], Padding) -> Result<Tensor> = ipu_core::ops::pad;
const _: fn(&Expr) -> Option<Type> = Expr::element_type;
const _: fn(&Graph, &ComputeSet, Sequence) -> Result<()> = Graph::add_to_compute_set;
const _: fn(&Graph, &mut Vec<ComputeSet>, Sequence, &str) -> Result<()> = Graph::add_to_compute_sets;
const _: fn(usize, usize) -> RegionSplit = RegionSplit::new;
const _: fn(&RegionSplit, &[usize]) -> Result<Vec<RegionPiece>> = RegionSplit::pieces;
