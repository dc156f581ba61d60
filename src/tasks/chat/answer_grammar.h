#pragma once

#include "tasks/chat/answer_reader.h"
#include "text/grammar/grammar.h"

namespace ingot {

// The answers that `form` and OpenAI's `response_format` allow, reasoning included; null if they allow all.
// Refuses a bad format or schema by name.
std::shared_ptr<const grammar::Grammar> answer_grammar(const AnswerForm& form, const Json& response_format,
                                                       bool may_open_reasoning);

}  // namespace ingot
