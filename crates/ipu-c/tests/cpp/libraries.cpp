// Products of matrices, slices, sorting, popnn, poprand and gcl.
#include "library_rig.hpp"

#include <gcl/Collectives.hpp>
#include <poplin/MatMul.hpp>
#include <popnn/Loss.hpp>
#include <popops/DynamicSlice.hpp>
#include <popops/TopK.hpp>
#include <poprand/RandomGen.hpp>

using namespace poplar;
using namespace poplar::program;
using namespace popops;

static void products() {
  using namespace poplin;
  LibraryRig rig;
  Graph &graph = rig.graph;
  Sequence &prog = rig.prog;
  const Tensor a = createMatMulInputLHS(graph, FLOAT, {2, 3}, {3, 1}, "a");
  prog.add(Copy(rig.data(FLOAT, {2, 3}, {1, 2, 3, 4, 5, 6}), a));
  const Tensor b = rig.data(FLOAT, {3, 1}, {100, 10, 1});
  matmul::PlanningCache cache;
  const Tensor c = matMul(graph, a, b, prog, "c", {{"availableMemoryProportion", "0.4"}}, &cache);
  rig.expect(c, FLOAT, {123, 456});
  matMulAcc(graph, c, -2.0f, a, b, prog);
  rig.expect(c, FLOAT, {-123, -456});
  matMulWithOutput(graph, a, preArrangeMatMulInputRHS(graph, a.shape(), b, prog), c, prog);
  rig.expect(c, FLOAT, {123, 456});

  const Tensor rows = rig.data(HALF, {2, 1, 2}, {1, 2, 3, 4});
  rig.expect(matMulGrouped(graph, rows, transposeGroupedMatrix(rows), prog, FLOAT), FLOAT, {1 + 4, 9 + 16});
  expectRefusal("3", [&] { matMul(graph, a, a, prog); });
  expectRefusal<invalid_option>("partialsType", [&] { matmulValidateOptions({{"partialsType", "int"}}); });
  rig.run();
}

static void slices() {
  LibraryRig rig;
  Graph &graph = rig.graph;
  Sequence &prog = rig.prog;
  const Tensor table = createSliceableTensor(graph, FLOAT, {3, 2}, {0}, {1});
  prog.add(Copy(rig.data(FLOAT, {3, 2}, {0, 1, 10, 11, 20, 21}), table));
  const Tensor one = rig.data(UNSIGNED_INT, {1}, {1}), rows = rig.data(UNSIGNED_INT, {3, 1}, {2, 0, 2});
  rig.expect(dynamicSlice(graph, table, one, {1}, {1}, prog), FLOAT, {1, 11, 21});
  const Tensor found = multiSlice(graph, table, rows, {0}, {1}, prog, SlicePlan(), {});
  EXPECT(found.shapeToString() == "{3,1,2}");
  rig.expect(found, FLOAT, {20, 21, 0, 1, 20, 21});

  // The last row is named twice, so it gets both additions.
  multiUpdateAdd(graph, table, found, rows, rig.data(FLOAT, {}, {2}), {0}, {1}, prog, SlicePlan(), {});
  dynamicUpdate(graph, table, rig.data(FLOAT, {1, 2}, {-1, -2}), one, {0}, {1}, prog);
  rig.expect(table, FLOAT, {0, 3, -1, -2, 100, 105});
  rig.run();
}

static void plannedLookups() {
  LibraryRig rig;
  const SlicePlan plan = embedding::plan(rig.graph, FLOAT, 256, 8, {3}, {});
  const Tensor table = createSliceableTensor(rig.graph, FLOAT, {256, 8}, {0}, {1}, plan, {});
  // The plan gives each tile two whole columns, so that no look-up needs a sum across tiles.
  EXPECT(plan != SlicePlan() && rig.graph.getTileMapping(table.slice(2, 4, 1))[1].front().size() == 512);
  std::vector<float> values(table.numElements());
  std::iota(values.begin(), values.end(), 0.0f);
  rig.graph.setInitialValue(table, values);
  const Tensor rows = rig.data(UNSIGNED_INT, {3, 1}, {255, 0, 7});
  rig.expect(multiSlice(rig.graph, table, rows, {0}, {1}, rig.prog, plan, {}).slice(5, 6, 2), FLOAT,
             {2045, 5, 61});
  rig.run();
}

static void sorting() {
  LibraryRig rig;
  Graph &graph = rig.graph;
  Sequence &prog = rig.prog;
  const Tensor keys = rig.data(FLOAT, {2, 3}, {3, 1, 2, 5, 9, 4});
  const Tensor values = rig.data(INT, {2, 3}, {10, 11, 12, 13, 14, 15});
  rig.expect(popops::sort(graph, keys, 1, prog), FLOAT, {1, 2, 3, 4, 5, 9});
  rig.expect(sortKeyValue(graph, keys, values, 1, prog), INT, {11, 12, 10, 15, 13, 14});
  rig.expect(topK(graph, prog, keys, {2, false, SortOrder::DESCENDING}), FLOAT, {2, 1, 5, 4});
  const auto largest = topKWithPermutation(graph, prog, keys, {2, true, SortOrder::DESCENDING});
  rig.expect(largest.first, FLOAT, {3, 2, 9, 5});
  rig.expect(largest.second, UNSIGNED_INT, {0, 2, 1, 0});
  rig.expect(popnn::argMin(graph, keys, prog), UNSIGNED_INT, {1, 2});
  sortKeyValueInPlace(graph, keys, values, 1, prog);
  rig.expect(values, INT, {11, 12, 10, 15, 13, 14});
  expectRefusal("4", [&] { topK(graph, prog, keys, {4, true, SortOrder::NONE}); });
  rig.run();
}

static void networks() {
  using namespace popnn;
  LibraryRig rig;
  Graph &graph = rig.graph;
  Sequence &prog = rig.prog;
  const float ln3 = std::log(3.0f);
  const Tensor x = rig.data(FLOAT, {2, 2}, {0, ln3, -ln3, 0});
  rig.expect(relu(graph, x, prog), FLOAT, {0, ln3, 0, 0});
  rig.expect(popnn::tanh(graph, x, prog), FLOAT, {0, 0.8f, -0.8f, 0});
  const Tensor y = nonLinearity(graph, NonLinearityType::SIGMOID, x, prog);
  rig.expect(y, FLOAT, {0.5, 0.75, 0.25, 0.5});
  const Tensor gradient = rig.data(FLOAT, {2, 2}, {16, 16, 16, 16});
  rig.expect(nonLinearityInputGradient(graph, NonLinearityType::SIGMOID, y, gradient, prog), FLOAT,
             {4, 3, 3, 4});
  softmaxInPlace(graph, x, prog);
  rig.expect(x, FLOAT, {0.25, 0.75, 0.25, 0.75});

  const Tensor labels = rig.data(UNSIGNED_INT, {2}, {1, 0}), correct = rig.data(UNSIGNED_INT, {1}, {10});
  const Tensor loss = rig.data(FLOAT, {2}, {0, 0}), deltas = graph.clone(x);
  prog.add(calcLoss(graph, x, labels, loss, deltas, correct, CROSS_ENTROPY_LOSS));
  rig.expect(loss, FLOAT, {-std::log(0.75f), -std::log(0.25f)});
  rig.expect(deltas, FLOAT, {0.25, -0.25, -0.75, 0.75});
  rig.expect(correct, UNSIGNED_INT, {10 + 1});
  rig.run();
}

static void randomNumbers() {
  using namespace popops::expr;
  LibraryRig rig;
  Graph &graph = rig.graph;
  Sequence &prog = rig.prog;
  const Tensor seed = rig.data(UNSIGNED_INT, {2}, {1, 2});
  const Tensor ones = rig.data(FLOAT, {10000}, std::vector<float>(10000, 1));
  // Each tolerance is at least five standard errors of the mean of 10,000 draws.
  const auto expectMean = [&](const Tensor &draws, float mean, float tolerance, int line) {
    const Tensor sum = reduce(graph, cast(graph, draws, FLOAT, prog), {0}, Operation::ADD, prog);
    rig.expect(map(graph, Abs(_1 / 10000.0f - mean) <= tolerance, {sum}, prog), BOOL, {1}, line);
  };
  const auto uniform = [&](unsigned modifier) {
    return poprand::uniform(graph, &seed, modifier, ones, FLOAT, 2, 4, prog);
  };
  const Tensor draws = uniform(0);
  expectMean(draws, 3, 0.03f, __LINE__);
  expectMean(eq(graph, draws, uniform(0), prog), 1, 0, __LINE__);
  expectMean(eq(graph, draws, uniform(1), prog), 0, 0.001f, __LINE__);
  const Tensor normal = poprand::normal(graph, &seed, 2, ones, FLOAT, 5, 2, prog);
  expectMean(map(graph, Square(_1 - 5.0f), {normal}, prog), 4, 0.3f, __LINE__);
  expectMean(poprand::bernoulli(graph, &seed, 3, ones, INT, 0.2, prog), 0.2f, 0.02f, __LINE__);
  expectMean(poprand::dropout(graph, &seed, 4, ones, ones, 0.2, 10, prog), 2, 0.2f, __LINE__);

  Sequence draw;
  const Tensor latest = poprand::uniform(graph, nullptr, 0, ones, FLOAT, 0, 1, draw);
  const Tensor first = graph.clone(latest);
  poprand::setSeed(graph, seed, 5, prog);
  prog.add(Sequence{draw, Copy(latest, first), draw});
  expectMean(eq(graph, first, latest, prog), 0, 0.001f, __LINE__);
  poprand::setSeed(graph, seed, 5, prog);
  prog.add(draw);
  expectMean(eq(graph, first, latest, prog), 1, 0, __LINE__);
  rig.run();
}

static void collectives() {
  using namespace gcl;
  LibraryRig rig(2, 2);
  Graph &graph = rig.graph;
  Sequence &prog = rig.prog;
  const Tensor replica = graph.addReplicationIndexConstant();
  graph.setTileMapping(replica, 0);
  // The first replica has {1, 2}, and the second {11, 12}.
  const Tensor x = map(graph, expr::_1 + 10.0f * expr::Cast(expr::_2, FLOAT),
                       {rig.data(FLOAT, {2}, {1, 2}), replica}, prog);
  rig.expect(allReduceCrossReplica(graph, x, CollectiveOperator::ADD, prog), FLOAT, {12, 14, 12, 14});
  rig.expect(reduceScatterCrossReplica(graph, x, CollectiveOperator::MUL, prog), FLOAT, {11, 24});
  rig.expect(allGatherCrossReplica(graph, x, prog), FLOAT, {1, 2, 11, 12, 1, 2, 11, 12});
  rig.expect(allToAllCrossReplica(graph, x, prog), FLOAT, {1, 11, 2, 12});
  rig.expect(broadcastCrossReplica(graph, x, prog, {}, 1), FLOAT, {11, 12, 11, 12});
  const CommGroup alone(CommGroupType::CONSECUTIVE, 1);
  rig.expect(allReduceCrossReplica(graph, x, CollectiveOperator::ADD, prog, alone), FLOAT, {1, 2, 11, 12});
  allReduceInPlaceCrossReplica(graph, x, CollectiveOperator::MEAN, prog);
  rig.expect(x, FLOAT, {6, 7, 6, 7});
  rig.run();
}

static void collectivesWithinAReplica() {
  using namespace gcl;
  LibraryRig rig(2);
  const Tensor x = rig.data(FLOAT, {2, 4}, {1, 2, 3, 4, 10, 20, 30, 40});
  rig.graph.setTileMapping(x[0], 0);
  rig.graph.setTileMapping(x[1], 4);
  const Chunks chunks = reduceScatterWithinReplica(rig.graph, x, CollectiveOperator::ADD, rig.prog);
  rig.expect(chunks.concat(), FLOAT, {11, 22, 33, 44});
  rig.expect(allGatherWithinReplica(rig.graph, chunks, rig.prog), FLOAT, {11, 22, 33, 44, 11, 22, 33, 44});
  rig.run();
}

int main() {
  products();
  slices();
  plannedLookups();
  sorting();
  networks();
  randomNumbers();
  collectives();
  collectivesWithinAReplica();
}
