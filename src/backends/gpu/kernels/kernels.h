// The host's side of each op: it picks shaders and their shapes for the sizes and the device at hand.
#pragma once

#include "backends/gpu/planner.h"
#include "backends/gpu/weight_range.h"
#include "runtime/fused_ops.h"

namespace ingot::gpu {

// In Layout::kRows, cut into parts that each fit one binding.
struct Matrix : LoadedMatrix {
  struct Part {
    int64_t first_row = 0;
    Packing packing;
    std::unique_ptr<Buffer> buffer;
    Buffer* table = nullptr;

    Region codes() const { return {buffer.get(), 0, packing.scales_at()}; }
    Region scales() const { return {buffer.get(), packing.scales_at(), packing.scale_plane_bytes()}; }
    // Or the table, which excludes offsets and is bound in their place.
    Region offsets() const {
      if (table != nullptr) return {table, 0, sizeof(LevelTable)};
      return {buffer.get(), packing.offsets_at(), packing.bytes() - packing.offsets_at()};
    }
  };

  using LoadedMatrix::LoadedMatrix;
  std::vector<Part> parts;
  std::unique_ptr<Buffer> table;
  WeightRange range;
};

inline const Matrix& matrix_of(const Tensor& tensor) { return *static_cast<const Matrix*>(tensor.matrix); }

// Those of weights.glsl.
inline std::vector<Word> weight_constants(const Packing& packing) {
  const Format& format = packing.format;
  return {format.encoding, format.group,      format.zero_points ? 2 : int{format.offsets},
          packing.columns, format.scale_type, format.table ? 1 + format.table_steps() : 0};
}

using Kernel = void (*)(Planner&, const Step&, const Plan&);

// Null if there is none.
Kernel find_kernel(std::string_view op);

// Each lies in the file that is named as its op's header in ir/ops/.
void rotary(Planner& planner, const Step& step, const Plan& plan);
void rope(Planner& planner, const Step& step, const Plan& plan);
void fused_attention(Planner& planner, const Step& step, const Plan& plan);
void depthwise(Planner& planner, const Step& step, const Plan& plan);
void relative_attention(Planner& planner, const Step& step, const Plan& plan);
void unary(Planner& planner, const Step& step, const Plan& plan);
void gated(Planner& planner, const Step& step, const Plan& plan);
void binary(Planner& planner, const Step& step, const Plan& plan);
void math(Planner& planner, const Step& step, const Plan& plan);
void where(Planner& planner, const Step& step, const Plan& plan);
void fake_quantize(Planner& planner, const Step& step, const Plan& plan);
void patches(Planner& planner, const Step& step, const Plan& plan);
void fused_convolution(Planner& planner, const Step& step, const Plan& plan);
void pool(Planner& planner, const Step& step, const Plan& plan);
void moves(Planner& planner, const Step& step, const Plan& plan);
void iota(Planner& planner, const Step& step, const Plan& plan);
void gather(Planner& planner, const Step& step, const Plan& plan);
void scatter(Planner& planner, const Step& step, const Plan& plan);
void fused_linear(Planner& planner, const Step& step, const Plan& plan);
void embed(Planner& planner, const Step& step, const Plan& plan);
void route(Planner& planner, const Step& step, const Plan& plan);
void mixture(Planner& planner, const Step& step, const Plan& plan);
void norm(Planner& planner, const Step& step, const Plan& plan);
void matmul(Planner& planner, const Step& step, const Plan& plan);
void attend(Planner& planner, const Step& step, const Plan& plan);
void causal_conv(Planner& planner, const Step& step, const Plan& plan);
void gated_delta(Planner& planner, const Step& step, const Plan& plan);
void reduce(Planner& planner, const Step& step, const Plan& plan);
void cumulate(Planner& planner, const Step& step, const Plan& plan);
void softmax(Planner& planner, const Step& step, const Plan& plan);
void top_k(Planner& planner, const Step& step, const Plan& plan);
void wide_binary(Planner& planner, const Step& step, const Plan& plan);
void wide_cumulate(Planner& planner, const Step& step, const Plan& plan);
void sample(Planner& planner, const Step& step, const Plan& plan);
void adjust(Planner& planner, const Step& step, const Plan& plan);
void pool_tail(Planner& planner, const Step& step, const Plan& plan);
void score(Planner& planner, const Step& step, const Plan& plan);
void slice(Planner& planner, const Step& step, const Plan& plan);
void unfold(Planner& planner, const Step& step, const Plan& plan);
void take_rows(Planner& planner, const Step& step, const Plan& plan);
void pool_rows(Planner& planner, const Step& step, const Plan& plan);

// A `fused_attention` that stores every row, and leaves the batch's leading single rows for the caller to
// attend. False, with nothing planned, if it has no kernel for that.
bool attend_all_but_singles(Planner& planner, const Step& step, const Plan& plan);

// Launches a shader that reads the step's inputs, and gives each element of its result to one invocation.
void launch_elements(Planner& planner, const Step& step, std::string_view shader, size_t inputs,
                     std::vector<Word> constants, std::vector<Word> parameters);

struct SoftmaxRows {
  Region scores;
  int64_t count = 0;
  int64_t width = 0;
  bool logarithm = false;
  op::Attend attend;
  // For `attend`, whose rows are [batch, heads, queries].
  Tensor mask;
  int64_t heads = 1;
  int64_t queries = 1;
  int64_t first_query = 0;
};
void launch_softmax(Planner& planner, const SoftmaxRows& rows, Region result);
void launch_norm(Planner& planner, const op::Norm& norm, const Tensor& x, const Tensor& gain,
                 const Tensor& shift, Region result);

}  // namespace ingot::gpu
