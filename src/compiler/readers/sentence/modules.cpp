#include "compiler/readers/sentence/modules.h"

#include <algorithm>

#include "base/error.h"

namespace ingot {

Path SentenceModule::weights() const {
  const Path usual = folder / "model.safetensors", older = folder / "pytorch_model.bin";
  return !exists(usual) && exists(older) ? older : usual;
}

SentenceFiles::SentenceFiles(const Path& folder) : list(folder / "modules.json") {
  if (!exists(list)) return;
  const auto read = [&](const Path& file) { return Config::read_optional(paths.emplace_back(file)); };
  paths.push_back(list);
  model = read(folder / "config_sentence_transformers.json");
  for (const char* family : {"bert", "roberta", "distilbert", "xlm-roberta"}) {
    if (transformer.members().empty()) transformer = read(folder / str("sentence_{}_config.json", family));
  }
  const Json entries = Json::read(list);
  for (const Json& each : entries.as_array(list.string())) {
    const Config entry(each, list.string());
    const std::string type = entry.text("type");
    const Path place = entry.text("path", "");
    if (place.has_parent_path() || place == "..") entry.reject("path", "a folder beside it");
    // A publisher's own class may bear a usual name and do anything.
    SentenceModule module{
        type.starts_with("sentence_transformers.") ? type.substr(type.rfind('.') + 1) : type, folder / place};
    if (module.type == "Transformer" && place.empty() && modules.empty()) continue;
    if (!place.empty()) module.config = read(module.folder / "config.json");
    if (module.type == "Dense") paths.push_back(module.weights());
    modules.push_back(std::move(module));
  }
}

bool SentenceFiles::has(std::string_view type) const {
  return std::ranges::count(modules, type, &SentenceModule::type) > 0;
}

}  // namespace ingot
