#include "engine/step.h"

namespace ingot {
namespace {

// Most masks are there before the step ends. This spares a job with one that is nearly so from missing the
// next.
constexpr std::chrono::milliseconds kMaskPatience{2};

}  // namespace

EngineStep::EngineStep(LanguageSession& session, std::span<const Share> shares) : session_(session) {
  for (const auto& [job, rows] : shares) {
    const std::span<const Token> unread = job->tokens().subspan(job->sequence.length(), rows);
    Part& part = parts_.emplace_back(Part{job, {unread.begin(), unread.end()}});
    if (job->unread() > 1) prompt_rows_ += rows;
    if (rows < job->unread()) continue;
    part.tokens.insert(part.tokens.end(), job->guesses.begin(), job->guesses.end());
    for (int64_t ahead = 0; ahead <= std::ssize(job->guesses); ++ahead)
      part.outputs.push_back(job->settings(ahead));
  }
  queue();
}

EngineStep::EngineStep(LanguageSession& session, const EngineStep& previous) : session_(session) {
  for (const Part& part : previous.parts_)
    parts_.push_back({.job = part.job, .outputs = {part.job->settings(1)}});
  queue();
}

bool EngineStep::is_plain() const {
  return std::ranges::all_of(
      parts_, [](const Part& part) { return part.outputs.size() == 1 && !part.job->needs_logits(); });
}

std::vector<Job*> EngineStep::jobs() const {
  std::vector<Job*> jobs(parts_.size());
  std::ranges::transform(parts_, jobs.begin(), &Part::job);
  return jobs;
}

void EngineStep::queue() {
  Decoder& decoder = session_.decoder();
  const std::vector<float> heard = embeddings();
  std::vector<Argument> more;
  if (!heard.empty()) more.emplace_back(std::as_bytes(std::span(heard)));
  std::vector<Feed> feeds;
  for (Part& part : parts_) {
    feeds.push_back({&part.job->sequence, part.tokens, part.outputs});
    samples_.resize(samples_.size() + part.outputs.size());
  }
  try {
    decoder.step(feeds, more);
    if (!samples_.empty()) decoder.read_samples(samples_);
    int64_t row = 0;
    for (Part& part : parts_) {
      if (part.job->needs_logits() && !part.outputs.empty()) {
        part.logits.resize(part.outputs.size() * decoder.vocabulary());
        decoder.read_logits(part.logits, row);
      }
      row += std::ssize(part.outputs);
    }
    ticket_ = session_.backend().submit();
  } catch (...) {
    finish_quietly(session_.backend());  // queued reads point into this step
    throw;
  }
}

// Nothing for a model that does not hear.
std::vector<float> EngineStep::embeddings() {
  AudioEncoder* encoder = session_.audio_encoder();
  if (encoder == nullptr) return {};
  const int64_t width = encoder->window().width;
  std::vector<float> rows;
  for (const Part& part : parts_) {
    const size_t first = rows.size();
    rows.resize(first + std::max<size_t>(part.tokens.size(), 1) * width);
    has_encoded_ |=
        part.job->hearing().embed(*encoder, part.job->sequence.length(), std::span(rows).subspan(first));
  }
  return rows;
}

void EngineStep::finish(SequenceStore& store, EngineStats& stats) {
  session_.backend().wait(ticket_);
  ++stats.steps;
  const int64_t vocabulary = session_.decoder().vocabulary();
  const Job::Clock::time_point deadline = Job::Clock::now() + kMaskPatience;
  std::span<const Token> samples = samples_;
  for (Part& part : parts_) {
    Job& job = *part.job;
    const std::vector<Token> guesses = std::exchange(job.guesses, {});
    for (size_t row = 0; row < part.outputs.size() && !job.is_over() && !job.must_start_over(); ++row) {
      const std::span<float> logits = part.logits.empty()
                                          ? std::span<float>()
                                          : std::span(part.logits).subspan(row * vocabulary, vocabulary);
      if (samples[row] == op::kBrokenLogits) store.distrust(job.sequence);
      const bool has_token = job.advance(samples[row], logits, session_.backend(), deadline);
      stats.generated_tokens += has_token || job.is_stalled();
      if (!has_token || row == guesses.size() || job.tokens().back() != guesses[row]) break;
      ++stats.accepted_tokens;
    }
    samples = samples.subspan(part.outputs.size());
    stats.drafted_tokens += std::ssize(guesses);
    if (!guesses.empty() && !job.has_failed() && !job.must_start_over())
      store.rewind(job.sequence, job.length() - (job.is_stalled() ? 0 : 1));
  }
}

}  // namespace ingot
