// Quarters, and the floating-point control.
#include "library_rig.hpp"

#include <poplin/Convolution.hpp>
#include <poplin/MatMul.hpp>

using namespace poplar;
using namespace poplar::program;
typedef QuarterMetadata::Format Format;
typedef std::vector<float> Floats;
typedef std::vector<unsigned char> Bytes;

static void conversions() {
  const QuarterMetadata halved(Format::F143, -1);
  EXPECT(halved.getFormat() == Format::F143 && halved.getScale() == -1 && halved.getBinary() == 0xbf);
  Bytes bytes(4);
  Floats numbers(3);
  convertToDeviceType(QUARTER, halved, Floats{1.1f, -120, 500}, bytes.data(), false);
  convertFromDeviceType(QUARTER, halved, bytes.data(), numbers);
  EXPECT(numbers == Floats{1.125, -120, 120});
  convertToDeviceType(HALF, Floats{1, -2}, bytes.data());
  EXPECT(bytes == Bytes{0, 0x3c, 0, 0xc0});
  expectRefusal<poplar_error>("from -32 to 31", [] { QuarterMetadata(Format::F152, 32); });
  expectRefusal<poplar_error>("need metadata", [&] { convertToDeviceType(QUARTER, numbers, bytes.data()); });
  expectRefusal<poplar_error>("need metadata",
                              [&] { convertFromDeviceType(QUARTER, bytes.data(), numbers); });
}

static void products() {
  LibraryRig rig;
  Graph &graph = rig.graph;
  const Tensor coarse = createConstantMetadataTensor(graph, Format::F152, 1);
  const Tensor fine = createVariableMetadataTensor(graph, Format::F143, -2);
  const Tensor numbers = rig.data(FLOAT, {2, 2}, {1, 2.2f, 3, -4});
  const Tensor a = popops::cast(graph, numbers, QUARTER, coarse, rig.prog),
               b = popops::cast(graph, numbers, QUARTER, fine, rig.prog);
  EXPECT(a.hasMetadata() && !numbers.hasMetadata() && !numbers.getMetadata().valid());
  rig.expect(a, QUARTER, {1, 2, 3, -4});
  rig.expect(b, QUARTER, {1, 2.25, 3, -4});
  rig.expect(poplin::matMul(graph, a, b, rig.prog, HALF), HALF, {7, -5.75, -9, 22.75});

  // A Copy brings the metadata along, and a clone has its own.
  const poplin::ConvParams p(QUARTER, HALF, 1, {4}, {2}, 1, 1, 1);
  const Tensor x = poplin::createInput(graph, p), w = poplin::createWeights(graph, p), copy = graph.clone(b);
  rig.prog.add(Sequence({Copy(a, x), Copy(b[0], w), Copy(a, copy)}));
  rig.expect(poplin::convolution(graph, x, w, p, false, rig.prog), HALF, {5.5, 8.75, -6});
  rig.expect(concat(copy.getMetadata().flatten(), b.getMetadata().flatten()), QUARTER_METADATA, {0x01, 0xbe});

  const Tensor constant = graph.addConstant(QUARTER, coarse, {2}, Bytes{0x40, 0xc4});
  graph.setTileMapping(constant, 0);
  rig.expect(constant, QUARTER, {2, -4});
  expectRefusal<poplar_error>("need metadata", [&] { graph.addConstant(QUARTER, coarse, {2}, 1.5f); });
  rig.run();
}

/// Bytes arrive by a stream and by a host write, and leave with other metadata.
static void transfers() {
  LibraryRig rig;
  Graph &graph = rig.graph;
  const Tensor streamed =
      graph.addVariable(QUARTER, createConstantMetadataTensor(graph, Format::F152, 0), {2});
  const Tensor written = graph.addVariable(QUARTER, {2}, VariableMappingMethod::LINEAR);
  const Tensor out = graph.addVariable(QUARTER, createVariableMetadataTensor(graph, Format::F143, 2), {4},
                                       VariableMappingMethod::LINEAR);
  graph.setTileMapping(streamed, 1);
  rig.prog.add(Copy(graph.addHostToDeviceFIFO("in", QUARTER, 2), streamed));
  popops::castWithOutput(graph, streamed, out.slice(0, 2), rig.prog);
  popops::castWithOutput(graph, written, out.slice(2, 4), rig.prog);
  graph.createHostWrite("written", written);
  graph.createHostRead("out", out);
  Engine engine(graph, rig.prog);
  engine.load(rig.device);
  Bytes in = {0x40, 0xc4}, bytes(4);
  engine.connectStream("in", in.data());
  engine.writeTensor("written", QuarterMetadata(Format::F152, 3), in.data(), in.data() + 2);
  engine.run(0);
  QuarterMetadata metadata;
  Floats numbers(4);
  engine.readTensor("out", metadata, bytes.data(), bytes.data() + 4);
  convertFromDeviceType(QUARTER, metadata, bytes.data(), numbers);
  EXPECT(metadata == QuarterMetadata(Format::F143, 2) && numbers == Floats{1, -2, 8, -16});
}

static void codelet() {
  LibraryRig rig;
  Graph &graph = rig.graph;
  std::stringstream source(R"(
    #include <poplar/QuarterFloat.hpp>
    #include <poplar/Vertex.hpp>
    struct Decode : poplar::Vertex {
      poplar::Input<quarter> in;
      poplar::Input<poplar::MetadataType> metadata;
      poplar::Output<float> out;
      void compute() { *out = poplar::toFloat(*in, poplar::unpackMetadata(&*metadata)); }
    };)");
  graph.addCodelets(source);
  const Tensor out = rig.data(FLOAT, {}, {3});
  const Tensor in =
      popops::cast(graph, out, QUARTER, createConstantMetadataTensor(graph, Format::F143, -3), rig.prog);
  popops::zero(graph, out, rig.prog);
  const ComputeSet decode = graph.addComputeSet();
  const VertexRef vertex =
      graph.addVertex(decode, "Decode", {{"in", in}, {"metadata", in.getMetadata()}, {"out", out}});
  graph.setTileMapping(vertex, 0);
  graph.setPerfEstimate(vertex, 1);
  rig.prog.add(Execute(decode));
  rig.expect(out, FLOAT, {3});
  rig.run();
}

/// The mean of many casts of a number to HALF, after `setUp` has added to the program.
static float meanOfHalves(float number, const OptionFlags &options,
                          const std::function<void(Graph &, Sequence &)> &setUp = nullptr) {
  LibraryRig rig;
  if (setUp) setUp(rig.graph, rig.prog);
  const Tensor halves = popops::cast(rig.graph, rig.data(FLOAT, {1024}, {number}), HALF, rig.prog);
  rig.graph.createHostRead("sum",
                           popops::reduce(rig.graph, halves, FLOAT, {0}, popops::Operation::ADD, rig.prog));
  Engine engine(rig.graph, rig.prog, options);
  engine.loadAndRun(rig.device);
  float sum = 0;
  engine.readTensor("sum", &sum);
  return sum / 1024;
}

static void control() {
  // Halves are 2 apart here.
  const float between = 2048.5f;
  const OptionFlags stochastic = {{"prng.enableStochasticRounding", "true"}};
  EXPECT(meanOfHalves(between, {}) == 2048);
  EXPECT(std::abs(meanOfHalves(between, stochastic) - between) < 0.15);
  EXPECT(meanOfHalves(between, stochastic,
                      [](Graph &g, Sequence &p) { setStochasticRounding(g, p, false); }) == 2048);
  EXPECT(std::isnan(meanOfHalves(1e6, {{"debug.nanOverflowMode", "true"}})));
  EXPECT(meanOfHalves(1e6, {{"debug.nanOverflowMode", "false"}}) == 65504);
  expectRefusal<poplar_error>("too large",
                              [] { meanOfHalves(1e6, {{"debug.floatPointOpException", "true"}}); });
  expectRefusal<poplar_error>("too large", [] {
    meanOfHalves(1e6, {}, [](Graph &g, Sequence &p) {
      setFloatingPointBehaviour(g, p, {false, false, true, false, false});
    });
  });
}

int main() {
  conversions();
  products();
  transfers();
  codelet();
  control();
}
