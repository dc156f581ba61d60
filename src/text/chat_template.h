#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/json.h"

namespace ingot {

namespace jinja {
struct Template;
}

// A Jinja chat template, rendered as transformers renders it. Copies are cheap, and threads may share one.
class ChatTemplate {
 public:
  // Refuses a syntax error. `origin` names the template in error messages.
  ChatTemplate(std::string_view source, std::string_view origin);

  // `variables` is an object: messages, tools, add_generation_prompt, bos_token, eos_token,
  // enable_thinking... As in transformers, tools and documents default to none, and add_generation_prompt to
  // false. Refuses when the template raises an exception, makes a mistake or exceeds a limit.
  std::string render(const Json& variables) const;

 private:
  std::shared_ptr<const jinja::Template> template_;
};

}  // namespace ingot
