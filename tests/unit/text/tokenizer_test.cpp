#include "text/tokenizer.h"

#include <gtest/gtest.h>

#include "base/error.h"
#include "base/strings.h"
#include "tasks/chat/answer_reader.h"
#include "text/tokenizer_spec.h"

namespace ingot {
namespace {

constexpr Token kEnd = 260;

// Ids below 256 are bytes.
TokenizerSpec small_spec() {
  TokenizerSpec spec;
  for (int byte = 0; byte < 256; ++byte) {
    spec.vocabulary.push_back(byte >= 32 && byte < 127 ? std::string(1, byte) : str("<0x{:02X}>", byte));
  }
  spec.vocabulary.insert(spec.vocabulary.end(), {"ab", "abc"});
  spec.merges = {{"a", "b", 0}, {"ab", "c", 1}};
  spec.rules = {.added_tokens = {{.id = kEnd, .content = "<end>", .special = true}},
                .normalizer = {{NormalizerStep::Kind::kNfc}},
                .pre_tokenizer = {{PreTokenizerStep::Kind::kSplit, R"(\s+)"}},
                .model = {.byte_fallback = true},
                .decoder = {{DecoderStep::Kind::kByteFallback}}};
  return spec;
}

Tokenizer small_tokenizer() { return Tokenizer::build(small_spec(), "small"); }

// What each byte of `text` releases, then what finish() does, separated by bars.
std::string stream_bytes(std::string_view text, std::vector<std::string> stops, bool expect_stop) {
  const Tokenizer tokenizer = small_tokenizer();
  AnswerReader stream(&tokenizer, std::move(stops));
  std::string pieces;
  for (const char byte : text) pieces += stream.push(static_cast<unsigned char>(byte)).content + "|";
  pieces += stream.finish().content;
  EXPECT_EQ(stream.stopped(), expect_stop);
  return pieces;
}

TEST(Tokenizer, AnswersQuestionsAboutTokens) {
  const Tokenizer tokenizer = small_tokenizer();
  EXPECT_EQ(tokenizer.size(), kEnd + 1);
  EXPECT_EQ(tokenizer.find("abc"), 257);
  EXPECT_EQ(tokenizer.find("<end>"), kEnd);
  EXPECT_EQ(tokenizer.find("bc"), std::nullopt);
  EXPECT_TRUE(tokenizer.is_special(kEnd));
  EXPECT_FALSE(tokenizer.is_special(-1));
  EXPECT_EQ(tokenizer.token_bytes(0xe2), "\xe2");
  EXPECT_EQ(tokenizer.decode(std::vector<Token>{-1, 258, 257, 9999, kEnd}), "abc");
}

TEST(Tokenizer, RefusesTextThatIsNotUtf8) { EXPECT_THROW(small_tokenizer().encode("a\xff"), InputError); }

TEST(Tokenizer, RefusesRulesThatMultiplyTheText) {
  TokenizerSpec spec = small_spec();
  spec.rules.normalizer.assign(60, {NormalizerStep::Kind::kReplace, "a", "aaaa"});
  EXPECT_THROW(Tokenizer::build(spec, "greedy").encode("a"), InputError);
}

TEST(Tokenizer, RefusesEveryTruncation) {
  const std::string stored = small_tokenizer().serialize();
  for (size_t size = 0; size < stored.size(); size += 7) {
    EXPECT_THROW(Tokenizer::deserialize(as_bytes(stored).first(size), "cut"), InputError);
  }
}

TEST(Tokenizer, DamageIsRefusedOrHarmless) {
  const std::string stored = small_tokenizer().serialize();
  size_t refused = 0;
  for (size_t at = 0; at < stored.size(); ++at) {
    std::string damaged = stored;
    damaged[at] ^= static_cast<char>(1 << (at % 7));
    try {
      const Tokenizer tokenizer = Tokenizer::deserialize(as_bytes(damaged), "damaged");
      const std::string text = tokenizer.decode(tokenizer.encode("abc é<end>", {.add_special = true}));
      EXPECT_EQ(find_invalid_utf8(text), std::string_view::npos);
    } catch (const InputError&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, stored.size() / 4);
}

TEST(PlainReader, HoldsBackPartsOfCharacters) {
  EXPECT_EQ(stream_bytes("a😀b", {}, false), "a||||😀|b|");
  EXPECT_EQ(stream_bytes("\xf0\x9f!\xe2", {}, false), "||\uFFFD!||\uFFFD");
}

TEST(PlainReader, LeavesOutTheStopStringAndWhatFollows) {
  EXPECT_EQ(stream_bytes("xaaabz", {"aab"}, true), "x|||a|||");
  EXPECT_EQ(stream_bytes("éè", {"è"}, true), "|é|||");
}

TEST(PlainReader, ReleasesAFalseStart) { EXPECT_EQ(stream_bytes("abxab", {"abc"}, false), "||abx|||ab"); }

TEST(PlainReader, StopsAtTheEarliestStringInsideAToken) {
  const Tokenizer tokenizer = small_tokenizer();
  AnswerReader stream(&tokenizer, {"c", "bc"});
  EXPECT_EQ(stream.push(257).content, "a");
  EXPECT_TRUE(stream.stopped());
}

TEST(PlainReader, RefusesAnEmptyStopString) { EXPECT_THROW(AnswerReader(nullptr, {""}), InputError); }

}  // namespace
}  // namespace ingot
