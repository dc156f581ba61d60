// Turns a torch.export archive into a module for the call task. docs/pytorch.md tells how.
#pragma once

#include "base/file.h"
#include "compiler/draft.h"

namespace ingot::pt2 {

struct Imported {
  Draft draft;
  Json task;
};

Imported import_archive(const Path& path);

}  // namespace ingot::pt2
