#include "backends/gpu/metal/archive.h"

#include "base/partial_file.h"
#include "os/environment.h"

namespace ingot::gpu::metal {
namespace {

// Every start reads the whole file, so beyond this it begins again.
constexpr size_t kLargestArchive = 64 << 20;

Id url_of(const Path& path) {
  return api().url_of_file(api().find_class("NSURL"), to_ns_string(path.string()));
}

// An empty one if there is no URL. Null if Metal cannot read it.
Owned new_archive(Id device, Id url) {
  const Owned descriptor(api().make(api().find_class("MTLBinaryArchiveDescriptor")));
  if (url != nullptr) api().set_url(descriptor.get(), url);
  Id error = nullptr;
  return Owned(api().new_archive(device, descriptor.get(), &error));
}

Owned describe_pipeline(Id function) {
  Owned descriptor(api().make(api().find_class("MTLComputePipelineDescriptor")));
  api().set_function(descriptor.get(), function);
  return descriptor;
}

void discard(const Path& path) {
  std::error_code ignored;
  std::filesystem::remove(path, ignored);
}

}  // namespace

std::unique_ptr<Archive> Archive::open(const Adapter& adapter) {
  return adapter.is_apple_silicon ? std::make_unique<Archive>(adapter) : nullptr;
}

Archive::Archive(const Adapter& adapter)
    : device_(adapter.device.get()), file_(adapter.properties, "pipelines") {
  try {
    load();
  } catch (const std::runtime_error&) {
    loaded_.reset();
  }
}

Archive::~Archive() {
  if (!additions_.empty()) save();
  loaded_.reset();
  discard(unsealed_);
}

Owned Archive::find(Id function) const {
  if (!loaded_) return nullptr;
  const Api& mtl = api();
  const Owned descriptor = describe_pipeline(function);
  mtl.set_archives(descriptor.get(), mtl.array_with(mtl.find_class("NSArray"), loaded_.get()));
  Id error = nullptr;
  return Owned(mtl.new_described_pipeline(device_, descriptor.get(), kOnlyFromArchives, nullptr, &error));
}

// Only noted for now, since other threads may be reading the archive.
void Archive::add(Id function) {
  const std::scoped_lock lock(mutex_);
  additions_.push_back(retained(function));
}

void Archive::load() {
  const std::string saved = file_.read().value_or("");
  if (saved.empty()) return;
  for (const Path& left : abandoned_partial_files(os::temporary_folder())) discard(left);
  unsealed_ = new_partial_file(os::temporary_folder());
  lock_ = os::File(unsealed_, os::File::Mode::kCreate);
  lock_.lock();
  lock_.write_at(0, saved);
  const Pool pool;
  loaded_ = new_archive(device_, url_of(unsealed_));
}

void Archive::save() {
  const Pool pool;
  const Owned archive = loaded_ ? std::move(loaded_) : new_archive(device_, nullptr);
  if (!archive) return;
  Id error = nullptr;
  bool has_grown = false;
  for (const Owned& function : additions_)
    has_grown |= api().add_to_archive(archive.get(), describe_pipeline(function.get()).get(), &error) != 0;
  const Path written = new_partial_file(os::temporary_folder());
  try {
    if (has_grown && api().serialize(archive.get(), url_of(written), &error) != 0) {
      const MappedFile contents(written);
      file_.write(contents.bytes().size() <= kLargestArchive ? as_text(contents.bytes()) : "");
    }
  } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): the next start is only slower
  }
  discard(written);
}

}  // namespace ingot::gpu::metal
