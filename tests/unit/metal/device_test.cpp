// The Metal device, on each simulated Mac and with faults planted in it.
#include <unistd.h>

#include <thread>

#include "backends/gpu/cache_file.h"
#include "backends/gpu/metal/api.h"
#include "backends/gpu/metal/metal.h"
#include "backends/gpu/shaders/table.h"
#include "backends/gpu_check.h"
#include "backends/registry.h"
#include "conformance/builder.h"
#include "metal/encoding.h"
#include "metal/simulated.h"
#include "runtime/executable.h"

namespace ingot {
namespace {

using conformance::Case;
using conformance::case_named;
using conformance::Trial;
using testing::IsSubstring;

constexpr std::string_view kMatvec = "linear/int4_32/panels/1x576x384/rms";
constexpr const char* kMacs[] = {"apple", "amd", "intel", "virtual", "catalina"};

class Metal : public Simulated {
 public:
  Metal() { ::setenv("INGOT_CACHE", cache.c_str(), 1); }
  ~Metal() override { std::filesystem::remove_all(cache); }

  static std::unique_ptr<gpu::Device> first_device() { return gpu::metal::load_driver()->open(0); }
  static std::string failure_of(std::string_view name) {
    return Trial(case_named(name)).run(*open_backend({"metal"})).failure;
  }
  // The description of the device, or the error.
  static std::string opened(const char* device, int64_t bytes_needed = 0) {
    try {
      return open_backend({.device = device, .bytes_needed = bytes_needed})->description();
    } catch (const std::runtime_error& error) {
      return error.what();
    }
  }

  const Path cache = Path(testing::TempDir()) / str("ingot-metal-{}", ::getpid());
};

TEST_F(Metal, EachMethodHasTheTypesThatTheStandInTakes) {
  using namespace gpu::metal;
  const auto signature = exported<const char*(const char*)>("standin_signature");
#define INGOT_COMPARE(member, selector, Type) \
  EXPECT_STREQ(standin::signature_of(std::add_pointer_t<Type>()).c_str(), signature(selector)) << (selector);
  INGOT_METAL_METHODS(INGOT_COMPARE)
#undef INGOT_COMPARE
}

TEST_F(Metal, EveryBaselineBuildsOnTheOldestSystem) {
  use("catalina");
  const auto device = first_device();
  for (const gpu::Shader& shader : gpu::all_shaders()) {
    if (shader.needs != gpu::kBaseline || !shader.exists_on(gpu::Platform::kMetal)) continue;
    EXPECT_TRUE(device->build(shader, std::array{128U, 32U}, 0)) << notices;
  }
}

TEST_F(Metal, TheCheckReachesEveryVariantThatEachMacCanRun) {
  for (const char* mac : kMacs) {
    use(mac);
    const auto backend = open_backend({"metal"});
    std::set<std::string> reached, expected;
    for (const Case& test : conformance::self_check_cases()) {
      for (const conformance::Result& result : conformance::check(*backend, test)) {
        EXPECT_EQ(result.failure, "") << test.name << " on " << mac;
        reached.insert(result.variants.begin(), result.variants.end());
      }
    }
    const int features = first_device()->properties().features;
    for (const gpu::Shader& shader : gpu::all_shaders()) {
      if (shader.glsl.empty() || shader.needs == gpu::kBaseline || (shader.needs & ~features) != 0) continue;
      if (shader.name != "to_half" || (features & gpu::kMatrixUnits) != 0) expected.emplace(shader.name);
    }
    EXPECT_EQ(reached, expected) << mac;
    EXPECT_EQ(notices, "") << mac;
  }
}

TEST_F(Metal, FeaturesFollowTheFamily) {
  for (const auto& [mac, features] :
       {std::pair<const char*, int>{"apple", gpu::kSubgroups | gpu::kMatrixUnits | gpu::kBfloat},
        {"ventura", gpu::kSubgroups | gpu::kMatrixUnits},
        {"amd", gpu::kSubgroups},
        {"intel", gpu::kSubgroups},
        {"virtual", gpu::kBaseline},
        {"catalina", gpu::kBaseline}}) {
    use(mac);
    EXPECT_EQ(first_device()->properties().features, features) << mac;
  }
  use("amd");
  EXPECT_EQ(first_device()->properties().subgroup_size, 64);
}

TEST_F(Metal, TheDiscreteCardComesFirst) {
  use("amd");
  EXPECT_EQ(opened("auto"), "metal:0 (AMD Radeon Pro Vega 20)");
  EXPECT_EQ(opened("metal:1"), "metal:1 (Intel(R) UHD Graphics 630)");
  EXPECT_PRED_FORMAT2(IsSubstring, "there is no device metal:2. Choose from: cpu, metal:0 (AMD",
                      opened("metal:2"));
  EXPECT_EQ(opened("auto", int64_t{5} << 30), "metal:0 (AMD Radeon Pro Vega 20)");
  EXPECT_PRED_FORMAT2(IsSubstring, "AMD Radeon Pro Vega 20 has 4.3 GB free", notices);
}

TEST_F(Metal, WithoutAUsableMetalAutoTakesTheCpu) {
  for (const auto& [mac, error] :
       {std::pair("headless", "there is no device metal:0"), {"mojave", "too old"}}) {
    use(mac);
    EXPECT_TRUE(opened("auto").starts_with("cpu"));
    EXPECT_PRED_FORMAT2(IsSubstring, error, opened("metal"));
  }
}

TEST_F(Metal, WeightsInRowsAreMappedOnUnifiedMemory) {
  constexpr int64_t kWidth = 96, kOutputs = 130;
  alignas(16384) static std::array<std::byte, 16384> pages;
  conformance::Builder b("mapped");
  const ValueId x = b.input({b.begin_function(), kWidth});
  b.output(b.add(op::Linear{}, {x, b.matrix({Format{Encoding::kInt4}, Layout::kRows, kOutputs, kWidth})}));
  const conformance::Blob& weights = b.scenario.weights[0];
  const conformance::Blob row = conformance::blob(b.uneven(1, kWidth));
  uint64_t mapped = 0;
  const auto product = [&](const char* device, size_t offset) {
    std::ranges::copy(weights, &pages[offset]);
    const auto backend = open_backend({device});
    Instance instance(*backend, b.scenario.module, std::vector{Bytes(pages).subspan(offset, weights.size())},
                      {});
    mapped = exported<uint64_t()>("standin_mapped_bytes")();
    Executable executable(instance, b.scenario.module.functions[0]);
    return read_floats(*backend, executable.run({{1}, {row}})[0]);
  };
  const std::vector<float> expected = product("reference", 0);
  for (const auto& [mac, faults, offset, expected_bytes] : {std::tuple("apple", "", 0, 16384),
                                                            {"intel", "", 4096, 8192},
                                                            {"apple", "", 4096, 0},
                                                            {"apple", "unmappable=1", 0, 0},
                                                            {"amd", "", 0, 0}}) {
    use(mac, faults);
    const std::vector<float> found = product("metal", offset);
    EXPECT_EQ(mapped, expected_bytes) << mac;
    for (size_t i = 0; i < expected.size(); ++i) ASSERT_NEAR(found[i], expected[i], 1e-4) << mac;
  }
}

TEST_F(Metal, BuffersStayResidentOnlyOnApplesOwnGpus) {
  const auto resident = exported<int64_t()>("standin_resident_buffers");
  const auto requests = exported<int64_t()>("standin_residency_requests");
  for (const char* mac : kMacs) {
    use(mac);
    const bool is_apple = mac == std::string_view("apple");
    const int64_t before = requests();
    const auto device = first_device();
    auto buffer = device->allocate(256);
    device->stage({buffer.get(), 0, 4});
    device->wait(device->submit());
    EXPECT_EQ(resident(), is_apple ? 1 : 0) << mac;
    // Without any more work.
    for (int tries = 0; is_apple && requests() < before + 2 && tries < 1000; ++tries)
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    EXPECT_EQ(requests() >= before + 2, is_apple) << mac;
    buffer.reset();
    EXPECT_EQ(resident(), 0) << mac;
  }
}

TEST_F(Metal, PipelinesOfAnEarlierRunAreNotCompiledAgain) {
  const auto compiled_for = [](std::string_view name, const char* faults = "") {
    const auto compiled = exported<int64_t()>("standin_compiled_pipelines");
    use("apple", faults);
    const int64_t before = compiled();
    EXPECT_EQ(failure_of(name), "");
    return compiled() - before;
  };
  constexpr std::string_view kOther = "embed/int4_32/panels";
  EXPECT_GT(compiled_for(kMatvec, "archive=unwritable"), 0);
  EXPECT_GT(compiled_for(kMatvec), 0);
  EXPECT_GT(compiled_for(kOther), 0);
  EXPECT_EQ(compiled_for(kMatvec) + compiled_for(kOther), 0);
  EXPECT_GT(compiled_for(kMatvec, "archive=unreadable"), 0);
  for (const auto& file : std::filesystem::directory_iterator(cache / "gpu"))
    std::filesystem::resize_file(file, file.file_size() - 1);
  EXPECT_GT(compiled_for(kMatvec), 0);
  EXPECT_EQ(compiled_for(kMatvec), 0);
  EXPECT_EQ(notices, "");
}

TEST_F(Metal, Bf16BeyondTheRangeOfF16TakesTheMatrixUnitsOnlyAsBfloat) {
  for (const auto& [mac, variants] :
       {std::pair<const char*, std::set<std::string>>{"apple", {"matmul_bfloat", "to_half"}},
        {"ventura", {}}}) {
    use(mac);
    const conformance::Result result =
        Trial(case_named("linear/bf16/huge_weights")).run(*open_backend({"metal"}));
    EXPECT_EQ(result.failure, "") << mac;
    EXPECT_EQ(result.variants, variants) << mac;
  }
}

TEST_F(Metal, TransfersLargerThanTheStagingBuffersArriveInOrder) {
  use("amd");
  const auto backend = open_backend({"metal"});
  std::vector<uint32_t> words(5 * gpu::Device::kStagingBytes / 4 + 3), found(words.size());
  for (size_t i = 0; i < words.size(); ++i) words[i] = i;
  const int64_t bytes = std::ssize(words) * 4;
  const auto first = backend->allocate(bytes), second = backend->allocate(bytes);
  backend->write({first.get(), 0, bytes}, std::as_bytes(std::span(words)));
  backend->copy({first.get(), 0, bytes}, {second.get(), 0, bytes});
  backend->read({second.get(), 0, bytes}, std::as_writable_bytes(std::span(found)));
  backend->finish();
  EXPECT_TRUE(found == words);
}

TEST_F(Metal, AVariantThatCannotRunIsDroppedWithItsReason) {
  for (const auto& [faults, reason] :
       {std::pair("unbuildable=ingot_matvec_rows", "an internal error"),
        {"cramped=ingot_matvec_rows", "only 32 of its 64 threads"},
        {"restless=ingot_matvec_rows", "cannot build the kernel matvec_rows"}}) {
    use("intel", faults);
    notices.clear();
    const conformance::Result result = Trial(case_named(kMatvec)).run(*open_backend({"metal"}));
    EXPECT_EQ(result.failure, "");
    EXPECT_EQ(result.variants, std::set<std::string>{"matvec_subgroups"});
    EXPECT_PRED_FORMAT2(IsSubstring, reason, notices);
  }
}

TEST_F(Metal, AVariantThatIsWrongOneTimeInTenIsDropped) {
  use("apple", "flaky=ingot_matvec_rows");
  EXPECT_EQ(failure_of(kMatvec), "");
  const conformance::Verdicts verdicts = check_gpu(*first_device(), {&case_named(kMatvec), 1});
  EXPECT_TRUE(verdicts.rejected.contains("matvec_rows"));
  EXPECT_EQ(verdicts.passed, std::set<std::string>{"matvec_subgroups"});
  EXPECT_EQ(
      Trial(case_named(kMatvec)).run(*make_checked_backend(first_device(), "metal:0", verdicts), 20).failure,
      "");
}

TEST_F(Metal, ABaselineThatDoesNotBuildIsAnError) {
  use("virtual", "unbuildable=ingot_matvec");
  EXPECT_PRED_FORMAT2(IsSubstring, "cannot build the kernel matvec. Use --device cpu", failure_of(kMatvec));
}

TEST_F(Metal, AFailingDeviceIsAnErrorAndNoVerdict) {
  ::unsetenv("INGOT_SELF_CHECK");
  for (const auto& [faults, error] :
       {std::pair("lost=3", "the GPU was lost while running (Caused GPU Timeout"),
        {"starved=3", "the GPU ran out of memory while running"},
        {"memory=100000", "the GPU ran out of memory while allocating"}}) {
    use("apple", faults);
    EXPECT_PRED_FORMAT2(IsSubstring, error, opened("metal"));
    EXPECT_TRUE(opened("auto").starts_with("cpu"));
    EXPECT_PRED_FORMAT2(IsSubstring, error, notices);
    EXPECT_EQ(gpu::CacheFile(first_device()->properties(), "verdicts").read(), std::nullopt);
  }
}

TEST_F(Metal, ABufferBeyondTheLargestIsRefused) {
  use("catalina");
  EXPECT_THROW(first_device()->allocate(300 << 20), InputError);
}

}  // namespace
}  // namespace ingot
