#include "tasks/speech/transcriber.h"

#include "base/error.h"
#include "tasks/loading.h"

namespace ingot {
namespace {

int64_t resident_bytes(const Module& module, std::span<const int64_t> pages) {
  int64_t bytes = 0;
  for (const Weight& weight : module.weights) bytes += weight.bytes();
  for (const State& state : module.states) {
    if (std::cmp_greater_equal(state.group, pages.size())) refuse("it has more state than its task uses");
    bytes += state.page_bytes() * pages[state.group];
  }
  return bytes;
}

}  // namespace

SpeechSession::SpeechSession(const Artifact& artifact, const BackendOpener& open, std::vector<int64_t> pages,
                             int64_t working_bytes)
    : tokenizer_(stored_tokenizer(artifact)),
      backend_(open(resident_bytes(artifact.module(), pages) + working_bytes)),
      instance_(*backend_, artifact.module(), artifact.weights(),
                with_mapped_weights({.pages = std::move(pages)}, artifact, *backend_)) {}

const Function& SpeechSession::function(std::string_view name) const {
  const Function* found = instance_.module().find(name);
  if (found == nullptr) refuse("it has no function named {}", name);
  return *found;
}

}  // namespace ingot
