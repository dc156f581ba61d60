#include "hub/name.h"

#include <gtest/gtest.h>

#include "hub/hub.h"

namespace ingot::hub {
namespace {

TEST(HubName, DropsThePrefixInEitherCase) {
  for (const char* text : {"Qwen/Qwen3-0.6B", "hf://Qwen/Qwen3-0.6B", "HF://Qwen/Qwen3-0.6B"}) {
    EXPECT_EQ(parse_name(text), "Qwen/Qwen3-0.6B") << text;
  }
  EXPECT_EQ(parse_name("a/b@v1.0"), "a/b@v1.0");
  EXPECT_EQ(parse_name("hf://a/b/q4.gguf"), "a/b/q4.gguf");
  EXPECT_EQ(parse_name("a/b:Q4_K_M"), "a/b:Q4_K_M");
  EXPECT_EQ(parse_name("hf.co/a/b:Q4_K_M"), "a/b:Q4_K_M");
  EXPECT_EQ(parse_name("https://huggingface.co/a/b/tree/main"), "a/b");
  EXPECT_EQ(parse_name("https://huggingface.co/a/b/blob/dev/q%204.gguf?download=true"), "a/b@dev/q 4.gguf");
}

TEST(HubName, LocalPathsAndMalformedNamesAreNoNames) {
  for (const char* text :
       {"", "gpt2", "/a/b", "./a", "../a", "~/a", "a/b/", "a/b/c", "models/x.ingot", "a/x.gguf", "a b/c",
        "a--b/c", "a/b@", "a/b@..", "a/b@%2E%2E%2Fx", "hf://a/b/../c", "hf://a/b/C:/c", "https://a/b"}) {
    EXPECT_EQ(parse_name(text), std::nullopt) << text;
  }
}

TEST(HubName, SplitsRevisionAndFile) {
  const auto parts = [](const char* text) {
    const Name name = Name::parse(text).value();
    return std::vector{name.repository, name.revision, name.file};
  };
  using Parts = std::vector<std::string>;
  EXPECT_EQ(parts("a/b"), (Parts{"a/b", "main", ""}));
  EXPECT_EQ(parts("a/b@dev/q/x.gguf"), (Parts{"a/b", "dev", "q/x.gguf"}));
  EXPECT_EQ(parts("a/b@refs/pr/3/x.gguf"), (Parts{"a/b", "refs/pr/3", "x.gguf"}));
  EXPECT_EQ(parts("a/b@fix%2Frope"), (Parts{"a/b", "fix/rope", ""}));
}

}  // namespace
}  // namespace ingot::hub
