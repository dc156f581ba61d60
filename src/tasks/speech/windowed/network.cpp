#include "tasks/speech/windowed/network.h"

#include <numeric>

namespace ingot::windowed {
namespace {

enum Group : uint8_t { kText, kAudio, kScratch };

std::vector<int64_t> pages_for(const Settings& settings) {
  const int64_t audio = ceil_div(settings.audio_positions, kPageTokens);
  return {ceil_div(settings.context_limit, kPageTokens), audio, audio};
}

void check_alignment_heads(const Function& encode, const Function& align, int64_t positions) {
  bool fit = !align.outputs.empty() && encode.outputs.size() == align.outputs.size() + 1;
  for (size_t head = 0; fit && head < align.outputs.size(); ++head) {
    const std::vector<Dim>& keys = encode.values[encode.outputs[head + 1]].type.shape;
    const std::vector<Dim>& queries = align.values[align.outputs[head]].type.shape;
    fit = keys.size() == 2 && keys[0] == positions && queries == std::vector{Dim::of_symbol(0), keys[1]};
  }
  if (!fit) refuse("its alignment heads' keys and queries do not fit together");
}

}  // namespace

Network::Network(const Artifact& artifact, const Settings& settings, const BackendOpener& open)
    : settings_(settings),
      session_(artifact, open, pages_for(settings)),
      encode_(session_.instance(), session_.function("encode")),
      align_(session_.instance(), session_.function("align")),
      decoder_(session_.instance()),
      sequence_(decoder_.new_sequence()) {
  check_alignment_heads(session_.function("encode"), session_.function("align"), settings.audio_positions);
  if (vocabulary() != settings.vocabulary) refuse("its logits do not fit its vocabulary");
  for (const Group group : {kAudio, kScratch}) {
    const bool has_pages =
        session_.instance().pool(group).reserve(sequence_.tables[group], settings.audio_positions);
    INGOT_ASSERT(has_pages);
  }
}

void Network::encode(std::span<const float> features) {
  forget_text();
  sequence_.tables[kAudio].length = 0;
  encoded_ =
      encode_.run({.arguments = {std::as_bytes(features)}, .batch = batch_of(settings_.audio_positions)});
  sequence_.tables[kAudio].length = settings_.audio_positions;
}

std::vector<float> Network::read_encoder() { return read_floats(session_.backend(), encoded_[0]); }

std::span<float> Network::begin(std::span<const Token> prompt, int64_t rows) {
  forget_text();
  queue(steps_[latest_], prompt, rows);
  return await(steps_[latest_]);
}

std::span<float> Network::extend(Token token, bool look_ahead) {
  Step& spare = steps_[latest_];
  latest_ ^= 1;
  Step& step = steps_[latest_];
  if (is_ahead_ && spare.likeliest.back() != token) {
    session_.backend().wait(step.ticket);
    decoder_.truncate(sequence_, sequence_.length() - 1);
    is_ahead_ = false;
  }
  if (!is_ahead_) queue(step, {&token, 1}, 1);
  is_ahead_ =
      look_ahead && session_.backend().is_asynchronous() && sequence_.length() < settings_.context_limit;
  if (is_ahead_) queue(spare, {}, 1);
  return await(step);
}

std::vector<HeadStates> Network::align(std::span<const Token> tokens) {
  forget_text();
  const bool has_pages = session_.instance().pool(kText).reserve(sequence_.tables[kText], std::ssize(tokens));
  INGOT_ASSERT(has_pages);
  std::vector<int32_t> positions(tokens.size());
  std::iota(positions.begin(), positions.end(), 0);
  const std::vector<Tensor>& queries =
      align_.run({.symbols = {std::ssize(tokens)},
                  .arguments = {std::as_bytes(tokens), std::as_bytes(std::span(positions))},
                  .batch = batch_of(std::ssize(tokens))});
  std::vector<HeadStates> heads(queries.size());
  for (size_t head = 0; head < heads.size(); ++head) {
    heads[head].size = queries[head].width();
    queue_read(queries[head], heads[head].queries);
    queue_read(encoded_[head + 1], heads[head].keys);
  }
  session_.backend().finish();
  return heads;
}

void Network::forget_text() {
  if (is_ahead_) session_.backend().wait(steps_[latest_ ^ 1].ticket);
  is_ahead_ = false;
  session_.instance().pool(kText).truncate(sequence_.tables[kText], 0);
}

Batch Network::batch_of(int64_t rows) const {
  BatchEntry entry{.rows = rows};
  for (const PageTable& table : sequence_.tables) entry.tables.push_back(&table);
  return {entry};
}

void Network::queue(Step& step, std::span<const Token> tokens, int64_t rows) {
  const std::vector<op::SampleSettings> greedy(rows, {.limit = static_cast<int32_t>(vocabulary())});
  const Feed feed{&sequence_, tokens, greedy};
  decoder_.step({&feed, 1});
  step.logits.resize(rows * vocabulary());
  step.likeliest.resize(rows);
  decoder_.read_logits(step.logits);
  decoder_.read_samples(step.likeliest);
  step.ticket = session_.backend().submit();
}

std::span<float> Network::await(Step& step) {
  session_.backend().wait(step.ticket);
  if (std::ranges::count(step.likeliest, op::kBrokenLogits) > 0) fail_on_broken_logits(session_.backend());
  return step.logits;
}

void Network::queue_read(const Tensor& tensor, std::vector<float>& into) {
  into.resize(tensor.elements());
  session_.backend().read(tensor.region.part(0, tensor.elements() * kElementBytes),
                          std::as_writable_bytes(std::span(into)));
}

}  // namespace ingot::windowed
