#include "server/models/registry.h"

#include "base/notice.h"
#include "base/strings.h"
#include "model/inputs.h"
#include "os/memory.h"

namespace ingot::server {
namespace {

constexpr std::chrono::milliseconds kPollInterval{50};
// Requests that may wait for a model to load, beyond the length of a queue.
constexpr int64_t kLoadingPlaces = 32;

std::string names_of(const std::vector<Offer>& offers) {
  std::vector<std::string> names;
  names.reserve(offers.size());
  for (const Offer& offer : offers) names.push_back(offer.cached.name);
  return join(names, ", ");
}

// Clients have these built in.
bool is_hosted_transcriber(std::string_view name) {
  return name == "whisper-1" || (name.starts_with("gpt-") &&
                                 (name.find("transcribe") != kNowhere || name.find("whisper") != kNowhere));
}

bool was_overwritten(const Model& model) {
  try {
    model.artifact().check_unchanged(/*with_lenders=*/true);
    return false;
  } catch (const std::runtime_error&) {
    return true;
  }
}

}  // namespace

bool Offer::may(Ability ability) const {
  if (loaded) {
    if (ability == Ability::kText) return loaded->text != nullptr;
    if (ability == Ability::kSpeech) return loaded->speech != nullptr;
    return loaded->pooling && loaded->pooling->reranks == (ability == Ability::kRerank);
  }
  if (!cached.kind) return true;
  if (ability == Ability::kText) return generates(*cached.kind);
  if (ability == Ability::kSpeech) return transcribes(*cached.kind);
  return cached.kind == (ability == Ability::kRerank ? TaskKind::kRerank : TaskKind::kEmbed);
}

Registry::Registry(Catalog given, std::optional<OnDemand> on_demand)
    : on_demand_(std::move(on_demand)), host_bytes_(on_demand_ ? os::available_memory() : 0) {
  for (ServedModel& model : given)
    entries_.push_back({{{.name = model.id}, std::make_shared<const ServedModel>(std::move(model))}});
}

std::vector<std::shared_ptr<const ServedModel>> Registry::loaded() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::shared_ptr<const ServedModel>> models;
  for (const Entry& entry : entries_) models.push_back(entry.offer.loaded);
  return models;
}

std::vector<Offer> Registry::offers() const {
  std::vector<CachedModel> cached = on_demand_ ? cached_models() : std::vector<CachedModel>();
  const std::lock_guard lock(mutex_);
  std::vector<Offer> all;
  for (const Entry& entry : entries_) all.push_back(entry.offer);
  for (CachedModel& model : cached) {
    // A client can send only UTF-8, which a file's name need not be.
    model.name = unicode::take_text(model.name, true);
    if (std::ranges::none_of(all, [&](const Offer& offer) { return offer.cached.name == model.name; }))
      all.push_back({std::move(model)});
  }
  if (on_demand_) std::ranges::sort(all, {}, [](const Offer& offer) { return offer.cached.name; });
  return all;
}

Offer Registry::find(const std::string& name) const {
  {
    const std::lock_guard lock(mutex_);
    for (const auto member : {&ServedModel::id, &ServedModel::alias}) {
      for (const Entry& entry : entries_) {
        if (!name.empty() && (*entry.offer.loaded).*member == name) return entry.offer;
      }
    }
  }
  const std::vector<Offer> all = offers();
  const std::optional<Path> source = on_demand_ ? cached_source(name) : std::nullopt;
  for (const Offer& offer : all) {
    if (offer.cached.name == name || offer.cached.source == source) return offer;
  }
  throw ApiError(
      404,
      str("there is no model '{:.200}' here. {}{}", name, on_demand_ ? "Fetch it with `ingot pull`" : "",
          all.empty() ? "" : (on_demand_ ? ", or choose from: " : "Choose from: ") + names_of(all)),
      "model_not_found", "model");
}

Registry::Lease Registry::lease_loaded(const std::string& id) {
  const auto entry =
      std::ranges::find(entries_, id, [](const Entry& each) { return each.offer.cached.name; });
  if (entry == entries_.end()) return nullptr;
  ++entry->users;
  return {entry->offer.loaded.get(), [this, entry](const ServedModel* /*same*/) {
            const std::lock_guard lock(mutex_);
            entry->last_used = Clock::now();
            if (--entry->users == 0) changed_.notify_all();
          }};
}

Registry::Lease Registry::lease(const Offer& offer, const std::function<void()>& check) {
  const std::string& id = offer.cached.name;
  std::unique_lock lock(mutex_);
  for (bool has_waited = false;; has_waited = true) {
    if (Lease found = lease_loaded(id)) return found;
    if (!is_loading_) break;
    if (!has_waited && waiting_ >= on_demand_->max_queue + kLoadingPlaces)
      throw ApiError(429, "too many requests are waiting for a model to load. Try again shortly",
                     "queue_full");
    ++waiting_;
    changed_.wait_for(lock, kPollInterval);
    --waiting_;
    check();
  }
  is_loading_ = true;
  lock.unlock();
  std::shared_ptr<const ServedModel> model;
  std::exception_ptr error;
  try {
    model = load(offer.cached, check);
  } catch (...) {
    error = std::current_exception();
  }
  lock.lock();
  is_loading_ = false;
  changed_.notify_all();
  if (error) std::rethrow_exception(error);
  entries_.push_back({{offer.cached, std::move(model)}});
  return lease_loaded(id);
}

void Registry::drop_overwritten() {
  std::list<Entry> leaving;  // first, so that they are closed without the lock
  const std::lock_guard lock(mutex_);
  if (!on_demand_ || is_loading_) return;  // make_room() counts on the entries
  for (auto next = entries_.begin(); next != entries_.end();) {
    const auto entry = next++;
    const ServedModel& model = *entry->offer.loaded;
    if (entry->users > 0 || !model.failure() || !was_overwritten(*model.owned)) continue;
    notice("Unloading {}, whose weights were overwritten", model.id);
    leaving.splice(leaving.end(), entries_, entry);
  }
}

MemoryLimits Registry::limits() const {
  MemoryLimits left{host_bytes_, on_demand_->most_bytes};
  for (const Entry& entry : entries_) {
    left.on_host -= entry.offer.loaded->owned->host_bytes();
    left.anywhere -= entry.offer.loaded->owned->memory_bytes();
  }
  return left;
}

void Registry::make_room(const Model& model, const std::function<void()>& check) {
  const Clock::time_point deadline = Clock::now() + on_demand_->patience;
  const auto is_idle = [](const Entry& entry) { return entry.users == 0; };
  for (std::unique_lock lock(mutex_); !entries_.empty(); lock.lock()) {
    const MemoryLimits left = limits();
    lock.unlock();
    const Model::Room room = model.room_within(left);
    lock.lock();
    while (room == Model::Room::kNone && std::ranges::none_of(entries_, is_idle) && Clock::now() < deadline) {
      changed_.wait_for(lock, kPollInterval);
      check();
    }
    const auto idlest = std::ranges::min_element(
        entries_, {}, [](const Entry& entry) { return std::pair(entry.users > 0, entry.last_used); });
    if (room == Model::Room::kAmple || !is_idle(*idlest)) return;
    std::shared_ptr<const ServedModel> leaving = std::move(idlest->offer.loaded);
    entries_.erase(idlest);
    lock.unlock();
    notice("Unloading {} to make room", leaving->id);
    // A listing or a reading of the metrics may hold it a moment longer.
    for (const std::weak_ptr last = std::exchange(leaving, nullptr); !last.expired();)
      std::this_thread::yield();
  }
}

std::shared_ptr<const ServedModel> Registry::load(const CachedModel& cached,
                                                  const std::function<void()>& check) {
  OpenOptions options = on_demand_->options;
  if (cached.is_exported) options.exporting = {};
  options.exporting.is_offline = true;
  notice("Loading {}", cached.name);
  bool is_crowded = false;
  try {
    ServedModel served{.id = cached.name, .owned = std::make_unique<Model>(cached.source.string(), options)};
    const bool fits_alone = served.owned->least_memory() <= on_demand_->most_bytes;
    if (fits_alone) make_room(*served.owned, check);
    std::unique_lock lock(mutex_);
    const MemoryLimits left = fits_alone ? limits() : MemoryLimits{.anywhere = on_demand_->most_bytes};
    is_crowded = fits_alone && !entries_.empty();
    lock.unlock();
    served.owned->open_within(left);
    served.attach(*served.owned, on_demand_->max_queue);
    return std::make_shared<const ServedModel>(std::move(served));
  } catch (const InputError& error) {
    notice("{} cannot be loaded: {}", cached.name, error.what());
    if (is_crowded)
      throw ApiError(503,
                     str("there is no room for {} beside the models in use. Try again shortly", cached.name),
                     "no_memory");
    throw ApiError(400, str("{} cannot be loaded: {}", cached.name, error.what()), "model_not_loaded",
                   "model");
  }
}

const ServedModel& choose_model(Leases& leases, Parameters& parameters, Ability ability) {
  Registry& registry = leases.registry;
  registry.drop_overwritten();
  const char* work =
      std::array{"generate text", "transcribe", "embed", "rerank"}[static_cast<size_t>(ability)];
  const auto able = [&] {
    std::vector<Offer> offers = registry.offers();
    std::erase_if(offers, [&](const Offer& offer) { return !offer.may(ability); });
    if (offers.empty()) refuse_parameter("model", "no model of this server can {}", work);
    return offers;
  };
  const auto check_ability = [&](const Offer& offer) {
    if (!offer.may(ability))
      refuse_parameter("model", "{} cannot {}. Choose from: {}", offer.cached.name, work, names_of(able()));
  };
  const auto named = [&](const std::string& name) {
    try {
      return registry.find(name);
    } catch (const ApiError&) {
      if (ability != Ability::kSpeech || !is_hosted_transcriber(name)) throw;
    }
    return std::ranges::min(able(), {},
                            [](const Offer& offer) { return !offer.loaded && !offer.cached.kind; });
  };
  const auto only = [&] {
    const std::vector<Offer> offers = able();
    if (offers.size() > 1) refuse_parameter("model", "is missing. Choose from: {}", names_of(offers));
    return offers[0];
  };
  const std::string name = parameters.text("model").value_or("");
  Offer offer = name.empty() ? only() : named(name);
  check_ability(offer);
  leases.record.model = offer.cached.name;
  offer.loaded = nullptr;  // only a lease may hold it while this waits
  offer.loaded = *leases.held.insert(registry.lease(offer, leases.check)).first;
  check_ability(offer);
  offer.loaded->check_device();
  return *offer.loaded;
}

}  // namespace ingot::server
