#include "backends/gpu/cache_file.h"

#include "artifact/hash.h"
#include "backends/gpu/shaders/table.h"
#include "base/error.h"

namespace ingot::gpu {
namespace {

uint64_t hash_of_shaders() {
  static const uint64_t kHash = [] {
    Hasher hasher;
    for (const Shader& shader : all_shaders()) {
      hasher.add(std::as_bytes(shader.spirv));
      hasher.add(std::as_bytes(shader.optimized));
      hasher.add(as_bytes(shader.glsl));
    }
    hasher.add(as_bytes(msl_prelude(kSubgroups | kMatrixUnits | kBfloat)));
    return hasher.finish();
  }();
  return kHash;
}

}  // namespace

// The name leaves out the driver and the build, so that an update replaces the old file.
CacheFile::CacheFile(const Properties& device, std::string_view extension)
    : name_(str(
          "{:016x}.{}",
          hash_of(as_bytes(str("{} {} {}", static_cast<int>(device.platform), device.name, device.features))),
          extension)),
      key_(str("{} {} {} {} {} {} {} {} {}", device.driver, device.identity, device.shared_memory,
               device.largest_group, device.subgroup_size, device.compute_units, INGOT_VERSION,
               device.tuning.to_json().dump(), hash_of_shaders())) {}

std::optional<std::string> CacheFile::read() const {
  try {
    const MappedFile file(path());
    const std::string_view text = as_text(file.bytes());
    const std::string_view contents = text.substr(text.find('\n') + 1);
    if (!text.starts_with(seal(contents))) return std::nullopt;
    return std::string(contents);
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
}

bool CacheFile::write(std::string_view contents) const {
  try {
    std::filesystem::create_directories(path().parent_path());
    write_file(path(), as_bytes(seal(contents).append(contents)));
    return true;
  } catch (const std::runtime_error&) {
    return false;
  }
}

Path CacheFile::path() const { return cache_folder() / "gpu" / name_; }

// The file's first line.
std::string CacheFile::seal(std::string_view contents) const {
  return str("{:016x} {:016x}\n", hash_of(as_bytes(key_)), hash_of(as_bytes(contents)));
}

}  // namespace ingot::gpu
