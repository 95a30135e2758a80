//! The element-wise operators, with one record for each.
//!
//! To add one, write its record at the end of its list, its kernel in `vm/table.rs`, and its test. Then `make operators`
//! generates its Python functions and its place in the API reference. A record reads:
//!
//! ```text
//! /// The documentation, in every language.
//! Variant name: operand types [=> result type], cost, category, cpp(function, expr class) [, fails "message"];
//! ```
//!
//! `_` stands for a C++ name that PopLibs lacks. The message is for a kernel that refuses some operands.

mod record;

pub use self::record::Operator;
use self::record::{Domain, composite_operators, operators};
use super::Expr;
use super::expr::{NodeKind, common_type};
use crate::cost::ops::{
    DIVIDE, EXPONENTIAL, INTEGER_DIVIDE, LOGARITHM, POWER, ROOT, SERIES, SIGMOID, SIMPLE, TANH, TRIGONOMETRIC,
};
use crate::numeric::Type;
use crate::vertex::work::Rate;

const ARITHMETIC: &str = "Arithmetic";
const TRANSCENDENTAL: &str = "Transcendental";
const ROUNDING: &str = "Rounding";
const LOGIC: &str = "Tests and logic";
const BITS: &str = "Bits";
const NETWORKS: &str = "Activations and norms";

operators! {
    /// An operator of one operand. Each is also a method of [`Expr`].
    UnaryOp unary {
        /// The absolute value.
        Abs abs: Numbers, SIMPLE, ARITHMETIC, cpp("popops::abs", "Abs");
        /// The arcsine.
        Asin asin: Floats, TRIGONOMETRIC, TRANSCENDENTAL, cpp("popops::asin", "Asin");
        /// Every bit flipped.
        BitwiseNot bitwise_not: Bits, SIMPLE, BITS, cpp("popops::bitwiseNot", "BitwiseNot");
        /// The cube root.
        Cbrt cbrt: Floats, POWER, ARITHMETIC, cpp("popops::cbrt", "Cbrt");
        /// Rounds up.
        Ceil ceil: Floats, SIMPLE, ROUNDING, cpp("popops::ceil", "Ceil");
        /// The cosine.
        Cos cos: Floats, TRIGONOMETRIC, TRANSCENDENTAL, cpp("popops::cos", "Cos");
        /// The zeros above the highest set bit.
        CountLeadingZeros count_leading_zeros: Integers, SIMPLE, BITS, cpp("popops::countLeadingZeros", _);
        /// The error function.
        Erf erf: Floats, SERIES, TRANSCENDENTAL, cpp("popops::erf", "Erf");
        /// e to the power.
        Exp exp: Floats, EXPONENTIAL, TRANSCENDENTAL, cpp("popops::exp", "Exp");
        /// 2 to the power.
        Exp2 exp2: Floats, EXPONENTIAL, TRANSCENDENTAL, cpp("popops::exp2", "Exp2");
        /// e to the power, less 1.
        Expm1 expm1: Floats, SERIES, TRANSCENDENTAL, cpp("popops::expm1", "Expm1");
        /// Rounds down.
        Floor floor: Floats, SIMPLE, ROUNDING, cpp("popops::floor", "Floor");
        /// GELU, in its approximation by tanh.
        Gelu gelu: Floats, SERIES, NETWORKS, cpp("popnn::gelu", _);
        /// GELU, by the error function.
        GeluErf gelu_erf: Floats, SERIES, NETWORKS, cpp("popops::geluErf", "GeluErf");
        /// The reciprocal.
        Inv inv: Floats, DIVIDE, ARITHMETIC, cpp("popops::inv", "Inv");
        /// Whether it is neither infinite nor NaN.
        IsFinite is_finite: Floats => Bool, SIMPLE, LOGIC, cpp("popops::isFinite", "IsFinite");
        /// Whether it is infinite.
        IsInf is_inf: Floats => Bool, SIMPLE, LOGIC, cpp(_, "IsInf");
        /// Whether it is NaN.
        IsNan is_nan: Floats => Bool, SIMPLE, LOGIC, cpp(_, "IsNaN");
        /// The natural logarithm.
        Log log: Floats, LOGARITHM, TRANSCENDENTAL, cpp("popops::log", "Log");
        /// The natural logarithm of 1 more.
        Log1p log1p: Floats, SERIES, TRANSCENDENTAL, cpp("popops::log1p", "Log1p");
        /// The opposite truth.
        LogicalNot logical_not: Bools, SIMPLE, LOGIC, cpp("popops::logicalNot", "Not");
        /// Rounds to the nearest integer, and halves to the even one.
        NearbyInt nearby_int: Floats, SIMPLE, ROUNDING, cpp("popops::nearbyint", "NearbyInt");
        /// The negative.
        Neg neg: Numbers, SIMPLE, ARITHMETIC, cpp("popops::neg", "Neg");
        /// The number of set bits.
        Popcount popcount: Integers, SIMPLE, BITS, cpp("popops::popcount", _);
        /// Zero in place of anything negative, and of a NaN.
        Relu relu: Numbers, SIMPLE, NETWORKS, cpp("popnn::relu", _);
        /// Rounds to the nearest integer, and halves away from zero.
        Round round: Floats, SIMPLE, ROUNDING, cpp("popops::round", "Round");
        /// The reciprocal of the square root.
        Rsqrt rsqrt: Floats, ROOT, ARITHMETIC, cpp("popops::rsqrt", "Rsqrt");
        /// The logistic function.
        Sigmoid sigmoid: Floats, SIGMOID, NETWORKS, cpp("popops::sigmoid", "Sigmoid");
        /// -1, 0 or 1. A NaN gives 0.
        Signum signum: Numbers, SIMPLE, ARITHMETIC, cpp("popops::signum", "Signum");
        /// The sine.
        Sin sin: Floats, TRIGONOMETRIC, TRANSCENDENTAL, cpp("popops::sin", "Sin");
        /// The square root; of an integer, rounded down.
        Sqrt sqrt: Numbers, ROOT, ARITHMETIC,
            cpp("popops::sqrt", "Sqrt"), fails "the square root of a negative integer";
        /// The square.
        Square square: Numbers, SIMPLE, ARITHMETIC, cpp("popops::square", "Square");
        /// The tangent.
        Tan tan: Floats, TRIGONOMETRIC, TRANSCENDENTAL, cpp("popops::tan", "Tan");
        /// The hyperbolic tangent.
        Tanh tanh: Floats, TANH, TRANSCENDENTAL, cpp("popops::tanh", "Tanh");
        /// Rounds towards zero.
        Trunc trunc: Floats, SIMPLE, ROUNDING, cpp(_, "Trunc");
    }
}

operators! {
    /// An operator of two operands. Each is also a method of [`Expr`].
    BinaryOp binary {
        /// The sum.
        Add add: Numbers, SIMPLE, ARITHMETIC, cpp("popops::add", "Add");
        /// The angle of the point (second, first).
        Atan2 atan2: Floats, TRIGONOMETRIC, TRANSCENDENTAL, cpp("popops::atan2", "Atan2");
        /// The bits in both.
        BitwiseAnd bitwise_and: Bits, SIMPLE, BITS, cpp("popops::bitwiseAnd", "BitwiseAnd");
        /// The bits in either.
        BitwiseOr bitwise_or: Bits, SIMPLE, BITS, cpp("popops::bitwiseOr", "BitwiseOr");
        /// The bits that agree.
        BitwiseXnor bitwise_xnor: Bits, SIMPLE, BITS, cpp("popops::bitwiseXnor", "BitwiseXnor");
        /// The bits that differ.
        BitwiseXor bitwise_xor: Bits, SIMPLE, BITS, cpp("popops::bitwiseXor", "BitwiseXor");
        /// The quotient; of integers, rounded towards zero.
        Div div: Numbers, DIVIDE, ARITHMETIC, cpp("popops::div", "Divide"), fails "integer division by zero";
        /// Whether they are equal.
        Eq eq: Any => Bool, SIMPLE, LOGIC, cpp("popops::eq", "Equal");
        /// Whether the first is greater.
        Gt gt: Any => Bool, SIMPLE, LOGIC, cpp("popops::gt", "Gt");
        /// Whether the first is greater or equal.
        Gteq gteq: Any => Bool, SIMPLE, LOGIC, cpp("popops::gteq", "Gte");
        /// `1 / (first * first) - second`.
        InvStdDevToVariance inv_std_dev_to_variance: Floats, ROOT, NETWORKS,
            cpp("popops::invStdDevToVariance", "InvStdDevToVariance");
        /// Whether both are true.
        LogicalAnd logical_and: Bools, SIMPLE, LOGIC, cpp("popops::logicalAnd", "And");
        /// Whether either is true.
        LogicalOr logical_or: Bools, SIMPLE, LOGIC, cpp("popops::logicalOr", "Or");
        /// Whether the first is less.
        Lt lt: Any => Bool, SIMPLE, LOGIC, cpp("popops::lt", "Lt");
        /// Whether the first is less or equal.
        Lteq lteq: Any => Bool, SIMPLE, LOGIC, cpp("popops::lteq", "Lte");
        /// The greater, ignoring one NaN.
        Max max: Any, SIMPLE, ARITHMETIC, cpp("popops::max", "Max");
        /// The lesser, ignoring one NaN.
        Min min: Any, SIMPLE, ARITHMETIC, cpp("popops::min", "Min");
        /// The product.
        Mul mul: Numbers, SIMPLE, ARITHMETIC, cpp("popops::mul", "Mul");
        /// Whether they differ.
        Neq neq: Any => Bool, SIMPLE, LOGIC, cpp("popops::neq", "NotEqual");
        /// The first to the power of the second. An integer to a negative power is 0.
        Pow pow: Numbers, POWER, ARITHMETIC, cpp("popops::pow", "Pow");
        /// The remainder, with the sign of the first.
        Rem rem: Numbers, INTEGER_DIVIDE, ARITHMETIC,
            cpp("popops::rem", "Rem"), fails "integer division by zero";
        /// Shifts towards the high bits.
        ShiftLeft shift_left: Integers, SIMPLE, BITS, cpp("popops::shiftLeft", "Shl");
        /// Shifts towards the low bits, bringing in zeros.
        ShiftRight shift_right: Integers, SIMPLE, BITS, cpp("popops::shiftRight", "Shr");
        /// Shifts towards the low bits, keeping the sign.
        ShiftRightSignExtend shift_right_sign_extend: Integers, SIMPLE, BITS,
            cpp("popops::shiftRightSignExtend", "ShrSE");
        /// The difference.
        Sub sub: Numbers, SIMPLE, ARITHMETIC, cpp("popops::sub", "Sub");
        /// `1 / sqrt(first + second)`.
        VarianceToInvStdDev variance_to_inv_std_dev: Floats, ROOT, NETWORKS,
            cpp("popops::varianceToInvStdDev", "VarianceToInvStdDev");
    }
}

// These have three operands, or are formulas of the others. In place of its types and cost, each builds its expression.
composite_operators! {
    /// The first, but no less than `low` and no more than `high`. A NaN stays a NaN.
    clamp(a, low, high): ARITHMETIC, cpp("popops::clamp", "Clamp") => {
        let operands = [a, low, high];
        let element_type = common_type(&operands);
        Expr::new(NodeKind::Clamp, operands, element_type)
    }
    /// The gradient at a relu's input, from its activations and the gradient at its output.
    relu_grad(activations, gradient): NETWORKS, cpp(_, _) => {
        let is_active = activations.gt(0);
        match gradient.0.element_type {
            // PopLibs multiplies, so a NaN in the gradient is never hidden.
            Some(element_type) if element_type.is_float() => gradient * is_active.cast(element_type),
            _ => gradient.select(0, is_active),
        }
    }
    /// The first where `condition` is true, and the second elsewhere. Both are computed everywhere.
    select(a, b, condition): LOGIC, cpp("popops::select", "Select") => {
        Expr::new(NodeKind::Select, [a, b, condition], None)
    }
}

impl BinaryOp {
    pub(super) fn rate(self, element_type: Type) -> Rate {
        if self == BinaryOp::Div && !element_type.is_float() { INTEGER_DIVIDE } else { self.usual_rate() }
    }
}

macro_rules! arithmetic {
    ($($trait:ident $method:ident => $op:ident),*) => {$(
        impl<T: Into<Expr>> std::ops::$trait<T> for Expr {
            type Output = Expr;

            fn $method(self, other: T) -> Expr {
                Expr::binary(BinaryOp::$op, self, other)
            }
        }
    )*};
}

arithmetic!(Add add => Add, Sub sub => Sub, Mul mul => Mul, Div div => Div, Rem rem => Rem);

impl std::ops::Neg for Expr {
    type Output = Expr;

    fn neg(self) -> Expr {
        Expr::unary(UnaryOp::Neg, self)
    }
}
