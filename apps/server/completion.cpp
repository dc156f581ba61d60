#include "server/completion.h"

#include <ctime>
#include <random>

#include "base/strings.h"

namespace ingot::server {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;

constexpr milliseconds kCheckInterval{50};
constexpr size_t kPieceBytes = 65536;

// The answers under way. Dropping it cancels them.
class Run {
 public:
  Run(int64_t client, Completion completion)
      : model_(*completion.text),
        envelope_(
            Json::Object{{"id", random_id(completion.id_prefix)},
                         {"object", completion.settings.stream ? completion.chunk_object : completion.object},
                         {"created", std::time(nullptr)},
                         {"model", completion.model}}),
        stream_usage_(completion.settings.stream_usage) {
    // The engine holds the place, so that it is free once the work is done, whether or not the client reads.
    const auto origin =
        std::make_shared<const Origin>(Origin{client, completion.settings.scope, std::move(completion.pass)});
    for (Completion::Choice& choice : completion.choices) {
      const bool counts_prompt = std::ssize(answers_) % completion.settings.choices == 0;
      if (counts_prompt) prompt_tokens_ += std::ssize(choice.request.prompt.tokens);
      choice.request.origin = origin;
      answers_.push_back(
          {model_.engine.submit(std::move(choice.request)), std::move(choice.writer), counts_prompt});
    }
  }

  void stream(const Send& send, const std::function<void()>& check) {
    follow(check, [&](size_t index, Json choice) {
      if (choice.is_null()) return;
      choice.set("index", index);
      send(event(wrap({std::move(choice)}, {})));
    });
    if (stream_usage_) send(event(wrap({}, usage())));
    send(event("[DONE]"));
  }

  void finish(const std::function<void()>& check) {
    follow(check, [](size_t, const Json&) {});
  }

  // After finish().
  void write_whole(const Send& send) const {
    std::string text;
    const Send write = [&](std::string_view more) {
      text += more;
      if (text.size() >= kPieceBytes) send(std::exchange(text, ""));
    };
    write(str(R"({{{}, "choices": [)", members_of(envelope_)));
    for (size_t index = 0; index < answers_.size(); ++index) {
      write(index == 0 ? "{" : ", {");
      answers_[index].writer->write_whole(write);
      write(str(R"(, "index": {}}})", index));
    }
    send(str(R"({}], "usage": {}}})", text, usage().dump()));
  }

 private:
  using Emit = std::function<void(size_t index, Json choice)>;

  struct Answer {
    Reply reply;
    std::unique_ptr<ChoiceWriter> writer;
    bool counts_prompt = false;
    Clock::time_point last_arrival = Clock::now();
    int64_t tokens = 0;
    bool is_over = false;
  };

  void follow(const std::function<void()>& check, const Emit& emit) {
    for (size_t index = 0; index < answers_.size(); ++index) emit(index, answers_[index].writer->begin());
    Clock::time_point next_check = Clock::now();
    while (!std::ranges::all_of(answers_, &Answer::is_over)) {
      // Answers in one batch advance together, so it is enough to wait for the first.
      milliseconds patience = kCheckInterval;
      for (size_t index = 0; index < answers_.size(); ++index) {
        if (!answers_[index].is_over) take(index, std::exchange(patience, milliseconds{0}), emit);
      }
      if (Clock::now() < next_check) continue;
      check();
      next_check = Clock::now() + kCheckInterval;
    }
  }

  void take(size_t index, milliseconds patience, const Emit& emit) {
    Answer& answer = answers_[index];
    const auto [tokens, outcome] = answer.reply.wait(patience);
    if (!answer.writer->stopped()) time_arrival(answer, std::ssize(tokens));
    for (const ReplyToken& token : tokens) {
      if (answer.writer->stopped()) break;
      ++answer.tokens;
      emit(index, answer.writer->push(token));
    }
    if (answer.writer->stopped()) answer.reply.cancel();
    if (!outcome) return;
    if (outcome->error) std::rethrow_exception(outcome->error);
    answer.is_over = true;
    if (answer.counts_prompt) reused_tokens_ += outcome->reused_tokens;
    emit(index, answer.writer->finish(outcome->finish == Finish::kLength));
  }

  // Tokens that arrive together share the time since the last.
  void time_arrival(Answer& answer, int64_t count) {
    if (count == 0) return;
    const Clock::time_point before = std::exchange(answer.last_arrival, Clock::now());
    const double seconds = std::chrono::duration<double>(answer.last_arrival - before).count();
    if (answer.tokens == 0) {
      model_.first_token.add(seconds);
      model_.between_tokens.add(0, count - 1);
    } else {
      model_.between_tokens.add(seconds / static_cast<double>(count), count);
    }
  }

  Json usage() const {
    int64_t generated = 0;
    for (const Answer& answer : answers_) generated += answer.tokens;
    return Json::Object{{"prompt_tokens", prompt_tokens_},
                        {"completion_tokens", generated},
                        {"total_tokens", prompt_tokens_ + generated},
                        {"prompt_tokens_details", Json::Object{{"cached_tokens", reused_tokens_}}}};
  }

  std::string wrap(Json::Array choices, Json usage) const {
    Json message = envelope_;
    message.set("choices", std::move(choices));
    if (stream_usage_ || !usage.is_null()) message.set("usage", std::move(usage));
    return message.dump();
  }

  TextModel& model_;
  Json envelope_;
  bool stream_usage_;
  std::vector<Answer> answers_;
  int64_t prompt_tokens_ = 0;
  int64_t reused_tokens_ = 0;
};

}  // namespace

std::string members_of(const Json& object) {
  const std::string text = object.dump();
  return text.substr(1, text.size() - 2);
}

HttpResponse run_completion(const ApiCall& call, Completion completion) {
  const bool streams = completion.settings.stream, has_scores = completion.settings.likeliest.has_value();
  const auto run = std::make_shared<Run>(call.client, std::move(completion));
  if (streams) return event_stream([run, check = call.check](const Send& send) { run->stream(send, check); });
  run->finish(call.check);
  // Log-probabilities take eight times the memory as text, so that is never held whole.
  if (has_scores)
    return {.stream = [run, under_way = call.check](const Send& send) { run->write_whole(send); }};
  HttpResponse response;
  run->write_whole([&](std::string_view piece) { response.body += piece; });
  return response;
}

std::string random_id(std::string_view prefix) {
  std::random_device random;
  return str("{}{:08x}{:08x}{:08x}", prefix, random(), random(), random());
}

std::string spelling(const LanguageModel& model, Token token) {
  if (!model.has_tokenizer()) return str("token_id:{}", token);
  const std::string_view bytes = model.tokenizer().token_bytes(token);
  if (find_invalid_utf8(bytes) == std::string_view::npos) return std::string(bytes);
  std::string escaped = "bytes:";
  for (const char byte : bytes) escaped += str("\\x{:02x}", static_cast<unsigned char>(byte));
  return escaped;
}

}  // namespace ingot::server
