#include "ir/formula.h"

#include <gtest/gtest.h>

#include "base/error.h"

namespace ingot {
namespace {

TEST(Formula, EvaluatesAsPythonDoesAndReadsItsOwnText) {
  const SymbolValues values = {{"a", 7}, {"b", 3}};
  const std::pair<const char*, double> cases[] = {
      {"a - b - 1", 3},          {"-a // 2", -4},         {"-a % b", 2},           {"100 // (a*b)", 4},
      {"2*a // b*2", 8},         {"a // -b", -3},         {"-b**2", -9},           {"max(a, 2*b + 2) / 2", 4},
      {"a < b or not b > a", 1}, {"(a + 1)*(a >= 7)", 8}, {"1e-05*a*100000.0", 7}, {"a % (b + 1) != 3", 0}};
  for (const auto& [text, expected] : cases) {
    const Formula formula = Formula::parse(text);
    EXPECT_DOUBLE_EQ(formula.evaluate(values), expected) << text;
    EXPECT_EQ(Formula::parse(formula.text()), formula) << text;
  }
}

TEST(Formula, DividesOnlyWhenNothingCanRemain) {
  const auto quotient = [](const char* a, const char* b) {
    return Formula::parse(a).divided_by(Formula::parse(b));
  };
  EXPECT_EQ(quotient("12*b*(t // 2 + 1)", "(1 + t // 2)*3"), Formula::parse("4*b"));
  EXPECT_EQ(quotient("a*a - b*b", "a + b"), Formula::parse("a - b"));
  EXPECT_FALSE(quotient("6*a", "4"));
  EXPECT_FALSE(quotient("a*b + 1", "a"));
  EXPECT_FALSE(quotient("a", "0"));
}

TEST(Formula, ListsReadTheirOwnText) {
  for (const char* text : {"[]", "[7]", "[2*a + 1, max(a, b), 2147483647, (a // 2)]"})
    EXPECT_EQ(to_string(parse_sizes(text)), text);
  for (const char* text : {"", "[1", "[1,]", "[1 2]", "[1] 2"})
    EXPECT_THROW(parse_sizes(text), InputError) << text;
}

TEST(Formula, ASymbolCannotPassForAnotherAtom) {
  for (const char* name : {"", "2", "inf", "(a // 2)", "a, b"})
    EXPECT_THROW(Formula::symbol(name), InputError) << name;
}

TEST(Formula, RefusesWhatItCannotReadOrHold) {
  std::string long_product = "1";
  for (int index = 0; index < 30; ++index) long_product += str("*(s{} + 1)", index);
  for (const std::string& text : {std::string("a +"), std::string("max(a)"), std::string("f(a)"),
                                  std::string("a b"), std::string(1000, '('), long_product})
    EXPECT_THROW(Formula::parse(text), InputError) << text;
  EXPECT_THROW(Formula::parse("a").evaluate({}), InputError);
  EXPECT_THROW(Formula::parse("1 // a").evaluate_whole({{"a", 0}}), InputError);
}

}  // namespace
}  // namespace ingot
