// The inner loops, which are compiled once for each instruction set.
//
// A unit in isa/ must define no symbol but its table. The linker keeps one copy of an inline function, and if
// that copy were built for AVX2, the baseline would crash without it. So these structs have no methods, and
// the code in kernels/ lies in unnamed namespaces and calls nothing from the standard library.
#pragma once

#include "ir/ops/elementwise.h"
#include "quant/borrowed_rows.h"

namespace ingot::cpu {

struct Normalization {
  const float* gain = nullptr;  // null if there is none to do
  const float* shift = nullptr;
  float epsilon = 0;
  bool centred = false;
};

// 32 activations, rounded for a product with integer weights.
struct QuantizedBlock {
  int8_t codes[kBlock];
  float scale;
  // The sum of the rounded activations. It multiplies the weights' offset, or their zero point, which is then
  // already folded in.
  float sum;
};

// The same for groups of 16, where `sum` is that of the first half.
struct QuantizedHalves : QuantizedBlock {
  float second_sum;
};

// How weights meet the rows.
enum class Method : uint8_t {
  kFloats,   // as they are
  kDecoded,  // once they have been decoded to floats
  // In these the rows are rounded, and multiply the codes.
  kPlain,   // an f16 scale for whole blocks, and no offsets
  kGrids,   // any scale and offset for whole blocks
  kHalves,  // or for half blocks
  kTable,   // the codes are first looked up, as bytes
};

// For many rows, both sides may instead be narrowed to 16 bits, which many processors multiply in pairs.
enum class Pairs : uint8_t {
  kNone,
  kShorts,      // integers, with a scale for each run of columns; as exact as f16
  kTiles,       // bf16, on matrix units
  kSplitTiles,  // likewise, with each activation as the sum of two
};

inline constexpr int kTableZero = 128;

struct ShortBlock {
  int16_t codes[kBlock];
  float scale;  // of its whole run
};

// Such a product takes at most so many rows and panels at a time.
inline constexpr int kBandRows = 192, kBandPanels = 16;
inline constexpr int kBandStride =
    (kBandPanels + 1) * kPanelRows;  // of its totals, to spread over a cache's sets
inline constexpr int kMatrixTileRows = 32;

// Rows that share one unpacking of integer weights.
inline constexpr int kIntegerTileRows = 32;

// A single row is multiplied by stripes of this many panels.
inline constexpr int kStreams = 4;

// How it asks for its weights. Processors differ in what is fastest, and the result is the same.
struct Fetching {
  // 1, 2 or kStreams. The matrix is cut into so many runs of panels, which are read in step.
  int streams = kStreams;
  // The bytes by which prefetches into the first and the second level of cache lead, or 0 for none.
  int first_level = 0;
  int second_level = 0;
};

// One `fused_linear`. Its rows are first staged as [tile][block][row in the tile], in QuantizedBlocks or as
// floats, so that a product reads them in one stream.
struct Product {
  // The matrix, in Layout::kPanels, or else the rows of a borrowed one from `first_borrowed` on.
  const BorrowedRows* borrowed = nullptr;
  int64_t first_borrowed = 0;
  Encoding encoding = Encoding::kF32;
  const std::byte* codes = nullptr;
  const std::byte* scales = nullptr;
  const std::byte* offsets = nullptr;  // null if there are none; factors have theirs among the scales
  bool zero_points = false;
  int64_t panel_bytes = 0;  // of codes
  int64_t scale_units = 0;  // of a row, in the plane of scales
  int group_shift = 0;  // block b belongs to group b >> group_shift, or if that is negative has two groups
  int zero_point = 0;
  int bits = 0;
  ScaleType scale_type = ScaleType::kF16;
  const float* table = nullptr;  // null if there is none
  // For Method::kTable: level = (byte - kTableZero) * step
  uint8_t table_bytes[16] = {};
  float table_step = 1;
  Method method = Method::kFloats;
  Pairs pairs = Pairs::kNone;  // in its place
  int64_t staged_block_bytes = kBlock * sizeof(float);
  int64_t outputs = 0;
  int64_t panels = 0;
  int64_t stripes = 0;
  Fetching fetching;

  const float* x = nullptr;
  int64_t rows = 0;
  int64_t width = 0;
  int64_t blocks = 0;
  int64_t tile_rows = 0;
  Normalization norm;
  std::byte* staged = nullptr;

  const float* bias = nullptr;
  op::Activation activation = op::Activation::kNone;
  bool gated = false;
  const float* residual = nullptr;
  op::Activation after = op::Activation::kNone;  // of the sum with that
  float* result = nullptr;
};

// The right-hand side of a product of activations.
struct DenseProduct {
  const float* panels = nullptr;  // each is [depth][kPanelRows]
  int64_t panel_stride = 0;
  int64_t depth = 0;
  int64_t columns = 0;
};

// Some neighbouring windows of a `pool` that have the same taps inside the image. Steps are in floats.
struct PoolRun {
  const float* x = nullptr;     // at the first of those taps
  const float* taps = nullptr;  // likewise; null if there are none
  const float* bias = nullptr;
  int64_t rows = 0, columns = 0;
  int64_t row_step = 0, column_step = 0, tap_row_step = 0;
  int64_t windows = 0, window_step = 0;
  int64_t channels = 0;
  bool maximum = false;
  float* result = nullptr;
};

// A line of the results of a depthwise convolution that is 3, 5 or 7 taps wide, with a stride of 1 or 2.
struct DepthwiseLine {
  const float* x = nullptr;     // the first of the image's lines that it reads
  const float* taps = nullptr;  // of that line
  const float* bias = nullptr;
  int64_t lines = 0, line_step = 0;
  int64_t width = 0, padding = 0;  // of the image, and to its left
  int size = 0, stride = 0;
  int64_t windows = 0, channels = 0;
  float* result = nullptr;
};

struct Range {
  int64_t first = 0;
  int64_t last = 0;  // excluded
};

// The pages of one key head of one sequence. In a page, a head has its values as [position][feature], then
// its keys as [feature][position], so that both of attention's products run along vectors. In int8 the scales
// of the values follow, and then those of the keys. A state of keys alone has no values, nor their scales.
struct HeadCache {
  std::byte* pool = nullptr;  // at this head's place in page 0
  int64_t page_bytes = 0;
  const int32_t* words = nullptr;  // position p lies in the page words[table + p / kPageTokens]
  int64_t table = 0;
  int head_size = 0;
  int value_size = 0;  // 0 if the keys are the values
  Encoding encoding = Encoding::kF32;
};

// Rows of queries and of their sums are padded to whole vectors of any instruction set.
inline constexpr int kMostLanes = 16;

// A softmax under way.
struct SoftmaxState {
  float largest;
  float total;  // of exp(score - largest)
};

// What a tile's scores gain by the distance of their keys. Its queries count [position][head].
struct DistanceBias {
  const float* table = nullptr;  // [heads][2 * reach + 1], or null
  int64_t reach = 0;
  int64_t heads = 1;
  int64_t position = 0;  // of the first query
};

// Some queries that share a key head, and the keys that they are to meet.
struct QueryTile {
  int64_t count = 0;
  int64_t stride = 0;              // between queries, and between sums
  const float* queries = nullptr;  // already scaled
  const Range* visible = nullptr;  // for each query; neither end ever falls from one query to the next
  Range keys;                      // starts a page
  float soft_cap = 0;
  DistanceBias bias;

  float* sums = nullptr;  // of values, each weighted by exp(score - largest)
  SoftmaxState* states = nullptr;
  void* turned_keys = nullptr;  // if the keys are the values: room for a page of them, and a vector more
};

inline constexpr int kDeltaChunk = 4;

// A few consecutive tokens of one head of `gated_delta`. Its state lies in strips of kMostLanes columns.
struct DeltaChunk {
  int64_t key_size = 0;
  int64_t value_size = 0;
  int64_t count = 0;
  const float* queries[kDeltaChunk] = {};
  const float* keys[kDeltaChunk] = {};
  const float* values[kDeltaChunk] = {};
  float* results[kDeltaChunk] = {};

  float strength[kDeltaChunk] = {};
  float kept[kDeltaChunk] = {};     // what is left at this token of the state before the chunk
  float lasting[kDeltaChunk] = {};  // what is left at the chunk's end of this token's write
  // [t][s]: token t's key or query times an earlier key, times what is left at t of that key's write.
  float key_overlap[kDeltaChunk][kDeltaChunk] = {};
  float query_overlap[kDeltaChunk][kDeltaChunk] = {};
};

struct Kernels {
  const char* variant;  // empty for the baseline
  const char* title;
  int float_tile_rows;
  bool has_shorts;
  bool has_tiles;
  bool has_split_tiles;

  // `scratch` has room for a row.
  void (*stage_row)(const Product& product, int64_t row, float* scratch);
  void (*stage_tile)(const Product& tile, float* scratch);
  // `rows` starts a tile.
  void (*multiply)(const Product& product, Range rows, Range panels);
  // In its place, for a product in pairs. `totals` has room for a band.
  void (*multiply_band)(const Product& product, Range rows, Range panels, float* totals);
  void (*multiply_stripes)(const Product& product, Range stripes);
  void (*multiply_dense)(const DenseProduct& product, int64_t rows, const float* x, int64_t x_stride,
                         float* result, int64_t result_stride);

  // Takes `count` totals of one row, from `column` on, through the bias, the activation and the residual.
  void (*finish_row)(const Product& product, int64_t row, int64_t column, int64_t count, float* totals);
  // For squares of results with a side of 2 or 4: from the pixels that one needs to as many planes, and from
  // those to it.
  void (*winograd_in)(int side, const float* const* pixels, int64_t channels, float* planes,
                      int64_t plane_stride);
  void (*winograd_out)(int side, const float* planes, int64_t plane_stride, int64_t channels, float* pixels);
  void (*pool)(const PoolRun& run);
  void (*depthwise)(const DepthwiseLine& line);

  void (*remember)(const HeadCache& cache, int64_t position, const float* key, const float* value);
  void (*attend)(const HeadCache& cache, const QueryTile& tile);
  void (*delta)(const DeltaChunk& chunk, float* state);

  // `to` may be `from`.
  void (*normalize)(const float* from, int64_t size, const Normalization& norm, float* to);
  void (*rotate)(const float* from, int64_t size, const float* rotary, int64_t pairs, float* to);
  void (*unary)(const float* from, int64_t size, const op::Unary& options, float* to);
  void (*gated)(const float* from, int64_t pairs, op::Activation activation, float* to);
  // to = exp(from - largest)
  SoftmaxState (*exponentiate)(const float* from, int64_t size, float* to);
  // Up to kMinimum. An operand with a step of 0 is one number.
  void (*binary)(op::Arithmetic arithmetic, const float* a, int64_t a_step, const float* b, int64_t b_step,
                 int64_t size, float* to);
  void (*fake_quantize)(const float* from, int64_t size, float scale, float zero,
                        const op::FakeQuantize& options, float* to);
  // to += from * factor
  void (*add_scaled)(const float* from, int64_t size, float factor, float* to);
  // to += a * b
  void (*add_product)(const float* a, const float* b, int64_t size, float* to);
  float (*dot)(const float* a, const float* b, int64_t size);
  // Only reads: kStreams runs of `size` floats, which start `apart` floats from one another.
  float (*stream)(const float* from, int64_t size, int64_t apart);
};

extern const Kernels kBaselineKernels;
extern const Kernels kAvx2Kernels;
extern const Kernels kAvxVnniKernels;
extern const Kernels kAvx512VnniKernels;
extern const Kernels kAmxKernels;
extern const Kernels kNeonDotKernels;
extern const Kernels kNeonI8mmKernels;
extern const Kernels kNeonBf16Kernels;

}  // namespace ingot::cpu
