// Which steps the kernels take, and what passes between two of them in a narrower form than float32.
#include "backends/cuda/hopper/hopper.h"

#include "backends/cuda/hopper/attention.h"
#include "backends/cuda/hopper/cubins.h"
#include "backends/cuda/hopper/products.h"
#include "base/notice.h"

namespace ingot::gpu::hopper {
namespace {

using op::FusedLinear;

const TiledMatrix* tiles_of_product(const Step& step) {
  return step.node->op == FusedLinear::kName ? tiled(step.inputs[FusedLinear::kMatrix]) : nullptr;
}

bool is_own_attention(const Planner& planner, const Step& step) {
  return step.node->op == op::FusedAttention::kName && suits_attention(*step.state) &&
         !step.inputs[op::FusedAttention::kBias] && !step.inputs[op::FusedAttention::kAhead] &&
         planner.may_use(kAttentionVariant);
}

bool is_own_mixture(const Step& step) {
  return step.node->op == op::Mixture::kName && visits_one_by_one(step);
}

// Whether nothing reads the step's result but the first input of the next.
bool is_last_read_by_next(const Plan& plan, size_t index) {
  const auto touches = [&result = plan.steps[index].outputs[0].region](const Tensor& tensor) {
    return tensor.region.overlaps(result);
  };
  for (size_t later = index + 1; later < plan.steps.size(); ++later) {
    const Step& step = plan.steps[later];
    if (std::ranges::any_of(std::span(step.inputs).subspan(later == index + 1 ? 1 : 0), touches))
      return false;
    if (std::ranges::any_of(step.outputs, touches)) return true;
  }
  return std::ranges::none_of(plan.results, touches);
}

bool is_computed(const Plan& plan, const Tensor& tensor) {
  return tensor && std::ranges::any_of(plan.steps, [&](const Step& step) {
           return std::ranges::any_of(
               step.outputs, [&](const Tensor& result) { return result.region.overlaps(tensor.region); });
         });
}

class Hopper : public Specialist {
 public:
  Hopper(std::shared_ptr<const cuda::Context> context, Device& device)
      : launcher_(std::move(context), device) {}

  // Sizes were fitted to the weights as the file has them, so they may grow only into memory that is left
  // over.
  void expect_allocations(int64_t bytes) override {
    constexpr int64_t kGrowthsInWhole = 7, kWorkingBytes = int64_t{4} << 30;
    const bool has_room = bytes + bytes / kGrowthsInWhole + kWorkingBytes < launcher_.free_bytes();
    most_growth_ = has_room ? 1.0 / kGrowthsInWhole : 0;
  }

  std::unique_ptr<SpecialMatrix> claim(const Packing& packing, const MatrixReaders& readers,
                                       const std::set<std::string>& rejected) override {
    const auto is_known = [](std::string_view reader) {
      return reader == op::Linear::kName || reader == op::Embed::kName || reader == op::Mixture::kName;
    };
    const TileFormat* format = tiles_for(packing, most_growth_);
    const bool is_exact = !packing.format.is_integer() || packing.format.is_plain_integer();
    if (!is_exact && readers.contains(op::Embed::kName)) return nullptr;
    if (format == nullptr || rejected.contains(kProductsVariant) || !std::ranges::all_of(readers, is_known))
      return nullptr;
    return std::make_unique<TiledMatrix>(launcher_, packing, *format);
  }

  std::unique_ptr<Buffer> allocate_apart(int64_t bytes) override { return launcher_.allocate(bytes); }

  bool plan(Planner& planner, const Plan& plan, size_t index) override {
    const Step& step = plan.steps[index];
    Handovers handovers = left_by(planner, plan, index);
    if (const TiledMatrix* matrix = tiles_of_product(step)) {
      const Handovers before = index > 0 ? left_by(planner, plan, index - 1) : Handovers{};
      handovers.x = before.next.data != nullptr ? before.next : before.y;
      handovers.gain_is_settled = !is_computed(plan, step.inputs[FusedLinear::kGain]);
      plan_product(launcher_, planner, *matrix, product_of(step), handovers);
    } else if (is_own_attention(planner, step)) {
      plan_attention(launcher_, planner, plan, step, handovers.y);
    } else if (is_own_mixture(step)) {
      plan_visits(launcher_, planner, step, handovers);
    } else if (step.node->op == op::Embed::kName && tiled(step.inputs[1]) != nullptr) {
      tiled(step.inputs[1])->embed(planner, step);
    } else {
      return false;
    }
    return true;
  }

 private:
  // What a step leaves for a product that follows it at once.
  Handovers left_by(const Planner& planner, const Plan& plan, size_t index) const {
    const Step& step = plan.steps[index];
    const TiledMatrix* taker =
        index + 1 < plan.steps.size() ? tiles_of_product(plan.steps[index + 1]) : nullptr;
    if (taker == nullptr || step.outputs.empty()) return {};
    const gpu::Product next = product_of(plan.steps[index + 1]);
    const Tensor& result = step.outputs[0];
    const int64_t columns = result.width();
    const Order order = order_for(*taker, next.tokens);
    if (next.x.buffer != result.region.buffer || next.x.offset != result.region.offset ||
        result.rows() != next.tokens || columns != taker->packing().columns || columns % kSlab != 0)
      return {};

    if (next.gain.buffer != nullptr) {
      const bool is_plain_rms = !next.options.norm.centred && next.shift.buffer == nullptr;
      const bool can_give =
          is_own_mixture(step) || (gives(step, order) && !step.options<FusedLinear>().gated);
      if (order != Order::kLanes || !is_plain_rms || !can_give || next.gain.overlaps(result.region))
        return {};
      return {
          .next_gain = pointer_to(next.gain),
          .next = launcher_.normed_lanes(index, static_cast<int>(next.tokens), static_cast<int>(columns))};
    }

    // Only a product whose own input has been measured can bound its results, so these never form a chain.
    const bool attends =
        is_own_attention(planner, step) && (order == Order::kLanes || order == Order::kSlabs);
    const bool activates = gives(step, order) && !step.inputs[FusedLinear::kResidual] &&
                           step.options<FusedLinear>().activation != op::Activation::kNone;
    if ((!attends && !activates) || next.options.activation != op::Activation::kNone ||
        bytes_in(order, next.tokens, columns) > result.elements() * kElementBytes ||
        !is_last_read_by_next(plan, index))
      return {};
    Handovers handovers{.y = laid_out(order, result.region, next.tokens, columns)};
    if (attends) handovers.y.factors = nullptr;  // an average of f16 values
    return handovers;
  }

  // Whether the step is a product whose kernel can write this order.
  static bool gives(const Step& step, Order order) {
    const TiledMatrix* matrix = tiles_of_product(step);
    if (matrix == nullptr ||
        !curve_for(step.options<FusedLinear>(), static_cast<bool>(step.inputs[FusedLinear::kResidual])))
      return false;
    const Order own = order_for(*matrix, step.outputs[0].rows());
    return order == Order::kSlabs ? own == order
                                  : order == Order::kLanes && (own == order || own == Order::kRows);
  }

  Launcher launcher_;
  double most_growth_ = 0;
};

}  // namespace

std::unique_ptr<Specialist> make_specialist(std::shared_ptr<const cuda::Context> context, Device& device) {
  if (all_cubins().empty()) return nullptr;
  try {
    return std::make_unique<Hopper>(std::move(context), device);
  } catch (const std::runtime_error& error) {
    notice("Using slower kernels on {}: {}.", device.properties().name, error.what());
    return nullptr;
  }
}

}  // namespace ingot::gpu::hopper
