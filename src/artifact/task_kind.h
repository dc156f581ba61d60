// What an .ingot file is for. Each kind has a loop of its own under tasks/, and a file in tests/formats.
#pragma once

#include <cstdint>
#include <string_view>

namespace ingot {

class Artifact;

enum class TaskKind : uint8_t {
  kGenerate,
  kCall,
  kTranscribeWindows,
  kTranscribeTransducer,
  kTranscribePrompted,  // generates text too, with audio in the prompt
  kTranscribeStream,
  kEmbed,
  kRerank,
};

// As the task's `kind` spells it.
std::string_view name_of(TaskKind kind);
// Refuses a kind that this version does not know.
TaskKind task_kind(const Artifact& artifact);

inline bool generates(TaskKind kind) {
  return kind == TaskKind::kGenerate || kind == TaskKind::kTranscribePrompted;
}
// Whether it makes one row of numbers from each whole text.
inline bool pools(TaskKind kind) { return kind == TaskKind::kEmbed || kind == TaskKind::kRerank; }
inline bool transcribes(TaskKind kind) {
  return kind != TaskKind::kGenerate && kind != TaskKind::kCall && !pools(kind);
}

// Refuses to use the file for `work`, such as "generate text", and names the command that suits it.
[[noreturn]] void refuse_task(const Artifact& artifact, std::string_view work);

}  // namespace ingot
