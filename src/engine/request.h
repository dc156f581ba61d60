// What goes into the engine, and what comes out.
#pragma once

#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>

#include "tasks/generate.h"
#include "tasks/prompt.h"
#include "text/token_constraint.h"

namespace ingot {

// The call that a request belongs to. A call's answers share one of these, and take their turns together.
struct Origin {
  int64_t client = 0;          // clients take turns, and within each its calls do
  std::string scope;           // prefixes are reused only within one scope of one client
  std::shared_ptr<void> hold;  // let go of as soon as the engine has done with the last answer
};

struct Request {
  Prompt prompt;
  SamplingOptions sampling;
  int64_t max_new_tokens = INT32_MAX;  // which stands for the model's own limit; the context may allow fewer
  std::vector<Token> stop_tokens;
  // If set, each token comes with its log-probability, and with this many of the likeliest tokens.
  std::optional<int> likeliest;
  std::unique_ptr<TokenConstraint> constraint;
  // If null, it is a call of its own, by the program itself, which has no secrets from itself.
  std::shared_ptr<const Origin> origin;
};

// By the model's own distribution: before temperature, penalties and constraints.
struct ScoredToken {
  Token token = 0;
  float log_probability = 0;
};

struct ReplyToken : ScoredToken {
  std::vector<ScoredToken> likeliest;
};

struct Outcome {
  Finish finish = Finish::kLength;  // kCaller if it was cancelled
  std::exception_ptr error;         // if set, the answer is incomplete
  int64_t reused_tokens = 0;        // of the prompt, which were not computed again
  double queue_seconds = 0;
  double prefill_seconds = 0;  // from leaving the queue to the first token
  double decode_seconds = 0;
};

struct ReplyUpdate {
  std::vector<ReplyToken> tokens;  // never a stop token
  std::optional<Outcome> outcome;  // set once no more will come
};

// Carries one answer from the engine's thread to its reader's.
class ReplyChannel {
 public:
  void push(ReplyToken token);
  void close(Outcome outcome);
  ReplyUpdate take(std::chrono::milliseconds patience);

  std::atomic<bool> cancelled = false;

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  ReplyUpdate unread_;
};

// An answer under way. Dropping it cancels the request.
class Reply {
 public:
  explicit Reply(std::shared_ptr<ReplyChannel> channel) : channel_(std::move(channel)) {}
  Reply(Reply&&) = default;
  Reply& operator=(Reply&&) = delete;
  ~Reply() { cancel(); }

  // What is new since the last call, which may be nothing if the wait runs out.
  ReplyUpdate wait(std::chrono::milliseconds patience) { return channel_->take(patience); }
  // From any thread. The outcome still arrives.
  void cancel() {
    if (channel_) channel_->cancelled = true;
  }

 private:
  std::shared_ptr<ReplyChannel> channel_;
};

}  // namespace ingot
