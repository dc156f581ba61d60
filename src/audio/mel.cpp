#include "audio/mel.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "audio/fft.h"
#include "audio/source.h"
#include "base/error.h"
#include "base/numeric.h"
#include "base/parallel.h"

namespace ingot::audio {
namespace {

using Scaling = MelSettings::Scaling;

constexpr int64_t kFramesPerJob = 384;
constexpr float kDynamicRange = 8;

// Slaney's scale is linear below 1 kHz and logarithmic above.
constexpr double kKneeHertz = 1000;
constexpr double kKneeMel = 15;
double log_step() { return std::log(6.4) / 27; }
double hertz_of(double mel) {
  return kKneeHertz * (mel < kKneeMel ? mel / kKneeMel : std::exp((mel - kKneeMel) * log_step()));
}

// The part of a triangle that is above zero.
struct Filter {
  int first = 0;
  std::vector<float> weights;
};

std::vector<Filter> make_filters(const MelSettings& settings) {
  const double top = kKneeMel + (std::log(kSampleRate / (2 * kKneeHertz)) / log_step());
  const auto edge = [&](int index) { return hertz_of(top * index / (settings.bins + 1)); };
  const double spacing = double{kSampleRate} / settings.dft_size;
  std::vector<Filter> filters;
  for (int bin = 0; bin < settings.bins; ++bin) {
    const double low = edge(bin);
    const double peak = edge(bin + 1);
    const double high = edge(bin + 2);
    Filter& filter = filters.emplace_back(Filter{.first = static_cast<int>(low / spacing) + 1});
    for (int k = filter.first; k * spacing < high; ++k) {
      const double height =
          std::min((k * spacing - low) / (peak - low), (high - k * spacing) / (high - peak));
      filter.weights.push_back(static_cast<float>(height * 2 / (high - low)));
    }
  }
  return filters;
}

std::vector<float> make_window(const MelSettings& settings) {
  const int period = settings.window_size - (settings.window == MelSettings::Window::kSymmetric ? 1 : 0);
  const int margin = (settings.dft_size - settings.window_size) / 2;
  std::vector<float> window(settings.dft_size);
  for (int n = 0; n < settings.window_size; ++n)
    window[margin + n] = static_cast<float>(0.5 - (0.5 * std::cos(2 * std::numbers::pi * n / period)));
  return window;
}

// The end of a signal, of which the first `dropped` samples are no longer needed.
struct Signal {
  std::span<const float> samples;
  int64_t dropped = 0;
  int64_t zeros = 0;  // after the samples

  int64_t sound_end() const { return dropped + std::ssize(samples); }
  int64_t size() const { return sound_end() + zeros; }
  float operator[](int64_t index) const { return index < sound_end() ? samples[index - dropped] : 0; }
};

// Computes frames up to their logarithm. Each depends on its own samples only, to the last bit.
class Analyzer {
 public:
  explicit Analyzer(const MelSettings& settings)
      : settings_(settings),
        window_(make_window(settings)),
        filters_(make_filters(settings)),
        spectrum_(settings.dft_size),
        frames_(settings.dft_size),
        power_((settings.dft_size / 2) + 1) {}

  // Writes frames [first, last) to the start of `features`.
  void analyze(const Signal& signal, int64_t first, int64_t last, std::span<float> features) {
    for (int64_t frame = first; frame < last; frame += kLanes) {
      if (frame * settings_.hop - settings_.dft_size > signal.sound_end()) {
        std::ranges::fill(features.subspan((frame - first) * settings_.bins, (last - frame) * settings_.bins),
                          logarithm(0));
        return;
      }
      const auto lanes = static_cast<int>(std::min<int64_t>(kLanes, last - frame));
      for (int lane = 0; lane < lanes; ++lane) load(signal, frame + lane, lane);
      for (size_t n = 0; n < frames_.size(); ++n) frames_[n] *= window_[n];
      spectrum_.compute(frames_, power_);
      apply_filters(lanes, features.subspan((frame - first) * settings_.bins));
    }
  }

 private:
  float padded_sample(const Signal& signal, int64_t index) const {
    const int64_t last = signal.size() - 1;
    if (index < 0 || index > last) {
      if (settings_.padding == MelSettings::Padding::kZeros) return 0;
      // A signal shorter than its padding is reflected again and again.
      index = last == 0 ? 0 : std::abs(index) % (2 * last);
      index = std::min(index, (2 * last) - index);
    }
    return signal[index] - (index == 0 ? 0 : static_cast<float>(settings_.preemphasis) * signal[index - 1]);
  }

  void load(const Signal& signal, int64_t frame, int lane) {
    const int size = settings_.dft_size;
    const int64_t start = (frame * settings_.hop) - (size / 2);
    if (start < 1 || start + size > signal.sound_end()) {
      for (int n = 0; n < size; ++n) frames_[n][lane] = padded_sample(signal, start + n);
      return;
    }
    const auto emphasis = static_cast<float>(settings_.preemphasis);
    const float* samples = &signal.samples[start - signal.dropped];
    Lanes* frames = frames_.data();
    for (int n = 0; n < size; ++n) frames[n][lane] = samples[n] - (emphasis * samples[n - 1]);
  }

  float logarithm(float energy) const {
    if (settings_.logarithm == MelSettings::Logarithm::kGuardedNatural) return std::log(energy + 0x1p-24F);
    return energy > 1e-10F ? std::log(energy) * std::numbers::log10e_v<float> : -10;
  }

  void apply_filters(int lanes, std::span<float> features) const {
    for (size_t bin = 0; bin < filters_.size(); ++bin) {
      const Filter& filter = filters_[bin];
      Lanes energy{};
      for (size_t k = 0; k < filter.weights.size(); ++k)
        energy += power_[filter.first + k] * filter.weights[k];
      for (int lane = 0; lane < lanes; ++lane)
        features[(lane * filters_.size()) + bin] = logarithm(energy[lane]);
    }
  }

  MelSettings settings_;
  std::vector<float> window_;
  std::vector<Filter> filters_;
  PowerSpectrum spectrum_;
  std::vector<Lanes> frames_;
  std::vector<Lanes> power_;
};

void apply_floor(std::span<float> features, float maximum) {
  for (float& value : features) value = (std::max(value, maximum - kDynamicRange) + 4) / 4;
}

void normalize_bins(std::span<float> features, size_t bins) {
  const size_t frames = features.size() / bins;
  const auto for_each_value = [&](auto visit) {
    for (size_t row = 0; row < features.size(); row += bins) {
      for (size_t bin = 0; bin < bins; ++bin) visit(features[row + bin], bin);
    }
  };
  std::vector<double> means(bins);
  for_each_value([&](float value, size_t bin) { means[bin] += value; });
  for (double& mean : means) mean /= static_cast<double>(frames);
  std::vector<double> scales(bins);
  for_each_value(
      [&](float value, size_t bin) { scales[bin] += (value - means[bin]) * (value - means[bin]); });
  const auto freedom = static_cast<double>(std::max<size_t>(frames - 1, 1));
  for (double& scale : scales) scale = 1 / (std::sqrt(scale / freedom) + 1e-5);
  for_each_value(
      [&](float& value, size_t bin) { value = static_cast<float>((value - means[bin]) * scales[bin]); });
}

}  // namespace

std::vector<float> log_mel(const MelSettings& settings, std::span<const float> samples, int64_t zeros) {
  const int64_t frames = settings.frames(std::ssize(samples) + zeros);
  std::vector<float> features(frames * settings.bins);
  if (frames == 0) return features;
  const Analyzer model(settings);
  std::vector<float> maxima(ceil_div(frames, kFramesPerJob));
  parallel_for(frames, kFramesPerJob, [&](int64_t first, int64_t last) {
    const auto part = std::span(features).subspan(first * settings.bins, (last - first) * settings.bins);
    Analyzer(model).analyze({samples, 0, zeros}, first, last, part);
    maxima[first / kFramesPerJob] = std::ranges::max(part);
  });
  if (settings.scaling == Scaling::kPerBin) {
    normalize_bins(features, settings.bins);
  } else {
    const bool fixed = settings.scaling == Scaling::kFixedFloor;
    apply_floor(features, fixed ? static_cast<float>(settings.fixed_maximum) : std::ranges::max(maxima));
  }
  return features;
}

struct MelStream::Impl {
  MelSettings settings;
  Analyzer analyzer{settings};
  std::vector<float> tail;
  int64_t dropped = 0;
  int64_t next_frame = 0;

  Signal signal() const { return {tail, dropped}; }

  std::vector<float> advance_to(int64_t frame) {
    std::vector<float> features((frame - next_frame) * settings.bins);
    analyzer.analyze(signal(), next_frame, frame, features);
    apply_floor(features, static_cast<float>(settings.fixed_maximum));
    next_frame = frame;
    // Pre-emphasis looks one sample further back than the window.
    const int64_t needed = std::max<int64_t>((frame * settings.hop) - (settings.dft_size / 2) - 1, 0);
    tail.erase(tail.begin(), tail.begin() + (needed - dropped));
    dropped = needed;
    return features;
  }
};

MelStream::MelStream(const MelSettings& settings) : impl_(std::make_unique<Impl>(Impl{settings})) {
  if (settings.scaling != Scaling::kFixedFloor)
    refuse("its features need the whole audio, so it cannot stream");
}

MelStream::~MelStream() = default;

std::vector<float> MelStream::push(std::span<const float> samples) {
  impl_->tail.insert(impl_->tail.end(), samples.begin(), samples.end());
  // The first frame waits for one sample more, which its reflection starts with.
  const int64_t beyond_first = impl_->signal().size() - (impl_->settings.dft_size / 2);
  if (beyond_first <= 0) return {};
  return impl_->advance_to(impl_->settings.frames(beyond_first) + 1);
}

std::vector<float> MelStream::finish() {
  return impl_->advance_to(impl_->settings.frames(impl_->signal().size()));
}

}  // namespace ingot::audio
