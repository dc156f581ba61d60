#include "text/jinja/objects.h"

#include <algorithm>
#include <ctime>

#include "os/environment.h"
#include "text/jinja/operators.h"
#include "text/jinja/print.h"

namespace ingot::jinja {
namespace {

class FunctionObject final : public Object {
 public:
  explicit FunctionObject(Function function) : function_(std::move(function)) {}

  std::string_view type_name() const override { return "a function"; }
  bool is_callable() const override { return true; }
  Value call(const Arguments& arguments) override { return function_(arguments); }

 private:
  Function function_;
};

class Namespace final : public Object {
 public:
  std::string_view type_name() const override { return "a namespace"; }
  Value attribute(std::string_view name) const override {
    const Value* value = find_variable(members_, name);
    return value != nullptr ? *value : Value::undefined(name);
  }
  void set_attribute(std::string_view name, const Value& value) override {
    set_variable(members_, name, value);
  }

 private:
  Variables members_;
};

class Loop final : public Object {
 public:
  Loop(Value items, int64_t index) : items_(std::move(items)), index_(index) {}

  std::string_view type_name() const override { return "a loop"; }
  int depth() const override { return items_.depth() + 1; }

  Value attribute(std::string_view name) const override {
    const int64_t size = std::ssize(items_.as_list());
    if (name == "index0") return index_;
    if (name == "index") return index_ + 1;
    if (name == "first") return index_ == 0;
    if (name == "last") return index_ == size - 1;
    if (name == "length") return size;
    if (name == "revindex") return size - index_;
    if (name == "revindex0") return size - index_ - 1;
    if (name == "depth") return 1;
    if (name == "depth0") return 0;
    if (name == "previtem" && index_ > 0) return items_.as_list()[index_ - 1];
    if (name == "nextitem" && index_ + 1 < size) return items_.as_list()[index_ + 1];
    if (name != "cycle") return Value::undefined(name);
    return Value(std::make_shared<FunctionObject>([index = index_](const Arguments& arguments) {
      if (arguments.positional.empty()) refuse("loop.cycle needs something to cycle through");
      return arguments.positional[index % arguments.positional.size()];
    }));
  }

 private:
  Value items_;
  int64_t index_;
};

void spend_search(const Variables& variables, std::string_view name) {
  spend_steps(1 + (variables.size() * (1 + (name.size() / 32)) / 16));
}

Value range(const Arguments& arguments) {
  constexpr size_t kMaxRange = 100'000;  // as in Jinja's sandbox
  const auto [first, second, third] = arguments.bind("start", "stop", "step");
  const bool has_start = arguments.positional.size() > 1;
  const int64_t stop = (has_start ? second : first).as_int();
  const int64_t step = third.or_else(1).as_int();
  if (step == 0) refuse("a range's step cannot be zero");
  Value::List numbers;
  for (int64_t i = has_start ? first.as_int() : 0; step > 0 ? i < stop : i > stop;) {
    if (numbers.size() == kMaxRange) refuse("a range has over {} numbers", kMaxRange);
    numbers.emplace_back(i);
    if (__builtin_add_overflow(i, step, &i)) break;
  }
  return numbers;
}

Value dict(const Arguments& arguments) {
  Value::Dict members;
  if (arguments.positional.size() > 1) refuse("expected at most one dict to copy");
  for (const Value& source : arguments.positional) {
    if (source.is_dict()) {
      members = source.as_dict();
    } else {
      for (const Value& pair : source.as_list()) members.emplace_back(get_item(pair, 0), get_item(pair, 1));
    }
  }
  for (const auto& [name, value] : arguments.keywords) members.emplace_back(name, value);
  return members;
}

Value raise_exception(const Arguments& arguments) {
  throw RaisedError(to_text(arguments.bind("message")[0]).bytes());
}

Value strftime_now(const Arguments& arguments) {
  // The added space tells an empty result from one that does not fit.
  const std::string pattern = arguments.bind("format")[0].as_string() + ' ';
  const std::tm local = os::local_time();
  std::array<char, 1024> text{};
  spend_bytes(pattern.size() + text.size());
  const size_t size = std::strftime(text.data(), text.size(), pattern.c_str(), &local);
  if (size == 0) refuse("a date is over {} bytes long", text.size());
  return std::string(text.data(), size - 1);
}

}  // namespace

const Value* find_variable(const Variables& variables, std::string_view name) {
  spend_search(variables, name);
  const auto found = std::ranges::find(variables, name, &Variables::value_type::first);
  return found == variables.end() ? nullptr : &found->second;
}

void set_variable(Variables& variables, std::string_view name, const Value& value) {
  spend_search(variables, name);
  const auto found = std::ranges::find(variables, name, &Variables::value_type::first);
  if (found == variables.end()) {
    variables.emplace_back(name, value);
  } else {
    found->second = value;
  }
}

Value ObjectPool::add(std::unique_ptr<Object> object) {
  reservation_.grow(512);
  objects_.push_back(std::move(object));
  return std::shared_ptr<Object>(std::shared_ptr<Object>(), objects_.back().get());  // owns nothing
}

Value ObjectPool::add_function(Function function) {
  return add(std::make_unique<FunctionObject>(std::move(function)));
}

Value ObjectPool::add_namespace(const Arguments& arguments) {
  auto created = std::make_unique<Namespace>();
  const Value members = dict(arguments);
  reservation_.grow(members.length() * 3 * sizeof(Value));
  for (const auto& [name, value] : members.as_dict())
    created->set_attribute(names_.emplace_back(name).as_string(), value);
  return add(std::move(created));
}

Variables ObjectPool::add_globals() {
  return {
      {"range", add_function(range)},
      {"dict", add_function(dict)},
      {"namespace", add_function([this](const Arguments& arguments) { return add_namespace(arguments); })},
      {"raise_exception", add_function(raise_exception)},
      {"strftime_now", add_function(strftime_now)}};
}

Value make_loop(const Value& items, size_t index) { return Value(std::make_shared<Loop>(items, index)); }

}  // namespace ingot::jinja
