// Writes the voice detector's probabilities to standard output, as float32, for sound that it does not level.
//   detector_probe FILE FRAMES_AT_ONCE
//   detector_probe weights
#include <cstdio>

#include "audio/source.h"
#include "tasks/speech/voice/detector.h"
#include "tasks/speech/voice/detector_model.h"

int main(int argc, char** argv) {
  using namespace ingot;
  if (argc == 2) {
    const std::string_view weights = voice_detector_weights();
    return std::fwrite(weights.data(), 1, weights.size(), stdout) == weights.size() ? 0 : 1;
  }
  const auto source = audio::open_file(argv[1]);
  VoiceDetector detector(/*levels=*/false);
  std::vector<float> block(std::stoul(argv[2]) * VoiceDetector::kFrameSamples);
  while (const size_t count = audio::read_fully(*source, block)) {
    const auto frames = std::span(block).first(count - count % VoiceDetector::kFrameSamples);
    const bool is_span = block.size() == VoiceDetector::kSpanFrames * VoiceDetector::kFrameSamples;
    const std::vector<float> probabilities =
        is_span ? detector.push_span(frames).get() : detector.push(frames);
    if (std::fwrite(probabilities.data(), sizeof(float), probabilities.size(), stdout) !=
        probabilities.size())
      return 1;
  }
}
