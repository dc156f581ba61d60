// Runs random graphs with every kernel variant of each device that INGOT_TEST_DEVICES lists, against the
// reference. INGOT_TEST_SEEDS=FIRST-LAST chooses other graphs.
#include <gtest/gtest.h>

#include "backends/registry.h"
#include "base/strings.h"
#include "ir/printer.h"
#include "random_graphs/generator.h"

namespace ingot::conformance {
namespace {

std::pair<int64_t, int64_t> seeds_for(std::string_view device) {
  // A software driver spends most of its time compiling shaders.
  const std::string range = environment("INGOT_TEST_SEEDS").value_or(device == "cpu" ? "1-300" : "1-5");
  const std::vector<std::string_view> ends = split(range, '-');
  const auto first = parse_integer(ends.front()), last = parse_integer(ends.back());
  if (!first || !last || *last < *first) refuse("INGOT_TEST_SEEDS is {}. Give a seed, or FIRST-LAST", range);
  return {*first, *last};
}

std::string describe(const Case& test) {
  Builder builder(test.name);
  test.build(builder);
  const Module& module = builder.scenario.module;
  std::string text = to_string(module.functions[0], module);
  for (const Weight& weight : module.weights) {
    if (weight.packing) text += str("\n{} is {}", weight.name, weight.packing->format.name());
  }
  for (const Invocation& call : builder.scenario.calls) {
    if (!call.batch.empty()) text += "\ncall:";
    for (const auto& [sequence, rows] : call.batch) text += str(" {} rows of sequence {};", rows, sequence);
  }
  return text;
}

void expect_agreement(void (*draw)(Builder&)) {
  const std::string devices = environment("INGOT_TEST_DEVICES").value_or("cpu,vulkan");
  for (const std::string_view device : split(devices, ',')) {
    const auto backend = open_backend({.device = std::string(device), .threads = 3});
    const auto [first, last] = seeds_for(device);
    for (int64_t seed = first; seed <= last; ++seed) {
      // Names that differ only at their ends would give nearly the same numbers.
      const Case test{str("{} seeds this graph", seed), draw};
      for (const Result& result : check(*backend, test)) {
        const std::vector<std::string> variants(result.variants.begin(), result.variants.end());
        ASSERT_TRUE(result.passed()) << str(
            "INGOT_TEST_DEVICES={} INGOT_TEST_SEEDS={}, variants [{}]: {}\n{}", device, seed,
            join(variants, ", "), result.failure, describe(test));
      }
    }
  }
}

TEST(RandomGraphs, OfRows) { expect_agreement(draw_row_graph); }

TEST(RandomGraphs, OfTensors) { expect_agreement(draw_tensor_graph); }

}  // namespace
}  // namespace ingot::conformance
