//! The module `ops`.

use std::fmt::Debug;
use std::hash::Hash;
use std::ops::{Add, Div, Mul, Neg, Rem, Sub};
use std::panic::{RefUnwindSafe, UnwindSafe};

use ipu_core::*;

const _: fn(&Graph, &Tensor, Type, &mut Sequence, &str) -> Result<Tensor> = ops::cast;

fn fill(
    graph: &Graph,
    tensor: &Tensor,
    value: impl Into<ops::Number>,
    program: &mut Sequence,
    name: &str,
) -> Result<()> {
    ops::fill(graph, tensor, value, program, name)
}

const _: fn(&Graph, &Tensor, i64, &mut Sequence, &str) -> Result<()> = ops::iota;
const _: fn(&Graph, &ops::Expr, &mut Sequence, &str) -> Result<Tensor> = ops::map;
const _: fn(&Graph, &ops::Expr, &Tensor, &mut Sequence, &str) -> Result<()> = ops::map_into;
const _: fn(&Graph, &Tensor, &mut Sequence, &str) -> Result<()> = ops::zero;

// ops::Expr
implements!(ops::Expr: From<usize> + From<bool> + From<i8> + From<u8> + From<i16> + From<u16> + From<i32>);
implements!(ops::Expr: From<u32> + From<i64> + From<u64> + From<f16> + From<f32> + From<f64> + Clone);
implements!(ops::Expr: From<ops::Number> + From<Tensor> + Debug + Neg<Output = ops::Expr>);
implements!(ops::Expr: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);
implements!(['a] ops::Expr: From<&'a Tensor> + From<&'a ops::Expr>);
implements!([T: Into<ops::Expr>] ops::Expr: Add<T, Output = ops::Expr> + Sub<T, Output = ops::Expr>);
implements!([T: Into<ops::Expr>] ops::Expr: Mul<T, Output = ops::Expr> + Div<T, Output = ops::Expr>);
implements!([T: Into<ops::Expr>] ops::Expr: Rem<T, Output = ops::Expr>);
const _: fn(ops::Expr, Type) -> ops::Expr = ops::Expr::cast;
const _: fn(ops::Expr) -> ops::Expr = ops::Expr::abs;
const _: fn(ops::Expr) -> ops::Expr = ops::Expr::asin;
const _: fn(ops::Expr) -> ops::Expr = ops::Expr::bitwise_not;
const _: fn(ops::Expr) -> ops::Expr = ops::Expr::cbrt;
const _: fn(ops::Expr) -> ops::Expr = ops::Expr::ceil;
const _: fn(ops::Expr) -> ops::Expr = ops::Expr::cos;
const _: fn(ops::Expr) -> ops::Expr = ops::Expr::count_leading_zeros;
const _: fn(ops::Expr) -> ops::Expr = ops::Expr::erf;
const _: fn(ops::Expr) -> ops::Expr = ops::Expr::exp;
const _: fn(ops::Expr) -> ops::Expr = ops::Expr::exp2;
const _: fn(ops::Expr) -> ops::Expr = ops::Expr::expm1;
const _: fn(ops::Expr) -> ops::Expr = ops::Expr::floor;
const _: fn(ops::Expr) -> ops::Expr = ops::Expr::gelu;
const _: fn(ops::Expr) -> ops::Expr = ops::Expr::gelu_erf;
const _: fn(ops::Expr) -> ops::Expr = ops::Expr::inv;
const _: fn(ops::Expr) -> ops::Expr = ops::Expr::is_finite;
const _: fn(ops::Expr) -> ops::Expr = ops::Expr::is_inf;
const _: fn(ops::Expr) -> ops::Expr = ops::Expr::is_nan;
const _: fn(ops::Expr) -> ops::Expr = ops::Expr::log;
const _: fn(ops::Expr) -> ops::Expr = ops::Expr::log1p;
const _: fn(ops::Expr) -> ops::Expr = ops::Expr::logical_not;
const _: fn(ops::Expr) -> ops::Expr = ops::Expr::nearby_int;
const _: fn(ops::Expr) -> ops::Expr = ops::Expr::neg;
const _: fn(ops::Expr) -> ops::Expr = ops::Expr::popcount;
const _: fn(ops::Expr) -> ops::Expr = ops::Expr::relu;
const _: fn(ops::Expr) -> ops::Expr = ops::Expr::round;
const _: fn(ops::Expr) -> ops::Expr = ops::Expr::rsqrt;
const _: fn(ops::Expr) -> ops::Expr = ops::Expr::sigmoid;
const _: fn(ops::Expr) -> ops::Expr = ops::Expr::signum;
const _: fn(ops::Expr) -> ops::Expr = ops::Expr::sin;
const _: fn(ops::Expr) -> ops::Expr = ops::Expr::sqrt;
const _: fn(ops::Expr) -> ops::Expr = ops::Expr::square;
const _: fn(ops::Expr) -> ops::Expr = ops::Expr::tan;
const _: fn(ops::Expr) -> ops::Expr = ops::Expr::tanh;
const _: fn(ops::Expr) -> ops::Expr = ops::Expr::trunc;

fn expr_unary(op: ops::UnaryOp, operand: impl Into<ops::Expr>) -> ops::Expr {
    ops::Expr::unary(op, operand)
}

fn expr_binary(op: ops::BinaryOp, first: impl Into<ops::Expr>, second: impl Into<ops::Expr>) -> ops::Expr {
    ops::Expr::binary(op, first, second)
}

fn expr_select(
    this: ops::Expr,
    otherwise: impl Into<ops::Expr>,
    condition: impl Into<ops::Expr>,
) -> ops::Expr {
    ops::Expr::select(this, otherwise, condition)
}

fn expr_relu_grad(this: ops::Expr, gradient: impl Into<ops::Expr>) -> ops::Expr {
    ops::Expr::relu_grad(this, gradient)
}

fn expr_clamp(this: ops::Expr, low: impl Into<ops::Expr>, high: impl Into<ops::Expr>) -> ops::Expr {
    ops::Expr::clamp(this, low, high)
}

fn expr_add(this: ops::Expr, other: impl Into<ops::Expr>) -> ops::Expr {
    ops::Expr::add(this, other)
}

fn expr_atan2(this: ops::Expr, other: impl Into<ops::Expr>) -> ops::Expr {
    ops::Expr::atan2(this, other)
}

fn expr_bitwise_and(this: ops::Expr, other: impl Into<ops::Expr>) -> ops::Expr {
    ops::Expr::bitwise_and(this, other)
}

fn expr_bitwise_or(this: ops::Expr, other: impl Into<ops::Expr>) -> ops::Expr {
    ops::Expr::bitwise_or(this, other)
}

fn expr_bitwise_xnor(this: ops::Expr, other: impl Into<ops::Expr>) -> ops::Expr {
    ops::Expr::bitwise_xnor(this, other)
}

fn expr_bitwise_xor(this: ops::Expr, other: impl Into<ops::Expr>) -> ops::Expr {
    ops::Expr::bitwise_xor(this, other)
}

fn expr_div(this: ops::Expr, other: impl Into<ops::Expr>) -> ops::Expr {
    ops::Expr::div(this, other)
}

fn expr_eq(this: ops::Expr, other: impl Into<ops::Expr>) -> ops::Expr {
    ops::Expr::eq(this, other)
}

fn expr_gt(this: ops::Expr, other: impl Into<ops::Expr>) -> ops::Expr {
    ops::Expr::gt(this, other)
}

fn expr_gteq(this: ops::Expr, other: impl Into<ops::Expr>) -> ops::Expr {
    ops::Expr::gteq(this, other)
}

fn expr_inv_std_dev_to_variance(this: ops::Expr, other: impl Into<ops::Expr>) -> ops::Expr {
    ops::Expr::inv_std_dev_to_variance(this, other)
}

fn expr_logical_and(this: ops::Expr, other: impl Into<ops::Expr>) -> ops::Expr {
    ops::Expr::logical_and(this, other)
}

fn expr_logical_or(this: ops::Expr, other: impl Into<ops::Expr>) -> ops::Expr {
    ops::Expr::logical_or(this, other)
}

fn expr_lt(this: ops::Expr, other: impl Into<ops::Expr>) -> ops::Expr {
    ops::Expr::lt(this, other)
}

fn expr_lteq(this: ops::Expr, other: impl Into<ops::Expr>) -> ops::Expr {
    ops::Expr::lteq(this, other)
}

fn expr_max(this: ops::Expr, other: impl Into<ops::Expr>) -> ops::Expr {
    ops::Expr::max(this, other)
}

fn expr_min(this: ops::Expr, other: impl Into<ops::Expr>) -> ops::Expr {
    ops::Expr::min(this, other)
}

fn expr_mul(this: ops::Expr, other: impl Into<ops::Expr>) -> ops::Expr {
    ops::Expr::mul(this, other)
}

fn expr_neq(this: ops::Expr, other: impl Into<ops::Expr>) -> ops::Expr {
    ops::Expr::neq(this, other)
}

fn expr_pow(this: ops::Expr, other: impl Into<ops::Expr>) -> ops::Expr {
    ops::Expr::pow(this, other)
}

fn expr_rem(this: ops::Expr, other: impl Into<ops::Expr>) -> ops::Expr {
    ops::Expr::rem(this, other)
}

fn expr_shift_left(this: ops::Expr, other: impl Into<ops::Expr>) -> ops::Expr {
    ops::Expr::shift_left(this, other)
}

fn expr_shift_right(this: ops::Expr, other: impl Into<ops::Expr>) -> ops::Expr {
    ops::Expr::shift_right(this, other)
}

fn expr_shift_right_sign_extend(this: ops::Expr, other: impl Into<ops::Expr>) -> ops::Expr {
    ops::Expr::shift_right_sign_extend(this, other)
}

fn expr_sub(this: ops::Expr, other: impl Into<ops::Expr>) -> ops::Expr {
    ops::Expr::sub(this, other)
}

fn expr_variance_to_inv_std_dev(this: ops::Expr, other: impl Into<ops::Expr>) -> ops::Expr {
    ops::Expr::variance_to_inv_std_dev(this, other)
}

// ops::Number
implements!(ops::Number: Clone + Copy + Debug + PartialEq + From<usize> + From<bool> + From<i8> + From<u8>);
implements!(ops::Number: From<i16> + From<u16> + From<i32> + From<u32> + From<i64> + From<u64> + From<f16>);
implements!(ops::Number: From<f32> + From<f64>);
implements!(ops::Number: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);
const _: fn(bool) -> ops::Number = ops::Number::Bool;
const _: fn(i128) -> ops::Number = ops::Number::Integer;
const _: fn(f64) -> ops::Number = ops::Number::Real;
const _: fn(i128, i32) -> ops::Number = ops::Number::Scaled;
const _: fn(ops::Number) -> f64 = ops::Number::to_f64_for_rounding;

// ops::MatMulOptions
implements!(ops::MatMulOptions: Clone + Debug + Default);
implements!(ops::MatMulOptions: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);
fields! { ops::MatMulOptions: partials_type: Type, out_type: Option<Type>, available_memory_proportion: f64 }
const _: fn(&Graph, Type, [&[usize]; 2], [&str; 2], &ops::MatMulOptions) -> Result<(Tensor, Tensor)> =
    ops::create_matmul_inputs;
const _: fn(&Graph, &Tensor, &Tensor, &ops::MatMulOptions, &mut Sequence, &str) -> Result<Tensor> =
    ops::matmul;
const _: fn(&Graph, &Tensor, usize, &mut Sequence, &str) -> Result<Tensor> = ops::arg_max;
const _: fn(&Graph, &Tensor, usize, &mut Sequence, &str) -> Result<Tensor> = ops::log_softmax;
const _: fn(&Graph, &Tensor, usize, Type, &mut Sequence, &str) -> Result<Tensor> = ops::one_hot;
const _: fn(&Graph, &Tensor, usize, &mut Sequence, &str) -> Result<Tensor> = ops::softmax;
const _: fn(&Graph, &Tensor, &Tensor, &mut Sequence, &str) -> Result<(Tensor, Tensor)> =
    ops::softmax_cross_entropy;

// ops::BinaryOp
implements!(ops::BinaryOp: Clone + Copy + Debug + PartialEq + Eq + Hash);
implements!(ops::BinaryOp: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);
variants! { ops::BinaryOp:
    Add = 0,
    Atan2 = 1,
    BitwiseAnd = 2,
    BitwiseOr = 3,
    BitwiseXnor = 4,
    BitwiseXor = 5,
    Div = 6,
    Eq = 7,
    Gt = 8,
    Gteq = 9,
    InvStdDevToVariance = 10,
    LogicalAnd = 11,
    LogicalOr = 12,
    Lt = 13,
    Lteq = 14,
    Max = 15,
    Min = 16,
    Mul = 17,
    Neq = 18,
    Pow = 19,
    Rem = 20,
    ShiftLeft = 21,
    ShiftRight = 22,
    ShiftRightSignExtend = 23,
    Sub = 24,
    VarianceToInvStdDev = 25,
}
const _: &[ops::BinaryOp] = ops::BinaryOp::ALL;

const fn binary_op_name(this: ops::BinaryOp) -> &'static str {
    ops::BinaryOp::name(this)
}

// ops::UnaryOp
implements!(ops::UnaryOp: Clone + Copy + Debug + PartialEq + Eq + Hash);
implements!(ops::UnaryOp: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);
variants! { ops::UnaryOp:
    Abs = 0,
    Asin = 1,
    BitwiseNot = 2,
    Cbrt = 3,
    Ceil = 4,
    Cos = 5,
    CountLeadingZeros = 6,
    Erf = 7,
    Exp = 8,
    Exp2 = 9,
    Expm1 = 10,
    Floor = 11,
    Gelu = 12,
    GeluErf = 13,
    Inv = 14,
    IsFinite = 15,
    IsInf = 16,
    IsNan = 17,
    Log = 18,
    Log1p = 19,
    LogicalNot = 20,
    NearbyInt = 21,
    Neg = 22,
    Popcount = 23,
    Relu = 24,
    Round = 25,
    Rsqrt = 26,
    Sigmoid = 27,
    Signum = 28,
    Sin = 29,
    Sqrt = 30,
    Square = 31,
    Tan = 32,
    Tanh = 33,
    Trunc = 34,
}
const _: &[ops::UnaryOp] = ops::UnaryOp::ALL;

const fn unary_op_name(this: ops::UnaryOp) -> &'static str {
    ops::UnaryOp::name(this)
}

const _: fn(&Graph, &Tensor, f64, &mut Sequence, &str) -> Result<Tensor> = ops::bernoulli;
const _: fn(&Graph, &Tensor, f64, f64, &mut Sequence, &str) -> Result<Tensor> = ops::normal;

fn uniform(
    graph: &Graph,
    like: &Tensor,
    low: impl Into<ops::Number>,
    high: impl Into<ops::Number>,
    program: &mut Sequence,
    name: &str,
) -> Result<Tensor> {
    ops::uniform(graph, like, low, high, program, name)
}

// ops::ReduceOp
implements!(ops::ReduceOp: Clone + Copy + Debug + PartialEq + Eq + Hash);
implements!(ops::ReduceOp: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);
variants! { ops::ReduceOp: Add = 0, Mul = 1, Min = 2, Max = 3, SquareAdd = 4, LogicalAnd = 5, LogicalOr = 6 }
const _: fn(&Graph, &Tensor, &[usize], ops::ReduceOp, Option<Type>, &mut Sequence, &str) -> Result<Tensor> =
    ops::reduce;
const _: fn(&Graph, &Tensor, &Tensor, &[usize], &[usize], &mut Sequence, &str) -> Result<Tensor> =
    ops::dynamic_slice;
const _: fn(&Graph, &Tensor, &Tensor, &Tensor, &[usize], &mut Sequence, &str) -> Result<()> =
    ops::dynamic_update;
const _: fn(&Graph, &Tensor, &Tensor, &mut Sequence, &str) -> Result<Tensor> = ops::multi_slice;
const _: fn(&Graph, &Tensor, &Tensor, &Tensor, &mut Sequence, &str) -> Result<()> = ops::multi_update_add;
