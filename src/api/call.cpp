#include <array>
#include <mutex>

#include "api/model.h"

namespace ingot::api {
namespace {

// From INGOT_F32 on.
constexpr std::array kTypes{ElementType::kF32, ElementType::kF16,  ElementType::kBF16, ElementType::kF64,
                            ElementType::kI64, ElementType::kI32,  ElementType::kI16,  ElementType::kI8,
                            ElementType::kU8,  ElementType::kBool, ElementType::kC64};

TensorView view_of(const ingot_tensor& tensor) {
  if (tensor.type < INGOT_F32 || tensor.type >= INGOT_F32 + std::ssize(kTypes))
    refuse("an input has the type {}. Use one such as INGOT_F32", tensor.type);
  if (tensor.rank < 0) refuse("an input has the rank {}. Give the length of its shape", tensor.rank);
  const auto shape = required(tensor.shape, tensor.rank, "an input's shape");
  return {kTypes[tensor.type - INGOT_F32],
          {shape.begin(), shape.end()},
          required(static_cast<const std::byte*>(tensor.data), tensor.bytes, "an input's data")};
}

class Outputs : public ingot_outputs {
 public:
  explicit Outputs(std::vector<HostTensor> results) : results_(std::move(results)) {
    for (const HostTensor& result : results_) {
      tensors_.push_back(
          {static_cast<int32_t>(INGOT_F32 + (std::ranges::find(kTypes, result.type) - kTypes.begin())),
           static_cast<int32_t>(result.shape.size()), result.shape.data(), result.bytes.data(),
           result.bytes.size()});
    }
    static_cast<ingot_outputs&>(*this) = {sizeof(ingot_outputs), tensors_.data(), tensors_.size()};
  }

 private:
  std::vector<HostTensor> results_;
  std::vector<ingot_tensor> tensors_;
};

class Callable : public LoadedModel {
 public:
  static constexpr int32_t kAbility = INGOT_CAN_CALL;

  Callable(std::unique_ptr<Model> opened) : LoadedModel(std::move(opened), kAbility) {
    for (const Port& input : model().callable().signature().inputs)
      input_names_.push_back(input.name.c_str());
    editable_info().input_names = input_names_.data();
    editable_info().input_count = input_names_.size();
    for (const Port& output : model().callable().signature().outputs)
      output_names_.push_back((output.alias.empty() ? output.name : output.alias).c_str());
    editable_info().output_names = output_names_.data();
    editable_info().output_count = output_names_.size();
  }

  std::vector<HostTensor> call(std::span<const TensorView> inputs, const ingot_cancellation* cancellation) {
    const auto poll = [=] {
      if (is_cancelled(cancellation)) throw_cancelled();
    };
    // The call before it may never end.
    std::unique_lock lock(mutex_, std::defer_lock);
    while (!lock.try_lock_for(std::chrono::milliseconds(10))) poll();
    return model().calls().call(inputs, poll);
  }

  void reset() {
    const std::scoped_lock lock(mutex_);
    model().calls().reset();
  }

 private:
  std::vector<const char*> input_names_;
  std::vector<const char*> output_names_;
  std::timed_mutex mutex_;
};

}  // namespace

std::shared_ptr<LoadedModel> load_callable(std::unique_ptr<Model> opened) {
  return std::make_shared<Callable>(std::move(opened));
}

}  // namespace ingot::api

using namespace ingot::api;

ingot_status ingot_call(ingot_model* model, const ingot_tensor* inputs, size_t count,
                        ingot_outputs** outputs) {
  return ingot_call_cancellable(model, inputs, count, nullptr, outputs);
}

ingot_status ingot_call_cancellable(ingot_model* model, const ingot_tensor* inputs, size_t count,
                                    const ingot_cancellation* cancellation, ingot_outputs** outputs) {
  return produce(outputs, [&] {
    std::vector<ingot::TensorView> views;
    for (const ingot_tensor& input : required(inputs, count, "inputs")) views.push_back(view_of(input));
    return std::make_unique<Outputs>(model_as<Callable>(model)->call(views, cancellation));
  });
}

void ingot_outputs_free(ingot_outputs* outputs) { delete static_cast<Outputs*>(outputs); }

ingot_status ingot_reset(ingot_model* model) {
  return guarded([&] { model_as<Callable>(model)->reset(); });
}
