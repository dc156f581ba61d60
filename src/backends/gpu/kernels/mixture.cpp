// A layer of experts, routed on the device. A route is one token's visit to one expert. While routes are few,
// each is a matrix-vector product of its own; beyond that they are sorted by expert into tiles.
#include "backends/gpu/kernels/linear.h"

namespace ingot::gpu {
namespace {

using enum op::Mixture::Input;

class MixtureStep {
 public:
  MixtureStep(Planner& planner, const Step& step)
      : planner_(planner),
        step_(step),
        options_(step.options<op::Mixture>()),
        up_(matrix_of(step.inputs[kUp])),
        down_(matrix_of(step.inputs[kDown])),
        width_(step.inputs[kX].width()),
        hidden_(step.inputs[kDown].width()),
        experts_(step.inputs[kDown].rows() / width_),
        active_(step.inputs[kExperts].width()) {}

  // Takes as many tokens at a time as the device can bind the answers of.
  void plan() {
    constexpr int64_t kAlignedTokens = kTensorAlignment / kElementBytes;
    const int64_t tokens = step_.inputs[kX].rows();
    int64_t most = tokens;
    while (most > kAlignedTokens && !fits(most)) most = round_up(most / 2, kAlignedTokens);
    for (int64_t first = 0; first < tokens; first += most) {
      planner_.reuse_scratch();
      plan_tokens(first, std::min(most, tokens - first));
    }
  }

 private:
  int64_t tile_rows(int64_t tokens) const {
    const int64_t routes = tokens * active_;
    if (tokens <= kMostVectorTokens || routes <= 2 * experts_) return 1;
    return std::max(expert_tile_rows(planner_, up_, routes / experts_),
                    expert_tile_rows(planner_, down_, routes / experts_));
  }

  // However the routes fall, each expert wastes less than a tile.
  int64_t tiles(int64_t tokens) const {
    return (tokens * active_ + experts_ * (tile_rows(tokens) - 1)) / tile_rows(tokens);
  }

  bool fits(int64_t tokens) const {
    const int64_t bytes = tiles(tokens) * tile_rows(tokens) * std::max(width_, hidden_) * kElementBytes;
    return bytes <= planner_.device().largest_binding && std::max(tokens, tiles(tokens)) <= kMostGroups / 8;
  }

  void plan_tokens(int64_t first, int64_t tokens) {
    const auto rows_of = [&](const Tensor& tensor) {
      if (!tensor) return Region{};
      return tensor.region.part(first * tensor.width() * kElementBytes,
                                tokens * tensor.width() * kElementBytes);
    };
    const auto words = [&](int64_t count) { return planner_.scratch(count * kElementBytes); };
    const int64_t routes = tokens * active_;
    const Region experts = rows_of(step_.inputs[kExperts]), weights = rows_of(step_.inputs[kWeights]);
    Routing routing{.table = experts, .tiles = tiles(tokens), .tile_rows = tile_rows(tokens)};
    const int64_t rows = routing.tiles * routing.tile_rows;
    const bool grouped = routing.tile_rows > 1;
    const Region places = grouped ? words(routes) : Region{};
    if (grouped) {
      routing.table = words(routing.tiles + rows);
      planner_.launch({.shader = "mixture_group",
                       .threads = planner_.threads_up_to(512),
                       .constants = {experts_, active_, routing.tile_rows},
                       .parameters = {routes, routing.tiles},
                       .reads = {experts},
                       .writes = {routing.table, places},
                       .groups = {experts_ + 1, 1, 1}});
    }

    const Region hidden = words(rows * hidden_), answers = words(rows * width_);
    routing.expert_rows = 2 * hidden_;
    routing.source_rows = tokens;
    routing.source_routes = grouped ? 0 : active_;
    multiply(planner_, up_,
             {.options = {.activation = options_.activation, .gated = true},
              .tokens = rows,
              .y_width = hidden_,
              .x = rows_of(step_.inputs[kX]),
              .bias = step_.input(kUpBias).region,
              .y = hidden,
              .routing = routing});
    routing.expert_rows = width_;
    routing.source_rows = routing.source_routes = 0;
    multiply(planner_, down_,
             {.tokens = rows,
              .y_width = width_,
              .x = hidden,
              .bias = step_.input(kDownBias).region,
              .y = answers,
              .routing = routing});

    const Region residual = rows_of(step_.input(kResidual));
    planner_.launch_over(tokens * width_ / 4,
                         {.shader = "mixture_combine",
                          .constants = {active_, grouped, residual.buffer != nullptr, experts_},
                          .parameters = {tokens * width_ / 4, width_ / 4},
                          .reads = {answers, weights, places, residual, experts},
                          .writes = {rows_of(step_.outputs[0])}});
  }

  Planner& planner_;
  const Step& step_;
  op::Mixture options_;
  const Matrix& up_;
  const Matrix& down_;
  int64_t width_, hidden_, experts_, active_;
};

}  // namespace

void route(Planner& planner, const Step& step, const Plan& /*plan*/) {
  const auto options = step.options<op::Route>();
  const Tensor &logits = step.inputs[0], bias = step.input(1);
  const std::string_view shader = planner.with_subgroups("mixture_route");
  const bool needs_total =
      options.scoring == op::Scoring::kSoftmax && (bias || options.limits_groups() || !options.renormalize);
  const int least_threads = std::max(planner.lanes(shader), op::kMostActiveExperts);
  planner.launch(
      {.shader = shader,
       .threads = shader == "mixture_route" ? kBaselineThreads : least_threads,
       .constants = {logits.width() - options.shared, options.chosen, options.shared,
                     options.scoring == op::Scoring::kSigmoid, options.renormalize, static_cast<bool>(bias),
                     options.groups, options.chosen_groups, options.group_best, needs_total},
       .parameters = {options.scale},
       .reads = {logits.region, bias.region},
       .writes = {step.outputs[0].region, step.outputs[1].region},
       .groups = {logits.rows(), 1, 1}});
}

void mixture(Planner& planner, const Step& step, const Plan& /*plan*/) { MixtureStep(planner, step).plan(); }

}  // namespace ingot::gpu
