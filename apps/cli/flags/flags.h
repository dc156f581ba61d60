// The command line's grammar: every command, its flags and its help.
#pragma once

#include <CLI/CLI.hpp>
#include <functional>
#include <span>
#include <string>

namespace ingot::cli {

// The group of the flags that only executorch/aliases.cpp is meant to write.
inline constexpr const char* kHidden = "";

using Action = std::function<void()>;

// Parsing with `app` then sets `action` to the command that the arguments name.
void define_commands(CLI::App& app, std::span<const std::string> arguments, Action& action);

// "ingot cache list"
std::string full_name(const CLI::App& command);

}  // namespace ingot::cli
