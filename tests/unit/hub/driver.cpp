// Fetches the named model and prints its snapshot as JSON. The exit statuses are those of ingot.
#include <cstdio>

#include "base/error.h"
#include "base/json.h"
#include "hub/hub.h"

int main(int argc, char** argv) {
  using namespace ingot;
  try {
    const auto name = argc == 2 ? hub::parse_name(argv[1]) : std::nullopt;
    if (!name) refuse("usage: hub_driver OWNER/NAME");
    const hub::Snapshot snapshot = hub::fetch(*name);
    const Json result = Json::Object{{"folder", snapshot.folder.string()},
                                     {"commit", snapshot.commit},
                                     {"checkpoint", snapshot.checkpoint.string()}};
    std::puts(result.dump().c_str());
    return 0;
  } catch (const std::runtime_error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return dynamic_cast<const InputError*>(&error) != nullptr ? 2 : 1;
  }
}
