//! The element-wise operators: each one's name, the types that it takes, and what it costs.

use super::Expr;
use crate::cost::ops::{DIVIDE, INTEGER_DIVIDE, POWER, ROOT, SERIES, SIMPLE, TRIGONOMETRIC};
use crate::numeric::Type;
use crate::vertex::work::Rate;

/// The types on which an operator makes sense.
#[derive(Clone, Copy)]
pub(super) enum Domain {
    Any,
    Numbers,
    Floats,
    Integers,
    Bools,
    /// Integers and bools.
    Bits,
}

impl Domain {
    pub fn contains(self, element_type: Type) -> bool {
        let is_float = element_type.is_float();
        let is_bool = element_type == Type::Bool;
        match self {
            Domain::Any => true,
            Domain::Numbers => !is_bool,
            Domain::Floats => is_float,
            Domain::Integers => element_type.is_integer(),
            Domain::Bools => is_bool,
            Domain::Bits => !is_float,
        }
    }
}

macro_rules! operators {
    ($(#[$about:meta])* $enum:ident $method:tt { $($(#[$doc:meta])* $variant:ident $name:ident: $domain:ident, $work:ident $(=> $result:ident)?;)* }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $enum {
            $($(#[$doc])* $variant,)*
        }

        impl $enum {
            /// Every one of them.
            pub const ALL: &[$enum] = &[$($enum::$variant),*];

            /// PopLibs' name, in snake case.
            pub const fn name(self) -> &'static str {
                match self { $($enum::$variant => stringify!($name),)* }
            }

            pub(super) fn domain(self) -> Domain {
                match self { $($enum::$variant => Domain::$domain,)* }
            }

            /// The type of the result, unless it is that of the operands.
            pub(super) fn result_type(self) -> Option<Type> {
                match self { $($enum::$variant => None$(.or(Some(Type::$result)))?,)* }
            }

            pub(super) fn usual_rate(self) -> Rate {
                match self { $($enum::$variant => $work,)* }
            }
        }

        #[allow(clippy::should_implement_trait, reason = "the traits are implemented too, by these")]
        impl Expr {
            $(operators!(@$method $(#[$doc])* $variant $name);)*
        }
    };
    (@unary $(#[$doc:meta])* $variant:ident $name:ident) => {
        $(#[$doc])*
        pub fn $name(self) -> Expr {
            Expr::unary(UnaryOp::$variant, self)
        }
    };
    (@binary $(#[$doc:meta])* $variant:ident $name:ident) => {
        $(#[$doc])*
        pub fn $name(self, other: impl Into<Expr>) -> Expr {
            Expr::binary(BinaryOp::$variant, self, other)
        }
    };
}

operators! {
    /// An operator of one operand. Each is also a method of [`Expr`].
    UnaryOp unary {
        /// The absolute value.
        Abs abs: Numbers, SIMPLE;
        /// The arcsine.
        Asin asin: Floats, TRIGONOMETRIC;
        /// Every bit flipped.
        BitwiseNot bitwise_not: Bits, SIMPLE;
        /// The cube root.
        Cbrt cbrt: Floats, POWER;
        /// Rounds up.
        Ceil ceil: Floats, SIMPLE;
        /// The cosine.
        Cos cos: Floats, TRIGONOMETRIC;
        /// The zeros above the highest set bit.
        CountLeadingZeros count_leading_zeros: Integers, SIMPLE;
        /// The error function.
        Erf erf: Floats, SERIES;
        /// e to the power.
        Exp exp: Floats, DIVIDE;
        /// 2 to the power.
        Exp2 exp2: Floats, DIVIDE;
        /// e to the power, less 1.
        Expm1 expm1: Floats, SERIES;
        /// Rounds down.
        Floor floor: Floats, SIMPLE;
        /// GELU, in its approximation by tanh.
        Gelu gelu: Floats, SERIES;
        /// GELU, by the error function.
        GeluErf gelu_erf: Floats, SERIES;
        /// The reciprocal.
        Inv inv: Floats, DIVIDE;
        /// Whether it is neither infinite nor NaN.
        IsFinite is_finite: Floats, SIMPLE => Bool;
        /// Whether it is infinite.
        IsInf is_inf: Floats, SIMPLE => Bool;
        /// Whether it is NaN.
        IsNan is_nan: Floats, SIMPLE => Bool;
        /// The natural logarithm.
        Log log: Floats, DIVIDE;
        /// The natural logarithm of 1 more.
        Log1p log1p: Floats, SERIES;
        /// The opposite truth.
        LogicalNot logical_not: Bools, SIMPLE;
        /// Rounds to the nearest integer, and halves to the even one.
        NearbyInt nearby_int: Floats, SIMPLE;
        /// The negative.
        Neg neg: Numbers, SIMPLE;
        /// The number of set bits.
        Popcount popcount: Integers, SIMPLE;
        /// Zero in place of anything negative.
        Relu relu: Numbers, SIMPLE;
        /// Rounds to the nearest integer, and halves away from zero.
        Round round: Floats, SIMPLE;
        /// The reciprocal of the square root.
        Rsqrt rsqrt: Floats, ROOT;
        /// The logistic function.
        Sigmoid sigmoid: Floats, ROOT;
        /// -1, 0 or 1. A NaN gives 0.
        Signum signum: Numbers, SIMPLE;
        /// The sine.
        Sin sin: Floats, TRIGONOMETRIC;
        /// The square root; of an integer, rounded down.
        Sqrt sqrt: Numbers, ROOT;
        /// The square.
        Square square: Numbers, SIMPLE;
        /// The tangent.
        Tan tan: Floats, TRIGONOMETRIC;
        /// The hyperbolic tangent.
        Tanh tanh: Floats, ROOT;
        /// Rounds towards zero.
        Trunc trunc: Floats, SIMPLE;
    }
}

operators! {
    /// An operator of two operands. Each is also a method of [`Expr`].
    BinaryOp binary {
        /// The sum.
        Add add: Numbers, SIMPLE;
        /// The angle of the point (second, first).
        Atan2 atan2: Floats, TRIGONOMETRIC;
        /// The bits in both.
        BitwiseAnd bitwise_and: Bits, SIMPLE;
        /// The bits in either.
        BitwiseOr bitwise_or: Bits, SIMPLE;
        /// The bits that agree.
        BitwiseXnor bitwise_xnor: Bits, SIMPLE;
        /// The bits that differ.
        BitwiseXor bitwise_xor: Bits, SIMPLE;
        /// The quotient; of integers, rounded towards zero.
        Div div: Numbers, DIVIDE;
        /// Whether they are equal.
        Eq eq: Any, SIMPLE => Bool;
        /// Whether the first is greater.
        Gt gt: Any, SIMPLE => Bool;
        /// Whether the first is greater or equal.
        Gteq gteq: Any, SIMPLE => Bool;
        /// `1 / first² - second`.
        InvStdDevToVariance inv_std_dev_to_variance: Floats, ROOT;
        /// Whether both are true.
        LogicalAnd logical_and: Bools, SIMPLE;
        /// Whether either is true.
        LogicalOr logical_or: Bools, SIMPLE;
        /// Whether the first is less.
        Lt lt: Any, SIMPLE => Bool;
        /// Whether the first is less or equal.
        Lteq lteq: Any, SIMPLE => Bool;
        /// The greater, ignoring one NaN.
        Max max: Any, SIMPLE;
        /// The lesser, ignoring one NaN.
        Min min: Any, SIMPLE;
        /// The product.
        Mul mul: Numbers, SIMPLE;
        /// Whether they differ.
        Neq neq: Any, SIMPLE => Bool;
        /// The first to the power of the second.
        Pow pow: Numbers, POWER;
        /// The remainder, with the sign of the first.
        Rem rem: Numbers, INTEGER_DIVIDE;
        /// Shifts towards the high bits.
        ShiftLeft shift_left: Integers, SIMPLE;
        /// Shifts towards the low bits, bringing in zeros.
        ShiftRight shift_right: Integers, SIMPLE;
        /// Shifts towards the low bits, keeping the sign.
        ShiftRightSignExtend shift_right_sign_extend: Integers, SIMPLE;
        /// The difference.
        Sub sub: Numbers, SIMPLE;
        /// `1 / sqrt(first + second)`.
        VarianceToInvStdDev variance_to_inv_std_dev: Floats, ROOT;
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
