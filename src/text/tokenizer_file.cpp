#include "text/tokenizer_file.h"

#include "base/error.h"
#include "base/strings.h"
#include "text/tokenizer/json_reader.h"
#include "text/tokenizer/sentencepiece_reader.h"
#include "text/tokenizer/tekken_reader.h"
#include "text/tokenizer/tiktoken_reader.h"

namespace ingot {
namespace {

using enum TokenizerFile::Kind;

[[noreturn]] void refuse_kind(const Path& path) {
  refuse(
      "{}: expected a tokenizer.json, a tekken.json, or a tokenizer.model of SentencePiece or tiktoken, and "
      "found none of them. Name the model's own tokenizer",
      path.string());
}

bool starts_with_rank_zero(std::string_view text) {
  const std::string_view line = trim(text.substr(0, text.find('\n')));
  return line.ends_with(" 0") || line.ends_with("\t0");
}

}  // namespace

TokenizerFile read_tokenizer_file(const Path& path) {
  const std::string origin = path.string();
  if (const MappedFile file(path); is_sentencepiece(file.bytes())) {
    const SentencePieceModel model = read_sentencepiece(file.bytes(), origin);
    try {
      return {kSentencePiece, to_spec(model), model.bos, model.eos};
    } catch (const InputError& error) {
      refuse("{}: {}. Use another tokenizer", origin, error.what());
    }
  } else if (as_text(file.bytes()).substr(0, 16).find(std::string_view("\0\0", 2)) !=
             std::string_view::npos) {
    refuse_kind(path);  // binary, so advice on text encodings would mislead
  }
  const std::string contents = read_text_file(path);
  const std::string_view text = trim(contents);
  if (text.starts_with('{') || path.extension() == ".json") {
    const Json json = Json::parse(contents, origin);
    TokenizerSpec spec = read_json_tokenizer(json, origin);
    if (!is_tekken(json)) return {kJson, std::move(spec)};
    const Json& version = json["config"]["version"];
    return {kTekken, std::move(spec), "<s>", "</s>", version.is_string() ? version.as_string(origin) : ""};
  }
  if (!starts_with_rank_zero(text)) refuse_kind(path);
  try {
    return {kTiktoken, read_tiktoken(contents), "<|begin_of_text|>", "<|end_of_text|>"};
  } catch (const InputError& error) {
    refuse("{}: {}. Download it again", origin, error.what());
  }
}

}  // namespace ingot
