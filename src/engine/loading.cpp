#include "engine/loading.h"

#include "artifact/text_task.h"

namespace ingot {

const Function& stored_function(const Artifact& artifact, std::string_view name) {
  const Function* found = artifact.module().find(name);
  if (found == nullptr) refuse("it has no function named {}", name);
  return *found;
}

std::optional<Tokenizer> stored_tokenizer(const Artifact& artifact) {
  const std::optional<Bytes> stored = artifact.asset(text_task::kTokenizerAsset);
  if (!stored) return std::nullopt;
  return Tokenizer::deserialize(*stored, artifact.file().path().string());
}

std::vector<Token> stored_ids(const Json& task, std::string_view key) {
  std::vector<Token> ids;
  for (const Json& id : task[key].as_array(key)) ids.push_back(static_cast<Token>(id.as_int(key)));
  return ids;
}

InstanceOptions with_mapped_weights(InstanceOptions options, const Artifact& artifact,
                                    const Backend& backend) {
  if (backend.is_asynchronous())
    options.after_loading = [&artifact](Bytes weight) { artifact.release(weight); };
  options.check_weights = [&artifact](bool reads_borrowed) { artifact.check_unchanged(reads_borrowed); };
  return options;
}

}  // namespace ingot
