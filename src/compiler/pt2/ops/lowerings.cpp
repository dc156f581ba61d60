#include "compiler/pt2/ops/lowerings.h"

#include "base/strings.h"

namespace ingot::pt2 {
namespace {

using Table = std::map<std::string_view, const Lowering*, std::less<>>;

Table make_table() {
  Table table;
  for (const Lowerings group : {attention_ops(), convolution_ops(), creation_ops(), indexing_ops(),
                                joining_ops(), matrix_ops(), norm_ops(), pointwise_ops(), pooling_ops(),
                                recurrent_ops(), reduction_ops(), resampling_ops(), view_ops()}) {
    for (const Lowering& lowering : group) {
      for (const std::string_view name : split(lowering.names, ' '))
        INGOT_ASSERT(table.emplace(name, &lowering).second);
    }
  }
  return table;
}

Meaning look_up(std::string_view name) {
  static const Table kTable = make_table();
  const auto found = kTable.find(name);
  return found == kTable.end() ? Meaning{} : Meaning{found->first, found->second, found->second->sharing};
}

}  // namespace

Meaning meaning_of(std::string_view target) {
  const std::vector<std::string_view> parts = split(target, '.');
  if (parts.size() != 3 || parts[0] != "aten" || parts[2] == "out" || parts[2].ends_with("_out")) return {};
  const std::string_view name = parts[1];
  Meaning meaning = look_up(name);
  if (meaning.lowering != nullptr) return meaning;
  if (name.ends_with("_copy")) {
    meaning = look_up(name.substr(0, name.rfind('_')));
    meaning.sharing = Sharing::kNever;
  } else if (name.ends_with('_')) {
    // add_ and __iand__. A view in place, such as squeeze_, changes no element.
    meaning = look_up(name.starts_with("__i") ? "__" + std::string(name.substr(3))
                                              : std::string(name.substr(0, name.size() - 1)));
    meaning.in_place = meaning.sharing == Sharing::kNever;
  }
  return meaning;
}

}  // namespace ingot::pt2
