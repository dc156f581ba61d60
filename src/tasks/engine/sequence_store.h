#pragma once

#include <list>

#include "tasks/decoder.h"

namespace ingot {

// A sequence, with what takes its slot back to an earlier position.
struct StoredSequence : Sequence {
  PageTable mark;  // only a length and a slot
};

// Gives out one decoder's state, and keeps what sequences leave behind for later ones that start alike, for
// as long as nobody needs the room. Pages are shared, so any prefix can be reused. A slot cannot be cut back,
// so a model with slots resumes only where a snapshot was taken.
class SequenceStore {
 public:
  SequenceStore(Decoder& decoder, bool reuses);

  bool has_slots() const { return pool_.has_slots(); }
  int64_t free_pages() const { return pool_.free_pages(); }
  int64_t cached_pages() const { return cached_pages_; }

  // A sequence that holds the longest known prefix of `tokens`, short of the last.
  StoredSequence resume(std::span<const Token> tokens);
  // Drops kept prefixes until the rows fit. False if they cannot.
  [[nodiscard]] bool reserve(Sequence& sequence, int64_t rows);
  // Keeps the sequence as it now stands. `tokens` starts with those that it holds.
  void keep(const Sequence& sequence, std::span<const Token> tokens);
  void release(StoredSequence& sequence);

  // Before rows that may be taken back. False if there is no room for the snapshot.
  [[nodiscard]] bool mark(StoredSequence& sequence);
  // To `length`, or with a slot to the mark before it.
  void rewind(StoredSequence& sequence, int64_t length);

 private:
  struct Prefix {
    std::vector<Token> tokens;
    PageTable table;
  };

  int64_t usable_length(const Prefix& prefix, std::span<const Token> tokens) const;
  // Spares the `spared` most recently used.
  bool make_room(PageTable& table, int64_t rows, size_t spared = 0);
  void drop(std::list<Prefix>::iterator prefix);
  void count_pages();

  Decoder& decoder_;
  Instance& instance_;
  PagePool& pool_;
  bool reuses_;
  int64_t window_;
  std::list<Prefix> prefixes_;  // the most recently used first
  int64_t cached_pages_ = 0;    // counted when they change, since it is asked for after every step
};

}  // namespace ingot
