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
};

// As the task's `kind` spells it.
std::string_view name_of(TaskKind kind);
// Refuses a kind that this version does not know.
TaskKind task_kind(const Artifact& artifact);

inline bool generates(TaskKind kind) {
  return kind == TaskKind::kGenerate || kind == TaskKind::kTranscribePrompted;
}
inline bool transcribes(TaskKind kind) { return kind != TaskKind::kGenerate && kind != TaskKind::kCall; }

}  // namespace ingot
