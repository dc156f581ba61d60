#include "backends/reference/reference_backend.h"

#include <chrono>

#include "backends/reference/kernels.h"

namespace ingot {
namespace {

struct ReferenceProgram : Program {
  Plan plan;
};

class ReferenceBackend : public HostBackend {
 public:
  std::string description() const override { return "reference"; }
  bool supports(std::string_view op) const override { return reference::find_kernel(op) != nullptr; }

  std::unique_ptr<LoadedMatrix> load_matrix(const PackedMatrix& matrix,
                                            const MatrixReaders& /*readers*/) override {
    return std::make_unique<reference::Matrix>(matrix);
  }

  std::unique_ptr<Program> prepare(const Plan& plan) override {
    auto program = std::make_unique<ReferenceProgram>();
    program->plan = plan;
    return program;
  }

  void run(Program& program) override { profile(program); }

  std::vector<KernelTime> profile(Program& program) override {
    const Plan& plan = static_cast<ReferenceProgram&>(program).plan;
    std::vector<KernelTime> times;
    for (const Step& step : plan.steps) {
      const auto start = std::chrono::steady_clock::now();
      reference::find_kernel(step.node->op)(step, plan);
      const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
      times.push_back({times.size(), step.node->op, took.count()});
    }
    return times;
  }
};

}  // namespace

std::unique_ptr<Backend> make_reference_backend() { return std::make_unique<ReferenceBackend>(); }

}  // namespace ingot
