// Which keywords of a JSON schema count, and how two schemas become one.
#pragma once

#include "text/grammar/schema.h"

namespace ingot::grammar {

// The keywords that constrain a value, as an object; `true` and `false` get equivalent ones. Annotations and
// unknown keywords go, as validators ignore them. Refuses a keyword that constrains and cannot be enforced.
// `where` names the schema in messages.
Json assertions(const Json& schema, std::string_view where);

Json without_keyword(const Json& schema, std::string_view keyword);

// The schema for values that satisfy both, which assertions() has given. Refuses keywords that clash.
Json conjoin(Json schema, const Json& other, std::string_view where);

// By the keyword "type" alone; every type if it is absent.
Types declared_types(const Json& schema, std::string_view where);
// The types to write. Without "type", they are those that the other keywords speak of.
Types intended_types(const Json& schema, std::string_view where);

}  // namespace ingot::grammar
