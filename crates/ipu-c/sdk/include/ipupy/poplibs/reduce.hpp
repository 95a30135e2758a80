// Reductions, and the tests of a whole tensor that are made of them.
#pragma once

#include "elementwise.hpp"

namespace popops {

enum class Operation { ADD, MUL, MIN, MAX, LOGICAL_AND, LOGICAL_OR, SQUARE_ADD, LOG_ADD };

inline std::ostream &operator<<(std::ostream &stream, const Operation &op) {
  static const char *const names[] = {"ADD",         "MUL",        "MIN",        "MAX",
                                      "LOGICAL_AND", "LOGICAL_OR", "SQUARE_ADD", "LOG_ADD"};
  ipupy::require(std::size_t(op) < sizeof names / sizeof *names, "this Operation names no operation");
  return stream << names[std::size_t(op)];
}

inline std::istream &operator>>(std::istream &stream, Operation &op) {
  std::string word;
  stream >> word;
  for (int value = 0; value <= int(Operation::LOG_ADD); ++value) {
    std::ostringstream name;
    name << Operation(value);
    if (name.str() == word) {
      op = Operation(value);
      return stream;
    }
  }
  throw poputil::poplibs_error("there is no popops::Operation \"" + word + '"');
}

/// A sum can be multiplied by `scale`, and with `update` it is added to the output.
struct ReduceParams {
  ReduceParams() : ReduceParams(Operation::ADD) {}
  ReduceParams(Operation operation, bool updates = false) : op(operation), update(updates), useScale(false) {}
  ReduceParams(Operation operation, bool updates, poplar::Tensor factor)
      : op(operation), update(updates), useScale(true), scale(factor) {}
  /// A number for the scale would otherwise be taken for `update`.
  ReduceParams(Operation, float, bool = false) = delete;

  Operation op;
  bool update;
  bool useScale;
  poplar::Tensor scale;
};

} // namespace popops

namespace ipupy {

inline poplar::Tensor reduce(poplar::Graph &graph, const poplar::Tensor &in, const poplar::Type &outType,
                             IpupyHandle out, const std::vector<std::size_t> &dims,
                             const popops::ReduceParams &params, poplar::program::Sequence &prog,
                             const poplar::DebugContext &debugContext, const poplar::OptionFlags &options) {
  const Operand scale = params.useScale ? Operand(params.scale) : Operand();
  return poplar::Tensor::adopt(ipupy_popops_reduce(call(graph, prog, debugContext), in.raw(), sizes(dims),
                                                   {std::uint32_t(params.op), params.update, scale.raw()},
                                                   outType.raw(), out, options.raw()));
}

inline void addStages(poplar::Graph &graph, std::vector<poplar::ComputeSet> &css,
                      const poplar::program::Sequence &steps, const poplar::DebugContext &debugContext) {
  css = Object(ipupy_add_to_compute_sets(graph.raw(), handles(css), steps.raw(), debugContext.raw()))
            .list<poplar::ComputeSet>();
}

} // namespace ipupy

namespace popops {

inline poplar::Tensor reduce(poplar::Graph &graph, const poplar::Tensor &in, const poplar::Type &outType,
                             const std::vector<std::size_t> &dims, ReduceParams params,
                             poplar::program::Sequence &prog, const poplar::DebugContext &debugContext = {},
                             const poplar::OptionFlags &options = {}) {
  return ipupy::reduce(graph, in, outType, nullptr, dims, params, prog, debugContext, options);
}

inline poplar::Tensor reduce(poplar::Graph &graph, const poplar::Tensor &in,
                             const std::vector<std::size_t> &dims, ReduceParams params,
                             poplar::program::Sequence &prog, const poplar::DebugContext &debugContext = {},
                             const poplar::OptionFlags &options = {}) {
  return reduce(graph, in, in.elementType(), dims, params, prog, debugContext, options);
}

/// If `out` is not fully mapped, this maps it linearly.
inline void reduceWithOutput(poplar::Graph &graph, const poplar::Tensor &in, const poplar::Tensor &out,
                             const std::vector<std::size_t> &dims, ReduceParams params,
                             poplar::program::Sequence &prog, const poplar::DebugContext &debugContext = {},
                             const poplar::OptionFlags &options = {}) {
  ipupy::reduce(graph, in, out.elementType(), out.raw(), dims, params, prog, debugContext, options);
}

// These forms add their stages to `css`, and append compute sets to it if it has too few. The caller executes
// them in order.

inline poplar::Tensor reduce(poplar::Graph &graph, const poplar::Tensor &in, const poplar::Type &outType,
                             const std::vector<std::size_t> &dims, ReduceParams params,
                             std::vector<poplar::ComputeSet> &css,
                             const poplar::DebugContext &debugContext = {},
                             const poplar::OptionFlags &options = {}) {
  poplar::program::Sequence steps;
  const poplar::Tensor result = reduce(graph, in, outType, dims, params, steps, debugContext, options);
  ipupy::addStages(graph, css, steps, debugContext);
  return result;
}

inline poplar::Tensor reduce(poplar::Graph &graph, const poplar::Tensor &in,
                             const std::vector<std::size_t> &dims, ReduceParams params,
                             std::vector<poplar::ComputeSet> &css,
                             const poplar::DebugContext &debugContext = {},
                             const poplar::OptionFlags &options = {}) {
  return reduce(graph, in, in.elementType(), dims, params, css, debugContext, options);
}

inline void reduceWithOutput(poplar::Graph &graph, const poplar::Tensor &in, const poplar::Tensor &out,
                             const std::vector<std::size_t> &dims, ReduceParams params,
                             std::vector<poplar::ComputeSet> &css,
                             const poplar::DebugContext &debugContext = {},
                             const poplar::OptionFlags &options = {}) {
  poplar::program::Sequence steps;
  reduceWithOutput(graph, in, out, dims, params, steps, debugContext, options);
  ipupy::addStages(graph, css, steps, debugContext);
}

/// One of the reductions of `reduceMany`.
struct SingleReduceOp {
  SingleReduceOp(poplar::Tensor input, std::vector<std::size_t> dimensions, ReduceParams parameters,
                 poplar::Type type, std::string name = "")
      : in(input), dims(dimensions), params(parameters), useOutType(true), outType(type), debugName(name) {}
  SingleReduceOp(poplar::Tensor input, std::vector<std::size_t> dimensions, ReduceParams parameters,
                 std::string name = "")
      : in(input), dims(dimensions), params(parameters), useOutType(false), debugName(name) {}

  poplar::Tensor in;
  std::vector<std::size_t> dims;
  ReduceParams params;
  bool useOutType;
  poplar::Type outType;
  std::string debugName;
};

/// Carries out the reductions one after another. If `outputs` is empty, it receives new tensors.
inline void reduceMany(poplar::Graph &graph, const std::vector<SingleReduceOp> &reductions,
                       std::vector<poplar::Tensor> &outputs, poplar::program::Sequence &prog,
                       const poplar::DebugContext &debugContext = {},
                       const poplar::OptionFlags &options = {}) {
  ipupy::require(outputs.empty() || outputs.size() == reductions.size(),
                 "reduceMany needs an output for each reduction, or none");
  poplar::program::Sequence steps;
  std::vector<poplar::Tensor> results;
  for (std::size_t i = 0; i < reductions.size(); ++i) {
    const SingleReduceOp &each = reductions[i];
    const poplar::DebugContext named(debugContext, each.debugName);
    const poplar::Type type = each.useOutType ? each.outType : each.in.elementType();
    if (outputs.empty())
      results.push_back(reduce(graph, each.in, type, each.dims, each.params, steps, named, options));
    else reduceWithOutput(graph, each.in, outputs[i], each.dims, each.params, steps, named, options);
  }
  prog.add(steps);
  outputs.insert(outputs.end(), results.begin(), results.end());
}

/// Whether every element of a tensor of bools is true.
inline poplar::Tensor allTrue(poplar::Graph &graph, poplar::Tensor A, poplar::program::Sequence &prog,
                              const poplar::DebugContext &debugContext = {}) {
  return reduce(graph, A.flatten(), {0}, Operation::LOGICAL_AND, prog, debugContext);
}

inline poplar::Tensor hasNaN(poplar::Graph &graph, const poplar::Tensor &src, poplar::program::Sequence &prog,
                             const poplar::DebugContext &debugContext = {}) {
  const poplar::Tensor each = map(graph, expr::IsNaN(expr::_1), {src}, prog, debugContext);
  return reduce(graph, each.flatten(), {0}, Operation::LOGICAL_OR, prog, debugContext);
}

inline poplar::Tensor hasNaNOrInf(poplar::Graph &graph, const poplar::Tensor &src,
                                  poplar::program::Sequence &prog,
                                  const poplar::DebugContext &debugContext = {}) {
  const poplar::Tensor each = map(graph, !expr::IsFinite(expr::_1), {src}, prog, debugContext);
  return reduce(graph, each.flatten(), {0}, Operation::LOGICAL_OR, prog, debugContext);
}

} // namespace popops
