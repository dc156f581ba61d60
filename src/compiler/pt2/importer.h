// Turns a torch.export archive into a module for the call task. docs/contributing/importer.md tells how.
#pragma once

#include "artifact/writer.h"
#include "base/file.h"
#include "compiler/draft.h"

namespace ingot::pt2 {

struct Imported {
  Draft draft;
  Json task;
  Assets examples;
};

Imported import_archive(const Path& path);
// The same again, from the .ingot file that it became.
Imported import_exported(const Path& path);

}  // namespace ingot::pt2
