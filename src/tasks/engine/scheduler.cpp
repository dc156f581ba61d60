#include "tasks/engine/scheduler.h"

namespace ingot {
namespace {

// Templates end a prompt with a few tokens that the next turn spells otherwise, such as an opening <think>.
// So a slot's snapshot is taken this far before the end.
constexpr int64_t kUnsettledTokens = 8;

// Guesses are free only while a step is bound by reading the weights.
constexpr size_t kMostSpeculatingJobs = 4;

int64_t pages_of(const Job& job) { return ceil_div(job.length() + 1, kPageTokens); }

}  // namespace

Scheduler::Scheduler(const LanguageModel& model, Backend& backend, const EngineOptions& options)
    : options_(options),
      session_(model, backend, options.capacity()),
      store_(session_.decoder(), options.reuse_prefixes),
      drafter_(make_drafter(options, backend)) {
  if (options_.prefill_chunk == 0) options_.prefill_chunk = session_.prefill_chunk();
  stats_.pages = session_.decoder().instance().pool(0).capacity();
}

Scheduler::~Scheduler() { finish_quietly(session_.backend()); }

void Scheduler::add(std::unique_ptr<Job> job) {
  ++stats_.requests;
  waiting_.push_back(std::move(job));
}

std::vector<std::unique_ptr<Job>> Scheduler::step() {
  if (queued_.empty()) {
    admit();
    const std::vector<EngineStep::Share> shares = share_rows();
    if (shares.empty()) return retire();
    if (drafter_) speculate(shares);
    queued_.emplace_back(session_, shares);
    keep_prompts();
  }
  if (can_run_ahead()) queued_.emplace_back(session_, queued_.front());
  queued_.front().finish(store_, stats_);
  queued_.pop_front();
  return retire();
}

// Counts shared pages as if each job had its own, so that admitting never forces a running job out.
bool Scheduler::can_admit() const {
  if (waiting_.empty() || std::ssize(running_) >= options_.batch) return false;
  const Job& next = *waiting_.front();
  int64_t pages = pages_of(next);
  for (const auto& job : running_) {
    pages += pages_of(*job);
    // Several answers to one prompt wait for the first to have read it.
    const bool reads_it_now = job->generated() == 0 && job->prompt().tokens == next.prompt().tokens;
    if (reads_it_now && options_.reuse_prefixes) return false;
  }
  return running_.empty() || pages < stats_.pages;
}

void Scheduler::admit() {
  while (can_admit() && !waiting_.front()->is_over()) {
    Job& job = *running_.emplace_back(std::move(waiting_.front()));
    waiting_.pop_front();
    job.sequence = store_.resume(job.tokens());
    if (!job.start()) continue;
    stats_.prompt_tokens += job.length();
    stats_.reused_tokens += job.sequence.length();
  }
}

std::vector<EngineStep::Share> Scheduler::share_rows() {
  std::vector<EngineStep::Share> shares;
  int64_t prefill_left = options_.prefill_chunk;
  // By index, since the last jobs may be set aside on the way.
  for (size_t index = 0; index < running_.size(); ++index) {  // NOLINT(modernize-loop-convert)
    Job& job = *running_[index];
    const int64_t to_snapshot = snapshot_position(job) - job.sequence.length();
    const int64_t rows =
        job.unread() == 1 ? 1 : std::min(to_snapshot > 0 ? to_snapshot : job.unread(), prefill_left);
    if (rows == 0 || job.is_over()) continue;
    while (index < running_.size() && !store_.reserve(job.sequence, rows)) {
      INGOT_ASSERT(running_.size() > 1);
      ++stats_.preemptions;
      set_aside(*running_.back());
      waiting_.push_front(std::move(running_.back()));
      running_.pop_back();
    }
    if (index == running_.size()) break;
    if (job.unread() > 1) prefill_left -= rows;
    shares.push_back({&job, rows});
  }
  return shares;
}

// The length at which the job's prompt is kept for others.
int64_t Scheduler::snapshot_position(const Job& job) const {
  const bool snapshots = store_.has_slots() && options_.reuse_prefixes;
  return std::ssize(job.prompt().tokens) - (snapshots ? kUnsettledTokens : 0);
}

void Scheduler::keep_prompts() {
  for (const Job* job : queued_.front().jobs()) {
    if (job->sequence.length() == snapshot_position(*job)) store_.keep(job->sequence, job->tokens());
  }
}

void Scheduler::speculate(std::span<const EngineStep::Share> shares) {
  if (shares.size() > kMostSpeculatingJobs) return;
  std::vector<Job*> jobs;
  for (const auto& [job, rows] : shares) {
    if (job->generated() > 0 && job->unread() == 1 && job->tokens_left() > 1) jobs.push_back(job);
  }
  drafter_->guess(jobs, options_.draft_tokens);
  for (Job* job : jobs) {
    const int64_t count = std::min(std::ssize(job->guesses), job->tokens_left() - 1);
    const bool has_room = count > 0 && store_.reserve(job->sequence, 1 + count) && store_.mark(job->sequence);
    job->guesses.resize(has_room ? count : 0);
  }
}

// While nothing changes, a device of its own is given the next step before this one's tokens are read.
bool Scheduler::can_run_ahead() {
  const EngineStep& current = queued_.front();
  const std::vector<Job*> jobs = current.jobs();
  if (!session_.backend().is_asynchronous() || drafter_ || !current.is_plain() ||
      jobs.size() < running_.size()) {
    return false;
  }
  return !can_admit() && std::ranges::all_of(jobs, [&](Job* job) {
    return !job->is_over() && job->tokens_left() > 1 && store_.reserve(job->sequence, 1);
  });
}

void Scheduler::set_aside(Job& job) {
  // A step that was queued ahead may have read a token that a cancelled job never took.
  if (!job.has_failed() && job.unread() < 0 && !store_.has_slots()) store_.rewind(job.sequence, job.length());
  if (!job.has_failed() && job.unread() >= 0) store_.keep(job.sequence, job.tokens());
  store_.release(job.sequence);
  if (drafter_) drafter_->release(job);
}

std::vector<std::unique_ptr<Job>> Scheduler::retire() {
  std::vector<std::unique_ptr<Job>> over;
  const auto take = [&](auto& jobs, bool holds_state) {
    for (auto& job : jobs) {
      if (!job->is_over()) continue;
      if (holds_state) set_aside(*job);
      stats_.cancelled += job->was_cancelled();
      stats_.failed += job->has_failed();
      over.push_back(std::move(job));
    }
    std::erase(jobs, nullptr);
  };
  take(waiting_, false);
  if (queued_.empty()) take(running_, true);
  return over;
}

std::vector<std::unique_ptr<Job>> Scheduler::abandon_all(const std::exception_ptr& error) {
  finish_quietly(session_.backend());
  queued_.clear();
  std::ranges::move(waiting_, std::back_inserter(running_));
  waiting_.clear();
  std::erase(running_, nullptr);
  for (const auto& job : running_) job->abandon(error);
  stats_.failed += std::ssize(running_);
  return std::exchange(running_, {});
}

EngineStats Scheduler::stats() const {
  EngineStats stats = stats_;
  stats.running = std::ssize(running_);
  stats.waiting = std::ssize(waiting_);
  stats.free_pages = store_.free_pages();
  stats.cached_pages = store_.cached_pages();
  return stats;
}

}  // namespace ingot
