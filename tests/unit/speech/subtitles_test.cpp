#include "tasks/speech/subtitles.h"

#include <gtest/gtest.h>

#include <random>

#include "base/strings.h"
#include "tasks/speech/scripts.h"

namespace ingot {
namespace {

std::vector<Cue> cues_of(std::span<const Word> words, CueLimits limits = {}) {
  CueBuilder builder(limits);
  std::vector<Cue> cues;
  for (const Word& word : words) std::ranges::move(builder.push(word), std::back_inserter(cues));
  std::ranges::move(builder.flush(), std::back_inserter(cues));
  return cues;
}

// Lines end in a slash, and cues in a bar.
std::string layout_of(const std::string& text, double seconds, CueLimits limits = {}) {
  std::vector<std::string> cues;
  for (const Cue& cue : cues_of(std::vector<Word>{{0, seconds, text}}, limits))
    cues.push_back(join(cue.lines, "/"));
  return join(cues, "|");
}

std::string file_of(SubtitleWriter::Style style, const std::vector<Segment>& segments) {
  SubtitleWriter writer(style);
  std::string file;
  for (const Segment& segment : segments) file += writer.push(segment);
  return file + writer.finish();
}

TEST(Subtitles, TextCannotBecomeMarkupOrAnotherCue) {
  const std::vector<Segment> segments = {{3599.9996, 3601.5, " a <b> &\n\n2 --> {\\an8}"}};
  EXPECT_EQ(file_of({SubtitleWriter::Format::kVtt}, segments),
            "WEBVTT\n\n01:00:00.000 --> 01:00:01.500\na &lt;b&gt; &amp; 2 --&gt; {\\an8}\n\n");
  EXPECT_EQ(file_of({SubtitleWriter::Format::kSrt}, segments),
            "1\n01:00:00,000 --> 01:00:01,500\na <\u2060b> & 2 --\u2060> {\u2060\\an8}\n\n");
}

TEST(Subtitles, JoinsWordsUpToTheEndOfASentenceOrAPause) {
  EXPECT_EQ(file_of({}, {{0, 1, " Hel"}, {1, 2, "lo."}, {2, 3, " Good"}, {5, 6, " bye"}}),
            "1\n00:00:00,000 --> 00:00:02,000\nHello.\n\n2\n00:00:02,000 --> 00:00:03,000\nGood\n\n"
            "3\n00:00:05,000 --> 00:00:06,000\nbye\n\n");
}

TEST(Subtitles, ChannelsAreLabelledAndInOrder) {
  EXPECT_EQ(file_of({}, {{.start = 0, .end = 1, .text = " Hello?", .channel = 1},
                         {.start = 1, .end = 2, .text = " Yes.", .channel = 0}}),
            "1\n00:00:00,000 --> 00:00:01,000\n[2] Hello?\n\n2\n00:00:01,000 --> 00:00:02,000\n[1] Yes.\n\n");
}

TEST(Cues, BreakAtSentencesThenClauses) {
  EXPECT_EQ(layout_of("Mr. Smith came at 5 p.m. on Monday. He left at once.", 5),
            "Mr. Smith came at 5 p.m. on Monday.|He left at once.");
  EXPECT_EQ(
      layout_of(
          "Sales were better than we expected in the north, although the south was rather quiet this year.",
          6),
      "Sales were better than/we expected in the north,|although the south was/rather quiet this year.");
  EXPECT_EQ(layout_of("The price keeps rising, and so does the cost of heating.", 4),
            "The price keeps rising,/and so does the cost of heating.");
  EXPECT_EQ(layout_of("No. We shall not go there today.", 2), "No. We shall not go there today.");
}

TEST(Cues, EndAtAPauseOfHalfASecondButNotAtABreath) {
  const auto count = [](double pause) {
    return cues_of(
               std::vector<Word>{{0, 1.5, " He could wait no longer,"}, {1.5 + pause, 3.5, " so he left."}})
        .size();
  };
  EXPECT_EQ(count(0.25), 1);
  EXPECT_EQ(count(0.5), 2);
}

TEST(Cues, NarrowOnesEndAtAPauseThoughSomeAreThenJustTooShort) {
  const std::vector<Word> words = {
      {0, 0.62, " He could wait no"}, {0.62, 1, " longer,"},   {1.66, 2.02, " for a full"},
      {2.02, 2.36, " hour"},          {2.36, 2.6, " he"},      {2.6, 2.78, " had"},
      {2.78, 3.16, " paced"},         {3.16, 3.26, " up"},     {3.26, 3.42, " and"},
      {3.42, 3.64, " down"},          {3.64, 4.1, " waiting."}};
  EXPECT_EQ(std::ranges::count(cues_of(words, {.columns = 20, .lines = 1}), 1.66, &Cue::start), 1);
}

TEST(Cues, AShortOneStaysOnIfThereIsRoom) {
  const std::vector<Cue> cues = cues_of(std::vector<Word>{{0, 0.2, " Yes."}, {3, 3.2, " No."}});
  EXPECT_EQ(cues.at(0).end, 1);
}

TEST(Cues, ScriptsWithoutSpacesBreakAfterMarksAndKeepLettersWhole) {
  EXPECT_EQ(
      layout_of("今天天气很好，我们一起去公园散步吧。下午三点在门口见面，不要忘记带上水和吃的东西。", 10),
      "今天天气很好，我们一起去公园散步吧。|下午三点在门口见面，/不要忘记带上水和吃的东西。");
  EXPECT_EQ(split_at_breaks("「ちょっと」と"), (std::vector<std::string_view>{"「ちょっ", "と」", "と"}));
  EXPECT_EQ(split_at_breaks("เรียนน้ำ"), (std::vector<std::string_view>{"เรี", "ย", "น", "น้ำ"}));
  EXPECT_EQ(split_at_breaks("Quoi ? Non"), (std::vector<std::string_view>{"Quoi ?", " Non"}));
}

TEST(Cues, AnyWordsKeepTheLimitsTheirOrderAndAllTheirText) {
  const std::vector<std::string> texts = {" a",
                                          " word,",
                                          " End.",
                                          "ing",
                                          "語",
                                          "。",
                                          " Donaudampfschifffahrtsgesellschaft",
                                          " \n",
                                          "น้ำ",
                                          " " + std::string(90, 'x')};
  std::mt19937 random(1);
  const auto below = [&](size_t most) { return static_cast<int>(random() % most); };
  const auto bare = [](std::string text) {
    std::erase_if(text, [](char c) { return c == ' ' || c == '\n'; });
    return text;
  };
  for (int trial = 0; trial < 200; ++trial) {
    const CueLimits limits{8 + below(50), 1 + below(3), 1.0 + below(8)};
    std::vector<Word> words;
    std::string given, shown;
    for (double time = 0; words.size() < 150;
         time = words.back().end + (below(12) == 0 ? 0.1 * below(20) : 0)) {
      words.push_back({time, time + 0.1 * below(6), texts[below(texts.size())]});
      given += words.back().text;
    }
    double last_end = 0;
    for (const Cue& cue : cues_of(words, limits)) {
      ASSERT_GE(cue.start, std::exchange(last_end, cue.end));
      ASSERT_LE(cue.end - cue.start, limits.seconds + 1e-9);
      ASSERT_LE(std::ssize(cue.lines), limits.lines);
      for (const std::string& line : cue.lines) {
        ASSERT_TRUE(!line.empty() && columns_of(line) <= limits.columns) << line;
        shown += line;
      }
    }
    ASSERT_EQ(bare(shown), bare(given));
  }
}

}  // namespace
}  // namespace ingot
