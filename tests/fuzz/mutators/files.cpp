#include <algorithm>

#include "artifact/file_kind.h"
#include "base/error.h"
#include "base/numeric.h"
#include "compiler/readers/pickle/archives.h"
#include "mutators/mutators.h"

namespace ingot::fuzz {
namespace {

using Files = std::vector<std::pair<std::string, std::string>>;

std::string little_endian(uint64_t number, size_t bytes) {
  return {reinterpret_cast<const char*>(&number), bytes};
}

// Without the checksums, which Ingot does not read.
std::string write_zip(const Files& files) {
  const auto zeros = [](size_t count) { return std::string(count, '\0'); };
  std::string zip, directory;
  for (const auto& [name, contents] : files) {
    const std::string size = little_endian(contents.size(), 4), name_size = little_endian(name.size(), 2);
    directory += str("PK\1\2{}{}{}{}{}{}{}", zeros(16), size, size, name_size, zeros(12),
                     little_endian(zip.size(), 4), name);
    zip += str("PK\3\4{}{}{}{}{}{}{}", zeros(14), size, size, name_size, zeros(2), name, contents);
  }
  const std::string count = little_endian(files.size(), 2);
  return str("{}{}PK\5\6{}{}{}{}{}{}", zip, directory, zeros(4), count, count,
             little_endian(directory.size(), 4), little_endian(zip.size(), 4), zeros(2));
}

std::string write_tar(const Files& files) {
  constexpr int64_t kBlockBytes = 512;
  std::string tar;
  for (const auto& [name, contents] : files) {
    std::string header = name;
    header.resize(124);
    header += str("{:011o}", contents.size());
    header.resize(257);
    header += "ustar";
    header.resize(kBlockBytes);
    tar += header + contents;
    tar.resize(round_up(std::ssize(tar), kBlockBytes));
  }
  return tar;
}

// Raw numbers and version marks are seldom worth a change.
double interest_of(const std::pair<std::string, std::string>& file) {
  const auto& [name, contents] = file;
  if (name.find("models/") != std::string::npos || name == "config.json" || name == "params.json") return 100;
  const bool is_structured = name.substr(name.rfind('/') + 1).find('.') != std::string::npos;
  return is_structured && contents.size() > 20 ? 40 : 0.5;
}

Files mutate_member(const Members& members, Random& random) {
  Files files;
  for (const auto& [name, contents] : members) files.emplace_back(name, as_text(contents));
  if (files.empty()) return files;
  std::vector<double> interest(files.size());
  std::ranges::transform(files, interest.begin(), interest_of);
  const auto chosen = files.begin() + std::discrete_distribution(interest.begin(), interest.end())(random);
  if (one_in(random, 60)) {
    files.erase(chosen);
  } else {
    chosen->second = mutate_file(chosen->second, random);
  }
  return files;
}

std::string mutate_safetensors(const std::string& file, Random& random) {
  const auto size = load<uint32_t>(as_bytes(file).data());
  const std::string header = mutate_json(Json::parse(file.substr(8, size), ""), random).dump();
  return little_endian(header.size(), 8) + header + file.substr(std::min(file.size(), size_t{8} + size));
}

// Binary formats start with their structure, and most of what follows is weights.
std::string mutate_start(const std::string& file, Random& random) {
  const size_t size = std::min(file.size(), size_t{256} << random() % 7);
  return mutate_bytes(file.substr(0, size), one_in(random, 3)) + file.substr(size);
}

std::string mutate_structure(const std::string& file, Random& random) {
  const Bytes bytes = as_bytes(file);
  if (is_tar(bytes)) return write_tar(mutate_member(tar_members(bytes, ""), random));
  switch (kind_of(bytes)) {
    case FileKind::kIngot: return mutate_ingot(file, random);
    case FileKind::kZip: return write_zip(mutate_member(zip_members(bytes, ""), random));
    case FileKind::kSafetensors: return mutate_safetensors(file, random);
    case FileKind::kJson: return mutate_json(Json::parse(file, ""), random).dump();
    case FileKind::kGguf: return mutate_start(file, random);
    default: return one_in(random, 2) ? mutate_start(file, random) : mutate_bytes(file);
  }
}

}  // namespace

std::string mutate_file(const std::string& file, Random& random) {
  try {
    return one_in(random, 12) ? mutate_bytes(file, one_in(random, 2)) : mutate_structure(file, random);
  } catch (const InputError&) {
    return mutate_bytes(file);
  }
}

}  // namespace ingot::fuzz
