// Runs the table of op cases on each device that INGOT_TEST_DEVICES lists. A test is named DEVICE.CASE, as in
// --gtest_filter='vulkan.linear/int4*'.
#include <gtest/gtest.h>

#include <iostream>
#include <map>

#include "backends/registry.h"
#include "base/strings.h"
#include "conformance/conformance.h"

namespace ingot {
namespace {

// Keeps each device open for all its tests, and says at the end which variants ran on it.
class Devices : public testing::Environment {
 public:
  void check(const std::string& name, const conformance::Case& test) {
    Device& device = devices_[name];
    // More threads than some cases have heads or panels, whatever the machine.
    if (!device.backend) device.backend = open_backend({.device = name, .threads = 3});
    for (const conformance::Result& result : conformance::check(*device.backend, test)) {
      std::vector<std::string> variants(result.variants.begin(), result.variants.end());
      if (variants.empty()) variants.emplace_back("baseline");
      EXPECT_TRUE(result.passed()) << join(variants, " + ") << ": " << result.failure;
      for (const std::string& variant : variants) device.tallies[variant].add(result, test.name);
    }
  }

  void TearDown() override {
    for (const auto& [name, device] : devices_) {
      if (device.backend) std::cout << device.backend->description() << '\n';
      for (const auto& [variant, tally] : device.tallies) {
        std::cout << str("  {}: {} runs, {} failed; at worst {:.2f} of the tolerance, in {}\n", variant,
                         tally.runs, tally.failures, tally.worst, tally.worst_case);
      }
    }
    devices_.clear();
  }

 private:
  struct Tally {
    int runs = 0;
    int failures = 0;
    double worst = -1;
    std::string worst_case;

    void add(const conformance::Result& result, const std::string& name) {
      ++runs;
      failures += result.passed() ? 0 : 1;
      if (result.error / result.tolerance <= worst) return;
      worst = result.error / result.tolerance;
      worst_case = name;
    }
  };
  struct Device {
    std::unique_ptr<Backend> backend;
    std::map<std::string, Tally> tallies;
  };

  std::map<std::string, Device> devices_;
};

class OpTest : public testing::Test {
 public:
  OpTest(Devices& devices, std::string device, const conformance::Case& test)
      : devices_(devices), device_(std::move(device)), test_(test) {}

  void TestBody() override { devices_.check(device_, test_); }

 private:
  Devices& devices_;
  std::string device_;
  const conformance::Case& test_;
};

}  // namespace
}  // namespace ingot

int main(int argc, char** argv) {
  using namespace ingot;
  testing::InitGoogleTest(&argc, argv);
  auto* devices = new Devices;  // GoogleTest owns it
  testing::AddGlobalTestEnvironment(devices);
  const std::string names = environment("INGOT_TEST_DEVICES").value_or("cpu,vulkan");
  for (const std::string_view name : split(names, ',')) {
    const std::string device(name);
    for (const conformance::Case& test : conformance::all_cases()) {
      testing::RegisterTest(device.c_str(), test.name.c_str(), nullptr, nullptr, __FILE__, __LINE__,
                            [=, &test] { return new OpTest(*devices, device, test); });
    }
  }
  return RUN_ALL_TESTS();
}
