// Global functions, namespaces and the `loop` variable.
#pragma once

#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "text/jinja/budget.h"
#include "text/jinja/value.h"

namespace ingot::jinja {

// What a template passed to raise_exception().
class RaisedError : public InputError {
 public:
  using InputError::InputError;
};

// Variables by name. The names belong to the template or to its input, and outlive the rendering.
using Variables = std::vector<std::pair<std::string_view, Value>>;
const Value* find_variable(const Variables& variables, std::string_view name);
void set_variable(Variables& variables, std::string_view name, const Value& value);

using Function = std::function<Value(const Arguments&)>;

// Owns the objects that can be part of a cycle of references, until the rendering ends.
class ObjectPool {
 public:
  Value add_function(Function function);
  // range, dict, namespace, raise_exception and strftime_now.
  Variables add_globals();

 private:
  Value add(std::unique_ptr<Object> object);
  Value add_namespace(const Arguments& arguments);

  std::vector<std::unique_ptr<Object>> objects_;
  Value::List names_;  // keeps alive the names that namespaces were made with
  Reservation reservation_;
};

// The `loop` variable for one turn of a loop over a list.
Value make_loop(const Value& items, size_t index);

}  // namespace ingot::jinja
