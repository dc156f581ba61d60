#include "engine/fair_queue.h"

#include <bit>

namespace ingot {
namespace {

// How long the oldest job runs before it gives way, and waits before it returns.
constexpr std::chrono::milliseconds kTimeSlice{500};
constexpr std::chrono::milliseconds kLongestStall{100};

// A generated token costs about as much as so many of a prompt.
constexpr int64_t kRowsPerToken = 8;
// An answer is taken to end within so many more tokens, since its limit says little.
constexpr int64_t kExpectedTokens = 32;

int64_t size_of(const Job& job) {
  const int64_t answer = job.generated() + std::min(job.tokens_left(), kExpectedTokens);
  return std::ssize(job.prompt()) - job.standing.known + kRowsPerToken * answer;
}

int magnitude(int64_t size) { return std::bit_width(static_cast<uint64_t>(size)); }

// Counts shared pages as if each job had its own, so that an entry never forces a running job out by
// surprise.
int64_t pages_of(const Job& job) { return ceil_div(job.length() + 1, kPageTokens); }

}  // namespace

FairQueue::FairQueue(const Jobs& running, const Jobs& waiting) : running_(running), waiting_(waiting) {
  for (const Jobs* jobs : {&running, &waiting}) {
    for (const auto& job : *jobs) {
      sizes_[job->call()] += size_of(*job);
      places_.clients[job->client()] += jobs == &running;
      places_.calls[job->call()] += jobs == &running;
      if (job->is_over() || is_stuck(*job)) continue;
      if (oldest_ == nullptr || job->standing.arrival < oldest_->standing.arrival) oldest_ = job.get();
    }
  }
}

void FairQueue::note_entry(Job& job) {
  job.standing.is_settled = false;
  job.standing.since = Job::Clock::now();
  job.standing.slice_end = job.standing.since + kTimeSlice;
}

void FairQueue::note_step(Job& job) {
  Job::Standing& standing = job.standing;
  standing.is_settled = true;
  if (job.sequence.length() >= standing.reached) return;
  // A turn outlasts the time that it takes to read again what was lost, or the job might never get further.
  const Job::Clock::time_point now = Job::Clock::now();
  standing.slice_end = now + kTimeSlice + 2 * (now - standing.since);
}

void FairQueue::note_exit(Job& job) {
  job.standing.reached = std::max(job.standing.reached, job.sequence.length());
  job.standing.since = Job::Clock::now();
}

// A job that has just become the oldest is not yet overdue, or a call of many answers would always be.
void FairQueue::note_succession(const Job& over, Job& first_waiting) {
  if (over.standing.arrival < first_waiting.standing.arrival)
    first_waiting.standing.since = Job::Clock::now();
}

bool FairQueue::is_overdue(const Job& job) const {
  return &job == oldest_ && now_ - job.standing.since > kTimeSlice;
}

bool FairQueue::is_stuck(const Job& job) const {
  return job.is_stalled() && now_ - job.stalled_since() > kLongestStall;
}

bool FairQueue::reads_first(const Job& a, const Job& b) const { return size_of_call(a) < size_of_call(b); }

bool FairQueue::may_enter(const Job& job, const Jobs& running, const Room& room) {
  // Several answers to one prompt wait for the first to have read it.
  const auto reads_its_prompt = [&](const std::unique_ptr<Job>& other) {
    return other->generated() == 0 && other->unread() > 0 && other->client() == job.client() &&
           other->claim().scope == job.claim().scope && std::ranges::equal(other->prompt(), job.prompt());
  };
  return !job.is_over() && !job.is_stalled() &&
         !(room.shares_prompts && job.generated() == 0 && std::ranges::any_of(running, reads_its_prompt));
}

FairQueue::Move FairQueue::next_move(const Jobs& running, const Jobs& waiting, const Room& room) {
  int64_t pages = 0;
  for (const Jobs* jobs : {&running, &waiting}) {
    for (const auto& job : *jobs) pages += pages_of(*job);
  }
  if (std::ssize(running) + std::ssize(waiting) > room.places || pages >= room.pages)
    return FairQueue(running, waiting).fairest_move(room);
  // With room for all, their order is of no account, and weighing a thousand for each entry takes seconds.
  const auto first =
      std::ranges::find_if(waiting, [&](const auto& job) { return may_enter(*job, running, room); });
  return {.entering = first == waiting.end() ? nullptr : first->get()};
}

FairQueue::Move FairQueue::fairest_move(const Room& room) const {
  // Calls of about one size keep the order in which they came.
  const auto by_size = [&](const Job* job) {
    return std::tuple(magnitude(size_of_call(*job)), magnitude(job->tokens_left()), job->standing.arrival);
  };
  const auto by_share = [&](const Job* job) {
    return std::tuple(!is_overdue(*job), places_.clients.at(job->client()), places_.calls.at(job->call()),
                      by_size(job));
  };
  std::vector<Job*> ready;
  for (const auto& job : waiting_) {
    if (may_enter(*job, running_, room)) ready.push_back(job.get());
  }
  if (ready.empty()) return {};
  const Move move = move_for(*std::ranges::min(ready, {}, by_share), room);
  return move.entering != nullptr ? move : move_for(*std::ranges::min(ready, {}, by_size), room);
}

FairQueue::Move FairQueue::move_for(Job& job, const Room& room) const {
  std::vector<Job*> staying;
  int64_t pages = pages_of(job);
  for (const auto& other : running_) pages += pages_of(*staying.emplace_back(other.get()));
  const auto fits = [&] {
    return staying.empty() || (std::ssize(staying) < room.places && pages < room.pages);
  };
  Move move{.entering = &job};
  if (fits()) return move;

  Places places = places_;
  const auto dispensability = [&](const Job* other) {
    return std::tuple(is_stuck(*other), places.clients.at(other->client()), places.calls.at(other->call()),
                      size_of_call(*other), other->standing.arrival);
  };
  while (!fits()) {
    Job* leaving = nullptr;
    for (Job* other : staying) {
      if ((other == oldest_ && staying.size() > 1) || !gives_way(*other, job, places)) continue;
      if (leaving == nullptr || dispensability(other) > dispensability(leaving)) leaving = other;
    }
    if (leaving == nullptr) return {};
    move.leaving.push_back(leaving);
    std::erase(staying, leaving);
    pages -= pages_of(*leaving);
    --places.clients.at(leaving->client());
    --places.calls.at(leaving->call());
  }
  return move;
}

bool FairQueue::gives_way(const Job& running, const Job& waiting, const Places& places) const {
  if (is_stuck(running)) return running.call() != waiting.call();
  if (!running.standing.is_settled) return false;
  if (is_overdue(waiting)) return true;
  if (&running == oldest_ && now_ < running.standing.slice_end) return false;
  const int64_t lead = running.client() != waiting.client()
                           ? places.clients.at(running.client()) - places.clients.at(waiting.client())
                           : places.calls.at(running.call()) - places.calls.at(waiting.call());
  const bool ends_soon =
      running.generated() > 0 && running.tokens_left() < std::min(2 * kExpectedTokens, waiting.tokens_left());
  return lead > 1 || (lead == 1 && !ends_soon && size_of_call(running) >= 2 * size_of_call(waiting));
}

}  // namespace ingot
