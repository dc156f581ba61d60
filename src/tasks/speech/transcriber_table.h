#pragma once

#include "tasks/speech/transcriber.h"

namespace ingot {

// The loop for the artifact's kind of task. Refuses a model that does not transcribe.
std::unique_ptr<Transcriber> make_transcriber(const Artifact& artifact, const BackendOpener& open);

// The bytes that the loop would ask a device for.
int64_t transcriber_memory(const Artifact& artifact);

}  // namespace ingot
