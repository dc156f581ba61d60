#include "compiler/readers/pickle/archives.h"

#include <zlib.h>

#include <charconv>

#include "base/byte_cursor.h"
#include "base/numeric.h"

namespace ingot {
namespace {

constexpr size_t kTarBlock = 512;
constexpr uint64_t kSeeZip64 = 0xffffffff;

ByteCursor cursor_at(Bytes archive, uint64_t offset, std::string_view signature, std::string_view origin) {
  ByteCursor cursor(archive, origin);
  cursor.take(offset);
  if (cursor.text(signature.size()) != signature) cursor.refuse_damaged();
  return cursor;
}

// The number of entries in the central directory, and its offset.
std::pair<uint64_t, uint64_t> find_directory(Bytes archive, std::string_view origin) {
  constexpr size_t kLocatorBytes = 20;
  constexpr size_t kLongestEnd = 22 + 0xffff;  // the last record, with its comment
  const size_t tail = archive.size() - std::min(archive.size(), kLongestEnd);
  const size_t end = tail + std::min(as_text(archive).substr(tail).rfind("PK\5\6"), kLongestEnd);
  ByteCursor record = cursor_at(archive, end, "PK\5\6", origin);
  if (end >= kLocatorBytes && as_text(archive).substr(end - kLocatorBytes).starts_with("PK\6\7")) {
    const uint64_t at = cursor_at(archive, end - kLocatorBytes + 8, "", origin).number(8);
    record = cursor_at(archive, at, "PK\6\6", origin);
    record.take(28);
    const uint64_t count = record.number(8);
    record.take(8);
    return {count, record.number(8)};
  }
  record.take(6);
  const uint64_t count = record.number(2);
  record.take(4);
  return {count, record.number(4)};
}

std::vector<std::byte> inflate_member(Bytes packed, uint64_t size, const ByteCursor& origin) {
  constexpr uint64_t kMostGrowth = 1032;  // that the format allows
  if (size > UINT32_MAX || packed.size() > UINT32_MAX || size > kMostGrowth * packed.size())
    origin.refuse_damaged();
  std::vector<std::byte> contents(size);
  z_stream stream{.next_in = reinterpret_cast<Bytef*>(const_cast<std::byte*>(packed.data())),
                  .avail_in = static_cast<uInt>(packed.size()),
                  .next_out = reinterpret_cast<Bytef*>(contents.data()),
                  .avail_out = static_cast<uInt>(size)};
  const bool is_whole = inflateInit2(&stream, -MAX_WBITS) == Z_OK &&
                        inflate(&stream, Z_FINISH) == Z_STREAM_END && stream.avail_out == 0;
  inflateEnd(&stream);
  if (!is_whole) origin.refuse_damaged();
  return contents;
}

}  // namespace

bool is_tar(Bytes contents) {
  return contents.size() >= kTarBlock && as_text(contents).substr(257).starts_with("ustar");
}

Members tar_members(Bytes archive, std::string_view origin) {
  Members members;
  for (ByteCursor cursor(archive, origin); !cursor.at_end();) {
    const std::string_view header = cursor.text(kTarBlock);
    if (header[0] == '\0') break;
    uint64_t size = 0;
    if (std::from_chars(&header[124], &header[136], size, 8).ec != std::errc()) cursor.refuse_damaged();
    const Bytes contents = cursor.take(size);
    cursor.take((kTarBlock - size % kTarBlock) % kTarBlock);
    const std::string_view name = header.substr(0, std::min<size_t>(header.find('\0'), 100));
    if (header[156] == '0' || header[156] == '\0')
      members[std::string(name.substr(name.rfind('/') + 1))] = contents;
  }
  return members;
}

Members zip_members(Bytes archive, std::string_view origin, std::deque<std::vector<std::byte>>* inflated) {
  const auto [count, start] = find_directory(archive, origin);
  ByteCursor entry = cursor_at(archive, start, "", origin);
  Members members;
  for (uint64_t index = 0; index < count; ++index) {
    if (!entry.text(10).starts_with("PK\1\2")) entry.refuse_damaged();
    const uint64_t method = entry.number(2);
    entry.take(8);
    uint64_t packed_size = entry.number(4), size = entry.number(4);
    const uint64_t name_bytes = entry.number(2), extra_bytes = entry.number(2),
                   comment_bytes = entry.number(2);
    entry.take(8);
    uint64_t offset = entry.number(4);
    const std::string name(entry.text(name_bytes));
    for (ByteCursor extra(entry.take(extra_bytes), origin); !extra.at_end();) {
      const bool is_zip64 = extra.number(2) == 1;
      ByteCursor field(extra.take(extra.number(2)), origin);
      for (uint64_t* value : {&size, &packed_size, &offset}) {
        if (is_zip64 && *value == kSeeZip64) *value = field.number(8);
      }
    }
    entry.take(comment_bytes);
    if (method != 0 && (method != Z_DEFLATED || inflated == nullptr))
      refuse("{}: its member {:.80} is compressed. Use the file as PyTorch saved it", origin, name);

    ByteCursor local = cursor_at(archive, offset, "PK\3\4", origin);
    local.take(22);
    const uint64_t skipped = local.number(2);
    local.take(skipped + local.number(2));
    members[name] = method == 0
                        ? local.take(size)
                        : inflated->emplace_back(inflate_member(local.take(packed_size), size, local));
  }
  return members;
}

}  // namespace ingot
