// MPEG audio and ADTS: runs of frames, with tags before, between and after them.
#include <algorithm>
#include <array>

#include "audio/containers.h"
#include "base/error.h"

namespace ingot::audio {
namespace {

// So many frames in a row are no accident, and fewer hold no word.
constexpr int64_t kFewestFrames = 3;

struct Frame {
  int64_t size = 0;   // 0 if there is no frame
  uint64_t kind = 0;  // the same for all the frames of one file
  int64_t side_end = 0;
};

Frame adts_frame(uint64_t header) {
  constexpr int64_t kHeaderBytes = 7;
  const auto size = static_cast<int64_t>((header >> 13) & 0x1fff);
  return {size > kHeaderBytes ? size : 0, (header >> 24) & 0xfffffdc0};
}

Frame mpeg_frame(uint64_t header) {
  // In units of 8 kbit/s: MPEG-1's three layers, then MPEG-2's first, and its other two.
  static constexpr std::array<std::array<uint8_t, 16>, 5> kBitRates = {{
      {0, 4, 8, 12, 16, 20, 24, 28, 32, 36, 40, 44, 48, 52, 56},
      {0, 4, 6, 7, 8, 10, 12, 14, 16, 20, 24, 28, 32, 40, 48},
      {0, 4, 5, 6, 7, 8, 10, 12, 14, 16, 20, 24, 28, 32, 40},
      {0, 4, 6, 7, 8, 10, 12, 14, 16, 18, 20, 22, 24, 28, 32},
      {0, 1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 16, 18, 20},
  }};
  static constexpr std::array<int64_t, 4> kRates = {44100, 48000, 32000, 0};
  static constexpr std::array<int64_t, 4> kRateDivisors = {4, 0, 2, 1};
  const uint64_t version = (header >> 19) & 3;
  const uint64_t layer = 4 - ((header >> 17) & 3);
  if (version == 1 || layer == 4) return {};
  const bool is_first = version == 3;
  const int64_t rate = kRates[(header >> 10) & 3] / kRateDivisors[version];
  const uint64_t table = is_first ? layer - 1 : std::min<uint64_t>(layer + 2, 4);
  const int64_t bytes_a_second = int64_t{1000} * kBitRates[table][(header >> 12) & 15];
  if (rate == 0 || bytes_a_second == 0) return {};
  const auto padding = static_cast<int64_t>((header >> 9) & 1);
  const int64_t samples = layer == 3 && !is_first ? 576 : 1152;
  const bool is_mono = ((header >> 6) & 3) == 3;
  const int64_t mono_side = is_first ? 17 : 9;
  const int64_t stereo_side = is_first ? 32 : 17;
  return {.size = layer == 1 ? 4 * (96 * bytes_a_second / rate + padding)
                             : samples * bytes_a_second / rate + padding,
          .kind = (header & 0xfffe0c00) | (is_mono ? 1 : 0),
          .side_end = 4 + (is_mono ? mono_side : stereo_side)};
}

Frame frame_at(const FileRange& file, int64_t offset) {
  if (offset + 7 > file.size()) return {};
  const uint64_t header = file.big_endian(offset, 7);
  if (((header >> 40) & 0xfff6) == 0xfff0) return adts_frame(header);
  return header >> 45 == 0x7ff ? mpeg_frame(header >> 24) : Frame();
}

bool starts_run(const FileRange& file, int64_t offset) {
  const uint64_t kind = frame_at(file, offset).kind;
  for (int64_t count = 0; count < kFewestFrames; ++count) {
    const Frame frame = frame_at(file, offset);
    // Some encoders write their first frame as stereo, whatever follows.
    if (frame.size == 0 || frame.kind >> 1 != kind >> 1) return false;
    offset += frame.size;
  }
  return true;
}

// An encoder's first frame may hold, in place of sound, how many frames follow. 0 if it leaves that open.
std::optional<int64_t> promised_frames(const FileRange& file, int64_t offset, const Frame& frame) {
  if (frame.side_end == 0) return std::nullopt;
  if (file.has(offset + 36, "VBRI")) return file.big_endian(offset + 50, 4);
  const int64_t tag = offset + frame.side_end;
  if (!file.has(tag, "Xing") && !file.has(tag, "Info")) return std::nullopt;
  return (file.big_endian(tag + 4, 4) & 1) != 0 ? file.big_endian(tag + 8, 4) : 0;
}

// Unbroken frames of one file.
struct Run {
  int64_t begin = 0;
  int64_t end = 0;
  int64_t frames = 0;
  std::optional<int64_t> promised;

  bool is_counted() const { return promised > 0; }
};

Run read_run(const FileRange& file, int64_t begin) {
  const Frame first = frame_at(file, begin);
  Run run{.begin = begin, .end = begin, .promised = promised_frames(file, begin, first)};
  if (run.promised) run.end += first.size;
  const uint64_t kind = frame_at(file, run.end).kind;
  // A decoder stops at the count, so any frames beyond it are another run.
  while (!run.is_counted() || run.frames < run.promised) {
    const Frame frame = frame_at(file, run.end);
    if (frame.size == 0 || frame.kind != kind || promised_frames(file, run.end, frame)) break;
    if (run.end + frame.size > file.size()) {
      if (!run.is_counted()) refuse_incomplete(file.name(), "it ends within a frame");
      break;
    }
    run.end += frame.size;
    ++run.frames;
  }
  if (run.promised > run.frames + kFewestFrames) {
    refuse_incomplete(file.name(), str("{} of its {} frames are there before byte {}", run.frames,
                                       run.promised.value_or(0), run.end));
  }
  return run;
}

int64_t find_run(const FileRange& file, int64_t offset) {
  for (;; ++offset) {
    offset = skip_id3(file, offset);
    if (offset >= file.size() || starts_run(file, offset)) return std::min(offset, file.size());
  }
}

bool holds_tag(const FileRange& gap) {
  return gap.has(0, "TAG") || gap.has(0, "ID3") || gap.has(0, "LYRICS") ||
         gap.find("APETAGEX", 0) < gap.size() || gap.find("ID3\x03", 0) < gap.size() ||
         gap.find("ID3\x04", 0) < gap.size();
}

}  // namespace

int64_t skip_id3(const FileRange& file, int64_t offset) {
  constexpr int64_t kHeaderBytes = 10;
  while (file.has(offset, "ID3") && file.big_endian(offset + 3, 1) <= 4 &&
         (file.big_endian(offset + 6, 4) & 0x80808080) == 0) {
    int64_t size = 0;
    for (const char byte : file.at(offset + 6, 4)) size = (size << 7) | byte;
    const bool has_footer = (file.big_endian(offset + 5, 1) & 0x10) != 0;
    offset += size + (has_footer ? 2 : 1) * kHeaderBytes;
  }
  return offset;
}

bool starts_with_frames(const FileRange& file) { return starts_run(file, 0); }

Parts split_frames(const FileRange& file) {
  Parts parts;
  std::optional<Run> before;
  for (int64_t offset = find_run(file, 0); offset < file.size();) {
    const Run run = read_run(file, offset);
    if (before && before->end < offset && !before->is_counted() && !run.promised &&
        !holds_tag(file.part(before->end, offset)))
      refuse_incomplete(file.name(), str("there are no frames from byte {} to {}", before->end, offset));
    if (run.frames >= kFewestFrames) parts.push_back(file.part(run.begin, run.end));
    before = run;
    offset = find_run(file, run.end);
  }
  return parts;
}

}  // namespace ingot::audio
