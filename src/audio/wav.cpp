// Uncompressed sound. libsndfile waits for whole buffers and believes the sizes in a header, and neither
// suits a live pipe or a recording that was never closed.
#include <algorithm>

#include "audio/recording.h"
#include "base/notice.h"
#include "base/numeric.h"

namespace ingot::audio {
namespace {

constexpr size_t kRiffHeaderBytes = 12;
constexpr size_t kChunkHeaderBytes = 8;
constexpr size_t kLongestHeader = 1 << 24;
constexpr uint16_t kIntegerTag = 1;
constexpr uint16_t kFloatTag = 3;
constexpr uint16_t kExtensibleTag = 0xfffe;
// A program that writes to a pipe cannot know the size, and puts 2 or 4 GiB, or a little less.
constexpr uint32_t kLeastPlaceholder = 0x7ff00000;

template <typename T>
T field(std::string_view bytes, size_t offset) {
  return load<T>(as_bytes(bytes).data() + offset);
}

struct Encoding {
  SoundFormat format;
  size_t sample_bytes = sizeof(float);
  bool is_float = true;

  size_t frame_bytes() const { return sample_bytes * format.channels; }

  float decode(std::string_view bytes, size_t offset) const {
    if (is_float) {
      return sample_bytes == sizeof(float) ? field<float>(bytes, offset)
                                           : static_cast<float>(field<double>(bytes, offset));
    }
    uint32_t bits = 0;
    for (size_t i = 0; i < sample_bytes; ++i)
      bits = (bits >> 8) | (uint32_t{field<uint8_t>(bytes, offset + i)} << 24);
    if (sample_bytes == 1) bits ^= 0x80000000;  // only these are unsigned
    return static_cast<float>(static_cast<int32_t>(bits)) * 0x1p-31F;
  }
};

std::optional<Encoding> read_format_chunk(std::string_view chunk) {
  if (chunk.size() < 16) return std::nullopt;
  auto tag = field<uint16_t>(chunk, 0);
  if (tag == kExtensibleTag && chunk.size() >= 26) tag = field<uint16_t>(chunk, 24);
  const Encoding encoding{
      .format = {.rate = field<uint32_t>(chunk, 4), .channels = field<uint16_t>(chunk, 2)},
      .sample_bytes = (field<uint16_t>(chunk, 14) + size_t{7}) / 8,
      .is_float = tag == kFloatTag};
  const size_t size = encoding.sample_bytes;
  const bool known = encoding.is_float ? size == 4 || size == 8 : tag == kIntegerTag && size <= 4;
  if (!known || encoding.frame_bytes() == 0 || encoding.frame_bytes() != field<uint16_t>(chunk, 12))
    return std::nullopt;
  return encoding;
}

class PlainSamples : public Recording {
 public:
  // Without `promised` frames, they last as long as the bytes do.
  PlainSamples(ByteStream bytes, const Encoding& encoding, std::optional<int64_t> promised)
      : bytes_(std::move(bytes)), encoding_(encoding), left_(promised) {}

  SoundFormat format() const override { return encoding_.format; }

  std::vector<float> read() override {
    if (left_ == 0) return {};
    const std::string_view data = bytes_.arrived(encoding_.frame_bytes());
    const int64_t frames =
        std::min(static_cast<int64_t>(data.size() / encoding_.frame_bytes()), left_.value_or(INT64_MAX));
    std::vector<float> samples(frames * encoding_.format.channels);
    for (size_t i = 0; i < samples.size(); ++i)
      samples[i] = encoding_.decode(data, i * encoding_.sample_bytes);
    bytes_.consume(frames * encoding_.frame_bytes());
    if (left_) *left_ -= frames;
    if (left_ && frames == 0 && !bytes_.stopped()) {
      notice("{}: ends {:.1f} s sooner than its header says. It may have been cut short", bytes_.name(),
             static_cast<double>(*left_) / static_cast<double>(encoding_.format.rate));
    }
    return samples;
  }

 private:
  ByteStream bytes_;
  Encoding encoding_;
  std::optional<int64_t> left_;
};

std::unique_ptr<Recording> open_data(ByteStream bytes, Encoding encoding, size_t start, uint32_t size) {
  // An empty chunk is really empty if the file's own size leaves room for more chunks after it.
  const size_t file_end = field<uint32_t>(bytes.peek(start), 4) + kChunkHeaderBytes;
  const bool is_placeholder =
      size == 0 ? file_end <= start || file_end >= kLeastPlaceholder : size >= kLeastPlaceholder;
  std::optional<int64_t> promised;
  if (!is_placeholder) promised = size / encoding.frame_bytes();
  encoding.format.frames = promised;
  if (const std::optional<int64_t> file_size = bytes.file_size()) {
    const auto present = static_cast<int64_t>((*file_size - start) / encoding.frame_bytes());
    encoding.format.frames = std::min(present, promised.value_or(present));
  }
  bytes.consume(start);
  return std::make_unique<PlainSamples>(std::move(bytes), encoding, promised);
}

}  // namespace

std::unique_ptr<Recording> open_wav(ByteStream& bytes) {
  const std::string_view riff = bytes.peek(kRiffHeaderBytes);
  if (riff.size() < kRiffHeaderBytes || !riff.starts_with("RIFF") || !riff.ends_with("WAVE")) return nullptr;
  std::optional<Encoding> encoding;
  for (size_t chunk = kRiffHeaderBytes; chunk < kLongestHeader;) {
    const size_t body = chunk + kChunkHeaderBytes;
    const std::string_view head = bytes.peek(body);
    if (head.size() < body) break;
    const std::string_view id = head.substr(chunk, 4);
    const auto size = field<uint32_t>(head, chunk + 4);
    if (id == "data") return encoding ? open_data(std::move(bytes), *encoding, body, size) : nullptr;
    if (id == "fmt " && size < kLongestHeader)
      encoding = read_format_chunk(bytes.peek(body + size).substr(body));
    chunk = body + round_up(size, 2);
  }
  return nullptr;
}

std::unique_ptr<Recording> open_raw(ByteStream bytes) {
  return std::make_unique<PlainSamples>(std::move(bytes), Encoding{}, std::nullopt);
}

}  // namespace ingot::audio
