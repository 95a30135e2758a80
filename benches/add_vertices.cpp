// Adds vertices one at a time, each with slices of its own, and prints the seconds that the loop took.
#include <poplar/Graph.hpp>
#include <poplar/IPUModel.hpp>

#include <chrono>
#include <iostream>
#include <string>

int main(int argc, char **argv) {
  if (argc != 4) {
    std::cerr << "Usage: add_vertices CODELETS COUNT WIDTH\n";
    return 2;
  }
  const std::size_t count = std::stoul(argv[2]), width = std::stoul(argv[3]);
  poplar::Graph graph(poplar::IPUModel("ipu2").createDevice().getTarget());
  graph.addCodelets(argv[1]);
  const poplar::Tensor from = graph.addVariable(poplar::FLOAT, {(count + 2) * width});
  const poplar::Tensor to = graph.addVariable(poplar::FLOAT, {count * width});
  const poplar::ComputeSet step = graph.addComputeSet();
  const unsigned tiles = graph.getTarget().getNumTiles();

  const auto began = std::chrono::steady_clock::now();
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t at = i * width;
    const poplar::VertexRef vertex = graph.addVertex(step, "Diffuse",
                                                     {{"above", from.slice(at, at + width)},
                                                      {"row", from.slice(at + width, at + 2 * width)},
                                                      {"below", from.slice(at + 2 * width, at + 3 * width)},
                                                      {"out", to.slice(at, at + width)},
                                                      {"rate", 0.2f}});
    graph.setTileMapping(vertex, i % tiles);
  }
  std::cout << std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count() << "\n";
}
