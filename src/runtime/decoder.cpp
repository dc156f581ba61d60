#include "runtime/decoder.h"

namespace ingot {
namespace {

const Function& forward_of(const Module& module, const char* name = Decoder::kFunction) {
  const Function* forward = module.find(name);
  if (forward != nullptr && forward->symbols.size() == 2 && forward->outputs.size() == 1) {
    const std::vector<Dim>& shape = forward->values[forward->outputs[0]].type.shape;
    if (shape.size() == 2 && shape[0] == forward->symbol(1) && shape[1].is_constant()) return *forward;
  }
  refuse("it has no function that gives logits");
}

// Sampling joins the model's own function, so that a step is one program.
Function with_sampling(const Module& module, const char* name = Decoder::kFunction) {
  Function function = forward_of(module, name);
  const Type settings{DType::kI32, {function.symbol(1), op::kSampleSettingsWords}};
  const ValueId logits = function.outputs[0];
  const ValueId samples =
      append(module, function, op::Sample{}, {logits, add_input(function, "sampling", settings)});
  function.outputs.push_back(samples);
  return function;
}

int64_t rows_of(const Feed& feed) { return std::max<int64_t>(std::ssize(feed.tokens), 1); }

template <typename T>
Argument from_host(const std::vector<T>& values) {
  return std::as_bytes(std::span(values));
}

}  // namespace

int64_t vocabulary_of(const Module& module) {
  const Function& forward = forward_of(module);
  return forward.values[forward.outputs[0]].type.shape[1].fixed();
}

void fail_on_broken_logits(const Backend& backend) {
  fail("the model gave NaN or infinite logits on {}. Try --device cpu, or export it with --quant f32",
       backend.description());
}

Decoder::Decoder(Instance& instance)
    : instance_(instance),
      forward_(instance, with_sampling(instance.module())),
      vocabulary_(vocabulary_of(instance.module())),
      sequences_(instance) {}

void Decoder::step(std::span<const Feed> feeds, std::span<const Argument> more, const char* variant) {
  if (variant != nullptr && !variants_.contains(variant))
    variants_.try_emplace(variant, instance_, with_sampling(instance_.module(), variant));
  Executable& function = variant != nullptr ? variants_.at(variant) : forward_;
  const std::vector<Tensor>& results = function.run(prepare_call(feeds, more));
  logits_ = results[0].region;
  samples_ = results[1].region.part(0, results[1].elements() * kElementBytes);
  advance(feeds);
}

std::vector<StepProfile> Decoder::profile_step(std::span<const Feed> feeds) {
  std::vector<StepProfile> profile = forward_.profile(prepare_call(feeds, {}));
  advance(feeds);
  return profile;
}

void Decoder::foresee(int64_t singles, int64_t prompt_rows, int64_t length) {
  Sequence single = new_sequence(), prompt = new_sequence();
  Batch batch;
  const auto add = [&](Sequence& sequence, int64_t rows) {
    BatchEntry& entry = batch.emplace_back(BatchEntry{.rows = rows});
    for (PageTable& table : sequence.tables) {
      table.length = std::max<int64_t>(length - rows, 0);
      entry.tables.push_back(&table);
    }
  };
  for (int64_t count = 0; count < singles; ++count) add(single, 1);
  if (prompt_rows > 0) add(prompt, prompt_rows);
  forward_.foresee({singles + prompt_rows, std::ssize(batch)}, shape_of(batch));
}

void Decoder::read_samples(std::span<int32_t> into) const {
  instance_.backend().read(samples_, std::as_writable_bytes(into));
}

void Decoder::read_logits(std::span<float> into, int64_t first_row) const {
  const Region rows = logits_.part(first_row * vocabulary_ * kElementBytes, std::ssize(into) * kElementBytes);
  instance_.backend().read(rows, std::as_writable_bytes(into));
}

const Call& Decoder::prepare_call(std::span<const Feed> feeds, std::span<const Argument> more) {
  tokens_.clear();
  positions_.clear();
  output_rows_.clear();
  settings_.clear();
  call_.batch.clear();
  for (const Feed& feed : feeds) {
    const int64_t rows = rows_of(feed);
    INGOT_ASSERT(feed.tokens.empty() == feeds[0].tokens.empty() && std::ssize(feed.outputs) <= rows);
    const bool has_pages = sequences_.reserve(*feed.sequence, rows);
    INGOT_ASSERT(has_pages);

    tokens_.insert(tokens_.end(), feed.tokens.begin(), feed.tokens.end());
    settings_.insert(settings_.end(), feed.outputs.begin(), feed.outputs.end());
    for (int64_t row = 0; row < rows; ++row) {
      if (rows - row <= std::ssize(feed.outputs))
        output_rows_.push_back(static_cast<int32_t>(positions_.size()));
      positions_.push_back(static_cast<int32_t>(feed.sequence->length() + feed.position_shift + row));
    }
    BatchEntry& entry = call_.batch.emplace_back(BatchEntry{.rows = rows});
    for (const PageTable& each : feed.sequence->tables) entry.tables.push_back(&each);
  }
  call_.symbols = {std::ssize(positions_), std::ssize(output_rows_)};
  call_.arguments = {from_host(tokens_), from_host(positions_), from_host(output_rows_)};
  if (tokens_.empty()) {
    const int64_t bytes = std::ssize(feeds) * kElementBytes;
    INGOT_ASSERT(samples_.size == bytes || (feeds.size() == 1 && samples_.size > bytes));
    call_.arguments[0] = samples_.part(samples_.size - bytes, bytes);
  }
  call_.arguments.insert(call_.arguments.end(), more.begin(), more.end());
  call_.arguments.push_back(from_host(settings_));
  return call_;
}

void Decoder::advance(std::span<const Feed> feeds) {
  for (const Feed& feed : feeds) sequences_.advance(*feed.sequence, rows_of(feed));
}

}  // namespace ingot
