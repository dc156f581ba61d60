#include "hub/listing.h"

#include "base/error.h"
#include "hub/name.h"

namespace ingot::hub {

void add_files(Listing& listing, const Json& entries) {
  if (!entries.is_array()) fail("the hub's list of files is malformed. Check HF_ENDPOINT");
  for (const Json& entry : entries.as_array("files")) {
    if (entry["type"] != "file") continue;
    const Json& oid = entry["lfs"].is_object() ? entry["lfs"]["oid"] : entry["oid"];
    if (!entry["path"].is_string() || !entry["size"].is_int() || entry["size"].as_int("size") < 0 ||
        !oid.is_string()) {
      fail("the hub's list of files has a malformed entry: {:.200}. Check HF_ENDPOINT", entry.dump());
    }
    RemoteFile file{.path = entry["path"].as_string("path"),
                    .size = static_cast<uint64_t>(entry["size"].as_int("size")),
                    .digest = oid.as_string("oid")};
    if (file.digest.find_first_not_of('*') == std::string::npos) {
      file.digest.clear();
    } else if (!is_hexadecimal(file.digest, 40) && !is_hexadecimal(file.digest, 64)) {
      fail("the hub's list of files has a malformed checksum: {:.200}. Check HF_ENDPOINT", entry.dump());
    }
    if (is_safe_path(file.path)) listing[file.path] = file;
  }
}

Json to_json(const Listing& listing) {
  Json::Array entries;
  for (const auto& [path, file] : listing) {
    entries.emplace_back(
        Json::Object{{"type", "file"}, {"path", path}, {"size", file.size}, {"oid", file.digest}});
  }
  return entries;
}

}  // namespace ingot::hub
