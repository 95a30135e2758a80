// The vertex of heat.cpp. popc packs it into heat_codelets.gp.
#include <poplar/Vertex.hpp>

// Moves each inner point of a row towards the mean of its four neighbours. The ends keep their values.
class Diffuse : public poplar::Vertex {
public:
  poplar::Input<poplar::Vector<float>> above, row, below;
  poplar::Output<poplar::Vector<float>> out;
  float rate;

  bool compute() {
    const unsigned last = row.size() - 1;
    out[0] = row[0];
    out[last] = row[last];
    for (unsigned i = 1; i < last; ++i)
      out[i] = row[i] + rate * (above[i] + below[i] + row[i - 1] + row[i + 1] - 4 * row[i]);
    return true;
  }
};
