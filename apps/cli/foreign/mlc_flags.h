// What the flags of `mlc_llm chat` and `mlc_llm serve` mean to Ingot.
#pragma once

#include "cli/commands.h"

namespace ingot::cli {

// The flags with MLC LLM's spellings turned into Ingot's. Gives a notice for each that has no effect here.
EngineFlags in_own_terms(EngineFlags flags);
EngineFlags in_own_terms(EngineFlags engine, const MlcServeFlags& mlc);

}  // namespace ingot::cli
