#include "engine/job.h"

#include <cmath>
#include <utility>

namespace ingot {
namespace {

ReplyToken score(Token token, std::span<const float> logits, int likeliest) {
  const float best = std::ranges::max(logits);
  double total = 0;
  for (const float logit : logits) total += std::exp(logit - best);
  const float shift = best + static_cast<float>(std::log(total));
  ReplyToken scored{{token, logits[token] - shift}};
  std::vector<ScoredToken>& top = scored.likeliest;
  for (Token id = 0; id < std::ssize(logits) && likeliest > 0; ++id) {
    const ScoredToken candidate{id, logits[id] - shift};
    if (std::ssize(top) == likeliest) {
      if (candidate.log_probability <= top.back().log_probability) continue;
      top.pop_back();
    }
    top.insert(std::ranges::upper_bound(top, candidate.log_probability, std::greater(),
                                        &ScoredToken::log_probability),
               candidate);
  }
  return scored;
}

bool is_done(const std::future<void>& work, Job::Clock::time_point deadline = {}) {
  return !work.valid() || work.wait_until(deadline) == std::future_status::ready;
}

}  // namespace

Job::Job(Request request, int64_t context, int64_t limit, std::shared_ptr<ReplyChannel> channel)
    : request_(std::move(request)),
      limit_(limit),
      channel_(std::move(channel)),
      tokens_(std::move(request_.prompt.tokens)),
      prompt_length_(length()),
      hearing_(request_.prompt.clips),
      draws_itself_(request_.sampling.changes_logits() || request_.constraint) {
  request_.max_new_tokens = std::min(request_.max_new_tokens, context - length());
  if (request_.max_new_tokens <= 0) finish_ = Finish::kLength;
}

Claim Job::claim() const {
  return {.request = standing.arrival,
          .client = client(),
          .scope = request_.origin ? std::string_view(request_.origin->scope) : "",
          .tokens = tokens_,
          .prompt_length = prompt_length_,
          .is_over = is_over()};
}

op::SampleSettings Job::settings(int64_t ahead) const {
  return sample_settings(request_.sampling, generated() + ahead, limit_);
}

void Job::guarded(auto work) {
  try {
    work();
  } catch (const std::exception&) {
    abandon(std::current_exception());
  }
}

bool Job::enter(const AudioEncoder* encoder) {
  const int64_t start = sequence.length();
  const bool is_first = !std::exchange(started_, true);
  if (is_first) {
    outcome_.queue_seconds = lap();
    outcome_.reused_tokens = start;
  }
  if (std::exchange(must_start_over_, false)) outcome_.reused_tokens = 0;
  has_reused_ = has_reused_ || start > 0;
  guarded([&] {
    if (is_first && draws_itself_) sampler_.emplace(request_.sampling, tokens_, request_.max_new_tokens);
    if (is_first) prepare_mask();
    if (!hearing_.lacks_features(start)) return;
    stalled_since_ = Clock::now();
    analysis_ = std::async(std::launch::async, [this, encoder, start] { hearing_.analyse(*encoder, start); });
  });
  return is_first;
}

void Job::prepare_mask() {
  if (!request_.constraint || request_.constraint->is_prepared()) return;
  mask_ = std::async(std::launch::async, [this] { request_.constraint->prepare(unwanted_); });
}

bool Job::advance(Token drawn, std::span<float> logits, const Backend& backend, Clock::time_point deadline) {
  const int64_t before = length();
  guarded([&] {
    if (drawn == op::kBrokenLogits) {
      // Kernels multiply masked rows by zero, so NaN reaches the rows before it in its chunk too.
      must_start_over_ = has_reused_ && !std::exchange(has_started_over_, true);
      if (!must_start_over_) fail_on_broken_logits(backend);
    } else if (is_done(mask_, deadline)) {
      take(drawn, logits);
    } else {
      held_logits_.assign(logits.begin(), logits.end());
      stalled_since_ = Clock::now();
    }
  });
  return length() > before;
}

void Job::catch_up() {
  if (!is_stalled() || is_over()) return;
  guarded([&] {
    if (analysis_.valid() && is_done(analysis_)) analysis_.get();
    if (held_logits_.empty() || !is_done(mask_)) return;
    std::vector<float> logits = std::exchange(held_logits_, {});
    take(0, logits);
  });
}

void Job::take(Token drawn, std::span<float> logits) {
  if (mask_.valid()) mask_.get();
  if (needs_logits()) logits = logits.first(limit_);
  const Token token = sampler_ ? draw(logits) : drawn;
  if (generated() == 0) outcome_.prefill_seconds = lap();
  tokens_.push_back(token);
  if (std::ranges::find(request_.stop_tokens, token) != request_.stop_tokens.end()) {
    finish_ = sampler_ && sampler_->was_cut() ? Finish::kLength : Finish::kStopToken;
    return;
  }
  if (request_.constraint) request_.constraint->accept(token);
  channel_->push(request_.likeliest ? score(token, logits, *request_.likeliest) : ReplyToken{{token}});
  if (tokens_left() == 0) {
    finish_ = Finish::kLength;
    return;
  }
  prepare_mask();
}

Token Job::draw(std::span<float> logits) {
  if (request_.likeliest) {
    adjusted_.assign(logits.begin(), logits.end());
    logits = adjusted_;
  }
  if (request_.constraint) request_.constraint->mask(logits);
  return sampler_->sample(logits);
}

bool Job::dismiss_thread() {
  unwanted_ = true;
  return is_done(mask_) && is_done(analysis_);
}

void Job::close() {
  request_.origin.reset();
  if (generated() > 0) outcome_.decode_seconds = lap();
  outcome_.finish = finish_.value_or(Finish::kCaller);
  channel_->close(outcome_);
}

double Job::lap() {
  const Clock::time_point start = std::exchange(lap_start_, Clock::now());
  return std::chrono::duration<double>(lap_start_ - start).count();
}

}  // namespace ingot
