#include "ir/state_groups.h"

#include <set>

#include "ir/ops/attention.h"

namespace ingot {
namespace {

constexpr int64_t kUnlimitedReach = INT64_MAX;

// How far back each state is read. It is 0 for one that no attention reads.
std::vector<int64_t> reaches_of(const Module& module) {
  std::vector<int64_t> reaches(module.states.size());
  for (const Function& function : module.functions) {
    for (const Node& node : function.nodes) {
      const auto attention = match<op::Attention>(&node);
      if (!attention || node.state < 0 || node.state >= std::ssize(reaches)) continue;
      reaches[node.state] =
          std::max(reaches[node.state], attention->window > 0 ? attention->window : kUnlimitedReach);
    }
  }
  return reaches;
}

}  // namespace

int64_t widest_window(const Module& module, int group) {
  const std::vector<int64_t> reaches = reaches_of(module);
  int64_t widest = 0;
  for (size_t state = 0; state < reaches.size(); ++state) {
    if (module.states[state].group == group) widest = std::max(widest, reaches[state]);
  }
  return widest == kUnlimitedReach ? 0 : widest;
}

std::vector<int> decoder_groups(const Module& module) {
  std::set<int> groups = {0};
  if (const Function* forward = module.find(kDecoderFunction)) {
    for (const Node& node : forward->nodes) {
      const auto attention = match<op::Attention>(&node);
      if (attention && attention->causal) groups.insert(module.states[node.state].group);
    }
  }
  return {groups.begin(), groups.end()};
}

void group_states_by_window(Module& module) {
  if (std::ranges::any_of(module.states, [](const State& state) { return state.group != 0; })) return;
  const std::vector<int64_t> reaches = reaches_of(module);
  const std::set<int64_t, std::greater<>> kinds(reaches.begin(), reaches.end());
  for (size_t state = 0; state < reaches.size(); ++state) {
    if (reaches[state] == 0) continue;
    const int64_t kind = std::distance(kinds.begin(), kinds.find(reaches[state]));
    module.states[state].group = static_cast<int>(std::min<int64_t>(kind, kMostStateGroups - 1));
  }
}

}  // namespace ingot
