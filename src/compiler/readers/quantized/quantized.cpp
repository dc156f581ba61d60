#include "compiler/readers/quantized/quantized.h"

#include "base/strings.h"
#include "compiler/readers/quantized/parts.h"

namespace ingot {
namespace {

struct Quantizer {
  std::string_view method;  // as quant_method has it
  const char* title;
  void (*join)(const Config& settings, Parts& parts);
};

constexpr Quantizer kQuantizers[] = {
    {"gptq", "GPTQ", join_gptq},
    {"awq", "AWQ", join_awq},
    {"compressed-tensors", "compressed-tensors", join_compressed_tensors},
    {"fp8", "FP8", join_fp8},
    {"mxfp4", "MXFP4", join_mxfp4},
    {"mlx", "MLX", join_mlx},
};

}  // namespace

std::set<std::string> join_quantized(const Config& config, Tensors& tensors, const Path& origin) {
  for (const Config& each : {config, config.section("text_config")}) {
    for (const std::string_view key : {"quantization", "quantization_config", "compression_config"}) {
      if (!each.has(key)) continue;
      const Config settings = each.section(key);
      // MLX names no method.
      const std::string method =
          key == "quantization"
              ? "mlx"
              : lower_case(settings.text("quant_method", settings.has("group_size") ? "mlx" : ""));
      const auto* const found = std::ranges::find(kQuantizers, method, &Quantizer::method);
      if (found == std::end(kQuantizers))
        settings.reject("quant_method", "gptq, awq, compressed-tensors, fp8 or mxfp4");
      Parts parts(tensors, found->title, origin.string());
      found->join(settings, parts);
      return std::move(parts.spare);
    }
  }
  return {};
}

void check_quantization(const Config& config) {
  Tensors none;
  join_quantized(config, none, config.origin());
}

}  // namespace ingot
