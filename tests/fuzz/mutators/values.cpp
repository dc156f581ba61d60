#include <algorithm>
#include <map>

#include "mutators/mutators.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

namespace ingot::fuzz {
namespace {

// Recent values by their keys.
using Pool = std::map<std::string, Json::Array>;

Pool& pool() {
  static Pool seen;
  return seen;
}

void remember(const std::string& key, const Json& value, Random& random) {
  constexpr size_t kMostKeys = 2000, kMostValues = 24, kLongest = 1000;
  if ((pool().size() == kMostKeys && !pool().contains(key)) || value.dump().size() > kLongest) return;
  Json::Array& values = pool()[key];
  (values.size() < kMostValues ? values.emplace_back() : values[random() % kMostValues]) = value;
}

std::pair<std::string, Json> recall(Random& random, const std::string& wanted = "") {
  if (pool().empty()) return {};
  auto found = pool().find(wanted);
  if (found == pool().end())
    found = std::next(pool().begin(), static_cast<ptrdiff_t>(random() % pool().size()));
  return {found->first, found->second[random() % found->second.size()]};
}

size_t count_values(const Json& json) {
  size_t count = 1;
  if (json.is_array()) {
    for (const Json& item : json.as_array("")) count += count_values(item);
  } else if (json.is_object()) {
    for (const auto& member : json.as_object("")) count += count_values(member.second);
  }
  return count;
}

template <typename Item>
std::vector<Item> mutate_list(std::vector<Item> items, Item stranger, Random& random) {
  if (items.empty() || one_in(random, 3)) {
    items.push_back(std::move(stranger));
    return items;
  }
  const auto any = [&] { return items.begin() + static_cast<ptrdiff_t>(random() % items.size()); };
  switch (random() % 4) {
    case 0: items.insert(any(), Item(*any())); break;
    case 1: std::iter_swap(any(), any()); break;
    default: items.erase(any());
  }
  return items;
}

Json mutate_value(const std::string& key, const Json& json, Random& random) {
  const Json::Array strangers = {
      Json(), true, false, 0, 1, -1, 0.5, -1e300, 1e300, 1e-40, 1e19, "", Json::Array{}, Json::Object{}};
  if (one_in(random, 10)) return strangers[random() % strangers.size()];
  if (one_in(random, 4)) return recall(random, key).second;
  if (json.is_array()) return mutate_list(json.as_array(key), recall(random, key).second, random);
  if (json.is_object()) return mutate_list(json.as_object(key), recall(random), random);
  if (json.is_string()) return mutate_bytes(json.as_string(key));
  if (json.is_bool()) return !json.as_bool(key);
  if (json.is_number() && !json.is_int())
    return json.as_number(key) * static_cast<double>(mutate_number(1, random));
  return mutate_number(json.is_int() ? json.as_int(key) : 0, random);
}

// A long list, such as a vocabulary, gets no more than a few times a setting's share of the changes.
size_t choose(const std::vector<size_t>& sizes, Random& random) {
  std::vector<double> weights(sizes.size());
  std::ranges::transform(sizes, weights.begin(),
                         [](size_t size) { return std::min<double>(static_cast<double>(size), 30); });
  return std::discrete_distribution<size_t>(weights.begin(), weights.end())(random);
}

Json descend(const std::string& key, const Json& json, Random& random) {
  const size_t count = count_values(json);
  if (count == 1 || one_in(random, std::min<size_t>(count, 8))) return mutate_value(key, json, random);
  std::vector<size_t> sizes;
  if (json.is_array()) {
    Json::Array items = json.as_array(key);
    std::ranges::transform(items, std::back_inserter(sizes), count_values);
    Json& item = items[choose(sizes, random)];
    item = descend(key, item, random);
    return items;
  }
  Json::Object members = json.as_object(key);
  std::ranges::transform(members, std::back_inserter(sizes), count_values, &Json::Object::value_type::second);
  auto& [name, value] = members[choose(sizes, random)];
  if (count < 100) remember(name, value, random);
  value = descend(name, value, random);
  return members;
}

}  // namespace

int64_t mutate_number(int64_t number, Random& random) {
  const auto bits = static_cast<uint64_t>(number), power = uint64_t{1} << (random() % 64);
  const uint64_t edge = uint64_t{1} << std::array{8, 16, 31, 31, 32, 63}[random() % 6];
  const std::array choices = {bits + 1,
                              bits - 1,
                              bits * 2,
                              bits / 2,
                              -bits,
                              uint64_t{0},
                              uint64_t{1},
                              ~uint64_t{0},
                              uint64_t{random() % 8},
                              uint64_t{random() % 300},
                              power,
                              edge,
                              edge - 1,
                              -edge};
  return static_cast<int64_t>(choices[random() % choices.size()]);
}

Json mutate_json(const Json& json, Random& random) {
  Json changed = descend("", json, random);
  return one_in(random, 4) ? mutate_json(changed, random) : changed;
}

std::string mutate_bytes(std::string bytes, bool may_resize) {
  const size_t size = bytes.size(), most = may_resize || size == 0 ? size + 64 : size;
  bytes.resize(most);
  const size_t changed = LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), size, most);
  bytes.resize(may_resize ? changed : size);
  return bytes;
}

}  // namespace ingot::fuzz
