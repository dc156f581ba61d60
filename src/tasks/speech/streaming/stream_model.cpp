#include "tasks/speech/streaming/stream_model.h"

#include <numeric>

namespace ingot {
namespace {

constexpr int kEncoderGroup = 1;
enum EncoderInput : uint8_t { kFeatures, kMask, kPositions };

[[noreturn]] void refuse_model(const Artifact& artifact) {
  refuse("{}: is not a model with the sliding windows that streaming needs. Export it again",
         artifact.file().path().string());
}

Dim rows_of(const Artifact& artifact, EncoderInput input) {
  constexpr int64_t kMostRows = 64;
  const Function* encode = artifact.module().find("encode");
  if (encode == nullptr || encode->inputs.size() != 3 || encode->outputs.size() != 1) refuse_model(artifact);
  const std::vector<Dim>& shape = encode->values[encode->inputs[input]].type.shape;
  const Dim rows = shape.empty() ? Dim() : shape[0];
  if (rows.factor < 1 || rows.offset < 0 || std::max(rows.factor, rows.offset) > kMostRows ||
      rows.divisor != 1)
    refuse_model(artifact);
  return rows;
}

int64_t window_of(const Artifact& artifact, int group) {
  const int64_t window = widest_window(artifact.module(), group);
  if (window == 0) refuse_model(artifact);
  return window;
}

// A window and one step's rows, which may each start and end within a page.
int64_t pages_for(const Artifact& artifact, int group, int64_t rows_per_position) {
  return (window_of(artifact, group) + StreamModel::kMostPositions * rows_per_position) / kPageTokens + 3;
}

}  // namespace

StreamModel::StreamModel(const Artifact& artifact, const BackendOpener& open)
    : mel_(audio::MelSettings::from_json(artifact.task()["mel"])),
      session_(artifact, open,
               {pages_for(artifact, 0, 1),
                pages_for(artifact, kEncoderGroup, rows_of(artifact, kPositions).factor)}),
      condition_(session_.instance(), session_.function("condition")),
      encoder_(session_.instance(), session_.function("encode")),
      decoder_(session_.instance()),
      sequence_(decoder_.new_sequence()),
      frames_(rows_of(artifact, kFeatures)),
      mask_rows_(rows_of(artifact, kMask)),
      encoder_rows_(rows_of(artifact, kPositions)),
      encoder_window_(window_of(artifact, kEncoderGroup)) {}

void StreamModel::begin(std::vector<Token> prompt, int32_t delay, const TranscribeOptions& options) {
  decoder_.truncate(sequence_, 0);
  options_ = &options;
  prompt_ = std::move(prompt);
  if (options.on_tensor)
    options.on_tensor("prompt", {std::ssize(prompt_)}, std::vector<float>(prompt_.begin(), prompt_.end()));
  features_.assign(frames_.offset * mel_.bins, 0);
  arguments_.assign(1, Region{});
  for (const Tensor& gain : condition_.run({.arguments = {std::as_bytes(std::span(&delay, 1))}})) {
    arguments_.emplace_back(gain.region);
  }
}

std::vector<Token> StreamModel::advance(std::span<const float> frames) {
  const int64_t positions = std::ssize(frames) / (frames_.factor * mel_.bins);
  INGOT_ASSERT(positions > 0 && positions <= kMostPositions);
  const Tensor embeddings = encode(frames, positions);
  const int64_t row_bytes = embeddings.width() * kElementBytes;
  if (embeddings.rows() != positions)
    refuse("the encoder does not give one row for each position. Export the model again");
  const auto rows = [&](int64_t first, int64_t count) {
    return embeddings.region.part(first * row_bytes, count * row_bytes);
  };

  // Tokens feed back on the device, so all the steps are queued before any is waited for.
  std::vector<Token> tokens(positions, -1);
  const Finisher finisher(session_.backend());
  const int64_t left = std::max<int64_t>(std::ssize(prompt_) - sequence_.length(), 0);
  const int64_t given = std::min(left, positions);
  if (given > 0)
    decode(std::span(prompt_).last(left).first(given), rows(0, given),
           given == left ? &tokens[given - 1] : nullptr);
  for (int64_t row = given; row < positions; ++row) decode({}, rows(row, 1), &tokens[row]);
  session_.backend().finish();

  const int64_t first_drawn = given == left ? std::max<int64_t>(given - 1, 0) : positions;
  if (std::find(tokens.begin() + first_drawn, tokens.end(), op::kBrokenLogits) != tokens.end())
    fail_on_broken_logits(session_.backend());
  return tokens;
}

Tensor StreamModel::encode(std::span<const float> frames, int64_t positions) {
  const std::array symbols{positions};
  PageTable& table = sequence_.tables[kEncoderGroup];
  PagePool& pool = session_.instance().pool(kEncoderGroup);
  std::vector<int32_t> places(encoder_rows_.evaluate(symbols));
  std::iota(places.begin(), places.end(), table.length);
  pool.forget_before(table, table.length - encoder_window_);
  const bool has_pages = pool.reserve(table, std::ssize(places));
  INGOT_ASSERT(has_pages);

  std::vector<float> mask(mask_rows_.evaluate(symbols), 1);
  if (table.length == 0) std::fill_n(mask.begin(), mask_rows_.offset, 0);
  features_.erase(features_.begin(), features_.end() - frames_.offset * mel_.bins);
  features_.insert(features_.end(), frames.begin(), frames.end());

  const Tensor embeddings =
      encoder_.run({.symbols = {positions},
                    .arguments = {std::as_bytes(std::span(features_)), std::as_bytes(std::span(mask)),
                                  std::as_bytes(std::span(places))},
                    .batch = {{std::ssize(places), {sequence_.tables.data(), &table}}}})[0];
  table.length += std::ssize(places);
  if (options_->on_tensor) {
    options_->on_tensor("features", {std::ssize(frames) / mel_.bins, mel_.bins}, frames);
    options_->on_tensor("encoder", embeddings.shape, read_floats(session_.backend(), embeddings));
  }
  return embeddings;
}

void StreamModel::decode(std::span<const Token> tokens, Region embeddings, Token* sample) {
  const op::SampleSettings greedy{.limit = static_cast<int32_t>(decoder_.vocabulary())};
  const Feed feed{&sequence_, tokens, {&greedy, sample != nullptr ? 1U : 0U}};
  arguments_[0] = embeddings;
  decoder_.step({&feed, 1}, arguments_);
  if (sample != nullptr) decoder_.read_samples({sample, 1});
  session_.backend().submit();
  if (sample != nullptr && options_->on_tensor) {
    std::vector<float> logits(decoder_.vocabulary());
    decoder_.read_logits(logits);
    session_.backend().finish();
    options_->on_tensor("logits", {1, decoder_.vocabulary()}, logits);
  }
}

}  // namespace ingot
