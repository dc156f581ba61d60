#include <bit>

#include "backends/cpu/machine.h"
#include "backends/cpu/task.h"
#include "quant/packing.h"
#include "runtime/fused_ops.h"

namespace ingot::cpu {
namespace {

using op::FusedLinear;

// With several tiles, a thread takes panels that stay in its second-level cache while a band of rows passes.
constexpr int64_t kPanelBytesAtOnce = 160 << 10;
constexpr int64_t kBandRows = 192;

Product describe(const Step& step, const Kernels& kernels) {
  const auto options = step.options<FusedLinear>();
  const Tensor& matrix = step.inputs[FusedLinear::kMatrix];
  Product product = product_of(matrix, 0, matrix.rows(), kernels);
  product.x = floats(step.inputs[FusedLinear::kX]);
  product.rows = step.inputs[FusedLinear::kX].rows();
  product.norm = {floats(step.inputs[FusedLinear::kGain]), floats(step.inputs[FusedLinear::kShift]),
                  options.norm.epsilon, options.norm.centred};
  product.bias = floats(step.inputs[FusedLinear::kBias]);
  product.activation = options.activation;
  product.gated = options.gated;
  product.residual = floats(step.inputs[FusedLinear::kResidual]);
  product.result = floats(step.outputs[0]);
  return product;
}

class LinearTask {
 public:
  explicit LinearTask(const TaskContext& context)
      : kernels_(context.kernels),
        workers_(context.workers),
        product_(describe(context.step, kernels_)),
        band_rows_(
            round_up(ceil_div(product_.rows, ceil_div(product_.rows, kBandRows)), product_.tile_rows)) {
    const int64_t block_bytes = product_.scales != nullptr ? sizeof(QuantizedBlock) : kBlock * sizeof(float);
    workers_.shared.reserve(product_.rows * product_.blocks * block_bytes);
    workers_.reserve_own(product_.width * kElementBytes);
  }

  void operator()() {
    product_.staged = workers_.shared.as<std::byte>();
    // A single row is staged by the caller alone, so decoding hands out one job for each step.
    workers_.pool.for_each(product_.rows, product_.tile_rows, [&](int64_t row, int thread) {
      kernels_.stage_row(product_, row, workers_.own[thread].as<float>());
    });
    // Stripes are worth their coarser grain only if each thread gets a few.
    if (product_.rows == 1 && product_.stripes >= 2 * workers_.pool.threads()) {
      return workers_.pool.run(product_.stripes, product_.stripes,
                               [&](int64_t first, int64_t last, int /*thread*/) {
                                 kernels_.multiply_stripes(product_, {first, last});
                               });
    }
    const int64_t most =
        product_.rows <= product_.tile_rows ? product_.panels : kPanelBytesAtOnce / product_.panel_bytes;
    workers_.pool.run(ceil_div(product_.rows, band_rows_) * product_.panels, most,
                      [&](int64_t first, int64_t last, int /*thread*/) { multiply(first, last); });
  }

 private:
  // Items count the panels of one band after another.
  void multiply(int64_t first, int64_t last) const {
    for (int64_t band = first / product_.panels; band * product_.panels < last; ++band) {
      const int64_t start = band * product_.panels;
      kernels_.multiply(product_, {band * band_rows_, std::min((band + 1) * band_rows_, product_.rows)},
                        {std::max<int64_t>(first - start, 0), std::min(last - start, product_.panels)});
    }
  }

  const Kernels& kernels_;
  Workers& workers_;
  Product product_;
  int64_t band_rows_;
};

}  // namespace

Matrix::Matrix(const PackedMatrix& source) : LoadedMatrix(source.packing), packed(source) {
  if (source.packing.layout == Layout::kPanels) return;
  packed.packing.layout = Layout::kPanels;
  repacked = allocate_streamed(packed.packing.bytes());
  repack(source, 0, packed.packing, repacked->data());
  packed.data = repacked->data();
}

Product product_of(const Tensor& matrix, int64_t first_row, int64_t rows, const Kernels& kernels) {
  const auto& [packing, data] = static_cast<const Matrix*>(matrix.matrix)->packed;
  const Format format = packing.format;
  const int64_t skipped_scales = first_row * plane_row_bytes(packing, Plane::kScales);
  return {.encoding = format.encoding,
          .codes = data + first_row * packing.row_bytes(),
          .scales = format.is_integer() ? data + packing.scales_at() + skipped_scales : nullptr,
          .offsets = format.offsets ? data + packing.offsets_at() + skipped_scales : nullptr,
          .panel_bytes = packing.row_bytes() * kPanelRows,
          .groups = packing.groups(),
          .group_shift = std::countr_zero(static_cast<unsigned>(format.group / kBlock)),
          .zero_point = format.is_integer() ? format.zero_point() : 0,
          .outputs = rows,
          .panels = ceil_div(rows, kPanelRows),
          .stripes = ceil_div(rows, kPanelRows * kStreams),
          .width = packing.columns,
          .blocks = ceil_div(packing.columns, kBlock),
          .tile_rows = format.is_integer() ? kIntegerTileRows : kernels.float_tile_rows};
}

Task make_linear(const TaskContext& context) { return LinearTask(context); }

}  // namespace ingot::cpu
