// Headers that no export makes, but a file could hold.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "artifact/header.h"
#include "ir/op.h"
#include "ir/ops/elementwise.h"
#include "ir/sizes.h"
#include "ir/verifier.h"

namespace ingot {
namespace {

auto is_refused_with(const char* text) {
  return testing::ThrowsMessage<InputError>(testing::HasSubstr(text));
}

auto opening(Function function) {
  return [stored = encode_header({.module = {.functions = {std::move(function)}}})] {
    verify(decode_header(as_bytes(stored)).module);
  };
}

TEST(HeaderLimits, ATextThatIsSharedCountsEachTime) {
  const Value value{.name = std::string(1 << 20, 'a')};
  EXPECT_THAT(opening({.values = std::vector(129, value)}), is_refused_with("over 128 MiB"));
}

TEST(HeaderLimits, ThereAreAtMostAMillionTables) {
  EXPECT_THAT(opening({.symbols = std::vector<Symbol>(1'000'000)}), is_refused_with("over 1000000 weights"));
}

TEST(HeaderLimits, ValuesCannotOverflowACount) {
  const auto with_input = [](const std::vector<Dim>& shape) {
    Function function;
    add_symbol(function, "tokens", INT32_MAX);
    add_input(function, "x", {DType::kF32, shape});
    return opening(function);
  };
  const Dim tokens = Dim::symbol("tokens");
  EXPECT_NO_THROW(with_input({tokens, 1 << 20})());
  // An image's sizes may all vary. It is a call that cannot have them all large.
  const Type cube{DType::kF32, {tokens, tokens, tokens}};
  EXPECT_NO_THROW(with_input(cube.shape)());
  EXPECT_FALSE(shape_at(cube, {{"tokens", 1 << 11}}));
  EXPECT_EQ(elements_at(cube, {{"tokens", INT32_MAX}}), int64_t{1} << 40);
  EXPECT_THAT(with_input({INT32_MAX, 0, INT32_MAX}), is_refused_with("impossibly large"));
  EXPECT_THAT(with_input(std::vector<Dim>(9, 1)), is_refused_with("over 8 axes"));
}

TEST(HeaderLimits, NodesHaveFewAttributes) {
  Function function;
  append({}, function, op::Unary{}, {add_input(function, "x", {DType::kF32, {4}})});
  function.nodes[0].attributes = Json::Object(65, {"scale", 1});
  EXPECT_THAT(opening(function), is_refused_with("over 64 attributes"));
}

}  // namespace
}  // namespace ingot
