// GPTQ and AWQ, which store a matrix transposed, with an integer zero point for each group.
#include <atomic>

#include "base/strings.h"
#include "compiler/readers/quantized/parts.h"

namespace ingot {
namespace {

// qweight, qzeros [groups, rows in a stream], and scales [groups, rows].
struct TransposedParts {
  TransposedParts(Parts& parts, const std::string& module)
      : codes(parts.take(module + ".qweight", {"I32"})),
        zeros(parts.take(module + ".qzeros", {"I32"})),
        scales(parts.take(module + ".scales", {"F16", "BF16", "F32"})) {
    parts.expect(codes.shape().size() == 2 && zeros.shape().size() == 2 && scales.shape().size() == 2 &&
                     zeros.shape()[0] == scales.shape()[0],
                 module);
    groups = scales.shape()[0];
    rows = scales.shape()[1];
  }

  RawTensor codes, zeros, scales;
  int64_t groups = 0, rows = 0;
};

// `zero_of` takes a group's words and a row. If the matrix has only the middle one, it needs to store none.
QuantizedMatrix with_zero_points(Parts& parts, const std::string& module, const TransposedParts& stored,
                                 const Config& settings, int bits, int64_t columns, const auto& zero_of) {
  const auto zero_at = [=](int64_t row, int64_t group) {
    return zero_of(&stored.zeros.bytes[group * stored.zeros.shape()[1] * 4], row);
  };
  // Some modules may have groups of their own.
  int64_t group = settings.integer("group_size", 128);
  if (group < 1 || ceil_div(columns, std::min(group, columns)) != stored.groups)
    group = columns / stored.groups;
  parts.expect(group > 0 && ceil_div(columns, std::min(group, columns)) == stored.groups, module);
  bool is_symmetric = settings.flag("sym", true);
  for (int64_t i = 0; is_symmetric && i < stored.groups * stored.rows; ++i)
    is_symmetric = zero_at(i % stored.rows, i / stored.rows) == 1 << (bits - 1);
  return {.shape = {stored.rows, columns},
          .format = {.encoding = integer_encoding(bits).value(),
                     .offsets = !is_symmetric,
                     .scale_type = scale_type_of(stored.scales),
                     .zero_points = !is_symmetric},
          .group = group,
          .grid = [=](int64_t row, int64_t index) {
            const float scale = scale_at(stored.scales, index * stored.rows + row);
            return Grid{scale, -scale * static_cast<float>(zero_at(row, index))};
          }};
}

// A word of AWQ has eight rows, the even ones first.
int awq_shift(int64_t row) { return static_cast<int>(row % 2 * 16 + row % 8 / 2 * 4); }

decltype(QuantizedMatrix::codes) awq_codes(const RawTensor& packed) {
  static std::atomic<int64_t> matrices;
  return [packed, matrix = ++matrices](int64_t row, std::span<uint8_t> codes) {
    // Each of these words lies in another line of the cache, so they are fetched once for their eight rows.
    thread_local std::pair<int64_t, int64_t> fetched;
    thread_local std::vector<uint32_t> words;
    if (std::exchange(fetched, {matrix, row / 8}) != std::pair(matrix, row / 8)) {
      words.resize(codes.size());
      for (int64_t i = 0; i < std::ssize(words); ++i)
        words[i] = load<uint32_t>(&packed.bytes[(i * packed.shape()[1] + row / 8) * 4]);
    }
    std::ranges::transform(words, codes.begin(),
                           [shift = awq_shift(row)](uint32_t word) { return word >> shift & 15; });
  };
}

}  // namespace

void join_gptq(const Config& settings, Parts& parts) {
  if (!integer_encoding(settings.integer("bits"))) settings.reject("bits", "2, 3, 4 or 8");
  const char* key = settings.has("checkpoint_format") ? "checkpoint_format" : "format";
  const std::string layout = settings.text(key, "gptq");
  if (layout != "gptq" && layout != "gptq_v2") settings.reject(key, "gptq or gptq_v2");
  settings.require("is_marlin_format", false);
  settings.require("pack_dtype", "int32");
  settings.require("adapter", Json());
  for (const std::string& module : parts.stems(".qweight")) {
    const TransposedParts stored(parts, module);
    // Some modules may have a width of their own.
    const int64_t width = stored.zeros.shape()[1] * 32 / stored.rows;
    parts.expect(integer_encoding(width) && stored.codes.shape()[1] == stored.rows, module);
    const auto bits = static_cast<int>(width);
    // The first version stores each zero point less one.
    const auto zero_of = [bits, more = int{layout == "gptq"}](const std::byte* words, int64_t row) {
      return (field_at(words, row, bits) + more) & ((1 << bits) - 1);
    };
    QuantizedMatrix matrix =
        with_zero_points(parts, module, stored, settings, bits, stored.codes.shape()[0] * 32 / bits, zero_of);
    matrix.codes = [=](int64_t row, std::span<uint8_t> codes) {
      for (int64_t i = 0; i < std::ssize(codes); ++i)
        codes[i] = static_cast<uint8_t>(field_at(&stored.codes.bytes[row * 4], i, bits, stored.rows * 4));
    };
    matrix.groups = parts.take_groups(module + ".g_idx");
    parts.add(module + ".weight", std::move(matrix));
    parts.spare_if_zero(module + ".bias");
  }
}

void join_awq(const Config& settings, Parts& parts) {
  settings.require("bits", 4);
  settings.require("zero_point", true);
  for (const char* key : {"version", "format", "checkpoint_format"}) {
    if (lower_case(settings.text(key, "gemm")) != "gemm") settings.reject(key, "gemm");
  }
  for (const std::string& module : parts.stems(".qweight")) {
    const TransposedParts stored(parts, module);
    parts.expect(stored.codes.shape()[1] * 8 == stored.rows && stored.zeros.shape()[1] * 8 == stored.rows,
                 module);
    const auto zero_of = [](const std::byte* words, int64_t row) {
      return static_cast<int>(load<uint32_t>(words + row / 8 * 4) >> awq_shift(row) & 15);
    };
    QuantizedMatrix matrix =
        with_zero_points(parts, module, stored, settings, 4, stored.codes.shape()[0], zero_of);
    matrix.codes = awq_codes(stored.codes);
    parts.add(module + ".weight", std::move(matrix));
  }
}

}  // namespace ingot
