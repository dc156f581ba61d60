// Transcribes by asking a language model that hears. Long audio goes in pieces, cut where it is quiet.
#include "audio/pieces.h"
#include "base/notice.h"
#include "tasks/speech/prompted/listener.h"

namespace ingot {
namespace {

// Longer pieces would give the model more context, but cost memory and attention time for little gain.
constexpr size_t kPieceSamples = size_t{120} * audio::kSampleRate;
constexpr size_t kCutSearchSamples = size_t{15} * audio::kSampleRate;
// Twice what the fastest speech needs in a script of several tokens a word.
constexpr int64_t kPieceTokens = 3072;

double seconds(int64_t samples) { return static_cast<double>(samples) / audio::kSampleRate; }

class PromptedTranscriber : public Transcriber {
 public:
  PromptedTranscriber(const Artifact& artifact, const BackendOpener& open)
      : task_(artifact.task()), listener_(artifact, open, kPieceSamples, kPieceTokens) {}

  TranscriptSummary transcribe(audio::Source& source, const TranscribeOptions& options,
                               const SegmentHandler& on_segment) override {
    if (options.translate || options.word_timestamps || !options.prompt.empty() || options.delay_ms) {
      refuse(
          "this model takes none of --translate, --word-timestamps, --prompt and --delay. Leave them out; "
          "`ingot run --audio` can ask it for a translation");
    }
    const std::vector<Token> request = request_for(options.language);
    bool has_text = false;
    const int64_t samples = audio::for_each_piece(
        source, kPieceSamples, kCutSearchSamples, [&](std::span<const float> piece, int64_t start) {
          Segment segment{.start = seconds(start), .end = seconds(start + std::ssize(piece))};
          if (audio::is_audible(piece)) fill(segment, {piece.begin(), piece.end()}, request, options);
          if (has_text && !segment.text.empty() && segment.text[0] != ' ') segment.text.insert(0, " ");
          has_text = has_text || !segment.text.empty();
          if (!segment.tokens.empty()) on_segment(segment);
          if (options.on_progress) options.on_progress(segment.end);
        });
    return {options.language, seconds(samples)};
  }

 private:
  std::vector<Token> request_for(const std::string& language) const {
    std::vector<Token> request = listener_.tokens("after_request");
    if (!language.empty()) {
      if (language.size() != 2 ||
          !std::ranges::all_of(language, [](char c) { return c >= 'a' && c <= 'z'; })) {
        refuse("expected a two-letter language code, found '{}'. Use one such as en or de", language);
      }
      const std::string prefix = task_["language_prefix"].as_string("language_prefix");
      for (const Token token : listener_.encode(prefix + language)) request.push_back(token);
    }
    for (const Token token : listener_.tokens("transcribe")) request.push_back(token);
    return request;
  }

  void fill(Segment& segment, std::vector<float> piece, std::span<const Token> request,
            const TranscribeOptions& options) {
    const GenerateOptions greedy{.sampling = {.temperature = 0},
                                 .max_new_tokens = options.max_new_tokens.value_or(kPieceTokens),
                                 .stop_tokens = listener_.tokens("end_tokens")};
    const Generation generation = listener_.answer(std::move(piece), request, greedy, {}, options.on_tensor);
    if (generation.finish == Finish::kLength) {
      notice("The text from {:.0f} s to {:.0f} s was cut at {} tokens.", segment.start, segment.end,
             generation.tokens.size());
    }
    segment.tokens = generation.tokens;
    if (const Tokenizer* tokenizer = listener_.session().tokenizer())
      segment.text = tokenizer->decode(segment.tokens);
  }

  const Json& task_;
  Listener listener_;
};

}  // namespace

std::unique_ptr<Transcriber> make_prompted_transcriber(const Artifact& artifact, const BackendOpener& open) {
  return std::make_unique<PromptedTranscriber>(artifact, open);
}

}  // namespace ingot
