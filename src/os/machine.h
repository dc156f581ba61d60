// The system and its processors.
#pragma once

#include <string>

namespace ingot::os {

// Its name, its release and the architecture, for people.
std::string system_name();
// Empty if the system does not tell.
std::string processor_name();

// The cores that this process may run on.
int available_cores();
// The same, counting hyperthreads as one and leaving out little cores, and no more than its container's
// quota.
int physical_cores();
// Asks for this thread to be run on the cores that are counted there.
void prefer_fast_cores();

// Of the GPU in a chip of Apple's. 0 on other machines.
int apple_gpu_cores();

// An Arm processor tells its extensions only to the system. All are false on other processors.
struct ArmExtensions {
  bool dot_product = false;
  bool i8mm = false;
  bool bf16 = false;  // left out on Apple's cores, where it is said to be no faster than float32
};
ArmExtensions arm_extensions();

// Whether the processor has AMX, which always takes bf16, and the system will save its tiles for this
// process.
bool enable_amx();

}  // namespace ingot::os
