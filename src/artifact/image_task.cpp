#include "artifact/image_task.h"

#include "base/error.h"

namespace ingot {
namespace {

ModulePart part_of(const Artifact& artifact, bool is_tower) {
  const Module& whole = artifact.module();
  ModulePart part;
  std::vector<int> weights(whole.weights.size(), -1), states(whole.states.size(), -1);
  const auto renumber = [](int& index, std::vector<int>& numbers, const auto& all, auto& kept) {
    const bool is_new = index >= 0 && numbers[index] < 0;
    if (is_new) {
      numbers[index] = static_cast<int>(kept.size());
      kept.push_back(all[index]);
    }
    if (index >= 0) index = numbers[index];
    return is_new;
  };
  for (const Function& stored : whole.functions) {
    if ((stored.name == ImageTask::kTower) != is_tower) continue;
    Function& function = part.module.functions.emplace_back(stored);
    for (Node& node : function.nodes) renumber(node.state, states, whole.states, part.module.states);
    for (Value& value : function.values) {
      const int index = value.weight;
      if (renumber(value.weight, weights, whole.weights, part.module.weights))
        part.weights.push_back(artifact.weights()[index]);
    }
  }
  return part;
}

}  // namespace

ImageTask ImageTask::from_json(const Json& description) {
  const auto number = [](const Json& given, std::string_view key, int64_t least, int64_t most) {
    if (given.as_int(key) < least || given.as_int(key) > most) refuse("{}: cannot be {}", key, given.dump());
    return given.as_int(key);
  };
  const auto flag = [&](std::string_view key) { return description[key].as_bool(key); };
  const auto text = [&](std::string_view key) { return description[key].as_string(key); };
  ImageTask task{.processor = description["processor"],
                 .grid = number(description["grid"], "grid", 1, 4096),
                 .interpolates = flag("interpolates"),
                 .turned_pairs = number(description["turned_pairs"], "turned_pairs", 0, 512),
                 .sees_ahead = flag("sees_ahead"),
                 .placeholder = text("placeholder"),
                 .tile = text("tile"),
                 .after_row = text("after_row"),
                 .after_tiles = text("after_tiles"),
                 .whole = text("whole"),
                 .token = number(description["token"], "token", 0, INT32_MAX),
                 .needs_parts = flag("needs_parts")};
  if (task.placeholder.empty()) refuse("placeholder: is empty");
  for (const Json& axis : description["axes"].as_array("axes"))
    task.axes.push_back(static_cast<Axis>(number(axis, "an axis", 0, 2)));
  return task;
}

Json ImageTask::to_json() const {
  Json::Array numbers;
  for (const Axis axis : axes) numbers.emplace_back(static_cast<int>(axis));
  return Json::Object{{"processor", processor},
                      {"grid", grid},
                      {"interpolates", interpolates},
                      {"turned_pairs", turned_pairs},
                      {"sees_ahead", sees_ahead},
                      {"axes", std::move(numbers)},
                      {"placeholder", placeholder},
                      {"tile", tile},
                      {"after_row", after_row},
                      {"after_tiles", after_tiles},
                      {"whole", whole},
                      {"token", token},
                      {"needs_parts", needs_parts}};
}

ModulePart vision_tower_of(const Artifact& artifact) { return part_of(artifact, true); }
ModulePart without_vision_tower(const Artifact& artifact) { return part_of(artifact, false); }

}  // namespace ingot
