// compressed-tensors and transformers' FP8, in which a scale serves a row, a group, a block or the whole
// matrix.
#include "compiler/readers/gguf/gguf_blocks.h"
#include "compiler/readers/quantized/parts.h"

namespace ingot {
namespace {

using Spans = std::vector<int64_t>;

void add_sizes(const Config& settings, std::string_view key, Spans& sizes) {
  for (const Json& size : settings.list(key)) sizes.push_back(size.as_int(settings.name(key)));
}

// How many of `length` rows or columns share each of `count` scales: one of the `stated` sizes, if the last
// has fewer. 0 if they do not fit.
int64_t span_of(int64_t length, int64_t count, const Spans& stated) {
  for (const int64_t size : stated) {
    if (size > 0 && size < length && ceil_div(length, size) == count) return size;
  }
  return length % count == 0 ? length / count : 0;
}

// Gives a matrix of known shape the scales of `name`, and their zero points.
void add_scales(Parts& parts, const std::string& name, const std::string& scales_name, const Spans& stated,
                QuantizedMatrix& matrix) {
  const RawTensor scales = parts.take_scales(scales_name);
  const Shape& shape = matrix.shape;
  const int64_t rows = shape[shape.size() - 2], stacked = leading_rows(shape) / rows,
                count = element_count(scales.shape());
  const int64_t across = scales.shape().size() == shape.size() ? scales.shape().back() : 1;
  const int64_t down = std::max<int64_t>(count / across / stacked, 1), tall = span_of(rows, down, stated);
  matrix.group = span_of(shape.back(), across, stated);
  parts.expect(tall > 0 && matrix.group > 0 && (count == 1 || count == stacked * down * across), name);
  const int bits = matrix.format.bits();
  std::function<int(int64_t, int64_t)> zero_at;
  if (const std::string zeros_name = name + "_zero_point"; parts.type_of(zeros_name) == "I32") {
    // Packed along the rows.
    const RawTensor zeros = parts.take(zeros_name, {"I32"});
    parts.expect(stacked == 1 && element_count(zeros.shape()) == ceil_div(down * bits, 32) * across, name);
    zero_at = [=](int64_t row, int64_t index) {
      return field_at(&zeros.bytes[index * 4], row, bits, across * 4);
    };
  } else if (parts.has(zeros_name)) {
    const RawTensor zeros = parts.take(zeros_name, {"I8", "F8_E4M3"});
    const bool are_zero =
        std::ranges::all_of(zeros.bytes, [](std::byte each) { return each == std::byte{}; });
    parts.expect(are_zero || (matrix.format.is_integer() && std::ssize(zeros.bytes) == count), name);
    if (!are_zero)
      zero_at = [=](int64_t row, int64_t index) {
        return load<int8_t>(&zeros.bytes[row * across + index]) + (1 << (bits - 1));
      };
  }
  matrix.format.scale_type = scale_type_of(scales);
  matrix.format.offsets = matrix.format.zero_points = zero_at != nullptr;
  matrix.grid = [=](int64_t row, int64_t index) {
    const int64_t own_row = count == 1 ? 0 : row / rows * down + row % rows / tall;
    const float scale = scale_at(scales, own_row * across + index);
    return Grid{scale, zero_at ? -scale * static_cast<float>(zero_at(own_row, index)) : 0};
  };
  matrix.groups = parts.take_groups(name + "_g_idx");
}

// A byte for each weight. What is left of their scales served activations and caches.
void join_bytes(Parts& parts, const Spans& stated) {
  for (const std::string_view ending : {"_scale_inv", "_scale"}) {
    for (const std::string& name : parts.stems(ending)) {
      const std::string type = parts.type_of(name);
      if (type != "F8_E4M3" && type != "I8") continue;
      const RawTensor codes = parts.take(name, {type});
      parts.expect(codes.shape().size() >= 2, name);
      QuantizedMatrix matrix{
          .shape = codes.shape(),
          .format = {type == "I8" ? Encoding::kInt8 : Encoding::kFp8},
          .codes = streamed_codes(codes, leading_rows(codes.shape()), 8, type == "I8" ? 128 : 0)};
      add_scales(parts, name, name + std::string(ending), stated, matrix);
      parts.add(name, std::move(matrix));
    }
  }
  parts.drop({".input_scale", ".input_zero_point", ".output_scale", ".output_zero_point", "activation_scale",
              ".q_scale", ".k_scale", ".v_scale", ".kv_scale", ".k_zero_point", ".v_zero_point"});
}

void join_packed(Parts& parts, const std::string& name, const Spans& stated) {
  const RawTensor packed = parts.take(name + "_packed", {"I32", "U8"});
  if (packed.type == "U8")
    return parts.add(name, scaled_stream(parts, name, packed, parts.take(name + "_scale", {"U8", "F8_E8M0"}),
                                         kMxfp4, kBlock));
  const RawTensor sizes = parts.take(name + "_shape", {"I64", "I32"});
  const int64_t columns = load<int32_t>(&sizes.bytes[sizes.bytes.size() - (sizes.type == "I64" ? 8 : 4)]);
  parts.expect(packed.shape().size() >= 2 && columns > 0, name);
  const std::optional<Encoding> encoding = integer_encoding(packed.shape().back() * 32 / columns);
  parts.expect(encoding.has_value(), name);
  const Format format{encoding.value()};
  QuantizedMatrix matrix{.shape = with_columns(packed.shape(), columns),
                         .format = format,
                         .codes = streamed_codes(packed, leading_rows(packed.shape()), format.bits())};
  add_scales(parts, name, name + "_scale", stated, matrix);
  parts.add(name, std::move(matrix));
}

void check_compression(const Config& settings) {
  constexpr std::array kKnown = {"pack-quantized",  "int-quantized",        "float-quantized",
                                 "naive-quantized", "mxfp4-pack-quantized", "mxfp8-quantized",
                                 "mixed-precision"};
  if (settings.has("format") && std::ranges::count(kKnown, settings.text("format")) == 0)
    settings.reject("format", "integers, FP8 or MXFP4");
}

}  // namespace

void join_compressed_tensors(const Config& settings, Parts& parts) {
  check_compression(settings);
  settings.section("sparsity_config").require("format", "dense");
  if (settings.is_set("transform_config")) settings.reject("transform_config", "none");
  Spans stated;
  const Config groups = settings.section("config_groups");
  for (const auto& [name, scheme] : groups.members()) {
    check_compression(groups.section(name));
    for (const char* key : {"group_size", "block_structure"})
      add_sizes(groups.section(name).section("weights"), key, stated);
  }
  for (const std::string& name : parts.stems("_packed")) join_packed(parts, name, stated);
  join_bytes(parts, stated);
}

void join_fp8(const Config& settings, Parts& parts) {
  settings.require("fmt", "e4m3");
  Spans stated;
  add_sizes(settings, "weight_block_size", stated);
  join_bytes(parts, stated);
}

}  // namespace ingot
