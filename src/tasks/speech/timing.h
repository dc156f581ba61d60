// A model's times, mended by what the voice detector knows.
#pragma once

#include "tasks/speech/transcript.h"
#include "tasks/speech/voice/piece.h"

namespace ingot {

// Takes a piece's segments to the clock of its source. Pauses, which a model gives to some word, are taken
// away from it, and a segment with words is divided where sound was left out.
std::vector<Segment> in_source_time(std::vector<Segment> segments, const Piece& piece,
                                    const TranscribeOptions& options);

// For a model that tells no times: spreads the words of a piece's only segment over its speech, by length.
void estimate_words(Segment& segment, const Piece& piece, std::span<const std::string> token_texts,
                    std::span<const float> log_probabilities);

// The middle of a pause within a model's error of the position, or else the position.
int64_t nearest_pause(int64_t position, const Piece& piece);

// Whether text that a model ends at the position is all that is said before its nearest_pause().
bool ends_at_pause(int64_t position, const Piece& piece);

// The stretches of the piece that hold whole utterances for which the segments have no text. Each reaches a
// little into the pauses around it.
std::vector<SampleRange> unheard_speech(std::span<const Segment> segments, const Piece& piece);

// Where the speech starts that a text ending at the position has left out, or else the piece's end. It may be
// within an utterance only if the detector has marked those.
int64_t speech_after_text(int64_t position, const Piece& piece, bool is_marked);

// If the segment has far too few tokens for the speech up to the next one, as when a model has jumped over a
// sentence: that stretch, from pause to pause.
std::optional<SampleRange> sparse_stretch(std::span<const Segment> segments, size_t index,
                                          const Piece& piece);

// Puts segments that were found later in their place, dividing one that reaches across it.
void insert_in_order(std::vector<Segment>& segments, std::vector<Segment> found);

// Moves all its times, as for a segment that came from a part of a piece.
void delay(Segment& segment, double seconds);

// A model starts each piece as a text of its own. This gives it a space after `earlier`, if its script has
// them.
void keep_apart(std::string_view earlier, Segment& segment);

}  // namespace ingot
