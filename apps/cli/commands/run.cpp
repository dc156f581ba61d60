#include "audio/source.h"
#include "base/notice.h"
#include "base/strings.h"
#include "cli/flags/device_flags.h"
#include "cli/flags/model_argument.h"
#include "cli/flags/overwrite.h"
#include "cli/flags/text_flags.h"
#include "cli/foreign/executorch/conventions.h"
#include "cli/render/output.h"
#include "cli/render/safetensors_writer.h"
#include "text/text_stream.h"

namespace ingot::cli {
namespace {

void check_flags(const RunCommand& command) {
  const int prompts =
      command.text.prompt.has_value() + command.text.prompt_file.has_value() + command.tokens.has_value();
  if (prompts != 1) refuse("give exactly one of --prompt, --prompt-file and --tokens");
  if (command.system && (command.raw || command.tokens)) {
    refuse("--system needs the chat template, which --raw and --tokens leave out. Drop one of them");
  }
  if (command.audio && (command.tokens || command.raw || command.system))
    refuse("--audio goes with only text as the prompt. Drop --tokens, --raw and --system");
  if (command.audio == "-" && command.text.prompt_file == "-")
    refuse("standard input can be read only once. Give the question with --prompt");
  if (std::ranges::find(command.stops, "") != command.stops.end())
    refuse("--stop is empty. Give it some text");
}

// Also takes the list that `ingot tokenize` prints.
std::vector<Token> parse_ids(std::string_view list) {
  list = trim(list);
  if (list.starts_with('[') && list.ends_with(']')) list = list.substr(1, list.size() - 2);
  std::vector<Token> ids;
  for (const std::string_view item : split(list, ',')) {
    const std::optional<int64_t> id = parse_integer(trim(item));
    if (id < 0 || id > INT32_MAX) refuse("--tokens: expected ids such as 1,2,3, found '{:.40}'", item);
    ids.push_back(static_cast<Token>(*id));
  }
  return ids;
}

std::vector<Token> text_prompt(const LanguageModel& model, const ModelFile& file, const RunCommand& command,
                               const std::string& text) {
  if (command.runner.active) return runner_prompt(model, file, command.runner, text);
  if (command.raw || !model.has_tokenizer()) return model.raw_prompt(text);
  if (!model.has_chat_template() && !command.system) {
    notice("{} has no chat template, so it continues the prompt as plain text", model.name());
    return model.raw_prompt(text);
  }
  if (text.empty()) refuse("the prompt is empty. Give the model something to answer");
  Json::Array messages;
  if (command.system) messages.emplace_back(Json::Object{{"role", "system"}, {"content", *command.system}});
  messages.emplace_back(Json::Object{{"role", "user"}, {"content", text}});
  return model.chat_prompt(std::move(messages));
}

Prompt audio_prompt(const LanguageModel& model, const RunCommand& command, const std::string& question) {
  if (!model.hears()) refuse("{} takes only text. Drop --audio", model.name());
  if (!command.audio)
    refuse("{} answers questions about audio. Add --audio, or use `ingot transcribe`", command.model.model);
  check_question_about_audio(command);
  const auto source = audio::open_file(*command.audio, {.allow_raw = command.runner.active});
  auto samples = std::make_shared<const std::vector<float>>(audio::read_all(*source));
  if (samples->empty()) refuse("{}: holds no sound. Give a recording to ask about", source->name());
  const double seconds = audio::seconds_of(std::ssize(*samples));
  Prompt prompt = model.question_about(std::move(samples), question);
  if (const int64_t tokens = prompt.clips[0].tokens; tokens >= model.context_limit()) {
    refuse(
        "{:.0f} s of audio take {} tokens, and the model's context holds {}. Cut the audio, or use `ingot "
        "transcribe`",
        seconds, tokens, model.context_limit());
  }
  return prompt;
}

// Collects the answer and, unless JSON is wanted, shows it as it comes: as text or, without a tokenizer, as
// ids.
class Answer {
 public:
  Answer(const LanguageModel& model, const RunCommand& command) : shown_(!command.json) {
    if (model.has_tokenizer() || !command.stops.empty()) stream_.emplace(model.tokenizer(), command.stops);
  }

  // Returns whether to go on.
  bool push(Token token) {
    add(stream_ ? stream_->push(token) : str("{}{}", text_.empty() ? "" : ",", token));
    return !stream_ || !stream_->stopped();
  }

  void finish() {
    if (stream_) add(stream_->finish());
    if (shown_ && !text_.ends_with('\n')) print("\n");
  }

  std::string text() const { return stream_ ? text_ : ""; }

 private:
  void add(const std::string& piece) {
    text_ += piece;
    if (shown_) print(piece);
  }

  bool shown_;
  std::optional<TextStream> stream_;
  std::string text_;
};

// Returns the rate.
double report_phase(std::string_view phase, int64_t tokens, double seconds) {
  const double rate = per_second(static_cast<double>(tokens), seconds);
  notice("{}: {} tokens in {:.3f} s, {:.1f} tokens/s", phase, tokens, seconds, rate);
  return rate;
}

void report(const RunCommand& command, std::vector<Token> prompt, const Generation& generation,
            const std::string& text, const std::string& device) {
  const double prefill_rate = report_phase("Prefill", std::ssize(prompt), generation.prefill_seconds);
  const double decode_rate = report_phase("Decode", generation.decode_steps, generation.decode_seconds);
  if (!command.json) return;
  for (Token& token : prompt) token = std::max(token, -1);  // audio
  const Json result =
      Json::Object{{"text", text},
                   {"prompt_tokens", Json::list(prompt)},
                   {"tokens", Json::list(generation.tokens)},
                   {"finish_reason", generation.finish == Finish::kLength ? "length" : "stop"},
                   {"device", device},
                   {"prefill_tokens_per_second", prefill_rate},
                   {"decode_tokens_per_second", decode_rate}};
  print_line("{}", result.dump());
}

// The runs that --warmup and --repeat put before the one that is printed.
void rehearse(const RunCommand& command, Decoder& decoder, std::span<const Token> prompt,
              GenerateOptions options) {
  options.on_prompt_logits = nullptr;
  for (int run = 1 - command.warmup; run < command.repeat; ++run) {
    Sequence sequence = decoder.new_sequence();
    const Generation generation = generate(decoder, sequence, prompt, options);
    decoder.truncate(sequence, 0);
    if (run < 1) continue;
    report_phase("Prefill", std::ssize(prompt), generation.prefill_seconds);
    report_phase("Decode", generation.decode_steps, generation.decode_seconds);
  }
}

}  // namespace

void execute(const RunCommand& given) {
  const RunCommand command = with_runner_defaults(given);
  if (command.runner.active && !command.text.prompt && !command.text.prompt_file && !command.tokens) {
    execute(as_transcription(command));
    return;
  }
  // Whatever can be refused without the model comes first, since getting that may take minutes.
  check_flags(command);
  overridden({}, command.sampling);
  Prompt prompt{command.tokens ? parse_ids(*command.tokens) : std::vector<Token>()};
  const std::string text = command.tokens ? "" : read_text(command.text);

  const ModelFile file = model_file(command.model, command.device);
  const LanguageModel model(file.path, file.assets);
  if (command.audio || model.hears()) {
    prompt = audio_prompt(model, command, text);
  } else if (!command.tokens) {
    prompt.tokens = text_prompt(model, file, command, text);
  }
  model.check_prompt(prompt);
  const int64_t length = std::ssize(prompt.tokens);
  std::optional<int64_t> room = command.context;
  if (const auto seq_len = command.runner.seq_len)
    room = std::min(*seq_len, room.value_or(model.context_limit()));
  const std::optional<int64_t> limit =
      command.max_new_tokens ? command.max_new_tokens : model.answer_limit(length);
  const int64_t wanted = limit.value_or(room ? INT32_MAX : LanguageModel::kDefaultAnswerTokens);
  const int64_t context = model.choose_context(length, wanted, room);

  GenerateOptions options = model.defaults();
  options.sampling = overridden(options.sampling, command.sampling);
  options.max_new_tokens = std::min(wanted, context - length);
  if (file.eos) options.stop_tokens.push_back(*file.eos);
  if (command.ignore_eos) options.stop_tokens.clear();
  std::optional<SafetensorsWriter> logits;
  if (!command.logits.empty()) {
    refuse_to_overwrite("--logits", command.logits, command.model,
                        {command.text.prompt_file.value_or(""), command.audio.value_or("")});
    logits.emplace(command.logits).declare({{"logits", {.shape = {length, model.vocabulary()}}}});
    options.on_prompt_logits = [&](std::span<const float> rows) { logits->append(std::as_bytes(rows)); };
  }
  Answer answer(model, command);

  LanguageSession session =
      open_session(model, command.device, {.context = context, .int8_cache = command.int8_cache});
  options.prefill_chunk = session.prefill_chunk();
  const std::vector<float> embeddings = session.embed(prompt);
  options.prompt_embeddings = embeddings;
  notice("Prompt tokens: {}", length);
  rehearse(command, session.decoder(), prompt.tokens, options);
  Sequence sequence = session.decoder().new_sequence();
  const Generation generation = generate(session.decoder(), sequence, prompt.tokens, options,
                                         [&](Token token) { return answer.push(token); });
  answer.finish();
  if (logits) logits->commit();

  if (generation.finish == Finish::kLength && options.max_new_tokens != limit) {
    notice("The answer was cut after {} tokens, when the context of {} was full{}", generation.tokens.size(),
           context,
           context < model.context_limit()
               ? str(". Raise {} for more", command.runner.seq_len ? "--seq_len" : "--context")
               : "");
  } else if (generation.finish == Finish::kLength && !command.max_new_tokens) {
    notice("The answer was cut after {} tokens, the model's own limit. Raise it with --max-new-tokens",
           wanted);
  }
  report(command, prompt.tokens, generation, answer.text(), session.decoder().instance().description());
}

}  // namespace ingot::cli
