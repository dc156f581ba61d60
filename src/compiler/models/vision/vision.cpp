#include "compiler/models/vision/vision.h"

#include "base/notice.h"
#include "compiler/models/vision/tower.h"
#include "compiler/passes/passes.h"
#include "ir/rewrite.h"
#include "text/chat_template.h"

namespace ingot {
namespace {

struct VisionFamily {
  std::string_view model_type;
  std::string_view tower;  // how the names of its tensors start
  nn::Array (*build)(VisionDraft&);
};

constexpr VisionFamily kVisionFamilies[] = {{"idefics3", "vision_model.", idefics3_vision},
                                            {"smolvlm", "vision_model.", idefics3_vision},
                                            {"gemma3", "vision_tower.", gemma3_vision},
                                            {"qwen3_5", "visual.", qwen35_vision},
                                            {"qwen3_5_moe", "visual.", qwen35_vision}};

// Empty if there is none. Newer versions of transformers keep it within the processor's file.
Config image_processor_of(const Checkpoint& checkpoint) {
  const Config whole = Config::read_optional(checkpoint.beside("processor_config.json"));
  return whole.has("image_processor") ? whole.section("image_processor")
                                      : Config::read_optional(checkpoint.beside("preprocessor_config.json"));
}

bool drops_plain_content(const TextSettings& text) {
  constexpr const char* kTrial = "A trial question.";
  const Json variables =
      Json::Object{{"messages", Json::Array{Json::Object{{"role", "user"}, {"content", kTrial}}}}};
  try {
    return ChatTemplate(text.templates.usual, "the chat template").render(variables).bytes().find(kTrial) ==
           std::string::npos;
  } catch (const InputError&) {
    return false;
  }
}

// The tokens of an image have no embeddings of their own, so the tower's are simply added.
Function with_image_inputs(const Function& forward, const ImageTask& task) {
  Function function = forward;
  function.name = ImageTask::kDecoder;
  const auto lookup = std::ranges::find(function.nodes, forward.inputs[0],
                                        [](const Node& node) { return input_or_absent(node, 0); });
  INGOT_ASSERT(lookup != function.nodes.end() && lookup->op == op::Embed::kName);
  const ValueId sum = std::exchange(lookup->outputs[0], static_cast<ValueId>(function.values.size())),
                own = lookup->outputs[0];
  const Type type = forward.values[sum].type;
  function.values.push_back({type});
  const ValueId embeddings = add_input(function, "embeddings", type);
  function.nodes.insert(lookup + 1,
                        {op::Binary::kName, {own, embeddings}, {sum}, to_attributes(op::Binary{})});

  const Dim& tokens = type.shape[0];
  const ValueId ahead = task.sees_ahead ? add_input(function, "ahead", {DType::kF32, {tokens}}) : kAbsent;
  const ValueId places = task.axes.empty()
                             ? kAbsent
                             : add_input(function, "places", {DType::kI32, {tokens, std::ssize(task.axes)}});
  for (Node& node : function.nodes) {
    if (node.op == op::Rotary::kName && places != kAbsent) node.inputs[0] = places;
    if (node.op != op::Attention::kName || ahead == kAbsent) continue;
    node.inputs.resize(op::Attention::kAhead, kAbsent);
    node.inputs.push_back(ahead);
  }
  renumber_values(function, function.values);
  return function;
}

// No text calibrates it, so it keeps 8 bits unless it is given a format of its own.
void round_tower(Draft& tower, const ExportOptions& options) {
  ExportOptions own{.format = options.encoder_format ? options.encoder_format : options.format,
                    .uniform = true,
                    .embedding_format = Format{}};
  if (own.format && own.format->bits() < 8 && !options.encoder_format && !options.uniform)
    own.format = Format{Encoding::kInt8};
  round_matrices(tower, choose_formats(tower, own), options.layout, {});
  merge_sibling_linears(tower);
  remove_dead_weights(tower);
}

// Its weights come last in the file, where a use without images never touches them.
void append_tower(Draft tower, Draft& draft) {
  Module& module = draft.module;
  Function& function = module.functions.emplace_back(std::move(tower.module.functions[0]));
  for (Value& value : function.values)
    value.weight += value.weight >= 0 ? static_cast<int>(module.weights.size()) : 0;
  for (Node& node : function.nodes)
    node.state += node.state >= 0 ? static_cast<int>(module.states.size()) : 0;
  std::ranges::move(tower.module.weights, std::back_inserter(module.weights));
  std::ranges::move(tower.module.states, std::back_inserter(module.states));
  std::ranges::move(tower.sources, std::back_inserter(draft.sources));
}

std::pair<Draft, ImageTask> build_tower(const Checkpoint& checkpoint, const VisionFamily& family,
                                        const Config& processing, int64_t text_width) {
  nn::Builder builder(checkpoint);
  for (const auto& [name, source] : checkpoint.tensors) {
    if (!name.starts_with(family.tower)) builder.ignore(name);
  }
  nn::Graph& graph = builder.function(ImageTask::kTower);
  VisionDraft vision{nn::Scope(graph), checkpoint.config, processing, text_width};
  graph.output("embeddings", family.build(vision));
  const std::optional<Token> token =
      checkpoint.text.tokenizer ? checkpoint.text.tokenizer->find(vision.token) : std::nullopt;
  if (!token) refuse("{}: has no tokenizer with the token {}", checkpoint.path.string(), vision.token);
  vision.task.token = *token;
  vision.task.processor =
      image::Processor::from_json(vision.processor.to_json()).to_json();  // which checks it
  vision.task.needs_parts = !checkpoint.text.templates.usual.empty() && drops_plain_content(checkpoint.text);
  Draft tower = builder.finish();
  for (const State& state : tower.module.states) verify_state(state);
  return {std::move(tower), std::move(vision.task)};
}

}  // namespace

void add_vision(const Checkpoint& checkpoint, const ExportOptions& options, Draft& draft, Json& task) {
  const auto* family =
      std::ranges::find(kVisionFamilies, checkpoint.config.text("model_type"), &VisionFamily::model_type);
  if (family == std::end(kVisionFamilies)) return;
  // Text-only derivatives often keep the configuration.
  const auto is_of_tower = [&](const auto& tensor) { return tensor.first.starts_with(family->tower); };
  if (std::ranges::none_of(checkpoint.tensors, is_of_tower)) return;

  const Function& forward = draft.module.functions[0];
  const Node& lookup = *std::ranges::find(forward.nodes, op::Embed::kName, &Node::op);
  std::pair<Draft, ImageTask> built;
  try {
    const Config processing = image_processor_of(checkpoint);
    if (processing.members().empty()) return;
    built = build_tower(checkpoint, *family, processing,
                        forward.values[lookup.outputs[0]].type.shape.back().fixed());
  } catch (const InputError& error) {
    notice("The model will take only text: {}", error.what());
    return;
  }
  auto& [tower, images] = built;
  round_tower(tower, options);
  draft.module.functions.push_back(with_image_inputs(forward, images));
  append_tower(std::move(tower), draft);
  task.set(ImageTask::kKey, images.to_json());
}

}  // namespace ingot
