#pragma once

#include "backends/gpu/planner.h"
#include "runtime/walk.h"

namespace ingot::gpu {

// Puts the constant and the parameters of walk.glsl before the launch's own.
inline Launch with_walk(const Walk& walk, size_t axes, Launch launch) {
  const size_t rank = walk.shape.size();
  std::vector<Word> words(axes * (1 + walk.strides.size()), 0);
  int64_t span = 1;
  for (size_t axis = 0; axis < rank; ++axis) {
    words[axis] = span *= walk.shape[rank - 1 - axis];
    for (size_t tensor = 0; tensor < walk.strides.size(); ++tensor)
      words[(1 + tensor) * axes + axis] = walk.strides[tensor][rank - 1 - axis];
  }
  launch.constants.insert(launch.constants.begin(), rank);
  launch.parameters.insert(launch.parameters.begin(), words.begin(), words.end());
  return launch;
}

}  // namespace ingot::gpu
