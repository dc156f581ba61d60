#pragma once

#include <unordered_map>

#include "engine/job_runner.h"

namespace ingot {

// Whose turn it is, as things stand at one moment. Places in the batch are shared evenly among clients, and
// within a client among its calls. Beyond that a small call goes before a large one, and takes the place of
// one that is twice its size; a job is therefore set aside only a few times for the same rival. So that none
// waits for ever, the oldest job of all runs at least half the time.
class FairQueue {
 public:
  struct Room {
    int64_t places = 0;
    int64_t pages = 0;
    bool shares_prompts = false;
  };
  struct Move {
    Job* entering = nullptr;  // null if nothing is to change
    std::vector<Job*> leaving;
  };

  FairQueue(const Jobs& running, const Jobs& waiting);

  static Move next_move(const Jobs& running, const Jobs& waiting, const Room& room);
  // Whether `a` reads its prompt before `b`.
  bool reads_first(const Job& a, const Job& b) const;

  // Keep a job's standing.
  static void note_entry(Job& job);
  static void note_step(Job& job);
  static void note_exit(Job& job);
  static void note_succession(const Job& over, Job& first_waiting);

 private:
  // The places that each client and call has.
  struct Places {
    std::unordered_map<int64_t, int64_t> clients;
    std::unordered_map<const void*, int64_t> calls;
  };

  static bool may_enter(const Job& job, const Jobs& running, const Room& room);
  Move fairest_move(const Room& room) const;
  Move move_for(Job& job, const Room& room) const;
  bool gives_way(const Job& running, const Job& waiting, const Places& places) const;
  bool is_overdue(const Job& job) const;
  bool is_stuck(const Job& job) const;
  int64_t size_of_call(const Job& job) const { return sizes_.at(job.call()); }

  const Jobs& running_;
  const Jobs& waiting_;
  Job::Clock::time_point now_ = Job::Clock::now();
  const Job* oldest_ = nullptr;
  Places places_;
  std::unordered_map<const void*, int64_t> sizes_;
};

}  // namespace ingot
