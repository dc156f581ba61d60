#include "artifact/task_kind.h"

#include <array>

#include "artifact/artifact.h"
#include "base/error.h"
#include "base/strings.h"

namespace ingot {
namespace {

// In the order of the enumerators.
constexpr std::array kNames = {"generate",
                               "call",
                               "transcribe_windows",
                               "transcribe_transducer",
                               "transcribe_prompted",
                               "transcribe_stream",
                               "embed",
                               "rerank"};

}  // namespace

std::string_view name_of(TaskKind kind) { return kNames[static_cast<size_t>(kind)]; }

TaskKind task_kind(const Artifact& artifact) {
  const Json& stored = artifact.task()["kind"];
  for (size_t index = 0; index < kNames.size(); ++index) {
    if (stored == Json(kNames[index])) return static_cast<TaskKind>(index);
  }
  refuse("{}: has the task {:.60}, and this Ingot knows {}. Update Ingot", artifact.file().path().string(),
         stored.dump(), join({kNames.begin(), kNames.end()}, ", "));
}

void refuse_task(const Artifact& artifact, std::string_view work) {
  const TaskKind kind = task_kind(artifact);
  const std::string origin = artifact.file().path().string();
  if (kind == TaskKind::kCall)
    refuse("{}: does not {}. Run it on tensors with `ingot call`, or give a language model its --tokenizer",
           origin, work);
  if (pools(kind))
    refuse("{0}: does not {1}. It is a model for `ingot {2}` and /v1/{3}", origin, work, name_of(kind),
           kind == TaskKind::kEmbed ? "embeddings" : "rerank");
  if (!generates(kind))
    refuse("{}: only turns speech into text. Use `ingot transcribe` with an audio file", origin);
  refuse("{}: does not {}, but generates text. Use `ingot run`, or a model made for that", origin, work);
}

}  // namespace ingot
