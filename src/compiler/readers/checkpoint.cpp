#include "compiler/readers/checkpoint.h"

#include "base/notice.h"
#include "compiler/readers/gguf/gguf.h"
#include "compiler/readers/lora/adapter.h"
#include "compiler/readers/mlc/mlc.h"
#include "compiler/readers/native/native.h"
#include "compiler/readers/nemo/nemo.h"
#include "compiler/readers/pickle/pickle.h"
#include "compiler/readers/quantized/quantized.h"
#include "compiler/readers/safetensors/safetensors.h"
#include "compiler/readers/tensor_names.h"

namespace ingot {
namespace {

using std::filesystem::exists;
using std::filesystem::is_directory;

// The files of an index each hold whole tensors.
Tensors read_together(const std::vector<Path>& files) {
  Tensors tensors;
  for (const Path& file : files) {
    Tensors more = read_tensors(file);
    tensors.merge(more);
    if (more.empty()) continue;
    refuse("{}: {} is stored twice in this checkpoint. Download it again", file.string(),
           more.begin()->first);
  }
  return tensors;
}

Config read_params(const Path& weights, const Path& named) {
  if (!named.empty()) return Config::read(named);
  const Path beside = weights.parent_path() / "params.json";
  if (exists(beside)) return Config::read(beside);
  refuse(
      "{}: is in Meta's or Mistral's layout, and has no params.json beside it. Name that file with --params",
      weights.string());
}

void tell_params_are_unused(const Path& params, const Path& weights) {
  if (!params.empty())
    notice("{} has its own settings, so {} is not read", weights.string(), params.string());
}

// All but the tokenizer.
Checkpoint open_loose_files(const Path& weights, const Path& params_file) {
  const Path folder = weights.has_parent_path() ? weights.parent_path() : ".";
  std::vector<Tensors> shards;
  for (const Path& shard : meta_shards(weights)) shards.push_back(read_tensors(shard));
  if (shards.empty()) shards.push_back(read_together(shards_in(weights)));
  for (Tensors& shard : shards) shard = unwrapped(shard, weights);

  Checkpoint checkpoint{weights};
  ChatFormat chat_format = ChatFormat::kNone;
  if (has_native_names(shards[0]) || shards.size() > 1) {
    const Config params = read_params(weights, params_file);
    const Tensors native = join_native_shards(shards, params, weights);
    checkpoint.config = translate_params(params, native);
    checkpoint.tensors = from_native_layout(native, params, checkpoint.config);
    chat_format = chat_format_of(params);
  } else {
    checkpoint.config = Config::read(folder / "config.json");
    // AutoGPTQ's own files have these settings apart.
    if (const Path apart = folder / "quantize_config.json";
        exists(apart) && !checkpoint.config.has("quantization_config"))
      checkpoint.config.set("quantization_config",
                            Config::read(apart).with_defaults({{"quant_method", "gptq"}}).members());
    for (const std::string& name : join_quantized(checkpoint.config, shards[0], weights))
      checkpoint.spare.insert(usual_name(name, checkpoint.config));
    checkpoint.tensors = with_usual_names(shards[0], checkpoint.config, weights);
    tell_params_are_unused(params_file, weights);
  }
  checkpoint.text = read_text_settings(folder, checkpoint.config);
  checkpoint.text.chat_format = chat_format;
  return checkpoint;
}

int64_t vocabulary_of(const Config& config) {
  return config.section("text_config").integer("vocab_size", config.integer("vocab_size", 0));
}

// The tokenizer that the user names, or else the adapter's, or else the one beside the weights. Empty if
// there is none, as for a weight file that has its own.
Path tokenizer_for(const WeightFiles& files, const Path& named) {
  if (!named.empty()) return tokenizer_in(named);
  const bool is_self_contained = is_nemo(files.weights) || is_gguf(files.weights);
  std::vector<Path> places(files.adapters.rbegin(), files.adapters.rend());
  if (!is_self_contained) places.push_back(files.weights);
  for (const Path& beside : places) {
    if (Path file = tokenizer_in(beside.has_parent_path() ? beside.parent_path() : "."); exists(file))
      return file;
  }
  return {};
}

}  // namespace

Tensors read_tensors(const Path& path) {
  const auto file = std::make_shared<const MappedFile>(path);
  return is_pickle(path) ? read_state_dict(file, file->bytes()) : read_safetensors(file);
}

Path Checkpoint::beside(std::string_view name) const {
  const Path own = adapter.parent_path() / name;
  return !adapter.empty() && exists(own) ? own : path.parent_path() / name;
}

Checkpoint open_checkpoint(const Path& path, const CheckpointOptions& options) {
  const WeightFiles files = WeightFiles::find(path, options);
  const Path& weights = files.weights;
  Checkpoint checkpoint;
  if (is_nemo(weights) || is_gguf(weights) || is_mlc_index(weights)) {
    checkpoint = is_nemo(weights)   ? open_nemo(weights)
                 : is_gguf(weights) ? open_gguf(weights)
                                    : open_mlc(weights);
    tell_params_are_unused(options.params, weights);
  } else {
    checkpoint = open_loose_files(weights, options.params);
    if (const std::string other = rival_of(weights); is_directory(path) && !other.empty())
      notice("Reading {}, not {}", weights.filename().string(), other);
  }
  for (const Path& adapter : files.adapters) {
    const Path folder = adapter.parent_path();
    apply_adapter(AdapterConfig(Config::read(folder / AdapterConfig::kFile)), read_tensors(adapter),
                  checkpoint);
    checkpoint.adapter = adapter;
    prefer_text_settings(folder, checkpoint.text);
    notice("Applying the adapter {} to {}", adapter.string(), weights.string());
  }
  if (const Path tokenizer = tokenizer_for(files, options.tokenizer); !tokenizer.empty())
    use_tokenizer(tokenizer, checkpoint.text, vocabulary_of(checkpoint.config));
  return checkpoint;
}

Tokenizer open_tokenizer(const Path& path, const CheckpointOptions& options) {
  const bool is_tokenizer = !is_directory(path) && !names_weights(path);
  if (is_tokenizer && path.filename() != kVocabularyFile && path.filename() != kWordPieceFile) {
    const TokenizerFile file = read_tokenizer_file(path);
    check_tiktoken_size(file, path, 0);
    return Tokenizer::build(file.spec, path.string());
  }

  TextSettings text;
  Path file = tokenizer_in(path);
  if (!is_tokenizer && (!is_directory(path) || !exists(file))) {
    const WeightFiles files = WeightFiles::find(path, options);
    file = tokenizer_for(files, {});
    text.no_tokenizer_reason = kNoTokenizer;
    if (file.empty() && is_nemo(files.weights)) text = open_nemo(files.weights).text;
    if (file.empty() && is_gguf(files.weights))
      text = read_gguf_text(read_gguf_file(gguf_parts(files.weights)[0]).metadata);
  }
  if (!file.empty())
    use_tokenizer(file, text, vocabulary_of(Config::read_optional(file.parent_path() / "config.json")));
  if (!text.tokenizer)
    refuse("{}: {}. Name the model's tokenizer.json", path.string(), text.no_tokenizer_reason);
  return *std::move(text.tokenizer);
}

}  // namespace ingot
