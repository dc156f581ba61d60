// The stand-in must notice the mistakes that it is there to catch.
#include "backends/gpu/metal/metal.h"
#include "backends/gpu/metal/queue.h"
#include "metal/simulated.h"

namespace ingot::gpu::metal {
namespace {

using testing::IsSubstring;

class StandIn : public Simulated {
 public:
  static constexpr uint32_t kThreads = 64;

  // The first result of a kernel with this body. Nothing if it does not build.
  static std::optional<float> run(std::string_view body, int needs = kBaseline, size_t bindings = 1) {
    const std::string source = str(R"(#include <metal_stdlib>
[[max_total_threads_per_threadgroup(CONSTANT_0)]] kernel void ingot_trial(
    device float* y [[buffer(0)]], uint3 place [[thread_position_in_threadgroup]]) {{
  {}
}}
)",
                                   body);
    const auto device = load_driver()->open(0);
    const auto pipeline = device->build({.name = "trial", .needs = needs, .msl = source}, {&kThreads, 1}, 1);
    if (!pipeline) return std::nullopt;
    const auto buffer = device->allocate(kThreads * sizeof(float));
    const Region result{buffer.get(), 0, sizeof(float)};
    const Dispatch dispatch{pipeline.get(), std::vector(bindings, result), {}, {1, 1, 1}};
    device->play(*device->record({&dispatch, 1}));
    float first = 0;
    device->read(result, reinterpret_cast<std::byte*>(&first));
    device->wait(device->submit());
    return first;
  }
};

TEST_F(StandIn, AMissingBarrierShowsInOneOrder) {
  const auto body = [](std::string_view barrier) {
    return str("threadgroup float value;\n  if (place.x == 63) value = 7; {} if (place.x == 0) y[0] = value;",
               barrier);
  };
  ::setenv("INGOT_STANDIN_ORDER", "backward", 1);
  EXPECT_EQ(run(body("")), 7);
  ::setenv("INGOT_STANDIN_ORDER", "forward", 1);
  EXPECT_NE(run(body("")), 7);
  EXPECT_EQ(run(body("metal::threadgroup_barrier(metal::mem_flags::mem_threadgroup);")), 7);
}

TEST_F(StandIn, ItRefusesWhatIsNotMsl) {
  for (const auto& [body, error] : {std::pair("thread float* mine = y; mine[0] = 1;", "__private"),
                                    {"float values[place.x]; y[0] = 1;", "not a constant"},
                                    {"if constexpr (true) y[0] = 1;", "C++17"},
                                    {"y[0] = metal::min(place.x, 1);", "no matching function"},
                                    {"float2 two = uint2(1, 2); y[0] = two.x;", "cannot initialize"}}) {
    notices.clear();
    EXPECT_EQ(run(body), std::nullopt);
    EXPECT_PRED_FORMAT2(IsSubstring, error, notices);
  }
}

TEST_F(StandIn, EachMacRefusesWhatItLacks) {
  constexpr std::string_view kSum = "y[0] = metal::simd_sum(1.0f);";
  constexpr std::string_view kMatrix =
      "y[0] = metal::make_filled_simdgroup_matrix<float, 8, 8>(3.0f).thread_elements()[0];";
  EXPECT_EQ(run(kSum, kSubgroups), 32);
  EXPECT_EQ(run(kMatrix, kSubgroups), 3);
  EXPECT_EQ(run(kMatrix, kBaseline), std::nullopt);
  use("amd");
  EXPECT_EQ(run(kSum, kSubgroups), 64);
  EXPECT_EQ(run(kMatrix, kSubgroups), std::nullopt);
  use("virtual");
  EXPECT_EQ(run(kSum, kSubgroups), std::nullopt);
  use("catalina");
  EXPECT_EQ(run("y[0] = 1;", kBaseline), 1);
  EXPECT_EQ(run("y[0] = 1;", kSubgroups), std::nullopt);  // which asks for MSL 2.3
}

TEST_F(StandIn, AKernelThatMisbehavesEndsTheProcess) {
  EXPECT_DEATH(run("y[place.x + 1] = 1;"), "out of bounds, at element 64 of 64");
  EXPECT_DEATH(run("float mine[64]; mine[place.x + 1] = 1; y[0] = mine[1];"), "index 64 out of bounds");
  EXPECT_DEATH(run("y[0] = 1u << place.x;"), "shift exponent");
  EXPECT_DEATH(run("if (place.x < 32) metal::threadgroup_barrier(metal::mem_flags::mem_none);"),
               "only some threads");
  EXPECT_DEATH(run("if (place.x < 5) y[0] = metal::simd_sum(1.0f);", kSubgroups), "only some lanes");
  EXPECT_DEATH(run("y[0] = 1;", kBaseline, 0), "nothing bound at index 0");
}

TEST_F(StandIn, AMisusedObjectEndsTheProcess) {
  const Api& mtl = api();
  EXPECT_DEATH(to_ns_string("text"), "no pool in place");
  const Pool pool;
  Id text = to_ns_string("text");
  EXPECT_DEATH(mtl.commit(text), "does not recognize commit");
  EXPECT_DEATH((mtl.release(text), mtl.utf8(text)), "after its last release");
  EXPECT_DEATH(std::exit(0), "String.* was never released");
}

}  // namespace
}  // namespace ingot::gpu::metal
