// Turns an imported language model with transformers' static cache into a decoder like Ingot's own, which the
// engine can batch, and whose keys and values lie in pages.
#pragma once

#include "artifact/call/signature.h"
#include "compiler/draft.h"

namespace ingot::pt2 {

// Each token is computed as a call with that one token would compute it. Refuses a model for which that is
// not attention over the tokens before it. Returns the length of its cache.
int64_t make_decoder(Draft& draft, const Signature& signature, std::string_view origin);

}  // namespace ingot::pt2
