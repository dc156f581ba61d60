#include "server/model_list.h"

namespace ingot::server {
namespace {

// Empty for a checkpoint that has never been exported.
Json::Array capabilities_of(const Offer& offer) {
  const ServedModel* model = offer.loaded.get();
  Json::Array capabilities;
  if (model == nullptr && !offer.cached.kind) return capabilities;
  if (offer.may(Ability::kText)) {
    capabilities.emplace_back("completion");
    if (model != nullptr ? model->text->assistant.has_value() : offer.cached.has_chat_template)
      capabilities.emplace_back("chat");
    if (model != nullptr && model->text->language.vision() != nullptr) capabilities.emplace_back("vision");
  }
  if (offer.may(Ability::kEmbed)) capabilities.emplace_back("embedding");
  if (offer.may(Ability::kRerank)) capabilities.emplace_back("rerank");
  if (offer.may(Ability::kSpeech)) capabilities.emplace_back("transcription");
  return capabilities;
}

}  // namespace

Json describe_model(const Offer& offer, std::chrono::system_clock::time_point created, Dialect dialect) {
  const Engine* engine = offer.loaded ? offer.loaded->engine() : nullptr;
  Json entry = Json::Object{{"id", offer.cached.name}};
  if (dialect == Dialect::kAnthropic) {
    entry.set("type", "model");
    entry.set("display_name", offer.cached.name);
    entry.set("lifecycle", "active");
    entry.set("created_at", time_text(created));
    if (engine != nullptr) entry.set("max_input_tokens", engine->options().context);
    return entry;
  }
  entry.set("object", "model");
  entry.set("created", std::chrono::system_clock::to_time_t(created));
  entry.set("owned_by", "ingot");
  entry.set("loaded", offer.loaded != nullptr);
  if (engine != nullptr) {
    entry.set("max_model_len", engine->options().context);
    entry.set("device", engine->device());
  }
  entry.set("capabilities", capabilities_of(offer));
  return entry;
}

Json list_models(const Registry& registry, std::chrono::system_clock::time_point created, Dialect dialect) {
  Json::Array models;
  for (const Offer& offer : registry.offers()) models.push_back(describe_model(offer, created, dialect));
  if (dialect != Dialect::kAnthropic) return Json::Object{{"object", "list"}, {"data", std::move(models)}};
  return Json::Object{{"data", models},
                      {"has_more", false},
                      {"first_id", models.empty() ? Json() : models.front()["id"]},
                      {"last_id", models.empty() ? Json() : models.back()["id"]}};
}

}  // namespace ingot::server
