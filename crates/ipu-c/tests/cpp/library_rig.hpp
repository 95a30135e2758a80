// A small device and a graph, with short ways to give the libraries data and to check what they compute.
#pragma once

#include <poplar/Engine.hpp>
#include <poplar/IPUModel.hpp>
#include <poputil/TileMapping.hpp>

/// Ends the test unless the condition holds.
#define EXPECT(...)                                                                                          \
  ((__VA_ARGS__) ? void() : throw std::logic_error("line " + std::to_string(__LINE__) + ": " #__VA_ARGS__))

/// Ends the test unless `action` throws an `Exception` whose message has `text` in it.
template <class Exception = poputil::poplibs_error>
void expectRefusal(const std::string &text, const std::function<void()> &action) {
  try {
    action();
  } catch (const Exception &error) {
    if (std::string(error.what()).find(text) != std::string::npos) return;
    throw;
  }
  throw std::logic_error("nothing was thrown, though we expected: " + text);
}

class LibraryRig {
public:
  explicit LibraryRig(unsigned ipus = 1, unsigned replicas = 1)
      : device(makeDevice(ipus)), graph(device.getTarget(), poplar::replication_factor(replicas)) {}

  /// A variable with initial values, spread over the tiles.
  poplar::Tensor data(poplar::Type type, std::vector<std::size_t> shape, std::vector<float> values) {
    const poplar::Tensor t = graph.addVariable(type, shape);
    poputil::mapTensorLinearly(graph, t, 0, 1);
    graph.setInitialValue(t, poplar::ArrayRef<float>(values));
    return t;
  }

  /// Has `run` check that the tensor has this type, and these values at this point of the program.
  /// The values of each replica follow those of the one before.
  void expect(const poplar::Tensor &t, poplar::Type type, std::vector<float> values,
              int line = __builtin_LINE()) {
    const std::string handle = "line " + std::to_string(line) + ", check " + std::to_string(expected.size());
    if (t.elementType() != type || t.numElements() * graph.getReplicationFactor() != values.size())
      throw std::logic_error(handle + " has the wrong type or size");
    graph.createHostRead(handle, popops::cast(graph, t.flatten(), poplar::FLOAT, prog));
    expected[handle] = values;
  }

  void run() {
    poplar::Engine engine(graph, prog);
    engine.load(device);
    engine.run(0);
    for (const auto &check : expected) {
      std::vector<float> actual(check.second.size());
      engine.readTensor(check.first, actual.data(), actual.data() + actual.size());
      for (std::size_t i = 0; i < actual.size(); ++i)
        if (!(std::abs(actual[i] - check.second[i]) <= 1e-5f))
          throw std::logic_error(check.first + ": element " + std::to_string(i) + " is " +
                                 std::to_string(actual[i]));
    }
  }

  poplar::Device device;
  poplar::Graph graph;
  poplar::program::Sequence prog;

private:
  static poplar::Device makeDevice(unsigned ipus) {
    poplar::IPUModel model;
    model.numIPUs = ipus;
    model.tilesPerIPU = 4;
    return model.createDevice();
  }

  std::map<std::string, std::vector<float>> expected;
};
