#include "cli/commands.h"
#include "cli/render/output.h"

namespace ingot::cli {

void execute(const InspectCommand& command) {
  print(inspect_model(command.model.model, command.model, command));
}

}  // namespace ingot::cli
