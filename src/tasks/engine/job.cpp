#include "tasks/engine/job.h"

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

}  // namespace

Job::Job(Request request, int64_t context, int64_t limit, std::shared_ptr<ReplyChannel> channel)
    : heard(request.prompt.clips.size()),
      request_(std::move(request)),
      limit_(limit),
      channel_(std::move(channel)),
      tokens_(request_.prompt.tokens) {
  request_.max_new_tokens = std::min(request_.max_new_tokens, context - length());
  if (request_.max_new_tokens <= 0) finish_ = Finish::kLength;
  if (request_.sampling.changes_logits() || request_.constraint)
    sampler_.emplace(request_.sampling, tokens_, request_.max_new_tokens);
}

op::SampleSettings Job::settings(int64_t ahead) const {
  return sample_settings(request_.sampling, generated() + ahead, limit_);
}

bool Job::start() {
  if (std::exchange(started_, true)) return false;
  outcome_.queue_seconds = lap();
  outcome_.reused_tokens = sequence.length();
  return true;
}

void Job::advance(Token drawn, std::span<float> logits, const Backend& backend) {
  try {
    if (drawn == op::kBrokenLogits) fail_on_broken_logits(backend);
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
    if (tokens_left() == 0) finish_ = Finish::kLength;
  } catch (const std::exception&) {
    abandon(std::current_exception());
  }
}

Token Job::draw(std::span<float> logits) {
  if (request_.likeliest) {
    adjusted_.assign(logits.begin(), logits.end());
    logits = adjusted_;
  }
  if (request_.constraint) request_.constraint->mask(logits);
  return sampler_->sample(logits);
}

void Job::close() {
  if (generated() > 0) outcome_.decode_seconds = lap();
  outcome_.finish = finish_.value_or(Finish::kCaller);
  channel_->close(outcome_);
}

double Job::lap() {
  const Clock::time_point start = std::exchange(lap_start_, Clock::now());
  return std::chrono::duration<double>(lap_start_ - start).count();
}

}  // namespace ingot
