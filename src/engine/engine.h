#pragma once

#include <thread>

#include "engine/options.h"
#include "engine/request.h"

namespace ingot {

class Job;
class Scheduler;

// Answers many requests at once with one model, on a thread of its own. Any thread may call it.
class Engine {
 public:
  // Loads the model, and its draft if there is one. Both outlive the engine.
  Engine(const LanguageModel& model, std::unique_ptr<Backend> backend, const EngineOptions& options);
  // Unfinished requests end with an error.
  ~Engine();
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;

  const LanguageModel& model() const { return model_; }
  const EngineOptions& options() const { return options_; }
  const std::string& device() const { return device_; }

  // Refuses a request that could never run, such as a prompt that fills the context. The queue has no limit.
  Reply submit(Request request);

  // As of the last step. A request is counted out before its outcome arrives.
  EngineStats stats() const;
  // Why the device has stopped working, if it has. Every request then fails.
  std::optional<std::string> failure() const;

 private:
  void work();
  void publish(const std::vector<std::unique_ptr<Job>>& over);

  const LanguageModel& model_;
  EngineOptions options_;
  std::unique_ptr<Backend> backend_;
  std::string device_;
  std::unique_ptr<Scheduler> scheduler_;

  mutable std::mutex mutex_;  // for the members below
  std::condition_variable wake_;
  std::vector<std::unique_ptr<Job>> arrivals_;
  EngineStats stats_;
  std::optional<std::string> failure_;
  bool stopping_ = false;

  std::thread thread_;
};

}  // namespace ingot
