#include "conformance/builder.h"

#include <cmath>

#include "base/gumbel.h"
#include "quant/borrowed_rows.h"
#include "quant/packing.h"
#include "quant/quantize.h"

namespace ingot::conformance {
namespace {

// The blob holds the BorrowedRows, its runs and their rows. A run has its even rows before its odd ones, and
// neither starts a cache line.
Blob as_borrowed(std::span<const float> values, Packing packing) {
  constexpr int64_t kRunRows = 21, kMisalignment = 6;
  using Run = RowRun<const std::byte*>;
  packing.layout = Layout::kRows;
  const Blob rows = encode_matrix(values, packing);
  const int64_t count = ceil_div(packing.rows, kRunRows), row_bytes = packing.row_bytes();
  Blob bytes(sizeof(BorrowedRows) + count * sizeof(Run) + kMisalignment + packing.rows * row_bytes);
  Run* runs = reinterpret_cast<Run*>(&bytes[sizeof(BorrowedRows)]);
  new (bytes.data()) BorrowedRows{runs, count, packing.rows};
  std::byte* next = &bytes[bytes.size() - packing.rows * row_bytes];
  for (int64_t first = 0; first < packing.rows; first += kRunRows) {
    Run& run = *new (runs + first / kRunRows) Run{first, {}, row_bytes};
    for (const int64_t turn : {0, 1}) {
      run.starts[turn] = next;
      for (int64_t row = first + turn; row < std::min(first + kRunRows, packing.rows); row += 2)
        next = std::copy_n(&rows[row * row_bytes], row_bytes, next);
    }
  }
  return bytes;
}

}  // namespace

Builder::Builder(std::string_view seed) {
  for (const char letter : seed) state_ = state_ * 131 + static_cast<uint8_t>(letter);
}

uint32_t Builder::random_bits() { return sampling_key(state_++, 0); }

float Builder::uniform(float low, float high) {
  return low + (high - low) * static_cast<float>(random_bits() >> 8) * 0x1p-24F;
}

std::vector<float> Builder::uniform(int64_t count, float low, float high) {
  std::vector<float> values(count);
  for (float& value : values) value = uniform(low, high);
  return values;
}

std::vector<float> Builder::uneven(int64_t rows, int64_t width, float size) {
  std::vector<float> values;
  values.reserve(rows * width);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t start = 0; start < width; start += kBlock) {
      const float spread = size * uniform(1.1F, 2.1F);
      const float mean = size * uniform(-0.2F, 0.3F);
      for (int64_t i = start; i < std::min(width, start + kBlock); ++i) {
        values.push_back(uniform(mean - spread, mean + spread));
      }
    }
  }
  return values;
}

Dim Builder::begin_function() {
  scenario.module.functions.push_back({.name = str("function{}", scenario.module.functions.size())});
  return add_symbol(function(), "rows", 1 << 20);
}

ValueId Builder::input(std::vector<Dim> shape, DType dtype) {
  return add_input(function(), str("input{}", function().inputs.size()), {dtype, std::move(shape)});
}

ValueId Builder::dense(const std::vector<float>& values) {
  return add_weight({.shape = {std::ssize(values)}}, blob(values));
}

ValueId Builder::matrix(const Packing& packing, std::span<const float> values) {
  return add_weight(
      {.shape = {packing.rows, packing.columns}, .packing = packing},
      packing.layout == Layout::kBorrowed ? as_borrowed(values, packing) : encode_matrix(values, packing));
}

std::vector<float> Builder::random_weights(const Packing& packing) {
  const float size = 1 / std::sqrt(static_cast<float>(packing.columns));
  std::vector<float> values = uneven(packing.rows, packing.columns, size);
  // Otherwise the means of weights and activations would add up to dominate a long product.
  for (size_t i = 0; i < values.size(); ++i) {
    if (i % packing.columns / kBlock % 2 == 1) values[i] = -values[i];
  }
  return values;
}

ValueId Builder::matrix(const Packing& packing) { return matrix(packing, random_weights(packing)); }

ValueId Builder::repeating_matrix(const Packing& packing) {
  Packing drawn = packing;
  drawn.rows = std::min<int64_t>(packing.rows, 37);  // which no tile is a multiple of
  const Blob first = encode_matrix(random_weights(drawn), drawn);
  Blob bytes(packing.bytes());
  for (const auto& [plane, start] : {std::pair(Plane::kCodes, int64_t{0}),
                                     {Plane::kScales, packing.scales_at()},
                                     {Plane::kOffsets, packing.offsets_at()}}) {
    const int64_t row_bytes = plane_row_bytes(packing, plane);
    for (int64_t row = 0; row < packing.rows && row_bytes > 0; row += drawn.rows) {
      gather_rows({drawn, first.data()}, plane, 0,
                  std::span(bytes).subspan(start + row * row_bytes,
                                           std::min(drawn.rows, packing.rows - row) * row_bytes));
    }
  }
  return add_weight({.shape = {packing.rows, packing.columns}, .packing = packing}, std::move(bytes));
}

ValueId Builder::experts(const op::Route& route, std::vector<ValueId> inputs) {
  inputs[1] = add(route, {inputs[1]});
  inputs.insert(inputs.begin() + 2, function().nodes.back().outputs[1]);
  return add(op::Mixture{}, std::move(inputs));
}

void Builder::call(int64_t rows, std::vector<Blob> arguments) {
  const int latest = static_cast<int>(scenario.module.functions.size()) - 1;
  scenario.calls.push_back({.function = latest, .symbols = {rows}, .arguments = std::move(arguments)});
}

ValueId Builder::add_weight(Weight weight, Blob bytes) {
  const int index = static_cast<int>(scenario.weights.size());
  weight.name = str("weight{}", index);
  scenario.module.weights.push_back(std::move(weight));
  scenario.weights.push_back(std::move(bytes));
  return use_weight(scenario.module, function(), index);
}

int64_t total_rows(const std::vector<Run>& batch) {
  int64_t rows = 0;
  for (const Run& run : batch) rows += run.rows;
  return rows;
}

double tolerance_for(Encoding encoding) {
  if (Format{encoding}.is_quantized()) return kIntegerTolerance;
  return encoding == Encoding::kF32 ? kFloatTolerance : kHalfTolerance;
}

Format format_named(std::string_view name) {
  // In no order, and spaced unevenly, also in its first four and its first eight.
  constexpr LevelTable kTable = {0.4F,  -1,    -0.3F, 1.1F, 0,    -0.7F,  0.75F, 0.2F,
                                 -0.1F, 0.55F, -0.5F, 0.9F, 0.1F, -0.85F, 0.3F,  -0.2F};
  // In halves, as MXFP4's, which kernels multiply as integers.
  constexpr LevelTable kHalves = {2,     -5, -1.5F, 5.5F, 0,    -3.5F, 4,    1,
                                  -0.5F, 3,  -2.5F, 4.5F, 0.5F, -4,    1.5F, -1};
  const bool has_halves = name.ends_with("+table+e8m0") || name.ends_with("+table+factors");
  return Format::described(name, has_halves ? kHalves : kTable).value();
}

std::string label(Format format) {
  std::string text = format.name();
  std::ranges::replace_if(text, [](char letter) { return letter == '/' || letter == '+'; }, '_');
  return text;
}

}  // namespace ingot::conformance
