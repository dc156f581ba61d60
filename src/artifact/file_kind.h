// Tells model files apart by their contents, so that a refusal can say what was found.
#pragma once

#include "base/file.h"

namespace ingot {

enum class FileKind : uint8_t { kIngot, kGguf, kSafetensors, kExecuTorch, kZip, kJson, kEmpty, kUnknown };

FileKind kind_of(Bytes contents);

// "a GGUF file"
std::string_view describe(FileKind kind);

}  // namespace ingot
