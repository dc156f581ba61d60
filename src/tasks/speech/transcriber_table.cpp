#include "tasks/speech/transcriber_table.h"

#include "artifact/task_kind.h"
#include "base/error.h"

namespace ingot {
namespace {

decltype(&make_transcriber) loop_for(const Artifact& artifact) {
  switch (task_kind(artifact)) {
    case TaskKind::kTranscribeWindows: return make_windowed_transcriber;
    case TaskKind::kTranscribeTransducer: return make_transducer_transcriber;
    case TaskKind::kTranscribePrompted: return make_prompted_transcriber;
    case TaskKind::kTranscribeStream: return make_streaming_transcriber;
    case TaskKind::kCall:
      refuse("{}: does not transcribe. Run it on tensors with `ingot call`", artifact.file().path().string());
    case TaskKind::kGenerate: break;
  }
  refuse("{} takes only text. Use `ingot run`, or a speech model such as openai/whisper-small",
         artifact.task()["name"].as_string("name"));
}

}  // namespace

std::unique_ptr<Transcriber> make_transcriber(const Artifact& artifact, const BackendOpener& open) {
  const auto make = loop_for(artifact);
  bool opening_device = false;
  try {
    return make(artifact, [&](int64_t bytes_needed) {
      opening_device = true;
      std::unique_ptr<Backend> backend = open(bytes_needed);
      opening_device = false;
      return backend;
    });
  } catch (const InputError& error) {
    const std::string origin = artifact.file().path().string();
    if (opening_device || std::string_view(error.what()).starts_with(origin)) throw;
    refuse("{}: {}", origin, error.what());
  }
}

int64_t transcriber_memory(const Artifact& artifact) {
  // Only the loop knows how much state it keeps, so it is made up to the point where it asks for a device.
  struct Request : std::exception {
    explicit Request(int64_t needed) : bytes(needed) {}
    int64_t bytes;
  };
  try {
    make_transcriber(artifact, [](int64_t bytes) -> std::unique_ptr<Backend> { throw Request(bytes); });
  } catch (const Request& request) {
    return request.bytes;
  }
  return 0;
}

}  // namespace ingot
