#include "tasks/speech/transcriber_table.h"

#include <array>

#include "artifact/text_task.h"
#include "base/error.h"

namespace ingot {
namespace {

struct Loop {
  std::string_view kind;
  decltype(&make_transcriber) make;
};

constexpr auto kLoops = std::to_array<Loop>({
    {"transcribe_windows", make_windowed_transcriber},
    {"transcribe_transducer", make_transducer_transcriber},
    {text_task::kHearingKind, make_prompted_transcriber},
    {"transcribe_stream", make_streaming_transcriber},
});

}  // namespace

bool is_speech_model(const Artifact& artifact) {
  const Json& kind = artifact.task()["kind"];
  return kind.is_string() && kind.as_string("kind").starts_with("transcribe");
}

std::unique_ptr<Transcriber> make_transcriber(const Artifact& artifact, const BackendOpener& open) {
  const std::string origin = artifact.file().path().string();
  const Json& kind = artifact.task()["kind"];
  if (kind == Json(text_task::kKind)) {
    refuse("{} takes only text. Use `ingot run`, or a speech model such as openai/whisper-small",
           artifact.task()["name"].as_string("name"));
  }
  for (const Loop& loop : kLoops) {
    if (kind != Json(loop.kind)) continue;
    bool opening_device = false;
    try {
      return loop.make(artifact, [&](int64_t bytes_needed) {
        opening_device = true;
        std::unique_ptr<Backend> backend = open(bytes_needed);
        opening_device = false;
        return backend;
      });
    } catch (const InputError& error) {
      if (opening_device || std::string_view(error.what()).starts_with(origin)) throw;
      refuse("{}: {}", origin, error.what());
    }
  }
  refuse("{}: has the task {}, which this version of Ingot cannot transcribe with. See `ingot inspect`",
         origin, kind.dump());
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
