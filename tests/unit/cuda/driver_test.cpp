#include <gtest/gtest.h>

#include "backends/registry.h"
#include "os/library.h"
#include "variables.h"

namespace ingot {
namespace {

TEST(CudaDriver, AFullGpuHidesNoOther) {
  const os::Library standin(STANDIN);
  set_variable("INGOT_SELF_CHECK", "never");
  for (const char* device : {"auto", "cuda:1"})
    EXPECT_TRUE(open_backend({.device = device, .bytes_needed = 1})->description().starts_with("cuda:1"));
  try {
    open_backend({.device = "cuda:0"});
    ADD_FAILURE() << "a full GPU has opened";
  } catch (const std::runtime_error& error) {
    EXPECT_TRUE(std::string_view(error.what()).starts_with("the GPU ran out of memory")) << error.what();
  }
}

}  // namespace
}  // namespace ingot
