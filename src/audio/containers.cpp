#include "audio/containers.h"

#include <algorithm>
#include <array>
#include <map>

#include "audio/recording.h"
#include "base/error.h"

namespace ingot::audio {
namespace {

using namespace std::string_view_literals;

// Some writers count their header twice, or leave out the last padding.
constexpr uint64_t kSlackBytes = 128;

void expect_bytes(const FileRange& file, uint64_t size) {
  // A file that ends within its header is left to the decoders, which refuse it.
  const auto present = static_cast<uint64_t>(file.size());
  if (present > kSlackBytes && size > present + kSlackBytes)
    refuse_incomplete(file.name(), str("it has {} bytes, and its header says {}", file.size(), size));
}

Parts whole(const FileRange& file) { return {file}; }

// For formats whose header gives their size, which is 0 if it is unknown.
template <uint64_t (*kSizeOf)(const FileRange&)>
Parts split_by_size(const FileRange& file) {
  const std::string magic(file.at(0, 4));
  Parts parts;
  for (FileRange rest = file;;) {
    const uint64_t size = kSizeOf(rest);
    expect_bytes(rest, size);
    const auto end = static_cast<int64_t>(size);
    // An AVI of more than 1 GB goes on in further RIFF chunks.
    if (size < kMagicBytes || !rest.has(end, magic) || rest.has(end + 8, "AVIX")) {
      parts.push_back(rest);
      return parts;
    }
    parts.push_back(rest.part(0, end));
    rest = rest.part(end, rest.size());
  }
}

uint64_t size_after(uint64_t header, uint64_t size) { return is_placeholder(size) ? 0 : header + size; }
uint64_t long_size(uint64_t size) { return size >= uint64_t{1} << 62 ? 0 : size; }

uint64_t riff_size(const FileRange& file) { return size_after(8, file.little_endian(4, 4)); }
uint64_t rf64_size(const FileRange& file) { return long_size(file.little_endian(20, 8)) + 8; }
uint64_t w64_size(const FileRange& file) { return long_size(file.little_endian(16, 8)); }
uint64_t iff_size(const FileRange& file) {
  constexpr uint64_t kSoxPlaceholder = 0x7f0000;  // in the upper three bytes
  return file.big_endian(4, 3) == kSoxPlaceholder ? 0 : size_after(8, file.big_endian(4, 4));
}
uint64_t au_size(const FileRange& file) { return size_after(file.big_endian(4, 4), file.big_endian(8, 4)); }

uint64_t caf_size(const FileRange& file) {
  constexpr int64_t kChunkHeader = 12;
  int64_t offset = 8;
  for (bool has_data = false; offset < file.size();) {
    if (has_data && !file.has(offset, "pakt")) break;
    has_data = has_data || file.has(offset, "data");
    const uint64_t size = file.big_endian(offset + 4, 8);
    if (long_size(size) != size) return 0;
    offset += kChunkHeader + static_cast<int64_t>(size);
  }
  return offset;
}

uint64_t asf_size(const FileRange& file) {
  const FileRange header = file.part(0, static_cast<int64_t>(long_size(file.little_endian(16, 8))));
  const int64_t properties = header.find("\xa1\xdc\xab\x8c\x47\xa9\xcf\x11", 0);
  const bool is_broadcast = (header.little_endian(properties + 88, 4) & 1) != 0;
  return is_broadcast ? 0 : long_size(header.little_endian(properties + 40, 8));
}

Parts split_mp4(const FileRange& file) {
  Parts parts;
  int64_t begin = 0;
  bool has_index = false;
  for (int64_t box = 0; box < file.size();) {
    uint64_t size = file.big_endian(box, 4);
    if (size == 1) size = long_size(file.big_endian(box + 8, 8));
    if (size < 8) break;
    const std::string type(file.at(box + 4, 4));
    if (type == "mdat" || type == "moov" || type == "moof") expect_bytes(file, box + size);
    if (type == "ftyp" && std::exchange(has_index, false))
      parts.push_back(file.part(std::exchange(begin, box), box));
    has_index = has_index || type == "moov";
    box += static_cast<int64_t>(size);
  }
  parts.push_back(file.part(begin, file.size()));
  return parts;
}

// For formats with no size to go by. `is_start` tells a real header from the same four bytes in the sound.
Parts split_at_headers(const FileRange& file, bool (*is_start)(const FileRange& rest)) {
  const std::string magic(file.at(0, 4));
  Parts parts;
  for (int64_t begin = 0, at = 0; at < file.size();) {
    at = file.find(magic, at + 1);
    if (at == file.size() || is_start(file.part(at, file.size())))
      parts.push_back(file.part(std::exchange(begin, at), at));
  }
  return parts;
}

Parts split_flac(const FileRange& file) {
  return split_at_headers(file, [](const FileRange& rest) {
    return rest.has(4, "\0\0\0\x22"sv) || rest.has(4, "\x80\0\0\x22"sv);
  });
}

Parts split_matroska(const FileRange& file) {
  return split_at_headers(file, [](const FileRange& rest) {
    const FileRange header = rest.part(0, 64);
    return std::min(header.find("webm", 0), header.find("matroska", 0)) < header.size();
  });
}

Parts split_flv(const FileRange& file) {
  return split_at_headers(file, [](const FileRange& rest) { return rest.has(5, "\0\0\0\x09\0\0\0\0"sv); });
}

// The page's own checksum counts as zeros.
uint32_t ogg_checksum(std::string_view page) {
  static constexpr auto kTable = [] {
    std::array<uint32_t, 256> table{};
    for (uint32_t byte = 0; byte < table.size(); ++byte) {
      uint32_t sum = byte << 24;
      for (int bit = 0; bit < 8; ++bit) sum = (sum << 1) ^ ((sum >> 31) * 0x04c11db7);
      table[byte] = sum;
    }
    return table;
  }();
  uint32_t sum = 0;
  for (size_t i = 0; i < page.size(); ++i)
    sum = (sum << 8) ^ kTable[(sum >> 24) ^ (i >= 22 && i < 26 ? 0 : static_cast<uint8_t>(page[i]))];
  return sum;
}

// Recorders often leave out the mark on the last page, so only a broken or missing page shows a loss.
Parts split_ogg(const FileRange& file) {
  constexpr int64_t kPageHeader = 27;
  constexpr uint64_t kFirstPage = 2;
  constexpr uint64_t kLastPage = 4;
  Parts parts;
  std::map<uint64_t, uint64_t> last_pages;  // of each stream
  int64_t begin = 0;
  int64_t end = 0;
  uint64_t flags = kFirstPage;
  for (int64_t page = 0; page < file.size(); page = file.find("OggS", end)) {
    const auto segments = static_cast<int64_t>(file.little_endian(page + 26, 1));
    int64_t size = kPageHeader + segments;
    for (const char length : file.at(page + kPageHeader, segments)) size += static_cast<uint8_t>(length);
    const uint64_t checksum = file.little_endian(page + 22, 4);
    if (page + size > file.size() || checksum != ogg_checksum(file.at(page, size)))
      refuse_incomplete(file.name(), str("the page at byte {} is broken", page));

    const uint64_t before = std::exchange(flags, file.little_endian(page + 5, 1));
    if ((flags & kFirstPage) != 0 && (before & kFirstPage) == 0) {
      parts.push_back(file.part(std::exchange(begin, page), end));
      last_pages.clear();
    }
    // A stream that was joined while it ran goes from its headers, on pages 0 and 1, to any page.
    uint64_t& last = last_pages[file.little_endian(page + 14, 4)];
    const uint64_t number = file.little_endian(page + 18, 4);
    if (number > last + 1 && (last > 1 || page != end))
      refuse_incomplete(file.name(), str("pages are missing at byte {}", end));
    last = number;
    end = page + size;
  }
  // A download that was given its full size beforehand ends in zeros.
  if ((flags & kLastPage) == 0 && file.size() > end + static_cast<int64_t>(kSlackBytes))
    refuse_incomplete(file.name(), str("its pages stop at byte {}", end));
  parts.push_back(file.part(begin, end));
  return parts;
}

constexpr auto kContainers = std::to_array<Container>({
    {0, "RF64", "WAV", "wav", split_by_size<rf64_size>},
    {0, "BW64", "WAV", "wav", split_by_size<rf64_size>},
    {0, "RIFX", "WAV", "wav", split_by_size<iff_size>},
    {8, "WAVE", "WAV", "wav", split_by_size<riff_size>},
    {0, "riff\x2e\x91", "Wave64", "w64", split_by_size<w64_size>},
    {0, "OggS", "Ogg", "ogg", split_ogg},
    {0, "fLaC", "FLAC", "flac", split_flac},
    {0, "ID3", "MP3", "mp3", whole},
    {0, "FORM", "AIFF", "aiff", split_by_size<iff_size>},
    {0, "caff", "CAF", "caf", split_by_size<caf_size>},
    {0, ".snd", "AU", "au", split_by_size<au_size>},
    {4, "ftyp", "MP4 or M4A", "mov", split_mp4},
    {0, "\x1a\x45\xdf\xa3", "WebM or Matroska", "matroska", split_matroska},
    {0, "\x30\x26\xb2\x75", "WMA or WMV", "asf", split_by_size<asf_size>},
    {8, "AVI ", "AVI", "avi", split_by_size<riff_size>},
    {0, "FLV\x01", "FLV", "flv", split_flv},
    {0, "#!AMR", "AMR", "amr", whole},
    {0, "\xff\xf1", "AAC", "aac", whole},
    {0, "\xff\xf9", "AAC", "aac", whole},
});

}  // namespace

const Container* container_of(std::string_view head) {
  const auto* found = std::ranges::find_if(kContainers, [&](const Container& container) {
    return head.size() > container.offset && head.substr(container.offset).starts_with(container.magic);
  });
  return found == kContainers.end() ? nullptr : &*found;
}

Parts split_joined(const FileRange& file) {
  // Taggers put ID3 before any format.
  const FileRange body = file.part(skip_id3(file, 0), file.size());
  const Container* container = container_of(body.at(0, kMagicBytes));
  if (container != nullptr && container->split != whole) return container->split(body);
  // Other containers hold such frames too, so they are looked for only where the start promises them.
  Parts parts = body.size() < file.size() || starts_with_frames(file) ? split_frames(file) : Parts();
  if (!parts.empty()) return parts;
  constexpr int64_t kLastTagBytes = 128;  // ID3v1
  const int64_t tag = file.size() - kLastTagBytes;
  return whole(file.has(tag, "TAG") ? file.part(0, tag) : file);
}

void refuse_incomplete(const std::string& name, std::string_view sign) {
  refuse(
      "{}: is cut short or damaged ({}). Get a whole copy, or save what is left with "
      "`ffmpeg -i FILE rest.wav`",
      name, sign);
}

}  // namespace ingot::audio
