// One model's tensors go by many names: trainers wrap its modules, and transformers nests them differently
// from one class and version to the next. The definitions in models/ know one name for each.
#pragma once

#include "compiler/readers/config.h"
#include "compiler/readers/stored_tensor.h"

namespace ingot {

// Without what torch.compile, DDP, FSDP, activation checkpointing, TRL and peft put into a name.
std::string unwrapped(std::string_view name);
Tensors unwrapped(const Tensors& tensors, const Path& origin);

// `pairs` is a list such as "fc1=up_proj fc2=down_proj".
std::optional<std::string_view> look_up(std::string_view pairs, std::string_view key);
// With each part between dots replaced as the pairs say, or dropped if they give nothing for it.
std::string respelled(std::string_view name, std::string_view pairs);

// What the definitions call an unwrapped tensor or module of transformers.
std::string usual_name(std::string_view name, const Config& config);
// Also gives a tied embedding and head both of their names, whichever was saved.
Tensors with_usual_names(const Tensors& tensors, const Config& config, const Path& origin);

// Gemma and Qwen3.5 store their norms' gains less one, which other tools undo. The names are the usual ones.
void take_one_from_gains(Tensors& tensors);

// The usual names of the two matrices that have a row for each token.
struct TokenMatrices {
  std::string embedding;
  std::string head;
  bool tied = false;

  static TokenMatrices of(const Config& config);
};

// "a, b, c and 7 more"
std::string some_of(std::vector<std::string> names, size_t most);

}  // namespace ingot
