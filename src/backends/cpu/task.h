// A task is one step of a plan, with every choice made and every address known.
#pragma once

#include <functional>

#include "backends/cpu/fetching.h"
#include "backends/cpu/kernels.h"
#include "base/thread_pool.h"
#include "ir/ops/image.h"
#include "runtime/host_backend.h"

namespace ingot::cpu {

// Memory that lasts for one step, shared by all of a back end's programs. It grows while they are prepared,
// so a task asks for its address each time it runs.
class Scratch {
 public:
  void reserve(int64_t bytes) {
    if (bytes <= bytes_) return;
    buffer_ = std::make_unique<HostBuffer>(bytes);
    bytes_ = bytes;
  }
  template <typename T>
  T* as() const {
    return buffer_ ? reinterpret_cast<T*>(buffer_->data()) : nullptr;
  }

 private:
  std::unique_ptr<HostBuffer> buffer_;
  int64_t bytes_ = 0;
};

struct Workers {
  explicit Workers(int threads) : pool(threads), own(threads), candidates(threads) {}
  void reserve_own(int64_t bytes) {
    for (Scratch& scratch : own) scratch.reserve(bytes);
  }

  ThreadPool pool;
  FetchingChoice fetching;
  Scratch shared;
  std::vector<Scratch> own;                    // one for each thread
  std::vector<std::vector<float>> candidates;  // likewise, for sampling
};

// Never in Layout::kRows.
struct Matrix : LoadedMatrix {
  explicit Matrix(const PackedMatrix& source);

  PackedMatrix packed;
  std::unique_ptr<HostBuffer> repacked;  // null if the source is used where it lies
  // Its transforms for small and for large squares, once a convolution has asked for them.
  mutable std::array<std::unique_ptr<HostBuffer>, 2> winograd;
};

struct TaskContext {
  const Step& step;
  const Plan& plan;
  const Kernels& kernels;
  Workers& workers;
};

// It refers to the kernels and the workers, but not to the step or the plan.
using Task = std::function<void()>;
using TaskMaker = Task (*)(const TaskContext&);

// A product with some whole panels of a matrix. Its input, epilogue and result are left to fill in.
Product product_of(const Tensor& matrix, int64_t first_row, int64_t rows, const Kernels& kernels);
// Null if the convolution does not suit it.
Task make_winograd(const TaskContext& context, const Product& product, const op::Window& window);

// Null if there is none.
TaskMaker find_maker(std::string_view op);

// Each lies in the file that is named as its op's header in ir/ops/.
Task make_rotary(const TaskContext& context);
Task make_rope(const TaskContext& context);
Task make_attention(const TaskContext& context);
Task make_depthwise(const TaskContext& context);
Task make_relative_attention(const TaskContext& context);
Task make_unary(const TaskContext& context);
Task make_gated(const TaskContext& context);
Task make_binary(const TaskContext& context);
Task make_math(const TaskContext& context);
Task make_where(const TaskContext& context);
Task make_fake_quantize(const TaskContext& context);
Task make_patches(const TaskContext& context);
Task make_pool(const TaskContext& context);
Task make_moves(const TaskContext& context);
Task make_iota(const TaskContext& context);
Task make_gather(const TaskContext& context);
Task make_scatter(const TaskContext& context);
Task make_linear(const TaskContext& context);
Task make_embed(const TaskContext& context);
Task make_route(const TaskContext& context);
Task make_mixture(const TaskContext& context);
Task make_norm(const TaskContext& context);
Task make_matmul(const TaskContext& context);
Task make_attend(const TaskContext& context);
Task make_causal_conv(const TaskContext& context);
Task make_gated_delta(const TaskContext& context);
Task make_reduce(const TaskContext& context);
Task make_cumulate(const TaskContext& context);
Task make_softmax(const TaskContext& context);
Task make_top_k(const TaskContext& context);
Task make_wide_binary(const TaskContext& context);
Task make_wide_cumulate(const TaskContext& context);
Task make_sample(const TaskContext& context);
Task make_adjust(const TaskContext& context);
Task make_pool_tail(const TaskContext& context);
Task make_score(const TaskContext& context);
Task make_slice(const TaskContext& context);
Task make_unfold(const TaskContext& context);
Task make_take_rows(const TaskContext& context);
Task make_pool_rows(const TaskContext& context);

}  // namespace ingot::cpu
