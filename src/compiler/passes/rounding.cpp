#include <map>

#include "base/progress.h"
#include "compiler/draft_runner.h"
#include "compiler/passes/passes.h"
#include "ir/ops/linear.h"
#include "ir/ops/mixture.h"
#include "quant/quantize.h"

namespace ingot {
namespace {

using Sensitivities = std::vector<std::shared_ptr<const Sensitivity>>;

// Rounds rows so as to keep their products with typical inputs.
class CalibratedTensor : public TensorSource {
 public:
  CalibratedTensor(Source exact, Source plain, std::shared_ptr<const Sensitivity> sensitivity)
      : TensorSource(exact->shape()),
        exact_(std::move(exact)),
        plain_(std::move(plain)),
        sensitivity_(std::move(sensitivity)) {}

  Format format() const override { return plain_->format(); }
  void read(int64_t row, PackedRow& into) const override {
    std::vector<float> values(columns());
    exact_->read_floats(row, values);
    if (!encode_row(values, format(), into, sensitivity_.get())) plain_->read(row, into);
  }
  void release() const override { exact_->release(); }

 private:
  Source exact_;
  Source plain_;  // its plain rounding, which knows how to refuse a row
  std::shared_ptr<const Sensitivity> sensitivity_;
};

// The matrices that are worth measuring, each with the first one that has the same input and groups.
std::map<int, int> find_leaders(const Draft& draft, std::span<const Format> formats) {
  const Function& forward = draft.module.functions[0];
  std::map<int, int> leaders;
  std::map<std::pair<ValueId, int>, int> first_readers;
  for (const Node& node : forward.nodes) {
    if (node.op != op::Linear::kName && node.op != op::Mixture::kName) continue;
    const int weight =
        forward.values[node.inputs[node.op == op::Linear::kName ? 1 : int{op::Mixture::kUp}]].weight;
    const Format format = formats[weight];
    if (!format.is_integer() || format == draft.sources[weight]->default_format()) continue;
    leaders[weight] = first_readers.try_emplace({node.inputs[0], format.group}, weight).first->second;
  }
  return leaders;
}

Sensitivities calibrate(const Draft& draft, std::span<const Format> formats, std::span<const Token> sample) {
  Sensitivities measured(formats.size());
  if (sample.empty()) return measured;
  std::map<int, int> waiting = find_leaders(draft, formats);
  if (waiting.empty()) return measured;
  Progress progress("Exporting: finding which weights matter", waiting.size(),
                    [](uint64_t count) { return str("{} matrices", count); });
  observe_inputs(draft, sample, [&](int weight, std::span<const float> inputs) {
    if (const auto entry = waiting.extract(weight)) {
      const int leader = entry.mapped();
      measured[weight] = leader != weight ? measured[leader]
                                          : Sensitivity::measure(inputs, draft.sources[weight]->columns(),
                                                                 formats[weight].group);
      progress.advance(1);
    }
    return !waiting.empty();
  });
  return measured;
}

}  // namespace

void round_matrices(Draft& draft, std::span<const Format> formats, Layout layout,
                    std::span<const Token> sample) {
  const Sensitivities measured = calibrate(draft, formats, sample);
  bool all_f32 = true;
  for (size_t index = 0; index < formats.size(); ++index) {
    Weight& weight = draft.module.weights[index];
    Source& source = draft.sources[index];
    if (!weight.packing) continue;
    const Source plain = converted(source, formats[index], weight.name);
    source = measured[index] ? std::make_shared<CalibratedTensor>(source, plain, measured[index]) : plain;
    weight.packing = source->packing(layout);
    all_f32 = all_f32 && formats[index].encoding == Encoding::kF32;
  }
  for (State& state : draft.module.states) state.encoding = all_f32 ? Encoding::kF32 : Encoding::kF16;
}

}  // namespace ingot
