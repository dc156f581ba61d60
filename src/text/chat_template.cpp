#include "text/chat_template.h"

#include "text/jinja/interpreter.h"
#include "text/jinja/parser.h"

namespace ingot {

ChatTemplate::ChatTemplate(std::string_view source, std::string_view origin)
    : template_(std::make_shared<const jinja::Template>(jinja::parse(source, origin))) {}

std::string ChatTemplate::render(const Json& variables) const {
  Json::Object all = {{"tools", Json()}, {"documents", Json()}, {"add_generation_prompt", false}};
  const Json::Object& given = variables.as_object("the chat template's variables");
  all.insert(all.end(), given.begin(), given.end());
  return jinja::render(*template_, all);
}

}  // namespace ingot
