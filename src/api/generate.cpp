#include <cmath>

#include "api/model.h"
#include "base/notice.h"
#include "engine/engine.h"
#include "tasks/chat/assistant.h"
#include "tasks/sampling_overrides.h"
#include "text/text_stream.h"

namespace ingot::api {
namespace {

constexpr int64_t kDefaultContext = 8192;
constexpr std::chrono::milliseconds kCancellationInterval{10};

SamplingOverrides sampling_of(const ingot_generate_options& given) {
  const auto real = [](double value) {
    return std::isnan(value) ? std::nullopt : std::optional(static_cast<float>(value));
  };
  return {.temperature = real(given.temperature),
          .top_k = given.top_k == -1 ? std::nullopt : std::optional(given.top_k),
          .top_p = real(given.top_p),
          .min_p = real(given.min_p),
          .repetition_penalty = real(given.repetition_penalty),
          .presence_penalty = real(given.presence_penalty),
          .frequency_penalty = real(given.frequency_penalty),
          .seed = given.seed == -1 ? std::nullopt : std::optional(static_cast<uint64_t>(given.seed))};
}

std::vector<std::string> stops_of(const ingot_generate_options& options) {
  std::vector<std::string> stops;
  for (const char* stop : required(options.stops, options.stop_count, "stops")) {
    if (stops.emplace_back(required(stop, "a stop string")).empty())
      refuse("a stop string is empty. Give it some text");
  }
  return stops;
}

ChatRequest read_request(const Json& json) {
  ChatRequest request;
  for (const auto& [key, value] : json.as_object("the request")) {
    if (key == "messages") {
      request.messages = value.as_array(key);
    } else if (key == "tools") {
      request.tools = value;
    } else if (key == "tool_choice") {
      request.tool_choice = value;
    } else if (key == "parallel_tool_calls") {
      request.parallel_tool_calls = value.as_bool(key);
    } else if (key == "response_format") {
      request.response_format = value;
    } else if (key == "chat_template_kwargs") {
      request.template_variables = value;
    } else {
      refuse("the request has the member '{:.40}', which is unknown. Sampling and limits go in the options",
             key);
    }
  }
  return request;
}

Json message(const char* role, const char* content) {
  return Json::Object{{"role", required(role, "a message's role")},
                      {"content", required(content, "a message's content")}};
}

// Reads an answer to a prompt without the chat template as AnswerReader reads the others.
class PlainReader {
 public:
  PlainReader(const LanguageModel& model, std::vector<std::string> stops) {
    if (model.has_tokenizer() || !stops.empty()) stream_.emplace(model.tokenizer(), std::move(stops));
  }

  AnswerPiece push(Token token) { return {.content = stream_ ? stream_->push(token) : ""}; }
  AnswerPiece finish() { return {.content = stream_ ? stream_->finish() : ""}; }
  bool stopped() const { return stream_ && stream_->stopped(); }

 private:
  std::optional<TextStream> stream_;
};

class Answer : public ingot_answer {
 public:
  Answer(std::vector<Token> prompt, const ingot_generate_options& options)
      : prompt_(std::move(prompt)), options_(options) {}

  void add(const AnswerPiece& piece, std::span<const Token> drawn) {
    text_ += piece.content;
    reasoning_ += piece.reasoning;
    tokens_.insert(tokens_.end(), drawn.begin(), drawn.end());
    for (const ToolCall& call : piece.tool_calls)
      calls_.emplace_back(Json::Object{{"name", call.name}, {"arguments", call.arguments}});
    if (options_.on_piece == nullptr || (drawn.empty() && piece.content.empty() && piece.reasoning.empty()))
      return;
    const ingot_piece shown{sizeof shown, c_text(piece.content), c_text(piece.reasoning), drawn.data(),
                            drawn.size()};
    if (options_.on_piece(&shown, options_.user_data) != 0) throw_cancelled();
  }

  void complete(const Outcome& outcome, bool was_stopped) {
    calls_json_ = Json(calls_).dump();
    static_cast<ingot_answer&>(*this) = {
        .size = sizeof(ingot_answer),
        .text = c_text(text_),
        .reasoning = c_text(reasoning_),
        .tool_calls = c_text(calls_json_),
        .tokens = tokens_.data(),
        .token_count = tokens_.size(),
        .prompt_tokens = prompt_.data(),
        .prompt_token_count = prompt_.size(),
        .prefill_seconds = outcome.prefill_seconds,
        .decode_seconds = outcome.decode_seconds,
        .finish = outcome.finish == Finish::kLength && !was_stopped ? INGOT_FINISH_LENGTH : INGOT_FINISH_STOP,
        .reused_tokens = static_cast<int32_t>(outcome.reused_tokens)};
  }

 private:
  std::vector<Token> prompt_;
  ingot_generate_options options_;
  std::vector<Token> tokens_;
  std::string text_;
  std::string reasoning_;
  Json::Array calls_;
  std::string calls_json_;
};

class Generator : public LoadedModel {
 public:
  static constexpr int32_t kAbility = INGOT_CAN_GENERATE;

  Generator(const Path& path, const ingot_load_options& options)
      : LoadedModel(options, kAbility), model_(path), assistant_(model_) {
    const EngineOptions sizes{
        .context = options.context != 0 ? options.context : std::min(kDefaultContext, model_.context_limit()),
        .batch = options.batch,
        .int8_cache = options.int8_cache != 0};
    sizes.validate(model_);
    engine_.emplace(model_, open_device(sizes.estimate_memory(model_).total()), sizes);
    editable_info().context = static_cast<int32_t>(sizes.context);
  }

  std::unique_ptr<Answer> answer(const char* prompt, const ingot_generate_options& options) {
    if (options.raw == 0 && model_.has_tokenizer()) {
      if (model_.has_chat_template()) return chat({.messages = {message("user", prompt)}}, options);
      std::call_once(told_of_template_, [&] {
        notice("{} has no chat template, so it continues the prompt as plain text", model_.name());
      });
    }
    return extend(model_.raw_prompt(prompt), options);
  }

  std::unique_ptr<Answer> extend(std::vector<Token> prompt, const ingot_generate_options& options) {
    PlainReader reader(model_, stops_of(options));
    return follow({.prompt = {.tokens = std::move(prompt)}}, reader, options);
  }

  std::unique_ptr<Answer> chat(ChatRequest request, const ingot_generate_options& options) {
    if (request.messages.empty()) refuse("messages: expected a list of at least one message");
    request.stops = stops_of(options);
    const PreparedChat prepared = assistant_.prepare(request);
    AnswerReader reader = prepared.new_reader();
    return follow({.prompt = prepared.prompt, .constraint = prepared.new_constraint()}, reader, options);
  }

 private:
  Reply submit(Request request, const ingot_generate_options& options) {
    if (options.max_new_tokens < -1)
      refuse("max_new_tokens is {}. Give a number from 0 up, or -1 for no limit", options.max_new_tokens);
    if (request.constraint && options.ignore_eos != 0)
      refuse("ignore_eos: an answer that follows a schema or calls a tool must be able to end");
    request.sampling = overridden(model_.defaults().sampling, sampling_of(options));
    if (options.max_new_tokens != -1) request.max_new_tokens = options.max_new_tokens;
    if (options.ignore_eos == 0) request.stop_tokens = model_.defaults().stop_tokens;
    return engine_->submit(std::move(request));
  }

  std::unique_ptr<Answer> follow(Request request, auto& reader, const ingot_generate_options& options) {
    auto result = std::make_unique<Answer>(request.prompt.tokens, options);
    Reply reply = submit(std::move(request), options);
    for (;;) {
      const auto [tokens, outcome] = reply.wait(kCancellationInterval);
      for (const ReplyToken& token : tokens) {
        if (reader.stopped() || is_cancelled(options.cancellation)) break;
        result->add(reader.push(token.token), {&token.token, 1});
      }
      if (is_cancelled(options.cancellation)) throw_cancelled();
      if (reader.stopped()) reply.cancel();
      if (!outcome) continue;
      if (outcome->error) std::rethrow_exception(outcome->error);
      result->add(reader.finish(), {});
      result->complete(*outcome, reader.stopped());
      return result;
    }
  }

  LanguageModel model_;
  Assistant assistant_;
  std::once_flag told_of_template_;
  std::optional<Engine> engine_;
};

// `ask` takes the model and the options, and gives the answer.
ingot_status generate_with(ingot_model* model, const ingot_generate_options* options, ingot_answer** answer,
                           const auto& ask) {
  return produce_if_wanted(answer, [&] {
    return ask(*model_as<Generator>(model),
               read_options(options, ingot_generate_options_init, "ingot_generate_options"));
  });
}

}  // namespace

std::shared_ptr<LoadedModel> load_generator(const Path& path, const ingot_load_options& options) {
  return std::make_shared<Generator>(path, options);
}

}  // namespace ingot::api

using namespace ingot::api;

void ingot_generate_options_init(ingot_generate_options* options, size_t size) {
  init_options(options, size,
               {.temperature = NAN,
                .top_p = NAN,
                .min_p = NAN,
                .repetition_penalty = NAN,
                .presence_penalty = NAN,
                .frequency_penalty = NAN,
                .seed = -1,
                .top_k = -1,
                .max_new_tokens = -1});
}

void ingot_answer_free(ingot_answer* answer) { delete static_cast<Answer*>(answer); }

ingot_status ingot_generate(ingot_model* model, const char* prompt, const ingot_generate_options* options,
                            ingot_answer** answer) {
  return generate_with(model, options, answer, [&](Generator& generator, const auto& settings) {
    return generator.answer(required(prompt, "prompt"), settings);
  });
}

ingot_status ingot_generate_from_tokens(ingot_model* model, const int32_t* tokens, size_t count,
                                        const ingot_generate_options* options, ingot_answer** answer) {
  return generate_with(model, options, answer, [&](Generator& generator, const auto& settings) {
    const auto prompt = required(tokens, count, "tokens");
    return generator.extend({prompt.begin(), prompt.end()}, settings);
  });
}

ingot_status ingot_chat(ingot_model* model, const ingot_message* messages, size_t count,
                        const ingot_generate_options* options, ingot_answer** answer) {
  return generate_with(model, options, answer, [&](Generator& generator, const auto& settings) {
    ingot::ChatRequest request;
    for (const auto& [role, content] : required(messages, count, "messages"))
      request.messages.push_back(message(role, content));
    return generator.chat(std::move(request), settings);
  });
}

ingot_status ingot_chat_json(ingot_model* model, const char* request, const ingot_generate_options* options,
                             ingot_answer** answer) {
  return generate_with(model, options, answer, [&](Generator& generator, const auto& settings) {
    return generator.chat(read_request(ingot::Json::parse(required(request, "request"), "the request")),
                          settings);
  });
}
