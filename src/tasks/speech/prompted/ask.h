// Questions about audio, for a model whose task is "transcribe_prompted".
#pragma once

#include "tasks/generate.h"
#include "tasks/speech/transcriber.h"

namespace ingot {

struct AudioAnswer {
  std::vector<Token> prompt;  // audio has the id -1
  Generation generation;
  std::string device;
};

// Reads the whole source. The model's end tokens are added to the options' stop tokens, unless `ignore_end`.
// `on_text` gets the answer in pieces of valid UTF-8, up to the first of `stop_strings`.
AudioAnswer ask_about_audio(const Artifact& artifact, const BackendOpener& open, audio::Source& source,
                            std::string_view question, GenerateOptions options, bool ignore_end,
                            const std::vector<std::string>& stop_strings,
                            const std::function<void(const std::string&)>& on_text);

}  // namespace ingot
