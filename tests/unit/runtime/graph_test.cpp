#include <gtest/gtest.h>

#include "ir/verifier.h"
#include "runtime/fused_ops.h"
#include "runtime/fusion.h"

namespace ingot {
namespace {

using Names = std::vector<std::string>;

// One layer in the manner of Qwen3.
class DecoderLayer : public testing::Test {
 public:
  DecoderLayer() {
    module.states.push_back({.name = "cache", .kv_heads = 1, .head_size = 16});
    const Dim tokens = add_symbol(function, "tokens", 512);
    ValueId x = add_input(function, "x", {DType::kF32, {tokens, 64}});
    const ValueId rotary = add_input(function, "rotary", {DType::kF32, {tokens, 16}});
    const ValueId qkv = linear(norm(x, 64), 96, 64);
    const auto turn = [&](op::Slice slice) {
      return add(op::Rope{16}, {norm(add(slice, {qkv}), 16), rotary});
    };
    const ValueId mixed =
        add(op::Attention{}, {turn({0, 64}), turn({64, 16}), add(op::Slice{80, 16}, {qkv})}, 0);
    x = add(op::Binary{}, {x, linear(mixed, 64, 64)});
    gate_and_up = linear(norm(x, 64), 256, 64);
    function.outputs = {add(op::Binary{}, {x, linear(add(op::Gated{}, {gate_and_up}), 64, 128)})};
  }

  template <typename Op>
  ValueId add(const Op& op, std::vector<ValueId> inputs, int state = -1) {
    return append(module, function, op, std::move(inputs), state);
  }
  ValueId weight(Weight declared) {
    module.weights.push_back(std::move(declared));
    return use_weight(module, function, static_cast<int>(module.weights.size()) - 1);
  }
  ValueId norm(ValueId x, int64_t size) { return add(op::Norm{}, {x, weight({"gain", {size}})}); }
  ValueId linear(ValueId x, int64_t rows, int64_t columns) {
    return add(op::Linear{},
               {x, weight({"matrix", {rows, columns}, Packing{.rows = rows, .columns = columns}})});
  }

  Names fuse() {
    fuse_attention(module, function);
    fuse_linears(function);
    Names ops;
    for (const Node& node : function.nodes) ops.push_back(node.op);
    return ops;
  }

  // Expects the verifier to refuse the module after `damage`, for the reason given.
  void expect_refusal(std::string_view reason, void (*damage)(Module&, Function&)) {
    Module copy = module;
    damage(copy, copy.functions.emplace_back(function));
    try {
      verify(copy);
      ADD_FAILURE() << "accepted, despite: " << reason;
    } catch (const InputError& error) {
      EXPECT_NE(std::string_view(error.what()).find(reason), std::string_view::npos) << error.what();
    }
  }

  Module module;
  Function function;
  ValueId gate_and_up = kAbsent;
};

TEST_F(DecoderLayer, FusesToFiveSteps) {
  ASSERT_EQ(fuse(),
            (Names{"fused_linear", "fused_attention", "fused_linear", "fused_linear", "fused_linear"}));
  const auto attention = from_attributes<op::FusedAttention>(function.nodes[1].attributes);
  EXPECT_EQ(attention.k_start, 64);
  EXPECT_EQ(attention.v_start, 80);
  EXPECT_TRUE(from_attributes<op::FusedLinear>(function.nodes[3].attributes).gated);
}

TEST_F(DecoderLayer, KeepsAValueThatIsReadElsewhere) {
  function.outputs.push_back(gate_and_up);
  EXPECT_EQ(fuse(), (Names{"fused_linear", "fused_attention", "fused_linear", "fused_linear", "gated",
                           "fused_linear"}));
}

TEST_F(DecoderLayer, PassesTheVerifier) {
  module.functions.push_back(function);
  EXPECT_NO_THROW(verify(module));
}

TEST_F(DecoderLayer, LeavesNoCheckToPlanning) {
  for (const Node& node : function.nodes) EXPECT_TRUE(check_node(module, function, node)) << node.op;
}

TEST_F(DecoderLayer, IsRefusedWithDamagedNodes) {
  expect_refusal("before it is defined", [](Module&, Function& f) { std::swap(f.nodes[0], f.nodes[1]); });
  expect_refusal("before it is defined", [](Module&, Function& f) { f.nodes[0].inputs[0] = 1000; });
  expect_refusal("cannot be defined", [](Module&, Function& f) { f.nodes[0].outputs = f.inputs; });
  expect_refusal("is missing", [](Module&, Function& f) { f.nodes[1].inputs.pop_back(); });
  expect_refusal("'fused_linear' is unknown", [](Module&, Function& f) { f.nodes[1].op = "fused_linear"; });
  expect_refusal("'colour' is unknown", [](Module&, Function& f) { f.nodes[0].attributes.set("colour", 1); });
  expect_refusal("do not lie within", [](Module&, Function& f) { f.nodes[2].attributes.set("start", 90); });
  expect_refusal("state 3 does not exist", [](Module&, Function& f) { f.nodes[0].state = 3; });
}

TEST_F(DecoderLayer, IsRefusedWithDamagedDeclarations) {
  expect_refusal("types on record", [](Module&, Function& f) { f.values.back().type.shape[1] = 63; });
  expect_refusal("impossible dimension", [](Module&, Function& f) { f.values[0].type.shape[0] = -1; });
  expect_refusal("impossible dimension", [](Module&, Function& f) { f.symbols.clear(); });
  expect_refusal("impossible shape", [](Module& m, Function&) { m.weights[0].shape = {-64}; });
  expect_refusal("has the shape", [](Module& m, Function&) { m.weights[1].packing->columns = 32; });
  expect_refusal("does not exist", [](Module& m, Function&) { m.weights.pop_back(); });
  expect_refusal("do not add up", [](Module& m, Function&) { m.weights[1].parts = {{"q", 64}, {"k", 16}}; });
  expect_refusal("impossible format", [](Module& m, Function&) { m.weights[1].packing->format.group = 48; });
  expect_refusal("head size", [](Module& m, Function&) { m.states[0].value_size = kLargestHead + 2; });
  expect_refusal("head size", [](Module& m, Function&) { m.states[0].head_size = 15; });
  expect_refusal("malformed", [](Module& m, Function&) { m.states[0].encoding = Encoding::kInt4; });
  expect_refusal("malformed",
                 [](Module& m, Function&) { m.states.push_back({.head_size = 2, .slot_floats = 1}); });
  expect_refusal("over 16 GiB", [](Module& m, Function&) { m.states.resize(9, {.slot_floats = 1 << 30}); });
}

}  // namespace
}  // namespace ingot
