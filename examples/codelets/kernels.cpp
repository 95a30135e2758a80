// Ordinary Poplar codelets. Nothing in them knows about the simulator.
#include <poplar/Vertex.hpp>

using namespace poplar;

// The steps that each number takes to reach 1. No one could write an estimate for this.
class Collatz : public MultiVertex {
public:
  Input<Vector<unsigned>> numbers;
  Output<Vector<unsigned>> steps;

  void compute(unsigned worker) {
    for (unsigned i = worker; i < numbers.size(); i += numWorkers()) {
      unsigned count = 0;
      for (unsigned n = numbers[i]; n != 1; ++count) n = n % 2 ? 3 * n + 1 : n / 2;
      steps[i] = count;
    }
  }
};

namespace stats {
template <class T> class Largest : public Vertex {
public:
  Vector<Input<Vector<T>>> rows;
  Output<T> largest;

  bool compute() {
    T best = rows[0][0];
    for (const auto &row : rows)
      for (T value : row) best = value > best ? value : best;
    *largest = best;
    return true;
  }
};

template class Largest<unsigned>;
template class Largest<float>;
} // namespace stats
