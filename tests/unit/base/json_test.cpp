#include "base/json.h"

#include <gtest/gtest.h>

#include <cmath>

#include "base/error.h"

namespace ingot {
namespace {

Json parse(std::string_view text) { return Json::parse(text, "test.json"); }

// Both texts are what Python's json.dumps writes.
TEST(Json, DumpsWhatItParsedInTheSameOrder) {
  const std::string line = R"({"z": [1, -2.5, 3.0, 1e-05, true, null], "a": {"é\n\"\u0001": []}})";
  EXPECT_EQ(parse(line).dump(), line);
  EXPECT_EQ(parse(R"({"a":[1,{}]})").dump(2), "{\n  \"a\": [\n    1,\n    {}\n  ]\n}");
}

TEST(Json, NumbersThatJsonLacksBecomeNull) { EXPECT_EQ(Json(std::nan("")).dump(), "null"); }

TEST(Json, AbsentMembersAreNullAndTheLastDuplicateCounts) {
  Json json = parse(R"({"a": 1, "a": 2})");
  EXPECT_TRUE(json["b"]["c"].is_null());
  EXPECT_EQ(json["a"], 2);
  json.set("a", "x");
  json.set("b", true);
  EXPECT_EQ(json["a"], "x");
  EXPECT_EQ(json["b"], true);
}

TEST(Json, WholeNumbersConvertBothWays) {
  EXPECT_EQ(parse("4096.0").as_int("n"), 4096);
  EXPECT_EQ(parse("9007199254740993").as_int("n"), 9007199254740993);
  EXPECT_EQ(parse("3").as_number("n"), 3.0);
  EXPECT_THROW(parse("1.5").as_int("n"), InputError);
  EXPECT_THROW(parse("18446744073709551615").as_int("n"), InputError);
}

TEST(Json, AWrongTypeIsRefusedByName) {
  try {
    parse("\"wide\"").as_int("hidden_size");
    FAIL();
  } catch (const InputError& error) {
    EXPECT_STREQ(error.what(), "hidden_size: expected a whole number, found \"wide\"");
  }
}

TEST(Json, MalformedAndBottomlessTextIsRefused) {
  for (const char* text : {"", "{", "[1,]", "{} x", "\"\xff\""})
    EXPECT_THROW(parse(text), InputError) << text;
  EXPECT_THROW(parse(std::string(100'000, '[') + std::string(100'000, ']')), InputError);
}

}  // namespace
}  // namespace ingot
