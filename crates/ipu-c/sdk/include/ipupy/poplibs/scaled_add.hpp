// Adding a multiple of one tensor to another, or subtracting it.
#pragma once

#include "call.hpp"

namespace popops {
enum class ScaledAddSpecialisation { DEFAULT, X_MINUS_AX_PLUS_BY };
} // namespace popops

namespace ipupy {

inline IpupyScaledForm scaledForm(popops::ScaledAddSpecialisation speciality) {
  return speciality == popops::ScaledAddSpecialisation::DEFAULT ? IpupyScaledForm_Add : IpupyScaledForm_Blend;
}

inline void scaledAdd(poplar::Graph &graph, const poplar::Tensor &a, const Operand &scaleA,
                      const poplar::Tensor &b, const Operand &scaleB, IpupyScaledForm form,
                      poplar::program::Sequence &prog, const poplar::DebugContext &debugContext,
                      const poplar::OptionFlags &options) {
  ipupy_popops_scaled_add(call(graph, prog, debugContext), a.raw(), scaleA.raw(), b.raw(), scaleB.raw(), form,
                          options.raw());
  check();
}

} // namespace ipupy

namespace popops {

/// A += scaleB * B
inline void scaledAddTo(poplar::Graph &graph, poplar::Tensor A, poplar::Tensor B, float scaleB,
                        poplar::program::Sequence &prog, const poplar::DebugContext &debugContext = {},
                        const poplar::OptionFlags &options = {}) {
  ipupy::scaledAdd(graph, A, {}, B, scaleB, IpupyScaledForm_Add, prog, debugContext, options);
}
inline void scaledAddTo(poplar::Graph &graph, poplar::Tensor A, poplar::Tensor B, poplar::Tensor scaleB,
                        poplar::program::Sequence &prog, const poplar::DebugContext &debugContext = {},
                        const poplar::OptionFlags &options = {}) {
  ipupy::scaledAdd(graph, A, {}, B, scaleB, IpupyScaledForm_Add, prog, debugContext, options);
}

/// A -= scaleB * B
inline void scaledSubtractFrom(poplar::Graph &graph, poplar::Tensor A, poplar::Tensor B, float scaleB,
                               poplar::program::Sequence &prog, const poplar::DebugContext &debugContext = {},
                               const poplar::OptionFlags &options = {}) {
  ipupy::scaledAdd(graph, A, {}, B, scaleB, IpupyScaledForm_Subtract, prog, debugContext, options);
}
inline void scaledSubtractFrom(poplar::Graph &graph, poplar::Tensor A, poplar::Tensor B,
                               poplar::Tensor scaleB, poplar::program::Sequence &prog,
                               const poplar::DebugContext &debugContext = {},
                               const poplar::OptionFlags &options = {}) {
  ipupy::scaledAdd(graph, A, {}, B, scaleB, IpupyScaledForm_Subtract, prog, debugContext, options);
}

/// A = scaleA * A + scaleB * B
inline void scaledAddTo(poplar::Graph &graph, poplar::Tensor A, float scaleA, poplar::Tensor B, float scaleB,
                        poplar::program::Sequence &prog, const poplar::DebugContext &debugContext = {},
                        const poplar::OptionFlags &options = {}) {
  ipupy::scaledAdd(graph, A, scaleA, B, scaleB, IpupyScaledForm_Add, prog, debugContext, options);
}
inline void scaledAddTo(poplar::Graph &graph, poplar::Tensor A, poplar::Tensor scaleA, poplar::Tensor B,
                        poplar::Tensor scaleB, poplar::program::Sequence &prog,
                        const poplar::DebugContext &debugContext = {},
                        const poplar::OptionFlags &options = {}) {
  ipupy::scaledAdd(graph, A, scaleA, B, scaleB, IpupyScaledForm_Add, prog, debugContext, options);
}

/// A = scaleA * A - scaleB * B
inline void scaledSubtractFrom(poplar::Graph &graph, poplar::Tensor A, float scaleA, poplar::Tensor B,
                               float scaleB, poplar::program::Sequence &prog,
                               const poplar::DebugContext &debugContext = {},
                               const poplar::OptionFlags &options = {}) {
  ipupy::scaledAdd(graph, A, scaleA, B, scaleB, IpupyScaledForm_Subtract, prog, debugContext, options);
}
inline void scaledSubtractFrom(poplar::Graph &graph, poplar::Tensor A, poplar::Tensor scaleA,
                               poplar::Tensor B, poplar::Tensor scaleB, poplar::program::Sequence &prog,
                               const poplar::DebugContext &debugContext = {},
                               const poplar::OptionFlags &options = {}) {
  ipupy::scaledAdd(graph, A, scaleA, B, scaleB, IpupyScaledForm_Subtract, prog, debugContext, options);
}

/// With X_MINUS_AX_PLUS_BY, A = (1 - scaleA) * A + scaleB * B
inline void scaledAddTo(poplar::Graph &graph, poplar::Tensor A, float scaleA, poplar::Tensor B, float scaleB,
                        poplar::program::Sequence &prog, ScaledAddSpecialisation speciality,
                        const poplar::DebugContext &debugContext = {},
                        const poplar::OptionFlags &options = {}) {
  ipupy::scaledAdd(graph, A, scaleA, B, scaleB, ipupy::scaledForm(speciality), prog, debugContext, options);
}
inline void scaledAddTo(poplar::Graph &graph, poplar::Tensor A, poplar::Tensor scaleA, poplar::Tensor B,
                        poplar::Tensor scaleB, poplar::program::Sequence &prog,
                        ScaledAddSpecialisation speciality, const poplar::DebugContext &debugContext = {},
                        const poplar::OptionFlags &options = {}) {
  ipupy::scaledAdd(graph, A, scaleA, B, scaleB, ipupy::scaledForm(speciality), prog, debugContext, options);
}

} // namespace popops
