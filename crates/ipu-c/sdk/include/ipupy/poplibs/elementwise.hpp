// `popops::map`, casts, and a function for each operator in three forms: plain, in place, and with an output.
#pragma once

#include "expr.hpp"

namespace ipupy {

/// Computes into `out`, or into a new tensor if that is null. `defaultName` is for steps that were given
/// none.
inline poplar::Tensor map(poplar::Graph &graph, const popops::expr::Expr &expr,
                          const std::vector<poplar::Tensor> &ts, IpupyHandle out,
                          poplar::program::Sequence &prog, const poplar::DebugContext &debugContext,
                          const poplar::OptionFlags &options = {}, const char *defaultName = "") {
  const poplar::DebugContext named(debugContext, debugContext.getPathName().empty() ? defaultName : "");
  return poplar::Tensor::adopt(
      ipupy_popops_map(call(graph, prog, named), expr.raw(), handles(ts), out, options.raw()));
}

/// One operator with its operands, any of which may be a number.
class Application : public popops::expr::Expr {
public:
  Application(popops::expr::UnaryOpType op, const Operand &a) : Application(operatorName(op), {&a}) {}
  Application(popops::expr::BinaryOpType op, const Operand &a, const Operand &b)
      : Application(operatorName(op), {&a, &b}) {}
  Application(popops::expr::TernaryOpType op, const Operand &a, const Operand &b, const Operand &c)
      : Application(operatorName(op), {&a, &b, &c}) {}

  poplar::Tensor compute(poplar::Graph &graph, IpupyHandle out, poplar::program::Sequence &prog,
                         const poplar::DebugContext &debugContext, const poplar::OptionFlags &options) const {
    return map(graph, *this, tensors, out, prog, debugContext, options, root().name.data);
  }

private:
  Application(const char *name, std::initializer_list<const Operand *> operands) : Expr(name, {}) {
    for (const Operand *operand : operands) {
      IpupyTerm term = IpupyTerm();
      term.kind = operand->tensor.valid() ? IpupyTermKind_Placeholder : IpupyTermKind_Number;
      term.number = operand->value;
      if (operand->tensor.valid()) tensors.push_back(operand->tensor);
      term.index = std::uint32_t(tensors.size());
      terms.insert(terms.end() - 1, term);
    }
  }

  std::vector<poplar::Tensor> tensors;
};

} // namespace ipupy

// The parameters that end each element-wise call, and the arguments that pass them on.
#define IPUPY_LAST_PARAMETERS                                                                                \
  poplar::program::Sequence &prog, const poplar::DebugContext &debugContext = {},                            \
                                                              const poplar::OptionFlags &options = {}
#define IPUPY_LAST_ARGUMENTS prog, debugContext, options

namespace popops {

/// Computes an expression in one step. The result is mapped like its first full-size input.
inline poplar::Tensor map(poplar::Graph &graph, const expr::Expr &expr, const std::vector<poplar::Tensor> &ts,
                          IPUPY_LAST_PARAMETERS) {
  return ipupy::map(graph, expr, ts, nullptr, IPUPY_LAST_ARGUMENTS);
}

inline void mapWithOutput(poplar::Graph &graph, const expr::Expr &expr, const std::vector<poplar::Tensor> &ts,
                          const poplar::Tensor &out, IPUPY_LAST_PARAMETERS) {
  ipupy::map(graph, expr, ts, ipupy::output(out), IPUPY_LAST_ARGUMENTS);
}

/// The result replaces the first tensor.
inline void mapInPlace(poplar::Graph &graph, const expr::Expr &expr, const std::vector<poplar::Tensor> &ts,
                       IPUPY_LAST_PARAMETERS) {
  ipupy::require(!ts.empty(), "mapInPlace needs a tensor to write to");
  mapWithOutput(graph, expr, ts, ts[0], IPUPY_LAST_ARGUMENTS);
}

/// Computes several expressions, in a step for each.
inline std::vector<poplar::Tensor> map(poplar::Graph &graph, const std::vector<expr::Any> &exprs,
                                       const std::vector<poplar::Tensor> &ts, IPUPY_LAST_PARAMETERS) {
  std::vector<poplar::Tensor> results;
  for (const expr::Expr &each : exprs) results.push_back(map(graph, each, ts, IPUPY_LAST_ARGUMENTS));
  return results;
}

/// All of the expressions read their inputs before any output is written.
inline void mapWithOutput(poplar::Graph &graph, const std::vector<expr::Any> &exprs,
                          const std::vector<poplar::Tensor> &ts, const std::vector<poplar::Tensor> &outs,
                          IPUPY_LAST_PARAMETERS) {
  ipupy::require(exprs.size() == outs.size(), "mapWithOutput needs one output for each expression");
  poplar::program::Sequence steps;
  const auto results = map(graph, exprs, ts, steps, debugContext, options);
  for (std::size_t i = 0; i < outs.size(); ++i) steps.add(poplar::program::Copy(results[i], outs[i]));
  prog.add(steps);
}

/// The results replace the first tensors.
inline void mapInPlace(poplar::Graph &graph, const std::vector<expr::Any> &exprs,
                       const std::vector<poplar::Tensor> &ts, IPUPY_LAST_PARAMETERS) {
  ipupy::require(exprs.size() <= ts.size(), "mapInPlace needs a tensor to write to for each expression");
  const std::vector<poplar::Tensor> outs(ts.data(), ts.data() + exprs.size());
  mapWithOutput(graph, exprs, ts, outs, IPUPY_LAST_ARGUMENTS);
}

// Defines the three forms of a call, given its parameters and the arguments of its Application, each in
// brackets.
#define IPUPY_UNWRAP(...) __VA_ARGS__
#define IPUPY_FORMS(name, parameters, arguments)                                                             \
  inline poplar::Tensor name(poplar::Graph &graph, IPUPY_UNWRAP parameters, IPUPY_LAST_PARAMETERS) {         \
    return ipupy::Application arguments.compute(graph, nullptr, IPUPY_LAST_ARGUMENTS);                       \
  }                                                                                                          \
  inline void name##InPlace(poplar::Graph &graph, IPUPY_UNWRAP parameters, IPUPY_LAST_PARAMETERS) {          \
    ipupy::Application arguments.compute(graph, ipupy::output(a), IPUPY_LAST_ARGUMENTS);                     \
  }                                                                                                          \
  inline void name##WithOutput(poplar::Graph &graph, IPUPY_UNWRAP parameters, const poplar::Tensor &out,     \
                               IPUPY_LAST_PARAMETERS) {                                                      \
    ipupy::Application arguments.compute(graph, ipupy::output(out), IPUPY_LAST_ARGUMENTS);                   \
  }

IPUPY_FORMS(map, (expr::UnaryOpType op, const poplar::Tensor &a), (op, a))
IPUPY_FORMS(map, (expr::BinaryOpType op, const poplar::Tensor &a, const poplar::Tensor &b), (op, a, b))
IPUPY_FORMS(map,
            (expr::TernaryOpType op, const poplar::Tensor &a, const poplar::Tensor &b,
             const poplar::Tensor &c),
            (op, a, b, c))

// Programs take the addresses of these, so the form for two tensors stays beside the one that also takes
// numbers.
#define IPUPY_UNARY(name, op) IPUPY_FORMS(name, (const poplar::Tensor &a), (expr::UnaryOpType::op, a))
#define IPUPY_BINARY(name, op)                                                                               \
  IPUPY_FORMS(name, (const poplar::Tensor &a, const poplar::Tensor &b), (expr::BinaryOpType::op, a, b))      \
  IPUPY_FORMS(name, (const ipupy::Operand &a, const ipupy::Operand &b), (expr::BinaryOpType::op, a, b))
#define IPUPY_TERNARY(name, op)                                                                              \
  IPUPY_FORMS(name, (const poplar::Tensor &a, const poplar::Tensor &b, const poplar::Tensor &c),             \
              (expr::TernaryOpType::op, a, b, c))
IPUPY_UNARY_FUNCTIONS(IPUPY_UNARY)
IPUPY_BINARY_FUNCTIONS(IPUPY_BINARY)
IPUPY_TERNARY_FUNCTIONS(IPUPY_TERNARY)
#undef IPUPY_UNARY
#undef IPUPY_BINARY
#undef IPUPY_TERNARY
#undef IPUPY_FORMS
#undef IPUPY_UNWRAP
#undef IPUPY_LAST_PARAMETERS
#undef IPUPY_LAST_ARGUMENTS

// These two work in float, and give the result in a type of the caller's choice.
#define IPUPY_CONVERSION(name, Class)                                                                        \
  inline poplar::Tensor name(poplar::Graph &graph, const poplar::Tensor &src, const poplar::Tensor &epsilon, \
                             poplar::program::Sequence &prog, poplar::Type dstType,                          \
                             const poplar::DebugContext &debugContext = {}) {                                \
    const expr::Class result(expr::Cast(expr::_1, poplar::FLOAT), expr::Cast(expr::_2, poplar::FLOAT));      \
    return map(graph, expr::Cast(result, dstType), {src, epsilon}, prog, debugContext);                      \
  }                                                                                                          \
  inline poplar::Tensor name(poplar::Graph &graph, const poplar::Tensor &src, float epsilon,                 \
                             poplar::program::Sequence &prog, poplar::Type dstType,                          \
                             const poplar::DebugContext &debugContext = {}) {                                \
    const expr::Class result(expr::Cast(expr::_1, poplar::FLOAT), expr::Const(epsilon));                     \
    return map(graph, expr::Cast(result, dstType), {src}, prog, debugContext);                               \
  }
IPUPY_CONVERSION(varianceToInvStdDev, VarianceToInvStdDev)
IPUPY_CONVERSION(invStdDevToVariance, InvStdDevToVariance)
#undef IPUPY_CONVERSION

inline poplar::Tensor cast(poplar::Graph &graph, const poplar::Tensor &src, const poplar::Type &dstType,
                           poplar::program::Sequence &prog, const poplar::DebugContext &debugContext = {}) {
  return ipupy::map(graph, expr::Cast(expr::_1, dstType), {src}, nullptr, prog, debugContext, {}, "cast");
}

inline void castWithOutput(poplar::Graph &graph, const poplar::Tensor &src, const poplar::Tensor &dst,
                           poplar::program::Sequence &prog, const poplar::DebugContext &debugContext = {}) {
  ipupy::map(graph, expr::Cast(expr::_1, dst.elementType()), {src}, dst.raw(), prog, debugContext, {},
             "cast");
}

inline poplar::program::Program cast(poplar::Graph &graph, poplar::Tensor src, poplar::Tensor dst,
                                     const poplar::DebugContext &debugContext = {}) {
  poplar::program::Sequence steps;
  castWithOutput(graph, src, dst, steps, debugContext);
  return poplar::program::Program(steps);
}

inline void cast(poplar::Graph &graph, poplar::Tensor src, poplar::Tensor dst, poplar::ComputeSet cs) {
  poplar::program::Sequence steps;
  castWithOutput(graph, src, dst, steps, poplar::SourceLocation());
  ipupy::addToComputeSet(graph, cs, steps);
}

inline poplar::Tensor cast(poplar::Graph &graph, poplar::Tensor src, const poplar::Type &dstType,
                           poplar::ComputeSet cs, const poplar::DebugContext &debugContext = {}) {
  poplar::program::Sequence steps;
  const poplar::Tensor result = cast(graph, src, dstType, steps, debugContext);
  ipupy::addToComputeSet(graph, cs, steps);
  return result;
}

inline poplar::Tensor cast(poplar::Graph &graph, const poplar::Tensor &src, const poplar::Type &dstType,
                           const poplar::Tensor &metadata, poplar::program::Sequence &prog,
                           const poplar::DebugContext &debugContext = {}) {
  const poplar::Tensor dst = graph.clone(dstType, metadata, src, debugContext);
  castWithOutput(graph, src, dst, prog, debugContext);
  return dst;
}

inline poplar::Tensor cast(poplar::Graph &graph, poplar::Tensor src, const poplar::Type &dstType,
                           const poplar::Tensor &metadata, poplar::ComputeSet cs,
                           const poplar::DebugContext &debugContext = {}) {
  const poplar::Tensor dst = graph.clone(dstType, metadata, src, debugContext);
  cast(graph, src, dst, cs);
  return dst;
}

/// A tensor that is mapped as the result of an element-wise operation on these inputs would be.
inline poplar::Tensor createOutputForElementWiseOp(poplar::Graph &graph,
                                                   const std::vector<poplar::Tensor> &inputs,
                                                   const poplar::Type &outputType,
                                                   const poplar::DebugContext &debugContext = {}) {
  ipupy::require(!inputs.empty(), "createOutputForElementWiseOp needs at least one input");
  expr::Any all = expr::Cast(expr::_1, poplar::BOOL);
  for (unsigned i = 2; i <= inputs.size(); ++i) all = all && expr::Cast(expr::PlaceHolder(i), poplar::BOOL);
  poplar::program::Sequence neverRun;
  return map(graph, expr::Cast(all, outputType), inputs, neverRun, debugContext);
}

} // namespace popops
