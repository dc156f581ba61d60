// MTLBinaryArchive. Its file only lists the pipelines that it would hold.
#include <algorithm>
#include <fstream>

#include "resources.h"

namespace standin {
namespace {

std::string key_of(const PipelineDescriptor& descriptor) {
  require(descriptor.function != nullptr, "a pipeline's descriptor has no function");
  std::string key = descriptor.function->shader.kernel->name;
  for (const unsigned constant : descriptor.function->shader.constants) key += str(",{}", constant);
  return key;
}

Object* new_archive(const ArchiveDescriptor& descriptor, Object** error) {
  require(this_mac().version >= 1100, "archives came with macOS 11");
  std::set<std::string> pipelines;
  if (descriptor.url) {
    std::ifstream file(descriptor.url->path);
    for (std::string key; file >> key;) pipelines.insert(key);
    if (pipelines.empty() || fault("archive") == "unreadable") return failure(error, "Invalid archive");
  }
  auto* archive = new Archive;
  archive->pipelines = std::move(pipelines);
  return archive;
}

Object* find_pipeline(Device& device, const PipelineDescriptor& descriptor, Object** error) {
  require(descriptor.archives != nullptr, "a pipeline is to come from archives, and none is given");
  const bool is_held = std::ranges::any_of(descriptor.archives->items, [&](const auto& archive) {
    return as<Archive>(archive.get())->pipelines.contains(key_of(descriptor));
  });
  return is_held ? new_pipeline(device, descriptor.function->shader, error) : failure(error, "Archive miss");
}

Bool serialize(const Archive& archive, const Url& url, Object** error) {
  require(!archive.pipelines.empty(), "an empty archive cannot be serialized");
  if (fault("archive") == "unwritable") return failure(error, "Cannot write the archive") != nullptr;
  std::ofstream file(url.path);
  for (const std::string& key : archive.pipelines) file << key << '\n';
  return file.good();
}

}  // namespace

void define_archive_methods() {
  define("setUrl:", [](ArchiveDescriptor& self, Object* url) { self.url = hold<Url>(url); });
  define("newBinaryArchiveWithDescriptor:error:", [](Device& /*self*/, Object* descriptor, Object** error) {
    return new_archive(*as<ArchiveDescriptor>(descriptor), error);
  });
  define("addComputePipelineFunctionsWithDescriptor:error:",
         [](Archive& self, Object* descriptor, Object** /*error*/) -> Bool {
           self.pipelines.insert(key_of(*as<PipelineDescriptor>(descriptor)));
           return 1;
         });
  define("serializeToURL:error:",
         [](Archive& self, Object* url, Object** error) { return serialize(self, *as<Url>(url), error); });

  define("setComputeFunction:",
         [](PipelineDescriptor& self, Object* function) { self.function = hold<Function>(function); });
  define("setBinaryArchives:",
         [](PipelineDescriptor& self, Object* archives) { self.archives = hold<Array>(archives); });
  define("newComputePipelineStateWithDescriptor:options:reflection:error:",
         [](Device& self, Object* descriptor, uint64_t options, Object** reflection, Object** error) {
           constexpr uint64_t kFailOnMiss = 4;
           require(options == kFailOnMiss && reflection == nullptr, "only a search of archives is simulated");
           return find_pipeline(self, *as<PipelineDescriptor>(descriptor), error);
         });
}

}  // namespace standin
