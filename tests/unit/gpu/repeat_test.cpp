#include <gtest/gtest.h>

#include "backends/registry.h"
#include "conformance/builder.h"
#include "runtime/executable.h"

namespace ingot {
namespace {

// Some phones' drivers corrupt about one in ten products of this size, which is whisper-tiny's.
TEST(Repeats, ALargeProductIsTheSameAHundredTimes) {
  constexpr int64_t kRows = 1500, kWidth = 384;
  conformance::Builder b("repeats");
  const ValueId x = b.input({b.begin_function(), kWidth});
  b.output(b.add(op::Linear{}, {x, b.matrix({.rows = kWidth, .columns = kWidth})}));
  const conformance::Blob rows = conformance::blob(b.uneven(kRows, kWidth));
  const auto product_on = [&](const std::string& device, int repeats) {
    const std::unique_ptr<Backend> backend = open_backend({device});
    Instance instance(*backend, b.scenario.module, std::vector<Bytes>{b.scenario.weights[0]}, {});
    Executable product(instance, b.scenario.module.functions[0]);
    const auto run = [&] { return read_floats(*backend, product.run({{kRows}, {rows}})[0]); };
    std::vector<float> first = run();
    for (int repeat = 1; repeat < repeats; ++repeat) EXPECT_TRUE(run() == first) << "repeat " << repeat;
    return first;
  };
  const std::vector<float> expected = product_on("cpu", 1), found = product_on("vulkan", 100);
  // Results are about 1 in size, and the largest of half a million errors is some five times the typical one.
  for (size_t i = 0; i < expected.size(); ++i)
    ASSERT_NEAR(found[i], expected[i], conformance::kFloatTolerance) << i;
}

}  // namespace
}  // namespace ingot
