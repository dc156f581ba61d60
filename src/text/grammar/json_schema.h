// JSON schemas as grammars. Every text that matches is valid by the schema. The reverse does not hold:
// members come in the order declared, for one, and undeclared ones only where additionalProperties invites
// them.
#pragma once

#include "base/json.h"
#include "text/grammar/grammar.h"

namespace ingot::grammar {

// Refuses a schema that is ill-formed, too large or impossible to satisfy, and by name a keyword that cannot
// be enforced. `origin` names the schema in those messages.
Rule add_json_schema(Builder& builder, const Json& schema, std::string_view origin);

// A member is then written as: open NAME ">\n" VALUE "\n" close "\n".
struct MemberTags {
  std::string_view open;
  std::string_view close;
};

// The same for the declared members of an object, each between tags. A value that is a string is bare.
Rule add_tagged_members(Builder& builder, const Json& schema, std::string_view origin, MemberTags tags);

}  // namespace ingot::grammar
