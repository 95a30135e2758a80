// Vertices that checked mode has to catch, each beside the legal code that is most like it.
#include <cstring>
#include <ipudef.h>
#include <poplar/Vertex.hpp>

using namespace poplar;

struct Stray : Vertex {
  Input<Vector<float>> in;
  InOut<Vector<float>> out;
  Vector<InOut<Vector<float>>> rows;
  int how, at;

  void compute() {
    const float *source = &in[0];
    float *target = &out[0];
    if (how == 0) target[0] = source[at];
    if (how == 1) target[at] += 1;
    if (how == 2) (&rows[1][0])[at] = 1;
    if (how == 3) std::memset(target, 0, at * sizeof(float));
    if (how == 4) reinterpret_cast<float *>(&out)[at] = 1;
    if (how == 5) target[0] = source[unsigned(at)];
    if (how == 6)
      for (float *each = target; each != &out[out.size()]; ++each) *each = at;
  }
};

template <unsigned Alignment> struct Pairs : Vertex {
  Input<Vector<float, VectorLayout::SPAN, Alignment>> in;
  Output<float> sum;

  void compute() {
    float2 total = {0, 0};
    for (unsigned i = 0; i < in.size() / 2; ++i) total += reinterpret_cast<const float2 *>(&in[0])[i];
    *sum = total[0] + total[1];
  }
};

template struct Pairs<4>;
template struct Pairs<8>;

static int descend(int depth) {
  volatile int kept = depth;
  return depth == 0 ? 0 : descend(depth - 1) + (kept != 0);
}

struct Recurse : Vertex {
  int depth;
  Output<int> out;
  void compute() { *out = descend(depth); }
};

template <unsigned Bytes> struct Frame : Vertex {
  Output<int> out;

  void compute() {
    volatile char frame[Bytes];
    for (unsigned i = 0; i < Bytes; ++i) frame[i] = 7;
    *out = frame[Bytes / 2];
  }
};

template struct Frame<50000>;
template struct Frame<700000>;

static int table[25000];

template <int By> struct Tally : Vertex {
  Input<int> index;
  Output<int> out;
  void compute() { *out = table[*index] += By; }
};

template struct Tally<1>;
template struct Tally<2>;

// The first worker works for a long time before it arrives. With `absent`, one never does.
struct Meet : MultiVertex {
  InOut<Vector<unsigned>> flags;
  unsigned absent, work;

  void compute(unsigned worker) {
    volatile unsigned *arrived = &flags[0];
    unsigned value = 1;
    for (unsigned i = 0; worker == 0 && i < work; ++i) value = value * 3 | 1;
    if (worker != absent) arrived[worker] = value;
    for (unsigned other = 0; other < numWorkers(); ++other)
      while (arrived[other] == 0) {
      }
  }
};

struct Share : MultiVertex {
  Output<Vector<short>> out;
  unsigned grain;

  void compute(unsigned worker) {
    for (unsigned i = 0; i < out.size(); ++i)
      if (i / grain % numWorkers() == worker) out[i] = i;
  }
};

struct Spin : Vertex {
  Input<unsigned> factor;
  Output<unsigned> out;

  void compute() {
    unsigned value = *factor;
    while (value != 0) value = value * *factor | 1;
    *out = value;
  }
};

struct Time : Vertex {
  Input<unsigned> turns;
  Output<Vector<unsigned>> stamps;

  void compute() {
    stamps[0] = __builtin_ipu_get_scount_l();
    for (volatile unsigned i = 0; i < *turns;) i = i + 1;
    stamps[1] = __builtin_ipu_get_scount_l();
  }
};

struct Remember : Vertex {
  int calls;
  Output<int> out;
  void compute() { *out = ++calls; }
};
