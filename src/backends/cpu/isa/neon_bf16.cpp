// `bfmmla` multiplies two rows of 4 activations by two rows of 4 weights, four times the work of a float32
// instruction. Half of that gain is spent on taking each activation as the sum of two, which `bfdot` could
// not afford.
#include "backends/cpu/kernels/arm_squares.h"
#include "backends/cpu/kernels/table.h"

namespace ingot::cpu {
namespace {

HWY_INLINE bfloat16x8_t as_bf16(Floats bits) { return vreinterpretq_bf16_f32(bits.raw); }

struct SplitSquares {
  static constexpr int kPanels = 1, kRunBlocks = 16;
  static constexpr int kRowBytes = 2 * kBf16BlockBytes, kSquaresAcross = kPanelRows / 2, kRowsAtOnce = 4;
  static_assert(kMatrixTileRows % kRowsAtOnce == 0);

  // Each vector is [2 outputs][4 columns].
  struct Weights {
    Floats quads[kRunBlocks * kQuads][kSquaresAcross];
  };

  // A vector has four activations, and then what their rounding has lost.
  static void stage(const float* x, int64_t width, std::byte* to, int64_t stride) {
    for (int64_t first = 0; first < width; first += kBlock, to += stride) {
      for (int at = 0; at < kBlock; at += 4) {
        const Floats values = hn::LoadN(kF32, x + first + at, larger(width - first - at, 0));
        const bfloat16x4_t rounded = vcvt_bf16_f32(values.raw);
        const bfloat16x4_t lost = vcvt_bf16_f32(vsubq_f32(values.raw, vcvt_f32_bf16(rounded)));
        vst1q_f32(reinterpret_cast<float*>(to) + at, vreinterpretq_f32_bf16(vcombine_bf16(rounded, lost)));
      }
    }
  }

  static void narrow(const Product& product, Run run, int /*slot*/, Weights& weights) {
    const auto* pairs = reinterpret_cast<const float*>(bf16_codes_of(product, run, weights.quads));
    for (int64_t quad = 0; quad < run.blocks * kQuads; ++quad, pairs += 2 * kPanelRows) {
      Floats lines[2 * kPanelVectors];  // all are read first, since they may lie where they go
      INGOT_UNROLL
      for (int index = 0; index < 2 * kPanelVectors; ++index)
        lines[index] = load_floats(pairs + index * kLanes);
      INGOT_UNROLL
      for (int part = 0; part < kPanelVectors; ++part) {
        weights.quads[quad][2 * part] = hn::InterleaveLower(kF32, lines[part], lines[kPanelVectors + part]);
        weights.quads[quad][2 * part + 1] =
            hn::InterleaveUpper(kF32, lines[part], lines[kPanelVectors + part]);
      }
    }
  }

  static HWY_NOINLINE void multiply(const Weights& weights, const std::byte* tile, int64_t step,
                                    int64_t blocks, bool adds, float* totals, Upcoming<kPanels>& upcoming) {
    for (int64_t row = 0; row < step / kRowBytes; row += kRowsAtOnce) {
      float32x4_t squares[kRowsAtOnce / 2][kSquaresAcross] = {};  // each is [2 rows][2 outputs]
      for (int64_t block = 0; block < blocks; ++block) {
        upcoming.fetch(2);
        const auto* x = reinterpret_cast<const float*>(tile + block * step + row * kRowBytes);
        for (int quad = 0; quad < kQuads; ++quad)
          add_quad(weights.quads[block * kQuads + quad], x + 4 * quad, squares);
      }
      INGOT_UNROLL
      for (int index = 0; index < kRowsAtOnce * kPanelVectors; ++index) {
        const int own = index / kPanelVectors, part = index % kPanelVectors;
        const Floats left(squares[own / 2][2 * part]), right(squares[own / 2][2 * part + 1]);
        const Floats sum =
            own % 2 == 0 ? hn::ConcatLowerLower(kF32, right, left) : hn::ConcatUpperUpper(kF32, right, left);
        float* total = totals + (row + own) * kBandStride + part * kLanes;
        store_floats(adds ? sum + load_floats(total) : sum, total);
      }
    }
  }

 private:
  static HWY_INLINE void add_quad(const Floats* weights, const float* x,
                                  float32x4_t (*squares)[kSquaresAcross]) {
    INGOT_UNROLL
    for (int pair = 0; pair < kRowsAtOnce / 2; ++pair) {
      const Floats first = load_floats(x + 2 * pair * kBlock),
                   second = load_floats(x + (2 * pair + 1) * kBlock);
      const Floats terms[2] = {hn::ConcatLowerLower(kF32, second, first),
                               hn::ConcatUpperUpper(kF32, second, first)};
      INGOT_UNROLL
      for (int index = 0; index < 2 * kSquaresAcross; ++index) {
        float32x4_t& square = squares[pair][index % kSquaresAcross];
        square = vbfmmlaq_f32(square, as_bf16(terms[index / kSquaresAcross]),
                              as_bf16(weights[index % kSquaresAcross]));
      }
    }
  }
};

}  // namespace

constinit const Kernels kNeonBf16Kernels =
    make_kernels<SquareDot, Units<NoUnit, NoUnit, SplitSquares>>("neon_bf16", "NEON bf16");

}  // namespace ingot::cpu
