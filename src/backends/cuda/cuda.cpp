#include "backends/cuda/cuda.h"

#include "backends/cuda/hopper/cubins.h"
#include "backends/cuda/hopper/hopper.h"
#include "backends/cuda/ptx/translate.h"
#include "backends/cuda/ptx/types.h"
#include "backends/cuda/queue.h"
#include "base/numeric.h"
#include "base/strings.h"

namespace ingot::gpu::cuda {
namespace {

struct CudaRecording : Recording {
  std::vector<Dispatch> dispatches;
  mutable int plays = 0;
  mutable std::shared_ptr<const ExecutableGraph> graph;
};

class CudaDevice : public Device {
 public:
  // The context is current.
  CudaDevice(std::shared_ptr<const Context> context, Properties properties, bool is_hopper)
      : context_(std::move(context)),
        api_(context_->api()),
        properties_(std::move(properties)),
        recorder_(context_->make("starting", api_.cuStreamCreate, api_.cuStreamDestroy, kNonBlockingStream)),
        mark_(context_->make("starting", api_.cuEventCreate, api_.cuEventDestroy, kUntimedEvent)),
        queue_(*context_) {
    if (is_hopper) specialist_ = hopper::make_specialist(context_, *this);
  }

  const Properties& properties() const override { return properties_; }

  // The driver rounds each allocation up to 2 MiB, so those that were announced share one.
  std::unique_ptr<Buffer> allocate(int64_t bytes) override {
    const Context::Scope scope(*context_);
    const int64_t size = round_up(std::max<int64_t>(bytes, 1), kTensorAlignment);
    if (expected_ > 0) {
      block_bytes_ = std::max(size, std::exchange(expected_, 0));
      block_ = context_->allocate(block_bytes_)->block;
      block_left_ = block_bytes_;
    }
    if (size > block_left_) return context_->allocate(size);
    auto buffer = std::make_unique<CudaBuffer>();
    buffer->block = block_;
    buffer->address = *block_ + block_bytes_ - block_left_;
    block_left_ -= size;
    if (block_left_ == 0) block_.reset();
    return buffer;
  }

  void expect_allocations(int64_t bytes) override {
    if (specialist_) specialist_->expect_allocations(bytes);
    // A specialist's matrices have a factor for each row.
    expected_ = round_up(bytes + (specialist_ ? bytes / 256 : 0), kTensorAlignment);
    block_left_ = 0;
    block_.reset();
  }

  std::unique_ptr<Pipeline> build(const Shader& shader, std::span<const uint32_t> constants,
                                  size_t bindings) override {
    INGOT_ASSERT(bindings <= std::size(ptx::Arguments().bindings));
    const Context::Scope scope(*context_);
    auto pipeline = std::make_unique<CudaPipeline>(
        *context_, ptx::translate(shader, constants, context_->overlaps()), constants[0]);
    if (specialist_ && !shader.name.starts_with("mat")) pipeline->forgo_cache(*context_);  // products need it
    return pipeline;
  }

  Specialist* specialist() override { return specialist_.get(); }

  std::unique_ptr<Recording> record(std::span<const Dispatch> dispatches) override {
    auto recording = std::make_unique<CudaRecording>();
    recording->dispatches.assign(dispatches.begin(), dispatches.end());
    return recording;
  }

  // Making a graph takes as long as several plays without one, and most of a busy server's steps never recur.
  void play(const Recording& recording) override {
    constexpr int kPlainPlays = 2;
    const Context::Scope scope(*context_);
    const auto& own = static_cast<const CudaRecording&>(recording);
    if (own.plays < kPlainPlays) {
      ++own.plays;
      return launch_all(queue_.stream(), own.dispatches);
    }
    if (!own.graph) own.graph = capture(own.dispatches);
    api_.check(api_.cuGraphLaunch(*own.graph, queue_.stream()), "submitting work");
  }

  std::vector<double> time(std::span<const Dispatch> dispatches) override {
    const Context::Scope scope(*context_);
    std::vector<std::shared_ptr<const Event>> marks(dispatches.size() + 1);
    for (auto& mark : marks) mark = context_->make("timing", api_.cuEventCreate, api_.cuEventDestroy, 0);
    for (size_t index = 0; index < marks.size(); ++index) {
      api_.check(api_.cuEventRecord(*marks[index], queue_.stream()), "timing");
      if (index < dispatches.size()) launch(queue_.stream(), dispatches[index], false);
    }
    queue_.wait(queue_.submit());
    std::vector<double> seconds;
    for (size_t index = 0; index < dispatches.size(); ++index) {
      float milliseconds = 0;
      api_.check(api_.cuEventElapsedTime(&milliseconds, *marks[index], *marks[index + 1]), "timing");
      seconds.push_back(milliseconds / 1e3);
    }
    return seconds;
  }

  std::span<std::byte> stage(Region to) override { return queue()->stage(to); }
  void read(Region from, std::byte* to) override { queue()->read(from, to); }
  void copy(Region from, Region to) override { queue()->copy(from, to); }

  // The driver copies between any two cards, through the host if it must.
  bool can_reach(const Device& other) const override {
    return dynamic_cast<const CudaDevice*>(&other) != nullptr;
  }

  void send(Region from, Device& other, Region to) override {
    const Context::Scope scope(*context_);
    const Context& taker = *static_cast<CudaDevice&>(other).context_;
    if (taker.handle() == context_->handle()) return queue_.copy(from, to);
    // It is only the slower if this fails.
    if (peers_.insert(taker.handle()).second) api_.cuCtxEnablePeerAccess(taker.handle(), 0);
    api_.check(api_.cuMemcpyPeerAsync(address_of(to), taker.handle(), address_of(from), context_->handle(),
                                      from.size, queue_.stream()),
               "copying to another GPU");
  }

  void mark() override {
    const Context::Scope scope(*context_);
    api_.check(api_.cuEventRecord(*mark_, queue_.stream()), "submitting work");
  }

  void follow(Device& other) override {
    const Context::Scope scope(*context_);
    api_.check(api_.cuStreamWaitEvent(queue_.stream(), *static_cast<CudaDevice&>(other).mark_, 0),
               "submitting work");
  }

  Ticket submit() override { return queue()->submit(); }
  void wait(Ticket ticket) override { queue()->wait(ticket); }

 private:
  // The queue, with the context current until the end of the expression.
  struct ScopedQueue {
    Context::Scope scope;
    Queue& queue;
    Queue* operator->() const { return &queue; }
  };
  ScopedQueue queue() { return {Context::Scope(*context_), queue_}; }

  // A stream runs its kernels in order, so it needs no barriers.
  void launch(Stream stream, const Dispatch& dispatch, bool may_overlap) const {
    const auto& pipeline = *static_cast<const CudaPipeline*>(dispatch.pipeline);
    if (!pipeline.is_shader)
      return pipeline.launch(*context_, stream, dispatch.groups, dispatch.parameters.data(), may_overlap);
    ptx::Arguments arguments{};
    std::ranges::copy(dispatch.parameters, arguments.parameters);
    std::ranges::transform(dispatch.bindings, arguments.bindings, address_of);
    pipeline.launch(*context_, stream, dispatch.groups, &arguments, may_overlap);
  }

  void launch_all(Stream stream, std::span<const Dispatch> dispatches) const {
    for (const Dispatch& dispatch : dispatches) launch(stream, dispatch, &dispatch != dispatches.data());
  }

  std::shared_ptr<const ExecutableGraph> capture(std::span<const Dispatch> dispatches) const {
    api_.check(api_.cuStreamBeginCapture(*recorder_, kRelaxedCapture), "recording");
    std::exception_ptr failure;
    try {
      launch_all(*recorder_, dispatches);
    } catch (...) {
      failure = std::current_exception();
    }
    Graph graph = nullptr;
    const Result ended = api_.cuStreamEndCapture(*recorder_, &graph);
    const std::unique_ptr<OpaqueGraph, Result (*)(Graph)> owner(graph, api_.cuGraphDestroy);
    if (failure) std::rethrow_exception(failure);
    api_.check(ended, "recording");
    return context_->make("recording", api_.cuGraphInstantiateWithFlags, api_.cuGraphExecDestroy, graph, 0);
  }

  std::shared_ptr<const Context> context_;
  const Api& api_;
  Properties properties_;
  std::shared_ptr<const Stream> recorder_;
  std::shared_ptr<const Event> mark_;
  std::set<ContextHandle> peers_;
  std::shared_ptr<const Address> block_;
  int64_t block_bytes_ = 0;
  int64_t block_left_ = 0;
  int64_t expected_ = 0;
  std::unique_ptr<Specialist> specialist_;
  Queue queue_;  // last, since it waits for the work that uses the others
};

class CudaDriver : public Driver {
 public:
  CudaDriver() {
    int count = 0;
    api_->check(api_->cuDeviceGetCount(&count), "starting");
    for (int ordinal = 0; ordinal < count; ++ordinal) add_device(ordinal);
  }

  std::vector<Properties> devices() const override { return properties_; }

  std::unique_ptr<Device> open(size_t index) const override {
    const Card& card = cards_.at(index);
    const auto context =
        card.context ? card.context : std::make_shared<Context>(api_, card.device, card.overlaps);
    const Context::Scope scope(*context);
    return std::make_unique<CudaDevice>(context, properties_[index], card.is_hopper);
  }

 private:
  struct Card {
    int device = 0;
    bool overlaps = false;
    bool is_hopper = false;
    std::shared_ptr<const Context> context;  // null if it gave none when it was listed
  };

  // A GPU that other programs have filled, or hold exclusively, gives no context. It keeps its number, and
  // tells why when it is opened, so that the others and the CPU can still be used.
  int64_t measure(Card& card) const {
    try {
      card.context = std::make_shared<Context>(api_, card.device, card.overlaps);
      const Context::Scope scope(*card.context);
      return card.context->free_bytes();
    } catch (const std::runtime_error&) {
      return 0;
    }
  }

  void add_device(int ordinal) {
    constexpr int kAmpere = 8, kHopper = 9, kFirstVersionToRecordOverlaps = 12030;
    int device = 0;
    api_->check(api_->cuDeviceGet(&device, ordinal), "starting");
    const auto attribute = [&](int which) {
      int value = 0;
      api_->check(api_->cuDeviceGetAttribute(&value, which, device), "starting");
      return value;
    };
    const int generation = attribute(kMajorVersion);
    if (generation < kAmpere) return;
    std::array<char, 256> name{};
    api_->check(api_->cuDeviceGetName(name.data(), name.size() - 1, device), "starting");
    const bool overlaps = generation >= kHopper && api_->version >= kFirstVersionToRecordOverlaps &&
                          environment("INGOT_CUDA_GENERATION") != "ampere";
    Card& card = cards_.emplace_back(Card{device, overlaps, overlaps && generation == kHopper});
    properties_.push_back(
        {.platform = Platform::kCuda,
         .name = name.data(),
         .driver = str("CUDA {}.{}", api_->version / 1000, api_->version % 1000 / 10),
         .identity = str("{}:{}.{}:{}:{}:" INGOT_VERSION, api_->version, generation, attribute(kMinorVersion),
                         overlaps, hopper::all_cubins().size()),
         .kind = attribute(kIsIntegrated) != 0 ? DeviceKind::kIntegrated : DeviceKind::kDiscrete,
         .free_memory = measure(card),
         .largest_binding = int64_t{1} << 30,  // shaders index with 32 bits
         .shared_memory = 48 << 10,
         .largest_group = 1024,
         .compute_units = attribute(kUnitCount),
         .features = kSubgroups | kIntegerDot | kMatrixUnits,
         .subgroup_size = 32,
         .matrix_size = ptx::kTileSize,
         .tuning = tuning_for("nvidia")});
  }

  std::shared_ptr<const Api> api_ = std::make_shared<Api>();
  std::vector<Card> cards_;
  std::vector<Properties> properties_;
};

}  // namespace

std::shared_ptr<Driver> load_driver() { return std::make_shared<CudaDriver>(); }

}  // namespace ingot::gpu::cuda
