#include "base/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "base/error.h"
#include "base/partial_file.h"
#include "base/strings.h"

namespace ingot {
namespace {

// Eight times the largest tokenizer. It also ends a pipe that would not end.
constexpr size_t kLongestText = 256 << 20;

std::string last_error() { return std::generic_category().message(errno); }

class InputFile {
 public:
  explicit InputFile(const Path& path) : descriptor_(::open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
    if (descriptor_ < 0) {
      refuse("{}: cannot be opened: {}. Check the path and its permissions", path.string(), last_error());
    }
    if (::fstat(descriptor_, &status_) != 0 || S_ISDIR(status_.st_mode)) {
      ::close(descriptor_);
      refuse("{}: expected a file, found a folder. Name a file inside it", path.string());
    }
  }
  ~InputFile() { ::close(descriptor_); }
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;

  int descriptor() const { return descriptor_; }
  size_t size() const { return static_cast<size_t>(status_.st_size); }
  bool is_regular() const { return S_ISREG(status_.st_mode); }

 private:
  int descriptor_;
  struct stat status_{};
};

void refuse_lfs_pointer(const Path& path, std::string_view start) {
  if (start.starts_with("version https://git-lfs")) {
    refuse("{}: this is a Git LFS pointer, not the file itself. Run `git lfs pull` in its repository",
           path.string());
  }
}

std::string from_utf16(const Path& path, std::string_view bytes) {
  const size_t high = bytes[0] == '\xfe' ? 0 : 1;
  const auto unit = [&](size_t at) -> char32_t {
    if (at + 1 >= bytes.size()) refuse("{}: its UTF-16 text is cut short. Save it as UTF-8", path.string());
    return static_cast<uint8_t>(bytes[at + high]) << 8 | static_cast<uint8_t>(bytes[at + 1 - high]);
  };
  std::string text;
  for (size_t at = 2; at < bytes.size(); at += 2) {
    char32_t point = unit(at);
    if ((point & 0xfc00) == 0xd800 && (unit(at + 2) & 0xfc00) == 0xdc00) {
      at += 2;
      point = 0x10000 + ((point & 0x3ff) << 10) + (unit(at) & 0x3ff);
    }
    append_utf8(text, point);
  }
  return text;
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
  const InputFile file(path_);
  if (!file.is_regular()) refuse("{}: a pipe or device cannot be mapped. Save it as a file", path_.string());
  std::array<char, 32> start{};
  if (::pread(file.descriptor(), start.data(), start.size(), 0) <= 0) return;
  refuse_lfs_pointer(path_, {start.data(), start.size()});
  void* data = ::mmap(nullptr, file.size(), PROT_READ, MAP_SHARED, file.descriptor(), 0);
  if (data == MAP_FAILED) fail("{}: cannot be mapped into memory: {}", path_.string(), last_error());
  bytes_ = {static_cast<const std::byte*>(data), file.size()};
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) ::munmap(const_cast<std::byte*>(bytes_.data()), bytes_.size());
}

void MappedFile::release(Bytes range) const {
  if (range.empty()) return;
  const auto page = static_cast<size_t>(::sysconf(_SC_PAGESIZE));
  const size_t slack = static_cast<size_t>(range.data() - bytes_.data()) % page;
  ::madvise(const_cast<std::byte*>(range.data() - slack), range.size() + slack, MADV_DONTNEED);
}

AtomicFile::AtomicFile(Path path) : path_(std::move(path)) {
  std::error_code ignored;
  if (std::filesystem::is_symlink(path_, ignored)) path_ = std::filesystem::weakly_canonical(path_);
  if (std::filesystem::exists(path_, ignored) && !std::filesystem::is_regular_file(path_, ignored)) {
    refuse("{}: exists and is not a plain file. Give a file name to write to", path_.string());
  }
  const Path folder = path_.has_parent_path() ? path_.parent_path() : ".";
  for (const Path& file : abandoned_partial_files(folder)) ::unlink(file.c_str());
  temporary_ = new_partial_file(folder);
#ifdef O_TMPFILE
  // A file without a name vanishes even if the process is killed. Naming it later needs /proc.
  if (::access("/proc/self/fd", X_OK) == 0) {
    descriptor_ = ::open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
  }
#endif
  if (descriptor_ < 0) {
    descriptor_ = ::open(temporary_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
    named_ = true;
  }
  if (descriptor_ < 0) {
    refuse("{}: cannot be created: {}. Choose a folder that exists and is writable", path_.string(),
           last_error());
  }
  claim_partial_file(descriptor_);
}

AtomicFile::~AtomicFile() {
  ::close(descriptor_);
  if (named_) ::unlink(temporary_.c_str());
}

void AtomicFile::write_at(uint64_t offset, Bytes bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = ::pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) {
      fail("{}: writing failed: {}. Free some space or write elsewhere", path_.string(), last_error());
    }
    bytes = bytes.subspan(written);
    offset += written;
  }
}

void AtomicFile::commit() {
  const auto check = [&](int result) {
    if (result != 0) fail("{}: cannot be saved: {}", path_.string(), last_error());
  };
  check(::fsync(descriptor_));
  if (!named_) {
    const std::string source = str("/proc/self/fd/{}", descriptor_);
    check(::linkat(AT_FDCWD, source.c_str(), AT_FDCWD, temporary_.c_str(), AT_SYMLINK_FOLLOW));
    named_ = true;
  }
  check(::rename(temporary_.c_str(), path_.c_str()));
  named_ = false;
}

void write_file(const Path& path, Bytes bytes) {
  AtomicFile file(path);
  file.write_at(0, bytes);
  file.commit();
}

std::string read_text_file(const Path& path) {
  const InputFile file(path);
  std::string text;
  const auto check_size = [&](size_t size) {
    if (size <= kLongestText) return;
    refuse("{}: holds over {} MiB, which is too much for a text. Check that it is the right file",
           path.string(), kLongestText >> 20);
  };
  check_size(file.size());
  text.reserve(file.size());
  std::array<char, 65536> chunk{};
  while (const ssize_t count = ::read(file.descriptor(), chunk.data(), chunk.size())) {
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail("{}: reading failed: {}", path.string(), last_error());
    check_size(text.size() + count);
    text.append(chunk.data(), count);
  }
  refuse_lfs_pointer(path, text);
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    text = from_utf16(path, text);
  } else if (text.starts_with("\xef\xbb\xbf")) {
    text.erase(0, 3);
  }
  // Zero bytes are valid UTF-8, but in a text file they mean UTF-16 without its mark, or UTF-32.
  const size_t bad = std::min(find_invalid_utf8(text), text.find('\0'));
  if (bad != std::string::npos) {
    refuse("{}: expected UTF-8 text, found the byte 0x{:02x} at offset {}. Save the file as UTF-8",
           path.string(), static_cast<uint8_t>(text[bad]), bad);
  }
  if (file.is_regular() && text.find('\r') != std::string::npos) text = with_plain_line_ends(text);
  return text;
}

Path cache_folder() {
  if (const auto folder = environment("INGOT_CACHE")) return *folder;
  if (const auto folder = environment("XDG_CACHE_HOME")) return Path(*folder) / "ingot";
  if (const auto home = environment("HOME")) return Path(*home) / ".cache" / "ingot";
  refuse("there is no folder for Ingot's cache, since HOME is not set. Set INGOT_CACHE");
}

}  // namespace ingot
