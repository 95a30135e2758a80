// Loops with a counter on the device.
#pragma once

#include "fill.hpp"

namespace popops {

typedef std::function<poplar::program::Program(const poplar::Tensor &)> CountedLoopBodyType;

/// `body` is called once, with an UNSIGNED_INT of shape {1} that will count from `begin` up to, but not
/// including, `end`.
inline poplar::program::Sequence countedLoop(poplar::Graph &graph, std::size_t begin, std::size_t end,
                                             std::size_t step, const CountedLoopBodyType &body,
                                             const poplar::DebugContext &debugContext = {}) {
  ipupy::require(step > 0, "countedLoop needs a step that is greater than 0");
  ipupy::require(begin < end, "countedLoop needs a beginning that is less than its end");
  ipupy::require(end - 1 <= std::numeric_limits<unsigned>::max(),
                 "countedLoop counts only as far as an UNSIGNED_INT can");
  const poplar::Tensor counter = graph.addVariable(poplar::UNSIGNED_INT, {1}, debugContext);
  graph.setTileMapping(counter, 0);
  poplar::program::Sequence loop, turn;
  fill(graph, counter, loop, begin, debugContext);
  turn.add(body(counter));
  addInPlace(graph, counter, unsigned(step), turn, debugContext);
  const std::size_t turns = (end - begin - 1) / step + 1;
  ipupy::require(turns <= std::numeric_limits<unsigned>::max(),
                 "countedLoop has more turns than a Repeat can");
  loop.add(poplar::program::Repeat(unsigned(turns), turn));
  return loop;
}

inline poplar::program::Sequence countedLoop(poplar::Graph &graph, std::size_t count,
                                             const CountedLoopBodyType &body,
                                             const poplar::DebugContext &debugContext = {}) {
  return countedLoop(graph, 0, count, 1, body, debugContext);
}

/// Adds `countStep` to `count`. The result, on `tile`, is 1 if that then differs from the limit, and
/// otherwise 0.
inline poplar::Tensor addForLoopCounterVertex(poplar::Graph &graph, const poplar::Tensor &count,
                                              const poplar::Tensor &countLimit, int countStep, unsigned tile,
                                              poplar::program::Sequence &prog,
                                              const poplar::DebugContext &debugContext) {
  const poplar::Tensor goesOn = graph.addVariable(poplar::UNSIGNED_INT, {}, debugContext);
  graph.setTileMapping(goesOn, tile);
  mapInPlace(graph, expr::_1 + countStep, {count}, prog, debugContext);
  mapWithOutput(graph, expr::Cast(expr::_1 != expr::_2, poplar::UNSIGNED_INT),
                {count.reshape({}), countLimit.reshape({})}, goesOn, prog, debugContext);
  return goesOn;
}

/// Runs `body` with `count` at `initialCount`, and then at each further step, until it equals the limit.
inline poplar::program::Sequence countedForLoop(poplar::Graph &graph, const poplar::Tensor &count,
                                                int initialCount, const poplar::Tensor &countLimit,
                                                int countStep, const poplar::program::Program &body,
                                                const poplar::DebugContext &debugContext = {}) {
  const poplar::Type type = count.elementType();
  ipupy::require(type == countLimit.elementType() && (type == poplar::INT || type == poplar::UNSIGNED_INT),
                 "countedForLoop needs a count and a limit that are both INT, or both UNSIGNED_INT");
  poplar::program::Sequence loop, advance;
  // The counter advances before each turn, the first included.
  fill(graph, count, loop, std::int64_t(initialCount) - countStep, debugContext);
  const poplar::Tensor goesOn =
      addForLoopCounterVertex(graph, count, countLimit, countStep, 0, advance, debugContext);
  loop.add(poplar::program::RepeatWhileTrue(advance, goesOn, body));
  return loop;
}

inline poplar::program::Sequence countedForLoop(poplar::Graph &graph, int initialCount,
                                                const poplar::Tensor &countLimit, int countStep,
                                                const poplar::program::Program &body,
                                                const poplar::DebugContext &debugContext = {}) {
  const poplar::Tensor count = graph.addVariable(countLimit.elementType(), {}, debugContext);
  graph.setTileMapping(count, 0);
  return countedForLoop(graph, count, initialCount, countLimit, countStep, body, debugContext);
}

} // namespace popops
