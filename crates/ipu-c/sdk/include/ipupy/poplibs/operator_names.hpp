// The names of the element-wise operators in popops, as lists that apply a macro to each.
// `make operators` generates this file from the operators' records. Do not edit it.
#pragma once

// clang-format off
#define IPUPY_UNARY_OPERATORS(X) \
  X(ABSOLUTE, "abs") \
  X(ASIN, "asin") \
  X(BITWISE_NOT, "bitwise_not") \
  X(CBRT, "cbrt") \
  X(CEIL, "ceil") \
  X(COS, "cos") \
  X(COUNT_LEADING_ZEROS, "count_leading_zeros") \
  X(ERF, "erf") \
  X(EXPONENT, "exp") \
  X(EXPONENT2, "exp2") \
  X(EXPONENT_MINUS_ONE, "expm1") \
  X(FLOOR, "floor") \
  X(GELU, "gelu") \
  X(GELU_ERF, "gelu_erf") \
  X(INVERSE, "inv") \
  X(IS_FINITE, "is_finite") \
  X(IS_INF, "is_inf") \
  X(IS_NAN, "is_nan") \
  X(LOGARITHM, "log") \
  X(LOGARITHM_ONE_PLUS, "log1p") \
  X(LOGICAL_NOT, "logical_not") \
  X(NEARBY_INT, "nearby_int") \
  X(NEGATE, "neg") \
  X(POPCOUNT, "popcount") \
  X(RELU, "relu") \
  X(ROUND, "round") \
  X(RSQRT, "rsqrt") \
  X(SIGMOID, "sigmoid") \
  X(SIGNUM, "signum") \
  X(SIN, "sin") \
  X(SQRT, "sqrt") \
  X(SQUARE, "square") \
  X(TAN, "tan") \
  X(TANH, "tanh") \
  X(TRUNC, "trunc")

#define IPUPY_UNARY_CLASSES(X) \
  X(Abs, ABSOLUTE) \
  X(Asin, ASIN) \
  X(BitwiseNot, BITWISE_NOT) \
  X(Cbrt, CBRT) \
  X(Ceil, CEIL) \
  X(Cos, COS) \
  X(Erf, ERF) \
  X(Exp, EXPONENT) \
  X(Exp2, EXPONENT2) \
  X(Expm1, EXPONENT_MINUS_ONE) \
  X(Floor, FLOOR) \
  X(GeluErf, GELU_ERF) \
  X(Inv, INVERSE) \
  X(IsFinite, IS_FINITE) \
  X(IsInf, IS_INF) \
  X(IsNaN, IS_NAN) \
  X(Log, LOGARITHM) \
  X(Log1p, LOGARITHM_ONE_PLUS) \
  X(Not, LOGICAL_NOT) \
  X(NearbyInt, NEARBY_INT) \
  X(Neg, NEGATE) \
  X(Round, ROUND) \
  X(Rsqrt, RSQRT) \
  X(Sigmoid, SIGMOID) \
  X(Signum, SIGNUM) \
  X(Sin, SIN) \
  X(Sqrt, SQRT) \
  X(Square, SQUARE) \
  X(Tan, TAN) \
  X(Tanh, TANH) \
  X(Trunc, TRUNC)

#define IPUPY_UNARY_FUNCTIONS(X) \
  X(abs, ABSOLUTE) \
  X(asin, ASIN) \
  X(bitwiseNot, BITWISE_NOT) \
  X(cbrt, CBRT) \
  X(ceil, CEIL) \
  X(cos, COS) \
  X(countLeadingZeros, COUNT_LEADING_ZEROS) \
  X(erf, ERF) \
  X(exp, EXPONENT) \
  X(exp2, EXPONENT2) \
  X(expm1, EXPONENT_MINUS_ONE) \
  X(floor, FLOOR) \
  X(geluErf, GELU_ERF) \
  X(inv, INVERSE) \
  X(isFinite, IS_FINITE) \
  X(log, LOGARITHM) \
  X(log1p, LOGARITHM_ONE_PLUS) \
  X(logicalNot, LOGICAL_NOT) \
  X(nearbyint, NEARBY_INT) \
  X(neg, NEGATE) \
  X(popcount, POPCOUNT) \
  X(round, ROUND) \
  X(rsqrt, RSQRT) \
  X(sigmoid, SIGMOID) \
  X(signum, SIGNUM) \
  X(sin, SIN) \
  X(sqrt, SQRT) \
  X(square, SQUARE) \
  X(tan, TAN) \
  X(tanh, TANH)

#define IPUPY_BINARY_OPERATORS(X) \
  X(ADD, "add") \
  X(ATAN2, "atan2") \
  X(BITWISE_AND, "bitwise_and") \
  X(BITWISE_OR, "bitwise_or") \
  X(BITWISE_XNOR, "bitwise_xnor") \
  X(BITWISE_XOR, "bitwise_xor") \
  X(DIVIDE, "div") \
  X(EQUAL, "eq") \
  X(GREATER_THAN, "gt") \
  X(GREATER_THAN_EQUAL, "gteq") \
  X(INV_STD_DEV_TO_VARIANCE, "inv_std_dev_to_variance") \
  X(LOGICAL_AND, "logical_and") \
  X(LOGICAL_OR, "logical_or") \
  X(LESS_THAN, "lt") \
  X(LESS_THAN_EQUAL, "lteq") \
  X(MAXIMUM, "max") \
  X(MINIMUM, "min") \
  X(MULTIPLY, "mul") \
  X(NOT_EQUAL, "neq") \
  X(POWER, "pow") \
  X(REMAINDER, "rem") \
  X(SHIFT_LEFT, "shift_left") \
  X(SHIFT_RIGHT, "shift_right") \
  X(SHIFT_RIGHT_SIGN_EXTEND, "shift_right_sign_extend") \
  X(SUBTRACT, "sub") \
  X(VARIANCE_TO_INV_STD_DEV, "variance_to_inv_std_dev")

#define IPUPY_BINARY_CLASSES(X) \
  X(Add, ADD) \
  X(Atan2, ATAN2) \
  X(BitwiseAnd, BITWISE_AND) \
  X(BitwiseOr, BITWISE_OR) \
  X(BitwiseXnor, BITWISE_XNOR) \
  X(BitwiseXor, BITWISE_XOR) \
  X(Divide, DIVIDE) \
  X(Equal, EQUAL) \
  X(Gt, GREATER_THAN) \
  X(Gte, GREATER_THAN_EQUAL) \
  X(InvStdDevToVariance, INV_STD_DEV_TO_VARIANCE) \
  X(And, LOGICAL_AND) \
  X(Or, LOGICAL_OR) \
  X(Lt, LESS_THAN) \
  X(Lte, LESS_THAN_EQUAL) \
  X(Max, MAXIMUM) \
  X(Min, MINIMUM) \
  X(Mul, MULTIPLY) \
  X(NotEqual, NOT_EQUAL) \
  X(Pow, POWER) \
  X(Rem, REMAINDER) \
  X(Shl, SHIFT_LEFT) \
  X(Shr, SHIFT_RIGHT) \
  X(ShrSE, SHIFT_RIGHT_SIGN_EXTEND) \
  X(Sub, SUBTRACT) \
  X(VarianceToInvStdDev, VARIANCE_TO_INV_STD_DEV)

#define IPUPY_BINARY_FUNCTIONS(X) \
  X(add, ADD) \
  X(atan2, ATAN2) \
  X(bitwiseAnd, BITWISE_AND) \
  X(bitwiseOr, BITWISE_OR) \
  X(bitwiseXnor, BITWISE_XNOR) \
  X(bitwiseXor, BITWISE_XOR) \
  X(div, DIVIDE) \
  X(eq, EQUAL) \
  X(gt, GREATER_THAN) \
  X(gteq, GREATER_THAN_EQUAL) \
  X(invStdDevToVariance, INV_STD_DEV_TO_VARIANCE) \
  X(logicalAnd, LOGICAL_AND) \
  X(logicalOr, LOGICAL_OR) \
  X(lt, LESS_THAN) \
  X(lteq, LESS_THAN_EQUAL) \
  X(max, MAXIMUM) \
  X(min, MINIMUM) \
  X(mul, MULTIPLY) \
  X(neq, NOT_EQUAL) \
  X(pow, POWER) \
  X(rem, REMAINDER) \
  X(shiftLeft, SHIFT_LEFT) \
  X(shiftRight, SHIFT_RIGHT) \
  X(shiftRightSignExtend, SHIFT_RIGHT_SIGN_EXTEND) \
  X(sub, SUBTRACT) \
  X(varianceToInvStdDev, VARIANCE_TO_INV_STD_DEV)

#define IPUPY_TERNARY_OPERATORS(X) \
  X(CLAMP, "clamp") \
  X(SELECT, "select")

#define IPUPY_TERNARY_CLASSES(X) \
  X(Clamp, CLAMP) \
  X(Select, SELECT)

#define IPUPY_TERNARY_FUNCTIONS(X) \
  X(clamp, CLAMP) \
  X(select, SELECT)
