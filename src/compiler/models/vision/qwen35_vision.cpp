// Qwen3.5 sees a picture whole, at about its own size. Its decoder counts an image's rows and columns too.
#include <cmath>

#include "compiler/models/rope.h"
#include "compiler/models/vision/tower.h"
#include "compiler/nn/activations.h"

namespace ingot {
namespace {

constexpr TowerNames kQwenTowerNames = {
    "patch_embed.proj", "pos_embed", "blocks",    "norm1",          "norm2",         "attn.qkv",
    "attn.qkv",         "attn.qkv",  "attn.proj", "mlp.linear_fc1", "mlp.linear_fc2"};

// The three kinds take turns, until rows and columns have had their numbers of pairs.
std::vector<ImageTask::Axis> multimodal_axes(const Config& text) {
  const Config rope = text.section(text.has("rope_parameters") ? "rope_parameters" : "rope_scaling")
                          .with_defaults({{"mrope_section", Json::Array{11, 11, 10}}});
  rope.require("mrope_interleaved", true);
  const Json::Array shares = rope.list("mrope_section");
  if (shares.size() != 3) rope.reject("mrope_section", "three numbers");
  std::vector<ImageTask::Axis> axes(read_rope(text, text.size("head_dim", 256), 0.25).frequencies.size());
  for (int64_t pair = 0; pair < std::ssize(axes); ++pair) {
    if (pair / 3 < shares[pair % 3].as_int(rope.name("mrope_section")))
      axes[pair] = static_cast<ImageTask::Axis>(pair % 3);
  }
  return axes;
}

}  // namespace

nn::Array qwen35_vision(VisionDraft& vision) {
  const Config config = vision.config.section("vision_config"), area = vision.processing.section("size");
  const Config processing =
      vision.processing.with_defaults({{"image_mean", Json::Array{0.48145466, 0.4578275, 0.40821073}},
                                       {"image_std", Json::Array{0.26862954, 0.26130258, 0.27577711}}});
  image::Processor& processor = vision.processor;
  processor = {.fit = image::Processor::Fit::kArea,
               .least_area = processing.size("min_pixels", area.size("shortest_edge", 3136)),
               .most_area = processing.size("max_pixels", area.size("longest_edge", 1'003'520)),
               .patch = config.size("patch_size", 16),
               .merge = config.size("spatial_merge_size", 2),
               .frames = config.size("temporal_patch_size", 2)};
  processing.require("patch_size", processor.patch);
  processing.require("merge_size", processor.merge);
  read_pixel_settings(processing, image::Filter::kBicubic, processor);
  const TowerSizes sizes{.layers = config.size("depth", 27),
                         .width = config.size("hidden_size", 1152),
                         .heads = config.size("num_heads", 16),
                         .hidden = config.size("intermediate_size", 4304),
                         .activation = nn::read_activation(config, "hidden_act", "gelu_pytorch_tanh"),
                         .rope_theta = read_theta(config.section("rope_parameters"), "rope_theta", 1e4)};
  if (sizes.width % (4 * sizes.heads) != 0)
    config.reject("num_heads", "one that makes heads of a multiple of 4");
  vision.token = vision.task.placeholder = vision.task.whole = "<|image_pad|>";
  vision.task.grid = static_cast<int64_t>(std::sqrt(config.size("num_position_embeddings", 2304)));
  vision.task.interpolates = true;
  vision.task.turned_pairs = sizes.width / sizes.heads / 2;
  vision.task.axes = multimodal_axes(vision.config.section("text_config"));

  const nn::Scope scope = vision.root["visual"], merger = scope["merger"];
  const nn::Array x = merge_patches(
      vision,
      layer_norm(merger["norm"], vision_blocks(vision, scope, kQwenTowerNames, sizes), sizes.epsilon));
  return linear(merger["linear_fc2"], gelu(linear(merger["linear_fc1"], x, x.width(), true)),
                vision.text_width, true);
}

}  // namespace ingot
