#include "api/model.h"

#include "api/exporter.h"
#include "artifact/artifact.h"
#include "artifact/task_kind.h"
#include "backends/registry.h"

struct ingot_model {  // NOLINT(readability-identifier-naming)
  std::string name;
  std::shared_ptr<ingot::api::LoadedModel> loaded;
  ingot::ForkGuard made;
};

namespace ingot::api {
namespace {

std::string device_in(const ingot_load_options& options) {
  return options.device == nullptr ? "auto" : options.device;
}

const char* describe_ability(int32_t ability) {
  if (ability == INGOT_CAN_CALL) return "be called on tensors";
  return ability == INGOT_CAN_GENERATE ? "generate text" : "transcribe";
}

ingot_export_options read_export_options(const ingot_export_options* given) {
  return read_options(given, ingot_export_options_init, "ingot_export_options");
}

std::shared_ptr<LoadedModel> load(const std::string& name, const ingot_load_options& options) {
  if (options.threads < 0)
    refuse("threads is {}. Give a positive number, or 0 to have it chosen", options.threads);
  const Path path = file_to_load(name, read_export_options(options.export_options), device_in(options));
  const TaskKind kind = task_kind(Artifact(path));
  if (kind == TaskKind::kCall) return load_callable(path, options);
  return transcribes(kind) ? load_speech_model(path, options) : load_generator(path, options);
}

}  // namespace

LoadedModel::LoadedModel(const ingot_load_options& options, int32_t abilities)
    : device_name_(device_in(options)),
      threads_(options.threads),
      info_{.size = sizeof info_, .abilities = abilities} {}

std::unique_ptr<Backend> LoadedModel::open_device(int64_t bytes_needed) {
  std::unique_ptr<Backend> backend = open_backend({device_name_, threads_, bytes_needed});
  description_ = backend->description();
  info_.device = description_.c_str();
  return backend;
}

void check_same_process(const ForkGuard& made) {
  if (made.has_forked()) {
    refuse(
        "the model was loaded before a fork, which copies no threads. Load it in the child, or start "
        "processes by spawning");
  }
}

const std::shared_ptr<LoadedModel>& model_that_can(int32_t ability, const ingot_model* model) {
  check_same_process(required(model, "model")->made);
  const int32_t abilities = model->loaded->info().abilities;
  if ((abilities & ability) == 0) {
    refuse("{} cannot {}: it can only {}. Load another model for that", model->name,
           describe_ability(ability), describe_ability(abilities));
  }
  return model->loaded;
}

}  // namespace ingot::api

using namespace ingot::api;

void ingot_export_options_init(ingot_export_options* options, size_t size) {
  init_options(options, size, {});
}

ingot_status ingot_export(const char* source, const char* output, const ingot_export_options* options) {
  ingot::reserve_standard_streams();
  return guarded([&] {
    if (*required(output, "output") == '\0') ingot::refuse("the output is empty. Name the file to write");
    export_file(required(source, "source"), output, read_export_options(options));
  });
}

void ingot_load_options_init(ingot_load_options* options, size_t size) {
  init_options(options, size, {.device = "auto", .batch = 1});
}

ingot_status ingot_load(const char* name, const ingot_load_options* options, ingot_model** model) {
  ingot::reserve_standard_streams();
  return produce(model, [&] {
    auto made = std::make_unique<ingot_model>();
    made->name = required(name, "name");
    made->loaded = load(name, read_options(options, ingot_load_options_init, "ingot_load_options"));
    return made;
  });
}

void ingot_model_free(ingot_model* model) {
  // The child of a fork would wait for threads that it does not have.
  if (model != nullptr && !model->made.has_forked()) delete model;
}

const ingot_model_info* ingot_model_get_info(const ingot_model* model) {
  return model == nullptr ? nullptr : &model->loaded->info();
}
