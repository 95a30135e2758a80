// The expressions that `popops::map` computes.
#pragma once

#include "call.hpp"
#include "operator_names.hpp"

namespace popops {
namespace expr {

#define IPUPY_ENUMERATOR(enumerator, name) enumerator,
enum class UnaryOpType { IPUPY_UNARY_OPERATORS(IPUPY_ENUMERATOR) };
enum class BinaryOpType { IPUPY_BINARY_OPERATORS(IPUPY_ENUMERATOR) };
enum class TernaryOpType { IPUPY_TERNARY_OPERATORS(IPUPY_ENUMERATOR) };
#undef IPUPY_ENUMERATOR

} // namespace expr
} // namespace popops

namespace ipupy {

#define IPUPY_NAME(enumerator, name) name,
#define IPUPY_OPERATOR_NAME(Enum, LIST)                                                                      \
  inline const char *operatorName(popops::expr::Enum op) {                                                   \
    static const char *const names[] = {LIST(IPUPY_NAME)};                                                   \
    require(std::size_t(op) < sizeof names / sizeof *names, "this " #Enum " names no operator");             \
    return names[std::size_t(op)];                                                                           \
  }
IPUPY_OPERATOR_NAME(UnaryOpType, IPUPY_UNARY_OPERATORS)
IPUPY_OPERATOR_NAME(BinaryOpType, IPUPY_BINARY_OPERATORS)
IPUPY_OPERATOR_NAME(TernaryOpType, IPUPY_TERNARY_OPERATORS)
#undef IPUPY_OPERATOR_NAME
#undef IPUPY_NAME

} // namespace ipupy

namespace popops {
namespace expr {

/// A formula. All of its state is here, as terms in postfix order, so the classes below only construct one.
class Expr {
public:
  Expr(const Expr &) = default;
  Expr &operator=(const Expr &) = default;
  virtual ~Expr() {}

  std::unique_ptr<Expr> clone() const { return std::unique_ptr<Expr>(new Expr(*this)); }
  IpupySlice_Term raw() const { return {terms.data(), terms.size()}; }

protected:
  Expr(IpupyTermKind kind, std::initializer_list<const Expr *> operands) {
    for (const Expr *operand : operands)
      terms.insert(terms.end(), operand->terms.begin(), operand->terms.end());
    terms.push_back(IpupyTerm());
    root().kind = kind;
  }
  Expr(const char *name, std::initializer_list<const Expr *> operands)
      : Expr(IpupyTermKind_Operator, operands) {
    root().name = poplar::StringRef(name).raw();
  }

  IpupyTerm &root() { return terms.back(); }
  const IpupyTerm &root() const { return terms.back(); }

  std::vector<IpupyTerm> terms;
};

/// Holds any expression.
class Any : public Expr {
public:
  Any(const Expr &expr) : Expr(expr) {}
};

/// A number, which is cast to the type of the operands beside it.
class Const : public Expr {
public:
  template <class T, class = ipupy::IfNumber<T>> Const(T value) : Expr(IpupyTermKind_Constant, {}) {
    root().number = ipupy::number(value);
  }
  poplar::Type getType() const { return poplar::Type(root().number.type_code); }
};

/// A number that is a half if there is no other type beside it.
class ConstHalf : public Const {
public:
  ConstHalf(float value) : Const(value) { root().number.type_code = poplar::HALF.raw(); }
};

inline ConstHalf operator""_half(long double value) { return ConstHalf(static_cast<float>(value)); }

class Cast : public Expr {
public:
  Cast(const Expr &a, poplar::Type type) : Expr(IpupyTermKind_Cast, {&a}) { root().cast_to = type.raw(); }
};

/// One of the tensors that are given to `map`, counted from 1.
class PlaceHolder : public Expr {
public:
  PlaceHolder(unsigned index) : Expr(IpupyTermKind_Placeholder, {}) { root().index = index; }
  unsigned getIndex() const { return root().index; }
};

const PlaceHolder _1(1), _2(2), _3(3), _4(4), _5(5), _6(6), _7(7), _8(8), _9(9), _10(10), _11(11), _12(12),
    _13(13), _14(14), _15(15), _16(16), _17(17), _18(18), _19(19), _20(20);

class UnaryOp : public Expr {
public:
  UnaryOp(UnaryOpType op, const Expr &a) : Expr(ipupy::operatorName(op), {&a}) {}
};

class BinaryOp : public Expr {
public:
  BinaryOp(BinaryOpType op, const Expr &a, const Expr &b) : Expr(ipupy::operatorName(op), {&a, &b}) {}
};

class TernaryOp : public Expr {
public:
  TernaryOp(TernaryOpType op, const Expr &a, const Expr &b, const Expr &c)
      : Expr(ipupy::operatorName(op), {&a, &b, &c}) {}
};

#define IPUPY_UNARY(Class, op)                                                                               \
  struct Class : UnaryOp {                                                                                   \
    Class(const Expr &a) : UnaryOp(UnaryOpType::op, a) {}                                                    \
  };
#define IPUPY_BINARY(Class, op)                                                                              \
  struct Class : BinaryOp {                                                                                  \
    Class(const Expr &a, const Expr &b) : BinaryOp(BinaryOpType::op, a, b) {}                                \
  };
#define IPUPY_TERNARY(Class, op)                                                                             \
  struct Class : TernaryOp {                                                                                 \
    Class(const Expr &a, const Expr &b, const Expr &c) : TernaryOp(TernaryOpType::op, a, b, c) {}            \
  };
IPUPY_UNARY_CLASSES(IPUPY_UNARY)
IPUPY_BINARY_CLASSES(IPUPY_BINARY)
IPUPY_TERNARY_CLASSES(IPUPY_TERNARY)
#undef IPUPY_UNARY
#undef IPUPY_BINARY
#undef IPUPY_TERNARY

inline BitwiseNot operator~(const Expr &a) { return BitwiseNot(a); }
inline Not operator!(const Expr &a) { return Not(a); }
inline Neg operator-(const Expr &a) { return Neg(a); }

#define IPUPY_SYMBOL(symbol, Class)                                                                          \
  inline Class operator symbol(const Expr &a, const Expr &b) { return Class(a, b); }                         \
  template <class T> ipupy::IfNumber<T, Class> operator symbol(const Expr & a, T b) {                        \
    return Class(a, Const(b));                                                                               \
  }                                                                                                          \
  template <class T> ipupy::IfNumber<T, Class> operator symbol(T a, const Expr & b) {                        \
    return Class(Const(a), b);                                                                               \
  }
IPUPY_SYMBOL(+, Add)
IPUPY_SYMBOL(-, Sub)
IPUPY_SYMBOL(*, Mul)
IPUPY_SYMBOL(/, Divide)
IPUPY_SYMBOL(%, Rem)
IPUPY_SYMBOL(&, BitwiseAnd)
IPUPY_SYMBOL(|, BitwiseOr)
IPUPY_SYMBOL(^, BitwiseXor)
IPUPY_SYMBOL(<<, Shl)
IPUPY_SYMBOL(>>, Shr)
IPUPY_SYMBOL(==, Equal)
IPUPY_SYMBOL(!=, NotEqual)
IPUPY_SYMBOL(<, Lt)
IPUPY_SYMBOL(<=, Lte)
IPUPY_SYMBOL(>, Gt)
IPUPY_SYMBOL(>=, Gte)
IPUPY_SYMBOL(&&, And)
IPUPY_SYMBOL(||, Or)
#undef IPUPY_SYMBOL

} // namespace expr
} // namespace popops
