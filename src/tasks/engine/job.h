#pragma once

#include "tasks/engine/request.h"
#include "tasks/engine/sequence_store.h"

namespace ingot {

// A request inside the engine: its tokens so far, and how it turns a step's results into the next ones.
class Job {
 public:
  // Ids from `limit` on are never drawn.
  Job(Request request, int64_t context, int64_t limit, std::shared_ptr<ReplyChannel> channel);

  const Prompt& prompt() const { return request_.prompt; }
  std::span<const Token> tokens() const { return tokens_; }
  int64_t length() const { return std::ssize(tokens_); }
  int64_t generated() const { return length() - std::ssize(prompt().tokens); }
  int64_t tokens_left() const { return request_.max_new_tokens - generated(); }
  // The tokens that the model has yet to read. While decoding, one.
  int64_t unread() const { return length() - sequence.length(); }

  bool is_over() const { return finish_ || outcome_.error || channel_->cancelled; }
  bool has_failed() const { return static_cast<bool>(outcome_.error); }
  bool was_cancelled() const { return !finish_ && !has_failed(); }

  // For the draw that many tokens after the next one.
  op::SampleSettings settings(int64_t ahead) const;
  // Whether the device's draw will not do.
  bool needs_logits() const { return sampler_ || request_.likeliest; }

  // On leaving the queue. Only the first time counts, and returns true.
  bool start();
  // Takes the next token: `drawn`, or one that it draws from the logits itself. A fault ends this job alone.
  void advance(Token drawn, std::span<float> logits, const Backend& backend);
  void abandon(std::exception_ptr error) { outcome_.error = std::move(error); }
  void close();

  StoredSequence sequence;
  StoredSequence draft_sequence;  // without tables until a draft model uses it
  std::vector<Token> guesses;     // that this step checks
  // The embeddings of each of the prompt's clips, once they are needed.
  std::vector<std::vector<float>> heard;

 private:
  using Clock = std::chrono::steady_clock;
  double lap();
  Token draw(std::span<float> logits);

  Request request_;
  int64_t limit_;
  std::shared_ptr<ReplyChannel> channel_;
  std::vector<Token> tokens_;  // the prompt, the answer, and the stop token if one came
  std::optional<Sampler> sampler_;
  std::vector<float> adjusted_;
  std::optional<Finish> finish_;
  Outcome outcome_;
  bool started_ = false;
  Clock::time_point lap_start_ = Clock::now();
};

}  // namespace ingot
