#include "tasks/speech/transcriber.h"

#include "artifact/text_task.h"
#include "base/error.h"

namespace ingot {
namespace {

std::optional<Tokenizer> stored_tokenizer(const Artifact& artifact) {
  const std::optional<Bytes> stored = artifact.asset(text_task::kTokenizerAsset);
  if (!stored) return std::nullopt;
  return Tokenizer::deserialize(*stored, artifact.file().path().string());
}

int64_t resident_bytes(const Module& module, std::span<const int64_t> pages) {
  int64_t bytes = 0;
  for (const Weight& weight : module.weights) bytes += weight.bytes();
  for (const State& state : module.states) {
    if (std::cmp_greater_equal(state.group, pages.size())) refuse("it has more state than its task uses");
    bytes += state.page_bytes() * pages[state.group];
  }
  return bytes;
}

InstanceOptions instance_options(const Artifact& artifact, const Backend& backend,
                                 std::vector<int64_t> pages) {
  InstanceOptions options{.pages = std::move(pages)};
  // A device of its own has copied the weights. The processor computes on the mapped pages.
  if (backend.is_asynchronous())
    options.after_loading = [&](Bytes weight) { artifact.file().release(weight); };
  return options;
}

}  // namespace

SpeechSession::SpeechSession(const Artifact& artifact, const BackendOpener& open, std::vector<int64_t> pages,
                             int64_t working_bytes)
    : tokenizer_(stored_tokenizer(artifact)),
      backend_(open(resident_bytes(artifact.module(), pages) + working_bytes)),
      instance_(*backend_, artifact.module(), artifact.weights(),
                instance_options(artifact, *backend_, std::move(pages))) {}

const Function& SpeechSession::function(std::string_view name) const {
  const Function* found = instance_.module().find(name);
  if (found == nullptr) refuse("it has no function named {}", name);
  return *found;
}

}  // namespace ingot
