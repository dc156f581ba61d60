#include "base/file.h"

#include <array>
#include <mutex>
#include <system_error>

#include "base/error.h"
#include "base/partial_file.h"
#include "base/strings.h"
#include "os/environment.h"

namespace ingot {
namespace {

// Eight times the largest tokenizer. It also ends a pipe that would not end.
constexpr size_t kLongestText = 256 << 20;

std::mutex cache_folder_mutex;
Path chosen_cache_folder;

struct InputFile {
  os::File file;
  os::FileStatus status;
};

InputFile open_input(const Path& path) {
  try {
    os::File file(path, os::File::Mode::kRead);
    const os::FileStatus status = file.status();
    if (status.is_folder) refuse("{}: expected a file, found a folder. Name a file inside it", path.string());
    return {std::move(file), status};
  } catch (const std::system_error& error) {
    refuse("{}: cannot be opened: {}. Check the path and its permissions", path.string(),
           error.code().message());
  }
}

void refuse_lfs_pointer(const Path& path, std::string_view start) {
  if (start.starts_with("version https://git-lfs")) {
    refuse("{}: this is a Git LFS pointer, not the file itself. Run `git lfs pull` in its repository",
           path.string());
  }
}

std::string read_to_end(const Path& path, const InputFile& input) {
  const auto check_size = [&](size_t size) {
    if (size <= kLongestText) return;
    refuse("{}: holds over {} MiB, which is too much for a text. Check that it is the right file",
           path.string(), kLongestText >> 20);
  };
  check_size(input.status.size);
  std::string bytes;
  bytes.reserve(input.status.size);
  std::array<char, 65536> chunk{};
  try {
    while (const size_t count = input.file.read(chunk)) {
      check_size(bytes.size() + count);
      bytes.append(chunk.data(), count);
    }
  } catch (const std::system_error& error) {
    fail("{}: reading failed: {}", path.string(), error.code().message());
  }
  return bytes;
}

// Editors on Windows end lines with CR LF, and a model would read each CR as text.
std::string with_plain_line_ends(std::string_view text) {
  std::string plain;
  plain.reserve(text.size());
  for (size_t end = 0; (end = text.find("\r\n")) != std::string_view::npos; text.remove_prefix(end + 1))
    plain += text.substr(0, end);
  plain += text;
  return plain;
}

}  // namespace

MappedFile::MappedFile(Path path) : path_(std::move(path)) {
  const auto [file, status] = open_input(path_);
  if (!status.is_regular) refuse("{}: a pipe or device cannot be mapped. Save it as a file", path_.string());
  if (status.size == 0) return;
  try {
    std::array<char, 32> start{};
    refuse_lfs_pointer(path_, {start.data(), file.read_at(0, start)});
    mapping_ = os::Mapping(file, status.size);
  } catch (const std::system_error& error) {
    fail("{}: cannot be mapped into memory: {}", path_.string(), error.code().message());
  }
}

AtomicFile::AtomicFile(Path path) : path_(std::move(path)) {
  std::error_code ignored;
  if (std::filesystem::is_symlink(path_, ignored)) path_ = std::filesystem::weakly_canonical(path_);
  if (std::filesystem::exists(path_, ignored) && !std::filesystem::is_regular_file(path_, ignored)) {
    refuse("{}: exists and is not a plain file. Give a file name to write to", path_.string());
  }
  const Path folder = path_.has_parent_path() ? path_.parent_path() : ".";
  sweep_partial_files(folder);
  temporary_ = new_partial_file(folder);
  try {
    std::optional<os::File> unnamed = os::File::unnamed(folder);
    named_ = !unnamed;
    file_ = unnamed ? std::move(*unnamed) : os::File(temporary_, os::File::Mode::kCreate);
  } catch (const std::system_error& error) {
    refuse("{}: cannot be created: {}. Choose a folder that exists and is writable", path_.string(),
           error.code().message());
  }
  file_.lock();
}

AtomicFile::~AtomicFile() {
  file_ = {};
  if (std::error_code ignored; named_) std::filesystem::remove(temporary_, ignored);
}

void AtomicFile::write_at(uint64_t offset, Bytes bytes) const {
  try {
    file_.write_at(offset, as_text(bytes));
  } catch (const std::system_error& error) {
    fail("{}: writing failed: {}. Free some space or write elsewhere", path_.string(),
         error.code().message());
  }
}

void AtomicFile::commit() {
  try {
    file_.sync();
    if (!named_) file_.give_name(temporary_);
    named_ = true;
    os::replace_file(temporary_, path_);
    named_ = false;
  } catch (const std::system_error& error) {
    fail("{}: cannot be saved: {}", path_.string(), error.code().message());
  }
}

void write_file(const Path& path, Bytes bytes) {
  AtomicFile file(path);
  file.write_at(0, bytes);
  file.commit();
}

os::File temporary_file() {
  try {
    return os::File::temporary();
  } catch (const std::system_error& error) {
    fail("{}: cannot be written: {}. Set TMPDIR to a writable folder", os::temporary_folder().string(),
         error.code().message());
  }
}

std::string read_text_file(const Path& path) {
  const InputFile input = open_input(path);
  std::string text = read_to_end(path, input);
  refuse_lfs_pointer(path, text);
  // Zero bytes are valid UTF-8, but no text has them, and much of UTF-16 would pass but for them.
  if (const size_t bad = std::min(find_invalid_utf8(text), text.find('\0')); bad != kNowhere) {
    refuse(
        "{}: expected UTF-8 text, found the byte 0x{:02x} at offset {}. Save the file as UTF-8, not as "
        "UTF-16 (\"Unicode\") or in a code page",
        path.string(), static_cast<uint8_t>(text[bad]), bad);
  }
  if (constexpr std::string_view kMark = "\ufeff"; text.starts_with(kMark)) text.erase(0, kMark.size());
  if (input.status.is_regular && text.find('\r') != kNowhere) text = with_plain_line_ends(text);
  return text;
}

void set_cache_folder(const Path& folder) {
  const std::scoped_lock lock(cache_folder_mutex);
  chosen_cache_folder = folder;
}

Path cache_folder() {
  if (const std::scoped_lock lock(cache_folder_mutex); !chosen_cache_folder.empty())
    return chosen_cache_folder;
  if (const auto folder = environment("INGOT_CACHE")) return *folder;
  if (const auto folder = os::user_cache_folder()) return *folder / "ingot";
  refuse("there is no folder for Ingot's cache, since HOME is not set. Set INGOT_CACHE");
}

}  // namespace ingot
