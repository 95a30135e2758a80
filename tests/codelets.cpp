#include <cassert>
#include <poplar/HalfFloat.hpp>
#include <poplar/Vertex.hpp>
#include <print.h>
#include <stdexcept>

using namespace poplar;

namespace ns {
enum class Op { SUM, PRODUCT };

template <class T, Op op, bool negate = false> class Fold : public Vertex {
  Input<Vector<T>> terms;
  const T first;

public:
  Fold();
  Output<T> result;

  void compute() {
    T total = first;
    for (T term : terms) total = op == Op::SUM ? T(total + term) : T(total * term);
    *result = negate ? T(-total) : total;
  }
};

template class Fold<half, Op::SUM>;
template class Fold<unsigned short, Op::PRODUCT, true>;
} // namespace ns

struct Lists : SupervisorVertex {
  Input<VectorList<int, VectorListLayout::DELTANELEMENTS>> ragged;
  Vector<InOut<Vector<int>>> rows;
  Vector<Output<int>> sums;
  Vector<unsigned char> weights;

  __attribute__((target("supervisor"))) bool compute() {
    for (unsigned i = 0; i < ragged.size(); ++i) {
      int total = 0;
      for (unsigned j = 0; j < ragged[i].size(); ++j) total += ragged[i][j];
      sums[i] = total * weights[i];
      rows[i][0] += 1;
    }
    return true;
  }
};

// Each worker needs what the next has written, so they cannot run one after another.
struct Relay : MultiVertex {
  InOut<Vector<int>> batons;

  void compute(unsigned worker) {
    volatile int *slots = &batons[0];
    while (slots[worker + 1] == 0) {
    }
    slots[worker] = slots[worker + 1] + 1;
  }
};

static int calls = 10;

struct Count : Vertex {
  int by;
  void compute() { calls += by; }
};

struct Recall : Vertex {
  Output<int> seen;
  void compute() { *seen = calls; }
};

struct Aligned : Vertex {
  Input<Vector<float, VectorLayout::SPAN, 16>> x;
  bool compute() { return reinterpret_cast<std::size_t>(&x[0]) % 16 == 0 && x[1] == x[0] + 1; }
};

struct Misbehave : Vertex {
  InOut<Vector<int>> x;
  int how;

  bool compute() {
    if (how == 0) printf("x is %d%%\n", x[0]);
    assert(how != 2);
    if (how == 3) throw std::runtime_error("no luck");
    if (how == 4) x[x.size()] = 1;
    if (how == 5) *reinterpret_cast<volatile int *>(x[0]) = 1;
    return how != 1;
  }
};

struct InAssembly : Vertex {
  Output<float> out;
  void compute();
};
