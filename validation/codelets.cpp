// Plain scalar loops, like those that were timed on the chip: of Graphcore's matrix-vector tutorial, and of a
// well-known way to compute pi.
#include <ipudef.h>
#include <poplar/Vertex.hpp>

using namespace poplar;

struct Dot : Vertex {
  Input<Vector<float>> a, b;
  Output<float> out;

  void compute() {
    float sum = 0;
    for (unsigned i = 0; i < a.size(); ++i) sum += a[i] * b[i];
    *out = sum;
  }
};

struct AddUp : Vertex {
  Input<Vector<float>> partials;
  Output<float> out;

  void compute() {
    float sum = 0;
    for (float partial : partials) sum += partial;
    *out = sum;
  }
};

struct Pi : Vertex {
  Input<unsigned> slices;
  Output<float> out;

  void compute() {
    const float step = 1.0f / *slices;
    float sum = 0;
    for (unsigned i = 0; i < *slices; ++i) {
      const float x = (i + 0.5f) * step;
      sum += 4 / (1 + x * x);
    }
    *out = sum * step;
  }
};

// Takes a multiple of one row from another, with the elements shared among the workers.
struct RowUpdate : MultiVertex {
  InOut<Vector<float>> row;
  Input<Vector<float>> other;
  Input<float> scale;

  void compute(unsigned worker) {
    auto *pairs = reinterpret_cast<float2 *>(&row[0]);
    const auto *others = reinterpret_cast<const float2 *>(&other[0]);
    const float factor = *scale;
    const float2 *const end = pairs + row.size() / 2;
    for (pairs += worker, others += worker; pairs < end; pairs += numWorkers(), others += numWorkers())
      *pairs -= factor * *others;
  }
};
