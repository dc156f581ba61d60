// What the table of op cases does not show, and that the table itself can fail.
#include <gtest/gtest.h>

#include <atomic>
#include <cmath>

#include "backends/cpu/cpu_backend.h"
#include "backends/cpu/machine.h"
#include "conformance/builder.h"
#include "runtime/executable.h"

namespace {
std::atomic<int64_t> allocations = 0;
}  // namespace

[[gnu::noinline]] void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  ++allocations;
  return std::malloc(std::max<size_t>(bytes, 1));
}
[[gnu::noinline]] void* operator new(size_t bytes) {
  if (void* memory = operator new(bytes, std::nothrow)) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, size_t /*bytes*/) noexcept { std::free(memory); }

namespace ingot {
namespace {

using conformance::Result;

// The CPU back end, with a look at the first result of each program after it has run.
class Watched : public HostBackend {
 public:
  std::function<void(std::span<float>)> tamper = [](std::span<float> /*result*/) {};
  int64_t allocations_in_runs = 0;

  std::string description() const override { return inner_->description(); }
  bool supports(std::string_view op) const override { return inner_->supports(op); }
  std::unique_ptr<LoadedMatrix> load_matrix(const PackedMatrix& matrix,
                                            const MatrixReaders& readers) override {
    return inner_->load_matrix(matrix, readers);
  }
  std::vector<KernelTime> profile(Program& program) override { return inner_->profile(program); }

  std::unique_ptr<Program> prepare(const Plan& plan) override {
    inner_->rejected_variants = rejected_variants;
    std::unique_ptr<Program> program = inner_->prepare(plan);
    const Tensor& result = plan.steps.back().outputs.at(0);
    results_[program.get()] = {floats(result), static_cast<size_t>(result.elements())};
    return program;
  }

  void run(Program& program) override {
    const int64_t before = allocations;
    inner_->run(program);
    allocations_in_runs += allocations - before;
    tamper(results_.at(&program));
  }

 private:
  std::unique_ptr<Backend> inner_ = make_cpu_backend(2);
  std::map<const Program*, std::span<float>> results_;
};

std::vector<Result> check(Backend& backend, std::string_view name) {
  return conformance::check(backend, conformance::case_named(name));
}

TEST(Conformance, RunsEveryVariantAndThenTheBaseline) {
  const auto backend = make_cpu_backend(1);
  const std::vector<Result> results = check(*backend, "norm/rms");
  const std::vector<const cpu::Kernels*> usable = cpu::usable_kernels();
  ASSERT_EQ(results.size(), usable.size());
  for (size_t i = 0; i + 1 < results.size(); ++i)
    EXPECT_EQ(results[i].variants, std::set<std::string>{usable[i]->variant});
  EXPECT_TRUE(results.back().variants.empty());
  EXPECT_TRUE(backend->rejected_variants.empty());
}

TEST(Conformance, CatchesFaults) {
  const auto failure = [](std::string_view name, void (*tamper)(std::span<float>)) {
    Watched backend;
    backend.tamper = tamper;
    return check(backend, name).front().failure;
  };
  EXPECT_EQ(failure("norm/rms", [](std::span<float> /*result*/) {}), "");
  EXPECT_NE(failure("norm/rms", [](std::span<float> result) { result.back() += 1e-3F; }).find("column 575"),
            std::string::npos);
  EXPECT_NE(failure("norm/rms", [](std::span<float> result) { result[3] = NAN; }).find("nan"),
            std::string::npos);
  EXPECT_NE(
      failure("norm/rms", [](std::span<float> result) { result.data()[result.size()] = 0; }).find("outside"),
      std::string::npos);
  EXPECT_NE(failure("sample/greedy/256", [](std::span<float> result) { result[0] = 1; }), "");
}

TEST(CpuBackend, RunsWithoutAllocating) {
  Watched backend;
  for (const char* name :
       {"decoder/batched_equals_alone/int4_32", "sample/varied/50000", "binary/subtract_rank4"}) {
    for (const Result& result : check(backend, name)) EXPECT_EQ(result.failure, "") << name;
  }
  EXPECT_EQ(backend.allocations_in_runs, 0);
}

// The table's own test uses three threads; other numbers split the work differently.
TEST(CpuBackend, AgreesWithTheReferenceOnOneThreadAndOnMany) {
  for (const int threads : {1, 13}) {
    const auto backend = make_cpu_backend(threads);
    for (const conformance::Case& test : conformance::all_cases()) {
      if (test.name.find("int4_32") == std::string::npos && test.name.find("decode_") == std::string::npos)
        continue;
      for (const Result& result : conformance::check(*backend, test))
        EXPECT_EQ(result.failure, "") << test.name;
    }
  }
}

TEST(CpuBackend, QuantizingDoesNotHideANan) {
  conformance::Builder b("nan");
  const Packing packing{conformance::format_named("int4/32"), Layout::kPanels, 16, 64};
  b.output(b.add(op::Linear{}, {b.input({b.begin_function(), 64}), b.matrix(packing)}));
  std::vector<float> x = b.uneven(1, 64);
  x[41] = NAN;
  const auto backend = make_cpu_backend(1);
  Instance instance(*backend, b.scenario.module, std::vector<Bytes>{b.scenario.weights[0]}, {});
  Executable executable(instance, b.scenario.module.functions[0]);
  const Call call{{1}, {std::as_bytes(std::span(x))}};
  EXPECT_TRUE(std::isnan(floats(executable.run(call)[0])[0]));
  EXPECT_EQ(executable.profile(call).at(0).kernel, "linear int4/32 16x64");
}

TEST(CpuBackend, ListsTheFeaturesThatItsKernelsNeed) {
  const std::map<std::string, std::string> renamed = {
      {"neon_dot", "asimddp"}, {"neon_i8mm", "i8mm"}, {"neon_bf16", "bf16"}, {"amx", "amx_bf16"}};
  for (const cpu::Kernels* kernels : cpu::usable_kernels()) {
    const std::string variant = kernels->variant;
    const std::string feature = renamed.contains(variant) ? renamed.at(variant) : variant;
    EXPECT_EQ(std::ranges::count(cpu::processor_features(), feature), variant.empty() ? 0 : 1) << variant;
  }
}

TEST(CpuBackend, ChoosesAndChecksItsThreads) {
  EXPECT_TRUE(make_cpu_backend(3)->description().ends_with(", 3 threads)"));
  EXPECT_THROW(make_cpu_backend(-1), InputError);
  EXPECT_THROW(make_cpu_backend(100000), InputError);
}

}  // namespace
}  // namespace ingot
