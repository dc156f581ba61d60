#include "os/posix/cgroup.h"

#include <algorithm>
#include <fstream>
#include <sstream>
#include <vector>

namespace ingot::os {
namespace {

std::vector<std::string> parts_of(std::istream&& text, char separator) {
  std::vector<std::string> parts;
  for (std::string part; std::getline(text, part, separator);) parts.push_back(part);
  return parts;
}

std::vector<std::string> lines_of(const Path& path) { return parts_of(std::ifstream(path), '\n'); }

// 0 if the file is missing, or says "max".
int64_t number_in(const Path& path, int skipped = 0) {
  std::ifstream file(path);
  int64_t number = 0;
  while (file >> number && skipped-- > 0) continue;
  return file ? number : 0;
}

bool lists(const std::string& list, std::string_view name) {
  const std::vector<std::string> names = parts_of(std::istringstream(list), ',');
  return std::ranges::find(names, name) != names.end();
}

// The process's group in the hierarchy that has this controller. Version 2's one hierarchy names none.
std::optional<Path> own_group(const Path& root, std::string_view controller) {
  for (const std::string& line : lines_of(root / "proc/self/cgroup")) {  // number:controllers:path
    const size_t first = line.find(':'), second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string controllers = line.substr(first + 1, second - first - 1);
    if (controller.empty() ? controllers.empty() : lists(controllers, controller))
      return line.substr(second + 1);
  }
  return std::nullopt;
}

// The folders of that group and of those above it, as far up as the hierarchy is mounted.
std::vector<Path> groups_above(const Path& root, std::string_view controller) {
  const std::optional<Path> own = own_group(root, controller);
  if (!own) return {};
  for (const std::string& line : lines_of(root / "proc/self/mountinfo")) {
    // Two ids, the device, the group that is mounted, where, and so on to: the type, the source, the options.
    const std::vector<std::string> fields = parts_of(std::istringstream(line), ' ');
    if (fields.size() < 10) continue;
    const std::string_view type = fields[fields.size() - 3];
    if (controller.empty() ? type != "cgroup2" : type != "cgroup" || !lists(fields.back(), controller))
      continue;
    std::vector<Path> folders = {root / Path(fields[4]).relative_path()};
    for (const Path& name : own->lexically_relative(fields[3])) {
      if (name == "..") break;
      if (name != ".") folders.push_back(folders.back() / name);
    }
    return folders;
  }
  return {};
}

void tighten(std::optional<int64_t>& limit, int64_t other) { limit = std::min(limit.value_or(other), other); }

}  // namespace

CgroupLimits cgroup_limits(const Path& root) {
  CgroupLimits limits;
  // Cached files count against a limit too, but give way.
  const auto memory = [&](const Path& group, const char* limit_file, std::string_view used) {
    if (const int64_t limit = number_in(group / limit_file); limit > 0)
      tighten(limits.free_bytes,
              std::max<int64_t>(limit - listed_number(group / "memory.stat", used).value_or(0), 0));
  };
  const auto time = [&](int64_t quota, int64_t period) {
    if (quota > 0 && period > 0) tighten(limits.cores, (quota + period - 1) / period);
  };
  for (const Path& group : groups_above(root, "")) {
    memory(group, "memory.max", "anon");
    memory(group, "memory.high", "anon");
    time(number_in(group / "cpu.max"), number_in(group / "cpu.max", 1));
  }
  for (const Path& group : groups_above(root, "memory")) memory(group, "memory.limit_in_bytes", "total_rss");
  for (const Path& group : groups_above(root, "cpu"))
    time(number_in(group / "cpu.cfs_quota_us"), number_in(group / "cpu.cfs_period_us"));
  return limits;
}

std::optional<int64_t> listed_number(const Path& path, std::string_view key) {
  std::ifstream file(path);
  std::string name, rest;
  for (int64_t number = 0; file >> name >> number; std::getline(file, rest)) {
    if (name == key) return number;
  }
  return std::nullopt;
}

}  // namespace ingot::os
