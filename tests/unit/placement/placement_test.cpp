// A model that is shared among devices must give what it gives on one.
#include "runtime/placement.h"

#include <gtest/gtest.h>

#include "backends/registry.h"
#include "base/notice.h"
#include "conformance/builder.h"

namespace ingot {
namespace {

using testing::IsSubstring;

// Another back end, without one of its ops.
class Lacking : public Backend {
 public:
  Lacking(const char* device, std::string_view op) : inner_(open_backend({device})), op_(op) {}

  std::string description() const override { return "lacking"; }
  bool supports(std::string_view op) const override { return op != op_ && inner_->supports(op); }
  std::unique_ptr<Buffer> allocate(int64_t bytes) override { return inner_->allocate(bytes); }
  std::unique_ptr<LoadedMatrix> load_matrix(const PackedMatrix& matrix,
                                            const MatrixReaders& readers) override {
    return inner_->load_matrix(matrix, readers);
  }
  std::unique_ptr<Program> prepare(const Plan& plan) override {
    for (const Step& step : plan.steps) EXPECT_NE(step.node->op, op_);
    return inner_->prepare(plan);
  }
  void run(Program& program) override { inner_->run(program); }
  std::vector<KernelTime> profile(Program& program) override { return inner_->profile(program); }
  void write(Region to, Bytes from) override { inner_->write(to, from); }
  void read(Region from, std::span<std::byte> to) override { inner_->read(from, to); }
  void copy(Region from, Region to) override { inner_->copy(from, to); }
  bool is_asynchronous() const override { return inner_->is_asynchronous(); }
  Ticket submit() override { return inner_->submit(); }
  void wait(Ticket ticket) override { inner_->wait(ticket); }
  double measure_bandwidth() override { return inner_->measure_bandwidth(); }

 private:
  std::unique_ptr<Backend> inner_;
  std::string_view op_;
};

std::unique_ptr<Backend> open_cpu() { return open_backend({"cpu", 2}); }

class Sharing : public testing::Test {
 public:
  Sharing() {
    set_notice_handler([this](std::string_view text) { notices += text; });
  }
  ~Sharing() override { set_notice_handler(nullptr); }

  static conformance::Trial trial(std::string_view name) {
    return conformance::Trial(conformance::case_named(name));
  }

  std::string notices;
};

TEST_F(Sharing, AnOpThatTheGpuLacksRunsOnTheCpu) {
  for (const auto& [op, test] :
       {std::pair("rotary", "decoder/chunked_equals_whole/int4_32"),
        std::pair("fused_attention", "decoder/chunked_equals_whole/int4_32"),
        std::pair("fused_linear", "decoder/chunked_equals_whole/int4_32"),
        std::pair("gather", "layout/selections"), std::pair("concat", "layout/moves")}) {
    Lacking gpu("vulkan", op);
    EXPECT_PRED_FORMAT2(IsSubstring, "lacking cannot run '", trial(test).run(gpu).failure);
    gpu.overflow = open_cpu;
    EXPECT_EQ(trial(test).run(gpu, 2).failure, "") << op;
  }
  EXPECT_PRED_FORMAT2(IsSubstring, "2 threads) for gather", notices);
}

// Eight layers, each a norm and two products, between a shared embedding and head.
Module eight_layers() {
  Module module;
  Function function{.name = "forward"};
  const auto weight = [&](std::string name, Shape shape) {
    Weight& added = module.weights.emplace_back(Weight{std::move(name), shape});
    if (shape.size() == 2) added.packing = Packing{.rows = shape[0], .columns = shape[1]};
    return use_weight(module, function, static_cast<int>(module.weights.size()) - 1);
  };
  const ValueId table = weight("embedding.weight", {32, 32});
  ValueId x = append(module, function, op::Embed{}, {add_input(function, "ids", {DType::kI32, {1}}), table});
  for (int layer = 0; layer < 8; ++layer) {
    x = append(module, function, op::Norm{}, {x, weight(str("layers.{}.norm.weight", layer), {32})});
    for (const char* name : {"fc1", "fc2"})
      x = append(module, function, op::Linear{},
                 {x, weight(str("layers.{}.{}.weight", layer, name), {32, 32})});
  }
  function.outputs = {append(module, function, op::Linear{}, {x, table})};
  module.functions = {function};
  return module;
}

TEST_F(Sharing, WholeLayersFillEachDeviceInTurn) {
  constexpr int64_t kTable = 4096, kLayer = 2 * 4096 + 128, kWorking = 1000;
  const auto first = open_cpu();
  first->room = kWorking + kTable + 3 * kLayer - 1;
  first->overflow = [] {
    auto second = open_cpu();
    second->room = kWorking + 5 * kLayer;
    second->overflow = open_cpu;
    return second;
  };
  const Module module = eight_layers();
  const Placement placement(*first, module, {}, kWorking);
  std::vector<size_t> expected = {0};
  for (const size_t device : {0, 0, 1, 1, 1, 1, 1, 2}) expected.insert(expected.end(), 3, device);
  expected.push_back(0);
  EXPECT_EQ(placement.devices_of(module.functions[0]), expected);
  EXPECT_TRUE(placement.holds_weight(0, 0));
  EXPECT_FALSE(placement.holds_weight(1, 0) || placement.holds_weight(0, module.weights.size() - 1));
  EXPECT_PRED_FORMAT2(IsSubstring, "with 5 layers; ", placement.description());
}

TEST_F(Sharing, NoFurtherDeviceIsOpenedForAModelThatFits) {
  const auto first = open_cpu();
  first->room = 1 << 20;
  first->overflow = []() -> std::unique_ptr<Backend> { fail("opened"); };
  EXPECT_EQ(Placement(*first, eight_layers(), {}, 0).devices(), 1);
}

}  // namespace
}  // namespace ingot
