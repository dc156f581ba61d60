#include "backends/gpu/gpu_backend.h"

#include <mutex>

#include "backends/gpu/specialist.h"
#include "backends/gpu/submissions.h"
#include "base/notice.h"
#include "base/parallel.h"
#include "base/thread_pool.h"
#include "quant/packing.h"

namespace ingot {
namespace gpu {
namespace {

Properties tuned(Properties properties, const std::optional<Tuning>& tuning) {
  if (tuning) properties.tuning = *tuning;
  if (properties.tuning.compute_units > 0) properties.compute_units = properties.tuning.compute_units;
  if (properties.tuning.matrix_units == 0) properties.features &= ~kMatrixUnits;
  return properties;
}

class GpuBackend : public Backend {
 public:
  GpuBackend(std::unique_ptr<Device> device, std::string name, const GpuOptions& options)
      : device_(std::move(device)),
        name_(std::move(name)),
        resources_{.device = *device_,
                   .properties = tuned(device_->properties(), options.tuning),
                   .placeholder = device_->allocate(Resources::kPlaceholderBytes)},
        builds_in_parallel_(options.builds_in_parallel) {}

  std::string description() const override { return str("{} ({})", name_, device_->properties().name); }
  bool supports(std::string_view op) const override { return find_kernel(op) != nullptr; }
  bool is_asynchronous() const override { return true; }
  int64_t largest_binding() const override { return device_->properties().largest_binding; }
  std::unique_ptr<Buffer> allocate(int64_t bytes) override { return device_->allocate(bytes); }

  void expect_allocations(int64_t bytes) override { device_->expect_allocations(bytes); }

  std::unique_ptr<LoadedMatrix> load_matrix(const PackedMatrix& source,
                                            const MatrixReaders& readers) override {
    if (auto special = load_special(source, readers)) return special;
    std::unique_ptr<Buffer> table =
        source.packing.format.table ? device_->allocate(kTensorAlignment) : nullptr;
    std::unique_ptr<Matrix> matrix = load_planes(source);
    if (const std::optional<LevelTable>& levels = source.packing.format.table) {
      matrix->table = std::move(table);
      for (Matrix::Part& part : matrix->parts) part.table = matrix->table.get();
      write(matrix->parts[0].offsets(), std::as_bytes(std::span(*levels)));
    }
    return matrix;
  }

  std::unique_ptr<Program> prepare(const Plan& plan) override {
    loaders_.reset();
    if (transit_.buffer) {
      finish();
      transit_ = {};
    }
    for (;;) {
      try {
        return plan_dispatches(plan);
      } catch (const UnusableVariant& variant) {
        notice("The driver of {} cannot build the kernel {}; using a slower one.", description(),
               variant.what());
        rejected_variants.emplace(variant.what());
      }
    }
  }

  // A software driver compiles a pipeline when it is first run.
  bool foresees() const override { return !device_->properties().is_software(); }

  void foresee(const Plan& plan) override {
    try {
      plan_steps(plan, &foreseen_);
    } catch (const UnusableVariant&) {
      return;  // prepare() will find that too, if the plan ever comes
    }
  }

  void run(Program& program) override {
    for (const auto& [recording, load] : static_cast<GpuProgram&>(program).recordings) {
      if (unsubmitted_load_ > 0 && unsubmitted_load_ + load > 1) submit();
      device_->play(*recording);
      unsubmitted_load_ += load;
    }
  }

  std::vector<KernelTime> profile(Program& program) override {
    const auto& planned = static_cast<GpuProgram&>(program);
    const std::vector<double> seconds = device_->time(planned.dispatches);
    std::vector<KernelTime> times = planned.kernels;
    for (size_t i = 0; i < times.size(); ++i) times[i].seconds = seconds[i];
    return times;
  }

  void write(Region to, Bytes from) override {
    in_pieces(std::ssize(from), [&](int64_t start, int64_t bytes) {
      std::ranges::copy(from.subspan(start, bytes), device_->stage(to.part(start, bytes)).begin());
    });
  }
  void read(Region from, std::span<std::byte> to) override {
    in_pieces(std::ssize(to),
              [&](int64_t start, int64_t bytes) { device_->read(from.part(start, bytes), &to[start]); });
  }
  void copy(Region from, Region to) override { device_->copy(from, to); }
  bool can_reach(const Backend& other) const override {
    const auto* gpu = dynamic_cast<const GpuBackend*>(&other);
    return gpu != nullptr && device_->can_reach(*gpu->device_);
  }
  void send(Region from, Backend& other, Region to) override {
    device_->send(from, *static_cast<GpuBackend&>(other).device_, to);
  }
  void follow(Backend& other) override { device_->follow(*static_cast<GpuBackend&>(other).device_); }
  void mark() override { device_->mark(); }
  Ticket submit() override {
    unsubmitted_load_ = 0;
    return device_->submit();
  }
  void wait(Ticket ticket) override { device_->wait(ticket); }

  double measure_bandwidth() override {
    const Properties& properties = device_->properties();
    const int64_t bytes = std::min(properties.largest_binding, properties.free_memory / 4) / 64 * 64;
    const auto buffer = device_->allocate(bytes);
    const auto sink = device_->allocate(kTensorAlignment);
    GpuProgram program;
    Planner planner(resources_, rejected_variants, program);
    for (int repeat = 0; repeat < 20; ++repeat) {
      planner.launch_over(bytes / 64, {.shader = "read_all",
                                       .parameters = {bytes / 16},
                                       .reads = {{buffer.get(), 0, bytes}},
                                       .writes = {{sink.get(), 0, kTensorAlignment}}});
    }
    return static_cast<double>(bytes) / std::ranges::min(device_->time(program.dispatches));
  }

 private:
  static void in_pieces(int64_t bytes, auto transfer) {
    for (int64_t start = 0; start < bytes; start += Device::kStagingBytes) {
      transfer(start, std::min(Device::kStagingBytes, bytes - start));
    }
  }

  // The rows pass through the device's memory a few at a time.
  std::unique_ptr<Matrix> load_special(const PackedMatrix& source, const MatrixReaders& readers) {
    constexpr int64_t kMostWeights = 16 << 20, kRowsBytes = 2 * kMostWeights, kSpareBytes = 5 * kMostWeights;
    Packing whole = source.packing;
    whole.layout = Layout::kRows;
    Specialist* specialist = device_->specialist();
    auto matrix = specialist != nullptr ? specialist->claim(whole, readers, rejected_variants) : nullptr;
    if (!matrix) return nullptr;
    if (!transit_.buffer) transit_.buffer = specialist->allocate_apart(kRowsBytes + kSpareBytes);
    transit_.packing = whole;
    const int64_t most_rows = kMostWeights / whole.padded_columns() / kPanelRows * kPanelRows;
    try {
      for (transit_.first_row = 0; transit_.first_row < whole.rows; transit_.first_row += most_rows) {
        transit_.packing.rows = std::min(most_rows, whole.rows - transit_.first_row);
        upload(source, transit_, nullptr);
        GpuProgram program;
        Planner planner(resources_, rejected_variants, program);
        matrix->take(planner, transit_, {transit_.buffer.get(), kRowsBytes, kSpareBytes});
        device_->play(*device_->record(program.dispatches));
      }
    } catch (...) {
      finish();
      throw;
    }
    return matrix;
  }

  std::unique_ptr<Matrix> load_planes(const PackedMatrix& source) {
    Packing whole = source.packing;
    whole.layout = Layout::kRows;
    auto matrix = std::make_unique<Matrix>(whole);
    if (source.packing == whole && whole.bytes() <= device_->properties().largest_binding) {
      if (auto mapped = device_->map({source.data, static_cast<size_t>(whole.bytes())})) {
        matrix->parts.push_back({.packing = whole, .buffer = std::move(mapped)});
        for (const Plane plane : {Plane::kCodes, Plane::kScales, Plane::kOffsets})
          matrix->range.measure(source, plane, 0, whole.rows);
        return matrix;
      }
    }
    // Parts are multiples of 256 rows, so that tiles and gated pairs never straddle two.
    const int64_t most_rows =
        device_->properties().largest_binding / ceil_div(whole.bytes(), whole.rows) / 256 * 256;
    if (most_rows == 0)
      refuse("{} cannot hold rows of {} weights. Use --device cpu", description(), whole.columns);
    for (int64_t first = 0; first < whole.rows; first += most_rows) {
      Matrix::Part& part = matrix->parts.emplace_back(Matrix::Part{.first_row = first, .packing = whole});
      part.packing.rows = std::min(most_rows, whole.rows - first);
      part.buffer = device_->allocate(part.packing.bytes());
    }
    try {
      for (const Matrix::Part& part : matrix->parts) upload(source, part, &matrix->range);
    } catch (...) {
      finish();
      throw;
    }
    return matrix;
  }

  // Reorders rows straight into staging memory, a plane at a time. It measures them while they are in the
  // processor's cache.
  void upload(const PackedMatrix& source, const Matrix::Part& part, WeightRange* range) {
    constexpr int64_t kBundleBytes = 64 << 10;
    constexpr int kMostLoaders = 16;  // more only wait for the bus
    if (!loaders_) loaders_.emplace(std::min(available_cores(), kMostLoaders));
    std::mutex measuring;
    for (const auto& [plane, region] :
         {std::pair(Plane::kCodes, part.codes()), std::pair(Plane::kScales, part.scales()),
          std::pair(Plane::kOffsets, part.offsets())}) {
      const int64_t row_bytes = plane_row_bytes(part.packing, plane);
      if (row_bytes == 0) continue;
      // A row of scales may end in the middle of a word, which a copy must not. Planes are padded.
      const int64_t batch = std::max<int64_t>(Device::kStagingBytes / row_bytes / 4 * 4, 1);
      for (int64_t row = 0; row < part.packing.rows; row += batch) {
        const int64_t rows = std::min(batch, part.packing.rows - row);
        const std::span<std::byte> staged =
            device_->stage(region.part(row * row_bytes, round_up(rows * row_bytes, kElementBytes)));
        const int64_t bundle = round_up(ceil_div(kBundleBytes, row_bytes), kPanelRows);
        loaders_->run(ceil_div(rows, bundle), rows, [&](int64_t first, int64_t last, int /*thread*/) {
          const int64_t count = std::min(last * bundle, rows) - first * bundle;
          const int64_t start = part.first_row + row + first * bundle;
          gather_rows(source, plane, start, staged.subspan(first * bundle * row_bytes, count * row_bytes));
          if (range == nullptr) return;
          WeightRange own;
          own.measure(source, plane, start, count);
          const std::scoped_lock lock(measuring);
          range->merge(own);
        });
      }
    }
  }

  std::unique_ptr<GpuProgram> plan_steps(const Plan& plan, std::map<Resources::Key, size_t>* missing) {
    auto program = std::make_unique<GpuProgram>();
    Planner planner(resources_, rejected_variants, *program);
    if (missing != nullptr) planner.only_note_pipelines(*missing);
    for (size_t index = 0; index < plan.steps.size(); ++index) {
      const Step& step = plan.steps[index];
      Specialist* specialist = device_->specialist();
      planner.plan_step(index, [&] {
        if (specialist == nullptr || !specialist->plan(planner, plan, index))
          find_kernel(step.node->op)(planner, step, plan);
      });
    }
    return program;
  }

  std::unique_ptr<Program> plan_dispatches(const Plan& plan) {
    std::map<Resources::Key, size_t> missing = std::exchange(foreseen_, {});
    std::unique_ptr<GpuProgram> program = plan_steps(plan, builds_in_parallel_ ? &missing : nullptr);
    if (!missing.empty()) {
      resources_.build(missing);
      program = plan_steps(plan, nullptr);
    }
    std::span<const Dispatch> left = program->dispatches;
    for (const Stretch& stretch : cut_by_work(resources_.properties, plan, program->kernels)) {
      program->recordings.emplace_back(device_->record(left.first(stretch.count)), stretch.load);
      left = left.subspan(stretch.count);
    }
    return program;
  }

  std::unique_ptr<Device> device_;
  std::string name_;
  Resources resources_;
  bool builds_in_parallel_;
  std::map<Resources::Key, size_t> foreseen_;  // pipelines that are not built yet
  double unsubmitted_load_ = 0;
  std::optional<ThreadPool> loaders_;  // while weights are being loaded
  Matrix::Part transit_;               // likewise
};

}  // namespace
}  // namespace gpu

std::unique_ptr<Backend> make_gpu_backend(std::unique_ptr<gpu::Device> device, std::string name,
                                          const GpuOptions& options) {
  return std::make_unique<gpu::GpuBackend>(std::move(device), std::move(name), options);
}

}  // namespace ingot
