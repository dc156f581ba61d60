#include "ir/sizes.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "artifact/header.h"
#include "backends/reference/reference_backend.h"
#include "ir/ops.h"
#include "ir/verifier.h"
#include "runtime/executable.h"

namespace ingot {
namespace {

auto says(const char* text) { return testing::ThrowsMessage<InputError>(testing::HasSubstr(text)); }

// x[start:], of a length that varies.
class Tail : public testing::Test {
 public:
  Tail() { function.outputs = {narrow("start", "length - start")}; }

  ValueId narrow(Json first, Json count) {
    return append_node(
        module, function,
        {"narrow", {x}, {}, Json::Object{{"start", std::move(first)}, {"count", std::move(count)}}});
  }

  std::vector<float> run(Executable& executable, int64_t count, int64_t first) {
    const std::span given = std::span(kNumbers).first(count);
    return read_floats(*backend, executable.run({{count, first}, {std::as_bytes(given)}})[0]);
  }

  static constexpr std::array<float, 5> kNumbers = {0, 1, 2, 3, 4};
  Module module;
  Function function;
  Dim length = add_symbol(function, "length", 5), start = add_symbol(function, "start", 9);
  ValueId x = add_input(function, "x", {DType::kF32, {length}});
  std::unique_ptr<Backend> backend = make_reference_backend();
  Instance instance{*backend, module, {}, {}};
};

TEST_F(Tail, IsPlannedForEachCallAfterAFileHasHeldIt) {
  const std::string stored = encode_header({.module = {.functions = {function}}});
  const Module loaded = decode_header(as_bytes(stored), kFormatVersion).module;
  verify(loaded);
  Executable executable(instance, loaded.functions[0]);
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(run(executable, 5, 3), (std::vector<float>{3, 4}));
    EXPECT_EQ(run(executable, 4, 1), (std::vector<float>{1, 2, 3}));
    EXPECT_THAT([&] { run(executable, 2, 3); }, says("cannot run at these sizes (narrow: -1 places from 3"));
    EXPECT_THAT([&] { run(executable, 2, 10); }, says("at most 9 start"));
  }
}

TEST_F(Tail, WhatIsWrongAtEverySizeIsRefusedAtOnce) {
  EXPECT_THAT([&] { narrow(0, "length + 1"); }, says("do not lie within length"));
  EXPECT_THAT([&] { narrow("length", 1); }, says("do not lie within length"));
  Function other = function;
  other.values.back().type.shape = {length - start + 1};
  EXPECT_THAT([&] { verify({.functions = {other}}); }, says("types on record"));
  other = function;
  other.nodes[0].attributes.set("start", "nobody");
  EXPECT_THAT([&] { verify({.functions = {other}}); }, says("nobody is not declared"));
  other = function;
  other.nodes[0].attributes.set("axis", "start");
  EXPECT_THAT([&] { verify({.functions = {other}}); }, says("axis"));
}

TEST_F(Tail, ATypeOnRecordIsNotTrusted) {
  function.values.back().type.shape = {start};
  verify({.functions = {function}});
  Executable executable(instance, function);
  EXPECT_EQ(run(executable, 4, 2), (std::vector<float>{2, 3}));
  EXPECT_THAT([&] { run(executable, 5, 1); }, says("types on record"));
}

TEST_F(Tail, AnInputGetsNoMemoryUntilItsArgumentFits) {
  Function greedy;
  for (int index = 0; index < 10'000; ++index) add_input(greedy, "x", {DType::kF32, {INT32_MAX}});
  Executable executable(instance, greedy);
  const Call call{.arguments = std::vector<Argument>(greedy.inputs.size())};
  EXPECT_THAT([&] { executable.run(call); }, says("input 0 of another size"));
}

TEST_F(Tail, OnlyDoubtfulNodesAreLeftToPlanning) {
  const ValueId tail = function.outputs[0];
  append(module, function, op::Unary{}, {x});
  append(module, function, op::Binary{}, {tail, tail});
  append(module, function, op::Binary{}, {tail, x});
  const auto is_settled = [&](size_t node) { return check_node(module, function, function.nodes[node]); };
  EXPECT_FALSE(is_settled(0));
  EXPECT_TRUE(is_settled(1));
  EXPECT_TRUE(is_settled(2));
  EXPECT_FALSE(is_settled(3));
}

TEST_F(Tail, PassesSeeNoOptionsThatVary) {
  append_node(module, function, {"unary", {x}, {}, Json::Object{{"shift", "start"}}});
  EXPECT_FALSE(match<op::Unary>(&function.nodes.back()));
  const Node sized = node_at(function.nodes.back(), {{"start", 2.5}});
  EXPECT_EQ(match<op::Unary>(&sized).value_or(op::Unary{}).shift, 2.5);
}

TEST_F(Tail, FormulasCannotKeepTheLoaderBusy) {
  std::string sum = "(length";
  for (int index = 0; index < 20; ++index) sum += str(" + min({}, {})", std::string(2000, 'a'), index);
  function.nodes[0].attributes.set("start", str("0*({0})*{0}))", sum));
  function.nodes.resize(1000, function.nodes[0]);
  EXPECT_THAT([&] { verify({.functions = {function}}); }, says("take too long"));
}

}  // namespace
}  // namespace ingot
