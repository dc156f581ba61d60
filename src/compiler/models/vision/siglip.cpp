// SigLIP sees square tiles. SmolVLM joins the patches of a token, and Gemma 3 takes their mean.
#include <cmath>

#include "compiler/models/vision/tower.h"
#include "compiler/nn/activations.h"
#include "compiler/readers/transposed.h"

namespace ingot {
namespace {

constexpr TowerNames kSiglipNames = {"embeddings.patch_embedding",
                                     "embeddings.position_embedding",
                                     "encoder.layers",
                                     "layer_norm1",
                                     "layer_norm2",
                                     "self_attn.q_proj",
                                     "self_attn.k_proj",
                                     "self_attn.v_proj",
                                     "self_attn.out_proj",
                                     "mlp.fc1",
                                     "mlp.fc2"};

// For a model that has set the processor's side, and that makes `tokens` of a tile.
nn::Array siglip(VisionDraft& vision, const nn::Scope& scope, const Config& config, int64_t tokens,
                 image::Filter filter) {
  image::Processor& processor = vision.processor;
  read_pixel_settings(vision.processing.with_defaults({{"image_mean", 0.5}, {"image_std", 0.5}}), filter,
                      processor);
  processor.patch = config.size("patch_size", 16);
  const int64_t grid = vision.task.grid = config.size("image_size", 224) / processor.patch;
  if (processor.side / processor.patch != grid)
    config.reject("image_size", "the size that the image processor gives");
  processor.merge = grid / std::max<int64_t>(std::lround(std::sqrt(tokens)), 1);
  if (tokens * processor.merge * processor.merge != grid * grid)
    config.reject("image_size", "one whose patches make whole tokens");
  const TowerSizes sizes{.layers = config.size("num_hidden_layers", 12),
                         .width = config.size("hidden_size", 768),
                         .heads = config.size("num_attention_heads", 12),
                         .hidden = config.size("intermediate_size", 3072),
                         .epsilon = static_cast<float>(config.positive("layer_norm_eps", 1e-6)),
                         .activation = nn::read_activation(config, "hidden_act", "gelu_pytorch_tanh")};
  scope.graph().builder().ignore_parts({scope.name("head.")});
  return merge_patches(vision, layer_norm(scope["post_layernorm"],
                                          vision_blocks(vision, scope, kSiglipNames, sizes), sizes.epsilon));
}

}  // namespace

nn::Array idefics3_vision(VisionDraft& vision) {
  const Config config =
      vision.config.section("vision_config")
          .with_defaults({{"hidden_size", 1152}, {"num_attention_heads", 16}, {"patch_size", 32}});
  vision.processor = {.fit = image::Processor::Fit::kTiles,
                      .side = vision.processing.section("max_image_size").size("longest_edge", 364),
                      .longest = vision.processing.section("size").size("longest_edge", 1456),
                      .splits = vision.processing.flag("do_image_splitting", true)};
  vision.token = vision.task.placeholder = "<image>";
  vision.task.tile = "<fake_token_around_image><row_{row}_col_{column}><image>";
  vision.task.after_row = vision.task.after_tiles = "\n";
  vision.task.whole = "<fake_token_around_image><global-img><image><fake_token_around_image>";
  const int64_t across =
      vision.processor.side / config.size("patch_size") / vision.config.size("scale_factor", 2);
  const nn::Array merged =
      siglip(vision, vision.root["vision_model"], config, across * across, image::Filter::kLanczos);
  return linear(vision.root["connector.modality_projection.proj"], merged, vision.text_width);
}

nn::Array gemma3_vision(VisionDraft& vision) {
  const Config config = vision.config.section("vision_config"), size = vision.processing.section("size");
  vision.processing.require("do_pan_and_scan", false);
  vision.processor.side = size.size("height", 224);
  size.require("width", vision.processor.side);
  vision.token = "<image_soft_token>";
  vision.task.placeholder = "<start_of_image>";
  vision.task.whole = "\n\n<start_of_image><image_soft_token><end_of_image>\n\n";
  vision.task.sees_ahead = true;

  const nn::Scope tower = vision.root["vision_tower"], projector = vision.root["multi_modal_projector"];
  const nn::Scope scope = tower.find("post_layernorm.weight") ? tower : tower["vision_model"];
  const nn::Array merged =
      siglip(vision, scope, config, vision.config.size("mm_tokens_per_image", 256), image::Filter::kBilinear);
  nn::Graph& graph = scope.graph();
  const int64_t width = config.size("hidden_size", 768);
  nn::Array x =
      graph.apply(op::Reduce{op::Reduction::kMean, 1}, {reshape(merged, {merged.width() / width, width})});
  x = rms_norm_plus_one(projector["mm_soft_emb_norm"], reshape(x, {width}),
                        static_cast<float>(config.positive("layer_norm_eps", 1e-6)));
  const Source stored = projector.require("mm_input_projection_weight", {width, vision.text_width});
  const std::string name = projector.name("projection.weight");
  x = graph.apply(
      op::Linear{},
      {x, graph.weight(name, converted(transposed(stored), stored->default_format(), name), true)});
  // The decoder scales these up with its tokens' own.
  return scale(x, 1 / std::sqrt(static_cast<float>(vision.text_width)));
}

}  // namespace ingot
