// One loop, as a vertex and as a plain function.
#ifdef __POPC__
#include <poplar/Vertex.hpp>

struct Scale : poplar::Vertex {
  poplar::Input<poplar::Vector<float>> x;
  poplar::Output<poplar::Vector<float>> y;

  void compute() {
    for (unsigned i = 0; i < x.size(); ++i) y[i] = 2 * x[i] + 1;
  }
};
#else
extern "C" void scale_directly(const float *x, float *y, unsigned count) {
  for (unsigned i = 0; i < count; ++i) y[i] = 2 * x[i] + 1;
}
#endif
