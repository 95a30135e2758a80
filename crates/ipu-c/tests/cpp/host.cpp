// The core API: types, devices, tensors, programs, streams, remote buffers, errors and options.
#include "library_rig.hpp"

#include <poplar/DeviceManager.hpp>

using namespace poplar;
using namespace poplar::program;
typedef std::vector<int> Ints;

static void types() {
  const Target target = Target::createIPUTarget(2, "ipu2");
  EXPECT(UNSIGNED_INT.toString() == "unsigned int" && equivalent_device_type<short>().value == SHORT);
  EXPECT(HALF.isFloatingPoint() && !LONGLONG.isFloatingPoint());
  EXPECT(target.getTypeSize(HALF) == 2 && target.getTypeSize(LONGLONG) == 8);
  EXPECT(target.getNumTiles() == 2 * 1472 && target.getBytesPerTile() == 624 * 1024);

  // 2049 lies halfway between two halves, and rounds to the even one.
  float values[] = {1, -2, 2049};
  std::uint16_t bits[3];
  copyFloatToDeviceHalf(target, values, bits, 3);
  EXPECT(bits[0] == 0x3c00 && bits[1] == 0xc000);
  copyDeviceHalfToFloat(target, bits, values, 3);
  EXPECT(values[2] == 2048);
}

static void devices() {
  const DeviceManager manager = DeviceManager::createDeviceManager();
  std::vector<Device> pairs = manager.getDevices(TargetType::IPU, 2);
  EXPECT(pairs.size() == 16 / 2 && manager.getDevices(TargetType::IPU, 32).empty());
  Device device;
  device = std::move(pairs[0]);
  EXPECT(device.attach() && device.isAttached());
  EXPECT(manager.getChildDeviceIds(device.getId()) == std::vector<unsigned>{0, 1});
  // A program's machine is its own, so programs that run at the same time never wait for each other.
  EXPECT(DeviceManager().getDevice(0).attach());
  device.detach();
  EXPECT(!device.isAttached());
  EXPECT(pairs[1].createVirtualDevice(4).getTarget().getNumTiles() == 2 * 4);

  IPUModel model("ipu1");
  EXPECT(model.tilesPerIPU == 1216 && model != IPUModel());
  model.numWorkerContexts = 4;
  model.compileIPUCode = true;
  EXPECT(model.createDevice().getTarget().getNumWorkerContexts() == 4);
  model.tilesPerIPU = 0;
  expectRefusal<invalid_machine_model>("tile", [&] { model.createDevice(); });
}

static void tensors() {
  LibraryRig rig;
  const Tensor t = rig.data(INT, {2, 3}, {0, 1, 2, 3, 4, 5});
  rig.expect(t.transpose(), INT, {0, 3, 1, 4, 2, 5});
  rig.expect(t.slice({0, 1}, {2, 3}), INT, {1, 2, 4, 5});
  rig.expect(t.reverse(1).subSample(2, 1), INT, {2, 0, 5, 3});
  rig.expect(concat(t[1], t[0].slice(0, 1).broadcast(2, 0)), INT, {3, 4, 5, 0, 0});
  rig.expect(t[0].upsample(2, 0, UpsampleMethod::REPEAT), INT, {0, 0, 1, 1, 2, 2});
  rig.expect(rig.data(INT, {}, {0x3f800000}).reinterpret(FLOAT), FLOAT, {1});
  EXPECT(t.expand({0, 2}).shapeToString() == "{1,2,3,1}" && t.expand({1}).squeeze({1}) == t);
  EXPECT(t[0].isContiguous() && !t.transpose().isContiguous() && !t[0].intersectsWith(t[1]));
  EXPECT(t.broadcast(2, 0).containsAliases() && !Tensor().valid());

  const Tensor placed = rig.graph.addVariable(FLOAT, {5});
  const Graph::TileToTensorMapping mapping = {{{3, 5}}, {}, {{0, 3}}, {}};
  rig.graph.setTileMapping(placed, mapping);
  EXPECT(rig.graph.getTileMapping(rig.graph.clone(placed)) == mapping);
  rig.graph.createVirtualGraph(2, 4).setTileMapping(placed, 1);
  EXPECT(rig.graph.getTileMapping(placed)[3] == std::vector<Interval>{{0, 5}});
  rig.run();

  // A handle keeps alive what it needs.
  const Tensor orphan = LibraryRig().graph.addVariable(HALF, {2, 3});
  EXPECT(orphan[1].numElements() == 3);
}

static void programs() {
  LibraryRig rig;
  std::stringstream source("#include <poplar/Vertex.hpp>\n"
                           "struct Add : poplar::Vertex {\n"
                           "  poplar::InOut<int> sum;\n"
                           "  int step;\n"
                           "  bool compute() { *sum += step; return true; }\n"
                           "};\n");
  rig.graph.addCodelets(source);
  const Tensor sum = rig.data(INT, {}, {0});
  const auto add = [&](int step) -> Program {
    const ComputeSet set = rig.graph.addComputeSet();
    rig.graph.setTileMapping(rig.graph.addVertex(set, "Add", {{"sum", sum}, {"step", step}}), 0);
    return Execute(set);
  };
  rig.prog.add(Repeat(3, Call(rig.graph.addFunction(add(2)))));
  rig.prog.add(Switch(sum, {{5, add(10)}, {6, add(20)}}, add(30)));
  rig.prog.add(If(sum, add(100), add(200)));
  rig.expect(sum, INT, {3 * 2 + 20 + 100});
  rig.prog.add(RepeatWhileTrue(Sequence(), sum, add(-42)));
  rig.expect(sum, INT, {0});
  rig.run();

  const ComputeSet set = rig.graph.addComputeSet();
  expectRefusal<unknown_vertex_type>("Sub", [&] { rig.graph.addVertex(set, "Sub"); });
  expectRefusal<unknown_field>("total", [&] { rig.graph.addVertex(set, "Add", {{"total", sum}}); });
}

/// Has data ready for every other transfer, and records the calls that it gets.
struct Alternating : StreamCallback {
  explicit Alternating(std::string &record) : calls(record) {}
  Result prefetch(void *data) override {
    calls += 'p';
    *static_cast<int *>(data) = 1;
    return (isReady = !isReady) ? Result::Success : Result::NotAvailable;
  }
  void fetch(void *data) override {
    calls += 'f';
    *static_cast<int *>(data) = 2;
  }
  void complete() override { calls += 'c'; }
  std::string &calls;
  bool isReady = false;
};

static void streams() {
  LibraryRig rig;
  const Tensor t = rig.data(INT, {1}, {0});
  const DataStream in = rig.graph.addHostToDeviceFIFO("in", INT, 1);
  const DataStream out = rig.graph.addDeviceToHostFIFO("out", INT, 1);
  EXPECT(in.handle() == "in" && in.elementType() == INT && isDeviceToHost(out.type()));
  // 200 MB is over the limit for a stream's buffer, so it has to go in parts.
  rig.graph.addDeviceToHostFIFO("split", INT, 50000000);
  expectRefusal<stream_connection_error>(
      "128 MiB", [&] { rig.graph.addDeviceToHostFIFO("whole", INT, 50000000, {{"splitLimit", "0"}}); });
  Engine engine(rig.graph, Repeat(3, Sequence{Copy(in, t), Copy(t, out)}));
  engine.load(rig.device);
  expectRefusal<stream_connection_error>("in", [&] { engine.run(); });

  Ints ring = {7, 8}, received(3);
  engine.connectStream("in", ring);
  engine.connectStream(out, received.data(), received.data() + 3);
  engine.run();
  EXPECT(received == Ints{7, 8, 7});
  engine.connectStream(in, &ring[1]);
  engine.run();
  EXPECT(received == Ints{8, 8, 8});

  std::string calls;
  engine.connectStreamToCallback("in", std::unique_ptr<Alternating>(new Alternating(calls)));
  engine.run();
  EXPECT(received == Ints{1, 2, 1} && calls == "pcpfcpc");
  engine.connectStreamToCallback("in", [](void *) { throw std::domain_error("no more data"); });
  expectRefusal<std::domain_error>("no more data", [&] { engine.run(); });
}

static void remoteBuffersAndHostFunctions() {
  LibraryRig rig;
  const Tensor t = rig.data(INT, {2}, {0, 0}), rows = rig.data(UNSIGNED_INT, {2}, {2, 1});
  const RemoteBuffer table = rig.graph.addRemoteBuffer("table", INT, 2, 3);
  EXPECT(table.numElements() == 2 && table.getRepeats() == 3);
  const HostFunction square = rig.graph.addHostFunction("square", {{INT, 2}}, {{INT, 2}});
  Engine engine(rig.graph, Sequence{Copy(table, t, rows[0]), Call(square, {t}, {t}), PrintTensor("t", t),
                                    Copy(t, table, rows[1])});
  engine.connectHostFunction("square", 0, [](ArrayRef<const void *> inputs, ArrayRef<void *> outputs) {
    const int *values = static_cast<const int *>(inputs[0]);
    for (int i = 0; i < 2; ++i) static_cast<int *>(outputs[0])[i] = values[i] * values[i];
  });
  std::ostringstream printed;
  engine.setPrintTensorStream(printed);
  engine.load(rig.device);
  Ints row = {4, 5};
  engine.copyToRemoteBuffer(row.data(), "table", 2);
  engine.run();
  engine.copyFromRemoteBuffer("table", row.data(), 1);
  EXPECT(row == Ints{16, 25} && printed.str() == "t: [16 25]\n");
  expectRefusal<poplar_error>("3", [&] { engine.copyFromRemoteBuffer("table", row.data(), 3); });
}

static void errors() {
  LibraryRig rig;
  const Tensor t = rig.data(INT, {2}, {1, 2});
  expectRefusal<index_error>("2", [&] { t[2]; });
  expectRefusal<invalid_tile_mapping>("4", [&] { rig.graph.setTileMapping(t, 4); });
  expectRefusal<poplar_error>("Tensor", [] { Tensor().rank(); });
  expectRefusal<graph_program_compilation_error>("absent.cpp", [&] { rig.graph.addCodelets("absent.cpp"); });
  expectRefusal<application_runtime_error>(
      "enough", [&] { Engine(rig.graph, Abort("enough")).loadAndRun(rig.device); });
  expectRefusal<poplar_error>("cannot carry out cycleStamp",
                              [&] { cycleStamp(rig.graph, rig.prog, 0, SyncType::INTERNAL); });
  expectRefusal<poplar_error>("cannot carry out", [] { Executable::deserialize(std::istringstream()); });
  rig.graph.createHostRead("t", t);
  Engine engine(rig.graph, rig.prog);
  engine.load(rig.device);
  Ints tooShort(1);
  expectRefusal<poplar_error>("\"t\"", [&] { engine.readTensor("t", tooShort); });
}

static void options() {
  LibraryRig rig;
  const Tensor large = rig.graph.addVariable(FLOAT, {200000}, "large");
  rig.graph.setTileMapping(large, 0);
  rig.graph.createHostRead("large", large);
  const auto compile = [&](const OptionFlags &flags) { compileGraph(rig.graph, {rig.prog}, flags); };
  expectRefusal<graph_memory_allocation_error>("large", [&] { compile({}); });
  compile({{"debug.allowOutOfMemory", "true"}, {"debug.instrument", "true"}});
  expectRefusal<invalid_option>("debug.allowOutOfMemory",
                                [&] { compile({{"debug.allowOutOfMemry", "true"}}); });
  expectRefusal<invalid_option>("maybe", [&] { compile({{"debug.allowOutOfMemory", "maybe"}}); });
  setenv("POPLAR_ENGINE_OPTIONS", "{\"debug.allowOutOfMemory\": true}", 1);
  compile({{"debug.allowOutOfMemory", "false"}});
  unsetenv("POPLAR_ENGINE_OPTIONS");

  OptionFlags flags;
  readJSON("{\"prng.seed\": 3}", flags);
  EXPECT(flags == OptionFlags{{"prng.seed", "3"}});
}

int main() {
  types();
  devices();
  tensors();
  programs();
  streams();
  remoteBuffersAndHostFunctions();
  errors();
  options();
}
