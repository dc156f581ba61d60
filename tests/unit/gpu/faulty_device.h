// The first Vulkan device, with faults planted in it.
#pragma once

#include <climits>

#include "backends/gpu/forwarding_device.h"

namespace ingot {

struct Faults {
  Faults();

  gpu::Properties properties;  // what it claims
  std::string unbuildable;     // a shader
  std::string idle;            // a shader that at times does nothing; "*" is all of them
  int idle_one_time_in = 1;
  int lost_after_plays = INT_MAX;
  int64_t memory = INT64_MAX;  // for all allocations, freed or not

  int plays = 0;
  int submissions = 0;  // with a recording in them
};

std::unique_ptr<gpu::Device> make_faulty_device(Faults& faults);

// Lists that device as a real GPU.
std::shared_ptr<gpu::Driver> make_faulty_driver(Faults& faults);

}  // namespace ingot
