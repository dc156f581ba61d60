#pragma once

#include "api/boundary.h"
#include "base/file.h"
#include "base/process.h"

namespace ingot {
class Backend;
}

namespace ingot::api {

// A model on its device. Each kind of task derives from it, in a file of its own.
class LoadedModel {
 public:
  LoadedModel(const ingot_load_options& options, int32_t abilities);
  virtual ~LoadedModel() = default;
  LoadedModel(const LoadedModel&) = delete;
  LoadedModel& operator=(const LoadedModel&) = delete;

  const ingot_model_info& info() const { return info_; }

 protected:
  std::unique_ptr<Backend> open_device(int64_t bytes_needed);
  ingot_model_info& editable_info() { return info_; }

 private:
  std::string device_name_;
  int threads_;
  std::string description_;
  ingot_model_info info_;
};

std::shared_ptr<LoadedModel> load_callable(const Path& path, const ingot_load_options& options);
std::shared_ptr<LoadedModel> load_generator(const Path& path, const ingot_load_options& options);
std::shared_ptr<LoadedModel> load_speech_model(const Path& path, const ingot_load_options& options);

// Refuses a handle that was made before a fork, whose threads and device stayed with the parent.
void check_same_process(const ForkGuard& made);

// Refuses a model that lacks the ability.
const std::shared_ptr<LoadedModel>& model_that_can(int32_t ability, const ingot_model* model);

template <typename Model>
std::shared_ptr<Model> model_as(const ingot_model* model) {
  return std::static_pointer_cast<Model>(model_that_can(Model::kAbility, model));
}

}  // namespace ingot::api
