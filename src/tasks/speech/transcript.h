// What is asked of a speech model, and what it gives.
#pragma once

#include <functional>

#include "engine/request.h"

namespace ingot {

// Times are in seconds from the start of the source. Text keeps its leading space, so that pieces
// concatenate. A confidence is the geometric mean of the probabilities that the model gave to the tokens.
struct Word {
  double start = 0;
  double end = 0;
  std::string text;
  std::optional<float> confidence;
  size_t first_token = 0;  // among its segment's
};

// How the window of sound that a segment came from was decoded, by a model that has windows.
struct WindowReport {
  double start = 0;
  float temperature = 0;
  double mean_log_probability = 0;
  double compression_ratio = 0;
  float no_speech_probability = 0;
};

struct Segment {
  double start = 0;
  double end = 0;
  std::string text;  // empty if the model has no tokenizer
  std::vector<Token> tokens;
  std::vector<Word> words;   // if the options ask for them
  std::vector<Word> pieces;  // the same for each token, from a model that times those
  std::optional<float> confidence;
  std::optional<WindowReport> window;
  std::optional<int> channel;  // from 0, where channels are transcribed apart

  // The segment of its words from `first` up to `last`, of which there is at least one.
  Segment part(size_t first, size_t last) const;
  // Takes in the one that follows it.
  void extend(const Segment& next);
};

// The confidence of tokens with these log-probabilities. Nothing for none.
std::optional<float> confidence_of(std::span<const float> log_probabilities);

// The text's bytes over those that zlib makes of them. Speech stays below 2.4, and a loop does not.
double compression_ratio(std::string_view text);

struct TranscribeOptions {
  // A code such as "de" or "de-AT". Empty is the checkpoint's, if it names one, and "auto" detects it.
  std::string language;
  bool translate = false;  // into English
  bool timestamps = true;  // false lets a model that writes times as tokens go without them
  bool word_timestamps = false;
  bool subtitles = false;   // gives words their times too, or estimates if the model has none
  bool confidence = false;  // also where it costs a little time
  std::string prompt;       // text that is taken to precede the audio
  std::string hotwords;     // names and terms to favour, between commas
  std::optional<int> delay_ms;
  bool live = false;                      // hand on words as soon as they are known
  bool vad = true;                        // find the speech first, and leave out the rest
  std::optional<int64_t> max_new_tokens;  // for each window or piece
  int beam_size = 0;                      // 0 is the checkpoint's
  float temperature = 0;                  // of the first attempt, for a model that draws
  bool fallback = true;                   // decode a window that looks wrong again, at a higher temperature
  std::shared_ptr<const Origin> origin;   // as in Request

  // Either may be empty. Tensors ("features", "encoder", "logits") are for comparing stages with a reference,
  // so the model then gets all the sound, whatever `vad` says.
  std::function<void(std::string_view name, const Shape& shape, std::span<const float> values)> on_tensor;
  std::function<void(double seconds_done)> on_progress;

  bool finds_speech() const { return vad && !on_tensor; }
  bool wants_words() const { return word_timestamps || subtitles; }
  // The language without its region, in lower case. Empty for "auto".
  std::string language_code() const;
};

struct TranscriptSummary {
  std::string language;  // empty if the model does not tell
  double audio_seconds = 0;
  bool translated = false;     // as asked, or by the checkpoint's default
  double skipped_seconds = 0;  // in which the detector found no speech
  double skipped_sound = 0;    // the seconds of those that were not silent
};

using SegmentHandler = std::function<void(const Segment&)>;

}  // namespace ingot
