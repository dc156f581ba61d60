#pragma once

#include <condition_variable>
#include <list>
#include <set>

#include "model/cached.h"
#include "server/models/catalog.h"
#include "server/request_log.h"

namespace ingot::server {

enum class Ability : uint8_t { kText, kSpeech, kEmbed, kRerank };

// How cached models are loaded when a request names them.
struct OnDemand {
  OpenOptions options;
  int64_t max_queue = 0;
  int64_t most_bytes = INT64_MAX;  // of all together
  std::chrono::seconds patience;   // with models that are in use, when their memory is needed
};

// A model that a request may name.
struct Offer {
  CachedModel cached;
  std::shared_ptr<const ServedModel> loaded;  // or null

  // True if that is not known yet.
  bool may(Ability ability) const;
};

// The models that are served: those that were given, or the cached ones. Any thread may use it.
class Registry {
 public:
  // The model is in use, and so stays loaded, while a copy lives. The registry outlives it.
  using Lease = std::shared_ptr<const ServedModel>;

  Registry(Catalog given, std::optional<OnDemand> on_demand);

  std::vector<std::shared_ptr<const ServedModel>> loaded() const;
  std::vector<Offer> offers() const;
  // Throws ApiError 404.
  Offer find(const std::string& name) const;
  // Loads it if need be, and never downloads. `check` is called while it waits, and may throw.
  Lease lease(const Offer& offer, const std::function<void()>& check);
  // Unloads the idle models that have failed because their weights were overwritten, if they can come back.
  void drop_overwritten();

 private:
  using Clock = std::chrono::steady_clock;

  struct Entry {
    Offer offer;
    int64_t users = 0;
    Clock::time_point last_used = Clock::now();
  };

  // These need the mutex held. The first gives null if the model is not loaded.
  Lease lease_loaded(const std::string& id);
  MemoryLimits limits() const;

  std::shared_ptr<const ServedModel> load(const CachedModel& cached, const std::function<void()>& check);
  void make_room(const Model& model, const std::function<void()>& check);

  std::optional<OnDemand> on_demand_;
  int64_t host_bytes_;  // that were available at the start

  mutable std::mutex mutex_;  // for the members below
  std::condition_variable changed_;
  std::list<Entry> entries_;
  bool is_loading_ = false;  // one at a time, so that each finds the memory that it has measured
  int64_t waiting_ = 0;
};

// The models that one request uses.
struct Leases {
  Registry& registry;
  RequestRecord& record;
  std::function<void()> check;
  std::set<Registry::Lease> held;
};

// The model that is to do a request's work, which needs no name if no other could. Throws ApiError if it
// lacks the ability or its device has failed.
const ServedModel& choose_model(Leases& leases, Parameters& parameters, Ability ability);

}  // namespace ingot::server
