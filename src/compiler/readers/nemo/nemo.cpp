#include "compiler/readers/nemo/nemo.h"

#include <yaml-cpp/yaml.h>

#include "base/error.h"
#include "base/strings.h"
#include "compiler/readers/pickle/archives.h"
#include "compiler/readers/pickle/pickle.h"
#include "compiler/readers/renamed.h"
#include "text/tokenizer/sentencepiece_reader.h"

namespace ingot {
namespace {

// Aliases can make a small file stand for a huge or endless tree, so `budget` counts the values and their
// letters.
Json to_json(const YAML::Node& node, int depth, int64_t& budget) {
  constexpr int kDeepest = 4;  // the settings that matter lie above this
  const auto spend = [&](const YAML::Node& part) {
    budget -= 1 + (part.IsScalar() ? std::ssize(part.Scalar()) : 0);
    if (budget < 0) throw YAML::Exception(part.Mark(), "its aliases stand for too many values");
  };
  spend(node);
  if (depth > kDeepest || node.IsNull()) return {};
  if (node.IsMap()) {
    Json::Object members;
    for (const auto& member : node) {
      spend(member.first);
      members.emplace_back(member.first.Scalar(), to_json(member.second, depth + 1, budget));
    }
    return members;
  }
  if (node.IsSequence()) {
    Json::Array items;
    for (const auto& item : node) items.push_back(to_json(item, depth + 1, budget));
    return items;
  }
  const std::string& text = node.Scalar();
  if (const auto integer = parse_integer(text)) return *integer;
  if (text == "true" || text == "false") return text == "true";
  if (double real = 0; YAML::convert<double>::decode(node, real)) return real;
  return text;
}

Config read_yaml(Bytes text, const std::string& origin) {
  constexpr size_t kLongest = 1 << 20;  // those that list their vocabulary take 300 KB
  if (text.size() > kLongest) refuse("{}: holds over 1 MiB. Download the model again", origin);
  try {
    int64_t budget = 2 * kLongest;
    return {to_json(YAML::Load(std::string(as_text(text))), 0, budget), origin};
  } catch (const YAML::Exception& error) {
    refuse("{}: not valid YAML ({}). Download the model again", origin, error.what());
  }
}

void require_supported(const Config& nemo) {
  const Config front = nemo.section("preprocessor"), encoder = nemo.section("encoder");
  for (const auto& [key, value] : Json::Object{{"sample_rate", 16000},
                                               {"normalize", "per_feature"},
                                               {"window", "hann"},
                                               {"window_size", 0.025},
                                               {"window_stride", 0.01},
                                               {"n_fft", 512},
                                               {"log", true},
                                               {"frame_splicing", 1},
                                               {"preemph", 0.97}}) {
    front.require(key, value);
  }
  for (const auto& [key, value] : Json::Object{{"subsampling", "dw_striding"},
                                               {"causal_downsampling", false},
                                               {"self_attention_model", "rel_pos"},
                                               {"att_context_size", Json::Array{-1, -1}},
                                               {"conv_norm_type", "batch_norm"},
                                               {"conv_context_size", Json()},
                                               {"reduction", Json()},
                                               {"feat_out", -1}}) {
    encoder.require(key, value);
  }
  nemo.section("decoding").require("model_type", "tdt");
  if (!nemo.section("decoding").has("durations"))
    nemo.section("decoding").reject("durations", "those of a TDT model");
}

// The config.json that transformers would have.
Config as_transformers(const Config& nemo) {
  require_supported(nemo);
  const Config encoder = nemo.section("encoder"), decoder = nemo.section("decoder");
  const int64_t width = encoder.size("d_model"), pieces = decoder.size("vocab_size");
  const Json::Object encoder_config{{"hidden_size", width},
                                    {"num_hidden_layers", encoder.size("n_layers")},
                                    {"num_attention_heads", encoder.size("n_heads")},
                                    {"intermediate_size", width * encoder.size("ff_expansion_factor", 4)},
                                    {"attention_bias", encoder.flag("use_bias", true)},
                                    {"convolution_bias", encoder.flag("use_bias", true)},
                                    {"scale_input", encoder.flag("xscaling", true)},
                                    {"conv_kernel_size", encoder.size("conv_kernel_size")},
                                    {"subsampling_factor", encoder.size("subsampling_factor")},
                                    {"subsampling_conv_channels", encoder.size("subsampling_conv_channels")},
                                    {"num_mel_bins", encoder.size("feat_in")}};
  return {Json::Object{
              {"model_type", "parakeet_tdt"},
              {"encoder_config", encoder_config},
              {"vocab_size", pieces + 1},
              {"blank_token_id", pieces},
              {"decoder_hidden_size", decoder.section("prednet").size("pred_hidden")},
              {"num_decoder_layers", decoder.section("prednet").size("pred_rnn_layers")},
              {"hidden_act", nemo.section("joint").section("jointnet").text("activation", "relu")},
              {"durations", nemo.section("decoding").list("durations")},
              {"max_symbols_per_step", nemo.section("decoding").section("greedy").size("max_symbols", 10)}},
          nemo.origin()};
}

std::string transformers_name(const std::string& name) {
  return renamed(name, {{"pre_encode.conv.", "subsampling.layers."},
                        {"pre_encode.out.", "subsampling.linear."},
                        {"linear_q.", "q_proj."},
                        {"linear_k.", "k_proj."},
                        {"linear_v.", "v_proj."},
                        {"linear_out.", "o_proj."},
                        {"linear_pos.", "relative_k_proj."},
                        {"pos_bias_", "bias_"},
                        {"batch_norm.", "norm."},
                        {"prediction.embed.", "embedding."},
                        {"prediction.dec_rnn.", ""},
                        {"joint.enc.", "encoder_projector."},
                        {"joint.pred.", "decoder.decoder_projector."},
                        // The head's place depends on whether the model was trained with dropout.
                        {"joint_net.2.", "head."},
                        {"joint_net.1.", "head."}});
}

}  // namespace

Checkpoint open_nemo(const Path& path) {
  const auto file = std::make_shared<const MappedFile>(path);
  const std::string origin = path.string();
  if (!is_tar(file->bytes())) {
    refuse(
        "{}: is not a plain tar file. If it is compressed, unpack it with `gunzip -c`; otherwise download it "
        "again",
        origin);
  }
  const Members members = tar_members(file->bytes(), origin);
  const auto member = [&](std::string_view ending) {
    const auto found =
        std::ranges::find_if(members, [&](const auto& each) { return each.first.ends_with(ending); });
    if (found == members.end())
      refuse("{}: holds no {}. Name a Parakeet TDT model's .nemo file", origin, ending);
    return found->second;
  };

  Checkpoint checkpoint{
      path, as_transformers(read_yaml(member("model_config.yaml"), origin + ": model_config.yaml"))};
  for (const auto& [name, source] : read_state_dict(file, member("model_weights.ckpt"))) {
    // A hybrid model's CTC head is a second way to decode, which the transducer does not depend on.
    if (!name.starts_with("preprocessor.") && !name.starts_with("ctc_decoder."))
      checkpoint.tensors[transformers_name(name)] = source;
  }
  checkpoint.text.tokenizer =
      Tokenizer::build(to_spec(read_sentencepiece(member("tokenizer.model"), origin)), origin);
  return checkpoint;
}

}  // namespace ingot
