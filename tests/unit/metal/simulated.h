// Tests that run on the stand-in for Metal, in tests/metal.
#pragma once

#include <dlfcn.h>
#include <gtest/gtest.h>

#include <cstdlib>

#include "base/notice.h"

namespace ingot {

class Simulated : public testing::Test {
 public:
  Simulated() {
    ::setenv("INGOT_METAL_LIBRARY", STANDIN, 1);
    ::setenv("INGOT_SELF_CHECK", "never", 1);
    ::unsetenv("INGOT_STANDIN_ORDER");
    use("apple");
    set_notice_handler([this](std::string_view text) { notices += text; });
  }
  ~Simulated() override { set_notice_handler(nullptr); }

  static void use(const char* mac, const char* faults = "") {
    ::setenv("INGOT_STANDIN_MAC", mac, 1);
    ::setenv("INGOT_STANDIN_FAULTS", faults, 1);
  }

  template <typename Function>
  static Function* exported(const char* name) {
    return reinterpret_cast<Function*>(dlsym(dlopen(STANDIN, RTLD_NOW), name));
  }

  std::string notices;
};

}  // namespace ingot
