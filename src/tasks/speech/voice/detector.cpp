#include "tasks/speech/voice/detector.h"

#include <algorithm>
#include <cmath>

#include "audio/loudness.h"
#include "backends/cpu/cpu_backend.h"
#include "runtime/executable.h"
#include "tasks/speech/voice/detector_model.h"

namespace ingot {
namespace {

// A frame comes with so many samples of the one before it, and is mirrored for as many at its end.
constexpr int64_t kContextSamples = 64;
constexpr int64_t kFrameWithContext = kContextSamples + VoiceDetector::kFrameSamples;
constexpr int64_t kGateBytes = 4 * DetectorModel::kStateWidth * kElementBytes;
constexpr int64_t kFramesPerCall = 48;
constexpr int64_t kLeadFrames = 32;

// Sound is brought up to -26 dB, by at most 40 dB, and the gain rises by 20 dB a second. On LibriSpeech clips
// 46 dB down among loud ones, that finds 98% of the frames of speech in place of 13%. A higher level costs
// speech under music.
constexpr float kWantedLoudness = 0.05F;
constexpr float kMostGain = 100;
constexpr float kFadePerFrame = 0.929F;

}  // namespace

class VoiceDetector::Network {
 public:
  void restart() { state_.arguments.assign(3, Bytes(kZeros)); }

  // `samples` start with the first frame's context. There is a gain for each frame, and a probability for
  // each of the last ones.
  void hear(std::span<const float> samples, std::span<const float> gains, std::span<float> probabilities) {
    const int64_t count = std::ssize(gains), lead = count - std::ssize(probabilities);
    for (int64_t first = 0; first < count; first += kFramesPerCall) {
      const int64_t size = std::min(kFramesPerCall, count - first);
      const Region gates = analyse(samples.subspan(first * kFrameSamples), gains.subspan(first, size));
      for (int64_t frame = first; frame < first + size; ++frame) {
        const Region probability = step(gates.part((frame - first) * kGateBytes, kGateBytes));
        if (frame >= lead)
          backend_->read(probability, std::as_writable_bytes(probabilities.subspan(frame - lead, 1)));
      }
    }
    backend_->finish();
  }

 private:
  Region analyse(std::span<const float> samples, std::span<const float> gains) {
    constexpr int64_t kSize = DetectorModel::kWindowSamples;
    windows_.resize(gains.size() * DetectorModel::kWindows * kSize);
    float* to = windows_.data();
    for (size_t frame = 0; frame < gains.size(); ++frame) {
      std::array<float, kFrameWithContext + kContextSamples> padded;  // NOLINT(*-member-init): filled here
      const std::span<const float> own = samples.subspan(frame * kFrameSamples, kFrameWithContext);
      std::ranges::transform(own, padded.begin(), [gain = gains[frame]](float x) { return gain * x; });
      for (int64_t at = 0; at < kContextSamples; ++at)
        padded[kFrameWithContext + at] = padded[kFrameWithContext - 2 - at];
      for (int64_t window = 0; window < DetectorModel::kWindows; ++window)
        to = std::copy_n(&padded[window * kSize / 2], kSize, to);
    }
    const Call call{.symbols = {std::ssize(gains)}, .arguments = {std::as_bytes(std::span(windows_))}};
    return analyse_.run(call)[0].region;
  }

  Region step(Region gates) {
    state_.arguments[0] = gates;
    const std::vector<Tensor>& results = step_.run(state_);
    for (size_t index = 1; index < results.size(); ++index) state_.arguments[index] = results[index].region;
    return results[0].region.part(0, kElementBytes);
  }

  static constexpr std::array<std::byte, DetectorModel::kStateWidth * kElementBytes> kZeros{};

  const DetectorModel& model_ = DetectorModel::get();
  std::unique_ptr<Backend> backend_ = make_cpu_backend(1);
  Instance instance_{*backend_, model_.module, model_.weights, {}};
  Executable analyse_{instance_, *model_.module.find("analyse")};
  Executable step_{instance_, *model_.module.find("step")};
  Call state_;
  std::vector<float> windows_;
};

VoiceDetector::VoiceDetector(bool levels) : levels_(levels), recent_{std::vector<float>(kContextSamples)} {}

VoiceDetector::~VoiceDetector() = default;

float VoiceDetector::gain_for(std::span<const float> frame) {
  if (!levels_) return 1;
  loudness_ = std::max({static_cast<float>(std::sqrt(std::max(audio::power_of(frame), 0.0))),
                        loudness_ * kFadePerFrame, kWantedLoudness / kMostGain});
  // Beyond full scale, as with floats on the scale of integers, it is turned down.
  return loudness_ > 1 ? kWantedLoudness / loudness_ : std::max(kWantedLoudness / loudness_, 1.0F);
}

VoiceDetector::Sound VoiceDetector::take(std::span<const float> frames) {
  const int64_t count = std::ssize(frames) / kFrameSamples, begun = frames_ % kSpanFrames;
  INGOT_ASSERT(count * kFrameSamples == std::ssize(frames) && begun + count <= kSpanFrames);
  frames_ += count;
  Sound sound = std::move(recent_);
  sound.lead = std::ssize(sound.gains);
  sound.starts_span = begun == 0;
  sound.samples.insert(sound.samples.end(), frames.begin(), frames.end());
  for (int64_t frame = sound.lead; frame < sound.lead + count; ++frame)
    sound.gains.push_back(
        gain_for(std::span(sound.samples).subspan(frame * kFrameSamples, kFrameWithContext)));
  const int64_t spent = std::max<int64_t>(sound.lead + count - kLeadFrames, 0);
  recent_ = {{sound.samples.begin() + spent * kFrameSamples, sound.samples.end()},
             {sound.gains.begin() + spent, sound.gains.end()}};
  return sound;
}

std::vector<float> VoiceDetector::hear(const Sound& sound) {
  std::unique_ptr<Network> network;
  if (const std::lock_guard lock(mutex_); !idle_networks_.empty()) {
    network = std::move(idle_networks_.back());
    idle_networks_.pop_back();
  }
  if (!network) network = std::make_unique<Network>();
  if (sound.starts_span) network->restart();
  const int64_t first = sound.starts_span ? 0 : sound.lead;
  std::vector<float> probabilities(sound.gains.size() - sound.lead);
  network->hear(std::span(sound.samples).subspan(first * kFrameSamples),
                std::span(sound.gains).subspan(first), probabilities);
  const std::lock_guard lock(mutex_);
  idle_networks_.push_back(std::move(network));
  return probabilities;
}

std::vector<float> VoiceDetector::push(std::span<const float> frames) {
  std::vector<float> probabilities;
  while (!frames.empty()) {
    const size_t size =
        std::min<size_t>(frames.size(), (kSpanFrames - frames_ % kSpanFrames) * kFrameSamples);
    std::ranges::copy(hear(take(frames.first(size))), std::back_inserter(probabilities));
    frames = frames.subspan(size);
  }
  return probabilities;
}

std::future<std::vector<float>> VoiceDetector::push_span(std::span<const float> frames) {
  INGOT_ASSERT(frames_ % kSpanFrames == 0);
  return std::async(std::launch::async, [this, sound = take(frames)] { return hear(sound); });
}

}  // namespace ingot
