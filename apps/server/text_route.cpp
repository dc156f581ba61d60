// POST /v1/completions
#include "server/completion.h"
#include "text/text_stream.h"
#include "text/unicode.h"

namespace ingot::server {
namespace {

constexpr int64_t kDefaultMaxTokens = 16;  // as in OpenAI's API

// Gives one chunk for each token, even if its text is empty, so that a client can time them.
class TextWriter : public ChoiceWriter {
 public:
  TextWriter(const LanguageModel& model, const GenerationSettings& settings, std::string echo, bool with_ids)
      : model_(model),
        with_scores_(settings.likeliest.has_value()),
        with_ids_(with_ids),
        text_(std::move(echo)) {
    if (model.has_tokenizer()) stream_.emplace(model.tokenizer(), settings.stops);
  }

  Json begin() override { return text_.empty() ? Json() : choice(text_, {}); }

  Json push(const ReplyToken& token) override {
    std::string piece = stream_ ? stream_->push(token.token) : "";
    if (tokens_.empty() && loses_leading_space(token.token)) piece.insert(0, " ");
    tokens_.push_back({token, characters_});
    characters_ += unicode::length(piece);
    text_ += piece;
    return choice(piece, std::span(tokens_).last(1));
  }

  Json finish(bool at_limit) override {
    const std::string rest = stream_ ? stream_->finish() : "";
    text_ += rest;
    finish_reason_ = at_limit && !stopped() ? "length" : "stop";
    return choice(rest, {});
  }

  bool stopped() const override { return stream_ && stream_->stopped(); }
  Json whole() const override { return choice(text_, tokens_); }

 private:
  struct Placed : ReplyToken {
    size_t offset = 0;  // in the answer's characters
  };

  // Some tokenizers drop the space that starts a text, but this text continues the prompt.
  bool loses_leading_space(Token token) const {
    return stream_ && model_.tokenizer().token_bytes(token).starts_with(' ') &&
           model_.tokenizer().decode(std::array{token}) == model_.tokenizer().token_bytes(token).substr(1);
  }

  Json scores(std::span<const Placed> tokens) const {
    Json::Array spellings, values, alternatives, offsets;
    for (const Placed& token : tokens) {
      spellings.emplace_back(spelling(model_, token.token));
      values.emplace_back(log_probability(token));
      offsets.emplace_back(token.offset);
      Json& top = alternatives.emplace_back(Json::Object{});
      for (const ScoredToken& other : token.likeliest)
        top.set(spelling(model_, other.token), log_probability(other));
      top.set(spelling(model_, token.token), log_probability(token));
    }
    return Json::Object{{"tokens", std::move(spellings)},
                        {"token_logprobs", std::move(values)},
                        {"top_logprobs", std::move(alternatives)},
                        {"text_offset", std::move(offsets)}};
  }

  Json choice(std::string_view text, std::span<const Placed> tokens) const {
    Json made = Json::Object{{"text", text},
                             {"logprobs", with_scores_ ? scores(tokens) : Json()},
                             {"finish_reason", finish_reason_}};
    if (!with_ids_) return made;
    Json::Array ids;
    for (const Placed& token : tokens) ids.emplace_back(token.token);
    made.set("token_ids", std::move(ids));
    return made;
  }

  const LanguageModel& model_;
  bool with_scores_;
  bool with_ids_;
  std::optional<TextStream> stream_;
  std::string text_;
  size_t characters_ = 0;
  std::vector<Placed> tokens_;
  Json finish_reason_;
};

// `prompt` is a text, a list of ids, or a list of either.
std::span<const Json> list_prompts(const Json& given) {
  if (given.is_string()) return {&given, 1};
  if (!given.is_array() || given.as_array("prompt").empty())
    refuse_parameter("prompt", "expected a text, a list of token ids, or a list of either");
  const Json::Array& items = given.as_array("prompt");
  return items[0].is_number() ? std::span(&given, 1) : items;
}

Prompt read_prompt(const Json& given, const LanguageModel& model) {
  if (given.is_string()) {
    if (!model.has_tokenizer())
      refuse_parameter("prompt", "{} has no tokenizer. Send token ids", model.name());
    return {model.raw_prompt(given.as_string("prompt"))};
  }
  Prompt prompt;
  for (const Json& item : given.as_array("prompt")) {
    const int64_t id = item.as_int("prompt");
    if (id < 0 || id >= model.vocabulary())
      refuse_parameter("prompt", "expected token ids from 0 to {}, found {}", model.vocabulary() - 1, id);
    prompt.tokens.push_back(static_cast<Token>(id));
  }
  return prompt;
}

}  // namespace

HttpResponse complete_text(const ApiCall& call) {
  Parameters parameters(Json::parse(call.http.read_text(), "the request"));
  const ServedModel& served = choose_model(call.catalog, parameters, Ability::kText);
  const LanguageModel& model = served.text->engine.model();
  GenerationSettings settings = read_generation_settings(parameters, model);
  if (!settings.max_tokens) settings.max_tokens = kDefaultMaxTokens;
  settings.likeliest = parameters.integer("logprobs", 0, kMostLikeliest);
  const bool echo = parameters.flag("echo").value_or(false);
  const bool with_ids = parameters.flag("return_token_ids").value_or(!model.has_tokenizer());
  const std::span<const Json> prompts = list_prompts(parameters.json("prompt"));
  parameters.allow_only("best_of", {settings.choices});
  parameters.allow_only("suffix", {""});
  parameters.finish();
  if (echo && settings.likeliest)
    refuse_parameter("echo", "a prompt's tokens are not scored. Drop echo or logprobs");
  if (!model.has_tokenizer() && (echo || !settings.stops.empty()))
    refuse_parameter(echo ? "echo" : "stop", "needs text, and {} has no tokenizer", model.name());

  Admission::Pass pass = served.text->admission.enter(std::ssize(prompts) * settings.choices);
  Completion completion{.id_prefix = "cmpl-", .object = "text_completion", .chunk_object = "text_completion"};
  for (const Json& given : prompts) {
    const Prompt prompt = read_prompt(given, model);
    check_context(*served.text, prompt, "prompt");
    std::string echoed;
    if (echo)
      echoed = given.is_string() ? given.as_string("prompt") : model.tokenizer().decode(prompt.tokens);
    for (int64_t choice = 0; choice < settings.choices; ++choice) {
      completion.choices.push_back({settings.request(prompt, choice),
                                    std::make_unique<TextWriter>(model, settings, echoed, with_ids)});
    }
  }
  return run_completion(call, served, settings, std::move(pass), std::move(completion));
}

}  // namespace ingot::server
