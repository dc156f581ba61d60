#include "tasks/speech/transducer/network.h"

#include <bit>
#include <numeric>

#include "engine/loading.h"

namespace ingot::transducer {
namespace {

// 0 unless the value is a matrix of a fixed width.
int64_t width_of(const Function& function, ValueId value) {
  const std::vector<Dim>& shape = function.values[value].type.shape;
  return shape.size() == 2 && shape[1].is_constant() ? shape[1].fixed() : 0;
}

}  // namespace

Network::Network(const Artifact& artifact, std::unique_ptr<Backend> backend, int64_t batch)
    : backend_(std::move(backend)),
      instance_(*backend_, artifact.module(), artifact.weights(),
                with_mapped_weights({}, artifact, *backend_)),
      encode_(stored_function(artifact, "encode")),
      predictor_(instance_, stored_function(artifact, "predict")),
      joint_(instance_, stored_function(artifact, "joint")),
      subsampling_(artifact.task()["subsampling"].as_int("subsampling")),
      blank_(static_cast<int32_t>(artifact.task()["blank"].as_int("blank"))) {
  const Function& predict = stored_function(artifact, "predict");
  if (encode_.inputs.size() == 2 && encode_.outputs.size() == 2) {
    bins_ = width_of(encode_, encode_.inputs[0]);
    width_ = width_of(encode_, encode_.outputs[0]);
  }
  const auto is_state = [&](ValueId value) { return width_of(predict, value) == width_; };
  if (bins_ == 0 || width_ == 0 || subsampling_ < 1 || subsampling_ > 1024 || predict.inputs.empty() ||
      predict.outputs.size() != predict.inputs.size() || !std::ranges::all_of(predict.outputs, is_state) ||
      stored_function(artifact, "joint").outputs.size() != 1) {
    refuse("it is not the transducer that its task describes. Export it again");
  }
  states_.resize(predict.inputs.size() - 1);
  has_rows_ = !predict.symbols.empty();
  if (has_rows_) batch_ = std::max<int64_t>(std::min(batch, predict.symbols[0].bound), 1);
  thread_ = std::thread(&Network::work, this);
}

Network::~Network() {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

void Network::hear(Hearing hearing) {
  std::unique_lock lock(mutex_);
  std::future<void> done = waiting_.emplace_back(Lane{std::move(hearing)}).done.get_future();
  wake_.notify_one();
  lock.unlock();
  done.get();
}

// Pieces enter before any step, so that the steps are few and full.
void Network::work() {
  for (;;) {
    std::unique_lock lock(mutex_);
    wake_.wait(lock, [&] { return is_stopping_ || !waiting_.empty() || !running_.empty(); });
    if (is_stopping_) return;
    const bool admits = !waiting_.empty() && std::ssize(running_) < batch_;
    if (admits) {
      running_.push_back(std::move(waiting_.front()));
      waiting_.pop_front();
    }
    lock.unlock();
    try {
      admits ? encode(running_.back()) : step();
    } catch (...) {
      finish_quietly(*backend_);  // queued reads point into the lanes
      for (Lane& lane : std::exchange(running_, {})) lane.done.set_exception(std::current_exception());
    }
  }
}

void Network::encode(Lane& lane) {
  const int64_t frames = std::ssize(lane.hearing.features) / bins_;
  lane.token = blank_;
  lane.states.assign(states_.size(), std::vector<float>(width_));
  if (frames == 0) return;
  // The plans for shorter pieces would keep their working memory beside this one's.
  if (frames > most_frames_) {
    backend_->finish();
    encoder_.emplace(instance_, encode_);
    most_frames_ = frames;
  }
  const int64_t reach = ceil_div(frames, subsampling_) - 1;
  std::vector<int32_t> offsets(2 * reach + 1);
  std::iota(offsets.begin(), offsets.end(), -reach);
  const std::vector<Tensor>& results =
      encoder_->run({.symbols = {frames, reach},
                     .arguments = {std::as_bytes(lane.hearing.features), std::as_bytes(std::span(offsets))}});
  lane.projected.resize(results[0].elements());
  backend_->read(results[0].region, std::as_writable_bytes(std::span(lane.projected)));
  backend_->submit();
  if (lane.hearing.on_encoded) lane.hearing.on_encoded(results[1].shape, read_floats(*backend_, results[1]));
}

void Network::step() {
  // Spare rows make for fewer plans.
  const int64_t rows = std::min(static_cast<int64_t>(std::bit_ceil(running_.size())), batch_);
  const auto has_new_sound = [](const Lane& lane) { return lane.position == 0; };
  if (std::ranges::any_of(running_, has_new_sound)) backend_->finish();
  std::vector<int32_t> tokens(rows);
  std::vector<float> projected(rows * width_);
  for (std::vector<float>& state : states_) state.assign(rows * width_, 0);
  for (int64_t row = 0; row < std::ssize(running_); ++row) {
    const Lane& lane = running_[row];
    if (lane.projected.empty()) continue;
    tokens[row] = lane.token;
    std::copy_n(&lane.projected[lane.position * width_], width_, &projected[row * width_]);
    for (size_t index = 0; index < states_.size(); ++index)
      std::ranges::copy(lane.states[index], &states_[index][row * width_]);
  }

  Call call{.symbols = std::vector(has_rows_ ? 1 : 0, rows), .arguments = {std::as_bytes(std::span(tokens))}};
  for (const std::vector<float>& state : states_)
    call.arguments.emplace_back(std::as_bytes(std::span(state)));
  const std::vector<Tensor>& predicted = predictor_.run(call);
  call.arguments = {std::as_bytes(std::span(projected)), predicted[0].region};
  const Tensor& logits = joint_.run(call)[0];
  const auto is_whole = [&](const Tensor& result) { return result.rows() == rows; };
  if (!is_whole(logits) || !std::ranges::all_of(predicted, is_whole))
    refuse("the transducer does not give a row for each piece. Export the model again");
  logits_.resize(logits.elements());
  backend_->read(logits.region, std::as_writable_bytes(std::span(logits_)));
  for (size_t index = 0; index < states_.size(); ++index)
    backend_->read(predicted[index + 1].region, std::as_writable_bytes(std::span(states_[index])));
  backend_->finish();

  for (int64_t row = std::ssize(running_); row-- > 0;) {
    if (!advance(running_[row], row, std::span(logits_).subspan(row * logits.width(), logits.width())))
      running_.erase(running_.begin() + row);
  }
}

bool Network::advance(Lane& lane, int64_t row, std::span<const float> logits) {
  try {
    const Move move = lane.projected.empty() ? Move() : lane.hearing.choose(lane.position, logits);
    lane.token = move.token.value_or(lane.token);
    for (size_t index = 0; move.token && index < states_.size(); ++index)
      std::copy_n(&states_[index][row * width_], width_, lane.states[index].begin());
    lane.position += move.positions;
    if (lane.position * width_ < std::ssize(lane.projected)) return true;
    lane.done.set_value();
  } catch (...) {
    lane.done.set_exception(std::current_exception());
  }
  return false;
}

}  // namespace ingot::transducer
