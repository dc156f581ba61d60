#include "engine/scheduler.h"

#include <map>
#include <thread>

#include "engine/warm_up.h"

namespace ingot {
namespace {

// Templates end a prompt with a few tokens that the next turn spells otherwise, such as an opening <think>.
// So a slot's snapshots are taken at least this far before the end.
constexpr int64_t kUnsettledTokens = 8;

// Guesses are free only while a step is bound by reading the weights.
constexpr size_t kMostSpeculatingJobs = 4;

// Up to this depth, a token costs little more than at the start.
constexpr int64_t kShallowTokens = 1024;
constexpr int64_t kShortCallTokens = 256;
// Small calls read first, but one step in so many goes to the prompt that has been in the batch longest.
constexpr int64_t kStepsToOldest = 4;

constexpr std::chrono::milliseconds kStallInterval{1};
// Keeps a step's logits within the 128 MiB that every GPU can bind.
constexpr int64_t kMostLogitsAtOnce = int64_t{16} << 20;

int64_t arrival_of(const std::unique_ptr<Job>& job) { return job->standing.arrival; }

bool can_step(const Job& job) { return !job.is_over() && !job.is_stalled(); }

// Both lists stay in the order of arrival.
void transfer(const Job& job, Jobs& from, Jobs& to) {
  const auto place = std::ranges::find(from, &job, &std::unique_ptr<Job>::get);
  const auto target = std::ranges::upper_bound(to, job.standing.arrival, {}, arrival_of);
  to.insert(target, std::move(*place));
  from.erase(place);
}

}  // namespace

Scheduler::Scheduler(const DecoderModel& model, Backend& backend, const EngineOptions& options)
    : options_(options),
      session_(model, backend, options.capacity()),
      sampler_(session_.decoder()),
      store_(session_.decoder(), options.reuse_prefixes),
      drafter_(make_drafter(options, backend)),
      pace_(options.prefill_chunk > 0   ? options.prefill_chunk
            : backend.is_asynchronous() ? kGpuPrefillChunk
                                        : kCpuPrefillChunk) {
  options_.prefill_chunk = pace_.chunk();
  if (model.vision() != nullptr) images_.emplace(*model.vision(), backend, options.reuse_prefixes);
  stats_.pages = session_.decoder().instance().pool(0).capacity();
}

Scheduler::~Scheduler() { finish_quietly(session_.backend()); }

void Scheduler::warm_up() {
  ingot::warm_up(session_.decoder(), sampler_, {options_.batch, options_.prefill_chunk, options_.context});
}

void Scheduler::add(std::unique_ptr<Job> job) {
  job->standing.arrival = ++stats_.requests;
  job->standing.known = store_.known_length(job->claim());
  waiting_.push_back(std::move(job));
}

std::vector<std::unique_ptr<Job>> Scheduler::step() {
  const bool has_encoded = queued_.empty() && encode_images();
  const Job::Clock::time_point start = Job::Clock::now();
  const double planned = seconds_spent_planning();
  if (queued_.empty()) {
    admit();
    const std::vector<EngineStep::Share> shares = share_rows();
    if (shares.empty()) {
      Jobs over = retire();
      if (over.empty() && !has_encoded) std::this_thread::sleep_for(kStallInterval);
      return over;
    }
    if (drafter_) speculate(shares);
    // The kernels of the first answer are then compiled side by side with those of its prompt.
    if (const Job& job = *shares[0].job; stats_.steps == 0 && job.unread() > 1 && job.tokens_left() > 1)
      session_.decoder().foresee(1, 0, job.length() + 1);
    queued_.emplace_back(session_, shares);
    keep_prompts();
  }
  queued_.front().sample(sampler_);
  if (can_run_ahead()) queued_.emplace_back(session_, queued_.front());
  EngineStep& current = queued_.front();
  current.finish(store_, stats_);
  for (const auto& job : running_) FairQueue::note_step(*job);
  // If compiling counted, the pace would answer with a smaller chunk, whose kernels need compiling too.
  const double seconds =
      std::chrono::duration<double>(Job::Clock::now() - start).count() - (seconds_spent_planning() - planned);
  is_resting_ ? pace_.add_rest(seconds) : pace_.add_step(seconds, current.prompt_rows());
  queued_.pop_front();
  return retire();
}

// Images get the device for a moment at a time, and jobs that can go on then get it for as long.
bool Scheduler::encode_images() {
  if (!images_ || !images_->has_work()) return false;
  const Job::Clock::time_point start = Job::Clock::now();
  if (start < images_turn_ && std::ranges::any_of(running_, [](const auto& job) { return can_step(*job); }))
    return false;
  const bool has_worked = images_->work();
  const Job::Clock::time_point end = Job::Clock::now();
  images_turn_ = end + (end - start);
  return has_worked;
}

FairQueue::Move Scheduler::next_move() const {
  if (waiting_.empty()) return {};
  return FairQueue::next_move(running_, waiting_, {options_.batch, stats_.pages, options_.reuse_prefixes});
}

void Scheduler::admit() {
  for (const auto& job : waiting_) job->catch_up();
  for (const auto& job : running_) {
    job->catch_up();
    if (!job->must_start_over()) continue;
    store_.release(job->sequence);
    enter(*job);
  }
  for (FairQueue::Move move = next_move(); move.entering != nullptr; move = next_move()) {
    for (Job* job : move.leaving) set_aside(*job);
    Job& job = *move.entering;
    transfer(job, waiting_, running_);
    if (job.request().sequence == nullptr) job.sequence = store_.resume(job.claim());
    enter(job);
  }
}

void Scheduler::enter(Job& job) {
  FairQueue::note_entry(job);
  if (!job.enter(session_.audio_encoder(), images_ ? &*images_ : nullptr)) return;
  stats_.prompt_tokens += std::ssize(job.prompt());
  stats_.reused_tokens += std::ssize(job.prompt()) - job.unread();
}

// The program's own requests have no stranger to stay ready for.
int64_t Scheduler::chunk() const {
  const bool serves = std::ranges::any_of(running_, [](const auto& job) { return job->origin() != nullptr; });
  return serves ? pace_.chunk() : options_.prefill_chunk;
}

// For each running job, whether it is among the light ones that are owed a step. Empty if all may take part.
std::vector<bool> Scheduler::choose_light_jobs() const {
  if (!pace_.owes_rest() || running_.size() < 2) return {};
  // A job that a queued step has already read has nothing unread.
  const auto decodes = [](const Job& job) { return can_step(job) && job.unread() <= 1; };
  const Job* lightest = nullptr;
  for (const auto& job : running_) {
    if (decodes(*job) && (lightest == nullptr || job->length() < lightest->length())) lightest = job.get();
  }
  if (lightest == nullptr) return {};
  // A client's short prompts are as urgent as its answers, so they are not kept waiting for those.
  std::map<const void*, int64_t> call_lengths;
  for (const auto& job : running_) call_lengths[job->call()] += job->length();
  const auto is_rival = [&](const Job& job) {
    return job.call() != lightest->call() &&
           (job.client() != lightest->client() || call_lengths[job.call()] > kShortCallTokens);
  };
  std::vector<bool> light;
  bool excludes_rival = false;
  for (const auto& job : running_) {
    light.push_back(decodes(*job) && job->length() <= std::max(kShallowTokens, 2 * lightest->length()));
    excludes_rival = excludes_rival || (!light.back() && can_step(*job) && is_rival(*job));
  }
  return excludes_rival ? light : std::vector<bool>();
}

// For each running job.
std::vector<int64_t> Scheduler::allot_rows() {
  const std::vector<bool> light = choose_light_jobs();
  is_resting_ = !light.empty();
  if (is_resting_) return {light.begin(), light.end()};

  std::vector<int64_t> allotted(running_.size());
  std::vector<size_t> readers;
  for (size_t index = 0; index < running_.size(); ++index) {
    if (!can_step(*running_[index])) continue;
    running_[index]->unread() > 1 ? readers.push_back(index) : void(allotted[index] = 1);
  }
  if (readers.size() > 1 && ++contested_steps_ % kStepsToOldest == 0) {
    std::ranges::stable_sort(readers, {}, [&](size_t index) { return running_[index]->standing.since; });
  } else if (readers.size() > 1) {
    const FairQueue queue(running_, waiting_);
    std::ranges::stable_sort(
        readers, [&](size_t a, size_t b) { return queue.reads_first(*running_[a], *running_[b]); });
  }
  int64_t rows_left = chunk();
  for (const size_t index : readers) {
    Job& job = *running_[index];
    const int64_t start = job.sequence.length();
    int64_t wanted = job.unread();
    for (const int64_t position : snapshot_positions(job)) {
      if (position > start) wanted = std::min(wanted, position - start);
    }
    if (const AudioEncoder* encoder = session_.audio_encoder())
      wanted = std::min(wanted, job.audio().rows_in_reach(encoder->window(), start));
    const int64_t most_logits = std::max<int64_t>(kMostLogitsAtOnce / session_.decoder().vocabulary(), 1);
    wanted = std::min(wanted, job.first_wanted_logits(start, start + wanted) - start + most_logits);
    int64_t rows = std::min(wanted, rows_left);
    // Where the pace cuts a prompt must not decide whether its last rows meet the kernels for few.
    if (job.origin() != nullptr && rows < wanted && rows >= Pace::kLeastChunk)
      rows = std::min(rows, wanted - Pace::kLeastChunk / 2);
    allotted[index] = job.images().whole_rows(start, rows);
    rows_left = std::max<int64_t>(rows_left - allotted[index], 0);
  }
  return allotted;
}

std::vector<EngineStep::Share> Scheduler::share_rows() {
  const std::vector<int64_t> allotted = allot_rows();
  std::vector<EngineStep::Share> shares;
  // When pages run out the youngest gives way, and may then claim the place of a larger one.
  for (size_t index = 0; index < running_.size(); ++index) {
    Job& job = *running_[index];
    const int64_t rows = allotted[index];
    if (rows == 0) continue;
    while (index < running_.size() && !store_.reserve(job.sequence, rows)) {
      INGOT_ASSERT(running_.size() > 1);
      set_aside(*running_.back());
    }
    if (index < running_.size()) shares.push_back({&job, rows});
  }
  // Attention has a kernel for the single rows that lead a batch.
  std::ranges::stable_partition(shares, [](const EngineStep::Share& share) { return share.rows == 1; });
  return shares;
}

// The lengths at which the job's prompt is kept for others. A client's slot needs two: one after whole pages
// for a prompt that only starts alike, and one for the same prompt again.
std::array<int64_t, 2> Scheduler::snapshot_positions(const Job& job) const {
  if (!options_.reuse_prefixes) return {};
  const int64_t length = std::ssize(job.prompt()), settled = length - kUnsettledTokens;
  if (!store_.has_slots()) return {length, length};
  return {job.origin() != nullptr ? settled / kPageTokens * kPageTokens : settled, settled};
}

void Scheduler::keep_prompts() {
  for (const Job* job : queued_.front().jobs()) {
    if (std::ranges::count(snapshot_positions(*job), job->sequence.length()) > 0)
      store_.keep(job->sequence, job->claim());
  }
}

void Scheduler::speculate(std::span<const EngineStep::Share> shares) {
  if (shares.size() > kMostSpeculatingJobs) return;
  std::vector<Job*> jobs;
  for (const auto& [job, rows] : shares) {
    if (job->generated() > 0 && job->unread() == 1 && job->tokens_left() > 1) jobs.push_back(job);
  }
  drafter_->guess(jobs, options_.draft_tokens, is_resting_ ? 0 : chunk());
  for (Job* job : jobs) {
    const int64_t count = std::min<int64_t>(std::ssize(job->guesses), job->tokens_left() - 1);
    const bool has_room = count > 0 && store_.reserve(job->sequence, 1 + count) && store_.mark(job->sequence);
    job->guesses.resize(has_room ? count : 0);
  }
}

// While nothing changes, a device of its own is given the next step before this one's tokens are read.
bool Scheduler::can_run_ahead() {
  const EngineStep& current = queued_.front();
  const std::vector<Job*> jobs = current.jobs();
  if (!session_.backend().is_asynchronous() || drafter_ || !current.leaves_tokens_on_device() ||
      jobs.size() < running_.size() || (images_ && images_->has_work())) {
    return false;
  }
  return choose_light_jobs().empty() && next_move().entering == nullptr &&
         std::ranges::all_of(jobs, [&](Job* job) {
           return !job->is_over() && !job->must_start_over() && job->tokens_left() > 1 &&
                  job->length() != job->long_after && store_.reserve(job->sequence, 1);
         });
}

void Scheduler::release(Job& job) {
  const bool is_callers = job.request().sequence != nullptr;
  const bool is_sound = !job.has_failed() && !job.must_start_over();
  // A step that was queued ahead may have read a token that a cancelled job never took.
  if (is_sound && !store_.has_slots())
    store_.rewind(job.sequence, job.length() - (is_callers && job.generated() > 0 ? 1 : 0));
  if (is_callers) return;
  if (is_sound && job.unread() >= 0) store_.keep(job.sequence, job.claim());
  store_.release(job.sequence);
  if (drafter_) drafter_->release(job);
}

void Scheduler::set_aside(Job& job) {
  stats_.preemptions += !job.is_over();
  FairQueue::note_exit(job);
  release(job);
  transfer(job, running_, waiting_);
}

std::vector<std::unique_ptr<Job>> Scheduler::retire() {
  for (size_t index = running_.size(); queued_.empty() && index-- > 0;) {
    if (running_[index]->is_over()) set_aside(*running_[index]);
  }
  Jobs over;
  for (auto& job : waiting_) {
    if (!job->is_over() || !job->dismiss_thread()) continue;
    stats_.cancelled += job->was_cancelled();
    stats_.failed += job->has_failed();
    over.push_back(std::move(job));
  }
  std::erase(waiting_, nullptr);
  if (!over.empty() && !waiting_.empty()) FairQueue::note_succession(*over.front(), *waiting_.front());
  return over;
}

Jobs Scheduler::take_all() {
  finish_quietly(session_.backend());
  queued_.clear();
  std::ranges::move(waiting_, std::back_inserter(running_));
  waiting_.clear();
  std::erase(running_, nullptr);
  stats_.failed += std::ssize(running_);
  return std::exchange(running_, {});
}

EngineStats Scheduler::stats() const {
  EngineStats stats = stats_;
  stats.images = images_ ? images_->encoded() : 0;
  stats.running = std::ssize(running_);
  stats.waiting = std::ssize(waiting_);
  stats.free_pages = store_.free_pages();
  stats.cached_pages = store_.cached_pages();
  return stats;
}

}  // namespace ingot
