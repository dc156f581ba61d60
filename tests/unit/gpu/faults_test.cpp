// Faulty and weak devices must give a right answer or a clear error.
#include <gtest/gtest.h>

#include "backends/gpu/cache_file.h"
#include "backends/gpu/gpu_backend.h"
#include "backends/gpu/shaders/table.h"
#include "backends/gpu/submissions.h"
#include "backends/gpu_check.h"
#include "backends/registry.h"
#include "base/notice.h"
#include "conformance/graph.h"
#include "gpu/faulty_device.h"
#include "os/process.h"
#include "variables.h"

namespace ingot {
namespace {

using conformance::Case;
using conformance::case_named;
using conformance::Trial;
using conformance::Verdicts;
using testing::IsSubstring;

// The whole self-check runs these too.
constexpr std::string_view kMatvec = "linear/int4_32/panels/1x576x384/rms";
constexpr std::string_view kMatmul = "linear/int4_32/panels/33x576x66/rms_huge";

class Gpu : public testing::Test {
 public:
  Gpu() {
    set_cache_folder(cache);
    set_variable("INGOT_SELF_CHECK", "");
    set_notice_handler([this](std::string_view text) { notices += text; });
  }
  ~Gpu() override {
    set_notice_handler(nullptr);
    std::filesystem::remove_all(cache);
    set_cache_folder({});
  }

  Verdicts check(std::string_view name) {
    return check_gpu(*make_faulty_device(faults), std::vector{case_named(name)});
  }
  std::unique_ptr<Backend> backend(const Verdicts& verdicts = {}) {
    return make_checked_backend(make_faulty_device(faults), "vulkan:0", verdicts);
  }
  std::string opened(const char* device) {
    try {
      return open_backend({.device = device, .driver = make_faulty_driver(faults)})->description();
    } catch (const std::runtime_error& error) {
      return error.what();
    }
  }

  const Path cache = Path(testing::TempDir()) / str("ingot-gpu-{}", os::process_id());
  Faults faults;
  std::string notices;
};

TEST_F(Gpu, TheCheckReachesEveryVariant) {
  std::set<std::string> reached;
  for (const Case& test : conformance::self_check_cases()) {
    for (const conformance::Result& result : conformance::check(*backend(), test)) {
      EXPECT_EQ(result.failure, "") << test.name;
      reached.insert(result.variants.begin(), result.variants.end());
    }
  }
  for (const gpu::Shader& shader : gpu::all_shaders()) {
    if (!shader.exists_on(faults.properties.platform) || !faults.properties.tuning.uses(shader.name))
      continue;
    if (shader.needs == gpu::kBaseline || (shader.needs & ~faults.properties.features) != 0) continue;
    EXPECT_TRUE(reached.contains(std::string(shader.name))) << shader.name;
  }
}

TEST_F(Gpu, ASoundDeviceIsCheckedOnce) {
  faults.properties.features = gpu::kBaseline;
  EXPECT_PRED_FORMAT2(IsSubstring, "vulkan:0 (", opened("auto"));
  EXPECT_GT(faults.plays, 0);
  faults.plays = 0;
  notices.clear();
  EXPECT_PRED_FORMAT2(IsSubstring, "vulkan:0 (", opened("auto"));
  EXPECT_EQ(faults.plays, 0);
  EXPECT_EQ(notices, "");
}

TEST_F(Gpu, AVariantThatDoesNotBuildIsDropped) {
  faults.unbuildable = "matvec_dot";
  EXPECT_EQ(check(kMatvec).rejected.at("matvec_dot"), "the driver cannot build it");
  notices.clear();
  EXPECT_EQ(Trial(case_named(kMatvec)).run(*backend()).failure, "");
  EXPECT_PRED_FORMAT2(IsSubstring, "cannot build the kernel matvec_dot", notices);
}

TEST_F(Gpu, AVariantThatIsWrongOneTimeInTenIsDropped) {
  faults.idle = "matvec_dot";
  faults.idle_one_time_in = 10;
  const Trial trial(case_named(kMatvec));
  EXPECT_TRUE(trial.run(*backend()).passed());
  const Verdicts verdicts = check(kMatvec);
  EXPECT_EQ(verdicts.passed, (std::set<std::string>{"matvec_rows", "matvec_subgroups"}));
  EXPECT_EQ(trial.run(*backend(verdicts), 20).failure, "");
  EXPECT_PRED_FORMAT2(IsSubstring, "matvec_dot failed its check", notices);
}

TEST_F(Gpu, ADriverThatLaysItsTilesOutOtherwiseLosesOnlyTheKernelThatCares) {
  faults.properties.tuning.row_lanes = 4;  // lavapipe has 8
  const Verdicts verdicts = check("linear/int4_32/panels/33x640x66/rms_huge");
  EXPECT_TRUE(verdicts.rejected.contains("matmul_direct"));
  EXPECT_EQ(verdicts.passed, (std::set<std::string>{"matmul_matrix", "norm_subgroups", "to_half"}));
}

TEST_F(Gpu, AVariantIsNotBlamedForItsNeighbour) {
  faults.idle = "attention_decode";
  faults.properties.features = gpu::kSubgroups;
  const auto cases = conformance::self_check_cases();
  const Verdicts verdicts = check_gpu(*make_faulty_device(faults), std::span(cases).subspan(2, 1));
  EXPECT_TRUE(verdicts.rejected.contains("attention_decode"));
  EXPECT_EQ(verdicts.passed, std::set<std::string>{"attention_append_subgroups"});
}

TEST_F(Gpu, AWrongBaselineIsRefusedOrReplacedByTheCpu) {
  faults.idle = "*";
  EXPECT_TRUE(opened("auto").starts_with("cpu"));
  EXPECT_PRED_FORMAT2(IsSubstring, "gives wrong results", notices);
  faults.plays = 0;
  EXPECT_PRED_FORMAT2(IsSubstring, "gives wrong results", opened("vulkan"));
  EXPECT_EQ(faults.plays, 0);
  set_variable("INGOT_SELF_CHECK", "never");
  EXPECT_TRUE(opened("auto").starts_with("vulkan:0"));
}

TEST_F(Gpu, ABaselineThatDoesNotBuildIsAnError) {
  faults.unbuildable = "matmul";
  faults.properties.features = gpu::kBaseline;
  EXPECT_PRED_FORMAT2(IsSubstring, "cannot build the kernel matmul. Use --device cpu",
                      Trial(case_named(kMatmul)).run(*backend()).failure);
}

TEST_F(Gpu, ALostDeviceIsAnErrorAndNoVerdict) {
  faults.lost_after_plays = 3;
  EXPECT_EQ(Trial(case_named(kMatvec)).run(*backend(), 5).failure, "the GPU was lost");
  EXPECT_EQ(opened("vulkan"), "the GPU was lost");
  EXPECT_TRUE(opened("auto").starts_with("cpu"));
  EXPECT_PRED_FORMAT2(IsSubstring, "the GPU was lost", notices);
  EXPECT_FALSE(std::filesystem::exists(cache));
}

TEST_F(Gpu, NoMemoryIsAnErrorAndNoVerdict) {
  const Trial trial(case_named(kMatvec));
  std::string failure;
  for (int64_t memory = 7000; memory < 300'000; memory += 3000) {
    faults.memory = memory;
    failure = trial.run(*backend()).failure;
    if (failure != "the GPU ran out of memory") break;
  }
  EXPECT_EQ(failure, "");
  faults.memory = 10'000;
  EXPECT_EQ(opened("vulkan"), "the GPU ran out of memory");
  EXPECT_TRUE(opened("auto").starts_with("cpu"));
  EXPECT_FALSE(std::filesystem::exists(cache));
}

TEST_F(Gpu, ADamagedOrForeignCacheFileIsIgnored) {
  const gpu::CacheFile file(faults.properties, "test");
  EXPECT_EQ(file.read(), std::nullopt);
  ASSERT_TRUE(file.write("one\ntwo"));
  EXPECT_EQ(file.read(), "one\ntwo");
  faults.properties.identity += " updated";
  EXPECT_EQ(gpu::CacheFile(faults.properties, "test").read(), std::nullopt);

  const Path path = std::filesystem::directory_iterator(cache / "gpu")->path();
  const std::string whole = read_text_file(path);
  for (size_t at = 0; at < whole.size(); ++at) {
    for (const std::string& damaged : {whole.substr(0, at), std::string(whole).replace(at, 1, "?")}) {
      write_file(path, as_bytes(damaged));
      EXPECT_EQ(file.read(), std::nullopt) << damaged;
    }
  }
}

TEST_F(Gpu, AnUnwritableCacheCostsOnlyTime) {
  write_file(cache, as_bytes("a file in the folder's place"));
  faults.idle = "*";
  EXPECT_NE(verdicts_for(*make_faulty_device(faults), CheckWhen::kFirstUse).baseline_failure, "");
  EXPECT_PRED_FORMAT2(IsSubstring, "Set INGOT_CACHE", notices);
}

TEST_F(Gpu, AMatrixIsCutToFitItsBindings) {
  faults.properties.largest_binding = 100'000;  // 256 of the 1038 rows
  for (const auto& result :
       conformance::check(*backend(), case_named("linear/f16/panels/1x172x1038/rms_gated")))
    EXPECT_EQ(result.failure, "");
}

// A convolution of one channel, whose patches are `taps` times as large as its sound.
Case long_convolution(int64_t samples, int64_t taps) {
  return {"long", [=](conformance::Builder& b) {
            conformance::Graph g(b);
            const op::Window window{{1, taps}, {1, 1}, {1, 1}, {0, taps - 1}, {0, 0}};
            const ValueId patches = b.add(op::Patches{window}, {g.floats({1, 1, samples, 1})});
            // A product that read the patches itself would find them in place.
            const ValueId written = b.add(op::Unary{op::Activation::kRelu}, {patches});
            const ValueId y = b.add(op::Linear{}, {written, b.matrix({.rows = 1, .columns = taps})});
            g.check(op::View{{samples}}, {y});
            b.scenario.guarded = false;
          }};
}

TEST_F(Gpu, PatchesBeyondABindingAreRefused) {
  faults.properties.largest_binding = 1000 * 25 * kElementBytes;
  EXPECT_EQ(Trial(long_convolution(1000, 25)).run(*backend()).failure, "");
  EXPECT_PRED_FORMAT2(IsSubstring, "Use a smaller input or --context, or --device cpu",
                      Trial(long_convolution(1001, 25)).run(*backend()).failure);
}

TEST_F(Gpu, MoreRowsThanAGridHoldsAreRefused) {
  constexpr int64_t kTileRows = 64;
  EXPECT_PRED_FORMAT2(IsSubstring, "so many rows at once. Use a smaller input or --device cpu",
                      Trial(long_convolution(gpu::kMostGroups * kTileRows + 1, 1)).run(*backend()).failure);
}

// Parts have 512 rows in both matrices, which neither expert's rows divide.
TEST_F(Gpu, ExpertsMayStraddleBindings) {
  constexpr int64_t kExperts = 5, kSize = 160;
  faults.properties.largest_binding = 200'000;
  const auto build = [&](conformance::Builder& b) {
    const Format format{Encoding::kF16};
    const Dim rows = b.begin_function();
    b.output(b.experts({.chosen = 2}, {b.input({rows, kSize}), b.input({rows, kExperts}),
                                       b.matrix({format, Layout::kPanels, kExperts * 2 * kSize, kSize}),
                                       b.matrix({format, Layout::kPanels, kExperts * kSize, kSize})}));
    for (const int64_t tokens : {5, 30}) {
      b.call(tokens, {conformance::blob(b.uneven(tokens, kSize)),
                      conformance::blob(b.uniform(tokens * kExperts, -2, 2))});
    }
    b.scenario.tolerance = 2 * conformance::kHalfTolerance;
  };
  for (const auto& result : conformance::check(*backend(), {"straddling", build}))
    EXPECT_EQ(result.failure, "");
}

// Each take_rows is estimated to read its whole table of 8 MiB, and 2 GB make a submission.
TEST_F(Gpu, AProgramInSeveralSubmissionsIsRight) {
  faults.properties.kind = gpu::DeviceKind::kIntegrated;
  const auto build = [](conformance::Builder& b) {
    const Dim count = b.begin_function();
    const std::vector inputs = {b.input({2048, 1024}), b.input({count}, DType::kI32)};
    ValueId sum = b.add(op::TakeRows{}, inputs);
    for (int i = 0; i < 500; ++i) sum = b.add(op::Binary{}, {sum, b.add(op::TakeRows{}, inputs)});
    b.output(sum);
    b.call(1, {conformance::blob(b.uneven(2048, 1024)), conformance::blob(std::vector{7})});
    b.scenario.guarded = false;
  };
  EXPECT_EQ(Trial({"long", build}).run(*backend()).failure, "");
  EXPECT_EQ(faults.submissions, 3);
}

TEST_F(Gpu, LongWorkIsCutIntoSubmissionsByTheKindOfDevice) {
  // About a model of 1B weights, on a prompt of 512 tokens.
  const LoadedMatrix matrix({Format{Encoding::kF16}, Layout::kRows, 2048, 2048});
  const Node node{.op = std::string(op::Linear::kName)};
  Plan plan;
  std::vector<KernelTime> kernels;
  for (size_t step = 0; step < 256; ++step) {
    plan.steps.push_back({&node, {{.shape = {2048, 2048}, .matrix = &matrix}}, {{.shape = {512, 2048}}}});
    kernels.push_back({step});
  }
  const auto submissions = [&](gpu::DeviceKind kind, int features) {
    size_t dispatches = 0;
    const auto stretches = gpu::cut_by_work({.kind = kind, .features = features}, plan, kernels);
    for (const gpu::Stretch& stretch : stretches) dispatches += stretch.count;
    EXPECT_EQ(dispatches, kernels.size());
    return stretches.size();
  };
  EXPECT_EQ(submissions(gpu::DeviceKind::kDiscrete, gpu::kMatrixUnits), 1);
  EXPECT_EQ(submissions(gpu::DeviceKind::kDiscrete, gpu::kBaseline), 4);
  EXPECT_EQ(submissions(gpu::DeviceKind::kIntegrated, gpu::kMatrixUnits), 64);
}

}  // namespace
}  // namespace ingot
