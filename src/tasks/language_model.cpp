#include "tasks/language_model.h"

#include "artifact/hash.h"
#include "artifact/task_kind.h"
#include "artifact/text_task.h"
#include "base/gumbel.h"
#include "tasks/loading.h"
#include "text/chat_template.h"
#include "text/generation_rules.h"

namespace ingot {
namespace {

int64_t pages_for(Capacity capacity) {
  return capacity.pages > 0 ? capacity.pages : ceil_div(capacity.context, kPageTokens) * capacity.sequences;
}

}  // namespace

LanguageModel::LanguageModel(Path path, Artifact::Replacements assets)
    : artifact_(std::move(path), std::move(assets)) {
  const std::string origin = artifact_.file().path().string();
  const TaskKind kind = task_kind(artifact_);
  if (kind == TaskKind::kCall)
    refuse("{}: does not generate text. Run it on tensors with `ingot call`", origin);
  if (!generates(kind))
    refuse("{}: only turns speech into text. Use `ingot transcribe` with an audio file", origin);
  if (kind == TaskKind::kTranscribePrompted) audio_window_.emplace(artifact_);
  if (std::optional<Tokenizer> stored = stored_tokenizer(artifact_)) {
    tokenizer_ = std::make_shared<const Tokenizer>(*std::move(stored));
    defaults_.token_limit = tokenizer_->size();
  }
  try {
    read_task();
  } catch (const InputError& error) {
    refuse("{}: {}. Export the model again", origin, error.what());
  }
}

void LanguageModel::read_task() {
  const Json& task = artifact_.task();
  vocabulary_ = vocabulary_of(artifact_.module());
  name_ = task["name"].as_string("name");
  context_limit_ = std::clamp<int64_t>(task["context_limit"].as_int("context_limit"), 0, INT32_MAX);
  bos_token_ = task["bos_token"].as_string("bos_token");
  if (!task["named_tokens"].is_null()) named_tokens_ = task["named_tokens"].as_object("named_tokens");
  for (const char* name : {"bos_token", "eos_token"}) {
    if (!task[name].as_string(name).empty()) named_tokens_.emplace_back(name, task[name]);
  }
  add_bos_ = task["add_bos"].as_bool("add_bos");
  for (const char* key : {"stop_tokens", "end_tokens"}) {
    if (!task[key].is_null())
      std::ranges::copy(stored_ids(task, key), std::back_inserter(defaults_.stop_tokens));
  }
  defaults_.sampling = read_sampling_defaults(task["sampling"], defaults_.stop_tokens, tokenizer_);
}

std::optional<int64_t> LanguageModel::answer_limit(int64_t prompt_tokens) const {
  return defaults_.sampling.rules->answer_limit(prompt_tokens);
}

const Tokenizer& LanguageModel::tokenizer() const {
  if (!tokenizer_)
    refuse("{} has no tokenizer. Give ids with --tokens, or export it with --tokenizer", name_);
  return *tokenizer_;
}

std::optional<std::string_view> LanguageModel::chat_template(bool with_tools) const {
  // A model that hears brings its own, which knows where audio goes.
  if (hears()) return artifact_.task()["chat_template"].as_string("chat_template");
  std::optional<Bytes> source = with_tools ? artifact_.asset(text_task::kToolTemplateAsset) : std::nullopt;
  if (!source) source = artifact_.asset(text_task::kTemplateAsset);
  return source ? std::optional(as_text(*source)) : std::nullopt;
}

std::vector<Token> LanguageModel::raw_prompt(std::string_view text) const {
  std::vector<Token> tokens = tokenizer().encode(text, {.add_special = true});
  const std::optional<Token> bos =
      add_bos_ && !bos_token_.empty() ? tokenizer().find(bos_token_) : std::nullopt;
  if (bos && (tokens.empty() || tokens[0] != *bos)) tokens.insert(tokens.begin(), *bos);
  return tokens;
}

std::vector<Token> LanguageModel::chat_prompt(Json::Array messages, Json variables) const {
  const Tokenizer& encoder = tokenizer();
  const std::optional<std::string_view> source = chat_template(!variables["tools"].is_null());
  if (!source) refuse("{} has no chat template. Use its instruction-tuned version, or a plain prompt", name_);
  variables.set("messages", std::move(messages));
  variables.set("add_generation_prompt", true);
  for (const auto& [name, spelling] : named_tokens_) variables.set(name, spelling);
  return ChatTemplate(*source, str("the chat template of {}", name_)).encode(variables, encoder);
}

Prompt LanguageModel::with_audio(std::span<const Token> tokens,
                                 std::span<const std::shared_ptr<const std::vector<float>>> clips) const {
  if (!audio_window_) {
    if (!clips.empty()) refuse("{} takes only text. Leave the audio out, or use a model that hears", name_);
    return {{tokens.begin(), tokens.end()}};
  }
  const int64_t place = artifact_.task()["audio_token"].as_int("audio_token");
  if (const int64_t places = std::ranges::count(tokens, place); places != std::ssize(clips)) {
    refuse(
        "the prompt has {} places for audio and {} recordings. Give audio only in the user's messages, and "
        "do not spell {} in text",
        places, clips.size(), tokenizer().token_bytes(static_cast<Token>(place)));
  }
  Prompt prompt;
  for (const Token token : tokens) {
    if (token != place) {
      prompt.tokens.push_back(token);
      continue;
    }
    const auto& samples = clips[prompt.clips.size()];
    if (samples->empty()) refuse("a recording holds no sound. Give one to ask about");
    const int64_t count = audio_window_->tokens_for(std::ssize(*samples));
    prompt.clips.push_back({std::ssize(prompt.tokens), count, samples});
    const uint64_t hash = hash_of(std::as_bytes(std::span(*samples)));
    for (int64_t row = 0; row < count; ++row)
      prompt.tokens.push_back(-1 - static_cast<Token>(sampling_key(hash, row) >> 1));
  }
  return prompt;
}

Prompt LanguageModel::question_about(std::shared_ptr<const std::vector<float>> clip,
                                     std::string_view question) const {
  INGOT_ASSERT(hears());
  const Json& task = artifact_.task();
  std::vector<Token> tokens = stored_ids(task, "before_audio");
  tokens.push_back(static_cast<Token>(task["audio_token"].as_int("audio_token")));
  Prompt prompt = with_audio(tokens, std::array{std::move(clip)});
  for (const Token token : tokenizer().encode(question, {.match_special = false}))
    prompt.tokens.push_back(token);
  for (const Token token : stored_ids(task, "after_request")) prompt.tokens.push_back(token);
  return prompt;
}

void LanguageModel::check_prompt(const Prompt& prompt) const {
  if (prompt.tokens.empty()) refuse("the prompt is empty. Give at least one token");
  std::vector<Token> ids = prompt.tokens;
  for (const Prompt::Clip& clip : prompt.clips) std::fill_n(ids.begin() + clip.position, clip.tokens, 0);
  for (const Token id : ids) {
    if (id >= 0 && id < vocabulary_) continue;
    refuse(
        "the prompt holds the id {}, and the vocabulary of {} has {} tokens. Use the model's own tokenizer",
        id, name_, vocabulary_);
  }
}

int64_t LanguageModel::choose_context(int64_t prompt_tokens, int64_t answer_tokens,
                                      std::optional<int64_t> requested) const {
  if (requested > context_limit_) {
    refuse("a context of {} tokens is more than the {} that {} was made for. Ask for less", *requested,
           context_limit_, name_);
  }
  const int64_t context =
      requested.value_or(std::min(prompt_tokens + std::min(answer_tokens, context_limit_), context_limit_));
  if (prompt_tokens + (answer_tokens > 0 ? 1 : 0) > context) {
    refuse("the prompt has {} tokens, and a context of {} leaves no room for an answer. Shorten the prompt{}",
           prompt_tokens, context, prompt_tokens < context_limit_ ? ", or raise --context" : "");
  }
  return context;
}

InstanceOptions LanguageModel::state_for(Capacity capacity) const {
  InstanceOptions options{.pages = {pages_for(capacity)},
                          .slots = capacity.sequences + capacity.spare_slots,
                          .int8_pages = capacity.int8_cache};
  if (audio_window_) options.pages.push_back(audio_window_->pages());
  return options;
}

MemoryEstimate LanguageModel::estimate_memory(Capacity capacity) const {
  const Module& module = artifact_.module();
  const int64_t chunk = capacity.prefill_chunk > 0 ? capacity.prefill_chunk : kGpuPrefillChunk;
  const int64_t rows = std::max(std::min(capacity.context * capacity.sequences, chunk), capacity.sequences);
  return memory_need(module, state_for(capacity), *module.find(Decoder::kFunction),
                     std::array{rows, capacity.sequences});
}

}  // namespace ingot
