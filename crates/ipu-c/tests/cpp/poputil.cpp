// The helpers of poputil.
#include "library_rig.hpp"

#include <poputil/GraphFunction.hpp>
#include <poputil/VertexTemplates.hpp>

using namespace poplar;
using namespace poplar::program;
using namespace poputil;

typedef std::vector<std::vector<Interval>> Lists;
typedef std::vector<std::size_t> Shape;

static void mappings() {
  LibraryRig rig(2);
  Graph &graph = rig.graph;
  const Tensor t = graph.addVariable(FLOAT, {2, 50});
  assert((calcLinearTileMapping(graph, t) == Lists{{{0, 32}}, {{32, 66}}, {{66, 100}}}));
  mapTensorLinearlyWithOffset(graph, t, 50, 1, 7, false);
  assert((graph.getTileMapping(t) == Lists{{{0, 50}}, {}, {}, {}, {}, {}, {}, {{50, 100}}}));
  assert(calcLinearTileMapping(graph, t.shape(), 50, 1, 7, false) == graph.getTileMapping(t));
  assert(transformTileIndex(1, 8, 7, false) == 7 && invTransformTileIndex(7, 8, 7, false) == 1);
  assert(calcLinearTileMappingAndNewOffset(graph, t, 6).second == 1);
  assert(getTileImbalance(graph, t) == 50 - 13);
  assert(dimIsSplitOverIPUs(graph, t, 0) && !dimIsSplitOverTiles(graph, t, 1));
  expectRefusal("grain size", [&] { mapTensorLinearly(graph, t, 0, 0); });

  const Tensor moved = copyToIpu(graph, rig.data(INT, {2}, {5, 6}), rig.prog, 1);
  assert((graph.getTileMapping(moved) == Lists{{}, {}, {}, {}, {{0, 1}}, {{1, 2}}, {}, {}}));
  assert(dimIsSplitOverTiles(graph, moved, 0) && !dimIsSplitOverIPUs(graph, moved, 0));
  rig.expect(duplicate(graph, moved, rig.prog), INT, {5, 6});
  Graph second = graph.createVirtualGraph(4, 8);
  assert(graph.getTileMapping(cloneToGraph(second, graph, moved))[1].size() == 1);
  rig.run();
}

static void regions() {
  const std::vector<Interval> two = {{0, 6}, {10, 16}};
  assert((splitRegions(two, 4, 2) == Lists{{{0, 4}}, {{4, 6}, {10, 16}}}));
  assert((splitRegions(two, 2, 1, 0, 100, 4) == Lists{{{0, 4}, {4, 6}, {10, 14}, {14, 16}}}));
  assert((splitRegions(Lists{two}, 4, 2) == std::vector<Lists>{{{{0, 4}}}, {{{4, 6}, {10, 16}}}}));
  assert(splitRegionsBetweenWorkers(LibraryRig().graph.getTarget(), two, 1).size() == 6);
  expectRefusal("grain size", [&] { splitRegions(two, 0, 2); });
  std::vector<Interval> loose = {{4, 6}, {9, 9}, {0, 4}, {7, 8}};
  mergeAdjacentRegions(loose);
  assert((loose == std::vector<Interval>{{0, 6}, {7, 8}}));
}

static void shapesAndNames() {
  LibraryRig rig;
  Tensor a = rig.data(INT, {2, 1}, {1, 2}), b = rig.data(INT, {3}, {4, 5, 6});
  assert(canBroadcastToMatch(a, b) && !canBroadcastToMatch(a.flatten(), b));
  expectRefusal("broadcast", [&] { broadcastToMatch(b, Shape{2}); });
  broadcastToMatch(a, b);
  rig.expect(concat(a, b), INT, {1, 1, 1, 2, 2, 2, 4, 5, 6, 4, 5, 6});
  const Tensor factored = factorDims(rig.data(INT, {2, 4}, {0, 1, 2, 3, 4, 5, 6, 7}), {2, 2});
  assert((factored.shape() == Shape{1, 2, 2, 2}));
  rig.expect(factored, INT, {0, 1, 4, 5, 2, 3, 6, 7});
  rig.expect(unfactorDims(factored, 2), INT, {0, 1, 2, 3, 4, 5, 6, 7});
  assert(
      (unflattenIndex(Shape{2, 3, 4}, 23) == Shape{1, 2, 3} && flattenIndex(Shape{2, 3}, Shape{1, 1}) == 4));
  assert(castToDeviceHalfValue(rig.graph.getTarget(), 2049) == 2048);
  assert(templateVertex("V", UNSIGNED_INT, 4, true, "Op") == "V<unsigned int,4,true,Op>");
  assert(templateVertex("V") == "V");
  const PoplibsOpDebugInfo info("outer", DI_ARGS(a, b));
  assert(DebugContext(info, "inner").getPathName() == "outer/inner");
  rig.run();
}

static void functions() {
  using namespace graphfn;
  LibraryRig rig;
  Graph &graph = rig.graph;
  std::vector<Tensor> args = {rig.data(INT, {2}, {1, 2}), rig.data(INT, {2}, {10, 20})};
  VoidFunction accumulate(
      graph, {inout(args[0]), input(args[1])},
      [&](std::vector<Tensor> &own, Sequence &body) { popops::addInPlace(graph, own[0], own[1], body); });
  TensorFunction product(graph, {input(args[0]), input(args[1])},
                         [&](std::vector<Tensor> &own, Sequence &body, const DebugNameAndId &name) {
                           return popops::mul(graph, own[0], own[1], body, name);
                         });
  ProgramFunction assign(
      graph, {output(args[0]), input(args[1])}, [](std::vector<Tensor> &own) { return Copy(own[1], own[0]); },
      true);
  const Tensor before = product(args, rig.prog);
  accumulate(args, rig.prog);
  rig.expect(concat(before, product(args, rig.prog)), INT, {10, 40, 110, 440});
  rig.prog.add(assign(args));
  rig.expect(args[0], INT, {10, 20});
  rig.run();
}

int main() {
  mappings();
  regions();
  shapesAndNames();
  functions();
}
