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
    : engine_(engine), settings_(settings), places_given_(engine.options().batch) {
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

void Network::take_places(int64_t count) {
  std::unique_lock lock(mutex_);
  const int64_t needed = places_asked_ += count;
  places_changed_.wait(lock, [&] { return places_given_ >= needed; });
}

void Network::give_places(int64_t count) {
  const std::lock_guard lock(mutex_);
  places_given_ += count;
  places_changed_.notify_all();
}

void Network::encode_with_others(const std::function<void(DecoderSession&)>& encode) {
  std::unique_lock lock(mutex_);
  const int64_t round = rounds_;
  ++entered_;
  ++unencoded_;
  lock.unlock();
  // Returns how many windows it sets going.
  auto leave = [&, has_left = false]() mutable -> int64_t {
    const std::lock_guard leaving(mutex_);
    if (std::exchange(has_left, true) || --unencoded_ > 0) return 0;
    ++rounds_;
    round_ended_.notify_all();
    return std::exchange(entered_, 0);
  };
  try {
    engine_.run([&](DecoderSession& session) {
      Backend& backend = session.backend();
      encode(session);
      // One window keeps the device busy, and meanwhile the next may come.
      backend.wait(std::exchange(last_encoded_, backend.submit()));
      if (leave() > 1) backend.wait(last_encoded_);  // their requests all arrive before the next step
    });
  } catch (...) {
    leave();
    throw;
  }
  lock.lock();
  round_ended_.wait(lock, [&] { return rounds_ > round; });
}

EncodedWindow::EncodedWindow(Network& network, std::span<const float> features,
                             const TranscribeOptions& options, Needs needs)
    : network_(network), options_(options), needs_(needs) {
  network.take_places(needs.texts);
  try {
    network.encode_with_others([&](DecoderSession& session) { encode(session, features); });
  } catch (...) {
    release();
    throw;
  }
}

void EncodedWindow::encode(DecoderSession& session, std::span<const float> features) {
  check_wanted();
  const int64_t positions = network_.settings_.audio_positions;
  texts_ = {session.decoder().new_sequence()};
  const bool has_pages = session.instance().pool(kAudio).reserve(sound_, positions);
  INGOT_ASSERT(has_pages);
  const std::vector<Tensor>& results =
      network_.encode_->run({.arguments = {std::as_bytes(features)}, .batch = batch_of(positions)});
  sound_.length = positions;
  texts_[0].tables[kAudio] = sound_;
  // Another window's call would overwrite them.
  for (size_t head = 1; needs_.alignment && head < results.size(); ++head) {
    awaits_keys_ = true;
    session.backend().read(results[head].region,
                           std::as_writable_bytes(std::span(keys_.emplace_back(results[head].elements()))));
  }
  if (options_.on_tensor)
    options_.on_tensor("encoder", results[0].shape, read_floats(session.backend(), results[0]));
}

Generation EncodedWindow::decode(Request request) {
  check_wanted();
  if (texts_[0].length() > 0) network_.engine_.run([&](DecoderSession& session) { clear_texts(session); });
  request.sequence = texts_.data();
  Generation answer = network_.engine_.submit(std::move(request)).finish();
  awaits_keys_ = false;
  return answer;
}

std::vector<std::vector<float>> EncodedWindow::branch(std::span<const Branch> branches) {
  check_wanted();
  INGOT_ASSERT(std::ssize(branches) <= needs_.texts);
  network_.engine_.run([&](DecoderSession& session) { fork(session, branches); });
  std::vector<std::vector<float>> logits(branches.size());
  std::vector<Request> requests;
  for (size_t index = 0; index < branches.size(); ++index) {
    const auto keep = [&own = logits[index]](std::span<const float> row) {
      own.assign(row.begin(), row.end());
    };
    const int64_t position = texts_[index].length();
    requests.push_back({.prompt = {{branches[index].token}},
                        .sampling = {.temperature = 0},
                        .max_new_tokens = 0,
                        .logits = {position, position + 1, keep},
                        .sequence = &texts_[index]});
  }
  // Each must have ended before the logits and texts may go.
  std::exception_ptr failure;
  for (Reply& reply : network_.engine_.submit(std::move(requests))) {
    try {
      reply.finish();
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
  return logits;
}

// A text's first branch takes it over, and the others share all its pages but the last.
void EncodedWindow::fork(DecoderSession& session, std::span<const Branch> branches) {
  for (size_t parent = 0; parent < texts_.size(); ++parent) {
    if (std::ranges::count(branches, parent, &Branch::parent) == 0)
      session.instance().pool(kText).truncate(texts_[parent].tables[kText], 0);
  }
  SequencePool& sequences = session.decoder().sequences();
  std::vector<Sequence> children;
  std::vector<bool> is_taken(texts_.size());
  for (const Branch& each : branches) {
    Sequence& child = children.emplace_back(texts_[each.parent]);
    if (is_taken[each.parent]) {
      child = sequences.share(child, child.length());
      const bool has_pages = sequences.unshare(child);
      INGOT_ASSERT(has_pages);
      child.tables[kAudio] = sound_;
    }
    is_taken[each.parent] = true;
  }
  texts_ = std::move(children);
}

std::vector<HeadStates> EncodedWindow::align(std::span<const Token> tokens) {
  std::vector<int32_t> positions(tokens.size());
  std::iota(positions.begin(), positions.end(), 0);
  std::vector<HeadStates> heads;
  network_.engine_.run([&](DecoderSession& session) {
    clear_texts(session);
    const bool has_pages =
        session.instance().pool(kText).reserve(texts_[0].tables[kText], std::ssize(tokens));
    INGOT_ASSERT(has_pages);
    const Call call{.symbols = {std::ssize(tokens)},
                    .arguments = {std::as_bytes(tokens), std::as_bytes(std::span(positions))},
                    .batch = batch_of(std::ssize(tokens))};
    const Finisher finisher(session.backend());
    for (const Tensor& queries : network_.align_->run(call)) {
      HeadStates& head =
          heads.emplace_back(HeadStates{queries.width(), std::vector<float>(queries.elements())});
      session.backend().read(queries.region, std::as_writable_bytes(std::span(head.queries)));
    }
    session.backend().finish();
  });
  for (size_t head = 0; head < heads.size(); ++head) heads[head].keys = keys_[head];
  return heads;
}

void EncodedWindow::clear_texts(DecoderSession& session) {
  for (Sequence& text : texts_) session.instance().pool(kText).truncate(text.tables[kText], 0);
  texts_.resize(1);
}

Batch EncodedWindow::batch_of(int64_t rows) const {
  return {{rows, {&texts_[0].tables[kText], &sound_, &network_.scratch_}}};
}

void EncodedWindow::check_wanted() const {
  if (needs_.is_abandoned) fail("the transcription was given up");
}

void EncodedWindow::release() noexcept {
  try {
    if (!texts_.empty()) {
      network_.engine_.run([&](DecoderSession& session) {
        if (awaits_keys_) finish_quietly(session.backend());
        clear_texts(session);
        session.instance().pool(kAudio).truncate(sound_, 0);
      });
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): an engine that has failed needs no pages
  }
  network_.give_places(needs_.texts);
}

}  // namespace ingot::windowed

int ingot::windowed_beams(const Artifact& artifact) { return windowed::Settings::read(artifact).beams.width; }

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
