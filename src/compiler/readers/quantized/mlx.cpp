// MLX's formats, and gpt-oss's MXFP4, which packs its codes alike.
#include "compiler/readers/gguf/gguf_blocks.h"
#include "compiler/readers/quantized/parts.h"

namespace ingot {
namespace {

// Without a type of scales.
Format mlx_format(const Config& settings) {
  settings.size("group_size");
  settings.require("global_scale", false);
  const std::string mode = settings.text("mode", "affine");
  if (mode == "mxfp4") return kMxfp4;
  if (mode == "mxfp8") return {Encoding::kFp8};
  if (mode != "affine") settings.reject("mode", "affine, mxfp4 or mxfp8");
  const std::optional<Encoding> encoding = integer_encoding(settings.integer("bits"));
  if (!encoding) settings.reject("bits", "2 to 8");
  return {.encoding = *encoding, .offsets = true};
}

}  // namespace

void join_mlx(const Config& settings, Parts& parts) {
  mlx_format(settings);
  for (const std::string& module : parts.stems(".scales")) {
    const Config own = settings[module].is_object() ? settings.section(module) : settings;
    const Format format = mlx_format(own);
    const std::string name = module + ".weight";
    const RawTensor packed = parts.take(name, {"U32"}), scales = parts.take_scales(module + ".scales");
    QuantizedMatrix matrix = scaled_stream(parts, name, packed, scales, format, own.size("group_size"));
    if (format.offsets) {
      const RawTensor offsets = parts.take(module + ".biases", {scales.type});
      parts.expect(offsets.shape() == scales.shape(), name);
      matrix.grid = [=, groups = scales.shape().back()](int64_t row, int64_t index) {
        return Grid{scale_at(scales, row * groups + index), scale_at(offsets, row * groups + index)};
      };
    }
    parts.add(name, std::move(matrix));
  }
}

void join_mxfp4(const Config& /*settings*/, Parts& parts) {
  for (const std::string& name : parts.stems("_blocks")) {
    const RawTensor packed = parts.take(name + "_blocks", {"U8"});
    const Source all = parts.join(
        name, scaled_stream(parts, name, packed, parts.take(name + "_scales", {"U8"}), kMxfp4, kBlock));
    constexpr std::string_view kBoth = "gate_up_proj";
    if (!name.ends_with(kBoth)) {
      parts.put(name + ".weight", all);
      continue;
    }
    // Gates and their partners take turns.
    Shape shape = all->shape();
    parts.expect(shape.size() == 3 && shape[1] % 2 == 0, name);
    shape[1] /= 2;
    const std::string scope = name.substr(0, name.size() - kBoth.size());
    for (const int side : {0, 1}) {
      parts.put(scope + (side == 0 ? "gate_proj.weight" : "up_proj.weight"),
                reshaped(rows_of(all->as_matrix(), side, leading_rows(shape), 1, 2), shape));
    }
  }
}

}  // namespace ingot
