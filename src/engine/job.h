#pragma once

#include <future>

#include "engine/device_sampler.h"
#include "engine/images/prompt_images.h"
#include "engine/prompt_audio.h"
#include "engine/request.h"
#include "engine/sequence_store.h"

namespace ingot {

// A request inside the engine: its tokens so far, and how it turns a step's results into the next ones. What
// may take long on the host, a mask or a recording's features, goes to a thread of the job's own.
class Job {
 public:
  using Clock = std::chrono::steady_clock;

  // What the scheduler notes for taking turns.
  struct Standing {
    int64_t arrival = 0;                     // counts the engine's jobs
    int64_t known = 0;                       // tokens of the prompt that were remembered when it came
    int64_t reached = 0;                     // the most tokens that the model has held of it
    bool is_settled = false;                 // a step has passed since it entered the batch
    Clock::time_point since = Clock::now();  // it last entered the batch or the queue
    Clock::time_point slice_end;
  };

  // Ids from `limit` on are never drawn.
  Job(Request request, int64_t context, int64_t limit, std::shared_ptr<ReplyChannel> channel);
  ~Job() { unwanted_ = true; }
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  const Origin* origin() const { return request_.origin.get(); }
  // Equal for the jobs of one call.
  const void* call() const { return request_.origin ? static_cast<const void*>(origin()) : this; }
  int64_t client() const { return request_.origin ? request_.origin->client : Claim::kProgram; }
  Claim claim() const;

  std::span<const Token> prompt() const { return tokens().first(prompt_length_); }
  std::span<const Token> tokens() const { return tokens_; }
  // Of its whole sequence, which may be the caller's and begin before the prompt.
  int64_t length() const { return start_ + std::ssize(tokens_); }
  int64_t generated() const { return std::ssize(tokens_) - prompt_length_; }
  int64_t tokens_left() const { return request_.max_new_tokens - generated(); }
  // The tokens that the model has yet to read. While decoding, one.
  int64_t unread() const { return length() - sequence.length(); }
  std::span<const Token> unread_tokens() const { return tokens().last(unread()); }
  const Request& request() const { return request_; }

  bool is_over() const { return finish_ || outcome_.error || channel_->cancelled; }
  bool has_failed() const { return static_cast<bool>(outcome_.error); }
  bool was_cancelled() const { return !finish_ && !has_failed(); }
  // Whether it can take no step until its own thread has finished, or its images are encoded.
  bool is_stalled() const { return !held_logits_.empty() || analysis_.valid() || images_.is_waiting(); }
  Clock::time_point stalled_since() const { return stalled_since_; }
  // Whether its state holds NaN that may be another request's, so that it must read all its tokens again.
  // So must one that has just become long.
  bool must_start_over() const { return must_start_over_ || is_long() != entered_long_; }
  // See DecoderTraits::long_after.
  bool is_long() const { return length() > long_after; }
  int64_t position_shift() const { return is_long() ? long_after : 0; }

  // For the draw that many tokens after the next one.
  op::SampleSettings settings(int64_t ahead) const;
  // Whether the draw within the decoder's step will not do.
  bool needs_sampler() const { return sampler_ || request_.likeliest; }
  // Whether no device can make its draws in this step.
  bool draws_on_host() const;
  bool has_mask_by(Clock::time_point deadline) const;
  // For the device, once it has its mask.
  DeviceSampler::Row describe_draw(int64_t ahead);
  // The first of the positions from `start` up to `end` whose logits the caller wants, or `end`.
  int64_t first_wanted_logits(int64_t start, int64_t end) const;
  void hand_over_logits(int64_t end, std::span<const float> logits);

  // On entering the batch, or starting over, with its sequence. Returns true the first time.
  bool enter(const AudioEncoder* encoder, ImageEncoder* image_encoder);
  // Each takes the next token, and a fault in it ends this job alone. The second draws the token itself. If
  // its mask is not there by `deadline`, it keeps the logits and stalls.
  void advance(ReplyToken drawn);
  void advance(std::span<float> logits, Clock::time_point deadline);
  // The model gave NaN or infinite logits.
  void break_down(const Backend& backend);
  // Ends a stall, if its cause is gone.
  void catch_up();
  // For one that asks for no tokens.
  void complete() { finish_ = Finish::kLength; }
  void abandon(std::exception_ptr error) { outcome_.error = std::move(error); }
  // Tells its thread to give up, and returns whether it has.
  bool dismiss_thread();
  void close();

  StoredSequence sequence;
  StoredSequence draft_sequence;  // without tables until a draft model uses it
  std::vector<Token> guesses;     // that this step checks
  Standing standing;
  int64_t long_after = INT64_MAX;
  const PromptImages& images() const { return images_; }
  PromptAudio& audio() { return audio_; }

 private:
  void guarded(auto work);
  double lap();
  void prepare_mask();
  const TokenSet* allowed();
  ReplyToken draw(std::span<float> logits);
  void take(ReplyToken token);

  Request request_;
  int64_t limit_;
  std::shared_ptr<ReplyChannel> channel_;
  int64_t start_;              // the position of the prompt
  std::vector<Token> tokens_;  // the prompt, the answer, and the stop token if one came
  int64_t prompt_length_;
  PromptAudio audio_;
  PromptImages images_;
  std::optional<Sampler> sampler_;
  std::vector<float> held_logits_;
  std::optional<Finish> finish_;
  Outcome outcome_;
  bool started_ = false;
  bool has_reused_ = false;
  bool must_start_over_ = false;
  bool has_started_over_ = false;
  bool entered_long_ = false;
  Clock::time_point lap_start_ = Clock::now();
  Clock::time_point stalled_since_;

  // Last, since they use the other members until they are destroyed.
  std::atomic<bool> unwanted_ = false;
  std::future<void> mask_;
  std::future<void> analysis_;
};

}  // namespace ingot
