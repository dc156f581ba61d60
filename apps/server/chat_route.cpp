// POST /v1/chat/completions
#include "server/completion.h"
#include "server/upload.h"

namespace ingot::server {
namespace {

class ChatWriter : public ChoiceWriter {
 public:
  ChatWriter(const LanguageModel& model, std::shared_ptr<const PreparedChat> chat, bool with_scores)
      : model_(model), chat_(std::move(chat)), reader_(chat_->new_reader()), with_scores_(with_scores) {}

  Json begin() override { return choice("delta", Json::Object{{"role", "assistant"}, {"content", ""}}, {}); }

  Json push(const ReplyToken& token) override {
    Json::Object delta = absorb(reader_.push(token.token));
    if (!with_scores_) return delta.empty() ? Json() : choice("delta", std::move(delta), {});
    Json::Array alternatives;
    for (const ScoredToken& other : token.likeliest) alternatives.push_back(score(other));
    scores_.emplace_back(score(token)).set("top_logprobs", std::move(alternatives));
    return choice("delta", std::move(delta), std::span(scores_).last(1));
  }

  Json finish(bool at_limit) override {
    Json::Object delta = absorb(reader_.finish());
    finish_reason_ = calls_.empty() ? "stop" : "tool_calls";
    if (at_limit && !stopped()) finish_reason_ = "length";
    return choice("delta", std::move(delta), {});
  }

  bool stopped() const override { return reader_.stopped(); }

  Json whole() const override {
    const bool only_calls = content_.empty() && !calls_.empty();
    Json message = Json::Object{{"role", "assistant"}, {"content", only_calls ? Json() : Json(content_)}};
    if (!reasoning_.empty()) message.set("reasoning_content", reasoning_);
    if (!calls_.empty()) message.set("tool_calls", calls_);
    return choice("message", std::move(message), scores_);
  }

 private:
  // Adds the piece to the whole, and returns it as a delta.
  Json::Object absorb(const AnswerPiece& piece) {
    reasoning_ += piece.reasoning;
    content_ += piece.content;
    Json::Object delta;
    if (!piece.reasoning.empty()) delta.emplace_back("reasoning_content", piece.reasoning);
    if (!piece.content.empty()) delta.emplace_back("content", piece.content);
    Json::Array calls;
    for (const ToolCall& call : piece.tool_calls) {
      calls_.emplace_back(
          Json::Object{{"id", random_id("call_")},
                       {"type", "function"},
                       {"function", Json::Object{{"name", call.name}, {"arguments", call.arguments}}}});
      calls.emplace_back(calls_.back()).set("index", calls_.size() - 1);
    }
    if (!calls.empty()) delta.emplace_back("tool_calls", std::move(calls));
    return delta;
  }

  Json score(const ScoredToken& token) const {
    Json::Array bytes;
    for (const char byte : model_.tokenizer().token_bytes(token.token))
      bytes.emplace_back(static_cast<uint8_t>(byte));
    return Json::Object{{"token", spelling(model_, token.token)},
                        {"logprob", log_probability(token)},
                        {"bytes", std::move(bytes)}};
  }

  Json choice(const char* key, Json message, std::span<const Json> scores) const {
    return Json::Object{
        {key, std::move(message)},
        {"logprobs", with_scores_ ? Json(Json::Object{{"content", Json::list(scores)}}) : Json()},
        {"finish_reason", finish_reason_}};
  }

  const LanguageModel& model_;
  std::shared_ptr<const PreparedChat> chat_;
  AnswerReader reader_;
  bool with_scores_;
  std::string reasoning_;
  std::string content_;
  Json::Array calls_;
  Json::Array scores_;
  Json finish_reason_;
};

// Decodes no more than `room` tokens can hold, and takes those from it. The stated format is only a label:
// the content decides.
Samples read_clip(const Json& part, const LanguageModel& model, int64_t& room) {
  const std::optional<AudioWindow>& window = model.audio_window();
  if (!window) refuse_parameter("messages", "{} takes only text. Use a model that hears", model.name());
  const auto source =
      open_base64_audio(part["input_audio"]["data"].as_string("input_audio.data"), "input_audio");
  constexpr size_t kStep = size_t{10} * audio::kSampleRate;
  std::vector<float> samples;
  for (bool more = true; more;) {
    more = audio::fill_to(*source, samples, samples.size() + kStep);
    if (window->tokens_for(std::ssize(samples)) < room) continue;
    throw ApiError(400,
                   str("the audio needs {} tokens or more, and the context has room for {}. Shorten it, or "
                       "raise --context",
                       window->tokens_for(std::ssize(samples)), room),
                   "context_length_exceeded", "messages");
  }
  room -= window->tokens_for(std::ssize(samples));
  return std::make_shared<const std::vector<float>>(std::move(samples));
}

// Moves the sound of each audio part into the request's clips.
void extract_audio(ChatRequest& request, const Engine& engine) {
  int64_t room = engine.options().context;
  for (Json& message : request.messages) {
    if (!message["content"].is_array()) continue;
    Json::Array parts = message["content"].as_array("content");
    for (Json& part : parts) {
      if (part["type"] == Json("audio"))
        refuse_parameter("messages", "send audio in a part of the type input_audio");
      if (part["type"] != Json("input_audio")) continue;
      request.clips.push_back(read_clip(part, engine.model(), room));
      part = Json::Object{{"type", "audio"}};
    }
    message.set("content", std::move(parts));
  }
}

GenerationSettings read_settings(Parameters& parameters, const LanguageModel& model) {
  GenerationSettings settings = read_generation_settings(parameters, model);
  if (const auto limit = parameters.integer("max_completion_tokens", 0, INT32_MAX))
    settings.max_tokens = limit;
  const std::optional<int64_t> likeliest = parameters.integer("top_logprobs", 0, kMostLikeliest);
  if (parameters.flag("logprobs").value_or(false)) {
    settings.likeliest = likeliest.value_or(0);
  } else if (likeliest > 0) {
    refuse_parameter("top_logprobs", "applies only if logprobs is true");
  }
  parameters.allow_only("modalities", {Json(Json::Array{"text"})});
  parameters.allow_only("store", {false});
  parameters.allow_only("service_tier", {"auto", "default"});
  // Labels for the caller's own records, which ask for nothing.
  for (const char* name : {"metadata", "prompt_cache_key", "safety_identifier"}) parameters.json(name);
  return settings;
}

ChatRequest read_chat(Parameters& parameters) {
  const Json& messages = parameters.json("messages");
  if (!messages.is_array() || messages.as_array("messages").empty())
    refuse_parameter("messages", "expected a list of at least one message");
  const Json& variables = parameters.json("chat_template_kwargs");
  if (!variables.is_null() && !variables.is_object())
    refuse_parameter("chat_template_kwargs", "expected an object");
  ChatRequest request;
  request.messages = messages.as_array("messages");
  request.tools = parameters.json("tools");
  request.tool_choice = parameters.json("tool_choice");
  request.response_format = parameters.json("response_format");
  request.parallel_tool_calls = parameters.flag("parallel_tool_calls").value_or(true);
  request.template_variables = variables;
  return request;
}

}  // namespace

HttpResponse complete_chat(const ApiCall& call) {
  Parameters parameters(Json::parse(call.http.read_text(), "the request"));
  const ServedModel& served = choose_model(call.catalog, parameters, Ability::kText);
  TextModel& text = *served.text;
  const LanguageModel& model = text.engine.model();
  if (!text.assistant)
    refuse_parameter(
        "model", "{} has no chat template. Use /v1/completions, or its instruction-tuned version", served.id);
  const GenerationSettings settings = read_settings(parameters, model);
  ChatRequest request = read_chat(parameters);
  request.stops = settings.stops;
  parameters.finish();

  Admission::Pass pass = text.admission.enter(settings.choices);
  extract_audio(request, text.engine);
  const auto chat = std::make_shared<const PreparedChat>(text.assistant->prepare(request));
  check_context(text, chat->prompt, "messages");
  Completion completion{
      .id_prefix = "chatcmpl-", .object = "chat.completion", .chunk_object = "chat.completion.chunk"};
  for (int64_t choice = 0; choice < settings.choices; ++choice) {
    Request answer = settings.request(chat->prompt, choice);
    answer.constraint = chat->new_constraint();
    if (answer.constraint && settings.ignore_eos)
      refuse_parameter("ignore_eos", "an answer that follows a schema or calls a tool must be able to end");
    completion.choices.push_back(
        {std::move(answer), std::make_unique<ChatWriter>(model, chat, settings.likeliest.has_value())});
  }
  return run_completion(call, served, settings, std::move(pass), std::move(completion));
}

}  // namespace ingot::server
