#pragma once

#include <deque>

#include "tasks/engine/drafter.h"
#include "tasks/engine/step.h"

namespace ingot {

// Continuous batching. Each step decodes every running job, and fills up with the next part of a prompt. Jobs
// start in the order in which they came; when pages run out the youngest gives way, and later reads its
// tokens again. One thread uses it.
class Scheduler {
 public:
  Scheduler(const LanguageModel& model, Backend& backend, const EngineOptions& options);
  ~Scheduler();
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;

  void add(std::unique_ptr<Job> job);
  bool is_idle() const { return running_.empty() && waiting_.empty(); }
  // Takes one step, and returns the jobs that are over. After it throws, only abandon_all() may follow.
  std::vector<std::unique_ptr<Job>> step();
  std::vector<std::unique_ptr<Job>> abandon_all(const std::exception_ptr& error);

  EngineStats stats() const;

 private:
  bool can_admit() const;
  void admit();
  std::vector<EngineStep::Share> share_rows();
  int64_t snapshot_position(const Job& job) const;
  void speculate(std::span<const EngineStep::Share> shares);
  bool can_run_ahead();
  void keep_prompts();
  void set_aside(Job& job);
  std::vector<std::unique_ptr<Job>> retire();

  EngineOptions options_;
  LanguageSession session_;
  SequenceStore store_;
  std::unique_ptr<Drafter> drafter_;
  std::deque<std::unique_ptr<Job>> waiting_;
  std::vector<std::unique_ptr<Job>> running_;  // the oldest first
  std::deque<EngineStep> queued_;              // at most two
  EngineStats stats_;
};

}  // namespace ingot
