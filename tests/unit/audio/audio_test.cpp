#include <gtest/gtest.h>

#include <random>

#include "audio/loudness.h"
#include "audio/mel.h"
#include "base/error.h"

namespace ingot::audio {
namespace {

std::vector<float> noise(size_t size) {
  std::minstd_rand random(size);
  std::uniform_real_distribution<float> draw(-0.5, 0.5);
  std::vector<float> samples(size);
  for (float& sample : samples) sample = draw(random);
  return samples;
}

std::vector<float> streamed(const MelSettings& settings, std::span<const float> samples, size_t chunk) {
  MelStream stream(settings);
  std::vector<float> features;
  const auto add = [&](const std::vector<float>& more) {
    features.insert(features.end(), more.begin(), more.end());
  };
  for (size_t at = 0; at < samples.size(); at += chunk)
    add(stream.push(samples.subspan(at, std::min(chunk, samples.size() - at))));
  add(stream.finish());
  return features;
}

TEST(MelStream, EqualsOnePassToTheLastBitHoweverItIsCut) {
  MelSettings emphasized = MelSettings::per_bin(80);
  emphasized.scaling = MelSettings::Scaling::kFixedFloor;
  for (const MelSettings& settings : {MelSettings::fixed_floor(128), emphasized}) {
    for (const size_t size : {0, 1, 159, 160, 200, 201, 360, 1280, 5003}) {
      const std::vector<float> samples = noise(size);
      for (const size_t chunk : {1, 7, 160, 1280, 9999})
        EXPECT_EQ(streamed(settings, samples, chunk), log_mel(settings, samples)) << size << " by " << chunk;
    }
  }
}

TEST(Mel, ZerosThatAreOnlyCountedGiveTheSameFeatures) {
  for (const MelSettings& settings : {MelSettings::fixed_floor(128), MelSettings::per_bin(80)}) {
    for (const size_t size : {0, 1, 399, 5003}) {
      for (const int64_t zeros : {1, 200, 641, 70000}) {
        std::vector<float> padded = noise(size);
        padded.resize(size + zeros);
        EXPECT_EQ(log_mel(settings, std::span(padded).first(size), zeros), log_mel(settings, padded))
            << size << " and " << zeros;
      }
    }
  }
}

TEST(MelStream, GivesAFrameAsSoonAsItsSamplesAreThere) {
  MelStream stream(MelSettings::fixed_floor(128));
  EXPECT_EQ(stream.push(noise(1319)).size(), 7 * 128);
  EXPECT_EQ(stream.push(noise(1)).size(), 128);
}

TEST(MelSettings, RefusesWhatCannotBeComputed) {
  for (const auto& [key, value] : Json::Object{{"dft_size", 402},
                                               {"hop", 0},
                                               {"hop", 201},
                                               {"window_size", 401},
                                               {"bins", -1},
                                               {"padding", "wrap"},
                                               {"preemphasis", Json()}}) {
    Json stored = MelSettings::relative_floor(80).to_json();
    stored.set(key, value);
    EXPECT_THROW(MelSettings::from_json(stored), InputError) << key;
  }
  EXPECT_THROW(MelStream(MelSettings::per_bin(128)), InputError);
}

TEST(Loudness, CutsInThePause) {
  std::vector<float> samples = noise(80000);
  std::ranges::fill(std::span(samples).subspan(48000, 3200), 0.0F);
  EXPECT_EQ(quietest_cut(samples, 16000, 80000), 49600);
  EXPECT_EQ(quietest_cut(samples, 16000, 99999), 49600);
  EXPECT_EQ(quietest_cut(samples, 100, 200), 200);
}

TEST(Loudness, AConstantOffsetIsSilent) {
  EXPECT_FALSE(is_audible(std::vector(1000, 0.25F)));
  EXPECT_FALSE(is_audible({}));
  EXPECT_TRUE(is_audible(noise(1000)));
}

}  // namespace
}  // namespace ingot::audio
