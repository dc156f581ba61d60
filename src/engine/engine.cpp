#include "engine/engine.h"

#include "engine/scheduler.h"

namespace ingot {

Engine::Engine(const LanguageModel& model, std::unique_ptr<Backend> backend, const EngineOptions& options)
    : model_(model), options_(options), backend_(std::move(backend)), device_(backend_->description()) {
  options.validate(model);
  scheduler_ = std::make_unique<Scheduler>(model, *backend_, options);
  stats_ = scheduler_->stats();
  thread_ = std::thread(&Engine::work, this);
}

Engine::~Engine() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

Reply Engine::submit(Request request) {
  model_.check_prompt(request.prompt);
  model_.choose_context(std::ssize(request.prompt.tokens), 1, options_.context);
  request.sampling.validate();
  if (request.max_new_tokens == INT32_MAX)
    request.max_new_tokens = model_.answer_limit(std::ssize(request.prompt.tokens)).value_or(INT32_MAX);
  const int64_t limit = model_.drawable_tokens();
  for (const auto& [token, bias] : request.sampling.logit_bias) {
    if (token >= limit) refuse("a logit bias must name a token id below {}, but names {}", limit, token);
  }
  const auto channel = std::make_shared<ReplyChannel>();
  auto job = std::make_unique<Job>(std::move(request), options_.context, limit, channel);
  const std::lock_guard lock(mutex_);
  if (failure_) fail("{}", *failure_);
  arrivals_.push_back(std::move(job));
  wake_.notify_one();
  return Reply(channel);
}

EngineStats Engine::stats() const {
  const std::lock_guard lock(mutex_);
  EngineStats stats = stats_;
  stats.waiting += std::ssize(arrivals_);
  return stats;
}

std::optional<std::string> Engine::failure() const {
  const std::lock_guard lock(mutex_);
  return failure_;
}

void Engine::work() {
  // With the mutex held.
  const auto take_arrivals = [&] {
    stats_.waiting += std::ssize(arrivals_);
    for (auto& job : std::exchange(arrivals_, {})) scheduler_->add(std::move(job));
  };
  try {
    for (;;) {
      {
        std::unique_lock lock(mutex_);
        wake_.wait(lock, [&] { return stopping_ || !arrivals_.empty() || !scheduler_->is_idle(); });
        if (stopping_) fail("the engine was stopped before the answer was complete");
        take_arrivals();
      }
      publish(scheduler_->step());
    }
  } catch (const std::exception& error) {
    // Whatever its kind, no single request is to blame.
    const std::exception_ptr cause = std::make_exception_ptr(std::runtime_error(error.what()));
    {
      const std::lock_guard lock(mutex_);
      failure_ = error.what();
      take_arrivals();
    }
    publish(scheduler_->abandon_all(cause));
  }
}

void Engine::publish(const std::vector<std::unique_ptr<Job>>& over) {
  const EngineStats stats = scheduler_->stats();
  {
    const std::lock_guard lock(mutex_);
    stats_ = stats;
  }
  for (const auto& job : over) job->close();
}

}  // namespace ingot
