#include <gtest/gtest.h>

#include <numeric>
#include <random>

#include "tasks/speech/timing.h"
#include "tasks/speech/voice/piece_cutter.h"

namespace ingot {
namespace {

constexpr int64_t kTestFrame = 512;

// Each sample holds its own place in the source, which has a frame for each of these.
std::vector<Piece> cut(const std::vector<bool>& is_speech, int64_t longest, int64_t* skipped = nullptr) {
  std::vector<Piece> pieces;
  PieceCutter cutter(longest, [&](Piece piece) { pieces.push_back(std::move(piece)); });
  std::vector<float> frame(kTestFrame);
  for (size_t index = 0; index < is_speech.size(); ++index) {
    std::iota(frame.begin(), frame.end(), static_cast<float>(index * kTestFrame));
    cutter.push(frame, is_speech[index]);
  }
  cutter.finish();
  if (skipped != nullptr) *skipped = cutter.skipped();
  return pieces;
}

// Pauses and speech in turn, of so many frames.
std::vector<bool> turns(const std::vector<int>& lengths) {
  std::vector<bool> is_speech;
  for (size_t index = 0; index < lengths.size(); ++index)
    is_speech.insert(is_speech.end(), lengths[index], index % 2 == 1);
  return is_speech;
}

TEST(PieceCutter, KeepsAllSpeechOnceAndKnowsWhereEachSampleCameFrom) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 20; ++trial) {
    std::vector<int> lengths(1 + random() % 30);
    for (int& length : lengths) length = static_cast<int>(random() % (random() % 4 == 0 ? 400 : 50));
    const std::vector<bool> is_speech = turns(lengths);
    const int64_t longest = audio::samples_in(4 + trial);
    int64_t skipped = 0, kept = 0, speech = 0, last = -1;
    for (const Piece& piece : cut(is_speech, longest, &skipped)) {
      ASSERT_TRUE(piece.size() <= longest && !piece.speech().empty());
      kept += piece.size();
      for (int64_t at = 0; at < piece.size(); ++at) {
        const auto source = static_cast<int64_t>(piece.samples()[at]);
        ASSERT_TRUE(source == piece.source_of(at) && source > std::exchange(last, source));
        speech += is_speech[source / kTestFrame];
      }
    }
    EXPECT_EQ(speech, std::ranges::count(is_speech, true) * kTestFrame);
    EXPECT_EQ(kept + skipped, std::ssize(is_speech) * kTestFrame);
  }
}

TEST(PieceCutter, LeavesAClipWithShortPausesAsItIs) {
  EXPECT_EQ(cut(turns({40, 100, 40, 100, 40}), audio::samples_in(30)).at(0).size(), 320 * kTestFrame);
}

TEST(PieceCutter, PrefersTheEndOfASentenceToALaterBreath) {
  EXPECT_EQ(cut(turns({0, 800, 20, 80, 6, 200}), audio::samples_in(30)).at(0).size(), 810 * kTestFrame);
}

TEST(Timing, APauseIsTakenFromTheWordAfterItAndDividesItsSegment) {
  // Speech from 12 s to 14 s and from 40 s to 42 s, which is from 0.4 s and from 3.2 s in the piece.
  const Piece piece = cut(turns({375, 62, 813, 62, 200}), audio::samples_in(30)).at(0);
  const Segment heard{
      .end = 5.5,
      .text = " One two. Three",
      .tokens = {9, 1, 2, 3, 4, 9},
      .words = {{0, 1, " One", {}, 1}, {1, 2.3, " two.", {}, 2}, {2.3, 5.5, " Three", {}, 4}}};
  const std::vector<Segment> segments = in_source_time({heard}, piece, {});
  ASSERT_EQ(segments.size(), 2);
  EXPECT_EQ(segments[0].text, " One two.");
  EXPECT_EQ(segments[1].tokens, (std::vector<Token>{4, 9}));
  EXPECT_DOUBLE_EQ(segments[0].start, 12);
  EXPECT_DOUBLE_EQ(segments[1].start, 40);
  EXPECT_DOUBLE_EQ(segments[1].end, 41.984);
}

TEST(Timing, ASentencesFirstWordStaysWithTheRest) {
  // A blip at 12 s, and speech from 40 s on, which is from 1.5 s in the piece.
  const Piece piece = cut(turns({375, 10, 865, 62, 200}), audio::samples_in(30)).at(0);
  const Segment heard{
      .end = 3, .tokens = {1, 2}, .words = {{0.4, 0.7, " He", {}, 0}, {0.7, 3, " left.", {}, 1}}};
  const std::vector<Segment> segments = in_source_time({heard}, piece, {});
  ASSERT_EQ(segments.size(), 1);
  EXPECT_DOUBLE_EQ(segments[0].start, 40);
}

TEST(Timing, FindsOnlyWholeUtterancesWithoutText) {
  const Piece piece = cut(turns({0, 100, 25, 100, 25, 20, 25, 100}), audio::samples_in(30)).at(0);
  const std::vector<SampleRange> unheard =
      unheard_speech(std::vector<Segment>{{.start = 0, .end = 4.2}, {.start = 8, .end = 12}}, piece);
  ASSERT_EQ(unheard.size(), 1);
  EXPECT_EQ(unheard[0].start, audio::samples_in(3.7));
  EXPECT_TRUE(
      unheard_speech(std::vector<Segment>{{.start = 0, .end = 6}, {.start = 10, .end = 12}}, piece).empty());
}

TEST(Timing, TextThatEndsWellWithinAnUtteranceDoesNotEndAtThePauseBeforeIt) {
  // Utterances up to 4 s, and from 4.8 to 8.8 s.
  const Piece piece = cut(turns({0, 125, 25, 125}), audio::samples_in(30)).at(0);
  for (const double seconds : {3.4, 4.4, 4.9, 8.3})
    EXPECT_TRUE(ends_at_pause(audio::samples_in(seconds), piece)) << seconds;
  for (const double seconds : {5.5, 7.0})
    EXPECT_FALSE(ends_at_pause(audio::samples_in(seconds), piece)) << seconds;
}

TEST(Timing, SpeechAfterATextMayStartWithinAnUtterance) {
  const Piece piece = cut(turns({0, 125, 25, 125}), audio::samples_in(30)).at(0);
  EXPECT_EQ(speech_after_text(audio::samples_in(2), piece, true), audio::samples_in(2));
  EXPECT_EQ(speech_after_text(audio::samples_in(3), piece, true), audio::samples_in(4.5));
  EXPECT_EQ(speech_after_text(audio::samples_in(8), piece, true), piece.size());
}

TEST(Timing, FindsASegmentWithTooFewTokensForItsSpeech) {
  // Utterances of 4 s, 0.8 s apart. The second segment has the tokens of one, and the time of three.
  const Piece piece = cut(turns({0, 125, 25, 125, 25, 125, 25, 125, 25, 125}), audio::samples_in(30)).at(0);
  const std::vector<Token> tokens(16);
  const std::vector<Segment> segments = {
      {0, 4.2, "", tokens}, {4.5, 18.6, "", tokens}, {19.5, 23.2, "", tokens}};
  EXPECT_FALSE(sparse_stretch(segments, 0, piece) || sparse_stretch(segments, 2, piece));
  const SampleRange sparse = sparse_stretch(segments, 1, piece).value();
  EXPECT_EQ(std::pair(sparse.start, sparse.end), std::pair(audio::samples_in(4.4), audio::samples_in(18.8)));
}

}  // namespace
}  // namespace ingot
