// Every call carries a batch: which rows of its activations belong to which sequence, and where that
// sequence's state lies. Prefill, decode and any mix of them are then one function.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "ir/module.h"

namespace ingot {

// A page that its table has let go of. It has the same contents until the pool hands it out again.
struct ForgottenPage {
  int32_t page = 0;
  int64_t use = 0;  // how often it had been handed out
};

// The pages and the slot that one sequence holds in one state group.
struct PageTable {
  int64_t length = 0;                    // positions stored so far
  int64_t first_page = 0;                // earlier pages have slid out of every window
  std::vector<int32_t> pages;            // places in the pool, from first_page on
  int32_t slot = -1;                     // none unless the group has slot state
  std::vector<ForgottenPage> forgotten;  // the latest of those before first_page
};

struct BatchEntry {
  int64_t rows = 0;
  // One for each state group. The call's rows take the positions from `length` on, which must have pages.
  std::vector<const PageTable*> tables;
};

// Sequences, in the order in which their rows are packed.
using Batch = std::vector<BatchEntry>;

// What a kernel may be chosen by. Calls with equal sizes and equal BatchShapes replay one program.
struct BatchShape {
  int64_t sequences = 0;
  int64_t rows = 0;
  int64_t longest_run = 0;      // the most rows of one sequence
  int64_t leading_singles = 0;  // the sequences of one row that come before any other
  // For each group, a power of two that no sequence's length exceeds, this call's rows included.
  std::array<int64_t, kMostStateGroups> key_bounds{};

  auto operator<=>(const BatchShape&) const = default;
};

// On a device a batch is an array of 32-bit words: the sequence of each row, then a SequenceRecord for each
// group and sequence, then the page tables. Positions are data, so a recorded step can be replayed.
struct SequenceRecord {
  int32_t first_row;
  int32_t rows;
  int32_t position;  // of the first row; also the number of positions stored before this call
  int32_t table;     // position p lies in the page words[table + p / kPageTokens]
  int32_t slot;      // at position 0 it may hold anything, and counts as zeros
};
inline constexpr int64_t kRecordWords = sizeof(SequenceRecord) / sizeof(int32_t);

// The word at which a group's records start.
inline int64_t records_at(const BatchShape& shape, int group) {
  return shape.rows + group * shape.sequences * kRecordWords;
}

BatchShape shape_of(const Batch& batch);
void encode(const Batch& batch, std::vector<int32_t>& words);

// Reads one group of an encoded batch.
class BatchView {
 public:
  BatchView(const int32_t* words, const BatchShape& shape, int group)
      : words_(words), records_(reinterpret_cast<const SequenceRecord*>(words + records_at(shape, group))) {}

  const SequenceRecord& sequence(int64_t index) const { return records_[index]; }
  const SequenceRecord& sequence_of_row(int64_t row) const { return records_[words_[row]]; }
  int64_t page(const SequenceRecord& record, int64_t position) const {
    return words_[record.table + position / kPageTokens];
  }

 private:
  const int32_t* words_;
  const SequenceRecord* records_;
};

}  // namespace ingot
