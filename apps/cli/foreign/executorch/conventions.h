// What ExecuTorch's command lines mean beyond their flags: where files go, and what a prompt is.
#pragma once

#include "cli/commands.h"
#include "cli/flags/model_options.h"

namespace ingot::cli {

// Refuses an ExecuTorch program. For a .pte file that does not exist, gives the .ingot file in its place.
Path in_place_of_program(const Path& path);

// The command with the runners' defaults, unless it is in Ingot's own terms.
RunCommand with_runner_defaults(RunCommand command);

// The text between as many BOS and EOS as were asked for.
std::vector<Token> runner_prompt(const LanguageModel& model, const ModelFile& file, const RunnerFlags& flags,
                                 const std::string& text);

// Refuses the runners' flags that an answer cannot honour, and the features that Voxtral's runner takes in a
// .bin file, which would pass for samples.
void check_question_about_audio(const RunCommand& command);

// What a runner does with audio and no prompt.
TranscribeCommand as_transcription(const RunCommand& command);

}  // namespace ingot::cli
