// Readies the input of a product: its norm, its rounding and its order. A block takes one row.
#include "backends/cuda/hopper/kernels/activations.cuh"

namespace ingot::gpu::hopper {

template <int kQuads>
class IntakeBlock {
 public:
  __device__ IntakeBlock(const Intake& intake, float (&parts)[4][kWarp]) : p_(intake), parts_(parts) {}

  __device__ void run() {
    const int row = blockIdx.x, columns = p_.result.columns;
    if (p_.norm.gain != nullptr && threadIdx.x % 8 == 0) {
      UNROLLED(i, kQuads) {
        prefetch(p_.norm.gain + min(column(i), columns - 1));
        if (p_.norm.shift != nullptr) prefetch(p_.norm.shift + min(column(i), columns - 1));
      }
    }
    await_earlier_kernels();
    if (p_.largest_bias != nullptr && row == 0) measure_bias();
    if (p_.routes.experts != nullptr && p_.routes.experts[row / p_.routes.tile_rows] >= p_.routes.count)
      return;
    const float* x = p_.x + (int64_t{p_.sources != nullptr ? p_.sources[row] : row} * columns);
    UNROLLED(i, kQuads) values_[i] = load_quad(x, column(i), columns);
    if (p_.norm.gain != nullptr) normalize();

    const float factor = p_.result.factors != nullptr ? row_factor() : 1, lift = 1 / factor;
    if (p_.result.factors != nullptr && threadIdx.x == 0) p_.result.factors[row] = factor;
    const int slab = p_.result.order == Order::kByteSlabs ? 2 * kSlab : kSlab;
    UNROLLED(i, kQuads) {
      const float4 v = values_[i];
      if ((column(i) & -slab) < columns)
        store_quad(p_.result, row, column(i), {v.x * lift, v.y * lift, v.z * lift, v.w * lift});
    }
  }

 private:
  __device__ static int column(int quad) { return 4 * (quad * blockDim.x + threadIdx.x); }

  __device__ float sum_of_squares(float (&parts)[kWarp]) const {
    float square = 0;
    for (const float4& v : values_) square += (v.x * v.x) + (v.y * v.y) + (v.z * v.z) + (v.w * v.w);
    return across_block<true>(square, parts);
  }

  __device__ void normalize() {
    const int columns = p_.result.columns;
    float4 gains[kQuads];
    UNROLLED(i, kQuads) gains[i] = load_quad(p_.norm.gain, column(i), columns);
    if (p_.norm.centred) {
      float sum = 0;
      for (const float4& v : values_) sum += v.x + v.y + v.z + v.w;
      const float mean = across_block<true>(sum, parts_[0]) / static_cast<float>(columns);
      UNROLLED(i, kQuads) UNROLLED(n, 4)(&values_[i].x)[n] -= column(i) + n < columns ? mean : 0;
    }
    const float factor = rsqrtf((sum_of_squares(parts_[1]) / static_cast<float>(columns)) + p_.norm.epsilon);
    UNROLLED(i, kQuads) {
      const float4 shift = p_.norm.shift != nullptr ? load_quad(p_.norm.shift, column(i), columns) : float4{};
      UNROLLED(n, 4)(&values_[i].x)[n] = fmaf((&values_[i].x)[n] * factor, (&gains[i].x)[n], (&shift.x)[n]);
    }
  }

  // f16 has range to spare, so it is the row's length that is bounded, and with that the product's results.
  __device__ float row_factor() const {
    constexpr float kLeast = 0x1p-50F;
    if (p_.result.order == Order::kSlabs) return (sqrtf(sum_of_squares(parts_[2])) + kLeast) / kLongestInput;
    float size = kLeast;
    for (const float4& v : values_)
      size = fmaxf(fmaxf(size, fmaxf(fabsf(v.x), fabsf(v.y))), fmaxf(fabsf(v.z), fabsf(v.w)));
    return across_block<false>(size, parts_[2]) / 448;
  }

  // The whole kernel waits for this block, so many loads are under way at once.
  __device__ void measure_bias() const {
    constexpr int kAtOnce = 32;
    float size = 0;
    for (int first = threadIdx.x; first < p_.features; first += kAtOnce * blockDim.x) {
      float loaded[kAtOnce];
      UNROLLED(i, kAtOnce) loaded[i] = __ldcg(p_.bias + min(first + (i * blockDim.x), p_.features - 1));
      UNROLLED(i, kAtOnce) size = fmaxf(size, fabsf(loaded[i]));
    }
    size = across_block<false>(size, parts_[3]);
    if (threadIdx.x == 0) *p_.largest_bias = size;
  }

  const Intake& p_;
  float (&parts_)[4][kWarp];
  float4 values_[kQuads];
};

#define INGOT_INTAKE(index)                                 \
  INGOT_KERNEL(intake_##index, Intake, 1024, 1, 0) {        \
    __shared__ float parts[4][kWarp];                       \
    release_later_kernels();                                \
    IntakeBlock<kIntakeColumns[index] / 4>(p, parts).run(); \
  }
INGOT_INTAKE(0)
INGOT_INTAKE(1)

}  // namespace ingot::gpu::hopper
