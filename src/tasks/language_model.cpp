#include "tasks/language_model.h"

#include "artifact/task_kind.h"
#include "artifact/text_task.h"
#include "engine/loading.h"
#include "tasks/image_prompts.h"
#include "text/chat_template.h"
#include "text/generation_rules.h"

namespace ingot {
namespace {

DecoderTraits text_traits(const Artifact& artifact) {
  check_generates_text(artifact);
  const int64_t limit =
      blaming_file(artifact, [&] { return artifact.task()["context_limit"].as_int("context_limit"); });
  DecoderTraits traits{.context_limit = std::clamp<int64_t>(limit, 0, INT32_MAX)};
  if (const Json& length = artifact.task()["long_after"]; !length.is_null())
    traits.long_after = blaming_file(artifact, [&] { return length.as_int("long_after"); });
  return traits;
}

}  // namespace

void check_generates_text(const Artifact& artifact) {
  if (!generates(task_kind(artifact))) refuse_task(artifact, "generate text");
}

LanguageModel::LanguageModel(const std::shared_ptr<const Artifact>& file, std::optional<Token> end_token)
    : DecoderModel(file, text_traits(*file)) {
  blaming_file(artifact(), [&] { read_task(end_token); });
}

void LanguageModel::read_task(std::optional<Token> end_token) {
  const Json& task = artifact().task();
  bos_token_ = task["bos_token"].as_string("bos_token");
  if (!task["named_tokens"].is_null()) named_tokens_ = task["named_tokens"].as_object("named_tokens");
  for (const char* key : {"bos_token", "eos_token"}) {
    if (!task[key].as_string(key).empty()) named_tokens_.emplace_back(key, task[key]);
  }
  add_bos_ = task["add_bos"].as_bool("add_bos");
  for (const char* key : {"stop_tokens", "end_tokens"}) {
    if (!task[key].is_null()) std::ranges::copy(stored_ids(task, key), std::back_inserter(stop_tokens_));
  }
  if (end_token) stop_tokens_.push_back(*end_token);
  sampling_ = read_sampling_defaults(task["sampling"], stop_tokens_, shared_tokenizer());
}

std::optional<int64_t> LanguageModel::answer_limit(int64_t prompt_tokens) const {
  return sampling_.rules->answer_limit(prompt_tokens);
}

Request LanguageModel::request(Prompt prompt, const AnswerOptions& options) const {
  const std::optional<int64_t> limit =
      options.max_new_tokens ? options.max_new_tokens : answer_limit(std::ssize(prompt.tokens));
  return {.prompt = std::move(prompt),
          .sampling = overridden(sampling_, options.sampling),
          .max_new_tokens = limit.value_or(INT32_MAX),
          .stop_tokens = options.ignore_eos ? std::vector<Token>() : stop_tokens_,
          .likeliest = options.likeliest};
}

std::optional<std::string_view> LanguageModel::chat_template(bool with_tools) const {
  // A model that takes audio brings its own, which knows where audio goes.
  if (takes_audio()) return artifact().task()["chat_template"].as_string("chat_template");
  std::optional<Bytes> source = with_tools ? artifact().asset(text_task::kToolTemplateAsset) : std::nullopt;
  if (!source) source = artifact().asset(text_task::kTemplateAsset);
  return source ? std::optional(as_text(*source)) : std::nullopt;
}

std::vector<Token> LanguageModel::raw_prompt(std::string_view text) const {
  std::vector<Token> tokens = tokenizer().encode(text, {.add_special = true});
  const std::optional<Token> bos =
      add_bos_ && !bos_token_.empty() ? tokenizer().find(bos_token_) : std::nullopt;
  if (bos && (tokens.empty() || tokens[0] != *bos)) tokens.insert(tokens.begin(), *bos);
  return tokens;
}

std::vector<Token> LanguageModel::chat_prompt(Json::Array messages, Json variables,
                                              std::span<const Picture> pictures) const {
  const Tokenizer& encoder = tokenizer();
  const std::optional<std::string_view> source = chat_template(!variables["tools"].is_null());
  if (!source)
    refuse("{} has no chat template. Use its instruction-tuned version, or a plain prompt", name());
  if (vision() != nullptr && vision()->task().needs_parts) wrap_contents(messages);
  variables.set("messages", std::move(messages));
  variables.set("add_generation_prompt", true);
  const ChatTemplate chat(*source, str("the chat template of {}", name()));
  const MarkedText text = chat.render(variables, named_tokens_);
  if (pictures.empty()) return chat.encode(text, encoder);
  return chat.encode(with_picture_text(text, required_vision().task(), pictures), encoder);
}

const Vision& LanguageModel::required_vision() const {
  if (vision() != nullptr) return *vision();
  refuse(
      "{} takes no images. Use SmolVLM, Qwen3.5 or Gemma 3, from a checkpoint that has its "
      "preprocessor_config.json",
      name());
}

Prompt LanguageModel::with_audio(std::span<const Token> tokens,
                                 std::span<const std::shared_ptr<const std::vector<float>>> clips) const {
  if (!audio_window()) {
    if (!clips.empty())
      refuse("{} takes only text. Leave the audio out, or use a model that takes audio", name());
    return {{tokens.begin(), tokens.end()}};
  }
  const int64_t place = artifact().task()["audio_token"].as_int("audio_token");
  if (const int64_t places = std::ranges::count(tokens, place); places != std::ssize(clips)) {
    refuse("the prompt has {} places for audio and {} recordings. Give audio only in the user's messages",
           places, clips.size());
  }
  Prompt prompt;
  for (const Token token : tokens) {
    if (token != place) {
      prompt.tokens.push_back(token);
      continue;
    }
    const auto& samples = clips[prompt.clips.size()];
    if (samples->empty()) refuse("a recording holds no sound. Give one to ask about");
    prompt.add_clip(samples, audio_window()->tokens_for(std::ssize(*samples)));
  }
  return prompt;
}

Prompt LanguageModel::question_about(std::shared_ptr<const std::vector<float>> clip,
                                     std::string_view question) const {
  INGOT_ASSERT(takes_audio());
  const Json& task = artifact().task();
  std::vector<Token> tokens = stored_ids(task, "before_audio");
  tokens.push_back(static_cast<Token>(task["audio_token"].as_int("audio_token")));
  Prompt prompt = with_audio(tokens, std::array{std::move(clip)});
  for (const Token token : tokenizer().encode(question, {.match_special = false}))
    prompt.tokens.push_back(token);
  for (const Token token : stored_ids(task, "after_request")) prompt.tokens.push_back(token);
  return prompt;
}

}  // namespace ingot
