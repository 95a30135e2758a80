// The vertices of test_codelet_headers.py. They share a file so that each compiler builds only once.
#include <ipu_intrinsics>
#include <poplar/IeeeHalf.hpp>
#include <poplar/QuarterFloat.hpp>
#include <poplar/TileConstants.hpp>
#include <poplar/Vertex.hpp>

using namespace poplar;

// Every vertex reads `in`, and appends its results to `out`.
template <class In, class Out = In> struct Case : Vertex {
  Input<Vector<In, VectorLayout::SPAN, 8>> in;
  Output<Vector<Out>> out;

  template <class... T> void put(unsigned &next, T... values) { ((out[next++] = Out(values)), ...); }
  template <class V> void put_lanes(unsigned &next, V v) {
    for (unsigned i = 0; i < sizeof v / sizeof v[0]; ++i) put(next, v[i]);
  }
  template <class V> V load(unsigned first) { return *reinterpret_cast<const V *>(&in[first]); }
};

struct HalfArithmetic : Case<half> {
  void compute() {
    for (unsigned i = 0, n = 0; i < in.size(); i += 4) {
      const half a = in[i], b = in[i + 1], c = in[i + 2];
      half total = a;
      total += b;
      total *= c;
      put(n, a + b, a - b, a * b, a / b, a * b + c, (a + b) - a, total, -a, a * 2049, a * 0.1f, std::sqrt(a),
          a < b);
      const half4 v = load<half4>(i);
      put_lanes(n, v * v + v);
    }
  }
};

static_assert(alignof(char2) == 2 && alignof(half2) == 4 && alignof(half4) == 8 && alignof(float2) == 8);
static_assert(alignof(half8) == 8 && alignof(float4) == 8 && sizeof(long2) == 8);
static_assert(std::is_trivially_copyable_v<float4> && std::is_trivially_copyable_v<half2>);
static_assert(NUM_WORKERS == 6 && TMEM_BASE_ADDR == 0x4c000 && CSR_W_REPEAT_COUNT__VALUE__MASK == 0xffff);

struct Vectors : Case<float> {
  void compute() {
    unsigned n = 0;
    // This address is a multiple of 8, and one of these two is not a multiple of 16.
    const float4 a = load<float4>(0), b = load<float4>(2);
    put_lanes(n, 2.0f * a - b / 2.0f);
    put_lanes(n, a > 2.0f && b != 6.0f);
    put_lanes(n, !(a < 2.0f));
    put_lanes(n, (float4)((int4)-a & 0x7fffffff));
    float4 partial;
    partial = {7, 8};
    volatile float4 kept = partial;
    kept = kept + a;
    put_lanes(n, float4(kept));
    const auto [x, y] = load<float2>(0);
    auto [p, q] = half2{3.14_h, 2.0_h} * 2.0_h;
    put(n, x, y, p, q);
    const float2 pair = {x, y};
    put_lanes(n, pair < 2.0f ? -pair : pair);
    const half4 halves = __builtin_convertvector(a, half4);
    put_lanes(n, (half4)(float2)halves + halves);
    put_lanes(n, halves >= 3.0_h);
    put_lanes(n, __builtin_shufflevector(a, b, 7, 0));
    put(n, reinterpret_cast<ushort2>(0x00020001u)[1]);
  }
};

struct Words : Case<unsigned> {
  void compute() {
    const unsigned a = in[0], b = in[1];
    unsigned n = 0;
    put(n, ipu::roll8r(a, b), ipu::roll16(a, b), ipu::roll8l(a, b), ipu::shuf8x8lo(a, b),
        ipu::shuf8x8hi(a, b));
    put(n, ipu::sort8x8lo(a, b), ipu::sort8x8hi(a, b), ipu::sort8(a), ipu::swap8(a));
    put(n, ipu::bitrev8(a), ipu::andc(b, a), ipu::popc(b), ipu::clz(a), ipu::cms(~a));
  }
};

struct Floats : Case<float> {
  void compute() {
    unsigned n = 0;
    const float2 a = load<float2>(0), b = load<float2>(2);
    const half4 h = ipu::f32v4tof16(load<float4>(0));
    put_lanes(n, __builtin_ipu_absadd(a, b));
    put_lanes(n, __builtin_ipu_f32v2absmax(a, b));
    put_lanes(n, __builtin_ipu_clamp(h, half2{-2.0_h, 2.5_h}));
    put_lanes(n, ipu::sum(h));
    put_lanes(n, __builtin_ipu_f16v4maxc(h));
    put_lanes(n, __builtin_ipu_and(b, __builtin_ipu_cmplt(a, b)));
    put_lanes(n, (short4)__builtin_ipu_cmpgt(h, half4{}));
    put_lanes(n, ipu::andc(a, float2{-0.0f, -0.0f}));
    put_lanes(n, __builtin_ipu_roll32(a, b));
    put_lanes(n, __builtin_ipu_isinf(h * 20000.0_h));
    put_lanes(n, __builtin_ipu_class(half4{-1.0_h, 0.0_h, 1e-7_h, std::numeric_limits<half>::quiet_NaN()}));
    put_lanes(n, float2_fmax(a, float2{}));
    put_lanes(n, __builtin_ipu_exp2(half2{h[0], h[1]}));
    const float *cursor = &in[0];
    const float first = ipu_float_load_postinc(&cursor, 2);
    put(n, first, ipu::load_postinc(&cursor, 1), __builtin_ipu_sigm(0.0f), __builtin_ipu_max(in[0], in[1]));
  }
};

struct Accumulators : Case<float> {
  void compute() {
    unsigned n = 0;
    const float2 a = load<float2>(0), b = load<float2>(2), zero = {0, 0};
    __builtin_ipu_f32v2aop(a, b, 0);
    __builtin_ipu_f32v2aop(a, b, 0);
    put_lanes(n, __builtin_ipu_gina(zero, 0));
    put_lanes(n, __builtin_ipu_gina(zero, 0));
    __builtin_ipu_uput(10.0f, CSR_W_TAS__INDEX & CSR_UPPER_MASK);
    __builtin_ipu_f32v2axpy(a, b);
    put_lanes(n, __builtin_ipu_f32v2axpy(a, b));
    __builtin_ipu_uput(1 << CSR_W_FP_CLR__ZAACC__SHIFT, CSR_W_FP_CLR__INDEX & CSR_UPPER_MASK);
    const half4 h = ipu::f32v4tof16(load<float4>(0));
    __builtin_ipu_cmac(h, h);
    put_lanes(n, __builtin_ipu_gina(half2{}, 0));
  }
};

struct Random : Case<float> {
  void compute() {
    const float odds = __builtin_bit_cast(float, unsigned(in[0] * 65536));
    for (unsigned n = 0; n < out.size();) {
      put_lanes(n, __builtin_ipu_f32v2grand());
      put_lanes(n, __builtin_ipu_rmask(float2{1, 1}, odds));
    }
  }
};

struct HalfBits : Case<unsigned short> {
  void compute() {
    unsigned n = 0;
    for (const unsigned short bits : in) {
      const IeeeHalf x = IeeeHalf::fromBits(bits);
      put(n, x.isNaN() ? 0 : (x * 3).bit16(), x.isNaN(), x.isInf(), x.isZero(), x.isNorm());
    }
  }
};

struct Quarters : Case<float> {
  void compute() {
    unsigned n = 0;
    for (const quarter_metadata metadata :
         {quarter_metadata{quarter_metadata::f143, 0}, {quarter_metadata::f152, 2}})
      for (const float x : in) put(n, toFloat(toQuarter(x, metadata, false), metadata));
  }
};

struct ReadsRegister : Case<unsigned> {
  void compute() { out[0] = __builtin_ipu_get(CSR_W_WSR__INDEX) + __builtin_ipu_get(0x70); }
};
