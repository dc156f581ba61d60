#include <bit>

#include "backends/cpu/image.h"
#include "backends/cpu/loops.h"
#include "backends/cpu/machine.h"
#include "quant/packing.h"
#include "runtime/fused_ops.h"

namespace ingot::cpu {
namespace {

using op::FusedLinear;

// With several tiles, a thread takes panels that stay in its second-level cache while a band of rows passes.
constexpr int64_t kPanelBytesAtOnce = 160 << 10;

// A tall product with a small matrix goes the other way: a thread stages a band for itself, where it stays in
// that cache, and the whole matrix passes from the third level.
constexpr int64_t kOwnBandBytes = 192 << 10;
constexpr int64_t kLeastOwnBandRows = 24;
constexpr int64_t kMostPassingBytes = 4 << 20;

Product describe(const Step& step, const Kernels& kernels) {
  const auto convolution = match<op::FusedConvolution>(step.node);
  const FusedLinear options = convolution ? convolution->linear : step.options<FusedLinear>();
  const Tensor& matrix = step.inputs[FusedLinear::kMatrix];
  Product product = product_of(matrix, 0, matrix.rows(), kernels);
  product.x = floats(step.inputs[FusedLinear::kX]);
  product.rows = step.outputs[0].rows();
  product.norm = {floats(step.inputs[FusedLinear::kGain]), floats(step.inputs[FusedLinear::kShift]),
                  options.norm.epsilon, options.norm.centred};
  product.bias = floats(step.inputs[FusedLinear::kBias]);
  product.activation = options.activation;
  product.gated = options.gated;
  if (convolution) product.after = convolution->after;
  product.residual = floats(step.inputs[FusedLinear::kResidual]);
  product.result = floats(step.outputs[0]);
  return product;
}

// Narrowing the weights takes about as long as a few dozen rows do.
Pairs fastest_pairs(const Product& product, const Kernels& kernels) {
  constexpr int64_t kLeastRows = 36, kLeastRowsForCodes = 64, kLeastBlocks = 4;
  if (product.encoding == Encoding::kF32 || product.rows < kLeastRows || product.blocks < kLeastBlocks)
    return Pairs::kNone;
  if (product.method >= Method::kPlain)
    return kernels.has_tiles && product.rows >= kLeastRowsForCodes ? Pairs::kTiles : Pairs::kNone;
  if (kernels.has_split_tiles && product.encoding == Encoding::kBF16) return Pairs::kSplitTiles;
  return kernels.has_shorts ? Pairs::kShorts : Pairs::kNone;
}

Product in_fastest_pairs(Product product, const Kernels& kernels) {
  constexpr int64_t kTermBytes = kBlock * sizeof(uint16_t);
  product.pairs = fastest_pairs(product, kernels);
  if (product.pairs == Pairs::kShorts) {
    product.staged_block_bytes = sizeof(ShortBlock);
  } else if (product.pairs != Pairs::kNone) {
    product.tile_rows = kMatrixTileRows;
    product.staged_block_bytes = product.pairs == Pairs::kSplitTiles ? 2 * kTermBytes : kTermBytes;
  }
  return product;
}

int64_t staged_row_bytes(const Product& product) { return product.blocks * product.staged_block_bytes; }

// Each width costs code in every instruction set, so only those that files have get integer kernels.
Method method_for(const Format& format) {
  if (!format.is_quantized()) return Method::kFloats;
  const int bits = format.bits();
  if (!format.has_integer_levels() || bits == 7) return Method::kDecoded;
  if (format.table) return Method::kTable;
  if (format.group < kBlock) return bits <= 3 || bits == 6 ? Method::kHalves : Method::kDecoded;
  return format.is_plain_integer() && !format.offsets && bits >= 4 ? Method::kPlain : Method::kGrids;
}

// Zero if the rows are better staged for all threads.
int64_t own_band_rows(const Product& product, int threads) {
  constexpr int kLeastBandsEach = 4;
  const int64_t rows = std::min(std::max(kOwnBandBytes / staged_row_bytes(product), kLeastOwnBandRows),
                                product.rows / (int64_t{kLeastBandsEach} * threads));
  if (product.pairs != Pairs::kNone) {
    const bool is_tall = product.rows >= int64_t{kLeastBandsEach} * threads * kBandRows;
    return is_tall && product.panels * product.panel_bytes <= kMostPassingBytes ? kBandRows : 0;
  }
  const bool suits = product.method < Method::kPlain && rows >= kLeastOwnBandRows &&
                     product.panels * product.panel_bytes <= kMostPassingBytes;
  return suits ? rows / product.tile_rows * product.tile_rows : 0;
}

class LinearTask {
 public:
  explicit LinearTask(const TaskContext& context)
      : kernels_(context.kernels),
        workers_(context.workers),
        product_(in_fastest_pairs(describe(context.step, kernels_), kernels_)),
        band_rows_(round_up(ceil_div(product_.rows, ceil_div(product_.rows, kBandRows)), product_.tile_rows)),
        own_band_rows_(own_band_rows(product_, workers_.pool.threads())) {
    const Step& step = context.step;
    if (const auto convolution = match<op::FusedConvolution>(step.node);
        convolution && !convolution->is_pointwise())
      windows_.emplace(step.inputs[FusedLinear::kX], convolution->window, step.outputs[0].shape);
    // Room for a normalised row, and for a tile's patches; and then for a band's totals.
    staging_bytes_ =
        round_up((windows_ ? 1 + product_.tile_rows : 1) * product_.width * kElementBytes, kTensorAlignment);
    if (product_.pairs != Pairs::kNone)
      staging_bytes_ = std::max<int64_t>(staging_bytes_, int64_t{kBandRows} * kBandStride * kElementBytes);
    workers_.reserve_own(staging_bytes_ + own_band_rows_ * staged_row_bytes(product_));
    if (own_band_rows_ == 0)
      workers_.shared.reserve(round_up(product_.rows, product_.tile_rows) * staged_row_bytes(product_));
  }

  void operator()() {
    if (own_band_rows_ > 0) {
      return workers_.pool.for_each(
          ceil_div(product_.rows, own_band_rows_), product_.rows,
          [&](int64_t band, int thread) { run_own_band(band * own_band_rows_, thread); });
    }
    product_.staged = workers_.shared.as<std::byte>();
    if (windows_ || product_.rows >= int64_t{4} * workers_.pool.threads() * product_.tile_rows) {
      workers_.pool.for_each(
          ceil_div(product_.rows, product_.tile_rows), product_.rows, [&](int64_t tile, int thread) {
            const int64_t first = tile * product_.tile_rows;
            stage_tile(first, product_.staged + first * staged_row_bytes(product_), thread);
          });
    } else {
      // A single row is staged by the caller alone, so decoding hands out one job for each step.
      workers_.pool.for_each(product_.rows, product_.tile_rows, [&](int64_t row, int thread) {
        kernels_.stage_row(product_, row, workers_.own[thread].as<float>());
      });
    }
    // Stripes are worth their coarser grain only if each thread gets a few.
    if (product_.rows == 1 && product_.stripes >= 2 * workers_.pool.threads()) {
      return workers_.fetching.use(product_.panels * product_.panel_bytes, [&](Fetching fetching) {
        product_.fetching = fetching;
        workers_.pool.run(product_.stripes, product_.stripes,
                          [&](int64_t first, int64_t last, int /*thread*/) {
                            kernels_.multiply_stripes(product_, {first, last});
                          });
      });
    }
    const int64_t most = product_.rows <= product_.tile_rows ? groups() : groups_at_once();
    workers_.pool.run(ceil_div(product_.rows, band_rows_) * groups(), most,
                      [&](int64_t first, int64_t last, int thread) { multiply(first, last, thread); });
  }

 private:
  // Panels are handed out in groups, since whole tiles of floats may take two at once.
  int64_t group_panels() const {
    const bool is_wide = product_.method == Method::kFloats && product_.rows > product_.tile_rows;
    return is_wide || product_.pairs != Pairs::kNone ? 2 : 1;
  }
  int64_t groups() const { return ceil_div(product_.panels, group_panels()); }
  int64_t groups_at_once() const {
    if (product_.pairs != Pairs::kNone) return kBandPanels / group_panels();
    return std::max<int64_t>(kPanelBytesAtOnce / (group_panels() * product_.panel_bytes), 1);
  }

  // The product of at most `most` rows from `first` on, which starts a tile.
  Product rows_from(int64_t first, int64_t most, std::byte* staged) const {
    const int64_t skipped = first * (product_.gated ? product_.outputs / 2 : product_.outputs);
    Product part = product_;
    part.rows = std::min(most, product_.rows - first);
    part.staged = staged;
    part.result += skipped;
    if (part.residual != nullptr) part.residual += skipped;
    return part;
  }

  void stage_tile(int64_t first, std::byte* staged, int thread) const {
    Product tile = rows_from(first, product_.tile_rows, staged);
    auto* scratch = workers_.own[thread].as<float>();
    tile.x = windows_ ? scratch + tile.width : product_.x + first * tile.width;
    if (windows_) windows_->copy_patches(first, tile.rows, scratch + tile.width);
    kernels_.stage_tile(tile, scratch);
  }

  void run_own_band(int64_t first, int thread) const {
    const Product band =
        rows_from(first, own_band_rows_, workers_.own[thread].as<std::byte>() + staging_bytes_);
    for (int64_t row = 0; row < band.rows; row += band.tile_rows)
      stage_tile(first + row, band.staged + row * staged_row_bytes(band), thread);
    const int64_t most = groups_at_once() * group_panels();
    for (int64_t panel = 0; panel < band.panels; panel += most)
      multiply(band, {0, band.rows}, {panel, std::min(panel + most, band.panels)}, thread);
  }

  // Items count the groups of one band after another.
  void multiply(int64_t first, int64_t last, int thread) const {
    for (int64_t band = first / groups(); band * groups() < last; ++band) {
      const int64_t start = band * groups();
      multiply(product_, {band * band_rows_, std::min((band + 1) * band_rows_, product_.rows)},
               {std::max<int64_t>(first - start, 0) * group_panels(),
                std::min((last - start) * group_panels(), product_.panels)},
               thread);
    }
  }

  void multiply(const Product& product, Range rows, Range panels, int thread) const {
    if (product.pairs == Pairs::kNone) return kernels_.multiply(product, rows, panels);
    for (int64_t panel = panels.first; panel < panels.last; panel += kBandPanels) {
      kernels_.multiply_band(product, rows, {panel, std::min(panel + kBandPanels, panels.last)},
                             workers_.own[thread].as<float>());
    }
  }

  const Kernels& kernels_;
  Workers& workers_;
  Product product_;
  int64_t band_rows_;
  int64_t own_band_rows_;
  std::optional<Windows> windows_;  // if the rows are an image's patches
  int64_t staging_bytes_ = 0;
};

}  // namespace

Matrix::Matrix(const PackedMatrix& source) : LoadedMatrix(source.packing), packed(source) {
  if (source.packing.layout != Layout::kRows) return;
  packed.packing.layout = Layout::kPanels;
  repacked = allocate_streamed(packed.packing.bytes());
  repack(source, Layout::kPanels, repacked->data());
  packed.data = repacked->data();
}

Product product_of(const Tensor& matrix, int64_t first_row, int64_t rows, const Kernels& kernels) {
  const auto& [packing, data] = static_cast<const Matrix*>(matrix.matrix)->packed;
  const Format& format = packing.format;
  const Method method = method_for(format);
  const bool is_borrowed = packing.layout == Layout::kBorrowed;
  Product product{
      .borrowed = is_borrowed ? reinterpret_cast<const BorrowedRows*>(data) : nullptr,
      .first_borrowed = first_row,
      .encoding = format.encoding,
      .codes = is_borrowed ? nullptr : data + first_row * packing.row_bytes(),
      .scales = is_borrowed ? nullptr : data + packing.scales_at() + first_row * packing.scale_row_bytes(),
      .offsets =
          format.offsets ? data + packing.offsets_at() + first_row * packing.offset_row_bytes() : nullptr,
      .zero_points = format.zero_points,
      .panel_bytes = packing.row_bytes() * kPanelRows,
      .scale_units = packing.scale_row_bytes() / format.scale_bytes(),
      .group_shift =
          std::countr_zero(static_cast<unsigned>(format.group)) - std::countr_zero(unsigned{kBlock}),
      .zero_point = format.zero_point(),
      .bits = format.bits(),
      .scale_type = format.scale_type,
      .table = format.table ? format.table->data() : nullptr,
      .method = method,
      .outputs = rows,
      .panels = ceil_div(rows, kPanelRows),
      .stripes = ceil_div(rows, kPanelRows * kStreams),
      .width = packing.columns,
      .blocks = ceil_div(packing.columns, kBlock),
      .tile_rows = method >= Method::kPlain ? kIntegerTileRows : kernels.float_tile_rows};
  if (method >= Method::kPlain)
    product.staged_block_bytes = method == Method::kHalves ? sizeof(QuantizedHalves) : sizeof(QuantizedBlock);
  if (method == Method::kTable) {
    product.table_step = 1.0F / static_cast<float>(format.table_steps());
    for (int code = 0; code < 16; ++code)
      product.table_bytes[code] = static_cast<uint8_t>(product.table[code] / product.table_step + kTableZero);
  }
  return product;
}

Task make_linear(const TaskContext& context) {
  if (const auto convolution = match<op::FusedConvolution>(context.step.node)) {
    if (Task task = make_winograd(context, describe(context.step, context.kernels), convolution->window))
      return task;
  }
  return LinearTask(context);
}

Task make_embed(const TaskContext& context) {
  const PackedMatrix matrix = static_cast<const Matrix*>(context.step.inputs[1].matrix)->packed;
  std::vector rows(context.workers.pool.threads(), PackedRow(matrix.packing));
  return look_up(context, context.step.inputs[0], matrix.packing.rows,
                 [=](int64_t id, std::span<float> out, int thread) mutable {
                   get_row(matrix, id, rows[thread]);
                   decode_row(rows[thread], matrix.packing.format, out);
                 });
}

}  // namespace ingot::cpu
