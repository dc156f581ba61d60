#include "artifact/file_kind.h"

#include "artifact/header.h"

namespace ingot {

FileKind kind_of(Bytes contents) {
  const std::string_view text = as_text(contents);
  const auto has = [&](size_t offset, std::string_view mark) {
    return text.size() >= offset && text.substr(offset).starts_with(mark);
  };
  if (text.empty()) return FileKind::kEmpty;
  if (has(0, kMagic)) return FileKind::kIngot;
  if (has(0, "GGUF")) return FileKind::kGguf;
  if (has(0, "PK\x03\x04")) return FileKind::kZip;
  if (has(4, "ET1")) return FileKind::kExecuTorch;
  // The length of a JSON header in 64 bits, then that header.
  if (has(4, std::string_view("\0\0\0\0{", 5))) return FileKind::kSafetensors;
  return has(0, "{") ? FileKind::kJson : FileKind::kUnknown;
}

std::string_view describe(FileKind kind) {
  switch (kind) {
    case FileKind::kIngot: return "an .ingot file";
    case FileKind::kGguf: return "a GGUF file";
    case FileKind::kSafetensors: return "a safetensors file";
    case FileKind::kExecuTorch: return "an ExecuTorch program (.pte)";
    case FileKind::kZip: return "a ZIP archive, such as a pickled PyTorch checkpoint";
    case FileKind::kJson: return "JSON text";
    case FileKind::kEmpty: return "an empty file";
    case FileKind::kUnknown: break;
  }
  return "a file of an unknown kind";
}

}  // namespace ingot
