// Transcribes by asking a language model that takes audio. Long audio goes in pieces, cut where it is quiet.
#include "audio/pieces.h"
#include "base/notice.h"
#include "engine/loading.h"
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

class PromptedTranscriber : public EngineTranscriber {
 public:
  using EngineTranscriber::EngineTranscriber;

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
  const AudioWindow& window() const { return engine().model().audio_window().value(); }

  std::vector<Token> request_for(const std::string& language) const {
    std::vector<Token> request = stored_ids(task(), "after_request");
    if (!language.empty()) {
      if (language.size() != 2 ||
          !std::ranges::all_of(language, [](char c) { return c >= 'a' && c <= 'z'; })) {
        refuse("expected a two-letter language code, found '{}'. Use one such as en or de", language);
      }
      if (tokenizer() == nullptr) refuse("this model has no tokenizer for text. Export it with --tokenizer");
      const std::string text = task()["language_prefix"].as_string("language_prefix") + language;
      for (const Token token : tokenizer()->encode(text, {.match_special = false})) request.push_back(token);
    }
    for (const Token token : stored_ids(task(), "transcribe")) request.push_back(token);
    return request;
  }

  void transcribe_piece(std::span<const float> piece, int64_t start, std::span<const Token> request,
                        const TranscribeOptions& options, const SegmentHandler& on_segment) {
    Segment segment{.start = audio::seconds_of(start), .end = audio::seconds_of(start + std::ssize(piece))};
    if (audio::is_audible(piece)) {
      const Generation generation = answer(piece, request, options);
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
      if (tokenizer() != nullptr) segment.text = tokenizer()->decode(segment.tokens);
    }
    on_segment(segment);
  }

  // Continues the prompt: "before_audio", the audio, then the request.
  Generation answer(std::span<const float> piece, std::span<const Token> instruction,
                    const TranscribeOptions& options) {
    Request request{.prompt = {stored_ids(task(), "before_audio")},
                    .max_new_tokens = options.max_new_tokens.value_or(kPieceTokens),
                    .stop_tokens = stored_ids(task(), "end_tokens"),
                    .context = engine().options().longest_context,
                    .origin = options.origin};
    request.prompt.add_clip(std::make_shared<const std::vector<float>>(piece.begin(), piece.end()),
                            window().tokens_for(std::ssize(piece)));
    std::ranges::copy(instruction, std::back_inserter(request.prompt.tokens));
    request.sampling = read_sampling_defaults(task()["sampling"], request.stop_tokens, nullptr);
    request.sampling.temperature = 0;
    if (options.on_tensor) dump_stages(request, options);
    return engine().submit(std::move(request)).finish();
  }

  void dump_stages(Request& request, const TranscribeOptions& options) {
    std::vector<float> prompt;
    prompt.reserve(request.prompt.tokens.size());
    for (const Token token : request.prompt.tokens) prompt.push_back(static_cast<float>(std::max(token, -1)));
    options.on_tensor("prompt", {std::ssize(prompt)}, prompt);
    engine().run([&](DecoderSession& session) {
      const std::vector<float> features = session.audio_encoder()->features(*request.prompt.clips[0].samples);
      options.on_tensor("features", {std::ssize(features) / window().mel.bins, window().mel.bins}, features);
      options.on_tensor("encoder", {request.prompt.clips[0].tokens, window().width},
                        session.audio_encoder()->embed(features));
    });
    const auto take = [&options, vocabulary = engine().model().vocabulary()](std::span<const float> logits) {
      options.on_tensor("logits", {std::ssize(logits) / vocabulary, vocabulary}, logits);
    };
    request.logits = {0, std::ssize(prompt), take};
  }
};

}  // namespace

int64_t prompted_context(const DecoderModel& model) {
  const int64_t prompt = model.audio_window().value().tokens_for(kPieceSamples) + kControlTokens;
  if (prompt >= model.context_limit()) {
    refuse("{}: {} s of audio take {} tokens, and its context holds {}. Use a model with a longer one",
           model.artifact().file().path().string(), audio::seconds_of(kPieceSamples), prompt,
           model.context_limit());
  }
  return std::min(prompt + kPieceTokens, model.context_limit());
}

std::unique_ptr<Transcriber> make_prompted_transcriber(Engine& engine) {
  return std::make_unique<PromptedTranscriber>(engine);
}

}  // namespace ingot
