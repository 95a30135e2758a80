// Convolutions, pooling and normalisation, against plain loops.
#include "library_rig.hpp"

#include <poplin/Convolution.hpp>
#include <popnn/GroupNorm.hpp>
#include <popnn/Pooling.hpp>
#include <random>

using namespace poplar;
using namespace poplin;
typedef std::vector<float> Floats;

static std::minstd_rand generator;
static unsigned below(unsigned limit) { return unsigned(generator() / 7 % limit); }

/// Small whole numbers, whose sums are exact in any order.
static Floats randomValues(std::size_t count) {
  Floats values(count);
  for (float &value : values) value = float(below(7)) - 3;
  return values;
}

/// For each place along a transformed axis, the element that lies there, or -1 for a zero.
static std::vector<int> sources(const ConvParams::InputTransform &transform, unsigned dim,
                                std::size_t length) {
  std::vector<int> places(transform.paddingLower[dim], -1);
  for (unsigned i = transform.truncationLower[dim]; i + transform.truncationUpper[dim] < length; ++i) {
    if (i > transform.truncationLower[dim]) places.insert(places.end(), transform.dilation[dim] - 1, -1);
    places.push_back(int(i));
  }
  places.insert(places.end(), transform.paddingUpper[dim], -1);
  if (transform.flip[dim]) std::reverse(places.begin(), places.end());
  return places;
}

struct Term {
  std::size_t out, in, tap;
};

/// Every product of a convolution along one axis.
static std::vector<Term> terms(const ConvParams &p, unsigned dim) {
  const std::vector<int> in = sources(p.inputTransform, dim, p.inputFieldShape[dim]),
                         taps = sources(p.kernelTransform, dim, p.kernelShape[dim]);
  const ConvParams::OutputTransform &output = p.outputTransform;
  std::vector<Term> found;
  std::size_t out = output.paddingLower[dim];
  for (std::size_t at = output.truncationLower[dim];
       at + taps.size() + output.truncationUpper[dim] <= in.size(); at += output.stride[dim], ++out)
    for (std::size_t k = 0; k < taps.size(); ++k)
      if (in[at + k] >= 0 && taps[k] >= 0)
        found.push_back({out, std::size_t(in[at + k]), std::size_t(taps[k])});
  EXPECT(p.getOutputSize(dim) == out + output.paddingUpper[dim]);
  return found;
}

/// Checks a convolution over two axes, and both of its gradients.
static void checkConvolution(const ConvParams &p) {
  LibraryRig rig;
  const Tensor x = createInput(rig.graph, p), w = createWeights(rig.graph, p),
               dy = createConvOutput(rig.graph, p);
  const Floats xs = randomValues(x.numElements()), ws = randomValues(w.numElements()),
               dys = randomValues(dy.numElements());
  rig.graph.setInitialValue(x, xs);
  rig.graph.setInitialValue(w, ws);
  rig.graph.setInitialValue(dy, dys);
  Floats ys(dys.size()), dxs(xs.size()), dws(ws.size());
  const std::size_t inputs = p.inputChannelsPerConvGroup, outputs = p.outputChannelsPerConvGroup;
  for (std::size_t plane = 0; plane < p.batchSize * p.getNumOutputChans(); ++plane)
    for (std::size_t channel = 0; channel < inputs; ++channel)
      for (const Term &row : terms(p, 0))
        for (const Term &column : terms(p, 1)) {
          const std::size_t o = (plane * dy.dim(2) + row.out) * dy.dim(3) + column.out;
          const std::size_t i =
              ((plane / outputs * inputs + channel) * x.dim(2) + row.in) * x.dim(3) + column.in;
          const std::size_t k =
              ((plane % dy.dim(1) * inputs + channel) * w.dim(3) + row.tap) * w.dim(4) + column.tap;
          ys[o] += xs[i] * ws[k];
          dxs[i] += dys[o] * ws[k];
          dws[k] += dys[o] * xs[i];
        }
  const Tensor y = convolution(rig.graph, x, w, p, false, rig.prog);
  EXPECT(y.shape() == dy.shape() && y.isParallelWriteable());
  rig.expect(y, FLOAT, ys);
  rig.expect(convolution(rig.graph, dy, w, getGradientParams(p), true, rig.prog), FLOAT, dxs);
  rig.expect(calculateWeightDeltas(rig.graph, dy, x, p, rig.prog), FLOAT, dws);
  rig.run();
}

/// The early layers have few transforms, and the later ones have many.
static void transforms() {
  for (unsigned layer = 0; layer < 80; ++layer) {
    const auto some = [&](unsigned most) { return below(100) < 10 + layer ? below(most + 1) : 0; };
    ConvParams p(FLOAT, 1 + below(2), {3 + below(4), 3 + below(4)}, {1 + below(3), 3}, 1 + below(3),
                 1 + below(3), 1 + below(2));
    for (unsigned dim = 0; dim < 2; ++dim) {
      for (ConvParams::InputTransform *each : {&p.inputTransform, &p.kernelTransform}) {
        each->truncationLower[dim] = some(dim);
        each->truncationUpper[dim] = some(dim);
        each->dilation[dim] += some(2);
        each->paddingLower[dim] = some(4);
        each->paddingUpper[dim] = some(4);
        each->flip[dim] = some(1) != 0;
      }
      ConvParams::OutputTransform &output = p.outputTransform;
      output = {
          output.truncationLower, output.truncationUpper, output.stride, {some(1), some(1)}, {some(2), 0}};
      output.truncationLower[dim] = some(2);
      output.truncationUpper[dim] = some(2);
      output.stride[dim] += below(3);
      const std::size_t needed = sources(p.kernelTransform, dim, p.kernelShape[dim]).size() +
                                 output.truncationLower[dim] + output.truncationUpper[dim];
      while (sources(p.inputTransform, dim, p.inputFieldShape[dim]).size() < needed)
        ++p.inputTransform.paddingUpper[dim];
    }
    checkConvolution(p);
  }
}

static void training() {
  LibraryRig rig;
  Graph &graph = rig.graph;
  const ConvParams p(HALF, 1, {4}, {2}, 1, 2, 1);
  const Tensor x = rig.data(HALF, {1, 1, 4}, {1, 2, 3, 4}), w = rig.data(HALF, {1, 2, 1, 2}, {1, 1, 2, -1});
  const Tensor y =
      convolution(graph, x, w, p, false, rig.prog, "", {{"partialsType", "half"}, {"pass", "TRAINING_FWD"}});
  const Tensor biases = createBiases(graph, y), flipped = createWeights(graph, getGradientParams(p));
  graph.setInitialValue(biases, {1, -1});
  addBias(graph, y, biases, rig.prog);
  rig.expect(y, HALF, {4, 6, 8, -1, 0, 1});
  weightsTransposeChansFlipXY(graph, w, flipped, rig.prog);
  rig.expect(flipped, HALF, {1, 1, -1, 2});
  convolutionWeightUpdate(graph, y, w, x, p, -0.5f, rig.prog);
  convolutionBiasUpdate(graph, y, biases, rig.data(FLOAT, {}, {2}), {}, rig.prog);
  rig.expect(w, HALF, {1 - 20, 1 - 29, 2 - 1, -1 - 1});
  rig.expect(biases, HALF, {37, -1});
  EXPECT(getWeightUpdateParams(p) == ConvParams(HALF, 1, {4}, {3}, 1, 2, 1) && getGradientParams(p) != p);
  expectRefusal("must be half of shape [1, 1, 4]", [&] { convolution(graph, y, w, p, false, rig.prog); });
  expectRefusal("kernel that spans 9", [] { ConvParams(HALF, 1, {4}, {9}, 1, 1, 1).validate(); });
  expectRefusal("one entry for each axis", [] { ConvParams(HALF, 1, {4}, {1, 1}, 1, 1, 1).validate(); });
  expectRefusal("one to three axes", [&] { createInput(graph, ConvParams(HALF, 1, {}, {}, 1, 1, 1)); });
  expectRefusal<invalid_option>("partialsType",
                                [&] { createInput(graph, p, "", {{"partialType", "half"}}); });
  rig.run();
}

static void pooling() {
  using namespace popnn;
  using namespace popnn::pooling;
  LibraryRig rig;
  // The windows are {padding, 1, 5} and {5, 5, 2}, and the 9 is truncated.
  PoolParams p(PoolingType::MAX, {5}, {3}, {2}, {1}, {-1}, 1, 1, FLOAT);
  const Tensor x = rig.data(FLOAT, {1, 1, 5}, {1, 5, 5, 2, 9}), dy = rig.data(FLOAT, {1, 1, 2}, {2, 6});
  EXPECT(p.getOutputFieldShape() == std::vector<std::size_t>{2});
  const Tensor y = pool(rig.graph, p, x, rig.prog);
  rig.expect(y, FLOAT, {5, 5});
  rig.expect(poolInputGradient(rig.graph, p, x, y, dy, false, rig.prog), FLOAT, {0, 8, 6, 0, 0});
  rig.expect(poolInputGradient(rig.graph, p, x, y, dy, true, rig.prog), FLOAT, {0, 5, 3, 0, 0});
  expectRefusal("needs its input", [&] { poolInputGradient(rig.graph, p, 1, dy, rig.prog); });
  p.poolingType = PoolingType::AVG;
  rig.expect(pool(rig.graph, p, x, rig.prog), FLOAT, {3, 4});
  rig.expect(poolInputGradient(rig.graph, p, 1, dy, rig.prog), FLOAT, {1, 3, 2, 2, 0});
  p.poolingType = PoolingType::SUM;
  rig.expect(pool(rig.graph, p, x, rig.prog), FLOAT, {6, 12});
  rig.run();
}

/// Activations of shape `[2, 4, 3]`, and what a normalisation should make of them.
struct NormCase : LibraryRig {
  Floats xs = randomValues(24), dys = randomValues(24), gammas = {1, 2, -1, 0.5}, betas = {0, 1, 2, 3};
  Tensor x = data(FLOAT, {2, 4, 3}, xs), dy = data(FLOAT, {2, 4, 3}, dys), gamma = data(FLOAT, {4}, gammas),
         beta = data(FLOAT, {4}, betas);
  Floats means, inverses, ys, dxs, dGammas, dBetas;

  /// `setOf` gives the set of statistics of each row of three elements.
  NormCase(const std::vector<unsigned> &setOf)
      : means(setOf.back() + 1), inverses(means), dGammas(4), dBetas(4) {
    const float count = 24 / float(means.size());
    Floats whitened(24), meanGradient(means), meanProduct(means);
    for (unsigned i = 0; i < 24; ++i) means[setOf[i / 3]] += xs[i] / count;
    for (unsigned i = 0; i < 24; ++i)
      inverses[setOf[i / 3]] += std::pow(xs[i] - means[setOf[i / 3]], 2.0f) / count;
    for (float &inverse : inverses) inverse = 1 / std::sqrt(inverse + 0.5f);
    for (unsigned i = 0; i < 24; ++i) {
      const unsigned set = setOf[i / 3], channel = i / 3 % 4;
      whitened[i] = (xs[i] - means[set]) * inverses[set];
      ys.push_back(whitened[i] * gammas[channel] + betas[channel]);
      dGammas[channel] += dys[i] * whitened[i];
      dBetas[channel] += dys[i];
      meanGradient[set] += dys[i] * gammas[channel] / count;
      meanProduct[set] += dys[i] * gammas[channel] * whitened[i] / count;
    }
    for (unsigned i = 0; i < 24; ++i) {
      const unsigned set = setOf[i / 3];
      dxs.push_back((dys[i] * gammas[i / 3 % 4] - meanGradient[set] - whitened[i] * meanProduct[set]) *
                    inverses[set]);
    }
  }
};

// Checks one kind of normalisation. The last arguments are those of its statistics that follow the program.
#define CHECK_NORM(kind, setOf, options, ...)                                                                \
  {                                                                                                          \
    NormCase c(setOf);                                                                                       \
    const auto found =                                                                                       \
        kind##NormStatistics(c.graph, c.x, 0.5f, c.prog, __VA_ARGS__, false, FLOAT, "", options);            \
    c.expect(found.first, FLOAT, c.means);                                                                   \
    c.expect(found.second, FLOAT, c.inverses);                                                               \
    c.expect(kind##Normalise(c.graph, c.x, c.gamma, c.beta, found.first, found.second, c.prog, "", options)  \
                 .first,                                                                                     \
             FLOAT, c.ys);                                                                                   \
    c.expect(kind##NormGradients(c.graph, c.x, c.dy, found.first, found.second, c.gamma, c.prog, FLOAT, "",  \
                                 options),                                                                   \
             FLOAT, c.dxs);                                                                                  \
    const auto deltas =                                                                                      \
        kind##NormParamGradients(c.graph, c.x, c.dy, found.first, found.second, c.prog, FLOAT, "", options); \
    c.expect(deltas.first, FLOAT, c.dGammas);                                                                \
    c.expect(deltas.second, FLOAT, c.dBetas);                                                                \
    c.run();                                                                                                 \
  }

static void norms() {
  using namespace popnn;
  const OptionFlags plain, strided = {{"groupNormStridedChannelGrouping", "true"}};
  const std::vector<unsigned> channels = {0, 1, 2, 3, 0, 1, 2, 3}, examples = {0, 0, 0, 0, 1, 1, 1, 1},
                              rows = {0, 1, 2, 3, 4, 5, 6, 7}, pairs = {0, 0, 1, 1, 2, 2, 3, 3},
                              alternate = {0, 1, 0, 1, 2, 3, 2, 3};
  CHECK_NORM(bn::batch, channels, plain, false)
  CHECK_NORM(ln::layer, examples, plain, false)
  CHECK_NORM(in::instance, rows, plain, false)
  CHECK_NORM(gn::group, pairs, plain, 2, false)
  CHECK_NORM(gn::group, alternate, strided, 2, false)

  LibraryRig rig;
  const Tensor x = rig.data(HALF, {1, 3}, {1, 3, 5});
  rig.expect(ln::layerNormStatistics(rig.graph, x, 0, rig.prog, true).second, HALF, {0.5});
  const auto parameters = createNormParams(rig.graph, x);
  rig.graph.setInitialValue(parameters.first, 1);
  rig.graph.setInitialValue(parameters.second, 0);
  ln::layerNormParamUpdate(rig.graph, x[0], x[0].reverse(0), 2.0f, parameters.first, parameters.second,
                           rig.prog);
  rig.expect(bn::batchNormalise(rig.graph, x, parameters.first, parameters.second, rig.prog), HALF,
             {13, 27, 57});
  expectRefusal("3 channels into 2 groups",
                [&] { gn::groupNormStatistics(rig.graph, x, 0, rig.prog, 2, false); });
  rig.run();
}

int main() {
  transforms();
  training();
  pooling();
  norms();
}
