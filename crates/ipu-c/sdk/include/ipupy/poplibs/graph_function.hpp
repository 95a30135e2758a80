// Functions with tensors for arguments. The body is built once, on clones, and each call copies in and out.
#pragma once

#include "call.hpp"

namespace poputil {
namespace graphfn {

enum ArgType { InputArg, OutputArg, InOutArg, CreatedArg };

struct ArgSig {
  ArgSig(ArgType kind, poplar::Tensor similar, std::string name)
      : type(kind), similarTensor(similar), debugName(name) {}

  ArgType type;
  poplar::Tensor similarTensor;
  std::string debugName;
};

typedef std::vector<ArgSig> Signature;

inline ArgSig input(poplar::Tensor similar, std::string debugName = "") {
  return {InputArg, similar, debugName};
}
inline ArgSig inout(poplar::Tensor similar, std::string debugName = "") {
  return {InOutArg, similar, debugName};
}
inline ArgSig output(poplar::Tensor similar, std::string debugName = "") {
  return {OutputArg, similar, debugName};
}
/// An argument that the body makes. Each call replaces its own argument with a copy of that.
inline ArgSig created(std::string debugName = "") { return {CreatedArg, poplar::Tensor(), debugName}; }

} // namespace graphfn
} // namespace poputil

namespace ipupy {

/// What the three kinds of function share. Their constructors are templates, which keeps this header quick to
/// compile.
class GraphFunction {
protected:
  typedef std::vector<poplar::Tensor> Tensors;
  typedef poplar::program::Sequence Sequence;

  GraphFunction(poplar::Graph &owner, const poputil::graphfn::Signature &sig,
                const poplar::DebugContext &debugContext)
      : graph(owner), signature(sig), name(debugContext.getPathName()) {
    for (const auto &argument : sig) {
      const bool isCreated = argument.type == poputil::graphfn::CreatedArg;
      parameters.push_back(isCreated
                               ? poplar::Tensor()
                               : graph.clone(argument.similarTensor, {debugContext, argument.debugName}));
    }
  }

  /// Calls the function that builds the body, with its name as a last argument if it takes one.
  template <class F, class... Args>
  auto build(int, F &f, Args &...args)
      -> decltype(f(args..., std::declval<const poplar::DebugNameAndId &>())) {
    return f(args..., name);
  }
  template <class F, class... Args> auto build(long, F &f, Args &...args) -> decltype(f(args...)) {
    return f(args...);
  }

  void finish(const poplar::program::Program &body, bool inlined) {
    if (inlined) invocation = body;
    else invocation = poplar::program::Call(graph.addFunction(body));
  }

  void invoke(Tensors &args, Sequence &prog, const poplar::DebugContext &debugContext) {
    using namespace poputil::graphfn;
    require(args.size() == signature.size(), "a function needs one argument for each in its signature");
    Sequence steps;
    for (std::size_t i = 0; i < args.size(); ++i)
      if (signature[i].type == InputArg || signature[i].type == InOutArg)
        steps.add(poplar::program::Copy(args[i], parameters[i], false, debugContext));
    steps.add(invocation);
    for (std::size_t i = 0; i < args.size(); ++i) {
      if (signature[i].type == CreatedArg)
        args[i] = graph.clone(parameters[i], {debugContext, signature[i].debugName});
      if (signature[i].type != InputArg)
        steps.add(poplar::program::Copy(parameters[i], args[i], false, debugContext));
    }
    prog.add(steps);
  }

  poplar::Graph &graph;
  poputil::graphfn::Signature signature;
  poplar::DebugNameAndId name;
  Tensors parameters;
  poplar::program::Program invocation;
};

} // namespace ipupy

namespace poputil {
namespace graphfn {

/// `f` takes the parameters, and a Sequence to add the body to.
class VoidFunction : ipupy::GraphFunction {
public:
  template <class F>
  VoidFunction(poplar::Graph &owner, Signature sig, F f, bool inlined = false,
               const poplar::DebugContext &debugContext = {})
      : GraphFunction(owner, sig, debugContext) {
    Sequence body;
    build(0, f, parameters, body);
    finish(body, inlined);
  }

  void operator()(std::vector<poplar::Tensor> &args, poplar::program::Sequence &prog,
                  const poplar::DebugContext &debugContext = {}) {
    invoke(args, prog, debugContext);
  }
};

/// `f` takes the parameters, and returns the body.
class ProgramFunction : ipupy::GraphFunction {
public:
  template <class F>
  ProgramFunction(poplar::Graph &owner, Signature sig, F f, bool inlined = false,
                  const poplar::DebugContext &debugContext = {})
      : GraphFunction(owner, sig, debugContext) {
    finish(build(0, f, parameters), inlined);
  }

  poplar::program::Program operator()(std::vector<poplar::Tensor> &args,
                                      const poplar::DebugContext &debugContext = {}) {
    Sequence steps;
    invoke(args, steps, debugContext);
    return poplar::program::Program(steps);
  }
};

/// `f` takes the parameters and a Sequence to add the body to, and returns the result.
class TensorFunction : ipupy::GraphFunction {
public:
  template <class F>
  TensorFunction(poplar::Graph &owner, Signature sig, F f, bool inlined = false,
                 const poplar::DebugContext &debugContext = {})
      : GraphFunction(owner, sig, debugContext) {
    Sequence body;
    const poplar::Tensor result = build(0, f, parameters, body);
    signature.push_back(created());
    parameters.push_back(result);
    finish(body, inlined);
  }

  poplar::Tensor operator()(std::vector<poplar::Tensor> &args, poplar::program::Sequence &prog,
                            const poplar::DebugContext &debugContext = {}) {
    Tensors all = args;
    all.push_back(poplar::Tensor());
    invoke(all, prog, debugContext);
    args.assign(all.begin(), all.end() - 1);
    return all.back();
  }
};

} // namespace graphfn
} // namespace poputil
