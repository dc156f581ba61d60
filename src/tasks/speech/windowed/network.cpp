#include "tasks/speech/windowed/network.h"

#include <numeric>

#include "engine/loading.h"

namespace ingot::windowed {
namespace {

enum Group : uint8_t { kText, kAudio, kScratch };

void check_alignment_heads(const Function& encode, const Function& align, int64_t positions) {
  bool fit = !align.outputs.empty() && encode.outputs.size() == align.outputs.size() + 1;
  for (size_t head = 0; fit && head < align.outputs.size(); ++head) {
    const std::vector<Dim>& keys = encode.values[encode.outputs[head + 1]].type.shape;
    const std::vector<Dim>& queries = align.values[align.outputs[head]].type.shape;
    fit = keys.size() == 2 && keys[0] == positions && queries == std::vector{align.symbol(0), keys[1]};
  }
  if (!fit) refuse("its alignment heads' keys and queries do not fit together");
}

}  // namespace

Network::Network(Engine& engine, const Settings& settings)
    : engine_(engine), settings_(settings), places_(engine.options().batch) {
  const Function& encode = stored_function(engine.model().artifact(), "encode");
  const Function& align = stored_function(engine.model().artifact(), "align");
  check_alignment_heads(encode, align, settings.audio_positions);
  if (engine.model().vocabulary() != settings.vocabulary) refuse("its logits do not fit its vocabulary");
  engine.run([&](DecoderSession& session) {
    if (session.instance().groups() <= kScratch) refuse("it has less state than its task uses");
    encode_.emplace(session.instance(), encode);
    align_.emplace(session.instance(), align);
    const bool has_pages = session.instance().pool(kScratch).reserve(scratch_, settings.audio_positions);
    INGOT_ASSERT(has_pages);
  });
}

EncodedWindow::EncodedWindow(Network& network, std::span<const float> features,
                             const TranscribeOptions& options)
    : network_(network) {
  network.places_.acquire();
  try {
    network.engine_.run([&](DecoderSession& session) { encode(session, features, options); });
  } catch (...) {
    release();
    throw;
  }
}

void EncodedWindow::encode(DecoderSession& session, std::span<const float> features,
                           const TranscribeOptions& options) {
  const int64_t positions = network_.settings_.audio_positions;
  sequence_ = session.decoder().new_sequence();
  const bool has_pages = session.instance().pool(kAudio).reserve(sequence_.tables[kAudio], positions);
  INGOT_ASSERT(has_pages);
  const std::vector<Tensor>& results =
      network_.encode_->run({.arguments = {std::as_bytes(features)}, .batch = batch_of(positions)});
  session.backend().submit();  // so that it runs while the prompt is made
  sequence_.tables[kAudio].length = positions;
  if (options.on_tensor)
    options.on_tensor("encoder", results[0].shape, read_floats(session.backend(), results[0]));
  // Another window's call would overwrite them.
  for (size_t head = 1; options.word_timestamps && head < results.size(); ++head)
    keys_.push_back(read_floats(session.backend(), results[head]));
}

Generation EncodedWindow::decode(Request request) {
  if (sequence_.length() > 0) {
    network_.engine_.run([&](DecoderSession& session) {
      session.instance().pool(kText).truncate(sequence_.tables[kText], 0);
    });
  }
  request.sequence = &sequence_;
  return network_.engine_.submit(std::move(request)).finish();
}

std::vector<HeadStates> EncodedWindow::align(std::span<const Token> tokens) {
  std::vector<int32_t> positions(tokens.size());
  std::iota(positions.begin(), positions.end(), 0);
  std::vector<HeadStates> heads;
  network_.engine_.run([&](DecoderSession& session) {
    PagePool& pool = session.instance().pool(kText);
    pool.truncate(sequence_.tables[kText], 0);
    const bool has_pages = pool.reserve(sequence_.tables[kText], std::ssize(tokens));
    INGOT_ASSERT(has_pages);
    const Call call{.symbols = {std::ssize(tokens)},
                    .arguments = {std::as_bytes(tokens), std::as_bytes(std::span(positions))},
                    .batch = batch_of(std::ssize(tokens))};
    for (const Tensor& queries : network_.align_->run(call)) {
      heads.push_back({.size = queries.width(),
                       .queries = read_floats(session.backend(), queries),
                       .keys = keys_[heads.size()]});
    }
  });
  return heads;
}

Batch EncodedWindow::batch_of(int64_t rows) const {
  return {{rows, {&sequence_.tables[kText], &sequence_.tables[kAudio], &network_.scratch_}}};
}

void EncodedWindow::release() noexcept {
  try {
    if (!sequence_.tables.empty())
      network_.engine_.run([&](DecoderSession& session) { session.decoder().truncate(sequence_, 0); });
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): an engine that has failed needs no pages
  }
  network_.places_.release();
}

}  // namespace ingot::windowed

ingot::DecoderTraits ingot::windowed_traits(const Artifact& artifact) {
  const windowed::Settings settings = windowed::Settings::read(artifact);
  const int64_t audio = ceil_div(settings.audio_positions, kPageTokens);
  // The engine admits a request only if it would leave a page free.
  return {.context_limit = settings.context_limit,
          .draws_only_text = false,
          .groups = {{.each = ceil_div(settings.context_limit, kPageTokens), .shared = 1},
                     {.each = audio},
                     {.shared = audio}},
          .encoder_bytes = kEncoderBytes};
}
