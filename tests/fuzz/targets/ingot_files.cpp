// Opens an .ingot file, prints it and runs it, since whatever loading accepts a kernel must survive.
#include "artifact/task_kind.h"
#include "audio/source.h"
#include "backends/cpu/cpu_backend.h"
#include "base/error.h"
#include "compiler/export.h"
#include "compiler/pt2/importer.h"
#include "ir/printer.h"
#include "ir/sizes.h"
#include "model/model.h"
#include "targets/targets.h"

namespace ingot::fuzz {
namespace {

// Ingot weighs a model against the device's free memory. This stands for a small device.
void check_room(int64_t bytes, int64_t room = 4'000'000) {
  if (bytes > room) refuse("the model needs {} bytes", bytes);
}

void generate_some(const Path& path) {
  std::vector<Token> prompt = {1, 2, 3};
  const auto prepare = [&](const Model& found, EngineOptions& sizes) {
    const LanguageModel& model = found.language();
    if (model.has_tokenizer()) {
      prompt = model.has_chat_template()
                   ? model.chat_prompt({Json::Object{{"role", "user"}, {"content", "a"}}})
                   : model.raw_prompt("a b");
      prompt.resize(std::min<size_t>(prompt.size(), 5));
    }
    model.check_prompt({prompt});
    sizes = {.context = model.choose_context(std::ssize(prompt), 2), .prefill_chunk = 4};
    check_room(found.least_memory(), 40'000'000);
  };
  const std::unique_ptr<Model> model =
      open_model(path.string(), {.device = "cpu", .threads = 1, .on_read = prepare});
  const Generation answer =
      model->engine().submit(model->language().request({prompt}, {.max_new_tokens = 2})).finish();
  if (model->has_tokenizer()) model->language().tokenizer().decode(answer.tokens);
}

void embed_some(const Path& path) {
  const auto prepare = [](const Model& found, EngineOptions& sizes) {
    sizes = {.context = 16, .prefill_chunk = 16};
    check_room(found.least_memory(), 40'000'000);
  };
  const std::array<Token, 3> ids = {1, 2, 3};
  open_model(path.string(), {.device = "cpu", .threads = 1, .on_read = prepare})
      ->embedder()
      .embed(std::array<TextOrIds, 2>{ids, "a b"}, {});
}

void transcribe_some(const Path& path) {
  const auto weigh = [](const Model& found, EngineOptions& /*sizes*/) {
    check_room(found.least_memory(),
               1'000'000'000);  // most of which is an allowance that a short clip leaves untouched
  };
  open_model(path.string(), {.device = "cpu", .threads = 1, .on_read = weigh})
      ->transcriber()
      .transcribe(*audio::from_samples(std::vector(3000, 0.1F), "a hum"),
                  {.vad = false, .max_new_tokens = 3, .fallback = false}, [](const Segment& /*segment*/) {});
}

void call_at_example_sizes(const Path& path) {
  const CallableModel model(path);
  check_room(model.memory_bytes());
  SymbolValues example;
  for (const SymbolRange& symbol : model.signature().symbols) example[symbol.name] = symbol.example;
  std::vector<HostTensor> zeros;
  for (const Port& port : model.signature().inputs) {
    const std::optional<Shape> shape = shape_at({.shape = port.shape}, example);
    if (!shape) refuse("the example is impossible");
    HostTensor& input =
        zeros.emplace_back(HostTensor{is_real(port.type) ? ElementType::kF32 : port.type, *shape});
    check_room(element_count(input.shape));  // the estimate leaves out an input that nothing reads
    input.bytes.resize(element_count(input.shape) * bytes_of(input.type));
  }
  std::vector<TensorView> inputs(zeros.size());
  std::ranges::transform(zeros, inputs.begin(), &HostTensor::view);
  int iterations = 0;
  CallSession(model, make_cpu_backend(1)).call(inputs, [&] {
    if (++iterations > 20) refuse("the model loops for long");
  });
}

}  // namespace

void try_ingot(std::string_view file) {
  const Path path = write_scratch("model.ingot", file);
  const Artifact artifact(path);
  to_string(artifact.module().functions.empty() ? Function() : artifact.module().functions.back(),
            artifact.module());
  try {
    const TaskKind kind = task_kind(artifact);
    if (kind == TaskKind::kCall) {
      call_at_example_sizes(path);
    } else if (pools(kind)) {
      embed_some(path);
    } else if (transcribes(kind)) {
      transcribe_some(path);
    } else {
      generate_some(path);
    }
  } catch (const std::runtime_error& error) {
    // Weights are not checked against their hashes, and bad ones are told by what they compute.
    if (std::string_view(error.what()).find("NaN") == std::string_view::npos) throw;
  }
}

void try_pt2(std::string_view file) {
  const Path archive = write_scratch("model.pt2", file), exported = scratch_path("model.ingot");
  for (const Weight& weight : pt2::import_archive(archive).draft.module.weights)
    check_room(weight.bytes(), 200'000);
  export_model(archive, exported, {});
  call_at_example_sizes(exported);
}

}  // namespace ingot::fuzz
