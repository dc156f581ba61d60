#include "engine/tiny_model.h"

#include <gtest/gtest.h>

#include "artifact/task_kind.h"
#include "artifact/writer.h"
#include "conformance/builder.h"
#include "os/process.h"

namespace ingot {

LanguageModel tiny_model(TinyKind kind, float noise) {
  constexpr int64_t kWidth = 32;
  conformance::Builder b("tiny");
  Module& module = b.scenario.module;
  const Dim tokens = b.begin_function();
  module.functions[0].name = Decoder::kFunction;
  const Dim outputs = add_symbol(module.functions[0], "outputs", 1 << 20);
  const ValueId ids = b.input({tokens}, DType::kI32), positions = b.input({tokens}, DType::kI32);
  const ValueId output_rows = b.input({outputs}, DType::kI32);
  const auto linear = [&](ValueId x, int64_t features) {
    return b.add(op::Linear{}, {x, b.matrix({.rows = features, .columns = kWidth})});
  };
  const auto normed = [&](ValueId x) { return b.add(op::Norm{}, {x, b.gain(kWidth)}); };

  module.states.push_back({"keys", 0, 2, 16, Encoding::kF32});
  ValueId x = normed(b.add(op::Embed{}, {ids, b.matrix({.rows = kTinyVocabulary, .columns = kWidth})}));
  const ValueId angles = b.add(op::Rotary{}, {positions, b.dense(b.uniform(8, 0, 1))});
  const auto turned = [&] { return b.add(op::Rope{16}, {linear(x, kWidth), angles}); };
  x = normed(b.add(op::Attention{.scale = 1, .window = kind == TinyKind::kWindowed ? 70 : 0},
                   {turned(), turned(), linear(x, kWidth)}, 0));
  for (const int window : kind == TinyKind::kGrouped ? std::vector{70, 5} : std::vector<int>{}) {
    const auto state = static_cast<int>(module.states.size());
    module.states.push_back({str("window_{}", window), state, 2, 16, Encoding::kF32});
    const ValueId mixed =
        b.add(op::Attention{.scale = 1, .window = window}, {turned(), turned(), linear(x, kWidth)}, state);
    x = normed(b.add(op::Binary{}, {x, mixed}));
  }
  if (kind == TinyKind::kHybrid) {
    const op::GatedDelta delta{1, 2, 16, 16};
    module.states.push_back({.name = "matrices", .slot_floats = delta.slot_floats()});
    x = b.add(delta,
              {linear(x, delta.qkv_width()), linear(x, kWidth), linear(x, 4), b.dense({0.02F, 0.2F}),
               b.bias(2), b.gain(16)},
              1);
  }
  std::vector<float> head = b.uneven(kTinyVocabulary, kWidth, 0.3F);
  for (float& weight : head) weight += b.uniform(-noise, noise);
  b.output(b.add(op::Linear{}, {b.add(op::TakeRows{}, {x, output_rows}),
                                b.matrix({.rows = kTinyVocabulary, .columns = kWidth}, head)}));

  const Path path = Path(testing::TempDir()) / str("tiny-{}.ingot", os::process_id());
  ArtifactWriter writer(path, module,
                        Json::Object{{"kind", name_of(TaskKind::kGenerate)},
                                     {"name", "tiny"},
                                     {"context_limit", 4096},
                                     {"bos_token", ""},
                                     {"eos_token", ""},
                                     {"add_bos", false},
                                     {"stop_tokens", Json::Array{}}},
                        {});
  for (const conformance::Blob& weight : b.scenario.weights) writer.append(weight);
  writer.commit();
  const std::unique_ptr<const Path, void (*)(const Path*)> remover(&path, [](const Path* mapped) {
    std::error_code ignored;  // Windows keeps a mapped file, until the next model replaces it
    std::filesystem::remove(*mapped, ignored);
  });
  return LanguageModel(path);
}

}  // namespace ingot
