#include "tasks/chat/answer_grammar.h"

#include "base/error.h"
#include "text/grammar/json_schema.h"
#include "text/markers.h"

namespace ingot {
namespace {

using grammar::Builder;
using grammar::Rule;

constexpr std::string_view kFormatOrigin = "response_format.json_schema.schema";

// Null for plain text.
Json schema_of(const Json& response_format) {
  const Json& type = response_format["type"];
  if (response_format.is_null() || type == Json("text")) return {};
  if (type == Json("json_object")) return Json::Object{{"type", "object"}};
  if (type != Json("json_schema"))
    refuse("response_format.type: expected text, json_object or json_schema, found {:.60}", type.dump());
  const Json& schema = response_format["json_schema"]["schema"];
  if (schema.is_null())
    refuse("{}: is missing. Give the schema there, or use the type json_object", kFormatOrigin);
  return schema;
}

Rule add_call(Builder& builder, CallFormat format, const Tool& tool) {
  const std::string origin = str("tools: the parameters of {}", tool.name);
  if (format == CallFormat::kTaggedParameters) {
    return builder.sequence({builder.literal(str("{}{}>\n", marker::kFunction, tool.name)),
                             grammar::add_tagged_members(builder, tool.parameters, origin,
                                                         {marker::kParameter, marker::kParameterEnd}),
                             builder.literal(marker::kFunctionEnd)});
  }
  const std::string_view key = format == CallFormat::kBareJson ? "parameters" : "arguments";
  return builder.sequence({builder.literal(str(R"({{"name": "{}", "{}": )", tool.name, key)),
                           grammar::add_json_schema(builder, tool.parameters, origin), builder.literal("}")});
}

// As the templates write them.
Rule add_calls(Builder& builder, const AnswerForm& form) {
  const Rule any = builder.impossible();
  for (const Tool& tool : form.choice.tools) builder.extend(any, add_call(builder, form.call_format, tool));
  // Templates of this format take only one call in a message.
  if (form.call_format == CallFormat::kBareJson)
    return builder.sequence({builder.optional(builder.literal(marker::kBareCall)), any});
  const Rule call = builder.sequence(
      {builder.literal(str("{}\n", marker::kCall)), any, builder.literal(str("\n{}", marker::kCallEnd))});
  if (!form.choice.parallel) return call;
  return builder.sequence({call, builder.repeat(builder.sequence({builder.literal("\n"), call}))});
}

// Free text, in which whatever looks like a call is a valid one.
Rule add_text_or_calls(Builder& builder, const AnswerForm& form) {
  const Rule calls = add_calls(builder, form);
  if (form.call_format != CallFormat::kBareJson)
    return builder.sequence({builder.text_without(marker::kCall), builder.optional(calls)});
  const Rule text =
      builder.sequence({builder.byte_except("{< \t\r\n"), builder.repeat(builder.bytes(0, UINT8_MAX))});
  return builder.choice({calls, text});
}

Rule add_body(Builder& builder, const AnswerForm& form, const Json& schema) {
  if (schema.is_null())
    return form.choice.required ? add_calls(builder, form) : add_text_or_calls(builder, form);
  const Rule content = grammar::add_json_schema(builder, schema, kFormatOrigin);
  if (form.choice.tools.empty()) return content;
  const Rule calls = add_calls(builder, form);
  return form.choice.required ? calls : builder.choice({content, calls});
}

}  // namespace

std::shared_ptr<const grammar::Grammar> answer_grammar(const AnswerForm& form, const Json& response_format,
                                                       bool may_open_reasoning) {
  const Json schema = schema_of(response_format);
  if (schema.is_null() && !form.choice.required && std::ranges::none_of(form.choice.tools, &Tool::strict))
    return nullptr;
  Builder builder;
  const Rule body = add_body(builder, form, schema);
  const Rule after_opening =
      builder.sequence({builder.text_without(marker::kReasoningEnd), builder.literal(marker::kReasoningEnd),
                        builder.repeat(builder.literal("\n"), 0, 2), body});
  const Rule answer =
      form.starts_in_reasoning ? after_opening
      : may_open_reasoning
          ? builder.choice({body, builder.sequence({builder.literal(marker::kReasoning), after_opening})})
          : body;
  return std::make_shared<const grammar::Grammar>(std::move(builder).finish(answer));
}

}  // namespace ingot
