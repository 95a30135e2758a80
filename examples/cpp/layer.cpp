// Streams batches through one layer of a neural network, made of library calls, and checks the result.
#include <poplar/Engine.hpp>
#include <poplar/IPUModel.hpp>
#include <poplin/MatMul.hpp>
#include <poplin/codelets.hpp>
#include <popnn/NonLinearity.hpp>
#include <popnn/codelets.hpp>
#include <popops/Reduce.hpp>
#include <popops/codelets.hpp>
#include <poputil/TileMapping.hpp>

#include <algorithm>
#include <iostream>
#include <vector>

using namespace poplar;
using namespace poplar::program;

namespace {

const unsigned batches = 4, batchSize = 16, inputs = 48, outputs = 32;

// Sums of small whole numbers are exact in any order.
std::vector<float> smallNumbers(unsigned count, unsigned period) {
  std::vector<float> numbers(count);
  for (unsigned i = 0; i < count; ++i) numbers[i] = static_cast<float>(i % period) - 3;
  return numbers;
}

float scoreOnHost(const float *sample, const std::vector<float> &weights) {
  float score = 0;
  for (unsigned output = 0; output < outputs; ++output) {
    float sum = 0;
    for (unsigned input = 0; input < inputs; ++input)
      sum += sample[input] * weights[input * outputs + output];
    score += std::max(sum, 0.0f);
  }
  return score;
}

} // namespace

int main() {
  IPUModel model("ipu2");
  model.tilesPerIPU = 16;
  const Device device = model.createDevice();
  Graph graph(device.getTarget());
  popops::addCodelets(graph);
  poplin::addCodelets(graph);
  popnn::addCodelets(graph);

  const Tensor x = graph.addVariable(FLOAT, {batchSize, inputs}, "x");
  const Tensor w = graph.addVariable(FLOAT, {inputs, outputs}, "w");
  poputil::mapTensorLinearly(graph, x);
  poputil::mapTensorLinearly(graph, w);
  graph.createHostWrite("w", w);

  Sequence batch;
  batch.add(Copy(graph.addHostToDeviceFIFO("samples", FLOAT, x.numElements()), x));
  const Tensor y = poplin::matMul(graph, x, w, batch, "product");
  popnn::nonLinearityInPlace(graph, popnn::NonLinearityType::RELU, y, batch, "relu");
  const Tensor score = popops::reduce(graph, y, {1}, popops::Operation::ADD, batch, "score");
  batch.add(Copy(score, graph.addDeviceToHostFIFO("scores", FLOAT, batchSize)));

  std::vector<float> samples = smallNumbers(batches * batchSize * inputs, 7), scores(batches * batchSize);
  const std::vector<float> weights = smallNumbers(inputs * outputs, 5);
  Engine engine(graph, Repeat(batches, batch));
  engine.load(device);
  engine.writeTensor("w", weights.data(), weights.data() + weights.size());
  // Each transfer takes the next part of its buffer.
  engine.connectStream("samples", samples.data(), samples.data() + samples.size());
  engine.connectStream("scores", scores.data(), scores.data() + scores.size());
  engine.run();

  unsigned right = 0;
  for (unsigned sample = 0; sample < scores.size(); ++sample)
    right += scores[sample] == scoreOnHost(&samples[sample * inputs], weights);
  std::cout << right << " of " << scores.size() << " scores agree with the host's.\n";
  return right == scores.size() ? 0 : 1;
}
