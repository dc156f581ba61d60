#include "compiler/readers/checkpoint.h"

#include "artifact/file_kind.h"
#include "base/notice.h"
#include "compiler/readers/gguf.h"
#include "compiler/readers/native.h"
#include "compiler/readers/nemo.h"
#include "compiler/readers/pickle.h"
#include "compiler/readers/safetensors.h"

namespace ingot {
namespace {

using std::filesystem::exists;
using std::filesystem::is_directory;

// In order of preference. Never by wildcard, since some folders hold the same weights twice.
constexpr const char* kWeightFiles[] = {"model.safetensors",        "model.safetensors.index.json",
                                        "consolidated.safetensors", "consolidated.safetensors.index.json",
                                        "pytorch_model.bin",        "pytorch_model.bin.index.json",
                                        "consolidated.00.pth"};

bool is_index(const Path& file) { return file.string().ends_with(".index.json"); }
bool is_nemo(const Path& file) { return file.extension() == ".nemo"; }
bool is_gguf(const Path& file) { return kind_of(MappedFile(file).bytes()) == FileKind::kGguf; }
bool is_named_as_pickle(const Path& file) {
  return file.extension() == ".pth" || file.extension() == ".pt" || file.extension() == ".bin";
}
bool holds_weights(const Path& file) {
  const MappedFile mapped(file);
  const FileKind kind = kind_of(mapped.bytes());
  return kind == FileKind::kGguf || kind == FileKind::kSafetensors || is_state_dict(mapped.bytes());
}

// consolidated.00.pth and those that follow it, if `file` is one of them.
std::vector<Path> meta_shards(const Path& file) {
  std::vector<Path> shards;
  const auto next = [&] { return Path(file).replace_filename(str("consolidated.{:02}.pth", shards.size())); };
  while (exists(next())) shards.push_back(next());
  if (std::ranges::find(shards, file) == shards.end()) shards.clear();
  return shards;
}

Path weights_in(const Path& folder) {
  for (const char* name : kWeightFiles) {
    if (exists(folder / name)) return folder / name;
  }
  for (const char* extension : {".gguf", ".nemo", ".pth", ".pt"}) {
    std::vector<Path> found;
    for (const auto& entry : std::filesystem::directory_iterator(folder)) {
      if (entry.path().extension() == extension) found.push_back(entry.path());
    }
    if (found.size() == 1) return found[0];
    if (!found.empty())
      refuse("{}: holds {} {} files. Name one of them", folder.string(), found.size(), extension);
  }
  refuse(
      "{}: holds no model.safetensors, model.safetensors.index.json, pytorch_model.bin, consolidated.00.pth "
      "or GGUF file. Name the folder that has the weights",
      folder.string());
}

// The weight file, the index of several, or one of Meta's shards.
Path find_weights(const Path& path) {
  if (is_directory(path)) return weights_in(path);
  if (path.filename() == "config.json" || path.filename() == "params.json")
    return weights_in(std::filesystem::absolute(path).parent_path());
  if (is_index(path) || is_nemo(path) || holds_weights(path)) return path;
  refuse("{}: expected a checkpoint, found {}. Name a model's folder, or its safetensors, .pth or GGUF file",
         path.string(), describe(kind_of(MappedFile(path).bytes())));
}

std::vector<Path> weight_files(const Path& weights) {
  if (is_index(weights)) return shards_of(weights);
  std::vector<Path> shards = meta_shards(weights);
  return shards.empty() ? std::vector{weights} : shards;
}

Tensors read_tensors(const Path& path) {
  const auto file = std::make_shared<const MappedFile>(path);
  const bool is_pickle = is_state_dict(file->bytes()) || (is_named_as_pickle(path) && !holds_weights(path));
  return is_pickle ? read_state_dict(file, file->bytes()) : read_safetensors(file);
}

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

void tell_which_set_is_read(const Path& weights) {
  for (const char* name : kWeightFiles) {
    const Path other = Path(weights).replace_filename(name);
    if (!exists(other) || other == weights) continue;
    notice("Reading {}, not {}", weights.filename().string(), name);
    return;
  }
}

void tell_params_are_unused(const Path& params, const Path& weights) {
  if (!params.empty())
    notice("{} has its own settings, so {} is not read", weights.string(), params.string());
}

// A tiktoken file that was cut short is still well formed, but its special tokens would get other ids.
void check_llama3_tokenizer(const Checkpoint& checkpoint, const Path& file) {
  constexpr int64_t kVocabulary = 128256, kFirstSpecial = 128000;
  const std::optional<Token> first = checkpoint.text.tokenizer.value().find("<|begin_of_text|>");
  if (checkpoint.config["vocab_size"] != Json(kVocabulary) || !first || *first == kFirstSpecial) return;
  refuse("{}: expected the {} ordinary tokens of Llama 3, found {}. Download the model's own tokenizer again",
         file.string(), kFirstSpecial, *first);
}

Checkpoint open_loose_files(const Path& weights, const Path& tokenizer, const Path& params_file) {
  const Path folder = weights.has_parent_path() ? weights.parent_path() : ".";
  std::vector<Tensors> shards;
  for (const Path& shard : meta_shards(weights)) shards.push_back(read_tensors(shard));
  if (shards.empty()) shards.push_back(read_together(weight_files(weights)));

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
    checkpoint.tensors = std::move(shards[0]);
    tell_params_are_unused(params_file, weights);
  }
  checkpoint.text = read_text_settings(folder, checkpoint.config);
  const Path file = tokenizer_in(tokenizer.empty() ? folder : tokenizer);
  if (tokenizer.empty() && !exists(file)) return checkpoint;
  use_tokenizer(file, checkpoint.text, chat_format);
  check_llama3_tokenizer(checkpoint, file);
  return checkpoint;
}

}  // namespace

Checkpoint open_checkpoint(const Path& path, const Path& tokenizer, const Path& params) {
  const Path weights = find_weights(path);
  if (!is_nemo(weights) && !is_gguf(weights)) {
    Checkpoint checkpoint = open_loose_files(weights, tokenizer, params);
    if (is_directory(path)) tell_which_set_is_read(weights);
    return checkpoint;
  }
  Checkpoint checkpoint = is_nemo(weights) ? open_nemo(weights) : open_gguf(weights);
  tell_params_are_unused(params, weights);
  if (!tokenizer.empty()) use_tokenizer(tokenizer_in(tokenizer), checkpoint.text);
  return checkpoint;
}

std::vector<Path> checkpoint_files(const Path& path, const Path& tokenizer, const Path& params) {
  const Path weights = find_weights(path);
  std::vector<Path> files = weight_files(weights);
  const auto add_text_files_beside = [&](const Path& file) {
    for (const std::string_view name : kTokenizerFiles) files.push_back(file.parent_path() / name);
    for (const std::string_view name : kTextFiles) files.push_back(file.parent_path() / name);
  };
  if (is_index(weights)) files.push_back(weights);
  if (!is_nemo(weights) && !is_gguf(weights)) {
    files.insert(files.end(),
                 {weights.parent_path() / "config.json", weights.parent_path() / "params.json", params});
    add_text_files_beside(weights);
  }
  if (!tokenizer.empty()) {
    files.push_back(tokenizer_in(tokenizer));
    add_text_files_beside(tokenizer_in(tokenizer));
  }
  std::erase_if(files, [](const Path& file) { return !exists(file); });
  return files;
}

Tokenizer open_tokenizer(const Path& path) {
  if (!is_directory(path) && !is_index(path) && !is_nemo(path) && !holds_weights(path))
    return Tokenizer::build(read_tokenizer_file(path).spec, path.string());

  TextSettings text;
  const Path file = is_directory(path) && !exists(tokenizer_in(path)) ? weights_in(path) : path;
  if (is_nemo(file)) {
    text = open_nemo(file).text;
  } else if (!is_directory(file) && is_gguf(file)) {
    text = read_gguf_text(read_gguf_file(file).metadata);
  } else {
    use_tokenizer(tokenizer_in(is_directory(file) ? file : std::filesystem::absolute(file).parent_path()),
                  text);
  }
  if (!text.tokenizer)
    refuse("{}: {}. Name the model's tokenizer.json", file.string(), text.no_tokenizer_reason);
  return *std::move(text.tokenizer);
}

}  // namespace ingot
