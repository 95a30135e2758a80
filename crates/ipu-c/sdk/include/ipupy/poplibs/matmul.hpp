// Products of matrices, and of groups of them.
#pragma once

#include "call.hpp"

namespace poplin {

/// A graph remembers its plans itself, so a cache holds nothing.
class PlanningCache {};
namespace matmul {
class PlanningCache : public poplin::PlanningCache {};
} // namespace matmul

inline poplar::Tensor matMul(poplar::Graph &graph, const poplar::Tensor &a, const poplar::Tensor &b,
                             poplar::program::Sequence &prog, const poplar::Type &outputType,
                             const poplar::DebugContext &debugContext = {},
                             const poplar::OptionFlags &options = {}, PlanningCache * = nullptr) {
  return poplar::Tensor::adopt(ipupy_poplin_matmul(ipupy::call(graph, prog, debugContext), a.raw(), b.raw(),
                                                   nullptr, {outputType.raw(), options.raw()}));
}
inline poplar::Tensor matMul(poplar::Graph &graph, const poplar::Tensor &a, const poplar::Tensor &b,
                             poplar::program::Sequence &prog, const poplar::DebugContext &debugContext = {},
                             const poplar::OptionFlags &options = {}, PlanningCache * = nullptr) {
  return matMul(graph, a, b, prog, poplar::Type(), debugContext, options);
}
inline poplar::Tensor matMulGrouped(poplar::Graph &graph, const poplar::Tensor &a, const poplar::Tensor &b,
                                    poplar::program::Sequence &prog, const poplar::Type &outputType,
                                    const poplar::DebugContext &debugContext = {},
                                    const poplar::OptionFlags &options = {}, PlanningCache * = nullptr) {
  return matMul(graph, a, b, prog, outputType, debugContext, options);
}

inline void matMulWithOutput(poplar::Graph &graph, const poplar::Tensor &a, const poplar::Tensor &b,
                             const poplar::Tensor &out, poplar::program::Sequence &prog,
                             const poplar::DebugContext &debugContext = {},
                             const poplar::OptionFlags &options = {}, PlanningCache * = nullptr) {
  poplar::Tensor::adopt(ipupy_poplin_matmul(ipupy::call(graph, prog, debugContext), a.raw(), b.raw(),
                                            out.raw(), {out.elementType().raw(), options.raw()}));
}
inline void matMulGroupedWithOutput(poplar::Graph &graph, const poplar::Tensor &a, const poplar::Tensor &b,
                                    const poplar::Tensor &out, poplar::program::Sequence &prog,
                                    const poplar::DebugContext &debugContext = {},
                                    const poplar::OptionFlags &options = {}, PlanningCache * = nullptr) {
  matMulWithOutput(graph, a, b, out, prog, debugContext, options);
}

/// `sum += scale * a * b`.
inline void matMulAcc(poplar::Graph &graph, const poplar::Tensor &sum, const ipupy::Operand &scale,
                      const poplar::Tensor &a, const poplar::Tensor &b, poplar::program::Sequence &prog,
                      const poplar::DebugContext &debugContext = {}, const poplar::OptionFlags &options = {},
                      PlanningCache * = nullptr) {
  ipupy_poplin_matmul_acc(ipupy::call(graph, prog, debugContext), sum.raw(), scale.raw(), a.raw(), b.raw(),
                          {0, options.raw()});
  ipupy::check();
}
inline void matMulGroupedAcc(poplar::Graph &graph, const poplar::Tensor &sum, const ipupy::Operand &scale,
                             const poplar::Tensor &a, const poplar::Tensor &b,
                             poplar::program::Sequence &prog, const poplar::DebugContext &debugContext = {},
                             const poplar::OptionFlags &options = {}, PlanningCache * = nullptr) {
  matMulAcc(graph, sum, scale, a, b, prog, debugContext, options);
}

// Each of these makes a variable that is laid out for one part of a product.
#define IPUPY_MATMUL_TENSOR(name, part)                                                                      \
  inline poplar::Tensor name(poplar::Graph &graph, const poplar::Type &inputType,                            \
                             const poplar::Type &outputType, const std::vector<std::size_t> &aShape,         \
                             const std::vector<std::size_t> &bShape,                                         \
                             const poplar::DebugContext &debugContext = {},                                  \
                             const poplar::OptionFlags &options = {}, PlanningCache * = nullptr) {           \
    return poplar::Tensor::adopt(ipupy_poplin_matmul_tensor(                                                 \
        graph.raw(), part, inputType.raw(), ipupy::sizes(aShape), ipupy::sizes(bShape),                      \
        {outputType.raw(), options.raw()}, debugContext.raw()));                                             \
  }                                                                                                          \
  inline poplar::Tensor name(poplar::Graph &graph, const poplar::Type &type,                                 \
                             const std::vector<std::size_t> &aShape, const std::vector<std::size_t> &bShape, \
                             const poplar::DebugContext &debugContext = {},                                  \
                             const poplar::OptionFlags &options = {}, PlanningCache * = nullptr) {           \
    return name(graph, type, type, aShape, bShape, debugContext, options);                                   \
  }
IPUPY_MATMUL_TENSOR(createMatMulInputLHS, 0)
IPUPY_MATMUL_TENSOR(createMatMulInputRHS, 1)
IPUPY_MATMUL_TENSOR(createMatMulOutput, 2)
IPUPY_MATMUL_TENSOR(createMatMulGroupedInputLHS, 0)
IPUPY_MATMUL_TENSOR(createMatMulGroupedInputRHS, 1)
IPUPY_MATMUL_TENSOR(createMatMulGroupedOutput, 2)
#undef IPUPY_MATMUL_TENSOR

inline poplar::Tensor preArrangeMatMulInputRHS(poplar::Graph &graph, const std::vector<std::size_t> &aShape,
                                               const poplar::Tensor &b, poplar::program::Sequence &prog,
                                               const poplar::Type &outputType,
                                               const poplar::DebugContext &debugContext = {},
                                               const poplar::OptionFlags &options = {},
                                               PlanningCache * = nullptr) {
  const poplar::Tensor arranged =
      createMatMulInputRHS(graph, b.elementType(), outputType, aShape, b.shape(), debugContext, options);
  prog.add(poplar::program::Copy(b, arranged, false, debugContext));
  return arranged;
}
inline poplar::Tensor preArrangeMatMulInputRHS(poplar::Graph &graph, const std::vector<std::size_t> &aShape,
                                               const poplar::Tensor &b, poplar::program::Sequence &prog,
                                               const poplar::DebugContext &debugContext = {},
                                               const poplar::OptionFlags &options = {},
                                               PlanningCache * = nullptr) {
  return preArrangeMatMulInputRHS(graph, aShape, b, prog, b.elementType(), debugContext, options);
}
inline poplar::Tensor
preArrangeMatMulGroupedInputRHS(poplar::Graph &graph, const std::vector<std::size_t> &aShape,
                                const poplar::Tensor &b, poplar::program::Sequence &prog,
                                const poplar::Type &outputType, const poplar::DebugContext &debugContext = {},
                                const poplar::OptionFlags &options = {}, PlanningCache * = nullptr) {
  return preArrangeMatMulInputRHS(graph, aShape, b, prog, outputType, debugContext, options);
}

inline poplar::Tensor transposeGroupedMatrix(const poplar::Tensor &matrices) {
  return matrices.dimShuffle({0, 2, 1});
}

inline void matMulReportPlan(std::ostream &out, const poplar::Graph &graph, const poplar::Type &inputType,
                             const poplar::Type &outputType, const std::vector<std::size_t> &aShape,
                             const std::vector<std::size_t> &bShape, const poplar::OptionFlags &options = {},
                             PlanningCache * = nullptr) {
  out << ipupy::Object(ipupy_poplin_matmul_plan(graph.raw(), inputType.raw(), ipupy::sizes(aShape),
                                                ipupy::sizes(bShape), {outputType.raw(), options.raw()}))
             .text();
}
inline void matMulGroupedReportPlan(std::ostream &out, const poplar::Graph &graph,
                                    const poplar::Type &inputType, const poplar::Type &outputType,
                                    const std::vector<std::size_t> &aShape,
                                    const std::vector<std::size_t> &bShape,
                                    const poplar::OptionFlags &options = {}, PlanningCache * = nullptr) {
  matMulReportPlan(out, graph, inputType, outputType, aShape, bShape, options);
}
inline void matmulValidateOptions(const poplar::OptionFlags &options) {
  ipupy_poplin_matmul_check_options({0, options.raw()});
  ipupy::check();
}

} // namespace poplin
