// The description of a task that transcribes fixed windows of sound, with times written as tokens.
#pragma once

#include <map>

#include "artifact/artifact.h"
#include "audio/mel.h"
#include "text/sampler.h"

namespace ingot::windowed {

// Ids below `end` are text, and those from `first_timestamp` on are times, an audio position apart.
struct SpecialTokens {
  Token end = 0;
  Token start = 0;
  Token translate = 0;
  Token transcribe = 0;
  Token previous = 0;  // introduces the text before the window
  Token no_speech = 0;
  Token no_timestamps = 0;
  Token first_timestamp = 0;

  bool is_text(Token token) const { return token < end; }
  bool is_timestamp(Token token) const { return token >= first_timestamp; }
};

// What the checkpoint asks for where the caller does not.
struct Defaults {
  std::string language;  // empty to detect it
  bool translate = false;
  bool yields = false;  // whether a caller who names either sets both aside
};

// When a window's text looks wrong. The values are OpenAI's.
struct Thresholds {
  double most_compression = 2.4;
  double least_log_probability = -1;
  double likely_silence = 0.6;
};

// transformers' settings for a search among several texts.
struct BeamRules {
  // When the search ends, once there are as many whole texts as beams.
  enum class End : uint8_t { kAtOnce, kIfNoneIsBetterYet, kIfNoneCanBeBetter };

  int width = 1;
  double length_penalty = 1;  // a text's log-probability is divided by this power of its length
  End end = End::kIfNoneIsBetterYet;
  bool renormalizes = false;  // whether what is suppressed leaves its probability to the rest
};

struct Settings {
  static constexpr int64_t kFramesPerPosition = 2;

  // Refuses a description that contradicts itself.
  static Settings read(const Artifact& artifact);

  int64_t position_samples() const { return kFramesPerPosition * mel.hop; }
  int64_t window_samples() const { return audio_positions * position_samples(); }

  std::string name;
  audio::MelSettings mel;
  int64_t audio_positions = 0;
  int64_t context_limit = 0;
  int64_t vocabulary = 0;
  SpecialTokens tokens;
  std::map<std::string, Token> languages;  // empty if the model knows only English
  bool translates = false;
  bool is_quantized = false;  // some of its weights
  std::vector<Token> suppressed;
  std::vector<Token> suppressed_first;
  int64_t latest_first_timestamp = 0;  // in audio positions
  Defaults defaults;
  Thresholds thresholds;
  // Whether a window's text is the next one's prompt. Unless the checkpoint says, it is only where no
  // detector has cut the sound at its pauses.
  std::optional<bool> conditions_on_earlier;
  BeamRules beams;
  int64_t token_limit = 0;   // for each window
  SamplingOptions sampling;  // the checkpoint's penalties and rules
};

}  // namespace ingot::windowed
