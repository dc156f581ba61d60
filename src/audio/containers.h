// What a file's framing tells without decoding: its kind, whether it is whole, and whether it joins several.
// Decoders pass over all of that in silence.
#pragma once

#include <vector>

#include "audio/file_range.h"

namespace ingot::audio {

using Parts = std::vector<FileRange>;

struct Container {
  size_t offset;
  std::string_view magic;
  std::string_view name;
  const char* demuxer;  // for ffmpeg
  // The files that were joined into this one, without what lies between them. Refuses a cut or damaged one.
  Parts (*split)(const FileRange& file);
};

inline constexpr size_t kMagicBytes = 16;

// A recording may be this much shorter than its header says, since writers round and miscount.
inline constexpr double kSlackSeconds = 0.1;

// By the first kMagicBytes. Null for one that only ffmpeg may know.
const Container* container_of(std::string_view head);

// As Container::split, for any file. There is at least one.
Parts split_joined(const FileRange& file);

// The same for MP3, MP2 and ADTS, which are bare runs of frames. None if there are no frames.
Parts split_frames(const FileRange& file);
bool starts_with_frames(const FileRange& file);
// The offset after any ID3v2 tags at `offset`.
int64_t skip_id3(const FileRange& file, int64_t offset);

// `sign` says how it shows.
[[noreturn]] void refuse_incomplete(const std::string& name, std::string_view sign);

}  // namespace ingot::audio
