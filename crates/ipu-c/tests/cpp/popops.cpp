// The element-wise calls of popops, its reductions, padding and loops.
#include "library_rig.hpp"

#include <popops/ElementWise.hpp>
#include <popops/Reduce.hpp>

using namespace poplar;
using namespace poplar::program;
using namespace popops;
using namespace popops::expr;

static void operators() {
  LibraryRig rig;
  Graph &graph = rig.graph;
  Sequence &prog = rig.prog;
  popops::addCodelets(graph);
  const Tensor a = rig.data(FLOAT, {2, 2}, {1, -2, 3, -4}), b = rig.data(FLOAT, {2}, {10, 20});
  const Tensor n = rig.data(INT, {3}, {7, -7, 2});
  rig.expect(popops::abs(graph, a, prog), FLOAT, {1, 2, 3, 4});
  rig.expect(sub(graph, a, b, prog, "difference"), FLOAT, {-9, -22, -7, -24});
  rig.expect(sub(graph, 1.5, a, prog), FLOAT, {0.5, 3.5, -1.5, 5.5});
  rig.expect(popops::div(graph, n, 2, prog), INT, {3, -3, 1});
  rig.expect(select(graph, a, b, gt(graph, a, 0.0f, prog), prog), FLOAT, {1, 20, 3, 20});
  rig.expect(map(graph, BinaryOpType::MAXIMUM, a, neg(graph, a, prog), prog), FLOAT, {1, 2, 3, 4});
  mulInPlace(graph, b, 2.0f, prog);
  rig.expect(b, FLOAT, {20, 40});
  squareWithOutput(graph, a[1], b, prog);
  rig.expect(b, FLOAT, {9, 16});
  rig.expect(varianceToInvStdDev(graph, b[0], 7.0f, prog, HALF), HALF, {0.25});

  rig.expect(map(graph, 2 * _1 - Cast(_2, FLOAT), {a[0], n.slice(0, 2)}, prog), FLOAT, {-5, 3});
  rig.expect(map(graph, _1 * 2.0f, {n}, prog), INT, {14, -14, 4});
  rig.expect(map(graph, Select(1.0_half, 2.0_half, _1 < 0), {n}, prog), HALF, {2, 1, 2});
  const std::vector<Any> swapped = {_2, _1};
  mapInPlace(graph, swapped, {a[0], a[1]}, prog);
  rig.expect(a, FLOAT, {3, -4, 1, -2});
  rig.expect(cast(graph, a, SHORT, prog), SHORT, {3, -4, 1, -2});

  expectRefusal("types never promote", [&] { mul(graph, n, 0.5f, prog); });
  expectRefusal("types never promote", [&] { add(graph, n, a[0][0], prog); });
  expectRefusal("uses _3", [&] { map(graph, _1 + _3, {a, a}, prog); });
  expectRefusal<std::runtime_error>("is empty", [&] { negWithOutput(graph, a, Tensor(), prog); });
  expectRefusal<invalid_option>("no option \"fast\"", [&] { neg(graph, a, prog, "", {{"fast", "true"}}); });
  rig.run();
}

static void fillsAndScaledAdds() {
  LibraryRig rig;
  Graph &graph = rig.graph;
  Sequence &prog = rig.prog;
  const Tensor a = rig.data(HALF, {2}, {1, 2}), b = rig.data(FLOAT, {2}, {4, 8}),
               three = rig.data(FLOAT, {}, {3});
  scaledAddTo(graph, a, b, 0.5f, prog);
  rig.expect(a, HALF, {3, 6});
  scaledSubtractFrom(graph, a, three, b, three, prog);
  rig.expect(a, HALF, {-3, -6});
  scaledAddTo(graph, a, 0.25f, b, 1.0f, prog, ScaledAddSpecialisation::X_MINUS_AX_PLUS_BY);
  rig.expect(a, HALF, {1.75, 3.5});

  const Tensor n = rig.data(INT, {2, 3}, {9, 9, 9, 9, 9, 9}), labels = rig.data(UNSIGNED_INT, {2}, {2, 0});
  iota(graph, n, -1, prog);
  rig.expect(n, INT, {-1, 0, 1, 2, 3, 4});
  const ComputeSet cs = graph.addComputeSet();
  prog.add(Execute(cs));
  zero(graph, n, std::vector<Interval>{{0, 1}, {4, 6}}, 0, cs);
  popops::fill(graph, n[0][2], 1, cs, 7.0f);
  rig.expect(n, INT, {0, 0, 7, 2, 0, 0});
  encodeOneHot(graph, labels, n, prog);
  rig.expect(n, INT, {0, 0, 1, 1, 0, 0});
  encodeOneHot(graph, labels, n, prog, rig.data(INT, {}, {5}), rig.data(INT, {}, {-5}));
  rig.expect(n, INT, {-5, -5, 5, 5, -5, -5});

  rig.expect(pad(graph, b, 1, 2, 0, 0.5f), FLOAT, {0.5, 4, 8, 0.5, 0.5});
  rig.expect(pad(graph, b, -1, 1, 0, three), FLOAT, {8, 3});
  rig.expect(pad(n[0], 0, 2, 0, padding::Type::REFLECT), INT, {-5, -5, 5, -5, -5});
  rig.expect(pad(b.expand({0}), {0, 1}, {0, 1}, padding::Type::EDGE), FLOAT, {4, 4, 8, 8});
  rig.run();
}

static void reductions() {
  LibraryRig rig;
  Graph &graph = rig.graph;
  Sequence &prog = rig.prog;
  const Tensor t = rig.data(FLOAT, {2, 3}, {1, 2, 3, 4, 5, 6}), half = rig.data(FLOAT, {}, {0.5});
  rig.expect(reduce(graph, t, {1}, Operation::MUL, prog), FLOAT, {6, 120});
  rig.expect(reduce(graph, t, HALF, {0, 1}, {Operation::SQUARE_ADD, false, half}, prog), HALF, {45.5});
  rig.expect(reduce(graph, t[0], {0}, Operation::LOG_ADD, prog), FLOAT,
             {std::log(std::exp(1.0f) + std::exp(2.0f) + std::exp(3.0f))});
  const Tensor total = rig.data(FLOAT, {1, 3}, {10, 20, 30});
  reduceWithOutput(graph, t, total, {0}, {Operation::ADD, true}, prog);
  rig.expect(total, FLOAT, {15, 27, 39});

  std::vector<ComputeSet> css;
  const Tensor least = reduce(graph, t, {1}, Operation::MIN, css), greatest = graph.addVariable(FLOAT, {3});
  reduceWithOutput(graph, t, greatest, {0}, Operation::MAX, css);
  for (const ComputeSet &cs : css) prog.add(Execute(cs));
  rig.expect(concat(least, greatest), FLOAT, {1, 4, 4, 5, 6});

  std::vector<Tensor> outputs;
  reduceMany(graph, {{t, {0}, Operation::ADD}, {t, {1}, Operation::ADD, HALF}}, outputs, prog);
  rig.expect(outputs.at(0), FLOAT, {5, 7, 9});
  rig.expect(outputs.at(1), HALF, {6, 15});
  rig.expect(allTrue(graph, gt(graph, t, 1.0f, prog), prog), BOOL, {0});
  rig.expect(allTrue(graph, gt(graph, t, 0.0f, prog), prog), BOOL, {1});
  const Tensor infinite = popops::div(graph, t, 0.0f, prog);
  rig.expect(hasNaN(graph, infinite, prog), BOOL, {0});
  rig.expect(hasNaNOrInf(graph, infinite, prog), BOOL, {1});
  expectRefusal("makes no sense", [&] { allTrue(graph, t, prog); });
  expectRefusal("needs an output", [&] { reduce(graph, t, {0}, {Operation::ADD, true}, prog); });
  rig.run();
}

static void loops() {
  LibraryRig rig;
  Graph &graph = rig.graph;
  const Tensor sum = rig.data(UNSIGNED_INT, {1}, {0});
  const CountedLoopBodyType addCounter = [&](const Tensor &counter) -> Program {
    Sequence body;
    addInPlace(graph, sum, counter, body);
    return Program(body);
  };
  rig.prog.add(countedLoop(graph, 2, 9, 3, addCounter));
  rig.expect(sum, UNSIGNED_INT, {2 + 5 + 8});
  const Tensor count = rig.data(UNSIGNED_INT, {}, {0}), limit = rig.data(UNSIGNED_INT, {}, {0});
  rig.prog.add(countedForLoop(graph, count, 6, limit, -2, addCounter(count)));
  rig.expect(sum, UNSIGNED_INT, {15 + 6 + 4 + 2});
  expectRefusal("step", [&] { countedLoop(graph, 0, 4, 0, addCounter); });
  rig.run();
}

int main() {
  operators();
  fillsAndScaledAdds();
  reductions();
  loops();
}
