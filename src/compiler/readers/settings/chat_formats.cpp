#include "compiler/readers/settings/chat_formats.h"

#include <algorithm>

#include "base/error.h"
#include "base/strings.h"

namespace ingot {
namespace {

constexpr std::string_view kLlama3Template = R"(<|begin_of_text|>
{%- for message in messages -%}
  <|start_header_id|>{{ message.role }}<|end_header_id|>{{ '\n\n' + message.content | trim }}<|eot_id|>
{%- endfor -%}
{%- if add_generation_prompt -%}
  <|start_header_id|>assistant<|end_header_id|>{{ '\n\n' }}
{%- endif -%})";

// The system prompt joins the first question in version 1 and the last in 2 and 3; later it has its own
// marks.
constexpr std::string_view kMistralTemplate = R"(<s>
{%- set system = messages | selectattr('role', 'eq', 'system') | map(attribute='content') | join('\n\n') -%}
{%- set space = ' ' if version == 1 else '' -%}
{%- if system and version > 3 -%}
  [SYSTEM_PROMPT]{{ system }}[/SYSTEM_PROMPT]
{%- endif -%}
{%- for message in messages | rejectattr('role', 'eq', 'system') | list -%}
  {%- if message.role == 'user' -%}
    {%- set instructs = system and version <= 3 and (loop.first if version == 1 else loop.last) -%}
    [INST]{{ space + (system + '\n\n' if instructs else '') + message.content + space }}[/INST]
  {%- elif message.role == 'assistant' -%}
    {{ space + message.content }}</s>
  {%- else -%}
    {{ raise_exception('expected the role system, user or assistant, found ' + message.role) }}
  {%- endif -%}
{%- endfor -%})";

bool has_token(const TokenizerSpec& spec, std::string_view spelling) {
  return std::ranges::count(spec.vocabulary, spelling) > 0 ||
         std::ranges::count(spec.rules.added_tokens, spelling, &AddedToken::content) > 0;
}

int64_t mistral_version(const TokenizerFile& tokenizer) {
  if (tokenizer.version.starts_with('v')) return parse_integer(tokenizer.version.substr(1)).value_or(3);
  return has_token(tokenizer.spec, "[SYSTEM_PROMPT]") ? 7 : has_token(tokenizer.spec, "[INST]") ? 3 : 1;
}

}  // namespace

std::string chat_template_for(ChatFormat format, const TokenizerFile& tokenizer) {
  if (format != ChatFormat::kNone && has_token(tokenizer.spec, "<|start_header_id|>"))
    return std::string(kLlama3Template);
  if (format != ChatFormat::kMistral || tokenizer.bos_token != "<s>") return "";
  return str("{{%- set version = {} -%}}{}", mistral_version(tokenizer), kMistralTemplate);
}

}  // namespace ingot
