// LoRA adapters as peft saves them.
#pragma once

#include "compiler/readers/checkpoint.h"
#include "compiler/readers/lora/adapter_config.h"

namespace ingot {

// Makes the checkpoint compute what peft does with the adapter attached and not merged: a change to one side
// of a tied embedding and head leaves the other as it was. A tensor that has no place in the checkpoint joins
// it under its own name, to be judged with the unused ones.
void apply_adapter(const AdapterConfig& config, const Tensors& adapter, Checkpoint& checkpoint);

}  // namespace ingot
