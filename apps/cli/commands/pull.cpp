#include "base/strings.h"
#include "cli/commands.h"
#include "cli/render/output.h"

namespace ingot::cli {

void execute(const PullCommand& command) {
  if (!command.exporting.chat_template.empty())
    refuse("--chat-template is applied when a model is loaded. Give it to run, chat or serve");
  for (const std::string& name : command.models) {
    // With the layout that a later command without --device would choose.
    const ModelFile found = find_model(name, command.exporting, "auto");
    const std::string path = found.artifact->file().path().string();
    const size_t bytes = found.artifact->file().bytes().size();
    print_line("{}", command.json
                         ? Json(Json::Object{{"name", name}, {"file", path}, {"bytes", bytes}}).dump()
                         : str("{} is ready: {} in {}{}", name, human_bytes(bytes), path,
                               found.artifact->lenders().empty() ? "" : ", beside its checkpoint"));
  }
}

}  // namespace ingot::cli
