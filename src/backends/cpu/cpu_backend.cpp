#include "backends/cpu/cpu_backend.h"

#include <chrono>

#include "backends/cpu/machine.h"
#include "backends/cpu/task.h"
#include "os/machine.h"
#include "runtime/fused_ops.h"

namespace ingot {
namespace cpu {
namespace {

constexpr int kMostThreads = 1024;

// "linear int4/32 2048x8192", so that a profile tells a layer's products apart.
std::string kernel_name(const Step& step) {
  if (step.node->op == op::FusedAttention::kName) return op::Attention::kName;
  if (step.node->op == op::FusedPool::kName) return op::Pool::kName;
  if (find_maker(step.node->op) != make_linear) return step.node->op;
  const Packing& packing = step.inputs[op::FusedLinear::kMatrix].matrix->packing();
  return str("linear {} {}x{}", packing.format.name(), packing.rows, packing.columns);
}

double seconds_of(const auto& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

struct CpuProgram : Program {
  std::vector<Task> tasks;  // one for each step
  std::vector<std::string> names;
};

class CpuBackend : public HostBackend {
 public:
  explicit CpuBackend(int threads) : workers_(threads) {}

  std::string description() const override {
    const int threads = workers_.pool.threads();
    return str("cpu ({}, {} thread{})", kernels().title, threads, threads == 1 ? "" : "s");
  }

  bool supports(std::string_view op) const override { return find_maker(op) != nullptr; }

  std::unique_ptr<Buffer> allocate(int64_t bytes) override { return allocate_streamed(bytes); }

  std::unique_ptr<LoadedMatrix> load_matrix(const PackedMatrix& matrix,
                                            const MatrixReaders& /*readers*/) override {
    return std::make_unique<Matrix>(matrix);
  }

  std::unique_ptr<Program> prepare(const Plan& plan) override {
    auto program = std::make_unique<CpuProgram>();
    const Kernels& chosen = kernels();
    if (&chosen != usable_.back()) program->variants.insert(chosen.variant);
    for (const Step& step : plan.steps) {
      program->tasks.push_back(find_maker(step.node->op)({step, plan, chosen, workers_}));
      program->names.push_back(kernel_name(step));
    }
    return program;
  }

  void run(Program& program) override {
    for (const Task& task : static_cast<CpuProgram&>(program).tasks) {
      if (between_steps) between_steps();
      task();
    }
  }

  std::vector<KernelTime> profile(Program& program) override {
    const auto& steps = static_cast<CpuProgram&>(program);
    std::vector<KernelTime> times;
    times.reserve(steps.tasks.size());
    for (size_t step = 0; step < steps.tasks.size(); ++step) {
      times.push_back({step, steps.names[step], seconds_of(steps.tasks[step])});
    }
    return times;
  }

  double measure_bandwidth() override {
    // Counted in floats. Together larger than any cache, and odd so that the streams fall in different cache
    // sets.
    constexpr int64_t kPiece = 4096 + kMostLanes;
    constexpr int64_t kPieces = 8191;
    constexpr int64_t kBytes = kStreams * kPieces * kPiece * kElementBytes;
    const auto memory = allocate_streamed(kBytes);
    auto* data = reinterpret_cast<float*>(memory->data());
    // Pages that were never written would all be the same one.
    workers_.pool.for_each(kStreams * kPieces, kPieces, [&](int64_t piece, int /*thread*/) {
      std::fill_n(data + piece * kPiece, kPiece, 1.0F);
    });
    const auto read = [&, stream = kernels().stream](int64_t first, int64_t last, int /*thread*/) {
      stream(data + first * kPiece, (last - first) * kPiece, kPieces * kPiece);
    };
    double best = 0;
    for (int trial = 0; trial < 8; ++trial) {
      best = std::max(best, kBytes / seconds_of([&] { workers_.pool.run(kPieces, kPieces, read); }));
    }
    return best;
  }

 private:
  const Kernels& kernels() const {
    return **std::find_if(usable_.begin(), usable_.end() - 1, [&](const Kernels* candidate) {
      return !rejected_variants.contains(candidate->variant);
    });
  }

  Workers workers_;
  std::vector<const Kernels*> usable_ = usable_kernels();
};

}  // namespace
}  // namespace cpu

std::unique_ptr<Backend> make_cpu_backend(int threads) {
  if (threads < 0 || threads > cpu::kMostThreads) {
    refuse("--threads must be from 1 to {}, or 0 for one on each core, but is {}", cpu::kMostThreads,
           threads);
  }
  return std::make_unique<cpu::CpuBackend>(threads > 0 ? threads : os::physical_cores());
}

}  // namespace ingot
