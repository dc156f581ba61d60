#include "compiler/pt2/arrays/checks.h"

#include "compiler/pt2/arrays/arithmetic.h"

namespace ingot::pt2 {
namespace {

Array clamped_to_int32(const Array& x) { return x.is_wide() ? clamp(x, INT32_MIN, INT32_MAX) : x; }

void add_check(const Array& x, const Formula& least, const Formula& end, std::string message) {
  Graph& graph = *x.graph;
  if (product(x.shape) == 0) return;
  const ValueId id = graph.before_views(x.id);
  const bool is_checked = std::ranges::any_of(graph.index_checks, [&](const auto& check) {
    return check.first == id && check.second.least == least && check.second.end == end;
  });
  if (!is_checked) graph.index_checks.push_back({id, {graph.user, least, end, std::move(message)}});
}

}  // namespace

void require(const Array& truth, std::string message) {
  const Array holds = cast(truth, ElementType::kBool);
  if (holds.uniform() != 1) add_check(holds, 1, 2, std::move(message));
}

void require(Graph& graph, const Formula& holds, std::string message) {
  if (holds == 0) refuse("never holds. {}", message.empty() ? "Check the model's constants" : message);
  if (!holds.constant()) graph.conditions.push_back({holds, std::move(message)});
}

void check_indices(const Array& indices, const Formula& least, const Formula& end) {
  if (indices.is_real() && product(indices.shape) != 0) refuse("expected integers as indices");
  add_check(clamped_to_int32(indices), least, end, "");
}

Array within_32_bits(const Array& x, std::string_view what) {
  Array narrowed = clamped_to_int32(x);
  if (x.is_wide())
    require(equal(x, narrowed),
            str("{} needs over 32 bits, and Ingot has those for it. Use smaller numbers", what));
  return narrowed;
}

}  // namespace ingot::pt2
