#include "engine/job.h"

#include "base/gumbel.h"

#include <cmath>
#include <utility>

namespace ingot {
namespace {

bool is_done(const std::future<void>& work, Job::Clock::time_point deadline = {}) {
  return !work.valid() || work.wait_until(deadline) == std::future_status::ready;
}

}  // namespace

Job::Job(Request request, int64_t context, int64_t limit, std::shared_ptr<ReplyChannel> channel)
    : request_(std::move(request)),
      limit_(limit),
      channel_(std::move(channel)),
      start_(request_.sequence != nullptr ? request_.sequence->length() : 0),
      tokens_(std::move(request_.prompt.tokens)),
      prompt_length_(std::ssize(tokens_)),
      audio_(request_.prompt.clips),
      images_(request_.prompt) {
  request_.max_new_tokens = std::clamp<int64_t>(context - length(), 0, request_.max_new_tokens);
  if (request_.sequence != nullptr) static_cast<Sequence&>(sequence) = *request_.sequence;
}

Claim Job::claim() const {
  return {.request = standing.arrival,
          .client = client(),
          .scope = request_.origin ? std::string_view(request_.origin->scope) : "",
          .tokens = tokens_,
          .prompt_length = prompt_length_,
          .is_over = is_over(),
          .is_long = is_long(),
          .most_reused = first_wanted_logits(0, INT64_MAX)};
}

op::SampleSettings Job::settings(int64_t ahead) const {
  const SamplingOptions& sampling = request_.sampling;
  return {.temperature = sampling.temperature,
          .top_k = sampling.top_k,
          .top_p = sampling.top_p,
          .min_p = sampling.min_p,
          // A greedy draw has no noise, so its settings need not be sent again.
          .key = sampling.temperature == 0 ? 0 : sampling_key(sampling.seed, generated() + ahead),
          .limit = static_cast<int32_t>(limit_)};
}

void Job::guarded(auto work) {
  try {
    work();
  } catch (const std::exception&) {
    abandon(std::current_exception());
  }
}

bool Job::enter(const AudioEncoder* encoder, ImageEncoder* image_encoder) {
  const int64_t start = sequence.length();
  const bool is_first = !std::exchange(started_, true);
  if (is_first) {
    outcome_.queue_seconds = lap();
    outcome_.reused_tokens = start - start_;
  }
  if (std::exchange(must_start_over_, false)) outcome_.reused_tokens = 0;
  entered_long_ = is_long();
  has_reused_ = has_reused_ || start > start_;
  guarded([&] {
    if (is_first && (request_.sampling.changes_logits() || request_.constraint))
      sampler_.emplace(request_.sampling, tokens_, request_.max_new_tokens);
    if (is_first) prepare_mask();
    stalled_since_ = Clock::now();
    if (image_encoder != nullptr) images_.want(*image_encoder, claim(), start);
    if (!audio_.lacks_features(start)) return;
    analysis_ = std::async(std::launch::async, [this, encoder, start] { audio_.analyse(*encoder, start); });
  });
  return is_first;
}

void Job::prepare_mask() {
  if (!request_.constraint || request_.constraint->is_prepared()) return;
  mask_ = std::async(std::launch::async, [this] { request_.constraint->prepare(unwanted_); });
}

bool Job::draws_on_host() const {
  // The device would need a mask and counts for the row after each guess.
  const bool has_many_rows =
      !guesses.empty() && sampler_ && (request_.constraint || sampler_->depends_on_history());
  return has_many_rows || (sampler_ && sampler_->needs_logits());
}

bool Job::has_mask_by(Clock::time_point deadline) const { return is_done(mask_, deadline); }

const TokenSet* Job::allowed() {
  if (mask_.valid()) mask_.get();
  if (!request_.constraint) return nullptr;
  const TokenSet& tokens = request_.constraint->allowed();
  if (tokens.is_empty()) fail("no token is possible: the answer's constraint allows none");
  return &tokens;
}

DeviceSampler::Row Job::describe_draw(int64_t ahead) {
  DeviceSampler::Row row{.draw = settings(ahead), .pooled_from = request_.sampling.pooled_from};
  if (request_.likeliest) row.score = {row.draw.limit, *request_.likeliest, request_.scores_adjusted};
  if (!sampler_) return row;
  guarded([&] { row.mask = sampler_->mask(allowed(), limit_); });
  row.biases = request_.sampling.logit_bias.entries();
  row.counts = sampler_->counts();
  row.penalties = sampler_->penalties();
  return row;
}

int64_t Job::first_wanted_logits(int64_t start, int64_t end) const {
  const int64_t first = std::max(start, request_.logits.from);
  return first < std::min(end, request_.logits.to) ? first : end;
}

void Job::hand_over_logits(int64_t end, std::span<const float> logits) {
  request_.logits.from = end;  // so that none comes twice if the prompt is read again
  guarded([&] { request_.logits.take(logits); });
}

void Job::break_down(const Backend& backend) {
  // Kernels multiply masked rows by zero, so NaN reaches the rows before it in its chunk too.
  must_start_over_ = has_reused_ && !std::exchange(has_started_over_, true);
  if (!must_start_over_) guarded([&] { fail_on_broken_logits(backend); });
}

void Job::advance(ReplyToken drawn) {
  guarded([&] { take(std::move(drawn)); });
}

void Job::advance(std::span<float> logits, Clock::time_point deadline) {
  if (is_done(mask_, deadline)) {
    guarded([&] { take(draw(logits)); });
  } else {
    held_logits_.assign(logits.begin(), logits.end());
    stalled_since_ = Clock::now();
  }
}

void Job::catch_up() {
  if (!is_stalled() || is_over()) return;
  guarded([&] {
    images_.catch_up(claim());
    if (analysis_.valid() && is_done(analysis_)) analysis_.get();
    if (held_logits_.empty() || !is_done(mask_)) return;
    std::vector<float> logits = std::exchange(held_logits_, {});
    take(draw(logits));
  });
}

ReplyToken Job::draw(std::span<float> logits) {
  logits = logits.first(limit_);
  std::vector<float> unadjusted;
  if (request_.likeliest && !request_.scores_adjusted) unadjusted.assign(logits.begin(), logits.end());
  ReplyToken token{{sampler_->draw(logits, allowed())}};
  if (!request_.likeliest) return token;
  token.likeliest.resize(*request_.likeliest);
  token.log_probability =
      score_token(unadjusted.empty() ? logits : std::span(unadjusted), token.token, token.likeliest);
  return token;
}

void Job::take(ReplyToken token) {
  if (generated() == 0) outcome_.prefill_seconds = lap();
  if (tokens_left() == 0) {
    finish_ = Finish::kLength;
    return;
  }
  tokens_.push_back(token.token);
  if (sampler_) sampler_->record(token.token);
  if (std::ranges::find(request_.stop_tokens, token.token) != request_.stop_tokens.end()) {
    finish_ = sampler_ && sampler_->was_cut() ? Finish::kLength : Finish::kStopToken;
    outcome_.stop_token = {token.token, token.log_probability};
    return;
  }
  if (request_.constraint) request_.constraint->accept(token.token);
  std::erase_if(token.likeliest, [](const ScoredToken& other) { return other.token < 0; });
  channel_->push(std::move(token));
  if (tokens_left() == 0) {
    finish_ = Finish::kLength;
    return;
  }
  prepare_mask();
}

bool Job::dismiss_thread() {
  unwanted_ = true;
  return is_done(mask_) && is_done(analysis_);
}

void Job::close() {
  request_.origin.reset();
  if (request_.sequence != nullptr) *request_.sequence = sequence;
  if (generated() > 0) outcome_.decode_seconds = lap();
  outcome_.decode_steps = std::max<int64_t>(generated() - 1, 0);
  outcome_.finish = finish_.value_or(Finish::kCaller);
  channel_->close(outcome_);
}

double Job::lap() {
  const Clock::time_point start = std::exchange(lap_start_, Clock::now());
  return std::chrono::duration<double>(lap_start_ - start).count();
}

}  // namespace ingot
