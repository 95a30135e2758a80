// One vertex needs a builtin that has no meaning on the host, and the other does not.
#include <poplar/Vertex.hpp>

struct Packs : poplar::Vertex {
  poplar::Output<unsigned> out;
  void compute() { *out = __builtin_ipu_tapack(&*out, &*out, &*out)[0]; }
};

extern "C" unsigned tile_in_second_byte(void);

struct CallsC : poplar::Vertex {
  poplar::Output<unsigned> out;
  void compute() { *out = tile_in_second_byte(); }
};
