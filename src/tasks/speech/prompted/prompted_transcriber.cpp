// Transcribes by asking a language model that hears. Long audio goes in pieces, cut where it is quiet.
#include "audio/pieces.h"
#include "base/notice.h"
#include "tasks/audio_encoder.h"
#include "tasks/generate.h"
#include "tasks/loading.h"
#include "tasks/speech/transcriber.h"
#include "text/generation_rules.h"

namespace ingot {
namespace {

// Longer pieces would give the model more context, but cost memory and attention time for little gain.
constexpr size_t kPieceSamples = size_t{120} * audio::kSampleRate;
constexpr size_t kCutSearchSamples = size_t{15} * audio::kSampleRate;
// A piece whose text does not fit is halved, down to this.
constexpr size_t kShortestPieceSamples = size_t{15} * audio::kSampleRate;
// Twice what the fastest speech needs in a script of several tokens a word.
constexpr int64_t kPieceTokens = 3072;
constexpr int64_t kControlTokens = 32;  // room for those around the audio
constexpr Token kAudio = -1;            // embeds to zeros

std::vector<int64_t> pages_for(const Json& task, const AudioWindow& window) {
  const int64_t limit = task["context_limit"].as_int("context_limit");
  const int64_t prompt = window.tokens_for(kPieceSamples) + kControlTokens;
  if (prompt >= limit) {
    refuse("{} s of audio take {} tokens, and its context holds {}. Use a model with a longer one",
           audio::seconds_of(kPieceSamples), prompt, limit);
  }
  return {ceil_div(std::min(prompt + kPieceTokens, limit), kPageTokens), window.pages()};
}

class PromptedTranscriber : public Transcriber {
 public:
  PromptedTranscriber(const Artifact& artifact, const BackendOpener& open)
      : task_(artifact.task()),
        window_(artifact),
        session_(artifact, open, pages_for(task_, window_)),
        encoder_(session_.instance(), window_),
        decoder_(session_.instance()),
        sequence_(decoder_.new_sequence()) {}

  TranscriptSummary transcribe(audio::Source& source, const TranscribeOptions& options,
                               const SegmentHandler& on_segment) override {
    if (options.translate || options.word_timestamps || !options.prompt.empty() || options.delay_ms) {
      refuse(
          "this model takes none of --translate, --word-timestamps, --prompt and --delay. Leave them out; "
          "`ingot run --audio` can ask it for a translation");
    }
    const std::vector<Token> request = request_for(options.language);
    bool has_text = false;
    const SegmentHandler hand_on = [&](Segment segment) {
      if (has_text && !segment.text.empty() && segment.text[0] != ' ') segment.text.insert(0, " ");
      has_text = has_text || !segment.text.empty();
      if (!segment.tokens.empty()) on_segment(segment);
      if (options.on_progress) options.on_progress(segment.end);
    };
    const int64_t samples = audio::for_each_piece(source, kPieceSamples, kCutSearchSamples,
                                                  [&](std::span<const float> piece, int64_t start) {
                                                    transcribe_piece(piece, start, request, options, hand_on);
                                                  });
    return {options.language, audio::seconds_of(samples)};
  }

 private:
  std::vector<Token> request_for(const std::string& language) const {
    std::vector<Token> request = stored_ids(task_, "after_request");
    if (!language.empty()) {
      if (language.size() != 2 ||
          !std::ranges::all_of(language, [](char c) { return c >= 'a' && c <= 'z'; })) {
        refuse("expected a two-letter language code, found '{}'. Use one such as en or de", language);
      }
      const Tokenizer* tokenizer = session_.tokenizer();
      if (tokenizer == nullptr) refuse("this model has no tokenizer for text. Export it with --tokenizer");
      const std::string text = task_["language_prefix"].as_string("language_prefix") + language;
      for (const Token token : tokenizer->encode(text, {.match_special = false})) request.push_back(token);
    }
    for (const Token token : stored_ids(task_, "transcribe")) request.push_back(token);
    return request;
  }

  void transcribe_piece(std::span<const float> piece, int64_t start, std::span<const Token> request,
                        const TranscribeOptions& options, const SegmentHandler& on_segment) {
    Segment segment{.start = audio::seconds_of(start), .end = audio::seconds_of(start + std::ssize(piece))};
    if (audio::is_audible(piece)) {
      const Generation generation = answer(encoder_.features({piece.begin(), piece.end()}), request, options);
      const bool is_cut = generation.finish == Finish::kLength;
      if (is_cut && !options.max_new_tokens && piece.size() > kShortestPieceSamples) {
        // Nothing tells how far the text came, so it starts again with less sound.
        const size_t cut = audio::quietest_cut(piece, piece.size() * 2 / 5, piece.size() * 3 / 5);
        transcribe_piece(piece.first(cut), start, request, options, on_segment);
        transcribe_piece(piece.subspan(cut), start + static_cast<int64_t>(cut), request, options, on_segment);
        return;
      }
      if (is_cut) {
        notice("The text from {:.0f} s to {:.0f} s was cut at {} tokens.", segment.start, segment.end,
               generation.tokens.size());
      }
      segment.tokens = generation.tokens;
      if (const Tokenizer* tokenizer = session_.tokenizer()) segment.text = tokenizer->decode(segment.tokens);
    }
    on_segment(segment);
  }

  // Continues the prompt: "before_audio", the audio, then the request.
  Generation answer(std::span<const float> features, std::span<const Token> request,
                    const TranscribeOptions& options) {
    decoder_.truncate(sequence_, 0);
    const std::vector<float> heard = encoder_.embed(features);
    std::vector<Token> prompt = stored_ids(task_, "before_audio");
    const int64_t start = std::ssize(prompt), rows = std::ssize(heard) / window_.width;
    prompt.resize(start + rows, kAudio);
    prompt.insert(prompt.end(), request.begin(), request.end());
    const int64_t room = session_.instance().pool(0).capacity() * kPageTokens - std::ssize(prompt);
    if (room <= 0) refuse("the task's prompt leaves no room for a transcript. Export the model again");
    std::vector<float> embeddings(prompt.size() * window_.width);
    std::ranges::copy(heard, embeddings.begin() + start * window_.width);

    GenerateOptions greedy{.max_new_tokens = std::min(options.max_new_tokens.value_or(kPieceTokens), room),
                           .stop_tokens = stored_ids(task_, "end_tokens"),
                           .token_limit = session_.tokenizer() != nullptr ? session_.tokenizer()->size() : 0,
                           .prompt_embeddings = embeddings};
    greedy.sampling = read_sampling_defaults(task_["sampling"], greedy.stop_tokens, nullptr);
    greedy.sampling.temperature = 0;
    if (options.on_tensor) {
      options.on_tensor("prompt", {std::ssize(prompt)}, std::vector<float>(prompt.begin(), prompt.end()));
      options.on_tensor("features", {std::ssize(features) / window_.mel.bins, window_.mel.bins}, features);
      options.on_tensor("encoder", {rows, window_.width}, heard);
      greedy.on_prompt_logits = [&](std::span<const float> logits) {
        const int64_t vocabulary = decoder_.vocabulary();
        options.on_tensor("logits", {std::ssize(logits) / vocabulary, vocabulary}, logits);
      };
    }
    return generate(decoder_, sequence_, prompt, greedy);
  }

  const Json& task_;
  AudioWindow window_;
  SpeechSession session_;
  AudioEncoder encoder_;
  Decoder decoder_;
  Sequence sequence_;
};

}  // namespace

std::unique_ptr<Transcriber> make_prompted_transcriber(const Artifact& artifact, const BackendOpener& open) {
  return std::make_unique<PromptedTranscriber>(artifact, open);
}

}  // namespace ingot
