#include "tasks/generate.h"

#include <array>
#include <chrono>

#include "base/gumbel.h"

namespace ingot {
namespace {

using Clock = std::chrono::steady_clock;

// Keeps a step's logits within the 128 MiB that every GPU can bind.
constexpr int64_t kMostLogitsAtOnce = int64_t{16} << 20;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

// Draws the tokens of one sequence. On a GPU the step after a token is queued before that token is read, so
// the device never waits for the host. Penalties and biases need the logits on the host, and so cannot.
class TokenSource {
 public:
  TokenSource(Decoder& decoder, Sequence& sequence, std::span<const Token> prompt,
              const GenerateOptions& options)
      : decoder_(decoder),
        backend_(decoder.instance().backend()),
        sequence_(sequence),
        options_(options),
        limit_(options.token_limit > 0 ? std::min(options.token_limit, decoder.vocabulary())
                                       : decoder.vocabulary()) {
    no_embedding_.resize(embeddings_.size() / prompt.size());
    if (options.sampling.changes_logits())
      host_sampler_.emplace(options.sampling, prompt, options.max_new_tokens);
  }

  // Queues the prompt, and with it the first draw.
  void prefill(std::span<const Token> prompt) {
    int64_t chunk = options_.prefill_chunk;
    if (options_.on_prompt_logits)
      chunk = std::clamp<int64_t>(kMostLogitsAtOnce / decoder_.vocabulary(), 1, chunk);
    while (!prompt.empty()) {
      const auto tokens = prompt.first(std::min(chunk, std::ssize(prompt)));
      prompt = prompt.subspan(tokens.size());
      if (options_.on_prompt_logits) {
        queue(tokens, tokens.size());
        backend_.finish();
        options_.on_prompt_logits(logits_);
      } else {
        queue(tokens, prompt.empty() ? 1 : 0);
      }
    }
    queued_ = 1;
  }

  Token next() {
    if (queued_ == drawn_) queue_draw(std::span(&last_, 1));
    const Slot& slot = slots_[drawn_++ % slots_.size()];
    const bool stays_on_device = backend_.is_asynchronous() && !host_sampler_;
    if (stays_on_device && queued_ < options_.max_new_tokens) queue_draw({});
    backend_.wait(slot.ticket);
    last_ = host_sampler_
                ? host_sampler_->sample(std::span(logits_).last(decoder_.vocabulary()).first(limit_))
                : slot.samples.back();
    if (last_ == op::kBrokenLogits) fail_on_broken_logits(backend_);
    return last_;
  }

  bool was_cut() const { return host_sampler_ && host_sampler_->was_cut(); }

 private:
  struct Slot {
    std::vector<Token> samples;
    Ticket ticket = 0;
  };

  void queue_draw(std::span<const Token> tokens) {
    queue(tokens, 1);
    ++queued_;
  }

  void queue(std::span<const Token> tokens, size_t outputs) {
    settings_.assign(outputs, sample_settings(options_.sampling, queued_, limit_));
    const Feed feed{&sequence_, tokens, settings_};
    decoder_.step({&feed, 1}, next_embeddings(tokens.size()));
    Slot& slot = slots_[queued_ % slots_.size()];
    if (outputs > 0) {
      slot.samples.resize(outputs);
      decoder_.read_samples(slot.samples);
    }
    if (outputs > 0 && (host_sampler_ || (options_.on_prompt_logits && queued_ == 0))) {
      logits_.resize(outputs * decoder_.vocabulary());
      decoder_.read_logits(logits_);
    }
    slot.ticket = backend_.submit();
  }

  // The prompt's next rows, and zeros after its end. No argument for a model that takes no embeddings.
  std::vector<Argument> next_embeddings(size_t rows) {
    if (no_embedding_.empty()) return {};
    if (embeddings_.empty()) return {std::as_bytes(std::span(no_embedding_))};
    const std::span<const float> taken = embeddings_.first(rows * no_embedding_.size());
    embeddings_ = embeddings_.subspan(taken.size());
    return {std::as_bytes(taken)};
  }

  Decoder& decoder_;
  Backend& backend_;
  Sequence& sequence_;
  const GenerateOptions& options_;
  int64_t limit_;
  std::span<const float> embeddings_ = options_.prompt_embeddings;
  std::vector<float> no_embedding_;
  std::optional<Sampler> host_sampler_;
  std::vector<op::SampleSettings> settings_;
  std::vector<float> logits_;
  std::array<Slot, 2> slots_;
  int64_t queued_ = 0;
  int64_t drawn_ = 0;
  Token last_ = 0;
  Finisher finisher_{backend_};  // last, since queued reads point into the members above
};

}  // namespace

op::SampleSettings sample_settings(const SamplingOptions& sampling, int64_t index, int64_t limit) {
  return {.temperature = sampling.temperature,
          .top_k = sampling.top_k,
          .top_p = sampling.top_p,
          .min_p = sampling.min_p,
          .key = sampling_key(sampling.seed, index),
          .limit = static_cast<int32_t>(limit)};
}

Generation generate(Decoder& decoder, Sequence& sequence, std::span<const Token> prompt,
                    const GenerateOptions& options, const std::function<bool(Token)>& on_token) {
  INGOT_ASSERT(!prompt.empty());
  options.sampling.validate();
  const int64_t prompt_end = sequence.length() + std::ssize(prompt);
  Generation generation;
  TokenSource source(decoder, sequence, prompt, options);

  Clock::time_point start = Clock::now();
  source.prefill(prompt);
  Token token = source.next();
  generation.prefill_seconds = seconds_since(start);

  start = Clock::now();
  while (options.max_new_tokens > 0) {
    if (std::ranges::find(options.stop_tokens, token) != options.stop_tokens.end()) {
      generation.finish = source.was_cut() ? Finish::kLength : Finish::kStopToken;
      break;
    }
    generation.tokens.push_back(token);
    if (on_token && !on_token(token)) {
      generation.finish = Finish::kCaller;
      break;
    }
    if (std::ssize(generation.tokens) == options.max_new_tokens) break;
    token = source.next();
    ++generation.decode_steps;
  }
  generation.decode_seconds = seconds_since(start);
  if (sequence.can_rewind()) decoder.truncate(sequence, prompt_end + generation.decode_steps);
  return generation;
}

}  // namespace ingot
