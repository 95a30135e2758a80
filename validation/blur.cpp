// A 3 x 3 blur of a block of pixels with four channels. The block's eight halos are separate fields.
#include <ipudef.h>
#include <poplar/Vertex.hpp>

using namespace poplar;

// It works on one Unit at a time, which is a channel or a whole pixel.
template <class T, class Unit> class Blur : public Vertex {
public:
  Input<Vector<T, VectorLayout::ONE_PTR, 8>> nw, n, ne, w, in, e, sw, s, se;
  Output<Vector<T, VectorLayout::ONE_PTR, 8>> out;
  unsigned width, height;

  void compute() {
    const unsigned columns = width, rows = height;
    row<-1>(0, columns);
    for (unsigned y = 1; y < rows - 1; ++y) row<0>(y, columns);
    row<1>(rows - 1, columns);
  }

private:
  static constexpr unsigned units = 4 * sizeof(T) / sizeof(Unit);

  // A side is -1 at the block's first row or column, 1 at its last, and 0 between them.
  template <int YSide> void row(unsigned y, unsigned columns) {
    pixel<YSide, -1>(y, 0, columns);
    for (unsigned x = 1; x < columns - 1; ++x) pixel<YSide, 0>(y, x, columns);
    pixel<YSide, 1>(y, columns - 1, columns);
  }

  template <int YSide, int XSide>
  __attribute__((always_inline)) void pixel(unsigned y, unsigned x, unsigned columns) {
    for (unsigned c = 0; c < units; ++c) {
      const auto at = [&](int down, int right) __attribute__((always_inline)) {
        const bool isOverY = down != 0 && down == YSide, isOverX = right != 0 && right == XSide;
        const auto &field = isOverY && isOverX ? (down < 0 ? (right < 0 ? nw : ne) : (right < 0 ? sw : se))
                            : isOverY          ? (down < 0 ? n : s)
                            : isOverX          ? (right < 0 ? w : e)
                                               : in;
        const unsigned index =
            (isOverY ? 0 : (y + down) * (isOverX ? 1 : columns)) + (isOverX ? 0 : x + right);
        return reinterpret_cast<const Unit *>(&field[0])[units * index + c];
      };
      const Unit corners = at(-1, -1) + at(-1, 1) + at(1, -1) + at(1, 1);
      const Unit sides = at(-1, 0) + at(1, 0) + at(0, -1) + at(0, 1);
      reinterpret_cast<Unit *>(&out[0])[units * (y * columns + x) + c] =
          T(0.0625f) * corners + T(0.125f) * sides + T(0.25f) * at(0, 0);
    }
  }
};

class BlurFloat : public Blur<float, float> {};
class BlurHalf4 : public Blur<half, half4> {};
