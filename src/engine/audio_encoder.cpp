#include "engine/audio_encoder.h"

namespace ingot {
namespace {

constexpr const char* kFunction = "encode";
constexpr int kEncoderGroup = 1;

}  // namespace

AudioWindow::AudioWindow(const Artifact& artifact)
    : mel(audio::MelSettings::from_json(artifact.task()["mel"])),
      encoder_rows(artifact.task()["encoder_rows"].as_int("encoder_rows")) {
  const Function* encode = artifact.module().find(kFunction);
  const auto is_matrix = [&](const std::vector<ValueId>& ids) {
    if (ids.size() != 1) return false;
    const std::vector<Dim>& shape = encode->values[ids[0]].type.shape;
    return shape.size() == 2 && shape[0].constant() > 0 && shape[1].constant() > 0;
  };
  if (encode == nullptr || !is_matrix(encode->inputs) || !is_matrix(encode->outputs) || encoder_rows < 1 ||
      encoder_rows > INT32_MAX) {
    refuse("{}: has no encoder of the kind that its task needs. Export it again",
           artifact.file().path().string());
  }
  const std::vector<Dim>& result = encode->values[encode->outputs[0]].type.shape;
  frames = encode->values[encode->inputs[0]].type.shape[0].fixed();
  samples = frames * mel.hop;
  embeddings = result[0].fixed();
  width = result[1].fixed();
}

AudioEncoder::AudioEncoder(Instance& instance, const AudioWindow& window)
    : backend_(instance.backend()), window_(window), encode_(instance, *instance.module().find(kFunction)) {
  const bool has_pages = instance.pool(kEncoderGroup).reserve(scratch_, window.encoder_rows);
  INGOT_ASSERT(has_pages);
}

std::vector<float> AudioEncoder::features(std::vector<float> samples) const {
  samples.resize(window_.windows_for(std::ssize(samples)) * window_.samples);
  return audio::log_mel(window_.mel, samples);
}

std::vector<float> AudioEncoder::embed(std::span<const float> features) {
  const size_t taken = window_.frames * window_.mel.bins, given = window_.embeddings * window_.width;
  std::vector<float> embeddings(features.size() / taken * given);
  const PageTable no_text;
  for (size_t index = 0; index < features.size() / taken; ++index) {
    const Call call{.arguments = {std::as_bytes(features.subspan(index * taken, taken))},
                    .batch = {{window_.encoder_rows, {&no_text, &scratch_}}}};
    backend_.read(encode_.run(call)[0].region,
                  std::as_writable_bytes(std::span(embeddings).subspan(index * given, given)));
    backend_.finish();
  }
  return embeddings;
}

}  // namespace ingot
