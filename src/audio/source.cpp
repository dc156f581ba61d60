#include "audio/source.h"

#include <algorithm>
#include <array>

#include "audio/recording.h"
#include "base/notice.h"

namespace ingot::audio {
namespace {

struct Container {
  size_t offset;
  std::string_view magic;
  std::string_view name;
  const char* demuxer;  // for ffmpeg
};

constexpr size_t kMagicBytes = 12;
constexpr auto kContainers = std::to_array<Container>({
    {8, "WAVE", "WAV", "wav"},
    {0, "OggS", "Ogg", "ogg"},
    {0, "fLaC", "FLAC", "flac"},
    {0, "ID3", "MP3", "mp3"},
    {0, "FORM", "AIFF", "aiff"},
    {0, "caff", "CAF", "caf"},
    {4, "ftyp", "MP4 or M4A", "mov"},
    {0, "\x1a\x45\xdf\xa3", "WebM or Matroska", "matroska"},
    {0, "\x30\x26\xb2\x75", "WMA or WMV", "asf"},
    {8, "AVI ", "AVI", "avi"},
    {0, "FLV\x01", "FLV", "flv"},
    {0, "#!AMR", "AMR", "amr"},
    {0, "\xff\xf1", "AAC", "aac"},
    {0, "\xff\xf9", "AAC", "aac"},
});

const Container* container_of(std::string_view head) {
  const auto* found = std::ranges::find_if(kContainers, [&](const Container& container) {
    return head.size() > container.offset && head.substr(container.offset).starts_with(container.magic);
  });
  return found == kContainers.end() ? nullptr : &*found;
}

class InMemory : public Source {
 public:
  InMemory(std::vector<float> samples, std::string name)
      : samples_(std::move(samples)), name_(std::move(name)) {}

  size_t read(std::span<float> samples) override {
    const size_t count = std::min(samples.size(), samples_.size() - position_);
    std::ranges::copy(std::span(samples_).subspan(position_, count), samples.begin());
    position_ += count;
    return count;
  }
  std::optional<double> seconds() const override { return seconds_of(std::ssize(samples_)); }
  std::string name() const override { return name_; }

 private:
  std::vector<float> samples_;
  std::string name_;
  size_t position_ = 0;
};

}  // namespace

std::unique_ptr<Recording> open_recording(ByteStream bytes, bool allow_raw) {
  if (std::unique_ptr<Recording> wav = open_wav(bytes)) return wav;
  const std::string name = bytes.name();
  const std::string_view head = bytes.peek(kMagicBytes);
  const Container* container = container_of(head);
  // Raw samples may start with a short mark by chance.
  if (allow_raw && (container == nullptr || container->magic.size() < 3)) return open_raw(std::move(bytes));
  if (head.empty()) refuse("{}: is empty. Give a file with sound in it", name);
  if (head.starts_with("version http"))
    refuse("{}: is a Git LFS pointer, not the audio itself. Run `git lfs pull`", name);
  if (allow_raw && !bytes.file_size())
    notice("Only plain WAV and raw samples are decoded as they come, so {} is read to its end first", name);

  const Descriptor file = std::move(bytes).to_file();
  if (std::unique_ptr<Recording> recording = open_with_sndfile(file, name)) return recording;
  if (container == nullptr)
    refuse("{}: is not audio in any known format. Give WAV, MP3, FLAC, Ogg, M4A, MP4 or WebM", name);
  if (std::unique_ptr<Recording> recording = open_with_ffmpeg(file, name, container->demuxer))
    return recording;
  refuse("{}: is {} that Ingot cannot decode by itself. Unless it is damaged, install ffmpeg to read it",
         name, container->name);
}

std::unique_ptr<Source> open_file(const Path& path, const OpenOptions& options) {
  ByteStream bytes = ByteStream::open(path, options.should_stop);
  std::string name = bytes.name();
  const bool may_be_raw = options.allow_raw && (path == "-" || path.extension() == ".bin");
  return to_source(open_recording(std::move(bytes), may_be_raw), std::move(name), options.should_stop);
}

std::unique_ptr<Source> from_samples(std::vector<float> samples, std::string name) {
  return std::make_unique<InMemory>(std::move(samples), std::move(name));
}

size_t read_fully(Source& source, std::span<float> samples) {
  size_t done = 0;
  while (done < samples.size()) {
    const size_t count = source.read(samples.subspan(done));
    if (count == 0) break;
    done += count;
  }
  return done;
}

bool fill_to(Source& source, std::vector<float>& samples, size_t size) {
  // In steps, so that a generous `size` costs nothing when the source is short.
  constexpr size_t kStep = size_t{30} * kSampleRate;
  while (samples.size() < size) {
    const size_t before = samples.size();
    const size_t wanted = std::min(kStep, size - before);
    samples.resize(before + wanted);
    const size_t count = read_fully(source, std::span(samples).subspan(before));
    samples.resize(before + count);
    if (count < wanted) return false;
  }
  return true;
}

std::vector<float> read_all(Source& source) {
  std::vector<float> samples;
  fill_to(source, samples, SIZE_MAX);
  return samples;
}

}  // namespace ingot::audio
