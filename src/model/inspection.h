// What `ingot inspect` says of a file.
#pragma once

#include "model/files.h"

namespace ingot {

struct InspectOptions {
  std::string device;  // if there is one, also which device would run what
  bool graph = false;
  bool dot = false;
  bool verify = false;  // reads the whole file, and refuses it if it differs from its hashes
  bool json = false;
};

// Whole lines.
std::string inspect_model(const std::string& name, const ExportFlags& flags, const InspectOptions& options);

}  // namespace ingot
