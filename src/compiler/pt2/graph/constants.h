// The sources of an imported model's weights. Integers travel as the bits of floats.
#pragma once

#include "artifact/artifact.h"
#include "compiler/draft.h"
#include "compiler/pt2/archive/archive.h"
#include "runtime/executable.h"

namespace ingot::pt2 {

// How a matrix of this type is stored unless --quant says otherwise.
Format format_of(ElementType type);

// The tensor's elements, seen as `shape`.
Source stored_source(StoredTensor tensor, Shape shape, std::string name);

// A weight of an .ingot file.
Source exported_source(std::shared_ptr<const Artifact> artifact, size_t weight);

// The result of the draft's only function, which has no inputs, seen as `shape`. It is computed when it is
// read, on the reference back end.
Source computed_source(Draft draft, Shape shape);

// The results of the draft's only function, from the reference back end.
std::vector<std::vector<float>> compute(const Draft& draft, const Call& call = {});

// Multiplies each row by its factor.
Source with_scaled_rows(const Source& matrix, Source factors, const std::string& name);

}  // namespace ingot::pt2
