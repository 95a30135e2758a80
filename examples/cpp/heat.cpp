// Spreads heat over a plate with a row on each tile, as a program for real hardware would, and checks the
// result.
#include <poplar/DeviceManager.hpp>
#include <poplar/Engine.hpp>
#include <poplar/Graph.hpp>

#include <algorithm>
#include <cmath>
#include <iostream>
#include <stdexcept>
#include <vector>

using namespace poplar;
using namespace poplar::program;

namespace {

const unsigned rows = 64, columns = 200, steps = 20;
const float rate = 0.2f;

Device attachToOneIpu() {
  const DeviceManager manager = DeviceManager::createDeviceManager();
  for (Device &device : manager.getDevices(TargetType::IPU, 1))
    if (device.attach()) return std::move(device);
  throw std::runtime_error("every IPU is in use");
}

// Each vertex reads two rows from other tiles, so the compiler plans an exchange before the compute set.
Program diffuse(Graph &graph, const Tensor &from, const Tensor &to) {
  const ComputeSet step = graph.addComputeSet("diffuse");
  for (unsigned row = 1; row + 1 < rows; ++row) {
    const VertexRef vertex = graph.addVertex(
        step, "Diffuse",
        {{"above", from[row - 1]}, {"row", from[row]}, {"below", from[row + 1]}, {"out", to[row]}});
    graph.setInitialValue(vertex["rate"], rate);
    graph.setTileMapping(vertex, row);
    graph.setPerfEstimate(vertex, 8 * columns);
  }
  return Execute(step);
}

std::vector<float> diffuseOnHost(std::vector<float> plate) {
  for (unsigned step = 0; step < steps; ++step) {
    const std::vector<float> old = plate;
    for (unsigned row = 1; row + 1 < rows; ++row)
      for (unsigned i = row * columns + 1; i + 1 < (row + 1) * columns; ++i)
        plate[i] += rate * (old[i - columns] + old[i + columns] + old[i - 1] + old[i + 1] - 4 * old[i]);
  }
  return plate;
}

} // namespace

int main() {
  const Device device = attachToOneIpu();
  Graph graph(device.getTarget());
  graph.addCodelets("heat_codelets.gp");

  const Tensor plate = graph.addVariable(FLOAT, {rows, columns}, "plate");
  for (unsigned row = 0; row < rows; ++row) graph.setTileMapping(plate[row], row);
  const Tensor spare = graph.clone(plate, "spare");
  graph.createHostWrite("plate", plate);
  graph.createHostRead("plate", plate);

  const Program there = diffuse(graph, plate, spare);
  const Program back = diffuse(graph, spare, plate);
  Engine engine(graph, Sequence{Copy(plate, spare), Repeat(steps / 2, Sequence{there, back})});
  engine.load(device);

  // The top edge is hot.
  std::vector<float> start(rows * columns), end(rows * columns);
  std::fill_n(start.begin(), columns, 100.0f);
  engine.writeTensor("plate", start.data(), start.data() + start.size());
  engine.run();
  engine.readTensor("plate", end.data(), end.data() + end.size());
  engine.printProfileSummary(std::cout);

  const std::vector<float> expected = diffuseOnHost(start);
  const auto isClose = [](float a, float b) { return std::abs(a - b) < 1e-3f; };
  const bool isRight = std::equal(end.begin(), end.end(), expected.begin(), isClose);
  std::cout << (isRight ? "The plate agrees with the host's.\n" : "The plate is wrong.\n");
  return isRight ? 0 : 1;
}
