#include "artifact/task_kind.h"

#include <array>

#include "artifact/artifact.h"
#include "base/error.h"
#include "base/strings.h"

namespace ingot {
namespace {

// In the order of the enumerators.
constexpr std::array kNames = {
    "generate",         "call", "transcribe_windows", "transcribe_transducer", "transcribe_prompted",
    "transcribe_stream"};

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

}  // namespace ingot
