// Filters on lists and dicts.
#include <algorithm>

#include "base/error.h"
#include "base/strings.h"
#include "text/jinja/budget.h"
#include "text/jinja/filters.h"
#include "text/jinja/methods.h"
#include "text/jinja/operators.h"
#include "text/jinja/print.h"

namespace ingot::jinja {
namespace {

Value::List items_of(const Value& value) {
  Value::List items = value.iterate().as_list();
  spend_steps(items.size());
  return items;
}

Value iterator(Value::List items) { return {std::move(items), ListKind::kIterator}; }

// Follows an `attribute` argument, such as "function.name" or 0. Without one, it gives the item itself.
Value follow(Value item, const Value& path, const Value& fallback = {}) {
  if (path.is_absent()) return item;
  if (!path.is_string()) return get_item(item, path).or_else(fallback);
  spend_bytes(path.as_string().size());
  const Reservation parts(2 * sizeof(std::string_view) * path.as_string().size());
  for (const std::string_view part : split(path.as_string(), '.')) {
    const auto index = parse_integer(part);
    item = get_item(item, index ? Value(*index) : Value(part)).or_else(fallback);
  }
  return item;
}

struct Keyed {
  Value key;
  Value item;
};

// Pairs each item with what it is compared by.
std::vector<Keyed> with_keys(const Value& value, const Value& path, const Value& case_sensitive) {
  std::vector<Keyed> keyed;
  for (const Value& item : items_of(value)) {
    const Value key = follow(item, path);
    keyed.push_back({key.is_string() && !case_sensitive.truthy() ? call_method(key, "lower") : key, item});
  }
  return keyed;
}

Value sorted(std::vector<Keyed> keyed, bool reverse) {
  std::ranges::stable_sort(
      keyed, [&](const Value& a, const Value& b) { return reverse ? b.less(a) : a.less(b); }, &Keyed::key);
  Value::List items;
  for (Keyed& entry : keyed) items.push_back(std::move(entry.item));
  return items;
}

Value sort(const Value& value, const Arguments& arguments) {
  const auto [reverse, case_sensitive, path] = arguments.bind("reverse", "case_sensitive", "attribute");
  return sorted(with_keys(value, path, case_sensitive), reverse.truthy());
}

Value items(const Value& value, const Arguments& /*arguments*/) {
  if (value.is_undefined()) return iterator({});
  if (!value.is_dict()) value.mismatch("a dict");
  return iterator(call_method(value, "items").as_list());
}

Value dictsort(const Value& value, const Arguments& arguments) {
  const auto [case_sensitive, by, reverse] = arguments.bind("case_sensitive", "by", "reverse");
  if (!value.is_dict()) value.mismatch("a dict");
  if (by != "value" && by.or_else("key") != "key") refuse("a dict sorts by 'key' or by 'value'");
  return sorted(with_keys(items(value, {}), by == "value" ? 1 : 0, case_sensitive), reverse.truthy());
}

Value unique(const Value& value, const Arguments& arguments) {
  const auto [case_sensitive, path] = arguments.bind("case_sensitive", "attribute");
  Value::List seen;
  Value::List kept;
  for (const auto& [key, item] : with_keys(value, path, case_sensitive)) {
    if (std::ranges::find(seen, key) != seen.end()) continue;
    seen.push_back(key);
    kept.push_back(item);
  }
  return iterator(std::move(kept));
}

template <bool kGreatest>
Value extreme(const Value& value, const Arguments& arguments) {
  const auto [case_sensitive, path] = arguments.bind("case_sensitive", "attribute");
  const std::vector<Keyed> keyed = with_keys(value, path, case_sensitive);
  if (keyed.empty()) return {};
  return kGreatest ? std::ranges::max_element(keyed, &Value::less, &Keyed::key)->item
                   : std::ranges::min_element(keyed, &Value::less, &Keyed::key)->item;
}

Value sum(const Value& value, const Arguments& arguments) {
  const auto [path, start] = arguments.bind("attribute", "start");
  Value total = start.or_else(0);
  for (const Value& item : items_of(value)) total = apply_binary("+", total, follow(item, path));
  return total;
}

Value join_filter(const Value& value, const Arguments& arguments) {
  const auto [separator, path] = arguments.bind("d", "attribute");
  Value::List texts;
  for (const Value& item : items_of(value)) texts.emplace_back(to_text(follow(item, path)));
  return call_method(to_text(separator), "join", {Value::List(1, Value(std::move(texts)))});
}

// The arguments that are passed on to another filter or test.
Arguments after(const Arguments& arguments, size_t count) {
  Arguments rest = arguments;
  rest.positional.erase(rest.positional.begin(),
                        rest.positional.begin() + std::min(count, rest.positional.size()));
  return rest;
}

Value map(const Value& value, const Arguments& arguments) {
  Value::List mapped = value.truthy() ? items_of(value) : Value::List();
  const Reservation reservation(mapped.size() * sizeof(Value));  // since maps can nest
  if (arguments.positional.empty()) {
    const auto [path, fallback] = arguments.bind("attribute", "default");
    if (path.is_undefined()) refuse("map needs a filter or an attribute");
    for (Value& item : mapped) item = follow(item, path, fallback.is_none() ? Value() : fallback);
  } else {
    const Arguments rest = after(arguments, 1);
    for (Value& item : mapped) item = apply_filter(arguments.positional[0].as_string(), item, rest);
  }
  return iterator(std::move(mapped));
}

template <bool kKeep, bool kByAttribute>
Value select(const Value& value, const Arguments& arguments) {
  const Value::List& given = arguments.positional;
  if (kByAttribute && given.empty()) refuse("selectattr and rejectattr need an attribute");
  const size_t test = kByAttribute ? 1 : 0;
  const Arguments rest = after(arguments, test + 1);
  Value::List kept = value.truthy() ? items_of(value) : Value::List();
  std::erase_if(kept, [&](const Value& item) {
    const Value subject = kByAttribute ? follow(item, given[0]) : item;
    return (test < given.size() ? apply_test(given[test].as_string(), subject, rest) : subject.truthy()) !=
           kKeep;
  });
  return iterator(std::move(kept));
}

Value reverse(const Value& value, const Arguments& /*arguments*/) {
  if (value.is_string()) return get_slice(value, nullptr, nullptr, -1);
  const Value::List forward = items_of(value);
  return iterator({forward.rbegin(), forward.rend()});
}

Value length(const Value& value, const Arguments& /*arguments*/) { return value.length(); }
Value list(const Value& value, const Arguments& /*arguments*/) { return items_of(value); }
Value first(const Value& value, const Arguments& /*arguments*/) { return get_item(value.iterate(), 0); }
Value last(const Value& value, const Arguments& /*arguments*/) { return get_item(value.iterate(), -1); }

constexpr auto kSequenceFilters = std::to_array<Filter>({
    {"count", length},
    {"dictsort", dictsort},
    {"first", first},
    {"items", items},
    {"join", join_filter},
    {"last", last},
    {"length", length},
    {"list", list},
    {"map", map},
    {"max", extreme<true>},
    {"min", extreme<false>},
    {"reject", select<false, false>},
    {"rejectattr", select<false, true>},
    {"reverse", reverse},
    {"select", select<true, false>},
    {"selectattr", select<true, true>},
    {"sort", sort},
    {"sum", sum},
    {"unique", unique},
});

}  // namespace

std::span<const Filter> sequence_filters() { return kSequenceFilters; }

}  // namespace ingot::jinja
